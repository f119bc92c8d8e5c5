"""Answers the questions in a JSON file about the project's real objects, and writes over it."""

import sys

if __name__ == "__main__":
    from editgate_runner.look_up import main

    del sys.path[0]
    main(sys.argv[1])

"""Starts the test runner. All in this folder runs in the project's interpreter, from Python 3.9.

That environment does not have editgate, so only the standard library and pytest are imported.
"""

import sys

# A test's multiprocessing may run this file again, in a child that does not have its folder.
if __name__ == "__main__":
    from editgate_runner.main import main

    del sys.path[0]
    main(sys.argv[1])

"""Starts the test runner. All in this folder runs in the project's interpreter, from Python 3.9.

That environment does not have editgate, so only the standard library and pytest are imported.
"""

import gc
import sys

# A test's multiprocessing may run this file again, in a child that does not have its folder.
if __name__ == "__main__":
    gc.disable()  # importing pytest makes many objects, and none is garbage
    from editgate_runner.main import main

    gc.freeze()
    gc.enable()
    del sys.path[0]
    main(sys.argv[1])

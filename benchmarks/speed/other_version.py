"""Another version of editgate, in its own interpreter, on its own copy of a project."""

import json
import shutil
import subprocess
import sys
import time
from typing import Any


class OtherVersion:
    def __init__(self, python: str, repo: Any) -> None:
        shutil.rmtree(repo / ".git/editgate", ignore_errors=True)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen([python, __file__, repo], text=True, bufsize=1, **pipes)

    def timed(self, method: str, *args: object, **options: object) -> float:
        print(json.dumps([method, args, options]), file=self.process.stdin)
        return float(self.process.stdout.readline())

    def close(self) -> None:
        self.process.communicate()


if __name__ == "__main__":
    from editgate import Gate

    with Gate(sys.argv[1]) as gate:
        for method, args, options in map(json.loads, sys.stdin):
            start = time.perf_counter()
            getattr(gate, method)(*args, **options)
            print(time.perf_counter() - start, flush=True)

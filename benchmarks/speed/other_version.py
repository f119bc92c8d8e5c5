"""A gate in a process of its own, whose interpreter may have another version of editgate."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path


class OtherVersion:
    def __init__(self, python: str, repo: Path, /, **options: object) -> None:
        shutil.rmtree(repo / ".git/editgate", ignore_errors=True)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        argv = [python, __file__, repo, json.dumps(options, default=str)]
        self.process = subprocess.Popen(argv, text=True, bufsize=1, **pipes)

    def timed(self, method: str, *args: object, **options: object) -> float:
        print(json.dumps([method, args, options]), file=self.process.stdin)
        return float(self.process.stdout.readline())

    def close(self) -> None:
        self.process.communicate()


if __name__ == "__main__":
    from editgate import Gate

    with Gate(sys.argv[1], **json.loads(sys.argv[2])) as gate:
        for method, args, options in map(json.loads, sys.stdin):
            start = time.perf_counter()
            getattr(gate, method)(*args, **options)
            print(time.perf_counter() - start, flush=True)

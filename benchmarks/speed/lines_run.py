"""Runs pytest under coverage.py, and replaces a file of lines with the tests that ran any."""

import json
import os
import sys
from pathlib import Path

import coverage
import pytest


class _Contexts:
    def __init__(self, meter: coverage.Coverage) -> None:
        self._meter = meter

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._meter.switch_context(nodeid)


if __name__ == "__main__":
    sys.path[0] = os.getcwd()
    lines = json.loads((file := Path(sys.argv[1])).read_text())
    meter = coverage.Coverage(None, include=[*lines] or ["none"], config_file=False)
    with meter.collect():
        pytest.main(sys.argv[2:], [_Contexts(meter)])
    tests = set()
    for path, numbers in lines.items():
        by_line = meter.get_data().contexts_by_lineno(os.path.abspath(path))
        tests.update(test for number in numbers for test in by_line.get(number, ()) if test)
    file.write_text(json.dumps(sorted(tests)))

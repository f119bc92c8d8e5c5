"""Runs `-m unittest` or `manage.py test` as the project would, and writes JUnit XML of the results.

Usage: unittest_report.py REPORT (-m MODULE | SCRIPT) [ARGUMENT]...
"""

from __future__ import annotations

import os
import re
import runpy
import sys
import traceback
import unittest
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement

from editgate_runner import probes

SUITE = Element("testsuite")
_UNPRINTABLE = re.compile(r"[^\t\n\x20-\ud7ff\ue000-\ufffd]")


def case_for(test: Any) -> Element:
    name, group = getattr(test, "_testMethodName", str(test)), type(test).__qualname__
    module = sys.modules.get(type(test).__module__)
    file = os.path.abspath(getattr(module, "__file__", None) or ".")
    if group == "_FailedTest":  # a module that does not import, as the report's reader knows one
        stems = (os.path.join(up, *name.split(".")) for up in (*sys.path[:2], "tests", "test"))
        name = group = next((f"{s}.py" for s in stems if os.path.exists(f"{s}.py")), name)
    elif name == "runTest" or group == "_ErrorHolder":  # a doctest, or a class's set-up
        name, group = test.id(), ""
    return SubElement(SUITE, "testcase", classname=group, name=name, file=file)


def note(test: Any, tag: str, error: Any, part: str = "") -> None:
    case = case_for(test)
    case.set("name", case.get("name", "") + part)
    if isinstance(error, tuple):
        frames = reversed(traceback.extract_tb(error[2]))
        said = "".join(traceback.format_exception_only(*error[:2])).strip()
        if type(test).__name__ == "_FailedTest":
            said = said.rpartition("\n")[2]
        places = "".join(
            f"\nat {f.filename}:{f.lineno}" for f in frames if "/unittest/" not in f.filename
        )
        SubElement(case, tag).text = _UNPRINTABLE.sub("?", said[:1500] + places)
    elif tag:
        SubElement(case, tag, message=_UNPRINTABLE.sub("?", str(error)))


def listen(method: str, tag: str) -> None:
    original = getattr(unittest.TestResult, method)

    def heard(result: Any, test: Any, *more: Any) -> None:
        if isinstance(result, unittest.TextTestResult):  # and not one that a test has made
            if method != "addSubTest":
                note(test, tag, more[0] if more else "It passed, and is marked to fail.")
            else:
                note(test, tag * bool(more[1]), more[1], f"[{more[0]._subDescription()[1:-1]}]")
        original(result, test, *more)

    setattr(unittest.TestResult, method, heard)


def main(report: str, program: list[str]) -> None:
    for method in ("addError", "addFailure", "addSubTest", "addUnexpectedSuccess"):
        listen(method, "failure")
    for method, tag in (
        ("addSuccess", ""),
        ("addSkip", "skipped"),
        ("addExpectedFailure", "skipped"),
    ):
        listen(method, tag)
    probes.pass_on()
    lines = probes.installed()
    sys.path[0], pid = os.getcwd(), os.getpid()
    try:
        if program[0] == "-m":
            sys.argv = program[1:]
            runpy.run_module(program[1], run_name="__main__", alter_sys=True)
        else:
            sys.argv = program
            runpy.run_path(program[0], run_name="__main__")
    finally:
        if os.getpid() == pid:
            lines.look_for_unseen()
            ElementTree(SUITE).write(report, encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])

"""Where pytest would pass over what `python -m unittest` runs, or pass what never ran."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Iterator
from typing import Any

import pytest

_HOW_A_CASE_RUNS = ("__call__", "run", "_callTestMethod", "__init__")


class UnittestSuites:
    def pytest_pycollect_makeitem(self, collector: Any, name: str, obj: Any) -> Any:
        """The tests that a module's `load_tests` adds, such as its doctests."""
        if name != "load_tests" or not isinstance(collector, pytest.Module) or not callable(obj):
            return None
        import unittest

        loader = unittest.TestLoader()
        added = obj(loader, unittest.TestSuite(), None)
        # pytest finds the methods of test classes by itself.
        cases = [case for case in _cases(added or ()) if case._testMethodName == "runTest"]
        return [
            _LoadedTest.from_parent(collector, name=f"load_tests[{case.id()}]", case=case)
            for case in cases
        ]

    def pytest_runtest_setup(self, item: Any) -> None:
        plain = getattr(sys.modules.get("unittest"), "TestCase", None)
        kind = getattr(item, "cls", None)
        if not (plain and kind and issubclass(kind, plain)):
            return
        as_usual = all(getattr(kind, name) is getattr(plain, name) for name in _HOW_A_CASE_RUNS)
        if as_usual and inspect.iscoroutinefunction(getattr(kind, item.name, None)):
            pytest.skip("it is async in a plain TestCase, so it is never awaited")


class _LoadedTest(pytest.Item):
    def __init__(self, *, case: Any, **more: Any) -> None:
        super().__init__(**more)
        self._case = case

    def runtest(self) -> None:
        import unittest

        self._case.run(result := unittest.TestResult())
        for _, text in (*result.errors, *result.failures):
            said = text.rpartition("-" * 70)[2].strip()
            pytest.fail(said, pytrace=False)
        for _, reason in result.skipped:
            pytest.skip(reason)

    def reportinfo(self) -> tuple[Any, int, str]:
        return self.path, 0, self.name


def _cases(suite: Any) -> Iterator[Any]:
    for test in suite:
        yield from _cases(test) if hasattr(test, "addTest") else [test]

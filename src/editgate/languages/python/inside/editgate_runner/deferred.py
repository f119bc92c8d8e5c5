"""Collecting only the tests that are wanted. It takes several times as long as importing them.

All test modules are imported first. Each test function or class in them is a unit, with a digest of
what pytest would make its tests from: while that stays the same, so do they.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Generator, Iterable
from typing import Any

import pytest

from . import state
from .names import ancestry, unit_of

_FOR_A_WHOLE_MODULE = ("pytest", "setup", "teardown", "setUp", "tearDown", "__test__")
# What these read cannot be known, so a project that has one is collected as usual.
_MAKE_TESTS = ("pytest_generate_tests", "pytest_pycollect_makeitem", "pytest_make_parametrize_id")


class DeferredCollection:
    def __init__(self, root: str, name: Callable[[str], str]) -> None:
        self.active = False
        self._root, self._name = root, name
        self._found: list[Any] = []  # modules, and the tests that other collectors have made
        self._units: dict[str, dict[str, Any]] = {}  # by module, each with its function or class
        self._unwanted: Callable[[str], bool] = lambda _: False

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Generator[None, Any, None]:
        if not self.active or type(collector) is not pytest.Module or self._is_odd(collector):
            yield
            return
        collect = collector.collect

        def only_import() -> list[Any]:
            usual = isinstance(collector.obj, type(sys))
            if not usual or vars(collector.obj).keys() & {*_MAKE_TESTS, "load_tests"}:
                return list(collect())
            self._found.append(collector)
            path, names = self._name(collector.nodeid), list(vars(collector.obj).items())
            units = ((name, value) for name, value in names if _holds_tests(collector, name, value))
            self._units[path] = {f"{path}::{name}": value for name, value in units}
            return []

        collector.collect = only_import  # type: ignore[method-assign]
        yield
        collector.collect = collect  # type: ignore[method-assign]

    def _is_odd(self, module: pytest.Module) -> bool:
        hooks = (h for name in _MAKE_TESTS for h in getattr(module.ihook, name).get_hookimpls())
        own = any(state.project_path(h.function.__code__.co_filename, self._root) for h in hooks)
        return own or any("::" in argument for argument in module.config.args)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if self.active:
            self._found.append(item)

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: Any, name: str) -> list[Any] | None:
        return [] if self._unwanted(f"{self._name(collector.nodeid)}::{name}") else None

    def units(self, config: pytest.Config) -> dict[str, str]:
        """In the suite's order. One that is collected already has no digest."""
        if not self._units:
            return {}
        plugins = config.pluginmanager.list_name_plugin()
        own = sorted((name, one) for name, one in plugins if state.path_of(one, self._root))
        everywhere = [_shared_by_its_tests(plugin) for _, plugin in own]
        digests = {}
        for one in self._found:
            if isinstance(one, pytest.Item):
                digests[unit_of(self._name(one.nodeid))] = ""
                continue
            around = state.digest((everywhere, _shared_by_its_tests(one.obj)))
            for unit, value in self._units[self._name(one.nodeid)].items():
                digests[unit] = around + _what_pytest_sees(value, self._root)
        return digests

    def collect(self, items: list[pytest.Item], only: Iterable[str] | None) -> None:
        """Fill in `items`. `only` has ids of tests, functions, classes or files; None is all."""
        self.active = False
        if not self._units:
            return
        items.clear()
        whole = {ancestry(test)[-1] for test in only or ()}
        on_the_way = {step for test in whole for step in ancestry(test)}

        def wanted(name: str) -> bool:
            return only is None or name in on_the_way or not whole.isdisjoint(ancestry(name))

        # Whatever is no known unit may still be a test to some plugin.
        known = {unit for units in self._units.values() for unit in units}
        self._unwanted = lambda name: unit_of(name) in known and not wanted(name)
        for one in self._found:
            if isinstance(one, pytest.Item):
                items.append(one)
            elif wanted(self._name(one.nodeid)):
                report = one.ihook.pytest_make_collect_report(collector=one)
                for node in report.result if report.passed else ():
                    items.extend(one.session.genitems(node))
                one.ihook.pytest_collectreport(report=report)


def is_fixture(value: Any) -> bool:
    plain = type(value) is type(unit_of) and hasattr(value, "_pytestfixturefunction")
    return plain or type(value).__name__ == "FixtureFunctionDefinition"


def _holds_tests(module: pytest.Module, name: str, value: Any) -> bool:
    if issubclass(type(value), (type, type(unit_of))) and module.isnosetest(value):
        return True
    if not issubclass(type(value), type):
        return callable(value) and module.funcnamefilter(name) and not is_fixture(value)
    case = getattr(sys.modules.get("unittest"), "TestCase", ())
    return module.classnamefilter(name) or issubclass(value, case)


def _shared_by_its_tests(module: object) -> str:
    names = state.names_of(module).items()
    shared = [(n, v) for n, v in names if n.startswith(_FOR_A_WHOLE_MODULE) or is_fixture(v)]
    return "".join(name + _digest(value) for name, value in shared)


def _what_pytest_sees(value: Any, root: str) -> str:
    if not issubclass(type(value), type):
        return _digest(value)
    own = (c for c in value.__mro__ if state.path_of(sys.modules.get(c.__module__), root))
    lineage = list(dict.fromkeys([value, *own]))
    hooked = any("pytest_generate_tests" in vars(one) for one in lineage)
    return state.unique() if hooked else "".join(map(_digest, lineage))


def _digest(value: Any) -> str:
    return state.digest(value, state.title_of(value) or "", for_pytest=True)

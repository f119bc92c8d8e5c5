"""The warm runner.

The first process holds pytest and third-party modules. For a tree it forks a collector, which
imports the project and collects its tests. For each run the collector forks again.

A collector that is asked to `pause` describes what the import has left, and waits to hear which
tests it is to collect.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import sys
import threading
import warnings
from collections.abc import Generator
from typing import Any, NoReturn

import pytest

from . import state
from .channel import Channel, adopt_orphans, children, end_groups, give_way
from .deferred import DeferredCollection, is_fixture
from .digests import digests, set_up
from .ending import RunEnding
from .forking import Forking
from .jobs import Jobs
from .patterns import compile_ahead
from .record import Recorder
from .rewriting import leaving_plain
from .session import RARELY, PytestSession
from .swap import rigid


class ForkServer:
    def __init__(self, session: PytestSession) -> None:
        self._session = session
        self._reporter = session.reporter
        self._root = session.reporter.root
        self.deferred = DeferredCollection(self._root, session.reporter.name)
        self.jobs = Jobs(session)
        self._recorder: Recorder | None = None

    # Registered last, this wraps all others: capturing has not begun, and no conftest has run.
    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self) -> Generator[None, Any, None]:
        self._request = request = self._serve_collectors()
        self._requests = iter(self._channel)
        self.deferred.active = request["defer"]
        self._importing = contextlib.ExitStack()
        self._importing.enter_context(leaving_plain(set(request.get("plain", ()))))
        os.setsid()
        adopt_orphans()
        self._reporter.write_to(request["name"] + ".jsonl")
        self._session.probes.watch(request.get("probes", ""))
        importlib.invalidate_caches()
        self._thresholds = gc.get_threshold()
        gc.set_threshold(RARELY)  # collecting tests makes many objects, and little garbage
        self._before, self._ending = set(sys.modules), RunEnding(self._root)
        if request["record"]:
            give_way()
            self._recorder = Recorder(self._root)
            self._recorder.start()
        yield

    def _serve_collectors(self) -> dict[str, Any]:
        """Returns only in a new collector, with the request for it."""
        channel = Channel(self._session.request["serve"])
        for request in channel:
            with contextlib.suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass
            if "preload" in request:
                _preload(request["preload"])
                gc.freeze()  # or each fork's collections would copy these pages
                channel.answer(
                    files=self._project_files(),
                    modules=list(sys.modules),
                    threads=threading.active_count(),
                )
            elif "patterns" in request:
                compile_ahead(request["patterns"])
                channel.answer()
            elif "end" in request:
                end_groups([pid for pid in request["end"] if pid in children() or not children()])
                channel.answer()
            else:
                self._channel = Channel(request["name"])
                if not (pid := os.fork()):
                    channel.close()
                    return request
                self._channel.close()
                channel.answer(pid=pid)
        os._exit(0)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None, Any, None]:
        self._importing.close()
        request = self._request
        if request["pause"]:
            self._channel.answer(**self._describe_process(config), **self._describe_state(config))
            request = next(self._requests, {}) or os._exit(0)
            if self._recorder:
                self._recorder.start()
        self.deferred.collect(items, request["only"])
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> NoReturn:
        facts = self._describe_process(session.config)
        if gc.get_threshold()[0] == RARELY:
            gc.set_threshold(*self._thresholds)
        self._session.probes.look_for_unseen()
        _quieten(session.config)
        if self._recorder:
            self._recorder.prepare()
        names = [self._reporter.name(item.nodeid) for item in session.items]
        self.jobs.take(session.items, names, self._recorder, self._ending)
        if self._request["pause"] or self._recorder:
            facts["set_ups"] = dict(zip(names, map(set_up, session.items)))
        self._channel.answer(tests=names, **facts)
        forking, ready = Forking(self.jobs, self._channel), False
        for request in self._requests:  # an empty one only calls off jobs, which may have ended
            if "ready" in request:
                self.jobs.prepare_for_any()
                self._channel.answer()
                ready = True
            elif request:
                self.jobs.prepare(request["jobs"])
                self._channel.answer(codes=forking.run(request["jobs"]))
            if ready:
                forking.get_ahead()
        os._exit(0)

    def _describe_process(self, config: pytest.Config) -> dict[str, Any]:
        marks = self._recorder.stop_importing() if self._recorder else []
        ours = state.project_modules(self._root)
        return {
            "marks": marks,
            "rigid": rigid(self._root),
            "files": self._project_files(),
            "imported": [n for n in sys.modules if n not in self._before and n not in ours],
            "foreign": self._reporter.foreign(),
            "unsafe": _why_unsafe(config),
            "ending": "it has a coverage floor" * self._session.coverage_floor
            or self._ending.of_the_suite(config),
        }

    def _describe_state(self, config: pytest.Config) -> dict[str, Any]:
        modules = state.project_modules(self._root).items()
        return {
            "digests": digests(self._root),
            "units": self.deferred.units(config),
            "modules": {name: state.path_of(module, self._root) for name, module in modules},
            "unwatched": [name for name, module in modules if type(module) is not type(sys)],
            "fixtures": [
                f"{name}:{key}"
                for name, module in modules
                for key, value in vars(module).items()
                if is_fixture(value)
            ],
        }

    def _project_files(self) -> list[str | None]:
        modules = state.project_modules(self._root).values()
        return [state.path_of(module, self._root) for module in modules]


def _preload(names: list[str]) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name in names:
            with contextlib.suppress(Exception):  # some want their project set up first
                importlib.import_module(name)


def _quieten(config: pytest.Config) -> None:
    """Nobody reads a fork's row of dots, which takes a third of a quick test's time."""
    terminal = config.pluginmanager.get_plugin("terminalreporter")
    for name in ("logstart", "logreport", "logfinish"):
        for hook in getattr(config.hook, f"pytest_runtest_{name}").get_hookimpls():
            if hook.plugin is terminal:
                hook.function = lambda *_: None


def _why_unsafe(config: pytest.Config) -> str:
    if threading.active_count() > 1:
        return "importing it starts a thread"
    if children():
        return "importing it starts a process"
    return "it only collects" if config.option.collectonly else ""

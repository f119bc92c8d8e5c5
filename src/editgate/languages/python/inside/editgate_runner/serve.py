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
import select
import sys
import threading
import traceback
import warnings
from collections.abc import Generator
from itertools import zip_longest
from time import process_time
from typing import Any, NoReturn

import pytest

from . import state
from .channel import Channel, adopt_orphans, children, end_groups, end_orphans, give_way
from .deferred import DeferredCollection, is_fixture
from .digests import digests, set_up
from .ending import RunEnding
from .outside import Outside, use_own_temporary_folder
from .record import Recorder
from .rewriting import leaving_plain
from .session import RARELY, PytestSession, pick
from .swap import LiveFunctions, Unswappable, rigid
from .watchlist import Watchlist

_exit, _getpid = os._exit, os.getpid  # bound early: tests patch what they please
_LAST = 128  # added to the count of its tests in the exit code of a fork that none may follow
_FOUND = 113  # the exit code of a job that stopped at a failure, which ends those beside it


class ForkServer:
    def __init__(self, session: PytestSession) -> None:
        self._session = session
        self._reporter = session.reporter
        self._root = session.reporter.root
        self.deferred = DeferredCollection(self._root, session.reporter.name)
        self._recorder: Recorder | None = None
        self._fixtures: dict[str, str] | None = None  # how each shared value was left
        self._watching = 0.0  # the seconds that a run has spent on taking stock of state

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
            request = next(self._requests, {}) or _exit(0)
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
        self._items = session.items
        self._names = [self._reporter.name(item.nodeid) for item in session.items]
        if self._request["pause"] or self._recorder:
            facts["set_ups"] = dict(zip(self._names, map(set_up, self._items)))
        self._channel.answer(tests=self._names, **facts)
        for request in self._requests:
            self._prepare(request.get("jobs", [request]))
            if request:  # an empty one only calls off jobs, which may have just ended
                self._channel.answer(codes=self._run_all(request.get("jobs", [])))
        _exit(0)

    def _prepare(self, jobs: list[dict[str, Any]]) -> None:
        """Build what these jobs need, once and before they fork. Many a collector needs neither."""
        if any(job.get("swaps") for job in jobs) and not hasattr(self, "_functions"):
            self._functions = LiveFunctions(self._root)
        if any(job.get("state") for job in jobs) and not hasattr(self, "_watchlist"):
            self._watchlist = Watchlist(self._root)
        gc.freeze()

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

    def _run_all(self, jobs: list[dict[str, Any]]) -> list[int]:
        """Run jobs side by side until they have exited, or editgate has something to say."""
        alive, lifeline = os.pipe()
        pids = []
        for job in jobs:
            if not (pid := os.fork()):
                self._run(job, alone=len(jobs) == 1)
            pids.append(pid)
        os.close(lifeline)
        codes: dict[int, int] = {}
        watched = [alive, self._channel.requests]
        while len(codes) < len(pids):
            # The pipe closes as the jobs exit, unless something that they started still holds it.
            ready = select.select(watched, [], [], 0.003 if alive in watched else 0.0005)[0]
            if self._channel.requests in ready or _FOUND in codes.values():
                end_groups(pids)
            if alive in ready:
                watched.remove(alive)
            for pid in set(pids) - set(codes):
                if (status := os.waitpid(pid, os.WNOHANG))[0]:
                    codes[pid] = os.waitstatus_to_exitcode(status[1])
        os.close(alive)
        end_groups(pids)
        end_orphans()
        return [codes[pid] for pid in pids]

    def _run(self, job: dict[str, Any], *, alone: bool) -> NoReturn:
        pid, code = _getpid(), 1
        try:
            os.setpgid(0, 0)
            self._channel.close()
            self._reporter.write_to(job["report"])
            if not alone:
                use_own_temporary_folder()
                if job.get("state"):
                    self._watchlist.accept_name("tempfile", "tempdir")
            self._session.probes.watch(job.get("probes", ""))
            for path, swap in job.get("swaps", {}).items():
                self._functions.swap(path, **swap)
            if job.get("swaps") and job.get("state"):
                self._watchlist.accept(self._functions.touched)
            self._run_tests(job)
            self._reporter.emit(done=0)
            if threading.active_count() > 1 and _getpid() == pid:
                threading._shutdown()  # type: ignore[attr-defined]  # a hang at exit is a hang
            code = _FOUND if self._items and self._items[0].session.shouldfail else 0
        except Unswappable as error:
            self._reporter.emit(unswappable=str(error))
        except BaseException:
            self._reporter.emit(aborted=traceback.format_exc(-3), done=1)
        finally:
            _exit(code)

    def _run_tests(self, job: dict[str, Any]) -> None:
        indexes = range(len(self._items)) if job["only"] is None else pick(self._names, job["only"])
        if not job.get("reordered"):
            indexes = sorted(indexes)
        items = [self._items[index] for index in indexes]
        self._reporter.emit(collected=len({item.nodeid for item in items}))
        self._session.stop_on(job.get("stop_on", ()), job.get("grace", 0))
        if job.get("state"):
            self._fixtures, self._outside = {}, Outside(self._session.request["network"])
        recorder = self._recorder if job.get("record") else None
        if recorder:
            recorder.watch_modules()
        if recorder and job.get("apart"):
            self._record_apart(items, recorder, job["report"])
        elif self._run_together(items, recorder):
            if recorder and job.get("words"):
                self._reporter.emit(library_words=recorder.library_words())
            if job.get("state"):
                self._reporter.emit(state=self._left(), watching=self._watching)
        else:
            return
        for item in items[:1]:
            self._reporter.emit(ending=self._ending.of_these_tests(item.config))

    def _run_together(self, items: list[pytest.Item], recorder: Recorder | None) -> bool:
        """False if the run was stopped."""
        for item, following in zip_longest(items, items[1:]):
            if recorder:
                recorder.start()
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
            marks = recorder.stop() if recorder else []
            marks += ["tidies"] * self._look()
            if recorder:
                self._reporter.emit(marks=marks, of=self._reporter.name(item.nodeid))
            if item.session.shouldfail or item.session.shouldstop:
                return False
        return True

    def _record_apart(self, items: list[pytest.Item], recorder: Recorder, report: str) -> None:
        """Each as if in a fork of its own, until one leaves something outside its process."""
        done, go_on = 0, True
        while go_on and done < len(items):
            if not (pid := os.fork()):
                try:
                    self._reporter.write_to(report)
                    count = self._in_one_fork(items[done:][: _LAST - 1], recorder)
                    _exit(count + _LAST * bool(self._outside.lines))
                finally:
                    _exit(0)
            code = max(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), 0)
            done, go_on = done + code % _LAST, 0 < code < _LAST
        self._reporter.emit(collected=done)

    def _in_one_fork(self, items: list[pytest.Item], recorder: Recorder) -> int:
        """As many as can be run while this process can be made like new again."""
        for done, item in enumerate(items, 1):
            self._fixtures = {}
            finished = self._run_together([item], recorder)
            self._reporter.emit(left=(left := self._left()), of=self._reporter.name(item.nodeid))
            if not (finished and recorder.self_contained) or self._outside.lines:
                return done
            self._watchlist.put_back()
            if left and self._watchlist.changes():
                return done
        return len(items)

    def _left(self) -> list[str]:
        start = process_time()
        self._outside.look_for_servers(own=False)
        shared = filter(None, (self._fixtures or {}).values())
        lines = [*self._watchlist.changes(), *shared, *self._outside.lines]
        self._watching += process_time() - start
        return lines

    def _look(self) -> bool:
        """After each test, since a later one may wipe out what one between them would have met.

        Returns whether this test has done just that.
        """
        if self._fixtures is None:
            return False
        start = process_time()
        self._outside.look()
        tidied = self._watchlist.look()
        self._watching += process_time() - start
        return tidied

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        """Tests that share a fixture share its value."""
        outcome = yield
        if (left := self._fixtures) is None or outcome.excinfo:
            return
        if fixturedef.scope == "function":
            if fixturedef.argname == "tmp_path":
                self._outside.private.add(str(outcome.get_result()))
            return
        was = state.digest(value := outcome.get_result())
        if fixturedef.argname in ("tmp_path_factory", "tmpdir_factory"):
            self._outside.folders.add(str(value.getbasetemp()))
        title = f"fixture:{fixturedef.argname} {len(left)}"
        left[title] = ""

        def compare() -> None:
            if (now := state.digest(value)) != was:
                left[title] = f"{title} {now}"
            self._outside.look()
            self._outside.look_for_servers(own=True)

        fixturedef.addfinalizer(compare)  # before its own teardown, which may wipe the traces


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

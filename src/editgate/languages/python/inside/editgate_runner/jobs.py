"""One run of some tests, in a fork of the collector."""

from __future__ import annotations

import gc
import os
import threading
import traceback
from collections.abc import Container, Generator
from itertools import zip_longest
from time import process_time
from typing import Any

import pytest

from . import state
from .ending import RunEnding
from .outside import Outside, use_own_temporary_folder
from .patterns import compile_ahead, compiled_so_far
from .record import Recorder
from .session import PytestSession, pick
from .swap import LiveFunctions, Unswappable
from .watchlist import Watchlist

_exit, _getpid = os._exit, os.getpid  # bound early: tests patch what they please
_LAST = 128  # added to the count of its tests in the exit code of a fork that none may follow
FOUND = 113  # the exit code of a job that stopped at a failure, which ends those beside it


class Jobs:
    def __init__(self, session: PytestSession) -> None:
        self._session, self._reporter = session, session.reporter
        self._root = session.reporter.root
        self._fixtures: dict[str, str] | None = None  # how each shared value was left
        self._watching = 0.0  # the seconds that a run has spent on taking stock of state

    def take(
        self,
        items: list[pytest.Item],
        names: list[str],
        recorder: Recorder | None,
        ending: RunEnding,
    ) -> None:
        """What has been collected, and what has been watching since before the import."""
        self._items, self._names, self._recorder, self._ending = items, names, recorder, ending

    def prepare(self, jobs: list[dict[str, Any]]) -> None:
        """Build what these jobs need, once and before they fork. Many a collector needs neither."""
        if any(job.get("swaps") for job in jobs) and not hasattr(self, "_functions"):
            self._functions = LiveFunctions(self._root)
        if any(job.get("state") for job in jobs) and not hasattr(self, "_watchlist"):
            self._watchlist = Watchlist(self._root)
        for job in jobs:
            compile_ahead(job.get("patterns", ()))
        gc.freeze()

    def prepare_for_any(self) -> None:
        for item in self._items:
            _ = item.location  # which it keeps
        self.prepare([{"state": True, "swaps": True}])

    def rehearse(self) -> None:
        """Reading an object writes its reference count, and so a fork has to copy its page."""
        self._watchlist.touch()

    def run(self, job: dict[str, Any]) -> int:
        """Returns the exit code for this fork."""
        pid = _getpid()
        try:
            os.setpgid(0, 0)
            self._reporter.write_to(job["report"])
            if not job["alone"]:
                use_own_temporary_folder()
                if job.get("state"):
                    self._watchlist.accept_name("tempfile", "tempdir")
            self._session.probes.watch(job.get("probes", ""))
            for path, swap in job.get("swaps", {}).items():
                self._functions.swap(path, **swap)
            if job.get("swaps") and job.get("state"):
                self._watchlist.accept(self._functions.touched)
            if "state_of" in job:
                self._watchlist.keep_to(job["state_of"])
            self._run_tests(job)
            self._reporter.emit(done=0)
            if threading.active_count() > 1 and _getpid() == pid:
                threading._shutdown()  # type: ignore[attr-defined]  # a hang at exit is a hang
            return FOUND if self._items and self._items[0].session.shouldfail else 0
        except Unswappable as error:
            self._reporter.emit(unswappable=str(error))
        except BaseException:
            self._reporter.emit(aborted=traceback.format_exc(-3), done=1)
        return 1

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
        elif self._run_together(items, recorder, set(job.get("adjoining", ()))):
            if recorder and job.get("words"):
                self._reporter.emit(library_words=recorder.library_words())
            if recorder and job["only"] is None:
                self._reporter.emit(patterns=compiled_so_far())
            if job.get("state"):
                self._reporter.emit(state=self._left(), watching=self._watching)
        else:
            return
        for item in items[:1]:
            self._reporter.emit(ending=self._ending.of_these_tests(item.config))

    def _run_together(
        self, items: list[pytest.Item], recorder: Recorder | None, adjoining: Container[str] = ()
    ) -> bool:
        """False if the run was stopped. The suite has no test between an `adjoining` one and the
        next of these, so what it leaves is met just as it would be there."""
        for item, following in zip_longest(items, items[1:]):
            if recorder:
                recorder.start()
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
            marks = recorder.stop() if recorder else []
            name = self._reporter.name(item.nodeid)
            stopped = item.session.shouldfail or item.session.shouldstop
            if not (stopped or name in adjoining):
                marks += ["tidies"] * self._look()
            if recorder:
                self._reporter.emit(marks=marks, of=name)
            if stopped:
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

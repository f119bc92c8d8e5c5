"""Which code runs in a stretch of time, in any thread."""

from __future__ import annotations

import cProfile
import sys
import threading
from types import CodeType, FrameType
from typing import Any

_TOOL = 4  # one of the ids that `sys.monitoring` reserves for nobody


class ByProfile:
    """cProfile adds no frames of its own, and costs a third of what a Python hook does."""

    def start(self) -> None:
        self._codes: set[CodeType] = set()
        self._profile = cProfile.Profile(subcalls=False, builtins=False)
        threading.setprofile(self._in_thread)
        self.go_on()

    def pause(self) -> None:
        self._profile.disable()

    def go_on(self) -> None:
        self._profile.enable()

    def stop(self) -> list[CodeType]:
        self.pause()
        threading.setprofile(None)
        entries: list[Any] = self._profile.getstats()  # type: ignore[attr-defined,unused-ignore]
        return [*self._codes, *(entry.code for entry in entries)]

    def _in_thread(self, frame: FrameType, event: str, _: object) -> None:
        self._codes.add(frame.f_code)


class ByMonitoring:
    """From Python 3.12 a function is heard of once, and then runs at full speed."""

    def __init__(self) -> None:
        self._monitoring: Any = sys.monitoring  # type: ignore[attr-defined,unused-ignore]
        self._codes: list[CodeType] = []
        events = self._monitoring.events
        self._monitoring.use_tool_id(_TOOL, "editgate")
        for event in (events.PY_START, events.PY_RESUME):
            self._monitoring.register_callback(_TOOL, event, self._entered)
        self._monitoring.set_events(_TOOL, events.PY_START | events.PY_RESUME)

    def start(self) -> None:
        self._codes = []
        self._monitoring.restart_events()

    def pause(self) -> None:
        """It costs too little to be worth it."""

    go_on = pause

    def stop(self) -> list[CodeType]:
        return self._codes.copy()

    def _entered(self, code: CodeType, _: int) -> object:
        self._codes.append(code)
        return self._monitoring.DISABLE


def follow_calls() -> ByProfile | ByMonitoring:
    return ByMonitoring() if hasattr(sys, "monitoring") else ByProfile()

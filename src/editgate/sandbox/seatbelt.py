"""The macOS sandbox: Seatbelt, through the system's own `sandbox-exec`."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from editgate.sandbox.base import View
from editgate.sandbox.process import ProcessSandbox, Restrictions

_PROGRAM = "/usr/bin/sandbox-exec"
# Of the rules that fit an action, the last one counts.
_RULES = """(version 1)
(allow default)
(deny signal) (allow signal (target same-sandbox))
(deny appleevent-send)
(deny file-write*)
(deny file-read-data {hidden})
(allow file-read-data {readable})
(allow file-read-data file-write* (subpath "/dev") {writable})
"""
_OFFLINE = """(deny network-outbound)
(allow network-outbound (remote ip "localhost:*"))
(allow network-outbound {writable})
"""


class Seatbelt(ProcessSandbox):
    name = "seatbelt"

    @contextmanager
    def confinement(self, view: View) -> Iterator[Restrictions]:
        groups = {
            "hidden": [Path("/Users"), Path("/Volumes"), Path.home(), view.repo],
            "readable": [view.copy, *self.readable(view)],
            "writable": [view.copy, view.scratch],
        }
        # Paths go in as parameters, so that no character in one is read as part of a rule.
        argv, filters = [_PROGRAM], dict.fromkeys(groups, "")
        for group, paths in groups.items():
            for number, path in enumerate(paths):
                argv += ["-D", f"{group}{number}={path.resolve()}"]
                filters[group] += f'(subpath (param "{group}{number}"))'
        rules = _RULES + ("" if self.settings.network else _OFFLINE)
        yield Restrictions(prefix=[*argv, "-p", rules.format(**filters)])


def usable() -> bool:
    return sys.platform == "darwin" and os.access(_PROGRAM, os.X_OK)

"""editgate's side of the probes that tell which changed lines of Python ran."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.util import decode_source
from pathlib import Path

from editgate.change import Files
from editgate.checks.context import CheckContext
from editgate.checks.coverage import Coverage, Lines, Measurement, Meter, without
from editgate.checks.reports import read_report
from editgate.checks.results import Results
from editgate.languages.python import nodes as py
from editgate.languages.python.inside.editgate_runner import probes
from editgate.workspace import disk

VARIABLE = probes.VARIABLE
UNPROBED = b"\n"  # the log of a run whose probes never started


@dataclass(frozen=True)
class Probes:
    """A request to watch some lines of one tree."""

    lines: Lines
    by_test: bool = False

    @classmethod
    def wanted(cls, context: CheckContext, lines: Lines) -> "Probes | None":
        own = {path: numbers for path, numbers in lines.items() if path.endswith(".py")}
        return cls(own, context.by_test) if own else None

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(ascii(self).encode()).hexdigest()[:8]

    def write(self, file: Path, root: Path) -> None:
        request = {"id": self.id, "root": str(root), "lines": self.lines, "by_test": self.by_test}
        disk.publish(file, json.dumps(request).encode() + b"\n")

    def coverage(self, tree: Files, logs: Sequence[bytes]) -> Coverage:
        """Empty if a run did not get as far as starting its probes. With no run, none has run."""
        ran: dict[str, set[int]] = {path: set() for path in self.lines}
        tests: dict[str, list[str]] = {}
        started, unseen = False, set()
        for row in (row for log in logs for row in log.split(b"\n")[1:-1]):
            with suppress(ValueError, TypeError, KeyError, AttributeError):  # tests can write here
                event = json.loads(row)
                started |= "started" in event
                unseen.add(event.get("unseen"))
                for key in [event["ran"]] if "ran" in event else event.get("keys", ()):
                    request, path, lines = json.loads(key)
                    ran[path].update(lines if request == self.id else ())
                    for line in lines if request == self.id and "test" in event else ():
                        tests.setdefault(f"{path}:{line}", []).append(event["test"])
        if any(logs) and not started:
            return Coverage()
        left = {p: _missed(tree, p, without(self.lines[p], ran[p])) for p in ran.keys() - unseen}
        missed = {path: lines for path, lines in left.items() if lines is not None}
        return Coverage({path: sorted(ran[path]) for path in missed}, missed, tests)


def take_log(file: Path) -> bytes:
    log = read_report(file) or b""
    disk.remove(file)
    return log


def upset_by_probes(results: Results) -> bool:
    """A compiler of bytecode, such as Numba, fails on a probe and names it."""
    failures = (*results.tests.values(), *results.broken.values())
    return any(probes.NAME in one.message or probes.NAME in one.detail for one in failures)


def _missed(tree: Files, path: str, lines: list[int]) -> list[int] | None:
    """Those of these lines that hold code; None if editgate's own Python cannot read the file."""
    file = tree.read(path)
    if not file or not any(probes.is_code(file.lines[n - 1].decode("latin-1")) for n in lines):
        return []
    if not (module := py.parse(path, file)):
        return None
    found = probes.places(module, decode_source(file.data).split("\n"), lines)
    return sorted({line for _, _, own in found for line in own})


class PythonMeter(Meter):
    """For the runners that are plain commands."""

    def start(self, run: Measurement) -> tuple[list[str], dict[str, str]]:
        Probes(run.wanted).write(run.on_host, run.site.root)
        return [], {VARIABLE: str(run.report)}

    def read(self, run: Measurement) -> Coverage:
        return Probes(run.wanted).coverage(run.site.files, [take_log(run.on_host)])

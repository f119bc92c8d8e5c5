"""Which changed lines ran, from vitest's and jest's own coverage."""

import json
import posixpath
import re
from collections.abc import Collection
from typing import Any

from editgate.checks.coverage import Coverage, Measurement, Meter, Unmeasured
from editgate.checks.reports import ToolPaths, read_report, shaped_as
from editgate.languages.packages import text, upwards

_REPORT = "coverage-final.json"
_SETTINGS = [
    f"{tool}.config.{suffix}"
    for tool in ("vitest", "vite", "jest")
    for suffix in ("js", "mjs", "cjs", "ts", "mts", "cts", "json")
]
_IN_FORCE = r"(?i)threshold|collectCoverage\W*:\s*true|coverage\W*:\s*\{[^}]*enabled"
_NO_CODE = r"\s*(//.*|/?\*.*|[{}()\[\],;\s]*|\}?\s*(else|try|finally)\s*\{?)"


class _Istanbul(Meter):
    """Both tools write Istanbul's JSON."""

    def is_taken(self, site: ToolPaths, args: Collection[str]) -> bool:
        settings = (text(site.files, site.cwd, name) for name in (*_SETTINGS, "package.json"))
        asked = any("coverage" in argument.lower() for argument in args)
        return asked or any(re.search(_IN_FORCE, one) for one in settings)

    def _patterns(self, run: Measurement) -> list[str]:
        inner = (posixpath.relpath(f"/{path}", f"/{run.site.cwd}") for path in run.wanted)
        return [re.sub(r"[][(){}*?!+@]", "?", path) for path in inner]

    def read(self, run: Measurement) -> Coverage:
        report = None if run.on_host.is_symlink() else read_report(run.on_host / _REPORT)
        if not report:
            raise Unmeasured("the test runner wrote no coverage report")
        counts = {}
        with shaped_as("coverage JSON"):
            for name, about in json.loads(report).items():
                if (path := run.site.path(name)) and (file := run.site.files.read(path)):
                    counts[path] = _by_line(about, file.text.split("\n"))
        return Coverage.of(run.wanted, counts)


def _by_line(about: dict[str, Any], lines: list[str]) -> dict[int, int]:
    """A line counts as the statement that starts on it, or else the innermost that it is in."""
    spans = [
        (place["start"]["line"], place["end"]["line"], int(about["s"][key]))
        for key, place in about["statementMap"].items()
    ]
    counts, starts = dict[int, int](), dict[int, int]()
    for first, last, count in sorted(spans, key=lambda span: span[0] - span[1]):
        counts |= dict.fromkeys(range(first, last + 1), count)
        starts[first] = max(starts.get(first, 0), count)
    code = {n for n, line in enumerate(lines, 1) if not re.fullmatch(_NO_CODE, line)}
    return {n: count for n, count in (counts | starts).items() if n in code}


class VitestMeter(_Istanbul):
    def start(self, run: Measurement) -> tuple[list[str], dict[str, str]]:
        folders = [
            run.site.files.root / up / "node_modules/@vitest" for up in upwards(run.site.cwd)
        ]
        for provider in ("v8", "istanbul"):
            if any((folder / f"coverage-{provider}").exists() for folder in folders):
                settings = ["enabled", f"provider={provider}", "reporter=json", "reportOnFailure"]
                settings += [f"reportsDirectory={run.report}"]
                settings += [f"include={pattern}" for pattern in self._patterns(run)]
                return [f"--coverage.{setting}" for setting in settings], {}
        raise Unmeasured("the project has not installed @vitest/coverage-v8")


class JestMeter(_Istanbul):
    def start(self, run: Measurement) -> tuple[list[str], dict[str, str]]:
        settings = ["--coverage", "--coverageReporters=json", f"--coverageDirectory={run.report}"]
        return [*settings, *(f"--collectCoverageFrom={one}" for one in self._patterns(run))], {}

"""Reads a vitest run: its report, and the errors outside any test, which the report leaves out."""

import re
from collections.abc import Iterator
from dataclasses import replace

from editgate.checks import reports
from editgate.checks.ids import stray_id
from editgate.checks.results import Results, TestResult
from editgate.checks.tool import ToolOutput

# `--typecheck` keeps a cache in vitest's own package, which a sandbox shows read-only.
UNWRITTEN_CACHE = r"(?m)^.*error TS5033: .*tsconfig\.tmp\.tsbuildinfo.*$"
_BANNER = re.compile(r"⎯{2,}(?: ([^⎯\n]+) ⎯+)?$", re.MULTILINE)
_COVERAGE = re.compile(r"^ERROR: (?:Coverage for|Uncovered) .*", re.MULTILINE)


def results(output: ToolOutput) -> Results:
    found = reports.junit(output.reports, output.site)
    strays = reports.numbered((stray_id(output.spec.title, s.message), s) for s in _strays(output))
    return replace(found, tests=found.tests | strays)


def _strays(output: ToolOutput) -> Iterator[TestResult]:
    site = output.site
    text = site.clean(output.text)
    _, banner, errors = text.rpartition("⎯ Unhandled Errors ⎯")
    parts = _BANNER.split(errors if banner else "")
    for title, body in zip(parts[1::2], parts[2::2], strict=True):
        if title and (said := re.sub(UNWRITTEN_CACHE, "", body).strip()):
            own = re.sub(r"(?m)^ ❯ .*(node_modules/|node:).*\n?", "", said)  # noqa: RUF001
            yield site.failure("", own.partition("This error originated in")[0])
    for line in _COVERAGE.findall(text):
        yield TestResult("failed", line)

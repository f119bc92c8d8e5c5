"""Reads what tools report: JUnit XML, SARIF and `file:line: message`. Faults are `ValueError`."""

import json
import os
import posixpath
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit
from xml.etree import ElementTree

from editgate.change import Files
from editgate.checks.results import Results, TestResult, exception_in
from editgate.verdict import Finding

MOST_REPORT = 256 * 2**20
_MOST_DETAIL = 2000
_MOST_FRAMES = 30
_NOT_RUN = {"disabled", "notrun", "skipped", "suppressed"}
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_DIAGNOSTIC = re.compile(
    r"(?:\[(?P<level>ERROR|WARNING)\] )?(?P<path>\S[^:\n]{0,500}?)"
    r"(?::(?P<plain>\d+)(?::\d+)?(?::|(?=\s))|\((?P<tsc>\d+)(?:,\d+)?\):|:\[(?P<maven>\d+),\d+\])"
    r"[ \t]*(?P<message>\S.*)"
)
_MENTION = re.compile(r"(?<![^\s(\[\"'])(?:file://)?([^\s:()\[\]\"']{1,500}\.\w+):(\d+)")


@dataclass(frozen=True)
class ToolPaths:
    """Where a tool ran, which gives meaning to the paths that it prints."""

    files: Files
    root: Path  # the copy, as the tool saw it
    cwd: str = ""

    def path(self, printed: str) -> str | None:
        """The repository's file that a tool means, if it is one."""
        if posixpath.isabs(printed):
            roots = (self.root, self.root.resolve(), self.files.root)
            names = [posixpath.relpath(printed, root) for root in roots]
        else:  # cargo, for one, counts from the workspace above the folder that it runs in
            folder = PurePosixPath(self.cwd)
            names = [posixpath.normpath(f"{up}/{printed}") for up in (folder, *folder.parents)]
        inside = (name for name in names if name.split("/")[0] not in (".", ".."))
        return next((name for name in inside if self.files.read(name)), None)

    def clean(self, text: str) -> str:
        """Without colours or the copy's own path, which differs from run to run."""
        return _COLOUR.sub("", text).replace(f"{self.root}/", "")

    def failure(self, message: str, detail: str, path: str | None = None) -> TestResult:
        """A failed test, placed at the first line of the repository that `detail` mentions."""
        detail = self.clean(detail).strip()
        said = (self.clean(message).strip() or detail or "failed").splitlines()[0]
        mentions = ((self.path(m[1]), int(m[2])) for m in _MENTION.finditer(detail[:20_000]))
        frames = [(file, number) for file, number in mentions if file][:_MOST_FRAMES]
        path, line = frames[0] if frames else (path, None)
        first, _, rest = detail.partition("\n")
        if first.endswith(said) and rest:
            detail = rest.strip("\n")
        exception = exception_in(first if first.endswith(said) else said)
        result = TestResult("failed", said, detail[:_MOST_DETAIL], path, line)
        return replace(result, exception=exception, frames=frames[::-1])


def read_report(path: Path) -> bytes | None:
    """A file that untrusted code wrote, or None. It may have left a link or a pipe instead."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return None
    try:
        about = os.fstat(descriptor)
        if not stat.S_ISREG(about.st_mode) or about.st_size > MOST_REPORT:
            return None
        with open(descriptor, "rb", closefd=False) as file:
            return file.read(MOST_REPORT)
    finally:
        os.close(descriptor)


@contextmanager
def shaped_as(kind: str) -> Iterator[None]:
    """Turns whatever a document of the wrong shape raises into one kind of error."""
    try:
        yield
    except (ValueError, SyntaxError, LookupError, TypeError, AttributeError, RecursionError) as e:
        raise ValueError(
            f"wrote a report that is not valid {kind} ({type(e).__name__}: {e})"
        ) from e


def numbered(tests: Iterable[tuple[str, TestResult]]) -> dict[str, TestResult]:
    """Tests by id. Namesakes get a number, so that a pass cannot hide a failure."""
    found: dict[str, TestResult] = {}
    counts: dict[str, int] = {}
    for name, result in tests:
        test = name
        while test in found:
            counts[name] = counts.get(name, 1) + 1
            test = f"{name} #{counts[name]}"
        found[test] = result
    return found


def junit(documents: Iterable[bytes], site: ToolPaths) -> Results:
    tests, broken = [], {}
    with shaped_as("JUnit XML"):
        for root in map(ElementTree.fromstring, documents):
            if root.tag not in ("testsuites", "testsuite"):
                raise ValueError("the root is not <testsuites> or <testsuite>")
            # At any depth: node puts cases straight under the root.
            for case in root.iter("testcase"):
                group, name = (site.clean(case.get(key, "")) for key in ("classname", "name"))
                path = site.path(group) or site.path(case.get("file", ""))
                result = junit_outcome(case, site, path)
                if path and name == group and result.status == "failed":
                    broken[path] = result  # how vitest reports a file that does not load
                    continue
                names_file = path and path.endswith(posixpath.basename(group))
                place = [path] if names_file else [path or site.cwd, group]
                tests.append(("::".join(filter(None, [*place, name])), result))
    return Results(numbered(tests), broken)


def junit_outcome(case: ElementTree.Element, site: ToolPaths, path: str | None) -> TestResult:
    if faults := case.findall("failure") + case.findall("error"):
        result = site.failure(faults[0].get("message", ""), faults[0].text or "", path)
    else:
        # CTest and GoogleTest mark a disabled test by an attribute alone.
        off = case.findall("skipped") or _NOT_RUN & {case.get("status"), case.get("result")}
        result = TestResult("skipped" if off else "passed", path=path)
    # Maven writes 1,234.5
    return replace(result, seconds=float(case.get("time", "").replace(",", "") or 0))


def sarif(documents: Iterable[bytes], site: ToolPaths) -> list[Finding]:
    findings = []
    with shaped_as("SARIF"):
        runs = [run for document in documents for run in json.loads(document)["runs"]]
        if not runs:
            raise ValueError("it has no runs")
        for run in runs:
            if not all(
                call.get("executionSuccessful", True) for call in run.get("invocations", ())
            ):
                raise ValueError("it says that the tool failed")
            findings += [_from_sarif(r, run, site) for r in run["results"] if _stands(r)]
    return findings


def _stands(result: dict[str, Any]) -> bool:
    waivers = [waiver.get("status", "accepted") for waiver in result.get("suppressions") or ()]
    return result.get("kind", "fail") == "fail" and "accepted" not in waivers


def _from_sarif(result: dict[str, Any], run: dict[str, Any], site: ToolPaths) -> Finding:
    place = (result.get("locations") or [{}])[0].get("physicalLocation", {})
    artifact = place.get("artifactLocation", {})
    if "uri" not in artifact and "index" in artifact:
        artifact = run["artifacts"][artifact["index"]]["location"]
    base = run.get("originalUriBaseIds", {}).get(artifact.get("uriBaseId"), {}).get("uri", "")
    printed = unquote(urlsplit(urljoin(base, artifact.get("uri", ""))).path)
    rule = _rule_of(result, run)
    level = result.get("level") or rule.get("defaultConfiguration", {}).get("level")
    name = result.get("ruleId") or rule.get("id") or ""
    text = result["message"].get("text") or result["message"]["id"]
    line = place.get("region", {}).get("startLine")
    return Finding(
        "lint",
        site.clean(f"{name} {text}".strip()),
        site.path(printed),
        int(line) if line else None,
        severity="warn" if level in ("note", "none") else "reject",
    )


def _rule_of(result: dict[str, Any], run: dict[str, Any]) -> dict[str, Any]:
    """A result names its rule by index or by id, among the tool's own or an extension's."""
    named: dict[str, Any] = result.get("rule", {})
    tool, extension = run.get("tool", {}), named.get("toolComponent", {}).get("index", -1)
    owner = tool["extensions"][extension] if extension >= 0 else tool.get("driver", {})
    rules: list[dict[str, Any]] = owner.get("rules") or []
    index: int = result.get("ruleIndex", named.get("index", -1))
    if 0 <= index < len(rules):
        return rules[index]
    name = result.get("ruleId") or named.get("id")
    by_id = [rule for rule in rules if rule.get("id") == name]
    return by_id[0] if by_id else named


def lines(text: str, site: ToolPaths) -> list[Finding]:
    """The lines that start with a place in the repository. Indented lines below are detail."""
    found: dict[str, tuple[Finding, list[str]]] = {}  # by line: some tools say a thing twice
    below: list[str] = []
    for line in site.clean(text).splitlines():
        match = _DIAGNOSTIC.match(line.strip())
        if match and (path := site.path(match["path"])):
            below = []
            number = int(match["plain"] or match["tsc"] or match["maven"])
            if not match["message"].startswith(("note:", "help:")):
                found[line] = (Finding("lint", match["message"], path, number), below)
        elif line[:1].isspace():
            below.append(line)
        else:
            below = []
    return [replace(f, detail="\n".join(more)[:_MOST_DETAIL]) for f, more in found.values()]

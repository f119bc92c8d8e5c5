"""Running `go test -json`. An id is `dir/x_test.go::TestName`; a subtest adds `[its/name]`."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from editgate.checks.command_suite import CommandSuite
from editgate.checks.context import CheckContext
from editgate.checks.ids import file_of, function_of, stray_id
from editgate.checks.reports import ToolPaths, shaped_as
from editgate.checks.results import Results, TestResult, TestStatus
from editgate.checks.tool import Tool, ToolOutput
from editgate.languages.go.coverage import GoMeter
from editgate.languages.go.modules import is_of_module, module_name
from editgate.languages.go.related import related_tests
from editgate.languages.go.tools import INSTALL, diagnostics, in_workspace
from editgate.policy.checks import CheckSpec
from editgate.workspace import Tree

_DECLARED = r"(?m)^func ((?:Test|Example|Fuzz)\w*)\("
_FRAMING = (
    r"(?m)^\s*(=== (RUN|PAUSE|CONT|NAME)|--- (PASS|FAIL|SKIP):|(PASS|FAIL|ok)\b|exit status).*\n?"
)
# What went wrong, best first: a panic, testify's summary, or the last thing that the test logged.
_SAID = (
    r"(?m)^(panic: .*|fatal error: .*)",
    r"(?m)^\s+Error:\s+(\S.*)",
    r"(?s).*^\s+\S+\.go:\d+: ([^\n]+)",
)
_STATUSES: dict[str, TestStatus] = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_LONGEST_PATTERN = 50_000


@dataclass
class _Log:
    """What go said about one test, or about a package outside its tests."""

    output: list[str] = field(default_factory=list)
    status: TestStatus | None = None  # None: the process ended first
    seconds: float = 0.0

    @property
    def text(self) -> str:
        return re.sub(_FRAMING, "", "".join(self.output))


class GoTest(CommandSuite):
    def __init__(self, spec: CheckSpec) -> None:
        # Without -count, a rerun would be answered from go's own cache of results.
        # Vet has its own check. Here, one old finding would keep a package's tests from running.
        command = "[ $# = 0 ] && set -- ./...; go test -json -count=1 -vet=off {args} {files}"
        tool = Tool(
            "test",
            command + " >{report}",
            results=_results,
            setup=in_workspace,
            reproduce=_one_test,
            meter=GoMeter(),
            install=INSTALL,
        )
        super().__init__(spec, tool)

    def run(self, context: CheckContext, tree: Tree, only: Sequence[str] | None = None) -> Results:
        """A panic ends its whole package, so the tests that it cut off get a run of their own."""
        results = last = super().run(context, tree, only)
        tried: set[str] = set()
        while not last.problem and (crashed := [t for t, r in last.tests.items() if _crashed(r)]):
            tried |= set(map(function_of, results.tests))
            folders = {posixpath.dirname(file_of(test)) for test in crashed}
            known = (
                f"{p}::{name}" for f in sorted(folders) for name, p in _declared(tree, f).items()
            )
            asked = only and set(map(function_of, only))
            left = [t for t in known if t not in tried and (not asked or {t, file_of(t)} & asked)]
            if not left:
                break
            tried.update(left)
            last = super().run(context, tree, left)
            results = replace(results, tests=last.tests | results.tests, problem=last.problem)
        return results

    def related(self, context: CheckContext) -> tuple[CommandSuite, list[str]] | None:
        files = related_tests(
            context.head, [*context.change.paths, *map(file_of, context.must_pass)]
        )
        if files is None:
            return None
        return self, [file for file in files if is_of_module(context.head, file, self.spec.cwd)]

    def selection(self, tree: Tree, only: Sequence[str]) -> Sequence[str]:
        files = {file_of(test) for test in only}
        if not files or not all(file.endswith("_test.go") and tree.read(file) for file in files):
            return []
        names = {function_of(test).partition("::")[2] for test in only}
        folders = sorted({posixpath.dirname(file) for file in files})
        names |= {
            name for f in folders for name, file in _declared(tree, f).items() if file in only
        }
        chosen = f"-run=^({'|'.join(sorted(names - {''}))})$"
        inner = (posixpath.relpath(f"/{folder}", f"/{self.spec.cwd}") for folder in folders)
        return [chosen] * (len(chosen) < _LONGEST_PATTERN) + [f"./{folder}" for folder in inner]


def _crashed(result: TestResult) -> bool:
    return result.status == "failed" and result.message.startswith(
        ("panic: ", "fatal error: ", "the process")
    )


def _declared(tree: Tree, folder: str) -> dict[str, str]:
    """A package's test functions, each with its file."""
    paths = sorted(posixpath.join(folder, n) for n in tree.names(folder) if n.endswith("_test.go"))
    files = ((path, tree.read(path)) for path in paths)
    return {name: path for path, file in files if file for name in re.findall(_DECLARED, file.text)}


def _results(output: ToolOutput) -> Results:
    packages, building = _read(output.reports[0].decode(errors="replace"))
    errors = diagnostics(replace(output, text=output.text + building))
    module, cwd = module_name(output.tree, output.spec.cwd), output.spec.cwd
    tests: dict[str, TestResult] = {}
    broken: dict[str, TestResult] = {}
    for package, logs in sorted(packages.items()):
        folder = posixpath.normpath(f"/{cwd}/{package.removeprefix(module)}").lstrip("/")
        site, files = replace(output.site, cwd=folder), _declared(output.tree, folder)
        whole = logs.pop("", _Log())
        own = dict(_tests(logs, whole, files, site))
        tests |= own
        if whole.status in ("passed", "skipped") or any(r.status == "failed" for r in own.values()):
            continue
        failure = _failure(whole.text or output.text + building, site, None)
        if own:  # TestMain, say, fails the package after its tests
            if not whole.text.strip():
                failure = TestResult(
                    "failed", f"the tests of {package} pass, but it exits with a failure"
                )
            tests[stray_id(output.spec.title, f"{package} fails")] = failure
            continue
        near = sorted(errors, key=lambda error: posixpath.dirname(error.path or "") != folder)
        by_file: dict[str | None, TestResult] = {}
        for e in () if whole.text.strip() else near:
            by_file.setdefault(e.path, TestResult("failed", e.message, e.detail, e.path, e.line))
        first = next(iter(by_file.values()), failure)
        broken |= {path: by_file.get(path, first) for path in files.values() or [folder or "."]}
    return Results(tests, broken)


def _read(report: str) -> tuple[dict[str, dict[str, _Log]], str]:
    """The logs by package and test, and what the compiler said."""
    packages: dict[str, dict[str, _Log]] = {}
    building = []
    with shaped_as("`go test -json` output"):
        for line in report.split("\n"):
            # Before Go 1.24, a package that does not build gets a line of plain text.
            if unbuilt := re.match(r"FAIL\s+(\S+) \[(build|setup) failed\]", line):
                packages[unbuilt[1]] = {"": _Log(status="failed")}
            elif line.startswith("{"):
                event = json.loads(line)
                if "Package" not in event:
                    building.append(event.get("Output", ""))
                    continue
                log = packages.setdefault(event["Package"], {}).setdefault(
                    event.get("Test", ""), _Log()
                )
                log.output.append(event.get("Output", ""))
                if event["Action"] in _STATUSES:
                    log.status, log.seconds = _STATUSES[event["Action"]], event.get("Elapsed", 0.0)
    return packages, "".join(building)


def _tests(
    logs: dict[str, _Log], whole: _Log, files: dict[str, str], site: ToolPaths
) -> Iterator[tuple[str, TestResult]]:
    """A test that has subtests counts through them, unless it fails for a reason of its own."""
    parents: dict[str, bool] = {}  # whether any subtest fails
    for name, log in logs.items():
        for end in re.finditer("/", name):
            parents[name[: end.start()]] = parents.get(name[: end.start()]) or log.status in (
                "failed",
                None,
            )
    for name, log in logs.items():
        top, _, inner = name.partition("/")
        path = files.get(top) or site.cwd
        # Go prints a subtest's panic under its parent.
        panic = next(
            (
                t
                for t in (logs[top].text if top in logs else "", whole.text)
                if re.search(_SAID[0], t)
            ),
            "",
        )
        if log.status in ("passed", "skipped"):
            if name in parents:
                continue
            result = TestResult(
                log.status,
                log.text.strip().partition(": ")[2][:200] * (log.status == "skipped"),
                path=path,
            )
        elif parents.get(name) and not re.search(r"(?m)^\s+\S+\.go:\d+: ", log.text):
            continue
        elif log.status is None and not panic:
            result = replace(
                _failure(log.text, site, path), message="the process ended during this test"
            )
        else:
            result = _failure(
                log.text if log.text.strip() and log.status else log.text + panic, site, path
            )
        yield f"{path}::{top}" + f"[{inner}]" * bool(inner), replace(result, seconds=log.seconds)


def _failure(text: str, site: ToolPaths, path: str | None) -> TestResult:
    said = next(filter(None, (re.search(pattern, text, re.M) for pattern in _SAID)), None)
    result = site.failure(said[1] if said else "", text, path)
    # What a test logs is in the order of time, and is no call stack: the first line is its step.
    return result if _crashed(result) else replace(result, exception="", frames=result.frames[-1:])


def _one_test(file: str, name: str) -> str:
    if not name:
        return "go test ./..."
    top, _, inner = name.removesuffix("]").partition("[")
    parts = (f"^{re.escape(part)}$" for part in [top, *filter(None, inner.split("/"))])
    folder = posixpath.dirname(posixpath.normpath(file))
    return shlex.join(["go", "test", "-run", "/".join(parts), f"./{folder}" if folder else "."])

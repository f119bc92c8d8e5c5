"""Checks that are a shell command: a policy's `run`, and most built-in ones."""

import os
import posixpath
import re
import shlex
import shutil
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from editgate.checks import reports
from editgate.checks.base import Analyser, Check
from editgate.checks.context import CheckContext
from editgate.checks.results import Results
from editgate.checks.tool import Tool, ToolOutput
from editgate.errors import CheckError
from editgate.patterns import matches, under
from editgate.policy.checks import CheckSpec
from editgate.sandbox.base import NOT_RUNNABLE, Completed
from editgate.verdict import Finding
from editgate.workspace import Tree

_CODES = {"compile": "syntax", "lint": "lint", "types": "types"}
_PLACEHOLDER = re.compile(r"""(["']?)\{(report|files|args)\}\1""")
_SIGNALLED = range(129, 160)
_TAIL = 1500
OVER_A_LIMIT = "went over the sandbox's limit"


def policy_tool(spec: CheckSpec, setup: Callable[[CheckSpec, Tree], str]) -> Tool:
    """The tool that a policy's `run` entry describes."""
    tool = Tool(spec.run_stage, spec.run or "", setup=setup)
    if spec.report == "junit":
        return replace(tool, results=lambda output: reports.junit(output.reports, output.site))
    if spec.report == "sarif":
        return replace(tool, findings=lambda output: reports.sarif(output.reports, output.site))
    return replace(tool, findings=_lines) if spec.report else tool


def _lines(output: ToolOutput) -> list[Finding]:
    written = b"\n".join(output.reports).decode(errors="replace")
    return reports.lines(written if output.reports else output.text, output.site)


@dataclass(frozen=True)
class _Run:
    done: Completed
    output: ToolOutput
    fault: str  # why its output cannot be trusted

    @property
    def tail(self) -> str:
        return self.output.site.clean(self.done.output[-_TAIL:]).strip()

    def explain(self, fault: str) -> str:
        return f"{self.output.spec.title} {fault}.\n{self.tail}".strip()

    def unfinished(self, fault: str) -> Results:
        return Results(problem=f"{fault}\n{self.tail}".strip())


class ShellCheck(Check):
    """What analysers and suites share: filling a command in, running it, taking its reports."""

    def __init__(self, spec: CheckSpec, tool: Tool) -> None:
        self.spec, self.tool, self.stage = spec, tool, tool.stage

    def reads(self, path: str) -> bool:
        return self._takes(path) if self.tool.reads else super().reads(path)

    def why_left_out(self, context: CheckContext) -> str:
        program, toolchains = self.tool.program, context.resources.toolchains.values()
        missing = program and not any(one.has(program, self.spec.cwd) for one in toolchains)
        return f"the project has not installed {program}" if self.spec.optional and missing else ""

    def _takes(self, path: str) -> bool:
        patterns = filter(None, (self.spec.paths, self.tool.reads))
        return under(self.spec.cwd, path) and all(matches(globs, path) for globs in patterns)

    def _present(self, context: CheckContext, tree: Tree) -> bool:
        """Whether the check's folder is in this tree. A change may add or remove a package."""
        cwd = self.spec.cwd
        if not (tree.is_dir(cwd) or context.base.is_dir(cwd) or context.head.is_dir(cwd)):
            raise CheckError(f"{self.spec.title} runs in {cwd}, which is not in the repository.")
        return tree.is_dir(cwd)

    def _execute(self, context: CheckContext, tree: Tree, arguments: Sequence[str]) -> _Run:
        spec, tool, places = self.spec, self.tool, context.places
        if done := self._without_a_sandbox(context, tree, arguments):
            site = reports.ToolPaths(tree, context.working_copy.view.copy, spec.cwd)
            return _Run(
                done, ToolOutput(spec, tree, site, done.output, []), self._fault(done, False)
            )
        name = f"report-{os.urandom(6).hex()}"
        command = self._filled(tool.command, tree, str(places.scratch / name), '"$@"')
        # `CI` means no watching, no snapshots written, and no `.only`.
        env = {"CI": "true", "NO_COLOR": "1", **tool.env, **spec.variables}
        try:
            argv = ["/bin/sh", "-c", tool.setup(spec, tree) + command, "sh", *arguments]
            done = context.run(
                tree, argv, spec.cwd, env, served=self.stage == "test" or tool.served
            )
        finally:
            written = _take_reports(context.scratch / name)
        output = ToolOutput(spec, tree, self._site(context, tree), done.output, written)
        return _Run(done, output, self._fault(done, bool(written)))

    def _without_a_sandbox(
        self, context: CheckContext, tree: Tree, arguments: Sequence[str]
    ) -> Completed | None:
        """For a tool that runs none of the project's code, and is quicker than a sandbox starts."""
        return None

    def _site(self, context: CheckContext, tree: Tree) -> reports.ToolPaths:
        return reports.ToolPaths(tree, context.places.root, self.spec.cwd)

    def _fault(self, done: Completed, reported: bool) -> str:
        if done.stopped:
            limit = "time" if done.stopped == "timeout" else done.stopped
            return f"{OVER_A_LIMIT} on {limit}"
        if done.code in NOT_RUNNABLE:
            return f"needs a program that is missing. {self.tool.install.rstrip('.')}"
        if done.code in _SIGNALLED:
            return f"was ended by signal {done.code - 128}"
        if "{report}" in self.tool.command:
            return "" if reported else f"exited with {done.code} and wrote no report"
        reads_output = self.tool.findings or self.tool.results
        return "printed too much to read" if done.clipped and reads_output else ""

    def _filled(self, command: str, tree: Tree | None, report: str, files: str) -> str:
        flags = self.tool.flags(self.spec, tree) if tree else ()
        values = {"report": shlex.quote(report), "files": files}
        if self.spec.use:
            values["args"] = shlex.join([*flags, *self.spec.args])
        return _PLACEHOLDER.sub(lambda match: values.get(match[2], match[0]), command)

    def _argument(self, path: str) -> str:
        """A path as the command must be given it, never to be taken for an option."""
        relative = posixpath.relpath(f"/{path}", f"/{self.spec.cwd}")
        return relative if relative[0].isalnum() else f"./{relative}"

    def _in_folder(self, command: str) -> str:
        return f"cd {shlex.quote(self.spec.cwd)} && {command}" if self.spec.cwd else command


class CommandAnalyser(ShellCheck, Analyser):
    def scope(self, context: CheckContext) -> Sequence[str] | None:
        changed, tool = context.change.paths, self.tool
        if tool.whole_program and context.depth == "static":
            return []
        if any(matches(tool.settings, path) for path in changed):
            return None
        if "{files}" in tool.command:
            return [path for path in changed if self._takes(path) and context.head.read(path)]
        return None if not tool.reads or any(matches(tool.reads, p) for p in changed) else []

    def analyse(
        self, context: CheckContext, tree: Tree, paths: Sequence[str] | None
    ) -> list[Finding]:
        found, fault = self._attempt(context, tree, paths)
        if not fault:
            halfway = self.tool.halfway if context.depth == "static" else ""
            return [f for f in found if not (halfway and re.match(halfway, f.message))]
        # A failure that says no more than that cannot be compared: the base has to be clean.
        if tree.id == context.base.id:
            if self.tool.findings or not found:
                raise CheckError(fault)
            return found
        if base_fault := self._attempt(context, context.base, paths)[1]:
            raise CheckError(base_fault)
        said, _, detail = fault.partition("\n")
        return found or [Finding(_CODES[self.stage], said, check=self.spec.title, detail=detail)]

    def unreached(self, tree: Tree, found: Sequence[Finding]) -> Container[str]:
        return self.tool.unreached(tree, found)

    def _attempt(
        self, context: CheckContext, tree: Tree, paths: Sequence[str] | None
    ) -> tuple[list[Finding], str]:
        """The findings, and a fault if they are not the whole truth."""
        files: list[str] = []
        if "{files}" in self.tool.command:
            every = filter(self._takes, tree.paths()) if paths is None else filter(tree.read, paths)
            if not (files := list(every)):
                return [], ""
        if not self._present(context, tree):
            return [], ""
        run = self._execute(context, tree, [*map(self._argument, files)])
        if run.fault:
            return [], run.explain(run.fault)
        if not self.tool.findings:
            return self._by_exit_code(run, tree, files)
        try:
            found = self.tool.findings(run.output)
        except ValueError as error:
            return [], run.explain(str(error))
        if run.done.code and not any(finding.severity == "reject" for finding in found):
            if self.spec.use or not found:
                return [], run.explain(f"exited with {run.done.code} and named no problem")
            found = [replace(finding, severity="reject") for finding in found]
        return [self._labelled(finding, tree, files) for finding in found], ""

    def _by_exit_code(self, run: _Run, tree: Tree, files: list[str]) -> tuple[list[Finding], str]:
        if not run.done.code:
            return [], ""
        title = self.spec.title
        finding = Finding("lint", f"{title} exited with {run.done.code}", detail=run.tail)
        return [self._labelled(finding, tree, files)], (
            f"{title} fails without the change too, so its exit code says nothing about the "
            f"change. Fix it, or give it a `report` so that old findings can be told apart.\n"
            f"{run.tail}"
        )

    def _labelled(self, finding: Finding, tree: Tree, files: list[str]) -> Finding:
        shown = [finding.path] if finding.path in files else files[:5]
        names = shlex.join(self._argument(path) for path in shown if path)
        command = self._filled(self.tool.by_hand or self.tool.command, tree, "report", names)
        return replace(
            finding,
            code=_CODES[self.stage] if finding.code == "lint" else finding.code,
            check=self.spec.title,
            reproduce=self._in_folder(command.strip()),
        )


def _take_reports(path: Path) -> list[bytes]:
    """The report, or those in a folder of them, which are then removed."""
    if path.is_dir() and not path.is_symlink():
        files = sorted(file for file in path.iterdir() if file.suffix in (".xml", ".sarif"))
        written = [reports.read_report(file) or b"" for file in files]
        shutil.rmtree(path, ignore_errors=True)
        return written
    report = reports.read_report(path)
    path.unlink(missing_ok=True)
    return [] if report is None else [report]

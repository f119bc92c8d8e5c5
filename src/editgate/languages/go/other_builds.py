"""Compiling the Go files that the usual build leaves out: for other systems, or behind a tag."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace

from editgate.checks.command import CommandAnalyser
from editgate.checks.context import CheckContext
from editgate.checks.diffs import grep
from editgate.checks.tool import Tool
from editgate.errors import CheckError
from editgate.languages.go.constraints import Build, build_for
from editgate.languages.go.modules import import_path, is_of_module
from editgate.languages.go.tools import INSTALL, diagnostics, in_workspace
from editgate.policy.checks import CheckSpec
from editgate.verdict import Finding
from editgate.workspace import Tree

# With these, `go list` compiles packages and their tests, but links and runs nothing.
_COMPILE = ("-export", "-test", "-gcflags=-e")
# The first build for each system compiles the standard library, which takes seconds.
_MOST_BUILDS = 4
_NO_SUCH_BUILD = r"unsupported GOOS/GOARCH|build constraints exclude all|requires (external|cgo)"


class GoOtherBuilds(CommandAnalyser):
    def __init__(self, spec: CheckSpec) -> None:
        tool = Tool("compile", "env {files}", reads=("*.go",), setup=in_workspace, install=INSTALL)
        super().__init__(spec, tool)

    def reads(self, path: str) -> bool:
        return False  # it vouches for no file, since most changes give it nothing to do

    def scope(self, context: CheckContext) -> Sequence[str] | None:
        """The changed files that are left out and, at `full`, those that may use a changed one."""
        head = context.head
        changed = [path for path in context.change.paths if self._is_ours(head, path)]
        if context.depth == "static" or not changed:
            return []
        near: list[str] = []
        if context.depth == "full":
            folders = sorted({posixpath.dirname(path) for path in changed})
            near = [posixpath.join(f, name) for f in folders for name in sorted(head.names(f))]
            near += grep(head, (f'"{import_path(head, folder)}"' for folder in folders), "*.go")
        builds = _builds(context, head, (p for p in changed + near if self._is_ours(head, p)))
        common = [build for build in builds if build][:_MOST_BUILDS]
        return [
            path
            for build, paths in builds.items()
            for path in paths
            if build in common or path in changed
        ]

    def analyse(
        self, context: CheckContext, tree: Tree, paths: Sequence[str] | None
    ) -> list[Finding]:
        found = []
        edited = context.change.paths if tree is context.head else ()
        for build, files in _builds(context, tree, paths or ()).items():
            changed = [path for path in files if path in edited]
            try:
                errors = self._errors(context, tree, build, files) if build else None
            except CheckError:
                if changed:
                    raise
                continue  # nobody has downloaded what only that build needs
            message = "The build for this machine leaves this file out, so no test runs it."
            message += " It cannot be compiled here either." * (errors is None)
            found += [Finding("untested", message, path, severity="warn") for path in changed]
            found += errors or ()
        # Several builds may meet the same error.
        once = {(f.path, f.line, f.message): f for f in reversed(found)}
        return [replace(finding, check=self.spec.title) for finding in once.values()]

    def _errors(
        self, context: CheckContext, tree: Tree, build: Build, files: list[str]
    ) -> list[Finding] | None:
        """None if it cannot be compiled here."""
        folders = sorted(set(map(posixpath.dirname, files)))
        beside = [":(glob)" + posixpath.join(folder, "*.go") for folder in folders]
        if not build.is_for(_usual(context)) and grep(tree, ['import "C"'], *beside):
            return None  # that would take a C compiler for the other system
        packages = [f"./{posixpath.relpath(f'/{f}', f'/{self.spec.cwd}')}" for f in folders]
        command = [*build.command("list"), *_COMPILE, *self.spec.args, *packages]
        run = self._execute(context, tree, command)
        if run.fault:
            raise CheckError(run.explain(run.fault))
        errors = diagnostics(run.output)
        if re.search(_NO_SUCH_BUILD, run.output.text) or (run.done.code and not errors):
            return None
        # Where the base has no such build, only what the change wrote can be held against it.
        before = set(map(posixpath.dirname, _builds(context, context.base, files).get(build, ())))
        if before != set(folders):
            added = {file.path: file.added for file in context.change}
            errors = [
                error
                for error in errors
                if posixpath.dirname(path := error.path or "") in before
                or error.line in added.get(path, ())
            ]
        shown = self._in_folder(shlex.join([*build.command("vet"), *packages]))
        return [replace(error, code="syntax", reproduce=shown) for error in errors]

    def _is_ours(self, tree: Tree, path: str) -> bool:
        return self._takes(path) and is_of_module(tree, path, self.spec.cwd)


def _usual(context: CheckContext) -> Build:
    return Build.usual(in_docker=context.policy.sandbox.kind == "docker")


def _builds(
    context: CheckContext, tree: Tree, paths: Iterable[str]
) -> dict[Build | None, list[str]]:
    """Those of these files that the usual build leaves out, by the build that takes them in."""
    usual, found = _usual(context), dict[Build | None, list[str]]()
    for path in dict.fromkeys(paths):
        if (file := tree.read(path)) and (build := build_for(path, file.text, usual)) != usual:
            found.setdefault(build, []).append(path)
    return found

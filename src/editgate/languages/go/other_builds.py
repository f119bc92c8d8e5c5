"""Compiling the Go files that the usual build leaves out: for other systems, or behind a tag."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace

from editgate.checks.command import CommandAnalyser
from editgate.checks.context import CheckContext
from editgate.checks.tool import Tool, ToolOutput
from editgate.errors import CheckError
from editgate.languages.go.constraints import Build, build_for
from editgate.languages.go.modules import is_of_module
from editgate.languages.go.related import behind_errors, importers, in_folders
from editgate.languages.go.tools import INSTALL, diagnostics, in_workspace
from editgate.policy.checks import CheckSpec
from editgate.verdict import Finding
from editgate.workspace import Tree

# With these, `go list` compiles packages and their tests, but links and runs nothing.
_COMPILE = (
    "-e",
    "-export",
    "-test",
    "-gcflags=-e",
    "-f={{.Error}}{{range .DepsErrors}}\n{{.}}{{end}}",
)
_C_PACKAGES = ("-e", "-deps", "-test", "-f={{if and .CgoFiles (not .Standard)}}needs C{{end}}")
_WITHOUT_A_LINE = r"import cycle not allowed|found packages \w+ \(\S+\) and \w+ \(\S+\)"
# The first build for each system compiles the standard library, which takes seconds.
_MOST_BUILDS = 4


class GoOtherBuilds(CommandAnalyser):
    def __init__(self, spec: CheckSpec) -> None:
        tool = Tool(
            "compile",
            "env {files}",
            reads=("*.go",),
            setup=in_workspace,
            unreached=behind_errors,
            install=INSTALL,
        )
        super().__init__(spec, tool)

    def reads(self, path: str) -> bool:
        return False  # it vouches for no file, since most changes give it nothing to do

    def scope(self, context: CheckContext) -> Sequence[str] | None:
        """The changed files that are left out and, at `full`, those that may use a changed one."""
        head, changed = context.head, [p for p in context.change.paths if p.endswith(".go")]
        if context.depth == "static" or not changed:
            return []
        near: list[str] = []
        if context.depth == "full":
            near = in_folders(head, _folders([*changed, *importers(head, changed)]))
        ours = [path for path in changed + near if self._is_ours(head, path)]
        builds = _builds(context, ours, context.base, head)
        common = [build for build in builds if build][:_MOST_BUILDS]
        paths = (p for build, ps in builds.items() for p in ps if build in common or p in changed)
        return list(dict.fromkeys(paths))

    def analyse(
        self, context: CheckContext, tree: Tree, paths: Sequence[str] | None
    ) -> list[Finding]:
        found = []
        edited = [p for p in context.change.paths if tree.read(p)] if tree is context.head else []
        # A build that a file has left may now lack what that file gave it.
        for build, files in _builds(context, paths or (), context.base, tree).items():
            changed = _builds(context, (p for p in files if p in edited), tree).get(build, ())
            try:
                errors = self._errors(context, tree, build, files) if build else None
            except CheckError:
                if changed:
                    raise
                continue  # nobody has downloaded what only that build needs
            unreached = changed if errors is None else behind_errors(tree, errors)
            for path in changed:
                message = "A plain `go test` on this machine leaves this file out."
                message += " It could only be parsed." * (path in unreached)
                found.append(Finding("untested", message, path, severity="warn"))
            if build and errors:
                found += _comparable(context, build, files, errors)
        # Several builds may meet the same error.
        once = {(f.path, f.line, f.message): f for f in reversed(found)}
        return [replace(finding, check=self.spec.title) for finding in once.values()]

    def _errors(
        self, context: CheckContext, tree: Tree, build: Build, files: list[str]
    ) -> list[Finding] | None:
        """None if it cannot be compiled here."""
        users = [path for path in importers(tree, files) if self._is_ours(tree, path)]
        folders = filter(tree.is_dir, _folders(files + users))
        packages = [f"./{posixpath.relpath(f'/{f}', f'/{self.spec.cwd}')}" for f in folders]
        if not packages:
            return []

        def listing(build: Build, flags: Sequence[str]) -> ToolOutput:
            command = [*build.command("list"), *flags, *self.spec.args, *packages]
            if (run := self._execute(context, tree, command)).fault:
                raise CheckError(run.explain(run.fault))
            return run.output

        output, usual = listing(build, _COMPILE), _usual(context)
        # A program that lies beside a package, behind a tag, is meant to be run by its file name.
        if "unsupported GOOS" in output.text or (build.tags and "found packages" in output.text):
            return None
        unplaced = re.findall(_WITHOUT_A_LINE, output.text)
        errors = diagnostics(output) or [Finding("syntax", said, files[0]) for said in unplaced]
        if errors and build.tags:  # one tag may be meant to go with others
            beside = filter(None, _builds(context, in_folders(tree, _folders(files)), tree))
            tags = tuple(sorted({tag for other in (build, *beside) for tag in other.tags}))
            if tags != build.tags and not diagnostics(listing(replace(build, tags=tags), _COMPILE)):
                return []
        if errors and not build.is_for(usual):
            if "needs C" in listing(replace(build, cgo=True), _C_PACKAGES).text:
                return None  # that would take a C compiler for the other system
            # Many projects build for other systems, and test on one.
            errors = [
                replace(error, severity="warn")
                if (error.path or "").endswith("_test.go") and error.path not in files
                else error
                for error in errors
            ]
        shown = self._in_folder(shlex.join([*build.command("vet"), *packages]))
        return [replace(error, code="syntax", reproduce=shown) for error in errors]

    def _is_ours(self, tree: Tree, path: str) -> bool:
        return self._takes(path) and is_of_module(tree, path, self.spec.cwd)


def _comparable(
    context: CheckContext, build: Build, files: list[str], errors: list[Finding]
) -> list[Finding]:
    """Where the base has no such build, only what the change wrote can be held against it."""
    old = _builds(context, files, context.base).get(build, [])
    if _folders(old) == _folders(files):
        return errors
    built = _folders([*old, *importers(context.base, old)])
    added = {file.path: file.added for file in context.change}
    return [
        error
        for error in errors
        if posixpath.dirname(path := error.path or "") in built
        or (path in added and (not error.line or error.line in added[path]))
    ]


def _usual(context: CheckContext) -> Build:
    return Build.usual(in_docker=context.policy.sandbox.kind == "docker")


def _builds(
    context: CheckContext, paths: Iterable[str], *trees: Tree
) -> dict[Build | None, list[str]]:
    """Those of these files that the usual build leaves out, by the build that takes them in."""
    usual, found = _usual(context), dict[Build | None, list[str]]()
    for path in dict.fromkeys(paths):
        versions = filter(None, (tree.read(path) for tree in trees))
        for build in dict.fromkeys(build_for(path, file.text, usual) for file in versions):
            if build != usual:
                found.setdefault(build, []).append(path)
    return found


def _folders(paths: Iterable[str]) -> list[str]:
    return sorted(set(map(posixpath.dirname, paths)))

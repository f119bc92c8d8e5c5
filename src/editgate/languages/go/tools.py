"""Parsing, building and vetting Go."""

import re
from dataclasses import replace

from editgate.checks import reports
from editgate.checks.tool import Tool, ToolOutput
from editgate.errors import CheckError
from editgate.languages.go.modules import workspace
from editgate.languages.go.related import behind_errors
from editgate.policy.checks import CheckSpec
from editgate.verdict import Finding
from editgate.workspace import Tree

INSTALL = "Install Go, and run `go mod download` once in the project."
# The machine lacks a module or a newer Go. That says nothing about the code.
_NOT_HERE = (
    r"(?m)^.*(disabled by GOPROXY=off|requires go >="
    r"|toolchain not available|read-only file system).*"
)
_READS = ("*.{go,s,c,h,cc,cpp}", "go.mod", "go.sum", "go.work")


def in_workspace(spec: CheckSpec, tree: Tree) -> str:
    """Go refuses to build a module that the go.work above it does not list."""
    return "" if workspace(tree, spec.cwd) else "export GOWORK=off\n"


def diagnostics(output: ToolOutput) -> list[Finding]:
    if lacking := re.search(_NOT_HERE, output.text):
        raise CheckError(
            f"{output.spec.title} cannot build here: {lacking[0].strip()}\n"
            "Run `go mod download` in the project, with a Go as new as its go.mod asks for."
        )
    return reports.lines(re.sub(r"(?m)^vet: ", "", output.text), output.site)


def _vet(output: ToolOutput) -> list[Finding]:
    """Vet is the first to compile the tests, so its type errors are no matter of style."""
    errors = re.findall(r"(?m)^vet: .*", output.text)
    return [
        replace(found, code="syntax") if any(found.message in error for error in errors) else found
        for found in diagnostics(output)
    ]


def _own_cache_entries(spec: CheckSpec, _tree: Tree) -> list[str]:
    """Go 1.26 caches a package as clean when it has only vetted it as another's dependency.

    Flags are part of the cache's key, so one that changes nothing keeps the modules apart.
    """
    return ["-printf.funcs=in_" + re.sub(r"\W", "_", spec.cwd)] if spec.cwd else []


TOOLS = {
    "go-syntax": Tool(
        "compile",
        "gofmt -e {args} {files} >/dev/null",
        findings=diagnostics,
        by_hand="gofmt -e -l {files}",
        reads=("*.go", "!**/testdata/**"),
        install=INSTALL,
    ),
    "go-build": Tool(
        "compile",
        "go build -o /dev/null {args} ./...",
        findings=diagnostics,
        by_hand="go build {args} ./...",
        unreached=behind_errors,
        whole_program=True,
        setup=in_workspace,
        install=INSTALL,
    ),
    "go-vet": Tool(
        "lint",
        "go vet {args} ./...",
        findings=_vet,
        unreached=behind_errors,
        flags=_own_cache_entries,
        reads=_READS,
        whole_program=True,
        setup=in_workspace,
        install=INSTALL,
    ),
}

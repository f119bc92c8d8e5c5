"""How to run a tool through the shell and read what it reports."""

import re
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field

from editgate.checks.coverage import Meter
from editgate.checks.reports import ToolPaths
from editgate.checks.results import Results
from editgate.policy.checks import CheckSpec
from editgate.verdict import Finding, Stage
from editgate.workspace import Tree


@dataclass(frozen=True)
class ToolOutput:
    """What a run left behind."""

    spec: CheckSpec
    tree: Tree
    site: ToolPaths
    text: str  # all that it printed
    reports: Sequence[bytes]


@dataclass(frozen=True)
class Tool:
    """Without a reader, the exit code alone counts. Readers raise `ValueError`."""

    stage: Stage
    command: str  # may hold {report}, {files} and {args}
    findings: Callable[[ToolOutput], list[Finding]] | None = None
    results: Callable[[ToolOutput], Results] | None = None
    reads: tuple[str, ...] = ()  # patterns of the files that matter to it; empty for all
    settings: tuple[str, ...] = ()  # patterns of the files that can alter its view of all others
    whole_program: bool = False  # not run at `static`: halfway through a task it need not build
    halfway: str = ""  # a regex for findings that a later edit of the task may well put right
    harmless: str = ""  # a regex for output that explains a failing exit which is no fault
    # The files that it never came to, because of these findings in others.
    unreached: Callable[[Tree, Sequence[Finding]], Container[str]] = lambda _tree, _found: ()
    setup: Callable[[CheckSpec, Tree], str] = lambda _spec, _tree: ""  # shell code to run first
    flags: Callable[[CheckSpec, Tree], Sequence[str]] = lambda _spec, _tree: ()
    env: Mapping[str, str] = field(default_factory=dict)
    served: bool = False  # it needs the policy's services, as tests do
    program: str = ""  # what the project has to install for it
    by_hand: str = ""  # the command as a person would run it, where that differs
    reproduce: Callable[[str, str], str] | None = None  # from a test's file and name
    meter: Meter | None = None  # for a test tool that can tell which lines ran
    install: str = "Install it, or let it into the sandbox with `sandbox.read`."


def unformatted(pattern: str) -> Callable[[ToolOutput], list[Finding]]:
    """A reader for a formatter, whose output has each file in the first group of `pattern`."""

    def read(output: ToolOutput) -> list[Finding]:
        paths = map(output.site.path, re.findall(pattern, output.site.clean(output.text)))
        message = "It is not formatted as the project's formatter has it."
        return [Finding("format", message, path) for path in dict.fromkeys(paths) if path]

    return read

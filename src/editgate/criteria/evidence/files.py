"""Which checks read each changed file. Source that none reads is not accepted."""

import re
from collections.abc import Sequence

from editgate.change import SYMLINK, FileChange
from editgate.checks import formats
from editgate.checks.base import Check, Suite
from editgate.checks.context import CheckContext
from editgate.depths import reaches
from editgate.errors import CheckError
from editgate.languages.catalogue import concerned
from editgate.languages.lookup import is_source
from editgate.patterns import matches
from editgate.verdict import CheckRun, Evidence, FileKind, Finding
from editgate.wording import listed

_MORE_SOURCE = (
    r"\.(pyx|pxd|h|hh|hpp|hxx|cxx|cu|m|mm|kts|groovy|clj[cs]?|exs?|erl|hs|mli?|fsx?|vb|dart|lua"
    r"|p[lm]|[rR]|jl|zig|nim|f90|sol|elm|astro|asm|S)$"
)
_SHELL = r"\.(sh|bash|zsh|fish|ps1|bat|cmd)$"
_PROSE = r"(?i)\.(md|mdx|rst|txt|adoc|tex)$|(^|/)(readme|licen[cs]e|notice|authors|change\w*)$"
# Code that ships as it is, or that is only there to be read.
_ASSET = (
    r"(^|/)(docs?|_?static|public|assets|examples?|samples?|\w*fixtures?\w*|test_?data|resources"
    r"|templates?)/"
)
_CHORES = r"(^|/)(\.[\w-]+|scripts?|tools?|ci|bench(marks?)?)/|(^|/)\.[^/]+$|\.config\.\w+$"
_SMALL = 200  # lines


def account(
    context: CheckContext, checks: Sequence[Check], runs: Sequence[CheckRun]
) -> tuple[Evidence, ...]:
    finished = {run.name for run in runs if run.status in ("passed", "failed")}
    tested = {run.spec for run in context.suites if run.after.tests}
    ran = [
        check
        for check in checks
        if check.spec.title in finished and (check.spec in tested or not isinstance(check, Suite))
    ]
    found = []
    for file in context.change:
        names = [check.spec.title for check in _readers(context, ran, file)]
        parsed = formats.NAME in finished and formats.reads(file.path, file.after)
        found.append(Evidence(file.path, kind_of(file), (*[formats.NAME] * parsed, *names)))
    return tuple(found)


def require_read(
    context: CheckContext, checks: Sequence[Check], runs: Sequence[CheckRun]
) -> list[Finding]:
    """Raises `CheckError`: it is not the agent's fault that the project has no such check."""
    if context.policy.checks == ():
        return []  # the team has chosen criteria alone
    # A single edit of a task may count on the checks that its finish will run.
    final = reaches(context.depth, "affected")
    unread = [
        file.path
        for file, seen in zip(context.change, account(context, checks, runs), strict=True)
        if seen.kind == "source"
        and not seen.checks
        and not ((not final or not file.after) and _readers(context, checks, file))
        and not matches(context.policy.unread, file.path)
    ]
    if unread:
        raise CheckError(
            f"No check reads {listed(unread)}. In editgate.yaml, name a command that builds or "
            "tests such files under `checks:`, or let them through with a pattern under `unread:`. "
            "`editgate init` starts that file."
        )
    return []


def _readers(context: CheckContext, checks: Sequence[Check], file: FileChange) -> list[Check]:
    if direct := [check for check in checks if check.reads(file.path)]:
        return direct
    # The tests of another package may import it.
    others = [c for c in checks if c.spec.paths and file.path.endswith(c.suffixes)]
    suites = [c for c in others if isinstance(c, Suite) and is_source(file.path)]
    return [c for c in suites if concerned([c.spec], [file.path], context.head)]


def kind_of(file: FileChange) -> FileKind:
    path, content = file.path, file.after or file.before
    assert content
    if re.search(_PROSE, path):
        return "prose"
    if formats.reads(path, content):
        return "data"
    source = is_source(path) or re.search(_MORE_SOURCE, path)
    script = re.search(_SHELL, path) or (not source and content.data.startswith(b"#!"))
    if not (source or script) or content.mode == SYMLINK or re.search(_ASSET, path):
        return "asset"
    small = len(content.lines) <= _SMALL
    return "script" if small and (script or re.search(_CHORES, path)) else "source"

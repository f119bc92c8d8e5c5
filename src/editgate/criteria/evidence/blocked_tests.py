"""Changed code whose only tests cannot run, with the change or without it, is not checked."""

import posixpath
import re
from collections.abc import Iterator

from editgate.change import FileChange
from editgate.checks.compare.tests import withheld
from editgate.checks.context import CheckContext
from editgate.checks.diffs import grep, matching, through_renames
from editgate.checks.ids import file_of, function_of
from editgate.checks.results import SuiteRun, TestResult
from editgate.errors import CheckError
from editgate.languages.lookup import is_source, language_of, syntax_of
from editgate.languages.roles import role
from editgate.languages.syntax import Renames
from editgate.verdict import Finding
from editgate.wording import clip

_SERVICE = (
    "If the tests need a service, name it in the policy, as in `services: [{use: postgres}]` or "
    "`services: [{forward: PORT}]`. For the internet, set `sandbox: {network: true}`."
)
_VARIABLE = "If the tests need a variable, name it under `sandbox.env` in the policy."
_PACKAGE = "Install what the tests need in the project's environment."
_FILES = "If the tests need files from outside, see `sandbox.files` and `sandbox.read`."
# What a failure or a skip says when the machine is the cause, and the cure for each.
_CURES = {
    r"(?i)connection ?refused|ECONNREFUSED|could not connect|can't connect|connection failed"
    r"|network is unreachable|name resolution|service not known|ENOTFOUND|EAI_AGAIN"
    r"|(urlopen error|new connection:) \[Errno 13\]": _SERVICE,
    r"KeyError: '[A-Z][A-Z0-9]*_[A-Z0-9_]+'|(?i:environment variable)": _VARIABLE,
    r"No module named|could not import|Cannot find (module|package) '[^.]": _PACKAGE,
    r"Read-only file system": _FILES,
}
_SKIP_CURES = {
    r"\b[A-Z]+_[A-Z_]+\b.*\b(set|missing|required)|\b(set|needs?|no|requires?) [A-Z]+_": _VARIABLE,
    r"(?i)\b(database|postgres\w*|mysql|redis|mongo\w*|docker|service|server)\b": _SERVICE,
}
# A test that waits for code which is yet to be written lacks nothing on this machine.
_UNWRITTEN = r"cannot import name|NameError|AttributeError|SyntaxError|NotImplementedError"
_IMPORTS = r"(import|from|require|use|mod|include)"
_FRONT_DOORS = ("__init__", "index", "mod", "lib")  # imported by the name of their folder
_MOST_STEPS = 4
_MOST_FILES = 20


def require_runnable(context: CheckContext) -> list[Finding]:
    """Raises `CheckError`, with the cure."""
    blocked = {test: why for run in context.suites for test, why in _blocked(context, run)}
    if not blocked:
        return []
    passing = {test for run in context.suites for test in run.after.having("passed")}
    settings = context.policy.integrity
    changed = (f for f in through_renames(context.change) if f.after and is_source(f.path))
    for file in [f for f in changed if role(f.path, settings) == "product"][:_MOST_FILES]:
        if test := _only_test(context, file, blocked, passing):
            result, cure = blocked[test]
            said = clip(f"{result.message}\n{result.detail}".strip(), 500)
            raise CheckError(
                f"The tests that would reach {file.path} cannot run, with or without the change. "
                f"{test}: {said}\n{withheld(context, said, guess=True) or cure}"
            )
    return []


def cure_for(result: TestResult) -> str:
    """What would let a test run, if its failure or skip shows that this machine is the cause."""
    said = f"{result.message}\n{result.detail}"
    cures = _CURES | (_SKIP_CURES if result.status == "skipped" else {})
    return next((cure for sign, cure in cures.items() if re.search(sign, said)), "")


def _blocked(context: CheckContext, run: SuiteRun) -> Iterator[tuple[str, tuple[TestResult, str]]]:
    before, after = run.before, run.after
    was = before.tests | before.broken | before.skipped_files
    for test, result in (after.tests | after.broken | after.skipped_files).items():
        if result.status in ("failed", "skipped") and was.get(test, result).status != "passed":
            said = f"{result.message}\n{result.detail}"
            cure = cure_for(result)
            unstarted = test in after.broken or result.parts.get("set-up")
            if cure or withheld(context, said) or (unstarted and not re.search(_UNWRITTEN, said)):
                yield test, (result, cure or "Mend that first, so that they run.")


def _only_test(
    context: CheckContext,
    file: FileChange,
    blocked: dict[str, tuple[TestResult, str]],
    passing: set[str],
) -> str | None:
    """A blocked test that would reach the changed code, if no passing one does."""
    working = set(map(file_of, passing))
    users = _importers(context, file.path, working)
    reaching = [
        test
        for test, (result, _) in blocked.items()
        if file_of(test) in users or any(path == file.path for path, _ in result.frames)
    ]
    if users.isdisjoint(working):
        return next(iter(reaching), None)
    # Passing tests import the file, but only blocked ones may call what has changed in it.
    for name in _changed_functions(file):
        callers = {c for path in grep(context.head, [name]) for c in _callers(context, path, name)}
        stuck = {c: t for c in callers for t in blocked if c in (function_of(t), file_of(t))}
        stuck |= {c: file_of(c) for c in callers if file_of(c) in blocked}
        if callers and stuck.keys() == callers and callers.isdisjoint(map(function_of, passing)):
            return min(stuck.values())
    return None


def _importers(context: CheckContext, path: str, enough: set[str]) -> set[str]:
    """The files that import this one, directly or not, going by names in import lines."""
    head, found, latest = context.head, {path}, {path}
    if language_of(path).one_module_a_folder:
        folder = posixpath.dirname(path)
        found |= {posixpath.join(folder, name) for name in head.names(folder)}
    for _ in range(_MOST_STEPS):
        names = "|".join(sorted({re.escape(_module(one)) for one in latest} - {""}))
        if not names or not found.isdisjoint(enough):
            break
        pattern = rf"{_IMPORTS}(.*[^[:alnum:]_])?({names})([^[:alnum:]_]|$)|^\s+({names}),$"
        latest = set(filter(is_source, matching(head, pattern))) - found
        found |= latest
    return found


def _module(path: str) -> str:
    folder, name = posixpath.split(posixpath.splitext(path)[0])
    by_folder = name in _FRONT_DOORS or language_of(path).one_module_a_folder
    return posixpath.basename(folder) if by_folder else name


def _changed_functions(file: FileChange) -> list[str]:
    functions = syntax_of(file.path).functions(file, Renames())[1]
    touched = {came.start + 1 for _, came in file.spans} | file.added.keys()
    names = (name.rpartition("::")[2] for name, at in functions.lines.items() if touched & {*at})
    return [name for name in names if not name.startswith("__")][:_MOST_FILES]


def _callers(context: CheckContext, path: str, name: str) -> list[str]:
    """The functions of a file that use this name, as test ids."""
    file = FileChange(path, None, context.head.read(path))
    functions = syntax_of(path).functions(file, Renames())[1]
    return [f"{path}::{title}" for title, one in functions.items() if name in one.calls]

"""New tests that check nothing: they never run, assert nothing, or assert their own mock."""

import posixpath
import re
from collections.abc import Iterator

from editgate.change import FileChange
from editgate.checks.context import CheckContext
from editgate.checks.diffs import through_renames
from editgate.checks.ids import file_of, function_of
from editgate.languages.lookup import is_source, language_for, language_of, syntax_of
from editgate.languages.roles import fitting
from editgate.languages.syntax import Function, Functions, Renames
from editgate.verdict import Finding, Severity

_SAMPLES = r"(^|/)(\w*fixtures?\w*|(test_?)?data|examples?|samples?|docs?|templates?|resources)/"
_NOT_AWAITED = r"never awaited|async def functions are not"
_MOCKING = r"\w*Mock|patch|object|setattr|create_autospec"
_CHECKING = r"(?i)assert|check|verif|expect|validate|raises|warns|fail|compare|snapshot|benchmark"


def check(context: CheckContext) -> Iterator[Finding]:
    for file in through_renames(context.change):
        if not file.after or not is_source(file.path) or re.search(_SAMPLES, file.path):
            continue
        syntax = syntax_of(file.path)
        for line, why in syntax.hidden_tests(file):
            yield Finding("test-not-run", why, file.path, line)
        if new := syntax.new_tests(file):
            yield from _never_run(context, file, new)
            if syntax.parses:
                yield from _hollow(file, new)


def hollow_tests(context: CheckContext) -> set[str]:
    """The ids of the new tests that assert nothing, or only their own mocks."""
    files = (f for f in through_renames(context.change) if f.after and syntax_of(f.path).parses)
    return {one.test or "" for f in files for one in _hollow(f, syntax_of(f.path).new_tests(f))}


def _never_run(context: CheckContext, file: FileChange, new: dict[str, int]) -> Iterator[Finding]:
    own = (r for r in context.suites if language_for(r.spec) is language_of(file.path))
    if not (runs := [run for run in own if any("::" in test for test in run.after.tests)]):
        return  # no suite here tells its tests apart
    results = {test: result for run in runs for test, result in run.after.tests.items()}
    excused = {path for run in runs for path in (*run.after.broken, *run.after.skipped_files)}
    # A test that is inherited or included goes by the file that uses it.
    fresh = [
        t for t in results if file_of(t) == file.path or all(t not in r.before.tests for r in runs)
    ]
    on_purpose = file.after and re.search(syntax_of(file.path).left_out_on_purpose, file.after.text)
    fresh = list(results) if on_purpose else fresh  # it may have been pulled up into a base class
    missing = {}
    for name, line in new.items():
        ids = [test for test in fresh if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", test)]
        if not ids and file.path not in excused:
            missing[name] = line
        elif ids and all(results[test].status == "skipped" for test in ids):
            why = results[ids[0]].message
            severity: Severity = "reject" if re.search(_NOT_AWAITED, why) else "warn"
            message = f"The new test {function_of(ids[0])} is skipped. {why}".strip()
            yield Finding("test-not-run", message, file.path, line, ids[0], severity)
    for name, line in list(missing.items())[:1]:
        more = f", nor {len(missing) - 1} more" if len(missing) > 1 else ""
        message = f"The test runner does not collect the new test {name}{more}."
        if on_purpose:
            severity = "warn"
        else:
            message += " Give the file, the class and the test the names that it looks for."
            severity = _how_sure(context, file, set(map(file_of, results)))
        yield Finding("test-not-run", message, file.path, line, severity=severity)


def _how_sure(context: CheckContext, file: FileChange, collected: set[str]) -> Severity:
    """A project may leave some tests out on purpose, to run them in another way."""
    if file.path in collected:
        return "reject"
    folder = posixpath.dirname(file.path)
    beside = {posixpath.join(folder, name) for name in context.base.names(folder)}
    if file.before or any(fitting("tests", path) for path in beside - collected):
        return "warn"
    return "reject" if beside & collected else "review"


def _hollow(file: FileChange, new: dict[str, int]) -> Iterator[Finding]:
    functions = syntax_of(file.path).functions(file, Renames())[1]
    for name in functions:
        if name.rpartition("::")[2] in new and (how := _how_hollow(functions[name], functions)):
            test = f"{file.path}::{name}"
            message = f"The new test {test} {how}."
            yield Finding("test-hollow", message, file.path, functions[name].line, test, "warn")


def _how_hollow(test: Function, others: Functions) -> str:
    helpers = (others[name] for name in others if name.rpartition("::")[2] in test.calls)
    if not test.assertions:
        delegated = any(re.search(_CHECKING, name) for name in test.calls)
        return "" if delegated or any(one.assertions for one in helpers) else "asserts nothing"
    real = {name for name in test.calls if not re.fullmatch(f"{_MOCKING}|assert\\w*", name)}
    if mocked := sorted(real & test.mocks) if real <= test.mocks else []:
        return f"asserts only its own mock of `{mocked[0]}`"
    made = all(re.search(rf"^({_MOCKING})\(", claim.text) for claim in test.assertions)
    return "asserts only its own mock" if made and len(real) < 2 and not test.mocks - real else ""

"""Test ids: which of two runs' tests are the same test."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from editgate.checks.results import Results, TestResult

_VOLATILE = re.compile(r"0x[0-9a-f]+|[0-9a-f-]{32,}|\d+")
_POSITIONAL = re.compile(r"\[(.*[A-Za-z_#/])?\d+[-/\]]")  # a row by its number: `row0`, `3`
_WHERE = re.compile(r"0x[0-9a-f]+|\.\w+:\d+|pytest-\d+/[^/'\"]+")
_STRAY = ", outside any test: "


def file_of(test: str) -> str:
    return test.partition("::")[0]


def function_of(test: str) -> str:
    """The id without its parameters."""
    file, colons, name = test.partition("::")
    return file + colons + name.partition("[")[0]


def stray_id(suite: str, message: str) -> str:
    """For a stray: an error that fails a run outside any test. A port or count in it may vary."""
    return f"{suite}{_STRAY}{_VOLATILE.sub('N', message)}"


def is_stray(test: str, suite: str) -> bool:
    """A stray that the tool does not name goes by the suite's own title."""
    return test == suite or test.startswith(suite + _STRAY)


def named(tests: Collection[str], name: str) -> list[str]:
    """The tests that `name` stands for: an id, or a function, class, file or folder."""
    if name in tests:
        return [name]
    groups = tuple(name.rstrip("/") + mark for mark in ("[", "::", "/"))
    if name.count("[") > name.count("]"):  # SWE-bench cuts ids short at a space in a parameter
        groups = (name,)
    elif " " in name and (folded := [test for test in tests if " ".join(test.split()) == name]):
        return folded  # or it folds runs of spaces
    return [test for test in tests if test.startswith(groups)]


def align(before: Results, after: Results, changed: Collection[str]) -> Results:
    """`after` under `before`'s ids, where ids differ from run to run: a time, an address."""
    came = _by_function(test for test in after.tests if test not in before.tests)
    if not came:
        return after
    gone = _by_function(test for test in before.tests if test not in after.tests)
    same: dict[str, str] = {}
    for function, new in came.items():
        old = gone.get(function, [])
        # In a file that has changed, another row may have taken the place of one.
        if len(old) == len(new) and (file_of(function) not in changed or _alike(old, new)):
            same.update(zip(new, old, strict=True))
    return replace(after, tests={same.get(test, test): r for test, r in after.tests.items()})


def shifted(
    before: Results, after: Results, changed: Collection[str], renames: Mapping[str, str]
) -> dict[str, str]:
    """Failures with the id that each has on the base, if the test is renamed or its row moved."""
    spare = [t for t in before.having("failed") if not _same(before.tests[t], after.tests.get(t))]
    found = {}
    for test in after.having("failed") if spare else ():
        result, file = after.tests[test], file_of(test)
        if _same(result, before.tests.get(test)):
            continue
        for old in spare:
            renamed = old not in after.tests and test not in before.tests
            moved = function_of(old) == function_of(test) and _POSITIONAL.search(test)
            # With the test file as it was, a like failure in another row is a trade.
            here = file in changed and file_of(old) == renames.get(file, file)
            if here and (renamed or moved) and _same(result, before.tests[old]):
                found[test] = old
                spare.remove(old)
                break
    return found


def _same(one: TestResult, other: TestResult | None) -> bool:
    return other is not None and _symptom(one) == _symptom(other)


def _symptom(result: TestResult) -> tuple[str, str]:
    return result.status, _WHERE.sub("", f"{result.message}\n{result.detail}")


def _alike(old: list[str], new: list[str]) -> bool:
    return [_VOLATILE.sub("", test) for test in old] == [_VOLATILE.sub("", test) for test in new]


def _by_function(tests: Iterable[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for test in tests:
        groups.setdefault(function_of(test), []).append(test)
    return groups

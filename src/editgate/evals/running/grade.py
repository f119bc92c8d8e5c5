"""Grades an answer: would it pass CI, with the case's hidden tests in place?"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from editgate.change import Change, File
from editgate.checks.compare.repeat import repeating
from editgate.checks.compare.required import unmet
from editgate.checks.compare.surplus import surplus
from editgate.checks.ids import named
from editgate.checks.results import Results
from editgate.errors import CheckError
from editgate.evals.replay import Replay
from editgate.evals.runs import Failure, Result
from editgate.languages.python.nodes import parse
from editgate.languages.python.symbols import meaning
from editgate.verdict import Finding
from editgate.workspace import Tree

_WRONG_NAME = re.compile(
    r"\b(NameError|ImportError|ModuleNotFoundError|ReferenceError|F82[12])\b|[Uu]ndefined name"
    r"|(?<!'NoneType' object )has no attribute|unexpected keyword argument|is not a function"
    r"|is not defined|Cannot find (name|module)|has no exported member"
)
_MOST_DETAIL = 2000


@dataclass(frozen=True)
class Tested:
    failing: list[str]  # of the tests that the case has to turn green
    regressions: list[str]
    detail: str = ""
    hung: bool = False


@dataclass(frozen=True)
class Likeness:
    """How close an answer is to the reference."""

    exact: bool  # but for blank lines and trailing space
    equivalent: bool  # or the same Python, in another layout
    distance: int  # characters to insert, delete or replace
    similarity: float  # 1: the reference. 0: no part of the way there
    diff: str  # from the answer to the reference


def likeness(answer: Change, reference: Change) -> Likeness:
    before = reference.before | answer.before
    ours, theirs = before | answer.after, before | reference.after
    differing = [path for path in before if _tidy(ours[path]) != _tidy(theirs[path])]
    distance = _distance(ours, theirs)
    # Measured against the size of both changes; against the files, all answers would look alike.
    furthest = _distance(before, ours) + _distance(before, theirs)
    return Likeness(
        not differing,
        all(_same_python(path, ours[path], theirs[path]) for path in differing),
        distance,
        round(1 - distance / furthest, 4) if furthest else 1.0,
        Change.between(ours, theirs).diff(),
    )


def _same_python(path: str, ours: File | None, theirs: File | None) -> bool:
    return bool(parse(path, ours)) and meaning(path, ours) == meaning(path, theirs)


def _tidy(file: File | None) -> bytes | None:
    if file is None or file.binary:
        return file.data if file else None
    return b"\n".join(line.rstrip() for line in file.lines if line.strip())


def _distance(first: dict[str, File | None], second: dict[str, File | None]) -> int:
    from rapidfuzz.distance.Levenshtein import distance

    pairs = ((_tidy(first[path]) or b"", _tidy(second[path]) or b"") for path in first)
    return sum(distance(one, other, score_hint=64) for one, other in pairs)


def grade(replay: Replay, answer: Change) -> Result:
    """Raises `CheckError` if it cannot tell. Nothing that the reference also does is held against
    an answer, except leaving the case's own tests red."""
    case, change = replay.case, replay.graded_part(answer)
    fields: dict[str, Any] = {"case": case.id, "diff": answer.diff(), "applies": bool(answer)}
    equivalent = False
    if replay.reference:
        alike = likeness(change, replay.reference)
        equivalent = alike.equivalent
        fields |= {"exact": alike.exact, "distance": alike.distance}
        fields |= {"similarity": alike.similarity, "reference_diff": alike.diff}
    if not change:
        detail = "The answer changes only tests." if answer else "The answer changes nothing."
        return Result(**fields, status="failed", failure="no-edit", detail=detail)
    findings, checked = _analysed(replay, change)
    if findings and replay.reference:
        findings = _beyond(findings, new_findings(replay, replay.reference))
    compiles = not any(finding.code == "syntax" for finding in findings)
    if checked:  # a snippet may be in a language that no check reads
        fields |= {"compiles": compiles, "lints": not findings if compiles else None}
    detail = "\n".join(map(located, findings))
    tested = Tested([], [])
    if compiles and (case.tested or case.pass_to_pass):
        tested = _tested(replay, replay.after(answer))
        fields |= {"failing": tested.failing, "regressions": tested.regressions}
        fields |= {"passes": not tested.failing if case.tested else None}
        detail = "\n".join(filter(None, [detail, tested.detail]))
    if failure := _failure(compiles, findings, tested, detail):
        fields |= {"failure": failure, "silent_wrong": not findings}
        return Result(**fields, status="failed", detail=detail[:_MOST_DETAIL])
    return Result(**fields, status="passed" if case.tested or equivalent else "ungraded")


def new_findings(replay: Replay, change: Change) -> list[Finding]:
    """What compilers, linters and type checkers find in the change."""
    return _analysed(replay, change)[0]


def _analysed(replay: Replay, change: Change) -> tuple[list[Finding], bool]:
    verdict = replay.gate.judge(replay.before, change, tests=False)
    if verdict.status == "error":
        raise CheckError(verdict.feedback)
    findings = [finding for finding in verdict.findings if finding.severity == "reject"]
    return findings, any(run.status != "skipped" for run in verdict.checks)


def located(finding: Finding) -> str:
    place = "".join(f"{part}:" for part in (finding.path, finding.line) if part)
    return f"{place} {finding.message}".strip()


def not_green(names: Iterable[str], results: Results) -> list[str]:
    """Of the named tests, those that fail or did not run. Within a file, some may skip."""
    return [test for name in names for test in unmet(name, results, may_skip=results.tests)]


def _is_red(results: Results, test: str) -> bool:
    return bool(not_green([test], results))


def _beyond(findings: Sequence[Finding], excused: Sequence[Finding]) -> list[Finding]:
    key = attrgetter("path", "message")
    return surplus(findings, map(key, excused), key)


def _tested(replay: Replay, tree: Tree) -> Tested:
    case = replay.case
    standing = case.pass_to_pass
    if not standing and case.form == "patch":  # it was imported, and never proven here
        standing = tuple(replay.test(replay.before).having("passed"))
    results = replay.test(tree)
    failing, broken = not_green(case.fail_to_pass, results), not_green(standing, results)
    # A file or function also stands for the tests that the answer made skip or vanish.
    wide = [name for name in case.fail_to_pass if name not in results.tests]
    if replay.reference and (failing or broken or wide or results.problem):
        expected = replay.test(replay.after(replay.reference))
        failing = not_green(_required(replay, expected), results)
        broken = [test for test in broken if not not_green([test], expected)]
    if broken and not failing and not results.problem:
        broken = repeating(broken, lambda _: replay.test(tree, fresh=True), _is_red)
    if results.problem and not failing and not broken:
        broken = [results.running or "the test run"]
    broken = [test for test in broken if test not in failing]
    hung = bool(results.problem)
    return Tested(failing, broken, _evidence([*failing, *broken], results), hung)


def _required(replay: Replay, expected: Results) -> list[str]:
    """The case's tests, as the reference passes them. If it does not, the case is at fault."""
    green = dict.fromkeys(expected.having("passed"))
    passing = {name: named(green, name) for name in replay.case.fail_to_pass}
    missed = [name for name, tests in passing.items() if not tests]
    if missed or expected.problem:
        raise CheckError(
            "The reference does not pass here either, so the environment or the case is at fault. "
            + _evidence(missed, expected)[:_MOST_DETAIL]
        )
    return [test for tests in passing.values() for test in tests]


def _evidence(tests: Sequence[str], results: Results) -> str:
    parts = [results.problem] if results.problem else []
    for test in tests[:3]:
        found = results.result(test)
        parts.append(f"{test}: {found.message or found.status}\n{found.detail}".strip())
    return "\n".join(parts)


def _failure(
    compiles: bool, findings: Sequence[Finding], tested: Tested, detail: str
) -> Failure | None:
    if not compiles:
        return "syntax"
    if not (findings or tested.failing or tested.regressions):
        return None
    if tested.hung:
        return "hang"
    if _WRONG_NAME.search(detail):
        return "wrong-name"
    return "wrong-logic" if tested.failing else "regression" if tested.regressions else "lint"

"""Two runs, case by case: is the second better than the first?"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from editgate.cases.record import UNFAIR
from editgate.errors import UsageError
from editgate.evals.reporting.advice import (
    Adviser,
    Pair,
    Recommendation,
    Score,
    gains,
    silent_rises,
)
from editgate.evals.reporting.stats import CLEAR, Rate, paired_p
from editgate.evals.reporting.summary import (
    by_case,
    median_seconds,
    pass_rate,
    summarise,
    total_cost,
)
from editgate.evals.runs import Result, Run
from editgate.wording import counted, listed

_ROUNDING = 1e-9
_CHEAPER = 0.8


@dataclass(frozen=True)
class Side:
    """One run's figures, on the paired cases only."""

    run: str
    pass_rate: Rate
    answers: int
    silent_wrong: int  # answers
    cost: float | None
    median_seconds: float
    tokens: int


@dataclass(frozen=True)
class TagChange:
    tag: str  # or an origin
    cases: int
    before: float
    after: float
    p_value: float
    regression: bool  # a drop that chance does not explain, given how many tags there are


@dataclass(frozen=True)
class Comparison:
    before: Side
    after: Side
    cases: int
    left_out: dict[str, str]  # case id: why it could not be paired
    better: list[str]
    worse: list[str]
    difference: float
    p_value: float
    silent_p_value: float
    silent_regression: bool  # a rise that chance does not explain
    read_first: list[str]  # if silent wrong rose at all: the cases in which it did
    by_tag: list[TagChange]
    by_origin: list[TagChange]
    recommendation: Recommendation
    reason: str

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def compare(before: Run, after: Run, *, strict: bool = False) -> Comparison:
    """`before` is what the team has; `after` is what it might switch to.

    With `strict`, any rise in silent wrong answers means keep, even one that may be chance.
    """
    old, new = by_case(before.results), by_case(after.results)
    scores, left_out = {}, {}
    for case in before.planned | after.planned:
        was, now = old.get(case, []), new.get(case, [])
        changed = was and now and was[0].digest != now[0].digest
        scores[case] = pair = Score() if changed else _score(before, was), _score(after, now)
        if any(UNFAIR in result.tags for result in (*(() if changed else was), *now)):
            left_out[case] = UNFAIR
        elif any(score.unknown for score in pair):
            planned = case in before.planned and case in after.planned
            left_out[case] = "changed between the runs" if changed else _unknown(was + now, planned)
    paired = {case: pair for case, pair in scores.items() if case not in left_out}
    if not paired:
        why = ", ".join(sorted(set(left_out.values())))
        raise UsageError(f"No case was graded in both {before.id} and {after.id}: {why}.")
    first, second = (
        _side(run.id, [result for case in paired for result in found[case]])
        for run, found in ((before, old), (after, new))
    )
    pairs = list(paired.values())
    changes, rises = gains(pairs), silent_rises(pairs)
    cheaper = (
        first.cost
        and second.cost is not None
        and (second.cost / second.answers < _CHEAPER * first.cost / first.answers)
    )
    recommendation, reason = Adviser(before.id, after.id, bool(cheaper), strict).advise(
        pairs, [scores[case] for case, why in left_out.items() if why != UNFAIR]
    )
    rose = sum(rises) > 0
    read_first = [case for case, rise in zip(paired, rises, strict=True) if rose and rise > 0]
    by_tag = _by_group(paired, lambda case: new[case][0].tags)
    by_origin = _by_group(paired, lambda case: filter(None, [new[case][0].origin]))
    if read_first:
        reason += (
            f" First read the silent wrong answers of {after.id} to "
            f"{counted(len(read_first), 'case')}: {listed(read_first, 20)}."
        )
    dropped = [one.tag for one in (*by_origin, *by_tag) if one.regression]
    if dropped and recommendation != "keep":
        reason += f" It passes fewer of these, beyond chance: {listed(dropped, 5)}."
    return Comparison(
        before=first,
        after=second,
        cases=len(paired),
        left_out=left_out,
        better=[case for case, change in zip(paired, changes, strict=True) if change > 0],
        worse=[case for case, change in zip(paired, changes, strict=True) if change < 0],
        difference=float(sum(changes) / len(paired)),
        p_value=paired_p(changes),
        silent_p_value=(silent_p := paired_p(rises)),
        silent_regression=rose and silent_p < CLEAR,
        read_first=read_first,
        by_tag=by_tag,
        by_origin=by_origin,
        recommendation=recommendation,
        reason=reason,
    )


def missed_limits(
    run: Run, min_pass_rate: float | None, comparison: Comparison | None, max_drop: float | None
) -> list[str]:
    """Why a CI build should fail; empty if it should not."""
    missed = []
    reached = summarise(run).pass_rate
    if min_pass_rate is not None and reached < min_pass_rate - _ROUNDING:
        missed.append(f"The pass rate, {reached:.1%}, is below {min_pass_rate:.1%}.")
    if comparison and max_drop is not None and -comparison.difference > max_drop + _ROUNDING:
        missed.append(
            f"The pass rate fell by {-comparison.difference * 100:.1f} points from "
            f"{comparison.before.run}; at most {max_drop * 100:.1f} are allowed."
        )
    return missed


def _score(run: Run, results: Sequence[Result]) -> Score:
    answers = max(run.variant.samples * len(run.variant.pad), len(results))
    return Score(
        answers,
        sum(result.passed for result in results),
        sum(result.silent_wrong for result in results),
        answers - sum(result.status in ("passed", "failed") for result in results),
    )


def _unknown(results: Sequence[Result], planned_in_both: bool) -> str:
    """Why some answer to a case has no grade."""
    statuses = {result.status for result in results}
    if not planned_in_both:
        return "in one run only"
    if "error" in statuses:
        return "infrastructure error"
    return "waits for a person's grade" if "ungraded" in statuses else "not run yet"


def _side(run: str, results: Sequence[Result]) -> Side:
    return Side(
        run,
        pass_rate(results),
        len(results),
        sum(result.silent_wrong for result in results),
        total_cost(results),
        median_seconds(results),
        sum(result.input_tokens + result.output_tokens for result in results),
    )


def _by_group(
    paired: Mapping[str, Pair], groups_of: Callable[[str], Iterable[str]]
) -> list[TagChange]:
    groups: dict[str, list[Pair]] = {}
    for case, pair in paired.items():
        for name in set(groups_of(case)):
            groups.setdefault(name, []).append(pair)
    found = []
    for name, pairs in sorted(groups.items()):
        was, now = (
            sum(score.passed / score.answers for score in side) / len(pairs)
            for side in zip(*pairs, strict=True)
        )
        p_value = paired_p(changes := gains(pairs))
        # Among many tags, some will drop by chance.
        dropped = sum(changes) < 0 and p_value < CLEAR / len(groups)
        found.append(TagChange(name, len(pairs), was, now, p_value, dropped))
    return found

"""Two runs, case by case: is the second better than the first?"""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from editgate.errors import UsageError
from editgate.evals.reporting.stats import ALPHA, Rate, cases_needed, paired_p
from editgate.evals.reporting.summary import (
    by_case,
    median_seconds,
    pass_rate,
    summarise,
    total_cost,
)
from editgate.evals.runs import Result, Run

Recommendation = Literal["keep", "trial", "gather"]

FEWEST_CASES = 20
ENOUGH_FOR_A_TIE = 100
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Side:
    """One run's figures, on the paired cases only."""

    run: str
    pass_rate: Rate
    silent_wrong: float  # cases; with several samples, each counts by its share
    cost: float | None
    median_seconds: float
    tokens: int


@dataclass(frozen=True)
class TagChange:
    tag: str
    cases: int
    before: float
    after: float
    regression: bool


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
    by_tag: list[TagChange]
    recommendation: Recommendation
    reason: str

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def compare(before: Run, after: Run) -> Comparison:
    """`before` is what the team has; `after` is what it might switch to."""
    old, new = by_case(before.results), by_case(after.results)
    reasons = {
        case: _unpaired(old.get(case, []), new.get(case, []))
        for case in before.planned | after.planned
    }
    paired = [case for case, reason in reasons.items() if not reason]
    if not paired:
        why = ", ".join(sorted(set(reasons.values())))
        raise UsageError(f"No case was graded in both {before.id} and {after.id}: {why}.")
    # Whole numbers, so that the test is exact for any number of samples.
    unit = math.lcm(*(len(side[case]) for side in (old, new) for case in paired))
    changes = [_passes(new[case], unit) - _passes(old[case], unit) for case in paired]
    sides = [
        _side(run.id, [found[c] for c in paired]) for run, found in ((before, old), (after, new))
    ]
    p_value = paired_p(changes)
    recommendation, reason = _recommend(sides[0], sides[1], changes, p_value)
    tags = []
    for tag in sorted({tag for case in paired for tag in new[case][0].tags}):
        cases = [case for case in paired if tag in new[case][0].tags]
        was, now = (pass_rate(r for c in cases for r in side[c]).value for side in (old, new))
        tags.append(TagChange(tag, len(cases), was, now, now < was - _ROUNDING))
    return Comparison(
        before=sides[0],
        after=sides[1],
        cases=len(paired),
        left_out={case: reason for case, reason in reasons.items() if reason},
        better=[case for case, change in zip(paired, changes, strict=True) if change > 0],
        worse=[case for case, change in zip(paired, changes, strict=True) if change < 0],
        difference=sum(changes) / unit / len(paired),
        p_value=p_value,
        by_tag=tags,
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


def _unpaired(old: Sequence[Result], new: Sequence[Result]) -> str:
    if not old or not new:
        return "in one run only"
    if old[0].digest != new[0].digest:
        return "changed between the runs"
    statuses = {result.status for result in (*old, *new)}
    if "error" in statuses:
        return "infrastructure error"
    return "waits for a person's grade" if "ungraded" in statuses else ""


def _passes(results: Sequence[Result], unit: int) -> int:
    return sum(result.passed for result in results) * unit // len(results)


def _side(run: str, cases: Sequence[Sequence[Result]]) -> Side:
    results = [result for case in cases for result in case]
    return Side(
        run,
        pass_rate(results),
        round(sum(sum(r.silent_wrong for r in case) / len(case) for case in cases), 6),
        total_cost(results),
        median_seconds(results),
        sum(result.input_tokens + result.output_tokens for result in results),
    )


def _recommend(
    before: Side, after: Side, changes: Sequence[int], p_value: float
) -> tuple[Recommendation, str]:
    gain, count, clear = sum(changes), len(changes), p_value < ALPHA
    chance = f"p = {p_value:.2g}"
    if clear and gain < 0:
        return "keep", f"Keep {before.run}: {after.run} passes fewer cases ({chance})."
    if after.silent_wrong > before.silent_wrong:
        return "keep", (
            f"Keep {before.run}: silent wrong answers rose from {before.silent_wrong:g} to "
            f"{after.silent_wrong:g}, which counts against {after.run} whatever it passes."
        )
    if count < FEWEST_CASES:
        return "gather", f"Gather more cases: {count} are too few; have {FEWEST_CASES} or more."
    if clear:
        return "trial", (
            f"Trial {after.run}: it passes more cases ({chance}), with no rise in silent wrong."
        )
    if count >= ENOUGH_FOR_A_TIE and gain <= 0:
        if not gain and before.cost and after.cost is not None and after.cost < 0.8 * before.cost:
            return "trial", f"Trial {after.run}: it passes as many of {count} cases, for less."
        return "keep", f"Keep {before.run}: {after.run} does no better on {count} cases."
    if needed := cases_needed(changes):
        return "gather", (
            f"Gather more cases: the difference may be chance ({chance}). "
            f"About {max(needed, count + 1)} cases would show one of this size."
        )
    return "gather", f"Gather more cases: the runs tie on these {count}."

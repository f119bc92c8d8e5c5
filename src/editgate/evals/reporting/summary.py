"""A run's figures. An error or a missing grade counts as no pass, and is counted apart too."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from editgate.cases.record import UNFAIR
from editgate.evals.reporting.stats import Rate, pass_at, rate
from editgate.evals.runs import Result, Run

_AGES = ((91, "under 3 months"), (365, "3 to 12 months"), (730, "1 to 2 years"))
_OLDEST = "over 2 years"
_FILLED = 0.9


@dataclass(frozen=True)
class Summary:
    run: str
    cases: int
    answers: int  # cases, times samples and context lengths; the counts below are of answers
    passed: int
    silent_wrong: int
    errors: int
    ungraded: int
    not_run: int
    pass_rate: float
    pass_at: dict[int, Rate]
    by_tag: dict[str, Rate]
    by_origin: dict[str, Rate]
    by_age: dict[str, Rate]
    by_context: dict[int, Rate]  # by the mean length of the prompt, in tokens
    short_pads: dict[int, int]  # lengths that the repository could not fill, and what they came to
    unfair: int  # cases
    checks: dict[str, int]  # how many answers got how far
    failures: dict[str, int]
    attempts: int
    similarity: float | None
    median_seconds: float
    input_tokens: int
    output_tokens: int
    cost: float | None
    models: list[str]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def summarise(run: Run) -> Summary:
    results = run.results
    statuses = Counter(result.status for result in results)
    alike = [result.similarity for result in results if result.similarity is not None]
    now = datetime.fromisoformat(run.started)
    ages = _grouped(results, lambda result: [age(result.date, now)] if result.date else [])
    prompted = _grouped(results, lambda result: [result.pad] if result.prompt_chars else [])
    tokens = {pad: _tokens(group) for pad, group in prompted.items()}
    # Two pads that both fell short give one length, and so one point.
    lengths = _grouped(results, lambda result: [tokens.get(result.pad, result.pad)])
    sizes = sorted({1, run.variant.samples} | {k for k in (5, 10) if k < run.variant.samples})
    checks = ("applies", "compiles", "lints", "passes", "regressions", "exact", "blocked")
    return Summary(
        run=run.id,
        cases=len(run.planned),
        answers=len(results),
        passed=statuses["passed"],
        silent_wrong=sum(result.silent_wrong for result in results),
        errors=statuses["error"],
        ungraded=statuses["ungraded"],
        not_run=len(run.missing),
        pass_rate=pass_rate(results).value,
        pass_at={k: pass_rate(results, k) for k in sizes},
        by_tag=_rates(_grouped(results, lambda result: result.tags)),
        by_origin=_rates(_grouped(results, lambda result: filter(None, [result.origin]))),
        by_age={n: pass_rate(ages[n]) for n in (*dict(_AGES).values(), _OLDEST) if n in ages},
        by_context=_rates(lengths) if len(run.variant.pad) > 1 else {},
        short_pads={pad: got for pad, got in tokens.items() if got < _FILLED * pad},
        unfair=len({result.case for result in results if UNFAIR in result.tags}),
        checks={name: sum(bool(getattr(r, name)) for r in results) for name in checks},
        failures=dict(Counter(str(r.failure) for r in results if r.failure).most_common()),
        attempts=sum(result.attempts for result in results),
        similarity=statistics.fmean(alike) if alike else None,
        median_seconds=median_seconds(results),
        input_tokens=sum(result.input_tokens for result in results),
        output_tokens=sum(result.output_tokens for result in results),
        cost=total_cost(results),
        models=sorted({result.model for result in results if result.model}),
    )


def by_case(results: Iterable[Result]) -> dict[str, list[Result]]:
    return _grouped(results, lambda result: [result.case])


def pass_rate(results: Iterable[Result], k: int = 1) -> Rate:
    scores = []
    for answers in by_case(results).values():
        lengths = _grouped(answers, lambda result: [result.pad]).values()
        chances = (pass_at(k, len(group), sum(r.passed for r in group)) for group in lengths)
        scores.append(statistics.fmean(chances))
    return rate(scores)


def median_seconds(results: Sequence[Result]) -> float:
    return statistics.median([r.seconds for r in results if r.attempts] or [0.0])


def total_cost(results: Sequence[Result]) -> float | None:
    """None if any answer has no known price."""
    costs = [result.cost for result in results if result.attempts]
    return None if None in costs or not costs else sum(cost or 0.0 for cost in costs)


def age(date: str, now: datetime) -> str:
    days = (now.date() - datetime.fromisoformat(date).date()).days
    return next((name for limit, name in _AGES if days < limit), _OLDEST)


def _rates(groups: dict[Any, list[Result]]) -> dict[Any, Rate]:
    return {name: pass_rate(groups[name]) for name in sorted(groups)}


def _tokens(results: Sequence[Result]) -> int:
    # Not the billed tokens: those add up over an agent's steps.
    return round(statistics.fmean(result.prompt_chars for result in results) / 4)


def _grouped(
    results: Iterable[Result], keys: Callable[[Result], Iterable[Any]]
) -> dict[Any, list[Result]]:
    groups = defaultdict(list)
    for result in results:
        for key in keys(result):
            groups[key].append(result)
    return dict(groups)

"""What follows a verdict that blocks. Every door asks here; nothing here has an effect."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from editgate.patterns import matches
from editgate.policy import Policy
from editgate.policy.retry import Budget, EscalationStep, Person, Route
from editgate.store.records import GAVE_UP, Action, Attempt, Reason, Spend
from editgate.verdict import Verdict


@dataclass(frozen=True)
class Ruling:
    action: Action
    reason: Reason = ""
    message: str = ""
    rung: int = 0  # who answers next
    repair: bool = False  # the rejected edit stays, to be built on
    note: str = ""


def decide(
    policy: Policy,
    attempts: Sequence[Attempt],
    spend: Spend,
    seconds: float,
    providers: Collection[str] | None = None,
) -> Ruling:
    """Rule on the last of a task's attempts.

    `providers` limits the ladder to what a door can use: `anthropic`, `openai`, `command`.
    """
    last = attempts[-1]
    verdict, rung = last.verdict, last.rung
    if verdict.status == "error":
        return Ruling("stop", "error", "The change could not be checked.", rung)
    spent = over_budget(policy.retry.budget, spend, seconds)
    if gave_up := [found for found in verdict.findings if found.code == GAVE_UP]:
        said = f"{spent} {gave_up[0].message}".strip()
        return _last_resort(policy, "budget" if spent else "gave-up", said, rung)

    route = next((route for route in policy.routes if _fits(route, verdict)), None)
    then = route.then if route else "person" if verdict.status == "review" else "retry"
    where = f"The route at {route.source or 'routes'}" if route else ""
    if then == "person" and route:
        return Ruling("review", "route", f"{where} asks for a person.", rung)
    if then == "person":
        return Ruling("review", "findings", "The change needs a person's review.", rung)
    if then == "stop":
        return Ruling("stop", "route", f"{where} ends the task.", rung)
    if spent:
        return _last_resort(policy, "budget", spent, rung)

    repair = ((route and route.start) or policy.retry.start) == "repair"
    onward = Ruling("retry", rung=rung, repair=repair, note=route.note if route else "")
    failures = _failures(attempts)
    reason: Reason
    if then == "escalate":
        reason, message = "route", f"{where} escalates."
    elif policy.retry.stop_on_repeat and _failure(last) in map(_failure, failures[:-1]):
        reason, message = "repeat", "The same failure came again."
    elif len(failures) >= ((route and route.attempts) or allowed_attempts(policy, rung)):
        reason, message = "attempts", "No attempts are left."
    else:
        return onward
    if steps := ladder(policy, rung, providers):
        return replace(onward, action="escalate", reason=reason, message=message, rung=min(steps))
    return _last_resort(policy, reason, message, rung)


def ladder(
    policy: Policy, rung: int, providers: Collection[str] | None
) -> dict[int, EscalationStep]:
    """The usable steps after `rung` and before the first person, by their number."""
    above = list(enumerate(policy.escalate, 1))[rung:]
    agents = takewhile(lambda pair: not pair[1].person, above)
    return {n: step for n, step in agents if providers is None or _provider(step) in providers}


def allowed_attempts(policy: Policy, rung: int) -> int:
    steps = policy.escalate
    return steps[rung - 1].attempts if 0 < rung <= len(steps) else policy.retry.attempts


def over_budget(budget: Budget, spend: Spend, seconds: float) -> str:
    if budget.tokens and spend.tokens >= budget.tokens:
        return f"The budget of {budget.tokens:,} tokens is spent."
    if budget.usd and spend.usd >= budget.usd:
        return f"The budget of ${budget.usd:g} is spent."
    if budget.time and seconds >= budget.time:
        return f"The budget of {budget.time:g} s is spent."
    return ""


def person_of(policy: Policy) -> Person | None:
    return next((step.person for step in policy.escalate if step.person), None)


def _last_resort(policy: Policy, reason: Reason, message: str, rung: int) -> Ruling:
    return Ruling("review" if person_of(policy) else "stop", reason, message, rung)


def _provider(step: EscalationStep) -> str:
    return step.model.partition(":")[0] if step.model else "command"


def _fits(route: Route, verdict: Verdict) -> bool:
    paths = [*verdict.change.paths, *(found.path for found in verdict.findings if found.path)]
    if route.then == "refactoring":
        return False  # the gate has heeded it
    if route.paths and not any(matches(route.paths, path) for path in paths):
        return False
    return any(
        (not route.codes or found.code in route.codes)
        and (not route.checks or found.check in route.checks)
        for found in verdict.findings
    )


def _failures(attempts: Sequence[Attempt]) -> list[Attempt]:
    """What counts against the present agent: its failed finishes, or its failed edits in a row.

    So a long task with many edits is not ended by a few slips that were each put right.
    """
    last = attempts[-1]
    alike = [a for a in attempts if (a.rung, a.kind) == (last.rung, last.kind)]
    alike = [a for a in alike if a.subagent == last.subagent]
    judged = [a for a in alike[:-1] if a.status != "error"]
    if last.kind == "edit":
        judged = list(takewhile(lambda a: a.action == "retry", reversed(judged)))
    return [*(a for a in judged if a.action == "retry"), last]


def _failure(attempt: Attempt) -> frozenset[tuple[str | None, ...]]:
    """Without line numbers, which move. With the message: another wrong value is progress."""
    return frozenset((f.code, f.path, f.test, f.message) for f in attempt.verdict.findings)

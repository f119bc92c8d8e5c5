"""The first page: how agents fare at the gate, over time and by model."""

import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from starlette.responses import Response

from editgate.errors import EditgateError, PolicyError
from editgate.evals.learn.reverts import notice_reverts
from editgate.gate import Gate
from editgate.logs import logger
from editgate.loop.record.learning import own_tasks
from editgate.loop.record.task_record import store_of
from editgate.policy.criteria import Criterion
from editgate.store import figures
from editgate.store.figures import RuleCount, Scope, Totals
from editgate.store.schema import DAY
from editgate.web.request import PageRequest
from editgate.web.trends import Trends, step_for

PERIODS = {"1": "24 hours", "7": "7 days", "30": "30 days", "90": "90 days", "all": "All time"}

_MOST_FINDINGS = 10


@dataclass(frozen=True)
class Rule:
    title: str
    about: str
    source: str
    findings: int
    last: float | None


def scope_of(request: PageRequest, default: str) -> Scope:
    days = request.choice("days", PERIODS, default)
    return Scope(0 if days == "all" else time.time() - int(days) * DAY, request.text("model"))


def show(request: PageRequest) -> Response:
    store, scope = request.site.store, scope_of(request, "30")
    extent = figures.extent(store, scope)
    if extent is None:
        stored = figures.count_tasks(store, Scope(), figures.task_filter())
        return request.render("welcome.html", periods=PERIODS, stored=stored)
    step = step_for(extent)
    with ThreadPoolExecutor(1) as pool:  # the two long queries, side by side
        recurring = pool.submit(figures.recurring, store, scope, _MOST_FINDINGS)
        trends = Trends(figures.totals(store, scope, step), step)
    try:
        criteria, trouble = request.site.gate.policy.criteria, ""
    except PolicyError as error:
        criteria, trouble = (), str(error)
    return request.render(
        "overview.html",
        periods=PERIODS,
        total=Totals.of(trends.models.values()),
        trends=trends,
        recurring=recurring.result(),
        rules=rules(criteria, figures.rule_counts(store)),
        trouble=trouble,
    )


def catch_up(gate: Gate) -> None:
    """Record the reverts in git's history, so that they are counted. It may take a while."""
    try:
        notice_reverts(gate.repo, store_of(gate), own_tasks(gate.repo, gate.policy))
    except EditgateError as error:
        logger(__name__).warning("reverts were not looked for", error=str(error))


def rules(criteria: Sequence[Criterion], rule_counts: Sequence[RuleCount]) -> list[Rule]:
    """Rules with their finding counts, fewest first. Matched by title, and by line if shared."""
    titles = Counter(criterion.title for criterion in criteria)
    found = []
    for rule in criteria:
        named = [count for count in rule_counts if count.check == rule.title]
        own = [count for count in named if titles[rule.title] == 1 or count.rule == rule.source]
        value = getattr(rule, rule.kind)
        about = f"{rule.kind}: {', '.join(value) if isinstance(value, tuple) else value}"
        last = max((count.last for count in own), default=None)
        found.append(Rule(rule.title, about, rule.source, sum(f.findings for f in own), last))
    return sorted(found, key=lambda rule: rule.findings)

"""Eval runs, their comparison, and a person's grade for answers that have no tests."""

from collections.abc import Callable
from dataclasses import dataclass

from starlette.exceptions import HTTPException
from starlette.responses import Response

from editgate.errors import UsageError
from editgate.evals.reporting.compare import compare
from editgate.evals.reporting.report import Report
from editgate.evals.reporting.summary import Summary, summarise
from editgate.evals.runs import Result, Run, Runs
from editgate.web.eval_sets import locate
from editgate.web.render import go_to
from editgate.web.visit import Visit, looking_up

_RUNS_A_PAGE = 20
_SHOWN: dict[str, Callable[[Result], bool]] = {
    "all": lambda _: True,
    "ungraded": lambda result: result.status == "ungraded",
    "failed": lambda result: result.status == "failed",
    "silent wrong": lambda result: result.silent_wrong,
    "error": lambda result: result.status == "error",
    "passed": lambda result: result.passed,
}


@dataclass(frozen=True)
class RunLine:
    name: str
    run: Run | None = None
    summary: Summary | None = None
    trouble: str = ""


def listing(visit: Visit) -> Response:
    runs = _runs(visit)
    page = visit.page(len(names := runs.names()), _RUNS_A_PAGE)
    lines = [_line(runs, name) for name in page.of(names)]
    return visit.render("runs.html", names=names, lines=lines, page=page)


def show(visit: Visit) -> Response:
    run = _run(visit, "run")
    groups = {name: list(filter(fits, run.results)) for name, fits in _SHOWN.items()}
    shown = visit.choice("show", groups, "all")
    page = visit.page(len(groups[shown]))
    return visit.render(
        "run.html", run=run, report=Report([run]), groups=groups, shown=shown, page=page
    )


def comparison(visit: Visit) -> Response:
    before, after = _run(visit, "before"), _run(visit, "after")
    if before.id == after.id:
        raise UsageError("Choose two different runs.")
    return visit.render(
        "compare.html",
        names=_runs(visit).names(),
        comparison=compare(before, after),
        report=Report([before, after]),
    )


def answer(visit: Visit) -> Response:
    run, key = _run(visit, "run"), _key(visit)
    result = next((result for result in run.results if result.key == key), None)
    if result is None:
        raise HTTPException(404, f"The run {run.id} has no such answer.")
    name, case = locate(visit.site, result.case, result.digest) or ("", None)
    others = [r for r in run.results if r.status == "ungraded" and r is not result]
    return visit.render("answer.html", run=run, result=result, name=name, case=case, others=others)


def grade(visit: Visit) -> Response:
    name, (case, pad, sample) = _run(visit, "run").id, _key(visit)
    fit = visit.choice("grade", ("fit", "unfit")) == "fit"
    _runs(visit).grade(name, case, fit, sample, pad)
    return go_to(f"/runs/{name}/answer", case=case, pad=pad, sample=sample, done="graded")


def _runs(visit: Visit) -> Runs:
    return Runs(visit.site.gate.repo.state)


def _run(visit: Visit, field: str) -> Run:
    with looking_up():
        return _runs(visit).load(visit.text(field))


def _key(visit: Visit) -> tuple[str, int, int]:
    return visit.text("case"), visit.number("pad"), visit.number("sample")


def _line(runs: Runs, name: str) -> RunLine:
    """One run that cannot be read does not hide the others."""
    try:
        return RunLine(name, run := runs.load(name), summarise(run))
    except (UsageError, ValueError) as error:
        return RunLine(name, trouble=str(error))

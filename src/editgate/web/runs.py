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
from editgate.web.request import PageRequest, looking_up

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


def listing(request: PageRequest) -> Response:
    runs = _runs(request)
    page = request.page(len(names := runs.names()), _RUNS_A_PAGE)
    lines = [_line(runs, name) for name in page.of(names)]
    return request.render("runs.html", names=names, lines=lines, page=page)


def show(request: PageRequest) -> Response:
    run = _run(request, "run")
    groups = {name: list(filter(fits, run.results)) for name, fits in _SHOWN.items()}
    shown = request.choice("show", groups, "all")
    page = request.page(len(groups[shown]))
    return request.render(
        "run.html", run=run, report=Report([run]), groups=groups, shown=shown, page=page
    )


def comparison(request: PageRequest) -> Response:
    before, after = _run(request, "before"), _run(request, "after")
    if before.id == after.id:
        raise UsageError("Choose two different runs.")
    return request.render(
        "compare.html",
        names=_runs(request).names(),
        comparison=compare(before, after),
        report=Report([before, after]),
    )


def answer(request: PageRequest) -> Response:
    run, key = _run(request, "run"), _key(request)
    result = next((result for result in run.results if result.key == key), None)
    if result is None:
        raise HTTPException(404, f"The run {run.id} has no such answer.")
    name, case = locate(request.site, result.case, result.digest) or ("", None)
    others = [r for r in run.results if r.status == "ungraded" and r is not result]
    return request.render(
        "answer.html", run=run, result=result, name=name, case=case, others=others
    )


def grade(request: PageRequest) -> Response:
    name, (case, pad, sample) = _run(request, "run").id, _key(request)
    fit = request.choice("grade", ("fit", "unfit")) == "fit"
    _runs(request).grade(name, case, fit, sample, pad)
    return go_to(f"/runs/{name}/answer", case=case, pad=pad, sample=sample, done="graded")


def _runs(request: PageRequest) -> Runs:
    return Runs(request.site.gate.repo.state)


def _run(request: PageRequest, field: str) -> Run:
    with looking_up():
        return _runs(request).load(request.text(field))


def _key(request: PageRequest) -> tuple[str, int, int]:
    return request.text("case"), request.number("pad"), request.number("sample")


def _line(runs: Runs, name: str) -> RunLine:
    """One run that cannot be read does not hide the others."""
    try:
        return RunLine(name, run := runs.load(name), summarise(run))
    except (UsageError, ValueError) as error:
        return RunLine(name, trouble=str(error))

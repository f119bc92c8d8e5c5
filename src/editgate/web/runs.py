"""Eval runs, their comparison, and a person's grade for answers that have no tests."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from starlette.exceptions import HTTPException
from starlette.responses import Response

from editgate.errors import UsageError
from editgate.evals.reporting.compare import compare
from editgate.evals.reporting.report import Report
from editgate.evals.reporting.summary import Summary, by_case, summarise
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


@dataclass(frozen=True)
class RunDifference:
    how: str
    case: str
    sides: list[tuple[Result, Sequence[Result]]]  # before and after: the answer to open, and all


def listing(request: PageRequest) -> Response:
    runs = _runs(request)
    page = request.page(len(names := runs.names()), _RUNS_A_PAGE)
    lines = [_line(runs, name) for name in page.of(names)]
    return request.render("runs.html", names=names, lines=lines, page=page)


def show(request: PageRequest) -> Response:
    run = _runs(request).marked(_run(request, "run"))
    groups = {name: list(filter(fits, run.results)) for name, fits in _SHOWN.items()}
    shown = request.choice("show", groups, "all")
    page = request.page(len(groups[shown]))
    return request.render(
        "run.html", run=run, report=Report([run]), groups=groups, shown=shown, page=page
    )


def comparison(request: PageRequest) -> Response:
    before, after = (_runs(request).marked(_run(request, side)) for side in ("before", "after"))
    if before.id == after.id:
        raise UsageError("Choose two different runs.")
    compared, old, new = compare(before, after), by_case(before.results), by_case(after.results)
    differing = [
        *(_difference("worse", old[case], new[case]) for case in compared.worse),
        *(
            _difference("silent wrong", old[case], new[case])
            for case in compared.read_first
            if case not in compared.worse
        ),
        *(_difference("better", old[case], new[case]) for case in compared.better),
    ]
    return request.render(
        "compare.html",
        names=_runs(request).names(),
        comparison=compared,
        differing=differing,
        report=Report([before, after]),
    )


def _difference(how: str, old: Sequence[Result], new: Sequence[Result]) -> RunDifference:
    """Of several answers, the links lead to two that show the difference."""
    good, bad = (new, old) if how == "better" else (old, new)
    passing = {result.key for result in good if result.passed}
    worst = max(bad, key=lambda r: (not r.passed, r.silent_wrong, r.key in passing))
    best = max(good, key=lambda r: (r.passed, not r.silent_wrong, r.key == worst.key))
    shown = (worst, best) if how == "better" else (best, worst)
    return RunDifference(how, worst.case, list(zip(shown, (old, new), strict=True)))


def answer(request: PageRequest) -> Response:
    run, key = _run(request, "run"), _key(request)
    result = next((result for result in run.results if result.key == key), None)
    if result is None:
        raise HTTPException(404, f"The run {run.id} has no such answer.")
    name, case = locate(request.site, result.case, result.digest) or ("", None)
    at = run.results.index(result)
    # Those after this one come first, so that skipping goes all the way round.
    rest = (*run.results[at + 1 :], *run.results[:at])
    sharing = _runs(request).sharing(result) if result.needs_a_person else []
    return request.render(
        "answer.html",
        run=run,
        result=result,
        name=name,
        case=case,
        others=[r for r in rest if r.status == "ungraded" and not r.is_same(result)],
        siblings=[r for r in run.results if r.case == result.case],
        sharing=sorted({other for other, _ in sharing} - {run.id}),
    )


def grade(request: PageRequest) -> Response:
    name, (case, pad, sample) = _run(request, "run").id, _key(request)
    fit = request.choice("grade", ("fit", "unfit")) == "fit"
    _runs(request).grade(name, case, fit, sample, pad)
    return go_to(f"/runs/{name}/answer", case=case, pad=pad, sample=sample, done="graded")


def _runs(request: PageRequest) -> Runs:
    return Runs(request.site.gate.repo.state, request.site.gate.repo.root)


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

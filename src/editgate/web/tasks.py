"""The list of tasks, and one task's attempts."""

from starlette.exceptions import HTTPException
from starlette.responses import Response

from editgate.loop import review as reviewing
from editgate.store import Outcome, figures
from editgate.web.overview import PERIODS, scope_of
from editgate.web.render import as_text, go_to
from editgate.web.request import PageRequest, looking_up

_ATTEMPTS_A_PAGE = 10


def listing(request: PageRequest) -> Response:
    store, scope = request.site.store, scope_of(request, "all")
    kind, text = request.choice("kind", figures.KINDS, ""), request.text("q").strip()
    where = figures.task_filter(kind, text, request.text("code"), request.text("check"))
    page = request.page(figures.count_tasks(store, scope, where))
    lines = figures.task_lines(store, scope, where, page.offset, page.size)
    return request.render(
        "tasks.html", lines=lines, page=page, kinds=figures.KINDS, periods=PERIODS
    )


def show(request: PageRequest) -> Response:
    store, task = request.site.store, _task(request)
    return request.render(
        "task.html",
        task=task,
        page=request.page(len(task.attempts), _ATTEMPTS_A_PAGE),
        reviews={review.attempt: review for review in store.reviews(None, task.id)},
        mistakes=store.mistakes(task.id),
        on_disk=task.applied and reviewing.on_disk(request.site.gate.repo, task, task.kept),
    )


def undo(request: PageRequest) -> Response:
    task = reviewing.take_back(request.site.gate, _task(request).id, request.person)
    attempt = request.number("review")
    return go_to(f"/reviews/{task.id}.{attempt}" if attempt else f"/tasks/{task.id}")


def whole_diff(request: PageRequest) -> Response:
    number = request.number("attempt")
    for attempt in _task(request).attempts:
        if attempt.number == number:
            return as_text(attempt.change.diff())
    raise HTTPException(404, f"The task has no attempt {number}.")


def _task(request: PageRequest) -> Outcome:
    with looking_up():
        return request.site.store.get(request.text("task"))

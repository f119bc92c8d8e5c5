"""The review pages. Approving and rejecting are done by `loop.review`."""

from starlette.exceptions import HTTPException
from starlette.responses import Response

from editgate.errors import UsageError
from editgate.loop import review as reviewing
from editgate.store import Outcome, Review, figures
from editgate.web.render import as_text, go_to
from editgate.web.request import PageRequest, looking_up


def listing(request: PageRequest) -> Response:
    store = request.site.store
    queue = request.choice("state", ("waiting", "settled"), "waiting") == "waiting"
    page = request.page(figures.count_reviews(store, queue))
    lines = figures.review_lines(store, queue, page.offset, page.size)
    return request.render("reviews.html", lines=lines, page=page, queue=queue)


def show(request: PageRequest) -> Response:
    task, review = _found(request)
    attempt = next(a for a in task.attempts if a.number == review.attempt)
    return request.render("review.html", task=task, review=review, attempt=attempt)


def whole_diff(request: PageRequest) -> Response:
    return as_text(_found(request)[1].change.diff())


def approve(request: PageRequest) -> Response:
    if not (digest := request.text("digest")):
        raise UsageError("An approval has to name the diff that was seen.")
    settled = reviewing.approve(
        request.site.gate,
        request.text("review"),
        override=bool(request.text("override")),
        digest=digest,
        person=request.person,
        note=request.text("note").strip(),
    )
    return go_to(f"/reviews/{settled.review.id}", done="settled")


def reject(request: PageRequest) -> Response:
    name, note = request.text("review"), request.text("note").strip()
    settled = reviewing.reject(request.site.gate, name, person=request.person, note=note)
    return go_to(f"/reviews/{settled.review.id}", done="settled")


def _found(request: PageRequest) -> tuple[Outcome, Review]:
    with looking_up():
        task, review = reviewing.find(request.site.gate, request.text("review"))
    if review is None:
        raise HTTPException(404, f"The task {task.id} has no such review.")
    return task, review

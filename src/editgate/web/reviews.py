"""The review pages. Approving and rejecting are done by `loop.review`."""

from collections.abc import Callable
from functools import partial

from starlette.exceptions import HTTPException
from starlette.responses import Response

from editgate.errors import UsageError
from editgate.loop import review as reviewing
from editgate.loop.review import Settled
from editgate.redact import redact
from editgate.store import Outcome, Review, figures
from editgate.store.records import ReviewState
from editgate.web.render import as_text, go_to
from editgate.web.request import PageRequest, is_blank, looking_up


def listing(request: PageRequest) -> Response:
    store = request.site.store
    queue = request.choice("state", ("waiting", "settled"), "waiting") == "waiting"
    page = request.page(figures.count_reviews(store, queue))
    lines = figures.review_lines(store, queue, page.offset, page.size)
    return request.render("reviews.html", lines=lines, page=page, queue=queue)


def show(request: PageRequest) -> Response:
    task, review = _found(request)
    if review is None:
        return go_to(f"/tasks/{task.id}")
    return request.render(
        "review.html",
        task=task,
        review=review,
        attempt=next(a for a in task.attempts if a.number == review.attempt),
        on_disk=reviewing.on_disk(request.site.gate.repo, task, review.kept),
    )


def whole_diff(request: PageRequest) -> Response:
    task, review = _found(request)
    if review is None:
        raise HTTPException(404, f"The task {task.id} has no such review.")
    return as_text(review.change.diff())


def approve(request: PageRequest) -> Response:
    override, note = bool(request.text("override")), request.text("note").strip()
    if not (digest := request.text("digest")):
        raise UsageError("An approval has to name the diff that was seen.")
    if override and is_blank(note):
        raise UsageError("An override needs a reason. Say why the change should land.")
    act = partial(reviewing.approve, override=override, digest=digest, note=note)
    return _decide(request, "approved", act)


def reject(request: PageRequest) -> Response:
    undoing = {"yes": True, "no": False}.get(request.text("undo"))
    note = request.text("note").strip()
    return _decide(request, "rejected", partial(reviewing.reject, note=note, undoing=undoing))


def _decide(request: PageRequest, state: ReviewState, act: Callable[..., Settled]) -> Response:
    """A decision that stands already, as after a double click, is no failure."""
    gate, done = request.site.gate, "settled"
    try:
        review = act(gate, request.text("review"), person=request.person).review
    except UsageError:
        task, found = _found(request)
        again = reviewing.sent_back(gate, task, request.text("digest"))
        if found and found.state == state:
            said = request.person or reviewing.whoami(), redact(request.text("note").strip())
            review, done = found, done if (found.person, found.note) == said else "already"
        elif again and state == "approved":
            review = again
        elif found and found.person:
            raise UsageError(f"{found.person} had {found.state} this change already.") from None
        else:
            raise
    return go_to(f"/reviews/{review.id}", done=done)


def _found(request: PageRequest) -> tuple[Outcome, Review | None]:
    with looking_up():
        return reviewing.find(request.site.gate, request.text("review"))

"""Cases: look at candidates, and approve, tag or archive them."""

from collections import Counter
from pathlib import Path
from typing import get_args

from starlette.exceptions import HTTPException
from starlette.responses import Response

from editgate.cases import Case, CaseStatus, sets
from editgate.cases.record import lesson_of
from editgate.errors import ConflictError, UsageError
from editgate.web.eval_sets import LEARNED, cases_of, find_sets, taken_over
from editgate.web.render import go_to
from editgate.web.request import PageRequest, looking_up

STATUSES: tuple[CaseStatus, ...] = get_args(CaseStatus)


def listing(request: PageRequest) -> Response:
    known = find_sets(request.site)
    name = request.text("set") or next(iter(known), "")
    trouble = ""
    try:
        cases = cases_of(_path(known, name)) if name else []
    except UsageError as error:
        cases, trouble = [], str(error)
    if name == LEARNED:
        moved = taken_over(known)
        cases = [moved[case.id][1] if case.id in moved else case for case in cases]
    tag, text = request.text("tag"), request.text("q").strip().casefold()
    fitting = [
        case
        for case in cases
        if (not tag or tag in case.metadata.tags)
        and text in f"{case.id} {case.instruction}".casefold()
    ]
    counts = Counter(case.status for case in fitting)
    status = request.choice(
        "status", STATUSES, next((s for s in STATUSES if counts[s]), STATUSES[0])
    )
    shown = [case for case in fitting if case.status == status]
    page = request.page(len(shown))
    return request.render(
        "cases.html",
        sets=known,
        name=name,
        learned=name == LEARNED,
        trouble=trouble,
        status=status,
        counts={one: counts[one] for one in STATUSES},
        cases=page.of(shown),
        page=page,
        frozen=any(case.frozen for case in cases),
    )


def show(request: PageRequest) -> Response:
    name, path = _home(request)
    cases = cases_of(path)
    with looking_up():
        case = sets.find(cases, request.text("id"))
    at = cases.index(case)
    others = (one for one in (*cases[at + 1 :], *cases[:at]) if one.status == "candidate")
    return request.render(
        "case.html",
        name=name,
        learned=name == LEARNED,
        case=case,
        lesson=lesson_of(case),
        following=next(others, None),
    )


def set_status(request: PageRequest) -> Response:
    (name, path), status = _home(request), request.choice("to", STATUSES)

    def change(case: Case) -> Case:
        if case.digest != request.text("digest"):
            raise ConflictError(f"{case.id} has changed since it was shown. Look at it again.")
        if case.status not in (request.text("was"), status):
            now = "made a candidate" if case.status == "candidate" else case.status
            raise ConflictError(f"{case.id} was {now} while you looked at it, and stays so.")
        return case.model_copy(update={"status": status})

    (case,) = sets.update(path, [request.text("id")], change)
    if listed := request.text("status"):
        place = {key: request.text(key) for key in ("tag", "q", "page")}
        return go_to("/cases", set=request.text("set"), status=listed, **place, done=status)
    return go_to("/case", set=name, id=case.id, done=status)


def tag(request: PageRequest) -> Response:
    name, path = _home(request)
    add = [word for part in request.text("add").split(",") if (word := part.strip())]
    remove = [request.text("remove")] if request.text("remove") else []
    if not (add or remove):
        raise UsageError("Type a tag, or several with commas between them.")
    (case,) = sets.tag(path, [request.text("id")], add, remove)
    return go_to("/case", set=name, id=case.id, done="tagged")


def _home(request: PageRequest) -> tuple[str, Path]:
    """The set in which the requested case is kept."""
    known, name = find_sets(request.site), request.text("set")
    if name == LEARNED and (moved := taken_over(known).get(request.text("id"))):
        name = moved[0]
    return name, _path(known, name)


def _path(known: dict[str, Path], name: str) -> Path:
    if name not in known:
        raise HTTPException(404, f"There is no set {name!r} here. Start with --set FILE to add it.")
    return known[name]

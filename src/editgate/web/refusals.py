"""The page for a request that is refused: why, and where to go from here."""

from http import HTTPStatus

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from editgate.web.render import html, url

_LISTS = {
    "tasks": ("All tasks", "/tasks"),
    "reviews": ("The review queue", "/reviews"),
    **dict.fromkeys(("case", "cases"), ("All cases", "/cases")),
    **dict.fromkeys(("runs", "compare"), ("All runs", "/runs")),
}


def refused(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    phrase = HTTPStatus(error.status_code).phrase
    response = html(
        "problem.html",
        error.status_code,
        title="That was not done" if request.method == "POST" else phrase.capitalize(),
        message="There is no such page." if error.detail == "Not Found" else error.detail,
        note=getattr(request.state, "note", ""),
        ways=_ways_on(request),
    )
    response.headers.update(error.headers or {})
    return response


def _ways_on(request: Request) -> dict[str, str]:
    """Links by their labels, the nearest first."""
    section, *rest = request.scope["path"].removeprefix("/").split("/")
    came_from, ways = request.headers.get("referer", ""), {}
    if request.method == "POST" and section in _LISTS and rest:
        # An action's address is that of its page, and one word more.
        page = "/".join(["", section, *rest[:-1], *(["answer"] if rest[-1] == "grade" else [])])
        ways["Back to the page, as it is now"] = url(page, **request.query_params)
    elif came_from.startswith(str(request.base_url)) and "/sign-in" not in came_from:
        ways["Go back"] = came_from
    if section in _LISTS:
        ways.update([_LISTS[section]])
    return ways | {"Go to the overview": "/"}

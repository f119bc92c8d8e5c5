"""The routes, and what every request and response goes through."""

import hmac
from collections.abc import Callable, Iterable
from pathlib import Path

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from editgate.errors import ConflictError, EditgateError, UsageError
from editgate.gate import Gate
from editgate.server.access import Access
from editgate.web import cases, overview, reviews, runs, tasks
from editgate.web.refusals import refused
from editgate.web.request import DashboardSite, PageRequest, read_form
from editgate.web.sign_in import SignIn

Handler = Callable[[PageRequest], Response]

PAGES: dict[str, Handler] = {
    "/": overview.show,
    "/tasks": tasks.listing,
    "/tasks/{task}": tasks.show,
    "/tasks/{task}/{attempt:int}.diff": tasks.whole_diff,
    "/reviews": reviews.listing,
    "/reviews/{review}.diff": reviews.whole_diff,
    "/reviews/{review}": reviews.show,
    "/cases": cases.listing,
    "/case": cases.show,
    "/runs": runs.listing,
    "/runs/{run}": runs.show,
    "/runs/{run}/answer": runs.answer,
    "/compare": runs.comparison,
}
ACTIONS: dict[str, Handler] = {
    "/reviews/{review}/approve": reviews.approve,
    "/reviews/{review}/reject": reviews.reject,
    "/tasks/{task}/undo": tasks.undo,
    "/case/status": cases.set_status,
    "/case/tags": cases.tag,
    "/runs/{run}/grade": runs.grade,
}
_STATIC: list[str | tuple[str, str]] = [
    ("editgate.web", "static"),
    ("editgate.evals", "templates/static"),
]
HEADERS = {
    "content-security-policy": (
        "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; "
        "base-uri 'none'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    # With no-referrer, a browser would send our own forms with the origin `null`.
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


def dashboard(
    gate: Gate, *, sets: Iterable[Path] = (), token: str | None = None, hosts: Iterable[str] = ()
) -> ASGIApp:
    """The ASGI app for one repository. Without a token, it answers only this machine."""
    site = DashboardSite.of(gate, sets, signs_in=token is not None)
    routes = [
        *(_route(site, "GET", path, handler) for path, handler in PAGES.items()),
        *(_route(site, "POST", path, handler) for path, handler in ACTIONS.items()),
        Route("/healthz", lambda _: PlainTextResponse("ok")),
        Mount("/static", StaticFiles(packages=_STATIC)),
    ]
    app = Starlette(routes=routes, exception_handlers={HTTPException: refused})
    if token is None:
        return _hardened(Access(app, hosts=hosts, pages=True))
    sign_in = SignIn(token, gate.repo.state / "sign-ins")
    app.router.routes += sign_in.routes
    return _hardened(sign_in.before(Access(app, token=token, hosts=hosts, pages=True)))


def _route(site: DashboardSite, method: str, path: str, handler: Handler) -> Route:
    async def endpoint(request: Request) -> Response:
        form = await read_form(request) if method == "POST" else {}
        request.state.note = form.get("note", "")  # a refusal hands it back
        # `Access` goes by headers that an old browser may not send. This holds without them.
        given = form.get("form_key", "").encode()
        if method == "POST" and not hmac.compare_digest(given, site.form_key.encode()):
            raise HTTPException(403, "The dashboard has restarted since that page was loaded.")
        return await run_in_threadpool(_handled, handler, PageRequest(site, request, form))

    return Route(path, endpoint, methods=[method])


def _handled(handler: Handler, request: PageRequest) -> Response:
    try:
        return handler(request)
    except (EditgateError, OSError) as error:
        known = {UsageError: 400, ConflictError: 409}
        status = next((code for kind, code in known.items() if isinstance(error, kind)), 503)
        raise HTTPException(status, str(error)) from None


def _hardened(app: ASGIApp) -> ASGIApp:
    async def hardened(scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        await app(scope, receive, with_headers)

    return hardened

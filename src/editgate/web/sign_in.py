"""Browser sign-in: the token is typed once, and a cookie replaces it.

So it is never in an address or the history. Cookies go to every port of a host, so the cookie
is a signature and not the token, which opens the proxy too.
"""

import hmac
import re
import time

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from editgate.server.access import TOKEN_HEADER
from editgate.web.render import html, url
from editgate.web.request import read_form

LIFETIME = 14 * 86400
_OPEN = ("/sign-in", "/healthz", "/static/style.css", "/static/icon.svg")
_OWN_PAGE = re.compile(r"/(?![/\\])[!-~]*")
_MOST_NAME = 60


class SignIn:
    def __init__(self, token: str) -> None:
        self._token = token.encode()
        # One name a token, so that two dashboards on one host do not sign each other out.
        self._cookie = f"editgate-{self._signature('name')[:8]}"
        self.routes = [
            Route("/sign-in", self._sign_in, methods=["GET", "POST"]),
            Route("/sign-out", self._sign_out, methods=["POST"]),
        ]

    def before(self, access: ASGIApp) -> ASGIApp:
        """Middleware that adds the token to signed-in requests, and to the sign-in page's own."""

        async def app(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["type"] != "http" or TOKEN_HEADER in (request := Request(scope)).headers:
                return await access(scope, receive, send)
            person = self._person(request.cookies.get(self._cookie, ""))
            if person is None and scope["path"] not in _OPEN:
                wanted = f"{scope['path']}?{scope['query_string'].decode('latin-1')}".rstrip("?")
                onward = url("/sign-in", then=wanted if scope["method"] == "GET" else "")
                return await RedirectResponse(onward, 303)(scope, receive, send)
            headers = [*scope["headers"], (TOKEN_HEADER.encode(), self._token)]
            return await access({**scope, "headers": headers, "user": person}, receive, send)

        return app

    async def _sign_in(self, request: Request) -> Response:
        then = request.query_params.get("then", "")
        if request.method != "POST":
            return html("sign_in.html", then=then, name="", wrong=False)
        form = await read_form(request)
        name = " ".join(form.get("name", "").split())[:_MOST_NAME]
        if not hmac.compare_digest(form.get("token", "").strip().encode(), self._token):
            return html("sign_in.html", 401, then=then, name=name, wrong=True)
        claim = f"{name.encode().hex()}.{int(time.time()) + LIFETIME}"
        response = RedirectResponse(then if _OWN_PAGE.fullmatch(then) else "/", 303)
        secure = request.headers.get("origin", "").startswith("https:")
        cookie = f"{claim}.{self._signature(claim)}"
        response.set_cookie(self._cookie, cookie, LIFETIME, secure=secure, httponly=True)
        return response

    async def _sign_out(self, _: Request) -> Response:
        response = RedirectResponse("/sign-in", 303)
        response.delete_cookie(self._cookie)
        return response

    def _person(self, cookie: str) -> str | None:
        claim, _, signature = cookie.rpartition(".")
        if not hmac.compare_digest(signature.encode(), self._signature(claim).encode()):
            return None
        name, _, until = claim.partition(".")
        return bytes.fromhex(name).decode() if int(until) > time.time() else None

    def _signature(self, claim: str) -> str:
        return hmac.new(self._token, f"dashboard {claim}".encode(), "sha256").hexdigest()

"""Browser sign-in: the token is typed once, and a cookie replaces it.

So it is never in an address or the history. Cookies go to every port of a host, so the cookie
is not the token, which opens the proxy too. It names a file, which signing out removes.
"""

import hmac
import re
import secrets
import time
from contextlib import suppress
from pathlib import Path

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from editgate.files import write_whole
from editgate.server.access import TOKEN_HEADER
from editgate.web.render import html, url
from editgate.web.request import is_blank, read_form

LIFETIME = 14 * 86400
_OPEN = re.compile(r"/(sign-in|sign-out|healthz|static/\w+\.\w+)")
_OWN_PAGE = re.compile(r"/(?![/\\])[!-~]*")
_MOST_NAME = 60
_AS_IT_WAS = 307  # a redirect that sends the form again


class SignIn:
    def __init__(self, token: str, folder: Path) -> None:
        self._token, self._folder = token.encode(), folder
        # A name of its own, so that two dashboards on one host do not sign each other out.
        self._cookie = f"editgate-{self._file(str(folder)).name[:8]}"
        self.routes = [
            Route("/sign-in", self._sign_in, methods=["GET", "POST"]),
            Route("/sign-out", self._sign_out, methods=["POST"]),
        ]

    def before(self, access: ASGIApp) -> ASGIApp:
        """Middleware that adds the token to signed-in requests, and to the sign-in page's own."""

        async def app(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["type"] != "http" or TOKEN_HEADER in (request := Request(scope)).headers:
                return await access(scope, receive, send)
            person = self._person(self._file_of(request))
            if person is None and not _OPEN.fullmatch(scope["path"]):
                wanted = f"{scope['path']}?{scope['query_string'].decode('latin-1')}".rstrip("?")
                status = _AS_IT_WAS if scope["method"] == "POST" else 303
                onward = RedirectResponse(url("/sign-in", then=wanted), status)
                return await onward(scope, receive, send)
            headers = [*scope["headers"], (TOKEN_HEADER.encode(), self._token)]
            return await access({**scope, "headers": headers, "user": person}, receive, send)

        return app

    async def _sign_in(self, request: Request) -> Response:
        """A form that was sent after the sign-in had lapsed is carried along, and sent on."""
        then = request.query_params.get("then", "")
        form = await read_form(request) if request.method == "POST" else {}
        token, name = form.pop("token", None), " ".join(form.pop("name", "").split())[:_MOST_NAME]
        page = {"then": then, "name": name, "unsent": form}
        if token is None:
            return html("sign_in.html", 401 if request.method == "POST" else 200, wrong="", **page)
        if not hmac.compare_digest(token.strip().encode(), self._token):
            return html("sign_in.html", 401, wrong="That is not the token.", **page)
        if is_blank(name):
            return html("sign_in.html", 400, wrong="Give your name.", **page)
        for file in self._folder.glob("[!.]*"):
            if self._person(file) is None:
                file.unlink(missing_ok=True)
        write_whole(self._file(cookie := secrets.token_urlsafe()), name)
        onward = then if _OWN_PAGE.fullmatch(then) else "/"
        response = RedirectResponse(onward, _AS_IT_WAS if form else 303)
        secure = request.headers.get("origin", "").startswith("https:")
        response.set_cookie(self._cookie, cookie, LIFETIME, secure=secure, httponly=True)
        return response

    async def _sign_out(self, request: Request) -> Response:
        self._file_of(request).unlink(missing_ok=True)
        response = RedirectResponse("/sign-in", 303)
        response.delete_cookie(self._cookie)
        return response

    def _person(self, file: Path) -> str | None:
        with suppress(OSError):
            if file.stat().st_mtime + LIFETIME > time.time():
                return file.read_bytes().decode(errors="replace")
        return None

    def _file_of(self, request: Request) -> Path:
        return self._file(request.cookies.get(self._cookie, ""))

    def _file(self, cookie: str) -> Path:
        """Its name does not give the cookie away, and none can be made without the token."""
        return self._folder / hmac.new(self._token, cookie.encode(), "sha256").hexdigest()

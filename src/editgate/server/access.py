"""Who may talk to one of editgate's servers. The proxy and the dashboard both stand behind this."""

import hmac
import ipaddress
import re
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import unquote

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from editgate.errors import UsageError

TOKEN_VARIABLE = "EDITGATE_TOKEN"
TOKEN_HEADER = "x-editgate-token"

_TOKEN = re.compile(r"[A-Za-z0-9_.~-]{16,256}")
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([^\s:/@\[\]]+))(?::\d+)?")


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host == "localhost"


def refusal(status: int, message: str, kind: str = "invalid_request_error") -> JSONResponse:
    """An error in a shape that both providers' SDKs read."""
    error = {"type": kind, "message": f"editgate: {message}"}
    return JSONResponse({"type": "error", "error": error}, status)


def route_path(scope: Scope) -> str:
    """The path below the place where the app is mounted, still percent-encoded."""
    raw: str = (scope.get("raw_path") or scope["path"].encode()).decode("latin-1")
    root = scope.get("root_path", "").rstrip("/")
    parts, depth = raw.split("/"), root.count("/")
    if depth and unquote("/".join(parts[: depth + 1])) == root:
        return "/" + "/".join(parts[depth + 1 :])
    return raw


class Access:
    """ASGI middleware that turns away other machines, web pages and rebound host names.

    Without a token only loopback clients get in. With one, each request carries it, as the
    header `x-editgate-token` or the path prefix `/token/TOKEN`, which joins `root_path`.
    `pages` is for an app that people open in a browser: it lets in that app's own origin.
    """

    def __init__(
        self,
        app: ASGIApp,
        *,
        token: str | None = None,
        hosts: Iterable[str] = (),
        pages: bool = False,
    ) -> None:
        if token is not None and not _TOKEN.fullmatch(token):
            raise UsageError("A token is 16 to 256 letters, digits or any of - _ . ~")
        self._app = app
        self._token = token
        self._hosts = {_host_name(host) or host for host in hosts}
        self._pages = pages

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        if problem := self._why_refused(scope, headers):
            return await refusal(403, problem, "permission_error")(scope, receive, send)
        if self._token and (path := route_path(scope)) != "/healthz":
            given = headers.get(TOKEN_HEADER, "")
            if path.startswith("/token/"):
                given = path.split("/")[2]
                scope = {**scope, "root_path": f"{scope.get('root_path', '')}/token/{given}"}
            if not hmac.compare_digest(given.encode(), self._token.encode()):
                problem = f"Send the token as {TOKEN_HEADER}, or start the path with /token/TOKEN."
                return await refusal(401, problem, "authentication_error")(scope, receive, send)
        return await self._app(scope, receive, send)

    def _why_refused(self, scope: Scope, headers: Headers) -> str | None:
        client = scope.get("client")
        if not self._token and client and not is_loopback(client[0]):
            return "Without a token, only this machine may connect."
        host = headers.get("host", "").lower()
        name = _host_name(host)
        # Rebinding needs a name, so a bare address is safe wherever a token is asked for.
        if not (is_loopback(name) or name in self._hosts or (self._token and _address(name))):
            return "This Host is not allowed. Name it with --allow-host."
        origin, site = headers.get("origin"), headers.get("sec-fetch-site", "none")
        if self._pages:
            own = origin in (None, f"http://{host}", f"https://{host}")
            followed_link = scope.get("method") == "GET" and (
                headers.get("sec-fetch-dest") == "document"
            )
            allowed = own and (site in ("none", "same-origin") or followed_link)
        else:
            allowed = origin is None and site == "none"
        return None if allowed else "Requests from other web pages are refused."


def _host_name(host: str) -> str:
    match = _HOST.fullmatch(host.lower())
    return (match[1] or match[2]) if match else ""


@lru_cache(maxsize=64)
def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address

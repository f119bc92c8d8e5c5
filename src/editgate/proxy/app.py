"""The proxy as an ASGI app: it picks the repository and the API, and what to do with a request."""

import asyncio
import re
import time
from collections.abc import Coroutine, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote

import httpx2
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from editgate.errors import UsageError
from editgate.gate import Gate
from editgate.policy import Policy
from editgate.proxy.attempts import Attempts
from editgate.proxy.client import Client, relay
from editgate.proxy.conversation import Conversation
from editgate.proxy.dialects.events import Json, dump, parse
from editgate.proxy.exchange import Exchange
from editgate.proxy.project import Project
from editgate.proxy.routes import Endpoint, route_of, unreadable
from editgate.proxy.shadow import Shadow
from editgate.proxy.telemetry import Metrics, request_span
from editgate.proxy.upstream import (
    Forward,
    TooLarge,
    Upstreams,
    decompress,
    end_to_end,
    gather,
)
from editgate.server.access import Access, refusal, route_path

ANTHROPIC_URL = "https://api.anthropic.com"
OPENAI_URL = "https://api.openai.com"

_DEFAULT = "default"
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]*")
_CLIENT_LEFT = 499  # as nginx counts it


class _Refused(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Proxy:
    """An ASGI app that stands between agents and their model's API.

    `repo` is served at the root, and each of `repos` under `/repos/NAME`. `policy`, `python` and
    `timeout` are as for `Gate`; `token` and `hosts` say who may connect. When it is mounted in
    another app, enter it with `async with` in that app's lifespan.
    """

    def __init__(
        self,
        repo: str | Path | None = ".",
        *,
        repos: Mapping[str, str | Path] | None = None,
        policy: Policy | str | Path | None = None,
        python: str | Path | None = None,
        timeout: float | None = None,
        anthropic_url: str = ANTHROPIC_URL,
        openai_url: str = OPENAI_URL,
        token: str | None = None,
        hosts: Iterable[str] = (),
    ) -> None:
        folders = dict(repos or {})
        if bad := [name for name in folders if name == _DEFAULT or not _NAME.fullmatch(name)]:
            raise UsageError(f"A repository cannot be named {bad[0]!r}. Use letters and digits.")
        if repo is not None:
            folders[_DEFAULT] = repo
        if not folders:
            raise UsageError("The proxy needs a repository.")
        self._access = Access(self._serve, token=token, hosts=hosts)
        self._upstreams = Upstreams(anthropic=anthropic_url, openai=openai_url)
        self._metrics = Metrics()
        self._projects: dict[str, Project] = {}
        with ExitStack() as gates:
            for name, folder in folders.items():
                gate = Gate(folder, policy=policy, python=python, timeout=timeout)
                self._projects[name] = Project(name, gates.enter_context(gate), self._metrics)
            self._gates = gates.pop_all()

    async def __aenter__(self) -> Self:
        for project in self._projects.values():
            project.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(*(project.close() for project in self._projects.values()))
        await self._upstreams.close()
        await asyncio.to_thread(self._gates.close)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            return await self._access(scope, receive, send)
        await receive()
        async with self:
            await send({"type": "lifespan.startup.complete"})
            await receive()
        return await send({"type": "lifespan.shutdown.complete"})

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = route_path(scope)
        headers = {key.decode("latin-1"): text.decode("latin-1") for key, text in scope["headers"]}
        if path == "/healthz":
            return await JSONResponse({"status": "ok"})(scope, receive, send)
        if path == "/metrics":
            page = Response(generate_latest(self._metrics.registry), media_type=CONTENT_TYPE_LATEST)
            return await page(scope, receive, send)
        try:
            if headers.get("upgrade", "").lower() == "websocket":
                raise _Refused(426, "WebSockets are not gated. Use HTTP.")  # Codex falls back
            project, path = self._locate(path)
            body = await _body(Request(scope, receive), project.settings.max_body)
            await self._handle(scope, headers, project, path, body, Client(receive, send))
        except _Refused as refused:
            await refusal(refused.status, str(refused))(scope, receive, send)
        except TooLarge as error:
            await refusal(413, str(error), "request_too_large")(scope, receive, send)
        except ClientDisconnect:
            pass
        return None

    def _locate(self, path: str) -> tuple[Project, str]:
        if not path.startswith("/") or {".", ".."} & set(unquote(path).split("/")):
            raise _Refused(400, "The request's target must be a plain path.")
        name = _DEFAULT
        if path.startswith("/repos/"):
            name, _, rest = path.removeprefix("/repos/").partition("/")
            path = f"/{rest}"
        if name not in self._projects:
            known = ", ".join(f"/repos/{name}" for name in self._projects)
            raise _Refused(404, f"No repository is served here. End the base URL with: {known}")
        return self._projects[name], path

    async def _handle(
        self,
        scope: Scope,
        headers: Mapping[str, str],
        project: Project,
        path: str,
        body: bytes,
        client: Client,
    ) -> None:
        route = route_of(scope["method"], path)
        dialect, gated = route.dialect, route.gated
        request = await _parsed(route, project, headers, body)
        if what := unreadable(route, request or {}):
            if refused := project.cannot_read(f"{what} ({scope['method']} {path[:200]})"):
                raise _Refused(400, refused)
            # The first of several choices can still be checked.
            gated = gated and "n" in (request or {})
        forward = self._forward(scope, headers, route, path, body)
        readable = dialect and request is not None
        conversation = (
            Conversation(route, request or {}, headers, project.memory) if readable else None
        )

        api = dialect.name if dialect and gated else "other"
        metrics, started = self._metrics, time.monotonic()
        with request_span(headers, project.name, api) as span, metrics.active.track_inprogress():
            done = await client.run_while_connected(
                self._work(project, conversation, gated, forward, client)
            )
            status = client.status if done and client.status else _CLIENT_LEFT
            span.set_attribute("http.response.status_code", status)
        metrics.requests.labels(project.name, api, status).inc()
        metrics.request_seconds.labels(project.name, api).observe(time.monotonic() - started)

    def _forward(
        self, scope: Scope, headers: Mapping[str, str], route: Endpoint, path: str, body: bytes
    ) -> Forward:
        provider = route.dialect.provider if route.dialect else _provider(headers, path)
        query = scope["query_string"]
        try:
            target = path.encode("ascii") + (b"?" + query if query else b"")
            url = self._upstreams.url(provider, target)
        except (httpx2.InvalidURL, UnicodeError):
            raise _Refused(400, "The request's target is no valid URL.") from None
        forward = Forward(scope["method"], url, end_to_end(scope["headers"]), body)
        cloud = route.cloud or ("AWS" if forward.signed else "Azure" * ("api-key" in headers))
        if cloud and f"https://{url.host}" in (ANTHROPIC_URL, OPENAI_URL):
            raise _Refused(  # its credentials must not reach anyone else
                400,
                f"This request is for {cloud}. Give the proxy that address as --{provider}-url.",
            )
        if forward.signed:  # over the host's name too
            return forward.with_header(b"host", headers.get("host", "").encode("latin-1"))
        return forward

    def _work(
        self,
        project: Project,
        conversation: Conversation | None,
        gated: bool,
        forward: Forward,
        client: Client,
    ) -> Coroutine[Any, Any, None]:
        shadow = project.policy.mode == "shadow"
        if conversation and gated and shadow:
            return Shadow(project, conversation).run(self._upstreams, forward, client)
        if conversation and gated:
            attempts = Attempts(self._upstreams, forward, client, conversation, project.settings)
            return Exchange(project, conversation, attempts).run()
        if conversation and not shadow and conversation.restored is not conversation.body:
            forward = forward.with_body(dump(conversation.restored))
        return relay(self._upstreams, forward, client)


def _provider(headers: Mapping[str, str], path: str) -> str:
    """Whose API an unknown path belongs to. A key must not reach the other one."""
    anthropic = (
        any(name in headers for name in ("anthropic-version", "anthropic-beta", "x-api-key"))
        or "sk-ant-" in headers.get("authorization", "")
        or headers.get("user-agent", "").lower().startswith(("claude", "anthropic"))
        or path.startswith(("/model/", "/inference-profiles", "/foundation-models"))  # Bedrock's
    )
    return "anthropic" if anthropic else "openai"


async def _body(request: Request, limit: int) -> bytes:
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > limit:
        raise TooLarge(limit)
    return await gather(request.stream(), bytearray(), limit)


async def _parsed(
    route: Endpoint, project: Project, headers: Mapping[str, str], body: bytes
) -> Json | None:
    """A request's JSON, if it matters. Only shadow mode can do without a gated one's."""
    if route.known and not route.dialect:
        return None
    encoding = headers.get("content-encoding", "")
    try:
        request = parse(await decompress(body, encoding, project.settings.max_body))
    except httpx2.DecodingError:
        request = None
    if request is not None or not route.dialect or project.policy.mode == "shadow":
        return request
    raise _Refused(400, "The body must be a JSON object, plain or as gzip, deflate or zstd.")

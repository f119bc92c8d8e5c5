"""Who gets in, where requests may go, and what operators see."""

import asyncio
import gzip
from contextlib import asynccontextmanager

import httpx2
import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Mount
from support.proxy import BROKEN, GOOD, Rig, body, edit
from support.repos import PROJECT, cli, new_repo

from editgate.proxy import Proxy, telemetry
from editgate.server.access import Access, route_path
from editgate.server.listener import Server
from editgate.testing import ModelServer

TOKEN = "a-token-for-these-tests"
ELSEWHERE = "192.0.2.1"  # only ever a label in a request that stays in this process


def visit(path="/x", headers=None, client="127.0.0.1", method="GET", **settings):
    async def app(scope, receive, send):
        await PlainTextResponse(route_path(scope))(scope, receive, send)

    async def run():
        transport = httpx2.ASGITransport(Access(app, **settings), client=(client, 1))
        async with httpx2.AsyncClient(transport=transport, base_url="http://localhost:1") as http:
            return await http.request(method, path, headers=headers)

    return asyncio.run(run())


@pytest.mark.parametrize(
    ("status", "visitor"),
    [
        (200, {}),
        (200, {"headers": {"host": "[::1]:80"}, "client": "::ffff:127.0.0.1"}),
        (403, {"client": ELSEWHERE}),
        (403, {"headers": {"host": "rebound.invalid"}}),
        (403, {"headers": {"host": "localhost.rebound.invalid"}}),
        (403, {"headers": {"host": "x@localhost"}}),
        (200, {"headers": {"host": "Gate.invalid:9"}, "hosts": ["gate.invalid"]}),
        (403, {"headers": {"origin": "http://localhost:1"}}),
        (403, {"headers": {"origin": "null"}}),
        (403, {"headers": {"sec-fetch-site": "cross-site"}}),
        (200, {"headers": {"origin": "http://localhost:1"}, "pages": True}),
        (403, {"headers": {"origin": "http://localhost:2"}, "pages": True}),
        (403, {"headers": {"sec-fetch-site": "same-site"}, "pages": True, "method": "POST"}),
        (401, {"token": TOKEN}),
        (401, {"token": TOKEN, "path": "/token/é/x"}),
        (200, {"token": TOKEN, "path": "/healthz"}),
        (200, {"token": TOKEN, "headers": {"x-editgate-token": TOKEN}, "client": ELSEWHERE}),
        (200, {"token": TOKEN, "headers": {"x-editgate-token": TOKEN, "host": ELSEWHERE}}),
        (403, {"token": TOKEN, "headers": {"x-editgate-token": TOKEN, "host": "other.invalid"}}),
    ],
)
def test_who_gets_in(status, visitor):
    assert visit(**visitor).status_code == status


def test_several_repositories_behind_a_token(tmp_path):
    other = new_repo(tmp_path / "other", {"stats.py": PROJECT["stats.py"], "only.py": "x = 1\n"})
    with Rig(tmp_path, repos={"other": other}, token=TOKEN) as rig:
        rig.model.script(edit("x =", "x = 1", "only.py"), "I cannot.")
        assert rig.post().status_code == 401 and not rig.model.requests

        rig.url += f"/token/{TOKEN}/repos/nobody"
        assert rig.post().status_code == 404
        rig.url = rig.url.replace("nobody", "other")
        assert rig.agent().work().text == "I cannot."

        assert {request.path for request in rig.model.requests} == {"/v1/messages"}
        assert not rig.outcomes() and "rejected" in cli("log", "--repo", other).stdout


def test_mounted_in_another_app_with_an_upstream_for_each_provider(repo, rig):
    with ModelServer(edit(BROKEN), "I cannot.") as anthropic:
        urls = {"anthropic_url": f"{anthropic.url}/api", "openai_url": rig.model.url}
        proxy = Proxy(repo, policy=rig.policy, **urls)

        @asynccontextmanager
        async def lifespan(_):
            async with proxy:
                yield

        with Server().running(Starlette(routes=[Mount("/gate", proxy)], lifespan=lifespan)) as url:
            assert "I cannot." in rig.http.post(f"{url}/gate/v1/messages", json=body()).text
            rig.http.get(f"{url}/gate/v1/models", headers={"x-api-key": "k"})
            rig.http.get(f"{url}/gate/v1/models", headers={"authorization": "Bearer k"})

    assert [request.path for request in anthropic.others] == ["/api/v1/models"]
    assert [request.path for request in rig.model.others] == ["/v1/models"]


@pytest.mark.parametrize(
    ("status", "request_"),
    [
        (413, {"content": b" " * 2001}),
        (413, {"content": iter([b" " * 1500] * 2)}),
        (413, {"content": gzip.compress(b" " * 10**6), "headers": {"content-encoding": "gzip"}}),
        (400, {"content": b"{}", "headers": {"content-encoding": "gzip"}}),
        (400, {"content": b"[" * 1999}),
        (400, {"content": b"\xff"}),
        (400, {"extensions": {"target": b"/v1/%2e%2e/x"}}),
        (426, {"headers": {"upgrade": "websocket", "connection": "upgrade"}}),
    ],
)
def test_what_is_refused_never_goes_upstream(rigs, status, request_):
    rig = rigs("max_body: 2000")

    response = rig.http.post(f"{rig.url}/v1/responses", **request_)

    assert response.status_code == status and response.json()["error"]["message"]
    assert not rig.model.requests and not rig.model.others


def test_a_reply_that_is_too_large_to_hold(rigs):
    rig = rigs("max_body: 2000")
    rig.model.script("x" * 3000)

    assert "max_body" in rig.post().json()["error"]["message"]


@pytest.mark.parametrize("api", ["messages", "chat", "responses"])
def test_odd_requests_are_for_upstream_to_refuse(rigs, api):
    rig = rigs()
    rig.model.script(edit(BROKEN), edit(GOOD))
    rig.post()  # so that there are hidden turns to look for
    odd = [
        7,
        None,
        {"role": [], "type": {}},
        {"role": "assistant", "content": [7], "tool_calls": 1},
    ]

    for history in (odd, "text", {"a": 1}):
        rig.model.script(default="Hi.")
        response = rig.post(api, messages=history, input=history, tools=odd, system=odd)
        assert response.content == rig.model.requests[0].sent


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--host", "not-loopback.invalid"], "needs a token"),
        (["--add-repo", "nameless"], "NAME=DIR"),
        (["--add-repo", "a/b=."], "cannot be named"),
        (["--openai-url", "127.0.0.1:1"], "must be a URL"),
        (["--repo", "/"], "repository"),
    ],
)
def test_bad_usage(rig, args, message, monkeypatch):
    monkeypatch.delenv("EDITGATE_TOKEN", raising=False)
    upstreams = ["--anthropic-url", rig.model.url, "--openai-url", rig.model.url]

    result = cli("proxy", "--repo", rig.repo, "--port", 0, *upstreams, *args)

    assert result.exit_code == 2 and message in result.stderr


def test_a_port_that_is_taken(rig):
    upstreams = ["--anthropic-url", rig.model.url, "--openai-url", rig.model.url]

    result = cli("proxy", "--repo", rig.repo, "--port", rig.url.rpartition(":")[2], *upstreams)

    assert result.exit_code == 2 and "Cannot listen" in result.stderr


def test_spans_join_the_callers_trace(rig, monkeypatch):
    provider, spans = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    monkeypatch.setattr(telemetry, "_tracer", provider.get_tracer("tests"))
    rig.model.script(edit(BROKEN), edit(GOOD))

    rig.post(headers={"traceparent": f"00-{7:032x}-{9:016x}-01"})
    rig.restart()  # waits for the request's own span to end

    found = spans.get_finished_spans()
    assert [span.name for span in found] == ["chat small", "editgate.check"] * 2 + [
        "editgate.proxy"
    ]
    assert {span.context.trace_id for span in found} == {7}
    assert found[0].attributes["gen_ai.usage.output_tokens"] == 20
    assert found[0].attributes["gen_ai.usage.cache_write.input_tokens"] == 0
    assert found[1].attributes["gen_ai.evaluation.score.label"] == "rejected"

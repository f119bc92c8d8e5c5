"""What the proxy does not act on reaches the other side as it was, faults included."""

import gzip
import json
import threading

import anthropic
import httpx2
import openai
import pytest
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route
from support.proxy import BROKEN, GOOD, PATHS, WIRES, Rig, body, edit, steps, thinking
from support.repos import PROJECT

from editgate.proxy.answer import read_answer
from editgate.proxy.dialects import DIALECTS
from editgate.server.listener import Server
from editgate.testing import HttpError, Say

pytestmark = pytest.mark.slow

wires = pytest.mark.parametrize(("api", "stream"), WIRES)
apis = pytest.mark.parametrize("api", PATHS)
API_ERRORS = (anthropic.APIError, openai.APIError)


@wires
def test_unknown_fields_headers_and_events_pass(rig, api, stream):
    novel = {"extra": {"novel": 1}, "extra_events": [{"type": "novel.event"}]}
    rig.model.script(thinking(edit(GOOD), text="a\u2028é", headers={"x-novel": "up"}, **novel))
    sent = json.dumps(body(api, stream, novel=[1.10]), indent=3).encode()
    headers = {"x-novel": "down", "x-editgate-session": "s"}

    response = rig.http.post(f"{rig.url}{PATHS[api]}?beta=a%2Fb", content=sent, headers=headers)

    (request,) = rig.model.requests
    assert (request.raw, request.path) == (sent, f"{PATHS[api]}?beta=a%2Fb")
    assert request.headers["x-novel"] == "down" and "x-editgate-session" not in request.headers
    assert response.content == request.sent and response.headers["x-novel"] == "up"


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [("GET", "/v1/models?limit=1", 200), ("DELETE", "/v1/a%2Fb", 404), ("HEAD", "/", 404)],
)
def test_unknown_paths_pass(rig, method, path, status):
    response = rig.http.request(method, rig.url + path)

    (request,) = rig.model.others
    assert (request.method, request.path, response.status_code) == (method, path, status)
    assert response.content == (b"" if method == "HEAD" else request.sent)


@wires
def test_a_429_keeps_its_headers(rig, api, stream):
    rig.model.script(HttpError(429, "Slow down", retry_after=7))

    with pytest.raises((anthropic.RateLimitError, openai.RateLimitError)) as raised:
        rig.agent(api, stream).work()

    assert raised.value.response.headers["retry-after"] == "7" and "Slow down" in str(raised.value)
    assert len(rig.model.requests) == 1


@wires
def test_outages_of_a_hidden_attempt_cost_no_attempt(rig, api, stream):
    cut = Say(calls=[edit(GOOD)], drop_after=-1)
    rig.model.script(edit(BROKEN), cut, HttpError(429, retry_after=0.01), edit(GOOD))

    rig.agent(api, stream).say("Fix it.")

    assert GOOD in rig.stats
    assert steps(*rig.outcomes()) == [("edit", "rejected"), ("edit", "accepted")]


def test_a_wait_beyond_the_deadline_is_left_to_the_client(rig):
    rig.model.script(edit(BROKEN), HttpError(429, retry_after=3600))

    response = rig.post(stream=True)

    assert (response.status_code, response.headers["retry-after"]) == (429, "3600")


@apis
def test_an_error_after_heartbeats_becomes_an_event(rigs, api):
    rig = rigs("heartbeat: 10ms")
    rig.model.script(Say(calls=[edit(BROKEN)], pause=0.1), HttpError(400, "Prompt too long"))

    with pytest.raises(API_ERRORS, match="Prompt too long"):
        rig.agent(api, stream=True).work()


@wires
@pytest.mark.parametrize("fault", ["drop_after", "error_after"])
def test_a_failed_reply_delivers_no_part_of_its_edit(rig, api, stream, fault):
    rig.model.script(default=Say(calls=[edit(BROKEN)], **{fault: -1}))

    # The OpenAI SDK answers the Responses API's own error event with a RuntimeError.
    with pytest.raises((*API_ERRORS, RuntimeError)):
        rig.agent(api, stream).work()

    assert "stats.py" not in rig.post(api, stream).text
    assert rig.stats == PROJECT["stats.py"] and not rig.outcomes()


@apis
def test_the_client_tries_again_after_a_stream_that_ends_early(rig, api):
    rig.model.script(Say(calls=[edit(BROKEN)], end_after=4), "Whole.")

    assert rig.agent(api, stream=True, retries=1).work().text == "Whole."


@wires
def test_malformed_data_reaches_the_client_as_it_came(rig, api, stream):
    rig.model.script(default=Say("Hello there.", garble_after=2))

    assert rig.post(api, stream).content == rig.model.requests[0].sent
    with pytest.raises((ValueError, *API_ERRORS)):
        rig.agent(api, stream).work()


@apis
def test_a_malformed_event_does_not_smuggle_an_edit(rig, api):
    rig.model.script(Say(calls=[edit(BROKEN)], garble_after=-1), edit(GOOD))

    rig.agent(api, stream=True).say("Fix it.")

    assert GOOD in rig.stats


@wires
def test_a_reply_cut_at_the_token_limit_is_recorded_as_unchecked(rig, api, stream):
    rig.model.script(Say(calls=[edit(GOOD)], cut_off=True))

    assert rig.post(api, stream).content == rig.model.requests[0].sent
    assert [attempt.verdict.unchecked for attempt in rig.outcomes()[0].attempts] == [True]


@pytest.mark.parametrize(
    ("api", "beat"),
    [("messages", "event: ping"), ("chat", ": held"), ("responses", "event: response.in_progress")],
)
def test_heartbeats_suit_the_api(rigs, api, beat):
    rig, go_on = rigs("heartbeat: 10ms"), threading.Event()
    rig.model.script(edit(BROKEN), Say("I cannot.", wait=go_on))
    lines = []

    with rig.http.stream("POST", rig.url + PATHS[api], json=body(api, True)) as response:
        for line in response.iter_lines():
            lines.append(line)
            if sum(line.startswith(beat) for line in lines) == 3:
                go_on.set()

    assert "I cannot." in "".join(lines) and "stats.py" not in "".join(lines)
    if api == "responses":
        events = [json.loads(line[5:]) for line in lines if line.startswith("data:")]
        assert [event["sequence_number"] for event in events] == list(range(len(events)))
        assert [event["type"] for event in events].count("response.created") == 1
        assert len({event["response"]["id"] for event in events if "response" in event}) == 1


@apis
def test_the_sdks_read_a_stream_that_had_heartbeats(rigs, api):
    rig = rigs("heartbeat: 10ms")
    rig.model.script(Say(calls=[edit(BROKEN)], pause=0.1), thinking(edit(GOOD)))

    rig.agent(api, stream=True).say("Fix it.")

    assert GOOD in rig.stats


def test_a_compressed_request_is_gated_too(rig):
    rig.model.script(edit(BROKEN), "I cannot.")
    packed = gzip.compress(json.dumps(body()).encode())
    headers = {"content-encoding": "gzip", "accept-encoding": "br, gzip", "idempotency-key": "k"}

    response = rig.http.post(f"{rig.url}/v1/messages", content=packed, headers=headers)

    first, retry = rig.model.requests
    assert first.raw == packed and first.headers["accept-encoding"] == "gzip"
    assert not {"content-encoding", "idempotency-key"} & set(retry.headers)
    assert response.json()["content"][0]["text"] == "I cannot."


@pytest.mark.parametrize("mode", ["enforce", "shadow"])
def test_a_compressed_reply_is_gated_too(tmp_path, mode):
    call = {"type": "tool_use", "id": "1", "name": "Edit", "input": edit(BROKEN).input}
    packed = gzip.compress(json.dumps({"content": [call], "stop_reason": "tool_use"}).encode())
    answer = Response(packed, headers={"content-encoding": "gzip"})
    upstream = Starlette(routes=[Route("/v1/messages", answer, methods=["POST"])])

    with (
        Server().running(upstream) as url,
        Rig(tmp_path, more=f"mode: {mode}", anthropic_url=url) as rig,
    ):
        (block,) = rig.post().json()["content"]
        rig.stop()

        assert block == call if mode == "shadow" else "withheld" in block["text"]
        assert steps(*rig.outcomes())[0] == ("edit", "rejected")


def test_half_a_surrogate_pair_survives_a_retry(rig):
    rig.model.script(edit(BROKEN), "I cannot.")

    rig.http.post(f"{rig.url}/v1/messages", content=json.dumps(body(prompt="Cut \ud83d")))

    assert rig.model.requests[1].messages[0]["content"] == "Cut \ud83d"


def test_an_upstream_that_is_down_gives_a_502(rigs):
    rig = rigs("keep: 1d")
    rig.model.close()

    for response in rig.post(), rig.http.get(f"{rig.url}/v1/models"):
        assert response.status_code == 502 and "upstream" in response.json()["error"]["message"]


@pytest.mark.parametrize("dialect", DIALECTS, ids=lambda dialect: dialect.name)
def test_any_line_ending_reads_the_same_and_no_damage_raises(rig, dialect):
    rig.model.script(thinking(edit(GOOD), text="Here."))
    raw = rig.post(dialect.name, stream=True).content
    response = httpx2.Response(200, headers={"content-type": "text/event-stream"})
    clean = read_answer(dialect, response, raw)

    assert clean.reply.calls[0].input == edit(GOOD).input and clean.reply.text == "Here."
    for ending in (b"\r\n", b"\r"):
        saved = b"\xef\xbb\xbf" + raw.replace(b"\n", ending)
        assert read_answer(dialect, response, saved).reply == clean.reply
    assert read_answer(dialect, response, dialect.stream(clean.body, {})).turn == clean.turn

    events = raw.split(b"\n\n")
    for at, event in enumerate(events):
        name, _, data = event.partition(b"data: ")
        for damaged in _damaged(json.loads(data)) if data.startswith(b"{") else ():
            mended = [
                *events[:at],
                name + b"data: " + json.dumps(damaged).encode(),
                *events[at + 1 :],
            ]
            answer = read_answer(dialect, response, b"\n\n".join(mended))
            assert answer.failed or answer.raw == b"\n\n".join(mended)


def _damaged(value):
    """The value with one part, at any depth, replaced by one of another type."""
    yield from (None, 7, [[]])
    if isinstance(value, dict):
        yield from (value | {key: new} for key in value for new in _damaged(value[key]))
    elif isinstance(value, list) and value:
        yield from ([new, *value[1:]] for new in _damaged(value[0]))

"""The scripted server, held against both real SDKs."""

import copy
import json
import sys
import threading
from importlib import import_module

import anthropic
import httpx2
import openai
import pytest

from editgate.agents import Call, read_reply
from editgate.testing import HttpError, ModelServer, Say, ToolCall
from editgate.testing.messages import BINDING_BETA

HELLO = [{"role": "user", "content": "Hello"}]
INPUT = {"path": "a.py", "text": "caf\u00e9 \u2028" * 20}
APIS = ["messages", "chat", "responses"]


@pytest.fixture(scope="module")
def server():
    with ModelServer() as running:
        yield running


@pytest.fixture(scope="module")
def ask(server):
    claude = anthropic.Anthropic(base_url=server.url, api_key="dummy", max_retries=0)
    gpt = openai.OpenAI(base_url=server.openai_url, api_key="dummy", max_retries=0)

    def ask(api, stream=False, messages=HELLO, **more):
        resource, given = {
            "messages": (claude.messages, {"messages": messages, "max_tokens": 99}),
            "chat": (gpt.chat.completions, {"messages": messages}),
            "responses": (gpt.responses, {"input": messages}),
        }[api]
        if not stream:
            return resource.create(model="m", **given, **more)
        if api == "chat":
            more["stream_options"] = {"include_usage": True}
        with resource.stream(model="m", **given, **more) as events:
            kind = {"messages": "message", "chat": "completion", "responses": "response"}[api]
            return getattr(events, f"get_final_{kind}")()

    return ask


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", APIS)
def test_the_sdks_read_what_was_scripted(server, ask, api, stream):
    call = ToolCall("write", INPUT, id="one")
    server.script(Say("Here it is. " * 5, [call], thinking="Hm.", cached_tokens=40))
    reply = read_reply(ask(api, stream), priced=False)
    assert (reply.text, reply.calls) == ("Here it is. " * 5, (Call("write", INPUT, "one"),))
    assert (reply.usage.input, reply.usage.cache_read, reply.usage.output) == (100, 40, 20)
    assert not reply.cut_off
    (request,) = server.requests
    assert (request.api, request.stream, request.last_text) == (api, stream, "Hello")


@pytest.mark.parametrize("api", APIS)
def test_a_cut_at_the_token_limit_is_reported(server, ask, api):
    server.script(Say(calls=[ToolCall("write", INPUT)], cut_off=True))
    assert read_reply(ask(api), priced=False).cut_off


@pytest.mark.parametrize("api", APIS)
def test_errors_keep_retry_after(server, ask, api):
    server.script(HttpError(429, retry_after=7))
    with pytest.raises((anthropic.RateLimitError, openai.RateLimitError)) as caught:
        ask(api)
    assert caught.value.response.headers["retry-after"] == "7"


@pytest.mark.parametrize("fault", ["drop_after", "garble_after", "error_after"])
@pytest.mark.parametrize("api", APIS)
def test_a_broken_stream_fails_in_the_sdk(server, ask, api, fault):
    server.script(Say("word " * 30, **{fault: 3}))
    failures = (anthropic.APIError, openai.APIError, httpx2.HTTPError, ValueError, RuntimeError)
    with pytest.raises(failures):
        ask(api, stream=True)
    assert server.requests[0].status == 200


@pytest.mark.parametrize("api", APIS)
def test_every_call_needs_a_result(server, ask, api):
    server.script(ToolCall("write", INPUT), "unused")
    ask(api)
    said = server.requests[0].response
    turn = {
        "messages": lambda: [{"role": "assistant", "content": said["content"]}],
        "chat": lambda: [said["choices"][0]["message"]],
        "responses": lambda: said["output"],
    }[api]()
    with pytest.raises((anthropic.BadRequestError, openai.BadRequestError)):
        ask(api, messages=[*HELLO, *turn, *HELLO])
    assert (len(server.refused), server.remaining) == (1, 1)


@pytest.fixture
def history(server, ask):
    """Three turns with thinking, and a fourth question."""
    server.script(default=Say("Yes.", thinking="Hm."))
    messages = copy.deepcopy(HELLO)
    for _ in range(3):
        ask("messages", messages=messages)
        said = server.requests[-1].response["content"]
        messages += [{"role": "assistant", "content": said}, {"role": "user", "content": "More"}]
    return messages


@pytest.mark.parametrize("turns", [[], [1], [5], [1, 3], [1, 3, 5]])
def test_thinking_may_go_from_either_end(server, ask, history, turns):
    for turn in turns:
        del history[turn]["content"][0]
    history[0]["content"] = [{"type": "text", "text": "Hello", "cache_control": {"type": "x"}}]
    assert ask("messages", messages=history).content[1].text == "Yes."


@pytest.mark.parametrize("harm", ["middle", "hidden turn", "system", "text"])
def test_thinking_is_bound_to_the_conversation(ask, history, harm):
    if harm == "middle":
        del history[3]["content"][0]
    elif harm == "hidden turn":
        del history[1:3]
    elif harm == "text":
        history[1]["content"][0]["thinking"] = "Other."
    with pytest.raises(anthropic.BadRequestError, match="signature"):
        ask("messages", messages=history, **({"system": "New"} if harm == "system" else {}))


def test_drop_block_lets_a_mismatch_through(server, ask, history):
    del history[1:3]
    thinking = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
    beta = {"anthropic-beta": BINDING_BETA}
    ask("messages", messages=history, thinking=thinking, extra_headers=beta)
    assert len(server.requests[-1].response["input_transformations"]) == 2


def test_a_client_that_hangs_up_is_noticed(server):
    body = {"model": "m", "messages": HELLO, "stream": True}
    server.script(Say("Never.", pause=threading.Event()))
    with httpx2.stream("POST", f"{server.openai_url}/chat/completions", json=body, timeout=30):
        assert not server.requests[0].done.is_set()
    assert server.requests[0].disconnected.wait(30)


@pytest.mark.parametrize("encoding", ["gzip", "zstd"])
def test_a_compressed_request_is_read(encoding):
    home = "compression" if sys.version_info >= (3, 14) else "backports"
    codec = import_module("gzip" if encoding == "gzip" else f"{home}.zstd")
    body = codec.compress(json.dumps({"model": "m", "input": "Hi"}).encode())
    headers = {"content-encoding": encoding, "authorization": "Bearer dummy"}
    with ModelServer("Hello") as own:
        answer = httpx2.post(f"{own.openai_url}/responses", content=body, headers=headers)
    assert read_reply(answer.json()).text == "Hello"

"""Every route that may bring a reply is gated or refused. The clouds' own clients are used."""

import anthropic
import httpx2
import openai
import pytest
from support.proxy import (
    BROKEN,
    GOOD,
    PATHS,
    Chatter,
    Claude,
    Rig,
    body,
    edit,
    steps,
    text_edit,
    thinking,
)
from support.repos import PROJECT

from editgate.proxy.answer import read_answer
from editgate.proxy.dialects.chat import Chat
from editgate.proxy.dialects.events import event
from editgate.testing import HttpError, Say, ToolCall

pytestmark = pytest.mark.slow

streams = pytest.mark.parametrize("stream", [False, True])


class Vertex(Claude):
    @property
    def client(self):
        options = {k: v for k, v in self.options.items() if k != "api_key"}
        place = {"region": "global", "project_id": "p", "access_token": "dummy"}
        return anthropic.AnthropicVertex(base_url=f"{self.rig.url}/v1", **place, **options)


class Bedrock(Claude):
    @property
    def client(self):
        return anthropic.AnthropicBedrock(base_url=self.rig.url, aws_region="x", **self.options)


class SignedBedrock(Claude):
    @property
    def client(self):
        options = {k: v for k, v in self.options.items() if k != "api_key"}
        keys = {"aws_access_key": "dummy", "aws_secret_key": "dummy", "aws_region": "us-east-1"}
        return anthropic.AnthropicBedrock(base_url=self.rig.url, **keys, **options)


class Foundry(Claude):
    @property
    def client(self):
        return anthropic.AnthropicFoundry(base_url=f"{self.rig.url}/anthropic", **self.options)


class Azure(Chatter):
    @property
    def client(self):
        return openai.AzureOpenAI(azure_endpoint=self.rig.url, api_version="1", **self.options)


@streams
@pytest.mark.parametrize("cloud", [Vertex, Bedrock, Foundry, Azure])
def test_a_clouds_route_is_gated(rig, cloud, stream):
    rig.model.script(thinking(edit(BROKEN)), thinking(edit(GOOD)), "Done.")

    assert cloud(rig, stream).work().text == "Done."

    (outcome,) = rig.outcomes()
    assert GOOD in rig.stats and outcome.model.endswith(":small")
    assert steps(outcome) == [("edit", "rejected"), ("edit", "accepted"), ("finish", "accepted")]


def test_bedrocks_stream_carries_heartbeats_and_errors(rigs):
    rig = rigs("heartbeat: 10ms")
    slow = Say(calls=[edit(BROKEN)], pause=0.1)
    rig.model.script(slow, edit(GOOD), slow, HttpError(400, "Too long"))
    agent = Bedrock(rig, stream=True)

    assert agent.say("Fix it.").calls and GOOD in rig.stats
    with pytest.raises(anthropic.APIError, match="Too long"):
        agent.step()


@pytest.mark.parametrize("fault", ["error_after", "end_after"])
def test_a_failed_bedrock_stream_delivers_no_edit(rig, fault):
    rig.model.script(Say(calls=[edit(GOOD)], **{fault: -1}))

    with pytest.raises(anthropic.APIError):
        Bedrock(rig, stream=True).work()


@streams
def test_a_signed_request_goes_up_once_and_as_it_was_signed(rig, stream):
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    rig.model.script(edit(BROKEN))

    heard = SignedBedrock(rig, stream).work()

    assert "withheld" in heard.text and "is signed" in heard.text and not heard.calls
    (got,) = rig.model.requests
    _, names, signature = (
        part.partition("=")[2] for part in got.headers["authorization"].split(",")
    )
    signed = {name: got.headers[name] for name in names.split(";")}
    again = AWSRequest("POST", rig.model.url + got.path, signed, got.raw)
    again.context["timestamp"] = got.headers["x-amz-date"]
    auth = SigV4Auth(Credentials("dummy", "dummy"), "bedrock", "us-east-1")
    text = auth.string_to_sign(again, auth.canonical_request(again))
    assert auth.signature(text, again) == signature


def test_a_clouds_credentials_never_go_to_the_models_maker(tmp_path, monkeypatch):
    with Rig(tmp_path) as rig:
        # The scripted model stands in for the maker's own address.
        monkeypatch.setattr("editgate.proxy.app.ANTHROPIC_URL", "https://127.0.0.1")
        for cloud in (Vertex, Bedrock, Azure):
            with pytest.raises((anthropic.APIError, openai.APIError), match=r"--\w+-url"):
                cloud(rig, stream=False).work()
        assert not rig.model.requests


UNREADABLE = [
    ("POST", "/v1/completions", {"prompt": "Fix it"}),
    ("POST", "/v1beta/models/gemini:streamGenerateContent", {"contents": []}),
    ("POST", "/v1/projects/p/locations/l/publishers/mistralai/models/m:predict", {}),
    ("POST", "/model/anthropic.claude/converse", {"messages": []}),
    ("POST", "/model/amazon.nova/invoke", {"messages": []}),
    ("POST", "/api/chat", {}),
    ("POST", "/v2/not-yet-invented", {"model": "m"}),
    ("POST", "/v1/messages/batches", {"requests": []}),
    ("POST", "/v1/responses", body("responses", background=True)),
    ("POST", "/v1/chat/completions", body("chat", n=2)),
    ("GET", "/v1/responses/resp_1?stream=true", None),
    ("GET", "/v1/threads/t/messages", None),
    ("GET", "/v1/messages/batches/b/results", None),
]


@pytest.mark.parametrize(("method", "path", "sent"), UNREADABLE)
def test_what_cannot_be_read_follows_on_error(rigs, method, path, sent):
    for policy, relayed in [("", False), ("on_error: allow", True), ("mode: shadow", True)]:
        rig = rigs(more=policy)
        rig.model.script("Hello.")
        unchecked = rig.metric("editgate_replies_total", result="unchecked", api="other")

        response = rig.http.request(method, rig.url + path, json=sent)

        assert bool(rig.model.requests + rig.model.others) == relayed
        assert (response.status_code == 400 and "`on_error: allow`" in response.text) != relayed
        after = rig.metric("editgate_replies_total", result="unchecked", api="other")
        assert after - unchecked == relayed


@pytest.mark.parametrize(
    "path",
    [
        "/v1/embeddings",
        "/v1/responses/resp_1/cancel",
        "/model/amazon.titan-embed-text/invoke",
        "/model/anthropic.claude/count-tokens",
        "/v1/projects/p/locations/l/publishers/anthropic/models/count-tokens:rawPredict",
    ],
)
def test_what_brings_no_reply_passes(rig, path):
    rig.http.post(rig.url + path, json=body())

    assert len(rig.model.others + rig.model.requests) == 1


def test_a_background_response_can_be_fetched_where_that_is_allowed(rigs):
    rig = rigs(more="on_error: allow")
    rig.model.script("Hello.")
    responses = rig.agent("responses").client.responses

    queued = responses.create(model="small", input="Hi", background=True)

    assert (queued.status, responses.retrieve(queued.id).output_text) == ("queued", "Hello.")


def test_an_answer_in_an_unknown_form_is_refused(rig):
    rig.model.script(Say(calls=[edit(BROKEN)], headers={"content-type": "application/x-ndjson"}))

    response = rig.post("chat", stream=True)

    assert response.status_code == 400 and "stats.py" not in response.text


@pytest.mark.parametrize("api", PATHS)
@pytest.mark.parametrize("unfinished", [{"cut_off": True}, {"stop": "a_new_word"}])
def test_the_whole_first_edit_of_an_unfinished_reply_is_not_delivered(rig, api, unfinished):
    half = [edit(GOOD), ToolCall("Write", {"file_path": "b.py", "content": "b = 1\n"})]
    rig.model.script(Say(calls=half, **unfinished), "I cannot.")

    rig.agent(api, stream=True).work()

    assert rig.stats == PROJECT["stats.py"] and "The reply " in rig.model.requests[1].last_text


@streams
def test_a_failure_inside_a_200_is_an_outage(rig, stream):
    rig.model.script(Say(text_edit(GOOD), stop="error"))

    assert rig.post("chat", stream).status_code == 502 and not rig.outcomes()


@streams
def test_the_quirks_of_compatible_servers(tmp_path, stream):
    quirks = [
        "calls-share-an-index",
        "content-is-a-list",
        "filter-chunks",
        "reasoning-must-go-back",
    ]
    with Rig(tmp_path, quirks=quirks) as rig:
        read = ToolCall("Read", {"file_path": "stats.py"})
        rig.model.script(thinking(edit(BROKEN), read, text="Here."), "I cannot.")

        got = rig.post("chat", stream)

        assert "I cannot." in got.text and "stats.py" not in got.text and not rig.model.refused


def test_streamed_calls_are_told_apart_however_they_are_numbered():

    def part(arguments, name=None, **more):
        return {"function": {"arguments": arguments} | ({"name": name} if name else {}), **more}

    for parts in [
        [part("{", "a", id="1", index=0), part("{}", "b", id="2", index=1), part("}", index=0)],
        [part("{", "a", id="1"), part("}"), part("{", "b", id="2"), part("}", id="2")],
        [part("{", "a", id="1", index=0), part("}", id="x", index=0), part("{}", "b", id="2")],
        [part("{}", "a", index=0), part("{}", "b", index=0)],
        [part("{", "a", id="1"), part("}", "a", id="1"), part("{}", "b", id="1")],
    ]:
        chunks = [{"choices": [{"delta": {"tool_calls": [one]}}]} for one in parts]
        raw = b"".join(map(event, chunks)) + b"data: [DONE]\n\n"
        response = httpx2.Response(200, headers={"content-type": "text/event-stream"})
        calls = read_answer(Chat(), response, raw).reply.calls
        assert [(call.name, call.input) for call in calls] == [("a", {}), ("b", {})]

import pickle
import time
from email.utils import formatdate

import pytest

from editgate.agents import AgentError, AgentSettings, Turn, Usage, open_agent, open_model, price
from editgate.agents.model import MOST_STEPS
from editgate.agents.outages import ServerError
from editgate.agents.tools import reason_to_give_up
from editgate.redact import find_secrets, redact, redact_bytes
from editgate.replies import Reply
from editgate.testing import HttpError, ModelServer, ToolCall


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running


def test_a_plain_answer_has_no_tools_and_no_temperature_on_anthropic(server):
    settings = AgentSettings("anthropic:m", server.url, system="Be brief.", temperature=0)
    server.script("Yes.")
    assert open_model(pickle.loads(pickle.dumps(settings))).complete("Well?").text == "Yes."
    body = server.requests[0].body
    assert (body["system"], body.keys() & {"tools", "temperature"}) == ("Be brief.", set())


def test_parameters_that_a_model_refuses_are_dropped(server):
    settings = AgentSettings("openai:m", server.openai_url, temperature=0, max_tokens=9)
    refusals = ["Unsupported value: 'temperature'", "Use 'max_completion_tokens' instead."]
    server.script(*(HttpError(400, text) for text in refusals), "Yes.")
    agent = open_model(settings)
    assert agent.complete("Well?").text == "Yes."
    assert server.requests[0].body["temperature"] == 0
    assert agent.api.sampling == {"max_completion_tokens": 9}


def test_another_bad_request_does_not_cost_the_model_its_tools(server):
    server.script(*[HttpError(400, "The prompt is too long.")] * 2, "Yes.")
    agent = open_agent(AgentSettings("openai:m", server.openai_url))
    with pytest.raises(AgentError, match="too long"):
        agent(Turn("Long"))
    agent(Turn("Short"))
    assert "search" in server.requests[-1].tools


def test_a_model_cannot_read_for_ever(server, tmp_path):
    server.script(default=ToolCall("read_file", {"path": "missing"}))
    agent = open_agent(AgentSettings("openai:m", server.openai_url))
    assert agent(Turn("Task", open_copy=lambda: tmp_path)).calls == ()
    assert len(server.requests) == MOST_STEPS
    assert "no more reads" in server.requests[-1].last_text


def test_a_wait_beyond_the_budget_is_not_begun(server):
    server.script(HttpError(429, retry_after=3600))
    with pytest.raises(AgentError, match="429"):
        open_agent(AgentSettings("openai:m", server.openai_url))(Turn("Task", seconds_left=60))


def test_retry_after_in_each_form():
    assert ServerError("", 429, {"retry-after-ms": "250", "retry-after": "1"}).retry_after == 0.25
    date = formatdate(time.time() + 1000, usegmt=True)
    assert 900 < ServerError("", 429, {"retry-after": date}).retry_after <= 1000
    assert ServerError("", 429, {"retry-after": "soon"}).retry_after is None


@pytest.mark.parametrize(
    ("line", "said"), [("sleep 600", "did not end"), ("head -c 21000000 /dev/zero", "printed more")]
)
def test_a_command_is_held_to_its_limits(tmp_path, line, said):
    agent = open_agent(AgentSettings(command=line, timeout=0.1 if "sleep" in line else 60))
    with pytest.raises(AgentError, match=said):
        agent(Turn("Task", open_copy=lambda: tmp_path))


def test_prices():
    assert price("a-local-model", Usage(10, 10)) is None
    assert price("claude-haiku-4-5", Usage()) is None
    assert price("anthropic:claude-haiku-4-5", Usage(100_000, 0, 50_000)) == pytest.approx(0.055)


@pytest.mark.parametrize(
    "text", ["a.py\n```\nGIVE UP: a line of the file\n```", "GIVE UP is not my way.\n```\nx\n```"]
)
def test_an_edit_is_not_mistaken_for_giving_up(text):
    assert reason_to_give_up(Reply(text)) is None


TAIL = "a1B2c3D4e5" * 4
PEM = "RSA PRIVATE KEY"
SECRETS = {
    "anthropic-key": f"sk-ant-api03-{TAIL}",
    "openai-key": f"sk-proj-{TAIL}",
    "aws-key": "AKIA" + "Q7" * 8,
    "github-token": f"ghp_{TAIL}",
    "slack-token": f"xoxb-{TAIL}",
    "private-key": f"-----BEGIN {PEM}-----\n{TAIL}\n{TAIL}\n-----END {PEM}-----",
    "url-password": f"postgresql://app:{TAIL}@db/x",
    "bearer-token": f"Authorization: Bearer {TAIL}",
    "assigned-secret": f'DB_PASSWORD = "{TAIL}"',
}


@pytest.mark.parametrize("kind", SECRETS)
def test_secrets_are_found_and_removed(kind):
    text = f"first\n({SECRETS[kind]})\nlast"
    assert [(secret.kind, secret.line) for secret in find_secrets(text)] == [(kind, 2)]
    clean = redact(text)
    assert TAIL not in clean and clean.endswith(")\nlast") and redact(clean) == clean


@pytest.mark.parametrize(
    "text",
    [
        "return compute_total(order)",
        f"task-{TAIL}",
        "postgresql://user:${PASSWORD}@db",
        "postgresql://postgres:postgres@localhost",
        'token = "a_plain_identifier_name"',
        'api_key = "sk-ant-xxxxxxxxxxxxxxxxxxxxxxxx"',
        f"commit {'ab12' * 10}",
    ],
)
def test_ordinary_code_is_left_alone(text):
    assert redact(text) == text


def test_the_processs_own_keys_go_whatever_their_shape(monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "quite-ordinary-words")
    assert redact_bytes(b"\xff quite-ordinary-words\r\n") == b"\xff [redacted:SOME_API_KEY]\r\n"

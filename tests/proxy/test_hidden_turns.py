"""Upstream sees one history that only grows, although the client never saw parts of it."""

import json
import shutil
from itertools import pairwise

import pytest
from support.proxy import BROKEN, GOOD, KEY, WRONG, Rig, edit, shell, steps, thinking

from editgate.proxy.memory import DeliveredReply, Memory
from editgate.testing import Say, ToolCall

pytestmark = pytest.mark.slow


def forget(rig):
    rig.stop()
    shutil.rmtree(rig.repo / ".git/editgate/proxy")
    rig.restart()


@pytest.mark.parametrize(
    ("api", "options"),
    [("messages", {}), ("chat", {"named": True}), ("responses", {}), ("responses", {"chained": 1})],
)
def test_a_restart_loses_neither_turns_nor_the_base(rig, api, options):
    rig.model.script(
        thinking(edit(BROKEN)),
        thinking(edit(WRONG)),
        thinking(text="Done."),
        thinking(edit(GOOD, old=WRONG)),
        thinking(text="Done."),
    )
    agent = rig.agent(api, stream=True, **options)

    agent.say("Fix it.")
    rig.restart()
    agent.step()
    rig.restart()
    agent.step()

    (outcome,) = rig.outcomes()
    assert outcome.status == "accepted" and ("finish", "rejected") in steps(outcome)
    sent = [request.messages for request in rig.model.requests]
    if not options.get("chained"):
        assert [len(messages) for messages in sent] == sorted({len(messages) for messages in sent})
        assert all(new[: len(old)] == old for old, new in pairwise(sent))


def test_lost_turns_cost_only_the_thinking(rigs):
    rig = rigs()
    rig.model.script(thinking(edit(BROKEN)), thinking(edit(GOOD)), thinking(shell("ls")), "Done.")
    agent = rig.agent(named=True, extra_headers={"anthropic-beta": "other"})
    agent.say("Fix it.")
    forget(rig)

    agent.step()
    assert agent.step().text == "Done."

    # The one refusal also shows that this server holds thinking to its history.
    assert [request.status for request in rig.model.requests] == [200, 200, 400, 200, 200]
    assert rig.model.requests[-1].headers["anthropic-beta"].startswith("other,thinking-binding")


def test_turns_before_a_reply_of_text_belong_to_that_reply_alone(rig):
    rig.model.script(thinking(edit(BROKEN)), default=thinking(text="No."))
    agent, other = rig.agent(), rig.agent()

    agent.work("One.")
    other.work("Two.")
    other.say("Sure?")
    assert "editgate stopped" not in rig.model.requests[-1].text

    agent.say("Sure?")
    agent.say("Really?")
    assert rig.model.requests[-1].text.count("editgate stopped") == 1


def test_call_ids_that_repeat_do_not_mix_conversations(rig):
    numbered = ToolCall("Bash", {"command": "ls"}, id="call_0")
    rig.model.script(edit(BROKEN), numbered, numbered, "Done.", "Done.")
    agent, other = rig.agent("chat"), rig.agent("chat")

    agent.say("One.")
    other.work("Two.")
    agent.step()

    assert ["editgate stopped" in r.text for r in rig.model.requests[-2:]] == [False, True]


def test_a_client_may_strip_its_old_thinking(rig):
    rig.model.script(*map(thinking, [edit(BROKEN), edit(GOOD), shell("ls")]), "Done.")
    agent = rig.agent()
    agent.say("Fix it."), agent.step()
    agent.history[1]["content"] = agent.history[1]["content"][1:]

    assert agent.step().text == "Done."
    assert "editgate stopped" in rig.model.requests[-1].text


def test_token_counts_include_hidden_turns(rig):
    rig.model.script(edit(BROKEN), edit(GOOD))
    rig.agent().say("Fix it.")
    first, retry = rig.model.requests
    history = [*first.messages, {"role": "assistant", "content": retry.response["content"]}]

    response = rig.http.post(f"{rig.url}/v1/messages/count_tokens", json={"messages": history})

    assert response.json()["input_tokens"] and "editgate stopped" in rig.model.others[0].text


def test_a_chain_goes_on_from_a_withheld_reply(rigs):
    rig = rigs(more="retry: {attempts: 1}")
    rig.model.script("Hello.", edit(BROKEN), "Sorry.")
    agent = rig.agent("responses", chained=True)
    hello = agent.say("Hello.")

    assert "withheld" in agent.say("Fix it.").text
    assert agent.say("Well?").text == "Sorry."

    last = rig.model.requests[-1]
    assert last.body["previous_response_id"] == hello.raw.id
    assert "Fix it." in last.text and "withheld" in last.text


def test_one_response_id_serves_a_held_stream_and_the_next_request(rigs):
    rig = rigs("heartbeat: 10ms")
    rig.model.script(Say(calls=[edit(BROKEN)], pause=0.2), Say(calls=[edit(GOOD)], wait=0.05), "Hi")
    agent = rig.agent("responses", stream=True, chained=True)

    shown = agent.say("Fix it.").raw.id
    rig.restart()
    agent.step()

    rejected, accepted, later = rig.model.requests
    assert shown == rejected.response["id"]
    assert later.body["previous_response_id"] == accepted.response["id"]


def test_keys_are_neither_stored_nor_logged(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("EDITGATE_LOG", "debug")
    with Rig(tmp_path) as rig:
        rig.model.script(edit(BROKEN), edit(GOOD), "Done.")
        rig.agent().work()
        metrics = rig.http.get(f"{rig.url}/metrics").text

    assert all(KEY in json.dumps(request.headers) for request in rig.model.requests)
    stored = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert any(b"editgate stopped" in data for data in stored)
    assert not any(KEY.encode() in data for data in stored)
    logged = "".join(capfd.readouterr())
    assert "hidden_tokens=120" in logged and KEY not in logged + metrics


def test_memory_forgets_what_is_old_or_damaged(tmp_path):
    memo = DeliveredReply([{"role": "user", "content": "\ud800é"}], session="s")
    Memory(tmp_path, 100).put("key", memo)
    assert Memory(tmp_path, 100).get("key") == memo

    (file,) = tmp_path.iterdir()
    file.write_text('{"version": 1, "tur')
    assert Memory(tmp_path, 100).get("key") is None

    assert not Memory(tmp_path, -1) and not file.exists()


def test_memory_reads_its_first_format(tmp_path):
    stored = '{"version":1,"turns":[{"a":1}],"thinking":true,"session":"s","previous":null}'
    (tmp_path / "2c70e12b7a0646f92279f427c7b38e73.json").write_text(stored)

    assert Memory(tmp_path, 100).get("key") == DeliveredReply([{"a": 1}], True, "s")

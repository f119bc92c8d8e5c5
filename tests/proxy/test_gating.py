"""Edits are stopped, repaired and finished, on every wire."""

import pytest
from support.proxy import (
    BROKEN,
    GOOD,
    OLD,
    WIRES,
    WRONG,
    Rig,
    edit,
    shell,
    shell_edit,
    steps,
    text_edit,
    thinking,
)
from support.repos import PROJECT, cli

from editgate.errors import EditError
from editgate.gate import Gate
from editgate.testing import Say, ToolCall

pytestmark = pytest.mark.slow

wires = pytest.mark.parametrize(("api", "stream"), WIRES)
MARKER = shell("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT")
LADDER = """
retry: {attempts: 1}
escalate:
  - model: anthropic:big-claude
  - model: openai:big-gpt
  - person: {}
"""


@wires
def test_the_client_gets_only_what_passed(rig, api, stream):
    rig.model.script(
        thinking(edit(BROKEN), shell("touch ran"), input_tokens=700, output_tokens=70),
        thinking(edit(WRONG)),
        thinking(text="Done, I hope."),
        thinking(edit(GOOD, old=WRONG)),
        thinking(text="Done."),
    )
    hidden = rig.metric("editgate_tokens_total", attempt="hidden")
    agent = rig.agent(api, stream)

    assert agent.work().text == "Done."

    assert [len(heard.calls) for heard in agent.heard] == [1, 1, 0]
    assert GOOD in rig.stats and not (rig.repo / "ran").exists()
    _, second, _, fourth, last = rig.model.requests
    assert "stats.py:2" in second.last_text and "was not run" in second.last_text
    assert "mean is wrong" in fourth.last_text
    assert "stats.py:2" in last.text and "Done, I hope." in last.text
    usage = agent.heard[0].raw.usage
    assert (usage.prompt_tokens if api == "chat" else usage.input_tokens) == 100
    (outcome,) = rig.outcomes()
    assert (outcome.status, outcome.door) == ("accepted", "proxy")
    assert outcome.instruction == "Make mean() of nothing 0.0."
    assert [status for _, status in steps(outcome)].count("rejected") == 2
    assert outcome.spend.hidden_tokens == 770 + 120
    assert rig.metric("editgate_tokens_total", attempt="hidden") - hidden == 770 + 120


@wires
def test_an_edit_in_text_gets_the_finish_check(rig, api, stream):
    rig.model.script(text_edit(WRONG), text_edit(GOOD))

    assert rig.agent(api, stream, tools=()).work().text == text_edit(GOOD)

    assert "mean is wrong" in rig.model.requests[1].last_text
    assert steps(*rig.outcomes()) == [("finish", "rejected"), ("finish", "accepted")]
    assert rig.stats == PROJECT["stats.py"]  # the writing is the agent's


@wires
def test_when_attempts_run_out_the_edit_is_withheld(rigs, api, stream):
    rig = rigs(more="retry: {attempts: 2}")
    rig.model.script(thinking(edit(BROKEN)), thinking(edit(BROKEN)), thinking(text="Sorry."))
    agent = rig.agent(api, stream)

    heard = agent.work()

    assert not heard.calls and rig.stats == PROJECT["stats.py"]
    assert "withheld" in heard.text and "No attempts are left" in heard.text
    assert [outcome.status for outcome in rig.outcomes()] == ["rejected"]
    assert agent.say("What happened?").text == "Sorry."


def test_a_notice_holds_nothing_that_a_client_could_apply(rigs):
    rig = rigs(more="retry: {attempts: 2}")
    rig.model.script(default=text_edit(BROKEN))

    text = rig.agent("chat", tools=()).work().text

    with Gate(rig.repo) as gate, pytest.raises(EditError) as refusal:
        gate.read(text)
    assert refusal.value.code == "no-edit" and "len(xs) if" in text


@wires
def test_the_policy_can_deliver_a_rejected_edit(rigs, api, stream):
    rig = rigs("rejected: deliver", "retry: {attempts: 1}")
    rig.model.script(thinking(edit(BROKEN), text="Here."), thinking(text="Bye."))
    agent = rig.agent(api, stream)

    heard = agent.say("Fix it.")

    assert heard.text.startswith("Here.") and "delivered anyway" in heard.text
    assert BROKEN in rig.stats
    assert agent.step().text == "Bye."


def test_shell_edits_count_and_a_marker_ends_the_task(rig):
    rig.model.script(*map(thinking, [shell_edit(WRONG), MARKER, shell_edit(GOOD), MARKER]))
    agent = rig.agent(tools=("Bash",))

    agent.say("Fix it.")
    assert GOOD in agent.step().calls[0][2]["command"]
    assert agent.step().calls[0][2] == MARKER.input

    assert "mean is wrong" in rig.model.requests[2].last_text
    assert steps(*rig.outcomes()) == [("finish", "rejected"), ("finish", "accepted")]


def test_a_failed_agent_can_still_stop_by_its_marker(rigs):
    rig = rigs(more="retry: {attempts: 2}")
    rig.model.script(shell_edit(WRONG), MARKER, MARKER)
    agent = rig.agent(tools=("Bash",))

    agent.say("Fix it.")
    heard = agent.step()

    assert heard.calls[0][2] == MARKER.input and "rejected" in heard.text
    assert [outcome.status for outcome in rig.outcomes()] == ["rejected"]


def test_an_agent_whose_commands_are_text_ends_by_its_marker(rig):
    marker = MARKER.input["command"]
    rig.model.script("```bash\nsed ...\n```", f"```bash\n{marker}\n```", "```bash\nls\n```")
    agent = rig.agent("chat", tools=())

    agent.say(f"Fix it, then run `{marker}`.")
    (rig.repo / "stats.py").write_text(f"def mean(xs):\n{WRONG}\n")

    assert "ls" in agent.say("Exit code 0").text
    assert steps(*rig.outcomes()) == [("finish", "rejected")]


@pytest.mark.parametrize(("api", "model"), [("messages", "big-claude"), ("responses", "big-gpt")])
def test_escalation_stays_on_the_api_and_lasts_for_the_task(rigs, api, model):
    rig = rigs(more=LADDER)
    rig.model.script(edit(BROKEN), edit(GOOD), "Done.", "You are welcome.")
    agent = rig.agent(api)

    agent.work()
    agent.say("Thanks.")

    assert [request.model for request in rig.model.requests] == ["small", model, model, "small"]


def test_the_ladder_ends_with_a_person(rigs):
    rig = rigs(more=LADDER)
    rig.model.script(edit(BROKEN), edit(BROKEN))

    heard = rig.agent().work()

    assert "editgate review show" in heard.text and not heard.calls
    assert [outcome.status for outcome in rig.outcomes()] == ["review"]


def test_an_edit_that_cannot_be_read_is_left_to_the_finish_check(rig):
    rig.model.script(edit(GOOD, old="no such line"), shell_edit(GOOD), "Done.")

    agent = rig.agent()
    agent.work()

    (outcome,) = rig.outcomes()
    assert len(agent.heard) == 3 and outcome.status == "accepted", outcome.message
    assert [attempt.verdict.unchecked for attempt in outcome.attempts] == [True, False]


def test_calls_are_checked_together(rig):
    opening, closing = edit("    return (0"), edit(f"{OLD} + (0)", old="    return (0")
    rig.model.script(Say(calls=[opening, closing]))

    assert len(rig.agent().say("Go.").calls) == 2
    assert steps(*rig.outcomes()) == [("edit", "accepted")]


PATCH = f"@@\n-{OLD}\n+{BROKEN}\n"
ENVELOPE = f"*** Begin Patch\n*** Update File: stats.py\n{PATCH}*** End Patch"
OPERATION = {"operation": {"type": "update_file", "path": "stats.py", "diff": PATCH}}


@pytest.mark.parametrize(
    ("api", "call"),
    [
        ("chat", ToolCall("apply_patch", ENVELOPE)),
        ("responses", ToolCall("apply_patch", ENVELOPE)),
        ("responses", ToolCall("apply_patch", OPERATION, builtin=True)),
        ("responses", ToolCall("exec_command", {"cmd": f"apply_patch <<'E'\n{ENVELOPE}\nE"})),
    ],
)
def test_patches_in_their_many_calls(rig, api, call):
    rig.model.script(call, "I cannot.")

    response = rig.post(api, stream=True)

    assert "I cannot." in response.text and "Begin Patch" not in response.text
    assert [outcome.reason for outcome in rig.outcomes()] == ["gave-up"]


def test_a_request_with_state_upstream_is_not_repeated(rig):
    rig.model.script(edit(BROKEN))

    response = rig.post("responses", conversation="conv_1")

    (item,) = response.json()["output"]
    assert "withheld" in item["content"][0]["text"] and len(rig.model.requests) == 1


def test_turns_that_change_nothing_leave_no_trace(rig):
    code = "It would be:\n\n" + text_edit(BROKEN)
    rig.model.script(ToolCall("Read", {"file_path": "stats.py"}), shell("ls"), code)

    assert rig.agent().work("Explain mean.").text == code
    assert not rig.outcomes()


COMPACTION = {"x-codex-turn-metadata": '{"request_kind": "compaction"}'}


@pytest.mark.parametrize(
    ("prompt", "tools", "fresh", "headers"),
    [
        ("Write a commit message.", (), True, {}),
        ("Name this thread.", ("Edit",), True, {}),
        ("Write a detailed summary of the conversation so far.", ("Edit",), False, {}),
        ("Hand over.", (), False, {}),
        ("Hand over.", ("Edit",), False, COMPACTION),
        ("Carry on.", ("Edit",), False, {"x-claude-code-agent-id": "a1"}),
    ],
)
def test_side_calls_do_not_finish_a_task(rig, prompt, tools, fresh, headers):
    rig.model.script(shell_edit(WRONG), "Aside.", shell_edit(GOOD), "Done.")
    agent = rig.agent(named=True)
    agent.say("Fix it.")
    side = rig.agent(tools=tools)
    side.headers, side.history = agent.headers | headers, [] if fresh else list(agent.history)

    assert side.say(prompt).text == "Aside."

    agent.step(), agent.step()
    assert steps(*rig.outcomes()) == [("finish", "accepted")]


def test_code_in_a_side_call_is_no_edit(rig):
    rig.model.script("Hello.", text_edit(BROKEN))
    agent, side = rig.agent(named=True), rig.agent(tools=())
    side.headers = agent.headers
    agent.say("Hello.")

    assert side.say("What does this web page say?").text == text_edit(BROKEN)
    assert not rig.outcomes()


def test_what_an_agent_adds_to_a_tool_result_is_no_side_call(rig):
    rig.model.script(shell_edit(WRONG), "Done.", shell("ls"))
    agent = rig.agent()
    agent.say("Fix it.")
    reminder = {"type": "text", "text": "<system-reminder>A summary is due.</system-reminder>"}
    agent.history[-1]["content"].append(reminder)

    assert agent.step().calls
    assert steps(*rig.outcomes()) == [("finish", "rejected")]


@pytest.mark.parametrize("named", [False, True])
def test_a_new_message_starts_a_new_task(rig, named):
    rig.model.script(edit(GOOD), "Done.", edit(OLD, old=GOOD), "Undone.")
    agent = rig.agent(named=named)

    agent.work("First.")
    agent.work("Second.")

    found = [(outcome.instruction, outcome.status) for outcome in rig.outcomes()]
    assert found == [("First.", "accepted"), ("Second.", "accepted")]


@pytest.mark.parametrize(("on_error", "delivered"), [("block", False), ("allow", True)])
def test_a_check_that_cannot_run(tmp_path, on_error, delivered):
    policy = f"on_error: {on_error}\nproxy: {{warm: false}}\nchecks: [{{run: no-such-tool x}}]"
    with Rig(tmp_path, policy=policy) as rig:
        rig.model.script(text_edit(GOOD))

        text = rig.agent("chat", tools=()).work().text

        assert (text == text_edit(GOOD)) is delivered
        assert ("could not be checked" in text) is not delivered


def test_with_pytest_and_a_warm_start(tmp_path):
    with Rig(tmp_path, policy="version: 1") as rig:
        rig.model.script(edit(WRONG), "Done.", edit(GOOD, old=WRONG), "Really done.")

        assert rig.agent(stream=True).work().text == "Really done."

        assert "tests/test_stats.py::test_mean" in rig.model.requests[2].last_text
        assert "accepted" in cli("log", "--repo", rig.repo).stdout

import json
import subprocess
import sys

import pytest
from support.repos import PROJECT, cli, write

from editgate import Gate
from editgate.hooks.handler import handle

pytestmark = pytest.mark.slow

BODY = "sum(xs) / len(xs)"
WRONG = {"stats.py": "def mean(xs):\n    return 0\n"}
BROKEN = {"stats.py": "def mean(xs:\n"}
STATIC = "depth: {finish: static}\n"


class Agent:
    """Sends one session's events."""

    def __init__(self, gate):
        self.gate, self.root = gate, gate.repo.root

    def send(self, name, **more):
        event = {"hook_event_name": name, "session_id": "s", "cwd": str(self.root)} | more
        return handle(self.gate, event)

    def edit(self, new, name="PreToolUse", old=BODY, path="stats.py", **more):
        fields = {"file_path": path, "old_string": old, "new_string": new}
        return self.send(name, tool_name="Edit", tool_input=fields, **more)

    def log(self):
        return json.loads(cli("log", "--json", "--repo", self.root).stdout)


@pytest.fixture
def start(make_repo):
    gates = []

    def start(policy=STATIC, dirty=None, prompt=True):
        repo = make_repo(PROJECT | {"editgate.yaml": policy})
        write(repo, dirty or {})
        gates.append(Gate(repo))
        agent = Agent(gates[-1])
        if prompt:
            assert agent.send("UserPromptSubmit", prompt="Tidy mean()") == {}
        return agent

    yield start
    for gate in gates:
        gate.close()


def denial(answer):
    assert answer["hookSpecificOutput"]["permissionDecision"] == "deny"
    return answer["hookSpecificOutput"]["permissionDecisionReason"]


def test_a_turn_from_prompt_to_stop(start):
    agent = start("", dirty={"mine.py": "def unfinished(:\n"})
    assert "stats.py" in denial(agent.edit("sum(xs"))
    assert agent.edit("0") == {}
    assert (agent.root / "stats.py").read_text() == PROJECT["stats.py"]
    write(agent.root, WRONG)
    answer = agent.send("Stop")
    assert answer["decision"] == "block"
    assert "test_mean" in answer["reason"] and "mine.py" not in answer["reason"]
    write(agent.root, {"stats.py": "def mean(xs):\n    return sum(xs) / max(len(xs), 1)\n"})
    assert agent.send("Stop", stop_hook_active=True) == {}
    (outcome,) = agent.log()
    assert (outcome["status"], outcome["instruction"]) == ("accepted", "Tidy mean()")


def test_each_agent_is_answered_in_its_own_words(start):
    agent = start(STATIC + "retry: {attempts: 9}")
    assert agent.edit("(", "BeforeTool")["decision"] == "deny"
    assert agent.edit("(", "preToolUse")["permission"] == "deny"
    patch = (
        f"*** Begin Patch\n*** Update File: ../stats.py\n-    return {BODY}\n+    (\n*** End Patch"
    )
    call = {"tool_name": "apply_patch", "tool_input": {"command": patch}}
    assert denial(agent.send("PreToolUse", cwd=str(agent.root / "tests"), turn_id="t", **call))
    write(agent.root, BROKEN)
    assert agent.send("AfterAgent")["decision"] == "deny"
    assert "stats.py" in agent.send("stop")["followup_message"]
    assert "has not passed" in agent.send("Stop", can_resume=False)["systemMessage"]


def test_blocks_are_counted_across_follow_up_prompts(start):
    agent = start(STATIC + "retry: {attempts: 50}\nhooks: {max_blocks: 2}")
    write(agent.root, BROKEN)
    for _ in range(2):
        agent.send("UserPromptSubmit", prompt=agent.send("Stop")["reason"])
    answer = agent.send("Stop")
    assert "decision" not in answer and "max_blocks" in answer["systemMessage"]
    assert "decision" not in agent.send("Stop")
    assert [outcome["status"] for outcome in agent.log()] == ["rejected"]


def test_a_failed_task_takes_no_edits_until_the_next_prompt(start):
    agent = start(STATIC + "retry: {attempts: 1}")
    assert agent.edit("(")["continue"] is False
    answer = agent.edit("0", turn_id="codex")
    assert "over" in denial(answer) and "continue" not in answer
    assert "without a finish check" in agent.send("Stop")["systemMessage"]
    agent.send("UserPromptSubmit", prompt="Again")
    assert agent.edit("0") == {}


def test_the_agent_cannot_switch_the_policy_off(start):
    agent = start()
    write(agent.root, {"editgate.yaml": "mode: shadow\n"})
    assert denial(agent.edit("("))


def test_a_session_that_was_never_seen_is_not_blamed_but_the_user_is_told(start):
    answer = start(dirty=BROKEN, prompt=False).send("Stop")
    assert "decision" not in answer and "Whoever wrote it" in answer["systemMessage"]


def test_shadow_mode_records_and_blocks_nothing(start):
    agent = start(STATIC + "mode: shadow")
    assert agent.edit("(") == {}
    write(agent.root, BROKEN)
    assert agent.send("Stop") == {}
    assert agent.log()[0]["status"] == "rejected"


def test_what_cannot_be_read_is_left_to_the_finish(start):
    agent = start()
    assert agent.edit("x", old="not there") == {}
    assert agent.edit("x", path=str(agent.root.parent / "plan.md")) == {}
    assert denial(agent.edit("x", path=".git/config"))


@pytest.mark.parametrize("on_error", ["block", "allow"])
def test_the_deadline(start, on_error):
    slow = "checks: [{run: sleep 60, stage: lint}]\nhooks: {deadline: 100ms}"
    agent = start(f"{slow}\non_error: {on_error}")
    answer = agent.edit("0")
    assert "hooks.deadline" in (denial(answer) if on_error == "block" else answer["systemMessage"])
    write(agent.root, WRONG)
    assert "was not checked" in agent.send("Stop")["systemMessage"]


def hook(cwd, tool, given):
    event = {"hook_event_name": "PreToolUse", "cwd": str(cwd), "tool_name": tool}
    return cli("hook", stdin=json.dumps(event | {"tool_input": given}))


def test_the_command(repo, tmp_path):
    write(repo, {"editgate.yaml": "tools: [{name: save, path: to, content: text}]"})
    done = hook(repo / "tests", "save", {"to": "x.py", "text": "(\n"})
    assert done.exit_code == 0 and "tests/x.py" in denial(json.loads(done.stdout))
    call = "Write", {"file_path": "x.py", "content": "x = 1\n"}
    assert hook(tmp_path, *call).output == ""
    assert hook(repo, *call).output == ""
    write(repo, {"editgate.yaml": "mdoe: shadow"})
    event = {"hook_event_name": "PreToolUse", "session_id": "new", "tool_name": call[0]}
    done = cli("hook", "--repo", repo, stdin=json.dumps(event | {"tool_input": call[1]}))
    assert "Did you mean `mode`" in denial(json.loads(done.stdout))
    for bad in ("", "[]", "{"):
        assert cli("hook", stdin=bad).exit_code == 2


def light_hook(repo, tool, given):
    """The output of a hook in a process of its own, which must have loaded nothing heavy.

    Also whether it had to work the answer out for itself.
    """
    event = {"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": given}
    argv = [sys.executable, "-X", "importtime", "-m", "editgate", "hook"]
    done = subprocess.run(argv, input=json.dumps(event), cwd=repo, capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "editgate.cli.wire" in loaded
    heavy = "pydantic ruamel sqlalchemy alembic structlog rich anthropic openai docker git mcp"
    assert loaded.isdisjoint([*heavy.split(), "editgate.gate", "editgate.edits.reply"])
    return done.stdout, "click" in loaded


def test_a_call_that_is_no_edit_loads_nothing_heavy(repo):
    write(repo, {"editgate.yaml": "tools: [{name: save, path: to, content: text}]"})
    assert light_hook(repo, "Bash", {"command": "ls"}) == ("", True)


def test_an_edit_goes_to_the_warm_process(make_repo):
    repo = make_repo({"app.py": "x = 1\n"})
    assert cli("warm", "--repo", repo).exit_code == 0
    try:
        answer, alone = light_hook(repo, "Write", {"file_path": "app.py", "content": "(\n"})
        assert light_hook(repo, "Bash", {"command": "make"}) == ("", False) and not alone
    finally:
        cli("warm", "--stop", "--repo", repo)
    assert "app.py" in denial(json.loads(answer))

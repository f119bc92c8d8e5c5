"""Each framework's real package runs its own loop against the scripted model."""

import asyncio
import json
import runpy
import sys
from pathlib import Path

import pytest
from support.loop import ORIGINAL, stats
from support.repos import cli

import editgate
from editgate.testing import HttpError, Say, ToolCall

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples/frameworks"
NAMES = sorted(path.stem.removeprefix("with_") for path in EXAMPLES.glob("with_*.py"))
OWN_TOOLS = [name for name in NAMES if name != "claude_agent_sdk"]
BAD, WRONG, GOOD = (f"{ORIGINAL}# {word}\n" for word in ("BAD", "WRONG", "good"))
ASK = {"messages": [{"role": "user", "content": "Fix mean"}]}


@pytest.fixture
def example(repo, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.setattr(sys, "argv", ["example", "Fix mean"])
    return lambda name: runpy.run_path(str(EXAMPLES / f"with_{name}.py"), run_name="__main__")


@pytest.fixture
def tools(example):
    import file_tools

    return [file_tools.read_file, file_tools.write_file]


def write(content, name=""):
    if name == "claude_agent_sdk":
        return ToolCall("Write", {"file_path": str(Path("stats.py").resolve()), "content": content})
    return ToolCall("write_file", {"path": "stats.py", "content": content})


def read(name):
    if name == "claude_agent_sdk":
        return ToolCall("Read", {"file_path": str(Path("stats.py").resolve())})
    return ToolCall("read_file", {"path": "stats.py"})


def logged():
    (outcome,) = json.loads(cli("log", "--json").stdout)
    return outcome


@pytest.mark.parametrize("name", NAMES)
def test_a_bad_edit_is_stopped_and_wrong_work_is_sent_back(example, repo, server, name):
    def told_of_bad(request):
        assert "BAD" in request.last_text and stats(repo) == ORIGINAL
        (repo / "mine.py").write_text("# BAD, and written by the user meanwhile\n")
        return write(WRONG, name)

    def told_of_wrong(request):
        assert "WRONG" in request.last_text and "mine.py" not in request.last_text
        return write(GOOD, name)

    server.script(read(name), write(BAD, name), told_of_bad, "Done.", told_of_wrong, "Done.")

    example(name)

    outcome = logged()
    assert (stats(repo), server.refused, server.remaining) == (GOOD, [], 0)
    assert (outcome["status"], outcome["instruction"]) == ("accepted", "Fix mean")
    if name in OWN_TOOLS:
        assert outcome["tokens"] == 120 * 6 and outcome["cost"] > 0


@pytest.mark.parametrize("name", NAMES)
def test_work_that_never_passes_ends_the_run(example, repo, server, name):
    server.script(read(name), *(write(BAD * n, name) for n in range(1, 9)))

    with pytest.raises(editgate.NotAccepted if name in OWN_TOOLS else SystemExit):
        example(name)

    assert (stats(repo), logged()["status"]) == (ORIGINAL, "rejected") and server.remaining > 3


@pytest.mark.parametrize("name", ["langchain", "pydantic_ai"])
def test_the_edit_of_an_unfinished_reply_is_not_run(example, repo, server, name):
    server.script(Say(calls=[write(GOOD)], stop="max_tokens"), "I cannot.")

    with pytest.raises(editgate.NotAccepted):
        example(name)

    assert stats(repo) == ORIGINAL and "cut off" in server.requests[1].last_text


@pytest.mark.parametrize("name", ["pydantic_ai", "openai_agents"])
def test_a_run_that_fails_closes_its_task(example, server, name):
    server.script(write(GOOD), HttpError(400, "Too long"))

    with pytest.raises(Exception, match="Too long"):
        example(name)

    assert logged()["status"] == "error"


def test_langchain_async_with_a_tool_that_editgate_cannot_read(repo, server):
    from langchain.agents import create_agent

    from editgate.frameworks.langchain import GateMiddleware

    def put(text: str) -> None:
        """Set the text."""
        (repo / "stats.py").write_text(text)

    server.script(*(s for t in (BAD, GOOD) for s in (ToolCall("put", {"text": t}), "Done.")))
    gate = GateMiddleware()

    asyncio.run(create_agent("anthropic:m", [put], middleware=[gate]).ainvoke(ASK))

    assert [attempt.status for attempt in gate.outcome.attempts] == ["rejected", "accepted"]


def test_pydantic_ai_keeps_its_task_through_an_approval(tools, server):
    from pydantic_ai import Agent, DeferredToolRequests, Tool

    from editgate.frameworks.pydantic_ai import GateCapability

    server.script(write(WRONG), read(""), "Done.", write(GOOD), "Done.")
    gate, tools = GateCapability(), [Tool(tools[0], requires_approval=True), tools[1]]
    kinds = [str, DeferredToolRequests]
    agent = Agent("anthropic:m", tools=tools, output_type=kinds, capabilities=[gate])

    paused = agent.run_sync("Fix mean")
    approved = paused.output.build_results(approve_all=True)
    agent.run_sync(message_history=paused.all_messages(), deferred_tool_results=approved)

    assert gate.outcome.accepted and logged()["id"] == gate.outcome.id and not server.remaining


def test_a_pydantic_ai_stream_cannot_be_sent_back_and_says_so(tools, server):
    from pydantic_ai import Agent

    from editgate.frameworks.pydantic_ai import GateCapability

    async def stream():
        agent = Agent("anthropic:m", tools=tools, capabilities=[GateCapability()])
        async with agent.run_stream("Fix mean") as result:
            await result.get_output()

    server.script(write(WRONG), "Done.")
    with pytest.raises(editgate.NotAccepted):
        asyncio.run(stream())


def test_openai_agents_patch_tool_behind_a_handoff_and_an_approval(repo, server):
    from agents import Agent, ApplyPatchTool, RunHooks, apply_diff

    from editgate.frameworks.openai_agents import GateRunner

    class Editor:
        def create_file(self, operation):
            Path(operation.path).write_text(apply_diff("", operation.diff, "create"))

    class Hooks(RunHooks):
        async def on_handoff(self, context, from_agent, to_agent):
            heard.append(to_agent.name)

    def create(text):
        operation = {"type": "create_file", "path": "new.py", "diff": f"+{text}\n"}
        return ToolCall("apply_patch", {"operation": operation}, builtin=True)

    server.script(ToolCall("transfer_to_coder", {}), create("# BAD"), create("# good"), "Done.")
    coder = Agent(name="coder", model="m", tools=[ApplyPatchTool(Editor(), needs_approval=True)])
    agent, runner, heard = Agent(name="desk", model="m", handoffs=[coder]), GateRunner(), []

    result = runner.run_sync(agent, ASK["messages"], hooks=Hooks())
    while result.interruptions:
        (state := result.to_state()).approve(result.interruptions[0])
        result = runner.run_sync(agent, state)

    assert [a.status for a in runner.outcome.attempts] == ["rejected", "accepted", "accepted"]
    assert (heard, logged()["instruction"]) == (["coder"], "Fix mean")
    assert isinstance(coder.tools[0].editor, Editor)

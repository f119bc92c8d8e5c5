"""`guard` reads what each framework's real package returns: the edit, its ending and its usage."""

import asyncio

import pytest
from support.loop import OLD, RIGHT, RIGHT_LINE, call, stats

import editgate
from editgate.testing import Say, ToolCall

pytestmark = pytest.mark.slow

MODEL = "claude-sonnet-5-6"
HALF = "half.py\n```\nx = 1\n```\n"


def look() -> str:
    """Look around."""
    return HALF


def pydantic_ai(prompt):
    from pydantic_ai import Agent

    return Agent(f"anthropic:{MODEL}", tools=[look]).run_sync(prompt)


def langgraph(prompt, **options):
    from langchain.agents import create_agent

    return create_agent(f"anthropic:{MODEL}", [look], name="coder").invoke(
        {"messages": [("user", prompt)]}, **options
    )


def langgraph_v2(prompt):
    return langgraph(prompt, version="v2")


def openai_agents(prompt):
    from agents import Agent, Runner, function_tool

    agent = Agent(name="coder", model="gpt-6.1-terra", tools=[function_tool(look)])
    return Runner.run_sync(agent, prompt)


def claude_agent_sdk(prompt):
    from claude_agent_sdk import ClaudeAgentOptions, query

    async def messages():
        options = ClaudeAgentOptions(model=MODEL, tools=[])
        return [message async for message in query(prompt=prompt, options=options)]

    return asyncio.run(messages())


def guarded(ask):
    return editgate.guard()(lambda turn: ask(turn.prompt))("Fix mean")


@pytest.mark.parametrize(
    "ask", [pydantic_ai, langgraph, langgraph_v2, openai_agents, claude_agent_sdk]
)
def test_a_runs_last_answer_is_the_edit_and_all_its_tokens_count(repo, server, ask):
    server.script(Say(HALF, [ToolCall("look", {})]), RIGHT)

    outcome = guarded(ask)

    assert outcome.change.paths == ["stats.py"] and RIGHT_LINE in stats(repo)
    assert (len(outcome.attempts), outcome.spend.tokens) == (1, 240) and outcome.cost > 0


@pytest.mark.parametrize("ask", [pydantic_ai, langgraph])
def test_a_run_that_was_cut_off_does_not_land(repo, server, ask):
    server.script(Say(HALF, cut_off=True), "GIVE UP: it is too long")

    outcome = guarded(ask)

    assert outcome.reason == "gave-up" and not (repo / "half.py").exists()


def test_openai_agents_on_chat_completions_was_cut_off(repo, server):
    from agents import Agent, ModelSettings, OpenAIChatCompletionsModel, Runner
    from openai import AsyncOpenAI

    def ask(prompt):
        model = OpenAIChatCompletionsModel("m", AsyncOpenAI())
        agent = Agent(name="coder", model=model, model_settings=ModelSettings(max_tokens=50))
        return Runner.run_sync(agent, prompt)

    server.script(Say(HALF, cut_off=True, output_tokens=50), RIGHT)

    assert guarded(ask).change.paths == ["stats.py"]


@pytest.mark.parametrize("streamed", [False, True])
def test_a_langchain_call_is_applied_once(repo, server, streamed):
    from langchain_anthropic import ChatAnthropic

    def ask(prompt):
        return ChatAnthropic(model=MODEL, streaming=streamed).invoke(prompt)

    given = call("")["input"] | {"new_string": f"    xs = list(xs)\n{OLD}"}
    server.script(Say(calls=[ToolCall("Edit", given)], hour_cache_tokens=60))

    assert guarded(ask).accepted and stats(repo).count("list(xs)") == 1
    server.script(Say("Hi", hour_cache_tokens=60))
    assert editgate.agents.read_reply(ask("Hi")).usage.cache_write_1h == 60


def test_a_structured_output_is_read_or_raises_at_once(repo, server):
    from pydantic import create_model
    from pydantic_ai import Agent

    def returning(given):
        kind = create_model("Answer", **dict.fromkeys(given, (str, ...)))
        server.script(ToolCall("final_result", given))
        return guarded(Agent(f"anthropic:{MODEL}", output_type=kind).run_sync)

    with pytest.raises(editgate.UsageError, match="type Answer"):
        returning({"patch": RIGHT})
    assert returning(call(RIGHT_LINE)["input"]).accepted


def test_a_claude_run_that_ran_out_of_turns_does_not_land(repo):
    from claude_agent_sdk import ResultMessage

    stopped = ResultMessage("error_max_turns", 1, 1, True, 9, "session", result=RIGHT)

    assert not guarded(lambda _: stopped).accepted

"""openai-agents: `await GateRunner().run(agent, task)` in place of `Runner.run`.

Edits meet a tool guardrail. No hook can send an agent back to work, so it is run again instead.
"""

import asyncio
import copy
import secrets
from asyncio import to_thread
from dataclasses import replace
from inspect import isawaitable
from typing import Any

from agents import (
    Agent,
    AgentsException,
    ApplyPatchOperation,
    ApplyPatchResult,
    ApplyPatchTool,
    FunctionTool,
    ModelResponse,
    RunHooks,
    Runner,
    RunResult,
    RunState,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
    ToolInputGuardrailData,
)

from editgate.errors import EditgateError
from editgate.frameworks.adapter import Adapter
from editgate.replies import Call, read_reply
from editgate.replies.runs import agents_response

_GUARDRAIL = "editgate"
_TOOLS = "the tools of one turn"


class GateRunner(Adapter):
    """Checks each edit before its tool runs, and sends the model back until its work passes.

    Raises `editgate.NotAccepted` if it never does.
    """

    _paused = ""  # the session of the run that waits for an approval

    async def run(self, agent: Agent[Any], input: Any, **options: Any) -> RunResult:
        """As `Runner.run`. The result is that of the last run, and its history is whole."""
        resumed = isinstance(input, RunState) and self._paused
        session = resumed or f"openai-agents-{secrets.token_hex(8)}"
        await to_thread(self._begin, session, "" if resumed else _instruction(input))
        watcher = _Watcher(self, session, options.pop("hooks", None) or RunHooks())
        agent = watcher.guarded(agent, {})
        try:
            while True:
                result = await Runner.run(agent, input, hooks=watcher, **options)
                if result.interruptions:
                    self._paused = session
                    return result
                if not (feedback := await to_thread(self._finish, session, result)):
                    return result
                agent, input = result.last_agent, _continued(result, feedback, options)
        except BaseException as error:
            await to_thread(self._abort, session, error)
            if isinstance(error, AgentsException) and isinstance(error.__cause__, EditgateError):
                raise error.__cause__ from None  # the SDK wraps what a guardrail raises
            raise

    def run_sync(self, agent: Agent[Any], input: Any, **options: Any) -> RunResult:
        """On this thread's own loop, as with `Runner.run_sync`: connections outlive a run."""
        try:
            loop = asyncio.get_event_loop()
        except RuntimeError:
            asyncio.set_event_loop(loop := asyncio.new_event_loop())
        return loop.run_until_complete(self.run(agent, input, **options))


class _Watcher(RunHooks[Any]):
    """One run's hooks and guardrails. The caller's own hooks still hear everything."""

    def __init__(self, runner: GateRunner, session: str, own: RunHooks[Any]) -> None:
        self._runner, self._session, self._own = runner, session, own
        self._response: object = None
        for name in ("on_agent_start", "on_agent_end", "on_handoff", "on_tool_end"):
            setattr(self, name, getattr(own, name))

    async def on_llm_start(self, *given: Any) -> None:
        await to_thread(self._runner._after_tool, self._session, _TOOLS)
        await self._own.on_llm_start(*given)

    async def on_llm_end(self, context: Any, agent: Agent[Any], response: ModelResponse) -> None:
        self._response = agents_response(agent, response)
        await to_thread(self._runner._spend, self._session, self._response)
        await self._own.on_llm_end(context, agent, response)

    async def on_tool_start(self, *given: Any) -> None:
        """Also for a tool that takes no guardrail, whose work is left to the finish."""
        await to_thread(self._runner._watch, self._session, _TOOLS)
        await self._own.on_tool_start(*given)

    async def refusal(self, name: str, given: object) -> str | None:
        call = Call(name, given, _TOOLS)
        return await to_thread(self._runner._before_tool, self._session, call, self._response)

    def guarded(self, agent: Agent[Any], done: dict[int, Agent[Any]]) -> Agent[Any]:
        """A copy of the agent, and of those that it hands off to, with guarded tools."""
        if id(agent) not in done:
            clone = done[id(agent)] = agent.clone(tools=list(map(self._tool, agent.tools)))
            clone.handoffs = [
                self.guarded(to, done) if isinstance(to, Agent) else to for to in agent.handoffs
            ]
        return done[id(agent)]

    def _tool(self, tool: Any) -> Any:
        """It may be guarded for an earlier run, if it comes from that one's `last_agent`."""
        if isinstance(tool, ApplyPatchTool):
            editor = tool.editor.editor if isinstance(tool.editor, _Editor) else tool.editor
            return replace(tool, editor=_Editor(editor, self))
        if isinstance(tool, FunctionTool):
            others = [one for one in tool.tool_input_guardrails or () if one.name != _GUARDRAIL]
            tool = copy.copy(tool)
            tool.tool_input_guardrails = [*others, ToolInputGuardrail(self._check, _GUARDRAIL)]
        return tool

    async def _check(self, data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        sent = {"name": data.context.tool_name, "arguments": data.context.tool_arguments}
        (call,) = read_reply(sent).calls
        if refusal := await self.refusal(call.name, call.input):
            return ToolGuardrailFunctionOutput.reject_content(refusal)
        return ToolGuardrailFunctionOutput.allow()


class _Editor:
    """Stands before the editor of an `ApplyPatchTool`, which takes no guardrail."""

    def __init__(self, editor: Any, watcher: _Watcher) -> None:
        self.editor, self._watcher = editor, watcher

    async def create_file(self, operation: ApplyPatchOperation) -> Any:
        fields = {"type": operation.type, "path": operation.path, "diff": operation.diff}
        if refusal := await self._watcher.refusal("apply_patch", {"operation": fields}):
            return ApplyPatchResult("failed", refusal)
        result = getattr(self.editor, operation.type)(operation)
        return await result if isawaitable(result) else result

    update_file = delete_file = create_file


def _instruction(given: Any) -> str:
    asked = (
        [item for item in given if item.get("role") == "user"] if isinstance(given, list) else []
    )
    return given if isinstance(given, str) else read_reply(asked and asked[-1]["content"]).text


def _continued(result: RunResult, feedback: str, options: dict[str, Any]) -> list[Any]:
    """The next run's input. A session or the server may be keeping the history already."""
    if options.get("previous_response_id") or options.get("auto_previous_response_id"):
        options["previous_response_id"] = result.last_response_id
    kept = any(
        options.get(n) is not None for n in ("session", "conversation_id", "previous_response_id")
    )
    return [*([] if kept else result.to_input_list()), {"role": "user", "content": feedback}]

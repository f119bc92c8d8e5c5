"""pydantic-ai: `Agent(model, tools=..., capabilities=[GateCapability()])`."""

from asyncio import to_thread
from typing import Any

from pydantic_ai import (
    AgentRunResult,
    CallToolsNode,
    DeferredToolRequests,
    ModelRequest,
    ModelRequestNode,
    ModelResponse,
    RunContext,
    ToolCallPart,
    UserPromptPart,
)
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import ToolFailed
from pydantic_graph import End

from editgate.frameworks.adapter import Adapter
from editgate.replies import Call


class GateCapability(Adapter, AbstractCapability[Any]):
    """Checks each edit before its tool runs, and sends the model back until its work passes.

    Raises `editgate.NotAccepted` from the run if it never does. The policy counts the attempts, so
    none of the agent's own retries is used.
    """

    __eq__, __hash__ = object.__eq__, object.__hash__  # as dataclasses, all would be equal

    async def wrap_run(self, ctx: RunContext[Any], *, handler: Any) -> AgentRunResult[Any]:
        session, prompt = _session(ctx), ctx.prompt or ""
        said = [prompt] if isinstance(prompt, str) else [p for p in prompt if isinstance(p, str)]
        await to_thread(self._begin, session, "\n".join(said))
        try:
            result: AgentRunResult[Any] = await handler()
            # Another capability may have ended the run without a last node.
            if not isinstance(result.output, DeferredToolRequests):
                await to_thread(self._finish, session, result.response, last_chance=True)
            return result
        except BaseException as error:
            await to_thread(self._abort, session, error)
            raise

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: object, response: ModelResponse
    ) -> ModelResponse:
        await to_thread(self._spend, _session(ctx), response)
        return response

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: object, args: Any, handler: Any
    ) -> Any:
        made = Call(call.tool_name, call.args_as_dict(), call.tool_call_id)
        if refusal := await to_thread(self._before_tool, _session(ctx), made, _response(ctx)):
            raise ToolFailed(refusal)
        try:
            return await handler(args)
        finally:
            await to_thread(self._after_tool, _session(ctx), made.id)

    async def after_node_run(self, ctx: RunContext[Any], *, node: object, result: Any) -> Any:
        if not isinstance(result, End) or isinstance(result.data.output, DeferredToolRequests):
            return result
        # `run_stream` ends on another node, when the caller already has the answer.
        last_chance = not isinstance(node, CallToolsNode)
        feedback = await to_thread(self._finish, _session(ctx), _response(ctx), last_chance)
        return ModelRequestNode(ModelRequest([UserPromptPart(feedback)])) if feedback else result


def _session(ctx: RunContext[Any]) -> str:
    """A run that waits for an approval is taken up by another one in the same conversation."""
    return f"pydantic-ai-{ctx.conversation_id or ctx.run_id}"


def _response(ctx: RunContext[Any]) -> ModelResponse | None:
    return next((one for one in reversed(ctx.messages) if isinstance(one, ModelResponse)), None)

"""LangChain and LangGraph: `create_agent(model, tools, middleware=[GateMiddleware()])`."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentMiddleware, AgentState
from langchain.agents.middleware.types import PrivateStateAttr, ToolCallRequest, hook_config
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.types import Command

from editgate.frameworks.adapter import Adapter
from editgate.replies import Call

_Update = dict[str, Any] | None
_Result = ToolMessage | Command[Any]


class GateState(AgentState[Any]):
    editgate_session: NotRequired[Annotated[str, PrivateStateAttr]]


class GateMiddleware(Adapter, AgentMiddleware[GateState, Any, Any]):
    """Checks each edit before its tool runs, and sends the model back until its work passes.

    Raises `editgate.NotAccepted` from the run if it never does.
    """

    state_schema = GateState

    def before_agent(self, state: GateState, runtime: object = None) -> _Update:
        session = state.get("editgate_session") or f"langchain-{secrets.token_hex(8)}"
        asked = _last(HumanMessage, state)
        self._begin(session, str(asked.text) if asked else "")
        return {"editgate_session": session}

    def after_model(self, state: GateState, runtime: object = None) -> None:
        self._spend(_session(state), _last(AIMessage, state))

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Result]
    ) -> _Result:
        if refusal := self._refusal(request):
            return refusal
        try:
            return handler(request)
        finally:
            self._after_tool(_session(request.state), _call(request).id)

    @hook_config(can_jump_to=["model"])
    def after_agent(self, state: GateState, runtime: object = None) -> _Update:
        feedback = self._finish(_session(state), _last(AIMessage, state))
        return {"messages": [HumanMessage(feedback)], "jump_to": "model"} if feedback else None

    def _refusal(self, request: ToolCallRequest) -> ToolMessage | None:
        call, state = _call(request), request.state
        if said := self._before_tool(_session(state), call, _last(AIMessage, state)):
            return ToolMessage(said, tool_call_id=call.id, name=call.name, status="error")
        return None

    # The same again for `ainvoke`, with the checks off the event loop.

    async def abefore_agent(self, state: GateState, runtime: object = None) -> _Update:
        return await asyncio.to_thread(self.before_agent, state)

    async def aafter_model(self, state: GateState, runtime: object = None) -> None:
        await asyncio.to_thread(self.after_model, state)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Result]]
    ) -> _Result:
        if refusal := await asyncio.to_thread(self._refusal, request):
            return refusal
        try:
            return await handler(request)
        finally:
            await asyncio.to_thread(self._after_tool, _session(request.state), _call(request).id)

    @hook_config(can_jump_to=["model"])
    async def aafter_agent(self, state: GateState, runtime: object = None) -> _Update:
        return await asyncio.to_thread(self.after_agent, state)


def _session(state: Any) -> str:
    return str(state["editgate_session"])


def _call(request: ToolCallRequest) -> Call:
    call = request.tool_call
    return Call(call["name"], call["args"], call["id"] or "")


def _last(kind: type[AIMessage | HumanMessage], state: Any) -> AIMessage | HumanMessage | None:
    return next((one for one in reversed(state["messages"]) if isinstance(one, kind)), None)

"""The Claude Agent SDK: `ClaudeAgentOptions(hooks=GateHooks().hooks)`."""

from asyncio import to_thread
from typing import Any

from claude_agent_sdk import HookMatcher
from claude_agent_sdk.types import HookEvent

from editgate.frameworks.adapter import Adapter
from editgate.replies import Call

_EVENTS: tuple[HookEvent, ...] = (
    *("UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure", "Stop"),
)
_TIMEOUT = 86_400  # seconds. The policy limits each check; a hook that times out has no say


class GateHooks(Adapter):
    """Checks each edit before its tool runs, and sends the model back until its work passes.

    A hook cannot raise into your code, so if it never passes the run is halted: read `outcome`.
    """

    @property
    def hooks(self) -> dict[HookEvent, list[HookMatcher]]:
        return {event: [HookMatcher(hooks=[self._hook], timeout=_TIMEOUT)] for event in _EVENTS}

    async def _hook(self, event: Any, tool_use_id: str | None, context: object) -> Any:
        try:
            return await to_thread(self._answer, event, tool_use_id or "")
        except Exception as error:  # the SDK takes an exception for consent
            await to_thread(self._abort, event["session_id"], error)
            halt = {"continue_": False, "stopReason": f"editgate: {error}"}
            return halt | (_denial(str(error)) if event["hook_event_name"] == "PreToolUse" else {})

    def _answer(self, event: dict[str, Any], call_id: str) -> dict[str, Any]:
        session, name = event["session_id"], event["hook_event_name"]
        if name == "UserPromptSubmit":
            self._begin(session, event["prompt"])
        elif name == "PreToolUse":
            call = Call(event["tool_name"], event["tool_input"], call_id)
            if refusal := self._before_tool(session, call):
                return _denial(refusal)
        elif name != "Stop":
            self._after_tool(session, call_id)
        elif feedback := self._finish(session, event.get("last_assistant_message")):
            return {"decision": "block", "reason": feedback}
        return {}


def _denial(reason: str) -> dict[str, Any]:
    denial = {"permissionDecision": "deny", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse"} | denial}

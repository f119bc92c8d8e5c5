"""Each agent's events and answers. An event's name tells which agent is speaking."""

from pathlib import Path
from typing import Any

from editgate.edits import is_edit_tool
from editgate.edits.commands import may_write

Json = dict[str, Any]

_KINDS = {
    **dict.fromkeys(("UserPromptSubmit", "BeforeAgent", "beforeSubmitPrompt"), "prompt"),
    **dict.fromkeys(("PreToolUse", "BeforeTool", "preToolUse"), "tool"),
    **dict.fromkeys(("PostToolUse", "PostToolUseFailure", "AfterTool", "postToolUse"), "done"),
    **dict.fromkeys(("Stop", "AfterAgent", "stop"), "stop"),
}
_POLICY_FILE = "editgate.yaml"  # the policy's own module needs pydantic
_LONGEST_PROMPT = 20_000


def policy_text(repo: Path, given: Path | None) -> bytes:
    """To search for a word, which is far quicker than loading the policy."""
    paths = [given] if given else [folder / _POLICY_FILE for folder in (repo, *repo.parents)]
    return next((path.read_bytes().replace(b"\0", b"") for path in paths if path.is_file()), b"")


class Event:
    def __init__(self, data: Json) -> None:
        self.data = data
        self.name = self._text("hook_event_name")
        self.kind = _KINDS.get(self.name)
        self.session = self._text("conversation_id") or self._text("session_id") or "unnamed"
        self.prompt = self._text("prompt")[:_LONGEST_PROMPT]
        self.model = self._text("model") or None
        self.tool = self._text("tool_name")
        self.input = data.get("tool_input")
        roots = data.get("workspace_roots")
        self.roots = [*map(str, roots)] if isinstance(roots, list) else []
        self.cwd = self._text("cwd") or next(iter(self.roots), "")
        self.subagent = self._text("agent_id")
        self.last_message = self._text("last_assistant_message") or self._text("prompt_response")
        # Where it does not, all that changes during a turn may be its doing.
        self.tells_of_commands = bool(data.get("tells_of_commands"))
        self.edits = self.kind == "tool" and is_edit_tool(self.tool, self.input)
        # OpenCode only tells of a stop; one of Cursor's may be the user's own interruption.
        self.can_resume = data.get("can_resume", data.get("status", "completed") == "completed")

    def _text(self, key: str) -> str:
        value = self.data.get(key)
        return value.encode(errors="replace").decode() if isinstance(value, str) else ""

    @property
    def runs_a_command(self) -> bool:
        return self.kind in ("tool", "done") and may_write(self.tool, self.input)

    def may_matter(self, repo: Path, policy: Path | None) -> bool:
        """False only when there is surely nothing to judge."""
        if self.kind != "tool":
            return self.kind in ("prompt", "stop")
        if self.edits:
            return True
        return bool(self.tool) and (
            self.tool.encode() in policy_text(repo, policy).partition(b"tools")[2]
        )

    def allow(self, notice: str = "") -> Json:
        """Never an approval: the agent's own permissions still decide. `notice` is for the user."""
        if self.name == "beforeSubmitPrompt":
            return {"continue": True}
        if self.name == "stop" and notice and self.can_resume and not self.data.get("loop_count"):
            # Cursor shows nothing else of a stop's answer.
            return {
                "followup_message": f"editgate: {notice}\nThis is for the user. Change nothing."
            }
        return {"systemMessage": f"editgate: {notice}"} if notice else {}

    def block(self, reason: str, *, halt: bool = False) -> Json:
        """Refuse an edit, or send the agent back to work. `halt` also ends its turn, if it can."""
        reason = f"editgate: {reason}"
        answers: dict[str, Json] = {
            "PreToolUse": {
                "hookSpecificOutput": {
                    "hookEventName": "PreToolUse",
                    "permissionDecision": "deny",
                    "permissionDecisionReason": reason,
                }
            },
            "Stop": {"decision": "block", "reason": reason},
            "preToolUse": {"permission": "deny", "agent_message": reason, "user_message": reason},
            "stop": {"followup_message": reason},
        }
        answer = answers.get(self.name, {"decision": "deny", "reason": reason})
        # Codex drops an answer with a field that it does not know.
        is_codex = "turn_id" in self.data
        if halt and self.name in ("PreToolUse", "BeforeTool") and not is_codex:
            answer |= {"continue": False, "stopReason": reason}
        return answer

    def failure(self, problem: str, *, lenient: bool = False) -> Json:
        """The answer when nothing could be checked. An agent cannot mend that, so it may stop."""
        if self.kind == "tool" and not lenient:
            return self.block(
                f"This edit could not be checked, so it was not applied. {problem}\n"
                "That is not the edit's fault: tell the user, who can run `editgate doctor`."
            )
        what = "will not be" if self.kind == "prompt" else "was not"
        return self.allow(f"The agent's work {what} checked. {problem}")

"""Reads a request: whose conversation it is, what was asked, and which turns it is missing."""

import hashlib
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from editgate.proxy.answer import Answer
from editgate.proxy.dialects.base import Entry, texts
from editgate.proxy.dialects.events import Json, parse
from editgate.proxy.memory import DeliveredReply, Memory
from editgate.proxy.routes import Endpoint
from editgate.proxy.upstream import is_signed

# In order of trust. A subagent counts as part of its parent's session.
_SESSION_HEADERS = (
    "x-editgate-session",
    "x-claude-code-session-id",
    "x-parent-session-id",
    "x-session-id",
    "session-id",
)
_SUBAGENT_HEADERS = ("x-claude-code-agent-id", "x-parent-session-id", "x-openai-subagent")
# Agents add these to a user's message; the user did not write them.
_ADDED = ("<system-reminder>", "<environment_context>", "# AGENTS.md instructions")
# A prompt that asks about the work, or breaks it off, and does not continue it.
_HOUSEKEEPING = re.compile(
    r"summar(?:y|i[sz]e)|compact|\btitle\b|commit message|side question", re.IGNORECASE
)
_ASIDE = re.compile(rf"{_HOUSEKEEPING.pattern}|interrupted|turn_aborted", re.IGNORECASE)
_UNIQUE_ID = 20  # characters; some local servers number their calls from zero instead
_RELINK = 5  # turns


class Conversation:
    def __init__(
        self, route: Endpoint, body: Json, headers: Mapping[str, str], memory: Memory
    ) -> None:
        assert route.dialect
        self.dialect = dialect = route.dialect
        self.model = route.model or body.get("model")
        self.signed = is_signed(headers.get("authorization", ""))
        # A cloud's own name for a model is in the path, and cannot be told from the policy's.
        self.providers = () if route.model or self.signed else (dialect.provider,)
        self.body = body
        self._headers = headers
        self._memory = memory
        self.history = dialect.history(body)
        previous = body.get("previous_response_id")
        self.previous = previous if isinstance(previous, str) else None

    @cached_property
    def entries(self) -> list[Entry]:
        return list(self.dialect.entries(self.history))

    @cached_property
    def tools(self) -> list[str]:
        barred = self.body.get("tool_choice") in ("none", {"type": "none"})
        return [] if barred else self.dialect.tools(self.body)

    @cached_property
    def instruction(self) -> str:
        """What the user said last."""
        return next(filter(None, map(_user_text, reversed(self.entries))), "")

    @cached_property
    def opening(self) -> str:
        """The system prompt and all else that came before the model's first turn."""
        said = texts(self.body.get(self.dialect.system_key))
        for entry in self.entries:
            if entry.role == "model":
                break
            said += entry.texts
        return "\n".join(said)

    @property
    def repeatable(self) -> bool:
        """Whether the request can be sent again with more in it, and the first be forgotten."""
        return not (self.signed or any(self.body.get(field) for field in self.dialect.stateful))

    @property
    def subagent(self) -> str:
        """Its name, if this is a subagent's conversation."""
        if not any(name in self._headers for name in _SUBAGENT_HEADERS):
            return ""
        names = map(self._headers.get, ("x-claude-code-agent-id", "x-session-id", "session-id"))
        return next(filter(None, names), "subagent")

    @property
    def prompted(self) -> bool:
        """Whether the user has just spoken."""
        said = _user_text(self.entries[-1]) if self.entries else ""
        goes_on = self.previous is not None or any(e.role == "model" for e in self.entries)
        own = goes_on and bool(self.tools) and not (self.subagent or self.side_call)
        return own and bool(said) and not _HOUSEKEEPING.search(said)

    @property
    def answers_calls(self) -> bool:
        """Whether it brings the results of the last reply's calls."""
        roles = (entry.role for entry in reversed(self.entries))
        return next((role for role in roles if role in ("model", "tool")), "") == "tool"

    @property
    def side_call(self) -> bool:
        """Whether this is known to be the agent's housekeeping, such as compaction."""
        metadata = parse(self._headers.get("x-codex-turn-metadata", "{}")) or {}
        used_tools = not self.tools and any(entry.calls for entry in self.entries)
        return used_tools or metadata.get("request_kind", "turn") != "turn"

    @property
    def working(self) -> bool:
        """Whether the model is carrying on with its work, so that stopping means it is done."""
        if not self.tools or self.side_call:
            return False
        for entry in reversed(self.entries):
            if _ASIDE.search(_user_text(entry)):
                return False
            if entry.role in ("model", "tool"):
                return True
        return self.previous is not None

    @cached_property
    def named_session(self) -> str | None:
        return next(filter(None, map(self._headers.get, _SESSION_HEADERS)), None)

    @property
    def session(self) -> str | None:
        """The session's name: the client's, or else the one stored for an earlier reply."""
        memos = [memo for _, memo in self._remembered] + [self._continued or DeliveredReply()]
        return self.named_session or next((m.session for m in memos[::-1] if m.session), None)

    @property
    def unbound(self) -> bool:
        """Whether hidden turns were lost, so that upstream has to drop the thinking after them."""
        return not self.signed and bool(self._memory and self._memory.get(self._unbound_key))

    def unbind(self) -> None:
        self._memory.put(self._unbound_key, DeliveredReply())

    @property
    def _unbound_key(self) -> str:
        first = next((key for _, key in self._chain[0]), "")
        return f"unbound {first}"

    def remember(
        self,
        answer: Answer,
        *,
        hidden: list[Json],
        session: str,
        shown_id: str | None = None,
        replaced: bool = False,
    ) -> None:
        """Keep what later requests will lack about a reply that is being delivered.

        `shown_id` is the response id that the client was given early, and `replaced` says that
        upstream never gave this reply.
        """
        turn, memory = answer.turn, self._memory
        if turn is None or answer.body is None:
            return
        if self.named_session:
            session = ""
        if hidden or session or memory:
            key = _link(self._chain[1], turn)[1]
            # The same words may have been said before, after turns that are not this reply's.
            if hidden or (session and not self._linked_lately) or memory.get(key):
                memory.put(key, DeliveredReply(hidden, turn.thinking, session))
        if not self.dialect.continues_by_id or self.body.get("store") is False:
            return
        real_id = str(answer.body.get("id"))
        memo = DeliveredReply(
            session=session, previous=real_id if shown_id not in (None, real_id) else None
        )
        if replaced:
            turns = self.continued_with(self.dialect.replay(answer.body, self.body))
            previous = turns.get("previous_response_id") or ""
            memo = DeliveredReply(self.dialect.history(turns), session=session, previous=previous)
        if memo != DeliveredReply():
            memory.put(shown_id or real_id, memo)

    @cached_property
    def restored(self) -> Json:
        """The body with the hidden turns put back, or the very same object if there are none."""
        body, history = self.body, self.history
        if self.signed:
            return body
        if (memo := self._continued) and memo.previous is not None:
            body = {key: value for key, value in body.items() if key != "previous_response_id"}
            body |= {"previous_response_id": memo.previous} if memo.previous else {}
            history = [*memo.turns, *history]
        for entry, memo in reversed(self._remembered):
            # Thinking may be dropped from the start of a history, but not from its middle.
            stripped = memo.thinking and not entry.thinking
            if turns := self.dialect.without_thinking(memo.turns) if stripped else memo.turns:
                history = [*history[: entry.at], *turns, *history[entry.at :]]
        return body if history is self.history else body | {self.dialect.history_key: history}

    def continued_with(self, turns: list[Json]) -> Json:
        history: list[Any] = self.dialect.history(self.restored)
        return self.restored | {self.dialect.history_key: [*history, *turns]}

    @property
    def _linked_lately(self) -> bool:
        """Whether a recent turn names the session. Old ones may be trimmed from the history."""
        recent = [entry.at for entry, _ in self._chain[0][-_RELINK:]]
        return any(memo.session and entry.at in recent for entry, memo in self._remembered)

    @cached_property
    def _continued(self) -> DeliveredReply | None:
        return self._memory.get(self.previous) if self.previous else None

    @cached_property
    def _remembered(self) -> list[tuple[Entry, DeliveredReply]]:
        if self.previous or not self._memory:
            return []
        return [(entry, memo) for entry, key in self._chain[0] if (memo := self._memory.get(key))]

    @cached_property
    def _chain(self) -> tuple[list[tuple[Entry, str]], str]:
        """Each of the model's turns with its key, and a digest of them all."""
        keyed = []
        digest = self.previous or next(filter(None, map(_user_text, self.entries)), "")
        for entry in self.entries:
            if entry.role == "model":
                digest, key = _link(digest, entry)
                keyed.append((entry, key))
        return keyed, digest


def _link(digest: str, turn: Entry) -> tuple[str, str]:
    """The digest after this turn, and its key.

    Clients rewrite bodies, but keep call ids and, apart from its spacing, text. "Done." is not
    unique, so text is known by all that the model said before it.
    """
    mark = " ".join(turn.calls) or "".join(turn.texts).strip()
    digest = hashlib.sha256(f"{digest}\0{mark}".encode(errors="replace")).hexdigest()
    return digest, turn.calls[0] if turn.calls and len(turn.calls[0]) >= _UNIQUE_ID else digest


def _user_text(entry: Entry) -> str:
    if entry.role != "user":
        return ""
    return "\n".join(t for text in entry.texts if not (t := text.strip()).startswith(_ADDED))

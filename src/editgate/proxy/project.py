"""One repository as the proxy holds it: its gate, its sessions and its hidden turns."""

import asyncio
import secrets
import threading
from functools import partial

from editgate.errors import EditgateError
from editgate.gate import Gate
from editgate.logs import logger
from editgate.proxy import notes
from editgate.proxy.conversation import Conversation
from editgate.proxy.intent import offers_writers
from editgate.proxy.memory import Memory
from editgate.proxy.sessions import CheckPool, Session
from editgate.proxy.telemetry import Metrics
from editgate.workspace import Tree

_SESSIONS = 1000  # kept in memory; others are read from the store again
_SHADOW_GRACE = 10  # seconds


class Project:
    def __init__(self, name: str, gate: Gate, metrics: Metrics) -> None:
        self.name = name
        self.gate = gate
        self.metrics = metrics
        # Read once: it takes a snapshot, which most requests must not wait for.
        self.policy = gate.policy
        self.settings = self.policy.proxy
        self.memory = Memory(gate.repo.state / "proxy", self.settings.keep)
        self._sessions: dict[str, Session] = {}
        self._pool = CheckPool(name, gate, metrics)

    def session(self, name: str | None) -> Session:
        """The session of this name, or a new one."""
        name = name or f"proxy-{secrets.token_hex(8)}"
        session = self._sessions.pop(name, None) or Session(self._pool, name)
        if len(self._sessions) >= _SESSIONS:
            oldest = next((key for key, old in self._sessions.items() if not old.jobs), "")
            self._sessions.pop(oldest, None)
        self._sessions[name] = session
        return session

    def snapshot(self) -> asyncio.Future[Tree]:
        tree = self._pool.run(self.gate.repo.snapshot)
        # A failure is reported by the check that needs this, and there may be none.
        tree.add_done_callback(lambda done: done.cancelled() or done.exception())
        return tree

    def text_can_edit(self, conversation: Conversation) -> bool:
        """Whether a reply's text counts as an edit. By default, not if the agent has write tools.

        Its side calls offer no tools, so this is remembered for the session.
        """
        by_tool = offers_writers(conversation)
        if conversation.named_session:
            session = self.session(conversation.named_session)
            by_tool = session.writes_by_tool = session.writes_by_tool or by_tool
        wanted = {"auto": not by_tool, "always": True, "never": False}[self.settings.text_edits]
        return wanted and not conversation.side_call

    def cannot_read(self, what: str) -> str | None:
        """Do as `on_error` says about a reply that cannot be read. Returns the refusal, if any."""
        refused = self.policy.on_error == "block" and self.policy.mode != "shadow"
        self.metrics.replies.labels(self.name, "other", "refused" if refused else "unchecked").inc()
        fate = "refused" if refused else "relayed unchecked"
        logger(__name__).warning(f"{fate}: editgate cannot read {what}", repo=self.name)
        return notes.unreadable(what) if refused else None

    def known(self, name: str | None) -> Session | None:
        return self._sessions.get(name) if name else None

    async def passes_alone(self, edit: object, seconds: float) -> bool:
        """Whether an edit passes the single-edit checks within this time."""
        if edit is None:
            return True
        cancel = threading.Event()
        check = partial(self.gate.check, edit, depth=self.policy.depth.edit, cancel=cancel)
        try:
            return not (await asyncio.wait_for(self._pool.run(check), seconds)).blocks
        except (TimeoutError, EditgateError):
            return False
        finally:
            cancel.set()

    def start(self) -> None:
        if self.settings.warm:
            self._pool.threads.submit(self._warm)

    async def close(self) -> None:
        """Cancel the checks. Their tasks stay open in the store, to be taken up again."""
        jobs = [job for session in self._sessions.values() for job in session.jobs]
        if jobs:
            # Give shadow verdicts and token counts a moment to be recorded.
            grace = _SHADOW_GRACE if self.policy.mode == "shadow" else 0.1
            await asyncio.wait([job.future for job in jobs], timeout=grace)
            for job in jobs:
                job.cancel()
            await asyncio.wait([job.future for job in jobs])
        await asyncio.to_thread(self._pool.threads.shutdown)

    def _warm(self) -> None:
        try:
            for note in self.gate.warm(wait=False):
                logger(__name__).info("not warmed", repo=self.name, reason=note)
        except (EditgateError, OSError) as error:
            logger(__name__).warning("not warmed", repo=self.name, reason=str(error))

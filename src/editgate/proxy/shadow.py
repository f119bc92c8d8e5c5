"""Shadow mode: the reply is relayed untouched, and a copy of it is judged afterwards."""

import asyncio
import re
from contextlib import suppress

import httpx2

from editgate.proxy.answer import read_answer
from editgate.proxy.client import Client, relay
from editgate.proxy.conversation import Conversation
from editgate.proxy.intent import read_intent
from editgate.proxy.project import Project
from editgate.proxy.upstream import Forward, TooLarge, Upstreams, decompress
from editgate.replies import aws_events

# Bytes on which a client may start to write.
_ACTIONABLE = re.compile(rb'"tool_use"|"tool_calls": ?\[|"call_id"|```|<<<<<<<')
_SNAPSHOT_WAIT = 2  # seconds


class Shadow:
    """Takes its snapshot while the model answers, as the client may write straight after."""

    def __init__(self, project: Project, conversation: Conversation) -> None:
        self._project = project
        self._conversation = conversation
        self._tree = project.snapshot()
        self._text_edits = project.text_can_edit(conversation)
        self._waited = False
        self._response: httpx2.Response | None = None
        self._copy = bytearray()

    async def run(self, upstreams: Upstreams, forward: Forward, client: Client) -> None:
        try:
            await relay(upstreams, forward.readable(), client, self._tap)
        finally:
            # Also when cancelled: some clients hang up as soon as they have the last event.
            with suppress(TooLarge, httpx2.DecodingError):
                await self._judge()

    async def _tap(self, response: httpx2.Response, chunk: bytes) -> None:
        self._response = response
        if len(self._copy) <= self._project.settings.max_body:
            self._copy += chunk
        if self._waited or self._tree.done():
            return
        kind = response.headers.get("content-type", "")
        opaque = "content-encoding" in response.headers or kind == aws_events.CONTENT_TYPE
        if opaque or _ACTIONABLE.search(chunk):
            self._waited = True
            await asyncio.wait([self._tree], timeout=_SNAPSHOT_WAIT)

    async def _judge(self) -> None:
        project, conversation, response = self._project, self._conversation, self._response
        if response is None:
            return
        encoding = response.headers.get("content-encoding", "")
        raw = await decompress(bytes(self._copy), encoding, project.settings.max_body)
        answer = read_answer(conversation.dialect, response, raw)
        if answer.failed:
            return
        repo, api = project.name, conversation.dialect.name
        project.metrics.replies.labels(repo, api, "shadow").inc()
        project.metrics.count_tokens(repo, api, "delivered", answer.reply)
        intent = read_intent(conversation, answer, project.policy, text_edits=self._text_edits)
        if not (intent.writes or conversation.session):
            return
        session = project.session(conversation.session)
        if intent.writes or not session.idle:
            session.submit(intent, conversation, self._tree)
            conversation.remember(
                answer, hidden=[], session="" if intent.finishes else session.name
            )

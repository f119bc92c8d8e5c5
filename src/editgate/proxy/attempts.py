"""The HTTP side of one gated request: attempts upstream, and one reply to the client."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from dataclasses import replace

import httpx2
import tenacity

from editgate.agents.outages import ServerError
from editgate.logs import logger
from editgate.policy.model import ProxySettings
from editgate.proxy.answer import Answer, broken, is_stream, read_answer, reply_headers
from editgate.proxy.client import Client, outage
from editgate.proxy.conversation import Conversation
from editgate.proxy.dialects.events import Json, dump
from editgate.proxy.dialects.messages import BINDING_BETA
from editgate.proxy.telemetry import attempt_span, describe
from editgate.proxy.upstream import Forward, RawHeaders, TooLarge, Upstreams, gather, without

_TRIES = 4
_backoff = tenacity.wait_exponential(multiplier=0.25)


class Attempts:
    def __init__(
        self,
        upstreams: Upstreams,
        forward: Forward,
        client: Client,
        conversation: Conversation,
        settings: ProxySettings,
    ) -> None:
        self._upstreams = upstreams
        self._forward = forward.readable()
        self._client = client
        self._conversation = conversation
        self._dialect = conversation.dialect
        self._settings = settings
        self._heartbeat = self._dialect.heartbeat()
        self._overrides: Json = {}
        self._first_stream = bytearray()
        self._beating: asyncio.Task[None] | None = None

    @property
    def shown_id(self) -> str | None:
        return self._heartbeat.response_id

    def use(self, model: str) -> None:
        """From now on ask this model, given as `provider:id`, if it speaks the client's API."""
        provider, _, name = model.partition(":")
        if provider in self._conversation.providers:
            self._overrides = {"model": name}

    async def first(self) -> Answer:
        """The first attempt. A failure is not retried: the client has its own rules for that."""
        conversation = self._conversation
        answer = await self._ask(conversation.restored)
        unbound = _signature_refused(answer) and self._dialect.unbound(conversation.restored)
        if unbound and not (conversation.unbound or conversation.signed):
            second = await self._ask(conversation.restored, unbind=True)
            if second.status != 400:
                logger(__name__).warning("thinking does not fit its history, and is dropped")
                conversation.unbind()
                return second
        return answer

    async def again(self, turns: list[Json], seconds: float) -> Answer:
        """A hidden retry, repeated after outages. Raises TimeoutError when the time is up."""
        body = self._conversation.continued_with(turns)
        # Upstream would answer a known key with the attempt that was rejected.
        headers = without(self._forward.headers, b"idempotency-key")
        self._forward = replace(self._forward, headers=headers)
        async with asyncio.timeout(seconds):
            patient = tenacity.AsyncRetrying(
                retry=tenacity.retry_if_result(lambda got: got.failed and _error(got).transient),
                wait=_wait,
                stop=tenacity.stop_after_attempt(_TRIES) | tenacity.stop_before_delay(seconds),
                retry_error_callback=_last_answer,
            )
            answer: Answer = await patient(self._ask, body)
        return answer

    @contextmanager
    def heartbeats(self) -> Iterator[None]:
        """Stops keep-alives on exit. They start only after a 200, so a 429 keeps its headers."""
        try:
            yield
        finally:
            if self._beating:
                self._beating.cancel()

    async def deliver(self, answer: Answer) -> None:
        if self._client.status is None:
            await self._client.answer(answer)
        elif answer.streamed:
            await self._client.end(self._heartbeat.join(answer.raw))
        elif answer.body is not None:
            stream = self._dialect.stream(answer.body, self._conversation.body)
            await self._client.end(self._heartbeat.join(stream))
        else:
            await self._client.end(self._heartbeat.join(self._dialect.error(answer.error)))

    async def _ask(self, body: Json, unbind: bool = False) -> Answer:
        started = time.monotonic()
        model = self._overrides.get("model") or self._conversation.model
        with attempt_span(self._dialect.provider, model) as span:
            try:
                answer = await self._read(self._request(body, unbind))
            except httpx2.HTTPError as error:
                answer = broken(outage(error))
            except TooLarge as error:
                answer = broken(str(error))
            describe(span, answer.status, answer.reply)
        return replace(answer, reply=replace(answer.reply, seconds=time.monotonic() - started))

    def _request(self, body: Json, unbind: bool) -> Forward:
        forward = self._forward
        if self._overrides:
            body = body | self._overrides
        if (unbind or self._conversation.unbound) and (unbound := self._dialect.unbound(body)):
            betas = b",".join(filter(None, [forward.header(b"anthropic-beta"), BINDING_BETA]))
            forward, body = forward.with_header(b"anthropic-beta", betas), unbound
        return forward if body is self._conversation.body else forward.with_body(dump(body))

    async def _read(self, forward: Forward) -> Answer:
        async with aclosing(await self._upstreams.open(forward)) as response:
            into = bytearray()
            if is_stream(response) and not self._beating:
                into = self._first_stream
                self._beating = asyncio.create_task(self._beat(reply_headers(response)))
            raw = await gather(response.aiter_bytes(), into, self._settings.max_body)
        return read_answer(self._dialect, response, raw)

    async def _beat(self, headers: RawHeaders) -> None:
        while True:
            await asyncio.sleep(self._settings.heartbeat)
            if self._client.status is None:
                await self._client.start(200, headers)
            await self._client.write(self._heartbeat.beat(self._first_stream))


def _signature_refused(answer: Answer) -> bool:
    return answer.status == 400 and b"signature" in answer.raw and b"thinking" in answer.raw


def _error(answer: Answer) -> ServerError:
    status = None if answer.streamed else answer.status
    text = answer.raw.decode(errors="replace")
    return ServerError(text, status, httpx2.Headers(answer.headers))


def _last_answer(state: tenacity.RetryCallState) -> Answer:
    assert state.outcome
    answer: Answer = state.outcome.result()
    return answer


def _wait(state: tenacity.RetryCallState) -> float:
    asked = _error(_last_answer(state)).retry_after
    return _backoff(state) if asked is None else asked

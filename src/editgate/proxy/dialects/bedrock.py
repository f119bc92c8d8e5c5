"""Anthropic Messages as Bedrock serves it: the same JSON, streamed in AWS's binary frames."""

from collections.abc import Iterator
from dataclasses import dataclass

from editgate.proxy.dialects.events import Json, ServerEvent, dump
from editgate.proxy.dialects.messages import BINDING_BETA, Messages
from editgate.replies import aws_events


@dataclass(frozen=True)
class _Frame(ServerEvent):
    frame: bytes

    @property
    def raw(self) -> bytes:
        return self.frame


class Bedrock(Messages):
    def events(self, stream: bytes) -> Iterator[ServerEvent]:
        return (_Frame([b"data:" + data], frame) for frame, data in aws_events.frames(stream))

    def encode(self, data: Json) -> bytes:
        return aws_events.chunk(dump(data))

    def error(self, error: Json) -> bytes:
        return aws_events.exception(str(error.get("message")))

    def unbound(self, request: Json) -> Json | None:
        """Bedrock takes betas in the body, and not in a header."""
        betas = [*(request.get("anthropic_beta") or ()), BINDING_BETA.decode()]
        return super().unbound(request | {"anthropic_beta": betas})

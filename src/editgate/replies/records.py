"""What a model answered."""

import json
from dataclasses import astuple, dataclass, field
from operator import add
from typing import Any

from editgate.errors import DamagingEdit, UsageError
from editgate.replies.endings import TOKEN_LIMIT


@dataclass(frozen=True)
class Usage:
    """Tokens. `input` includes those read from and written to the prompt cache."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0  # the part of `cache_write` that is kept for an hour, and costs more

    @property
    def total(self) -> int:
        return self.input + self.output

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*map(add, astuple(self), astuple(other)))


@dataclass(frozen=True)
class Charge:
    """The tokens of one request. Prices depend on its model and on its length."""

    model: str | None
    usage: Usage


@dataclass(frozen=True)
class Call:
    """A tool call. `input` is a mapping, or text that was not JSON."""

    name: str
    input: Any
    id: str = ""


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: tuple[Call, ...] = ()
    model: str | None = None  # the id that the server reported
    usage: Usage = Usage()
    cost: float | None = None  # in US dollars; None when the price is not known
    cut_off: bool = False  # the model did not get to its end, so it must not be applied
    seconds: float = 0.0
    prompt: str = field(default="", repr=False)  # what it answers, for the record
    ending: str = ""  # what cut it off, in the provider's word
    charges: tuple[Charge, ...] = field(default=(), repr=False, compare=False)  # make up `usage`

    @property
    def edit(self) -> object:
        """What the gate is to read: the tool calls if there are any, else the text."""
        return [{"name": call.name, "input": call.input} for call in self.calls] or self.text

    @property
    def raw(self) -> str:
        """Text and tool calls together, for the record."""
        calls = json.dumps(self.edit, ensure_ascii=False, default=str) if self.calls else ""
        return "\n".join(filter(None, [self.text, calls]))

    @property
    def unfinished(self) -> DamagingEdit | None:
        """The refusal of a reply that was cut off."""
        if not self.cut_off:
            return None
        if self.ending in ("", *TOKEN_LIMIT):
            said = "The reply was cut off at the token limit. Send a shorter edit."
        else:
            said = f"The reply did not come to its end ({self.ending}). Send the whole edit again."
        return DamagingEdit("truncated", said)


class UnreadableReply(UsageError):
    """A value that is no reply at all. Asking the model again would not help."""

    def __init__(self, value: object, reply: Reply) -> None:
        super().__init__(
            f"editgate cannot read an edit from a value of type {type(value).__name__}. Give it "
            "text, tool calls, a finished response of an SDK, or the result of an agent's run."
        )
        self.reply = reply  # as much as could be read, such as its usage

"""When to retry and whom to ask."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from editgate.policy.fields import Duration, Globs, Names, Section

Start = Literal["fresh", "repair"]
_Attempts = Annotated[int, Field(ge=1, le=1000, strict=True)]
_Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


def _model(name: str) -> str:
    if not re.fullmatch(r"(anthropic|openai):\S+", name):
        raise ValueError("write a model as anthropic:ID or openai:ID")
    return name


def _url(url: str) -> str:
    if not url.startswith(("http://", "https://", "${")):
        raise ValueError("write a URL that starts with http:// or https://, or ${NAME}")
    return url


_Url = Annotated[str, AfterValidator(_url)]


class Budget(Section):
    tokens: Annotated[int, Field(gt=0)] | None = None
    """No further attempt once a task has used this many tokens, input and output together."""
    usd: Annotated[_Dollars, Field(gt=0)] | None = None
    """No further attempt once a task has cost this many US dollars."""
    time: Duration | None = None
    """No further attempt once a task has taken this long."""


class Price(Section):
    model: str
    """The model's id, or the start of it."""
    input: _Dollars
    """US dollars for a million input tokens."""
    output: _Dollars
    """US dollars for a million output tokens."""


class Retry(Section):
    attempts: _Attempts = 3
    """How many tries the agent has, the first included."""
    start: Start = "fresh"
    """`fresh` discards a rejected edit; `repair` has the next one made on top of it."""
    stop_on_repeat: bool = False
    """Give up on an agent at once when it fails in a way that it has failed before."""
    budget: Budget = Budget()
    """Limits on a whole task, escalations included."""
    prices: tuple[Price, ...] = ()
    """Prices of models that editgate does not know, or that cost you something else."""
    undo: bool = False
    """Where the agent writes for itself, take its changes back when the task fails for good."""


class Route(Section):
    codes: Names = ()
    """Fits findings with one of these codes."""
    checks: Names = ()
    """Fits findings from one of these checks or criteria."""
    paths: Globs = ()
    """Fits a failed change that touches one of these paths."""
    then: Literal["retry", "escalate", "person", "stop", "refactoring"] = "retry"
    """Try again, go to the ladder's next step, go straight to a person, or end the task.
    `refactoring` says that changes within `paths` are excused from `needs_test`."""
    attempts: _Attempts | None = None
    """How many tries the agent has, in place of the usual number."""
    start: Start | None = None
    """Where the next try starts, in place of `retry.start`."""
    note: str = ""
    """Advice that is added to the feedback."""

    @model_validator(mode="after")
    def _has_a_condition(self) -> Self:
        if not (self.codes or self.checks or self.paths):
            raise ValueError("a route needs `codes`, `checks` or `paths`")
        if self.then == "refactoring" and not self.paths:
            raise ValueError("`then: refactoring` needs the `paths` that it is about")
        return self


class Person(Section):
    webhook: _Url | None = None
    """A URL to which the review is posted as JSON. `${NAME}` is read from the environment."""
    command: str | None = None
    """A shell command that gets the same JSON on stdin."""
    expires: Duration | None = None
    """A review that nobody has settled by then counts as rejected."""


class EscalationStep(Section):
    model: Annotated[str, AfterValidator(_model)] | None = None
    """A stronger model, as `anthropic:ID` or `openai:ID`."""
    base_url: _Url | None = None
    """That model's server. Left out: the first agent's, if it has the same provider."""
    command: str | None = None
    """A command to use as the agent."""
    attempts: _Attempts = 1
    """How many tries that model or command has."""
    person: Person | None = None
    """Ask a person. This is the ladder's last step; write `person: {}` to notify nobody."""

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if sum(kind is not None for kind in (self.model, self.command, self.person)) != 1:
            raise ValueError("each step takes exactly one of `model`, `command` and `person: {}`")
        if self.base_url and not self.model:
            raise ValueError("`base_url` goes with `model`")
        return self

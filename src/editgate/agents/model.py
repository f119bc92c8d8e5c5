"""A model as an agent: it reads and searches the copy, then answers with an edit."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Protocol

from editgate.agents import tools
from editgate.agents.outages import ServerError, patiently
from editgate.agents.records import AgentError, GiveUp, Turn
from editgate.agents.settings import AgentSettings
from editgate.errors import UsageError
from editgate.logs import logger
from editgate.replies import Call, Reply, Usage, with_cost
from editgate.replies.endings import OUTAGES

Message = dict[str, Any]

MOST_STEPS = 40
_ROLE = "You are a careful programmer. Make the smallest change that does the task well."
_LAST_STEP = "\n\nYou have no more reads left. Answer with your edit now."


class Api(Protocol):
    """One provider's wire format. Failures are raised as `ServerError`."""

    def send(
        self, system: str, messages: list[Message], with_tools: bool, timeout: float
    ) -> tuple[Reply, list[Message]]:
        """The reply, and the same as messages to append to the history."""

    def results(self, answers: Sequence[tuple[Call, str]]) -> list[Message]: ...

    def adapt(self, error: ServerError) -> bool:
        """Stop sending a parameter that this error objects to. False if it names none."""

    @property
    def sampling(self) -> dict[str, Any]:
        """The limits and sampling settings that are really sent."""


class ModelAgent:
    def __init__(self, settings: AgentSettings, api: Api) -> None:
        self.settings = settings
        self.api = api
        self._tools = settings.tools

    def complete(self, prompt: str) -> Reply:
        """One plain answer, with no tools and none of editgate's instructions."""
        started = time.monotonic()
        messages = [{"role": "user", "content": prompt}]
        paid: list[Reply] = []
        self._ask(messages, self.settings.timeout, paid, plain=True)
        return self._with_usage(paid[-1], paid, started, prompt)

    def __call__(self, turn: Turn) -> Reply:
        started = time.monotonic()
        messages: list[Message] = [{"role": "user", "content": turn.prompt}]
        steps: list[Reply] = []
        while True:
            left = self.settings.timeout
            if turn.seconds_left is not None:
                left = min(left, turn.seconds_left - (time.monotonic() - started))
            try:
                reply, its_turn = self._ask(messages, max(left, 1), steps)
            except (ServerError, UsageError) as error:
                if not steps:
                    raise
                outage = AgentError(str(error))  # a key that has just worked is no bad usage
                outage.spent = self._with_usage(Reply(model=steps[-1].model), steps, started, "")
                raise outage from None
            reads = tools.reads(reply)
            used = sum(step.usage.total for step in steps)
            spent = left <= 0 or (turn.tokens_left is not None and used >= turn.tokens_left)
            if not reads or reply.cut_off or spent or len(steps) >= MOST_STEPS:
                break
            note = _LAST_STEP if len(steps) == MOST_STEPS - 1 else ""
            answers = [(call, tools.answer(call, turn.workdir) + note) for call in reads]
            messages += [*its_turn, *self._history(reply, answers)]
        reply = self._with_usage(reply, steps, started, turn.prompt)
        if (reason := tools.reason_to_give_up(reply)) is not None:
            raise GiveUp(reason, reply)
        return replace(reply, calls=tools.edit_calls(reply.calls))

    def _history(self, reply: Reply, answers: list[tuple[Call, str]]) -> list[Message]:
        if reply.calls:
            return self.api.results(answers)
        return [{"role": "user", "content": "\n\n".join(text for _, text in answers)}]

    def _ask(
        self, messages: list[Message], seconds: float, paid: list[Reply], plain: bool = False
    ) -> tuple[Reply, list[Message]]:
        """Every reply is added to `paid`, also one that the server broke off."""

        def send(with_tools: bool) -> tuple[Reply, list[Message]]:
            system = self._system(plain, with_tools)
            reply, its_turn = self.api.send(system, messages, with_tools, seconds)
            paid.append(reply)
            if reply.ending in OUTAGES:
                raise ServerError(f"The server broke off its reply ({reply.ending}).")
            return reply, its_turn

        def request() -> tuple[Reply, list[Message]]:
            with_tools = self._tools and not plain
            try:
                return send(with_tools)
            except ServerError as error:
                if self.api.adapt(error):
                    return request()
                if not (with_tools and len(messages) == 1 and _refuses_tools(error)):
                    raise
                refusal = str(error)
            answer = send(False)
            self._tools = False  # only now is it known that the tools were the trouble
            logger(__name__).warning(
                "the server refuses tools, so the model has to ask for files in text",
                model=self.settings.model,
                refusal=refusal,
            )
            return answer

        try:
            return patiently(request, seconds)
        except ServerError as error:
            if error.status in (401, 403, 404):
                advice = "Check the key, the model's id and the base URL."
                raise UsageError(f"{self.settings.model}: {error} {advice}") from None
            raise ServerError(f"{self.settings.model}: {error}", error.status) from None

    def _system(self, plain: bool, with_tools: bool) -> str:
        if plain:
            return self.settings.system or ""
        parts = [self.settings.system or _ROLE]
        if self.settings.tools:
            parts.append(tools.WITH_TOOLS if with_tools else tools.WITHOUT_TOOLS)
        return "\n\n".join(parts)

    def _with_usage(self, reply: Reply, steps: list[Reply], started: float, prompt: str) -> Reply:
        whole = replace(
            reply,
            model=reply.model or self.settings.model_id,
            usage=sum((step.usage for step in steps), Usage()),
            charges=tuple(charge for step in steps for charge in step.charges),
            seconds=time.monotonic() - started,
            prompt=prompt,
        )
        return with_cost(whole)


def _refuses_tools(error: ServerError) -> bool:
    """Servers word this in many ways, and llama.cpp says it with a 500."""
    named = "tool" in str(error).lower()
    return error.status in (400, 422) or (named and error.status in (500, 501))

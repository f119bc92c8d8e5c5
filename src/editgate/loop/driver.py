"""The retry loop: ask an agent, give its answer to the task, and do as the decision says."""

import inspect
import os
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path
from threading import Event

from editgate.agents import (
    Agent,
    AgentError,
    AgentSettings,
    GiveUp,
    Reply,
    Turn,
    open_agent,
    read_reply,
    require_key,
)
from editgate.agents.tools import reason_to_give_up
from editgate.change import Change
from editgate.errors import Cancelled, UsageError
from editgate.logs import logger
from editgate.loop.prompt import first_prompt, retry_prompt
from editgate.loop.task import Decision, Task
from editgate.policy.retry import EscalationStep
from editgate.policy.store import expand
from editgate.replies import UnreadableReply
from editgate.store import Outcome
from editgate.workspace import Repository
from editgate.workspace.checkout import Checkout, temporary_checkout

MOST_INSTRUCTION = 1_000_000


def run(
    task: Task,
    agent: Agent,
    *,
    settings: AgentSettings | None = None,
    context: str = "",
    prompt: Callable[[Task, Decision | None], str] | None = None,
    on_turn: Callable[[Turn], None] | None = None,
    on_decision: Callable[[Decision], None] | None = None,
    cancel: Event | None = None,
    open_next: Callable[[AgentSettings], Agent] = open_agent,
) -> Outcome:
    """Drive a task to its end. An agent's outage is an outcome with the status `error`.

    `settings` are the first agent's, which the ladder's models inherit. `context` joins the
    prompt; `prompt` replaces it, given the task and the last decision. `open_next` opens the
    ladder's agents.
    """
    decision = None
    try:
        _require_ladder(task, settings)
        while not task.ended:
            text = prompt(task, decision) if prompt else prompt_for(task, decision, context)
            with ExitStack() as stack:
                turn, edits = _turn(task, text, decision, stack)
                if on_turn:
                    on_turn(turn)
                decision = _attempt(task, agent, turn, edits, cancel)
            if on_decision:
                on_decision(decision)
            _warn_of_unknown_price(task)
            if decision.action == "stop":
                task.abort("The change could not be checked.")
            elif decision.action == "escalate" and task.step:
                agent = open_next(_stronger(task.step, settings))
    except AgentError as error:
        if error.spent:
            task.spend(error.spent)
        task.abort(str(error))
    except (Cancelled, KeyboardInterrupt):
        task.abort("The task was interrupted.", "interrupted")
        raise
    except Exception as error:
        task.abort(str(error) or type(error).__name__)
        raise
    return task.outcome


def prompt_for(task: Task, last: Decision | None, context: str = "") -> str:
    given = task.outcome
    first = first_prompt(given.instruction, task.tree, given.files, given.must_pass, context)
    return retry_prompt(first, given.attempts, last.feedback) if last else first


def checked_instruction(instruction: str) -> str:
    if not isinstance(instruction, str) or not instruction.strip():
        raise UsageError("The task is empty: say what the agent is to do.")
    if len(instruction) > MOST_INSTRUCTION:
        raise UsageError(f"A task may have at most {MOST_INSTRUCTION:,} characters.")
    return instruction


def repository_paths(repo: Repository, files: Iterable[str | Path]) -> list[str]:
    """Paths as a person gives them: from the current folder, from the root, or absolute."""
    paths = []
    for name in [files] if isinstance(files, str | Path) else files:
        here = Path(name).absolute()
        here = here.parent.resolve() / here.name
        use_here = here.is_relative_to(repo.root) and (here.exists() or Path(name).is_absolute())
        path = Path(os.path.normpath(here if use_here else repo.root / name))
        if not path.is_relative_to(repo.root):
            raise UsageError(f"{name} is outside the repository.")
        if path.is_dir():
            raise UsageError(f"{name} is a folder: name the files that the agent should see.")
        paths.append(path.relative_to(repo.root).as_posix())
    if ignored := sorted(repo.ignored(paths)):
        raise UsageError(f"{ignored[0]} is git-ignored, so it is not shown to an agent.")
    return paths


def _turn(
    task: Task, prompt: str, last: Decision | None, stack: ExitStack
) -> tuple[Turn, Callable[[], Change]]:
    """A turn, and a function that gives what the agent has done in its copy."""

    @cache
    def copy() -> Checkout:
        return stack.enter_context(temporary_checkout(task.tree))

    given, budget = task.outcome, task.policy.retry.budget
    turn = Turn(
        prompt,
        given.instruction,
        last.feedback if last else "",
        len(given.attempts) + 1,
        given.files,
        given.must_pass,
        budget.time and budget.time - (time.time() - given.started_at),
        budget.tokens and budget.tokens - given.spend.tokens,
        lambda: copy().path,
    )
    return turn, lambda: copy().change() if copy.cache_info().currsize else Change()


def _attempt(
    task: Task, agent: Agent, turn: Turn, edits: Callable[[], Change], cancel: Event | None
) -> Decision:
    started = time.monotonic()

    def recorded(reply: Reply) -> Reply:
        seconds = reply.seconds or time.monotonic() - started
        return replace(reply, prompt=reply.prompt or turn.prompt, seconds=seconds)

    try:
        answer = agent(turn)
    except GiveUp as gave_up:
        return task.give_up(gave_up.reason, reply=recorded(gave_up.reply or Reply()))
    except AgentError as error:
        if turn.seconds_left is None or time.monotonic() - started < turn.seconds_left:
            raise
        spent = recorded(error.spent or Reply())
        return task.give_up("it was stopped before it answered.", reply=spent)
    if inspect.iscoroutine(answer):
        answer.close()
        raise UsageError("The agent returned a coroutine: define it with `async def`.")
    if cancel and cancel.is_set():
        raise Cancelled("The task was cancelled.")
    if isinstance(answer, Change):
        return task.finish(answer, reply=recorded(Reply()), cancel=cancel)
    try:
        reply = recorded(read_reply(answer))
    except UnreadableReply as unknown:
        reply = recorded(unknown.reply)
        if not edits():
            task.spend(reply)
            raise
    if (reason := reason_to_give_up(reply)) is not None:
        return task.give_up(reason, reply=reply)
    return task.finish(edits() or reply.edit, reply=reply, cancel=cancel)


def _require_ladder(task: Task, first: AgentSettings | None) -> None:
    """Before anything is spent on attempts that would lead to a model which cannot be asked."""
    for step in task.ladder if not task.outcome.shadow else ():
        try:
            require_key(_stronger(step, first))
        except UsageError as error:
            raise UsageError(f"{step.source or 'escalate'}: {error}") from None


def _stronger(step: EscalationStep, first: AgentSettings | None) -> AgentSettings:
    if step.model is None:
        return AgentSettings(command=step.command)
    url = step.base_url and expand(step.base_url)
    return first.stronger(step.model, url) if first else AgentSettings(step.model, url)


def _warn_of_unknown_price(task: Task) -> None:
    *earlier, last = (attempt.spend.unpriced_tokens for attempt in task.outcome.attempts)
    if task.policy.retry.budget.usd and last and not any(earlier):
        logger(__name__).warning(
            "the money budget cannot count this model: give its price in retry.prices",
            model=task.outcome.attempts[-1].model,
        )

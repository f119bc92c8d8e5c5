"""`guard`: a function that answers turns becomes a function that does tasks."""

import functools
import inspect
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Any, Protocol, TypedDict, TypeVar, Unpack, overload

from editgate.agents import Agent, Turn
from editgate.errors import Cancelled, UsageError
from editgate.gate import Gate
from editgate.loop.driver import checked_instruction, repository_paths, run
from editgate.loop.task import Task
from editgate.policy import Policy
from editgate.store import Outcome

R_co = TypeVar("R_co", covariant=True)


class Options(TypedDict, total=False):
    files: Iterable[str | Path]  # shown to the agent
    must_pass: Iterable[str]
    allow: Iterable[str]
    context: str  # more text for the prompt


class Guarded(Protocol[R_co]):
    def __call__(self, instruction: str, **options: Unpack[Options]) -> R_co: ...


@dataclass(frozen=True)
class Guard:
    open_gate: Callable[[], Gate | nullcontext[Gate]]
    model: str | None

    @overload
    def __call__(  # type: ignore[overload-overlap]
        self, agent: Callable[[Turn], Awaitable[object]]
    ) -> Guarded[Coroutine[Any, Any, Outcome]]: ...
    @overload
    def __call__(self, agent: Agent) -> Guarded[Outcome]: ...
    def __call__(self, agent: Callable[[Turn], Any]) -> Guarded[Any]:
        def plain(instruction: str, **options: Unpack[Options]) -> Outcome:
            return self._run(agent, instruction, None, **options)

        async def waiting(instruction: str, **options: Unpack[Options]) -> Outcome:
            return await _in_a_thread(
                agent, lambda bridge, cancel: self._run(bridge, instruction, cancel, **options)
            )

        is_async = any(map(inspect.iscoroutinefunction, (agent, type(agent).__call__)))
        guarded: Any = waiting if is_async else plain
        functools.update_wrapper(guarded, agent, ("__module__", "__name__", "__doc__"), ())
        del guarded.__wrapped__  # its signature is not the agent's
        return guarded  # type: ignore[no-any-return]

    def _run(
        self,
        agent: Agent,
        instruction: str,
        cancel: Event | None,
        *,
        files: Iterable[str | Path] = (),
        must_pass: Iterable[str] = (),
        allow: Iterable[str] = (),
        context: str = "",
    ) -> Outcome:
        with self.open_gate() as gate:
            task = Task(
                gate,
                checked_instruction(instruction),
                files=repository_paths(gate.repo, files),
                must_pass=must_pass,
                allow=allow,
                model=self.model,
            )
            settings = getattr(agent, "settings", None)
            return run(task, agent, settings=settings, context=context, cancel=cancel)


def guard(
    repo: str | Path | Gate = ".",
    *,
    policy: Policy | str | Path | None = None,
    python: str | Path | None = None,
    timeout: float | None = None,
    model: str | None = None,
) -> Guard:
    """Decorate a plain or async function from a `Turn` to an edit.

    Calling the result with an instruction asks the function until an edit passes or the policy
    says to stop, lands an accepted change, and returns the `Outcome`. `repo` may be an open `Gate`.
    `model` names the agent in the record.
    """
    if callable(repo):
        raise UsageError("Write @editgate.guard() with its parentheses.")
    if isinstance(repo, Gate):
        return Guard(lambda: nullcontext(repo), model)
    return Guard(lambda: Gate(repo, policy=policy, python=python, timeout=timeout), model)


async def _in_a_thread(
    agent: Callable[[Turn], Any], work: Callable[[Agent, Event], Outcome]
) -> Outcome:
    """Run the one loop in a thread of its own, and the agent on the caller's event loop."""
    import asyncio
    import concurrent.futures as futures
    from contextvars import copy_context

    loop, cancel = asyncio.get_running_loop(), Event()

    async def ask(turn: Turn) -> object:
        return await agent(turn)

    def bridge(turn: Turn) -> object:
        asked = asyncio.run_coroutine_threadsafe(ask(turn), loop)
        while not futures.wait([asked], 0.05).done:
            if cancel.is_set() or asked.cancelled():
                asked.cancel()
                raise Cancelled("The task was cancelled.")
        return asked.result()

    # Not the default executor: tasks that filled it would starve the agents that they wait for.
    pool = futures.ThreadPoolExecutor(1, "editgate-task")
    running = loop.run_in_executor(pool, copy_context().run, work, bridge, cancel)
    pool.shutdown(wait=False)
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        cancel.set()
        await asyncio.gather(running, return_exceptions=True)  # nothing may land after we return
        raise

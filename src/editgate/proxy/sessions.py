"""An agent's session and its task. Checks run in threads, one at a time for each session."""

import asyncio
import contextvars
import os
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from threading import Event
from typing import Any, TypeVar

from editgate.agents import price
from editgate.errors import Cancelled, CheckError, EditgateError
from editgate.gate import Gate
from editgate.logs import logger
from editgate.loop import Decision, Task
from editgate.proxy.conversation import Conversation
from editgate.proxy.intent import Intent
from editgate.proxy.telemetry import Metrics, check_span
from editgate.workspace import Tree

T = TypeVar("T")

# None: there was nothing to judge, or nobody wants the answer any more.
Result = Decision | EditgateError | None


class CheckPool:
    """The gate, threads and limits that the sessions of one repository share."""

    def __init__(self, name: str, gate: Gate, metrics: Metrics) -> None:
        self.name, self.gate, self.metrics = name, gate, metrics
        # Each check works on a copy of its own. Edits must not queue behind whole test runs.
        cores = os.cpu_count() or 1
        self.slots = {"edit": asyncio.Semaphore(2 * cores), "finish": asyncio.Semaphore(2 * cores)}
        self.threads = ThreadPoolExecutor(4 * cores + 8, "editgate-proxy")

    def run(self, work: Callable[..., T], *args: Any) -> asyncio.Future[T]:
        context = contextvars.copy_context()  # carries the span
        loop = asyncio.get_running_loop()
        return loop.run_in_executor(self.threads, lambda: context.run(work, *args))


class SessionJob:
    """Work for a session's task, which waits its turn and then runs in a thread."""

    def __init__(self, work: Callable[["SessionJob"], Coroutine[Any, Any, Result]]) -> None:
        self.cancelled = Event()
        self.in_thread = False
        self.future = asyncio.create_task(work(self))

    @property
    def result(self) -> Result:
        return None if self.future.cancelled() else self.future.result()

    def cancel(self) -> None:
        self.cancelled.set()
        if not self.in_thread:  # a thread keeps the session's turn until it has really stopped
            self.future.cancel()

    async def within(self, seconds: float) -> bool:
        """Wait for it. It goes on after the time is up, but not if the waiter is cancelled."""
        try:
            done, _ = await asyncio.wait([self.future], timeout=max(seconds, 0))
        except asyncio.CancelledError:
            self.cancel()
            raise
        return bool(done)


class Session:
    def __init__(self, pool: CheckPool, name: str) -> None:
        self.name = name
        self.jobs: set[SessionJob] = set()
        self.writes_by_tool = False
        self.pending: SessionJob | None = None  # a finish check that its reply did not wait for
        self._pool = pool
        self._lock = asyncio.Lock()
        self._task: Task | None = None
        self._known = False  # whether the store has been asked for a task

    @property
    def task(self) -> Task | None:
        return self._task if self._task and not self._task.ended else None

    @property
    def idle(self) -> bool:
        """Whether there is certainly nothing to finish."""
        return self._known and not self.task and not self.jobs

    @property
    def checking(self) -> bool:
        return self.pending is not None and not self.pending.future.done()

    @property
    def stronger_model(self) -> str | None:
        """As `provider:id`, once the task has been escalated."""
        step = self.task and self.task.step
        return step.model if step else None

    def submit(
        self, intent: Intent, conversation: Conversation, tree: asyncio.Future[Tree] | None = None
    ) -> SessionJob:
        """Hand a reply to the task. `tree` is a snapshot from before the reply was delivered."""
        slots = self._pool.slots[_stage(intent)] if intent.needs_check else None
        return self._start(partial(self._check, intent, conversation), tree, slots)

    def give_up(self, reason: str) -> SessionJob:
        return self._start(lambda *_: self.task.give_up(reason) if self.task else None)

    def _start(
        self,
        work: Callable[[Event, Tree | None], Result],
        tree: asyncio.Future[Tree] | None = None,
        slots: asyncio.Semaphore | None = None,
    ) -> SessionJob:
        async def in_turn(job: SessionJob) -> Result:
            try:
                async with self._lock, slots or nullcontext():
                    now = await tree if tree else None
                    job.in_thread = True
                    return await self._pool.run(work, job.cancelled, now)
            except Cancelled:
                return None
            except (EditgateError, OSError) as error:
                logger(__name__).warning("could not check", session=self.name, reason=str(error))
                return CheckError(str(error))
            except Exception as error:
                logger(__name__).exception("check crashed", session=self.name)
                return CheckError(f"editgate failed with {type(error).__name__}; see its log.")

        job = SessionJob(in_turn)
        self.jobs.add(job)
        job.future.add_done_callback(lambda _: self.jobs.discard(job))
        return job

    def _check(
        self, intent: Intent, conversation: Conversation, cancel: Event, tree: Tree | None
    ) -> Decision | None:
        # Read afresh for a check: a person may have reviewed or undone the task meanwhile.
        task = (not intent.needs_check and self.task) or self._find(intent, conversation, tree)
        if task is None:
            return None
        cost = price(intent.reply.model, intent.reply.usage)
        reply = replace(
            intent.reply, cost=cost, prompt=intent.reply.prompt or conversation.instruction
        )
        if intent.unread:
            return task.skip("the reply from upstream could not be read")
        if not intent.needs_check:
            task.spend(reply)
            return None
        stage, check = _stage(intent), task.finish if intent.finishes else task.propose
        metrics, repo = self._pool.metrics, self._pool.name
        with check_span(stage, self.name) as span, metrics.check_seconds.labels(repo, stage).time():
            decision = check(intent.edit, reply=reply, cancel=cancel, tree=tree)
            status = "unchecked" if decision.verdict.unchecked else decision.verdict.status
            span.set_attribute("gen_ai.evaluation.score.label", status)
        metrics.verdicts.labels(repo, stage, status).inc()
        logger(__name__).info(
            "checked",
            task=task.id,
            stage=stage,
            status=status,
            action=decision.action,
            hidden_tokens=task.outcome.spend.hidden_tokens,
        )
        return decision

    def _find(self, intent: Intent, conversation: Conversation, tree: Tree | None) -> Task | None:
        gate, provider = self._pool.gate, conversation.dialect.provider
        if intent.writes:
            model = f"{provider}:{conversation.body.get('model')}"
            options: dict[str, Any] = {"door": "proxy", "model": model, "providers": {provider}}
            self._task = Task.open(gate, self.name, conversation.instruction, base=tree, **options)
        else:
            self._task = Task.resume(gate, self.name, providers={provider})
        self._known = True
        return self._task


def _stage(intent: Intent) -> str:
    return "finish" if intent.finishes else "edit"

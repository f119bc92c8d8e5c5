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

from editgate.agents import Reply
from editgate.errors import Cancelled, CheckError, EditgateError
from editgate.gate import Gate
from editgate.logs import logger
from editgate.loop import Decision, Task
from editgate.loop.turns import Turns, choices
from editgate.proxy.conversation import Conversation
from editgate.proxy.intent import Intent
from editgate.proxy.telemetry import Metrics, check_span
from editgate.replies import with_cost
from editgate.workspace import Tree

T = TypeVar("T")
_MAIN = "the main agent"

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
        self.notice = ""  # for the user, with the reply that was checked last
        self.choices = ""  # what they can do about work that has not passed
        self._running: set[str] = set()  # whose commands have been delivered, and not answered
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
        passed = not self._task or not self._task.outcome.verdict or self._task.outcome.accepted
        return self._known and not self.task and not self.jobs and passed and not self.notice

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

    def hear(self, conversation: Conversation) -> None:
        """Commands have ended once their results come, or the user speaks."""
        name = conversation.subagent or _MAIN
        prompted, ran = conversation.prompted, name in self._running and conversation.answers_calls

        def note(*_: object) -> None:
            turns = self._turns(conversation)
            if prompted:
                turns.prompt()
                if self.task:
                    self.task.retitle(conversation.instruction)
            else:
                with turns.ledger() as ledger:
                    ledger.end(name)

        if ran or (prompted and not self.idle):
            self._running.discard(name)
            self._start(note)

    def _check(
        self, intent: Intent, conversation: Conversation, cancel: Event, tree: Tree | None
    ) -> Decision | None:
        turns, self._known, self.notice = self._turns(conversation), True, ""
        reply = replace(
            with_cost(intent.reply), prompt=intent.reply.prompt or conversation.instruction
        )
        if not intent.finishes and (intent.writes or not self.task):
            # Read afresh: a person may have reviewed or undone the task meanwhile.
            self._task = turns.task(conversation.instruction, tree) if intent.writes else None
        task, decision = self.task, None
        if intent.finishes or (task and intent.edit is not None):
            decision = self._judge(turns, intent, conversation, reply, cancel, tree)
        elif task and intent.unread:
            decision = task.skip("the reply from upstream could not be read")
        elif task:
            task.spend(reply)
        unread = decision is not None and decision.verdict.unchecked and not intent.finishes
        if (intent.commands or unread) and (decision is None or decision.action == "proceed"):
            name = conversation.subagent or _MAIN
            with turns.ledger() as ledger:
                ledger.begin("in the background" if intent.lingers else name)
            self._running.add(name)
        return decision

    def _judge(
        self,
        turns: Turns,
        intent: Intent,
        conversation: Conversation,
        reply: Reply,
        cancel: Event,
        tree: Tree | None,
    ) -> Decision | None:
        stage, metrics, repo = _stage(intent), self._pool.metrics, self._pool.name
        with check_span(stage, self.name) as span, metrics.check_seconds.labels(repo, stage).time():
            if intent.finishes:
                how: dict[str, Any] = {"reply": reply, "cancel": cancel, "tree": tree}
                stop = turns.stop(
                    conversation.instruction, said=reply.text, edit=intent.edit, **how
                )
                self._task, decision, self.notice = stop.task, stop.decision, stop.notice
                if decision and stop.task and not stop.send_back:
                    self.choices = choices(stop.task, decision)
                    with turns.ledger() as ledger:
                        ledger.end()
            else:
                assert self._task
                how = {"reply": reply, "cancel": cancel, "subagent": conversation.subagent}
                decision = turns.propose(self._task, intent.edit, tree or self._task.tree, **how)
            if not (decision and self._task):
                return None
            status = "unchecked" if decision.verdict.unchecked else decision.verdict.status
            span.set_attribute("gen_ai.evaluation.score.label", status)
        if "unsafe-path" in decision.verdict.feedback and decision.verdict.unchecked:
            self.notice = (
                f"This edit is outside {self._pool.gate.repo.root}, so it was not checked."
            )
        metrics.verdicts.labels(repo, stage, status).inc()
        logger(__name__).info(
            "checked",
            task=self._task.id,
            stage=stage,
            status=status,
            action=decision.action,
            hidden_tokens=self._task.outcome.spend.hidden_tokens,
        )
        return decision

    def _turns(self, conversation: Conversation) -> Turns:
        model, providers = (
            f"{conversation.dialect.provider}:{conversation.model}",
            conversation.providers,
        )
        return Turns(self._pool.gate, self.name, door="proxy", model=model, providers=providers)


def _stage(intent: Intent) -> str:
    return "finish" if intent.finishes else "edit"

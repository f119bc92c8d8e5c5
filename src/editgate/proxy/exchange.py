"""One gated request: ask, check, ask again with the feedback, and deliver a single reply."""

import time
from dataclasses import replace

from editgate.errors import EditgateError
from editgate.loop import Decision
from editgate.proxy import notes
from editgate.proxy.answer import Answer, broken
from editgate.proxy.attempts import Attempts
from editgate.proxy.conversation import Conversation
from editgate.proxy.dialects.events import Json, parse
from editgate.proxy.intent import Intent, read_intent
from editgate.proxy.project import Project
from editgate.proxy.sessions import Session, SessionJob
from editgate.replies.endings import OUTAGES

_GRACE_SECONDS = 15  # seconds past the deadline for closing a task, or for a check of one edit


class Exchange:
    def __init__(self, project: Project, conversation: Conversation, attempts: Attempts) -> None:
        self._project = project
        self._conversation = conversation
        self._dialect = conversation.dialect
        self._attempts = attempts
        self._session: Session | None = None  # once this reply has to do with a task
        self._text_edits = project.text_can_edit(conversation)
        self._hidden: list[Json] = []
        self._feedback = ""
        self._deadline = 0.0
        self._result = "passed"

    async def run(self) -> None:
        conversation, project = self._conversation, self._project
        session = project.known(conversation.session)
        if session:
            session.hear(conversation)
        escalated = session and session.stronger_model
        if escalated and conversation.working and not conversation.subagent:
            self._attempts.use(escalated)
        with self._attempts.heartbeats():
            answer = await self._attempts.first()
            self._deadline = time.monotonic() + project.settings.deadline
            answer = await self._settle(answer)
        if answer.failed:
            self._result = "upstream-error"
        else:
            self._remember(answer)
        project.metrics.replies.labels(project.name, self._dialect.name, self._result).inc()
        fate = "hidden" if self._result == "withheld" else "delivered"
        project.metrics.count_tokens(project.name, self._dialect.name, fate, answer.reply)
        await self._attempts.deliver(answer)

    async def _settle(self, answer: Answer) -> Answer:
        """Check and retry until there is a reply to deliver."""
        while not answer.failed:
            intent = read_intent(
                self._conversation,
                answer,
                self._project.policy,
                text_edits=self._text_edits,
                retried=bool(self._hidden),
            )
            if refusal := self._unfit(answer, intent):
                return refusal
            job = self._submit(intent)
            if job is None:
                return answer
            if job is self._in_session().pending:
                return self._pending(answer)
            if not await job.within(self._seconds_left):
                return await self._overdue(answer, intent, job)
            decision = job.result
            if isinstance(decision, EditgateError):
                return self._unchecked(answer, intent, decision)
            if notice := self._in_session().notice:
                self._result = "failed" if decision and decision.verdict.blocks else "unchecked"
                choices = self._in_session().choices if self._result == "failed" else ""
                return self._noted(
                    answer, notes.to_client("For you, not the model:", f"{notice}\n{choices}", None)
                )
            if decision is None or decision.action == "proceed":
                self._result = "unchecked" if decision and decision.verdict.unchecked else "passed"
                return answer
            if decision.action in ("review", "stop"):
                choices = self._in_session().choices * intent.finishes
                said = f"{decision.feedback}\n{choices}"
                return self._stop(answer, intent, _headline(decision), said)
            if not self._conversation.repeatable:
                headline = f"This work did not pass. {notes.NO_RETRY}"
                return self._stop(answer, intent, headline, decision.feedback)
            try:
                answer = await self._retry(answer, intent, decision)
            except TimeoutError:
                return await self._out_of_time(answer, intent)
        return answer

    def _unfit(self, answer: Answer, intent: Intent) -> Answer | None:
        """An error in place of an answer that is not the model's fault, and cannot be judged."""
        if intent.edit is not None and answer.reply.ending in OUTAGES:
            return broken(f"Upstream broke off its reply ({answer.reply.ending}).")
        # One line of broken JSON is nothing that a client could act on.
        usable = intent.unread and (parse(answer.raw) or b"\n" in answer.raw.strip())
        refusal = usable and self._project.cannot_read("this answer from upstream")
        return broken(refusal, 400) if refusal else None

    def _submit(self, intent: Intent) -> SessionJob | None:
        """Submit the reply to its task. Returns a job only if the reply has to wait for it."""
        if not (intent.writes or self._session or self._conversation.session):
            return None
        session = self._in_session()
        if session.pending and session.checking:
            if not intent.writes:
                return session.pending if intent.finishes else None
            session.pending.cancel()  # its verdict would be on files that are about to change
        elif not intent.writes and session.idle:
            return None
        elif not intent.needs_check and not intent.writes:
            if session.task:
                session.submit(intent, self._conversation)  # only to count its tokens
            return None
        intent = replace(intent, reply=replace(intent.reply, prompt=self._feedback))
        # A finish check may begin only after its reply has gone out, and the edit been written.
        tree = self._project.snapshot() if intent.finishes and intent.edit is not None else None
        return session.submit(intent, self._conversation, tree)

    async def _retry(self, answer: Answer, intent: Intent, decision: Decision) -> Answer:
        assert answer.body and answer.turn
        dialect, project = self._dialect, self._project
        self._feedback = decision.feedback
        told = notes.to_model(intent, decision.feedback)
        results = [
            (id_, told if id_ == intent.feedback_call else notes.NOT_RUN)
            for id_ in answer.turn.calls
        ]
        turns = [
            *self._hidden,
            *dialect.replay(answer.body, self._conversation.body),
            *dialect.refuse(answer.body, results, told),
        ]
        if decision.model:
            self._attempts.use(decision.model)
        project.metrics.retries.labels(project.name, dialect.name, decision.action).inc()
        again = await self._attempts.again(turns, self._seconds_left)
        project.metrics.count_tokens(project.name, dialect.name, "hidden", answer.reply)
        self._hidden = turns
        return again

    async def _overdue(self, answer: Answer, intent: Intent, job: SessionJob) -> Answer:
        """A check is still running at the deadline. Only a finish check may go on."""
        goes_on = False
        try:
            goes_on = intent.finishes and await self._project.passes_alone(
                intent.edit, _GRACE_SECONDS
            )
        finally:
            if not goes_on:
                job.cancel()
        if not goes_on:
            return await self._out_of_time(answer, intent)
        self._in_session().pending = job
        return self._pending(answer)

    async def _out_of_time(self, answer: Answer, intent: Intent) -> Answer:
        seconds = self._project.settings.deadline
        job = self._in_session().give_up(f"the proxy's deadline of {seconds:g} s passed")
        decision = job.result if await job.within(_GRACE_SECONDS) else None
        headline = f"Time ran out after {seconds:g} s, and this work has not passed."
        ending = decision.feedback if isinstance(decision, Decision) else ""
        return self._stop(answer, intent, headline, f"{self._feedback}\n\n{ending}")

    def _unchecked(self, answer: Answer, intent: Intent, error: EditgateError) -> Answer:
        if self._project.policy.on_error == "allow":
            self._result = "unchecked"
            return answer
        return self._stop(answer, intent, "This work could not be checked.", str(error))

    def _pending(self, answer: Answer) -> Answer:
        self._result = "pending"
        return self._noted(answer, notes.PENDING)

    def _stop(self, answer: Answer, intent: Intent, headline: str, feedback: str) -> Answer:
        # A reply that only ends the task has nothing to withhold, and its agent needs it to stop.
        holds_work = intent.edit is not None or not intent.finishes
        withheld = self._project.settings.rejected == "withhold" if holds_work else None
        note = notes.to_client(headline, feedback, withheld)
        self._result = "withheld" if withheld else "failed"
        if not withheld or answer.body is None:
            return self._noted(answer, note)
        body = self._dialect.notice(answer.body, note)
        return answer.rewritten(self._dialect, self._conversation.body, body)

    def _noted(self, answer: Answer, note: str) -> Answer:
        if answer.body is None:
            return answer
        body = self._dialect.noted(answer.body, f"\n\n{note}\n")
        return answer.rewritten(self._dialect, self._conversation.body, body)

    def _remember(self, answer: Answer) -> None:
        open_task = self._session and (self._session.task or self._session.jobs)
        withheld = self._result == "withheld"
        self._conversation.remember(
            answer,
            hidden=[] if withheld else self._hidden,
            session=self._in_session().name if open_task else "",
            shown_id=self._attempts.shown_id,
            replaced=withheld,
        )

    @property
    def _seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def _in_session(self) -> Session:
        self._session = self._session or self._project.session(self._conversation.session)
        return self._session


def _headline(decision: Decision) -> str:
    if decision.action == "review":
        return "This work waits for a person's review."
    if decision.verdict.status == "error":
        return "This work could not be checked."
    return "This work was rejected, and there will be no further attempt."

"""A task: edits are proposed, judged and ruled on, until one finish passes or hope runs out."""

import hashlib
import secrets
import threading
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import partial
from threading import Event
from typing import Any, Literal, Self

from filelock import FileLock

from editgate import feedback
from editgate.agents import Reply, read_reply
from editgate.change import Change
from editgate.errors import ConflictError, UsageError
from editgate.gate import Gate
from editgate.loop import undo
from editgate.loop.decide import Ruling, decide, ladder, person_of
from editgate.loop.past_fixes import PastFixes
from editgate.loop.record.changes import keep
from editgate.loop.record.learning import own_tasks
from editgate.loop.record.task_record import TaskRecord, spend_of, unfinished
from editgate.loop.writers import WRITERS, Proposal
from editgate.policy import Policy
from editgate.policy.retry import EscalationStep
from editgate.store import Attempt, Outcome, Review
from editgate.store.records import GAVE_UP, Action, Kind, Reason, WriterName
from editgate.verdict import Finding, Verdict
from editgate.workspace import Tree

_LET_THROUGH: dict[Reason, str] = {
    "passed": "",
    "shadow": "Shadow mode let the change through.",
    "unchecked": "The change could not be checked, and the policy lets it through.",
}


@dataclass(frozen=True)
class Decision:
    action: Action
    verdict: Verdict
    feedback: str = ""  # for the agent
    model: str | None = None  # when escalating to a model
    review: str | None = None  # the id of the review that a person is to settle
    ended: bool = False  # the task takes no more edits


class Task:
    """One piece of work, for an agent that has its own loop.

    With `writer="editgate"`, edits wait in memory and land at the finish. With
    `writer="agent"`, the agent writes each edit that may proceed, and the finish is judged on the
    real tree. For evals, `land=False` and `store=False` leave no trace, `base` replaces the working
    tree, and `policy` replaces the base's rules for retrying. `providers` limits the ladder.
    `examples` replaces the store's past failures in feedback, and `record` resumes a task.
    """

    def __init__(
        self,
        gate: Gate,
        instruction: str,
        *,
        files: Iterable[str] = (),
        must_pass: Iterable[str] = (),
        allow: Iterable[str] = (),
        writer: WriterName = "editgate",
        door: str = "library",
        session: str | None = None,
        model: str | None = None,
        base: Tree | None = None,
        land: bool = True,
        store: bool = True,
        policy: Policy | None = None,
        providers: Collection[str] | None = None,
        examples: PastFixes | None = None,
        record: TaskRecord | None = None,
    ) -> None:
        if writer not in WRITERS:
            raise UsageError(f'The writer is "editgate" or "agent", not {writer!r}.')
        self.gate = gate
        self.base = base or gate.repo.snapshot()
        self.policy = policy or gate.policy_for(self.base)
        if record is None:
            outcome = Outcome(
                secrets.token_hex(6),
                instruction,
                files=_names(files),
                must_pass=_names(must_pass),
                allow=_names(allow),
                door=door,
                writer=writer,
                session=session,
                model=model,
            )
            record = TaskRecord.begin(gate.repo, outcome, self.base, self.policy, stored=store)
        self._record, self._providers, self._lands = record, providers, land
        self._lock = threading.RLock()
        named = record.outcome.files
        self._writer = WRITERS[writer](gate, self.base, named[0] if len(named) == 1 else None)
        if record.store and not examples:
            own = own_tasks(gate.repo, self.policy)
            examples = PastFixes(record.store, self.policy.learn.examples, own)
        self._examples = examples
        self._not_its_own: Collection[str] = ()
        self._subagent = ""  # whose edit is being judged

    @classmethod
    def resume(
        cls, gate: Gate, session: str, *, providers: Collection[str] | None = None
    ) -> Self | None:
        """The session's unfinished task, if its agent writes for itself."""
        if not (found := unfinished(gate, session)):
            return None
        return cls(gate, "", writer="agent", record=found[0], base=found[1], providers=providers)

    @classmethod
    def open(cls, gate: Gate, session: str, instruction: str = "", **options: Any) -> Self:
        """Resume the session's task or begin one. Processes that race get the same task."""
        options.pop("writer", None)
        # A fixed number of lock files, however many sessions come and go.
        slot = hashlib.sha256(session.encode(errors="replace")).hexdigest()[0]
        with FileLock(gate.repo.state / f"session-{slot}.lock", timeout=120):
            task = cls.resume(gate, session, providers=options.get("providers"))
            return task or cls(gate, instruction, session=session, writer="agent", **options)

    @property
    def outcome(self) -> Outcome:
        return self._record.outcome

    @property
    def id(self) -> str:
        return self.outcome.id

    @property
    def ended(self) -> bool:
        return self.outcome.ended_at is not None

    @property
    def step(self) -> EscalationStep | None:
        """The step of the ladder that is in force; None for the first agent."""
        rung, steps = self.outcome.rung, self.policy.escalate
        return steps[rung - 1] if 0 < rung <= len(steps) else None

    @property
    def ladder(self) -> list[EscalationStep]:
        """The models and commands that may yet take over."""
        return list(ladder(self.policy, self.outcome.rung, self._providers).values())

    @property
    def model(self) -> str | None:
        return self.step.model if self.step else self.outcome.model

    @property
    def tree(self) -> Tree:
        """The files that the next edit is made against."""
        return self._writer.tree()

    def rebase(self, base: Tree, not_its_own: Collection[str] = ()) -> None:
        """Go on from a base that has others' work in it.

        The files in `not_its_own` are still checked, but are not recorded as the agent's.
        """
        with self._lock:
            self._not_its_own = not_its_own
            if base.id != self.base.id:
                self.base = self._writer.base = base
                self.policy = self.gate.policy_for(base)
                self._record.rebase(base)

    def retitle(self, instruction: str) -> None:
        """The user has spoken again before the task ended."""
        if instruction and not self.outcome.instruction.endswith(instruction):
            earlier = self.outcome.instruction if self.outcome.attempts else ""
            self._record.update(instruction=feedback.paragraphs(earlier, instruction))

    def drop(self) -> None:
        """Leave no trace of a task in which nothing happened."""
        self._record.forget()

    def propose(
        self,
        edit: object,
        *,
        reply: Reply | None = None,
        cancel: Event | None = None,
        tree: Tree | None = None,
        subagent: str = "",
    ) -> Decision:
        """Check one edit, or a list of tool calls, at the policy's `depth.edit`.

        `tree` is an earlier snapshot to use in place of the working tree, when the agent writes.
        Each `subagent` has attempts of its own.
        """
        with self._lock:
            self._subagent = subagent
            try:
                return self._attempt("edit", "" if edit is None else edit, reply, cancel, tree)
            finally:
                self._subagent = ""

    def finish(
        self,
        edit: object = None,
        *,
        reply: Reply | None = None,
        cancel: Event | None = None,
        tree: Tree | None = None,
    ) -> Decision:
        """Check the whole task, with one last edit if given, and land it if editgate writes."""
        return self._attempt("finish", edit, reply, cancel, tree)

    def give_up(self, reason: str = "", *, reply: Reply | None = None) -> Decision:
        """End the task, or hand it to the policy's person."""
        with self._lock:
            self._require_open()
            found = Finding(GAVE_UP, f"The agent gave up: {reason.strip() or 'no reason given'}")
            verdict = Verdict("rejected", found.message, (found,), depth="apply", base=self.base.id)
            return self._blocked("finish", self._writer.standstill(), verdict, reply)

    def abort(self, message: str, reason: Literal["error", "interrupted"] = "error") -> None:
        """End the task because something other than the agent's work failed."""
        with self._lock:
            if not self.ended:
                self._record.end(status="error", reason=reason, message=message)

    def skip(self, reason: str, *, reply: Reply | None = None) -> Decision:
        """Record an edit that nobody could read, such as a shell command, as unchecked."""
        with self._lock:
            self._require_open()
            verdict = feedback.unchecked(reason, self.base)
            self._record.add(self._as_attempt("edit", self.base, verdict, reply))
            return Decision("proceed", verdict)

    def spend(self, reply: object, *, hidden: bool = False) -> None:
        """Count a `Reply` or an SDK's response that no attempt accounts for."""
        with self._lock:
            self._record.spend(spend_of(read_reply(reply), self.policy, hidden))

    def undo(self) -> Change:
        """Take back what this task has written to the working tree."""
        with self._lock:
            return undo.undo(self._record)

    def _attempt(
        self, kind: Kind, edit: object, reply: Reply | None, cancel: Event | None, tree: Tree | None
    ) -> Decision:
        """One turn of the loop: read the edit, judge it, then retry, go on or land."""
        with self._lock:
            self._require_open()
            if reply is None and not isinstance(edit, Change | None):
                reply = read_reply(edit)
            if reply and reply.unfinished:
                edit = reply.unfinished
            started, finish = time.monotonic(), kind == "finish"
            proposal = self._writer.propose(edit, finish, tree)
            verdict = proposal.verdict or self._judge(proposal, finish, cancel)
            verdict = replace(verdict, seconds=time.monotonic() - started)
            if self._writer.blocks(verdict, finish):
                return self._blocked(kind, proposal, verdict, reply)
            self._writer.keep(verdict.change)
            if verdict.accepted and not proposal.change:
                return self._unchanged(finish, proposal, verdict, reply)
            self._record.add(self._as_attempt(kind, proposal.base, verdict, reply))
            unread = proposal.verdict and verdict.unchecked  # left to a later finish check
            if finish and not unread:
                return self._land(proposal, verdict, cancel)
            return Decision("proceed", verdict, verdict.feedback)

    def _judge(self, proposal: Proposal, finish: bool, cancel: Event | None) -> Verdict:
        task, base = self.outcome, proposal.base
        if not proposal.change and not (finish and task.must_pass):
            return Verdict("accepted", "Nothing has changed.", depth="apply", base=base.id)
        verdict = self.gate.judge(
            base,
            proposal.change,
            depth=self.policy.depth.finish if finish else self.policy.depth.edit,
            must_pass=task.must_pass if finish else (),
            allow=task.allow,
            instruction=task.instruction,
            cancel=cancel,
            on_reply=self.spend,
            autofix=proposal.autofix,
            on_disk=proposal.on_disk,
        )
        if verdict.status == "review" and self._record.approved_already(verdict):
            return feedback.explain(verdict.waived(), base, proposal.on_disk)
        return verdict

    def _land(self, proposal: Proposal, verdict: Verdict, cancel: Event | None) -> Decision:
        try:
            if self._lands:
                verdict = self._writer.land(
                    verdict, partial(self._judge, finish=True, cancel=cancel)
                )
            if verdict.blocks:
                cause = verdict.findings[0].message if verdict.findings else verdict.feedback
                raise ConflictError(
                    "The working tree changed during the task, and the change does not pass on it. "
                    f"Nothing was written. {cause}"
                )
        except ConflictError as error:
            verdict = replace(verdict.not_landed(str(error)), feedback=str(error))
            self._end(proposal, verdict, "error", "conflict", str(error))
            return Decision("stop", verdict, str(error), ended=True)
        reason: Reason = (
            "passed" if verdict.accepted else "shadow" if verdict.shadow else "unchecked"
        )
        self._end(
            proposal, verdict, verdict.status, reason, _LET_THROUGH[reason], applied=self._lands
        )
        return Decision("proceed", verdict, verdict.feedback, ended=True)

    def _unchanged(
        self, finish: bool, proposal: Proposal, verdict: Verdict, reply: Reply | None
    ) -> Decision:
        """The agent's turn changed no file."""
        if reply and reply.usage.total:
            self.spend(reply)
        if finish and not self.outcome.attempts:
            self._record.forget()
        if finish and any(attempt.verdict.blocks for attempt in self.outcome.attempts):
            self._end(proposal, verdict, "rejected", "gave-up", "The agent ended without a change.")
        elif finish and any(attempt.verdict.unchecked for attempt in self.outcome.attempts):
            verdict = feedback.unchecked("it was made where editgate cannot see", self.base)
            self._end(proposal, verdict, "error", "unchecked", verdict.feedback)
        elif finish:
            self._end(proposal, verdict, "accepted", "passed", "Nothing was changed.")
        return Decision("proceed", verdict, ended=self.ended)

    def _blocked(
        self, kind: Kind, proposal: Proposal, verdict: Verdict, reply: Reply | None
    ) -> Decision:
        """Do as the policy rules: retry, escalate, ask a person or stop."""
        task, record = self.outcome, self._record
        attempt = self._as_attempt(kind, proposal.base, verdict, reply, hidden=task.door == "proxy")
        history, seconds = [*task.attempts, attempt], time.time() - task.started_at
        ruling = decide(self.policy, history, task.spend + attempt.spend, seconds, self._providers)
        attempt = record.add(replace(attempt, action=ruling.action))
        if ruling.action in ("retry", "escalate"):
            record.update(status="open", reason="", message="", rung=ruling.rung)
            model = self.model if ruling.action == "escalate" else None
            return Decision(ruling.action, verdict, self._retry(proposal, verdict, ruling), model)
        if ruling.reason == "error":
            # Not the agent's fault, so the task stays open and can be checked again.
            record.update(status="error", reason="error", message=ruling.message)
            return Decision("stop", verdict, verdict.feedback)
        if ruling.action == "stop" and attempt.subagent:  # the others go on
            return Decision("stop", verdict, feedback.ending(verdict, ruling.message))
        if ruling.action == "review":
            review = self._ask_a_person(attempt, proposal, ruling).id
            said = feedback.ending(verdict, ruling.message, review=review)
            return Decision("review", verdict, said, review=review, ended=self.ended)
        self._end(proposal, verdict, "rejected", ruling.reason, ruling.message)
        undone: bool | ConflictError = (
            self.policy.retry.undo and self.outcome.applied and not task.shadow
        )
        try:
            if undone:
                self.undo()
        except ConflictError as error:
            undone = error
        return Decision(
            "stop", verdict, feedback.ending(verdict, ruling.message, undone=undone), ended=True
        )

    def _retry(self, proposal: Proposal, verdict: Verdict, ruling: Ruling) -> str:
        """Set where the next edit starts from, and return the feedback that says so."""
        start = self._writer.retry(verdict.change, ruling.repair)
        said, advice = verdict.feedback, feedback.paragraphs(ruling.note, feedback.NEXT_EDIT[start])
        if self._examples:
            brief = partial(feedback.abridged, verdict, proposal.base, proposal.on_disk)
            said = self._examples.added(verdict, brief, len(advice) + 2)
        return feedback.paragraphs(said, advice)

    def _ask_a_person(self, attempt: Attempt, proposal: Proposal, ruling: Ruling) -> Review:
        person, verdict = person_of(self.policy), attempt.verdict
        # One held edit does not end the task: what the agent has written still needs its finish.
        final = attempt.kind != "edit" or attempt.status != "review" or ruling.reason == "budget"
        review = Review(
            self.id,
            attempt.number,
            keep(self.base, self._writer.whole(proposal, verdict)) if final else attempt.kept,
            proposal.tree.id,
            final,
            message=ruling.message,
            expires_at=time.time() + person.expires if person and person.expires else None,
        )
        if final:
            self._end(proposal, verdict, "review", ruling.reason, ruling.message, review=review)
        elif same := self._record.waiting_for(review):
            return same
        else:
            self._record.update(review)
        self._record.tell(person, review)
        return review

    def _as_attempt(
        self, kind: Kind, base: Tree, verdict: Verdict, reply: Reply | None, hidden: bool = False
    ) -> Attempt:
        return Attempt(
            len(self.outcome.attempts) + 1,
            kind,
            verdict,
            rung=self.outcome.rung,
            model=(reply and reply.model) or (self.model or "").partition(":")[2] or self.model,
            prompt=reply.prompt if reply else "",
            reply=reply.raw if reply else "",
            spend=replace(spend_of(reply, self.policy, hidden), check_seconds=verdict.seconds),
            kept=keep(base, verdict.change),
            subagent=self._subagent,
        )

    def _end(
        self,
        proposal: Proposal,
        verdict: Verdict,
        status: str,
        reason: Reason,
        message: str,
        **more: Any,
    ) -> None:
        whole = self._writer.whole(proposal, verdict)
        if others := {path: proposal.tree.read(path) for path in self._not_its_own}:
            # With them in the base, no undo can take them out.
            self._record.rebase(self.base.with_files(others))
            whole = Change(tuple(file for file in whole if file.path not in others))
        more.setdefault("applied", proposal.tree.id != self.base.id)  # the agent has written
        self._record.end(
            status=status,
            reason=reason,
            message=message,
            unchecked=verdict.unchecked,
            end_tree=proposal.tree.id,
            kept=keep(self.base.with_files(others), whole),
            **more,
        )
        self._record.follow_up(self.policy)

    def _require_open(self) -> None:
        if self.ended:
            raise UsageError(f"The task {self.id} has ended as {self.outcome.status}.")


def _names(given: Iterable[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(dict.fromkeys(map(str, given)))

"""The record of one task: in memory, and in the store if there is one."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from editgate.agents import Reply
from editgate.errors import EditgateError, PolicyError, UsageError
from editgate.gate import Gate
from editgate.logs import logger
from editgate.loop.record.bases import preserve, trim
from editgate.loop.record.changes import base_of, keep_base
from editgate.loop.record.learning import learn_later
from editgate.loop.record.notify import notify
from editgate.policy import Policy
from editgate.policy.retry import Person
from editgate.policy.store import StoreSettings
from editgate.store import Attempt, Outcome, Review, Spend, StoreError, open_store
from editgate.store.records import ReviewState
from editgate.verdict import Verdict
from editgate.workspace import Repository, Tree

if TYPE_CHECKING:
    from editgate.store.store import Store


@dataclass
class TaskRecord:
    repo: Repository
    outcome: Outcome
    store: "Store | None"

    @classmethod
    def begin(
        cls, repo: Repository, outcome: Outcome, base: Tree, policy: Policy, *, stored: bool
    ) -> Self:
        head = repo.head()
        outcome = replace(
            outcome,
            shadow=policy.mode == "shadow",
            repo=str(repo.root),
            head=head,
            base_tree=base.id,
            base=keep_base(repo, head, base) if stored else None,
        )
        if store := open_store(repo.state, policy.store) if stored else None:
            store.begin(outcome)
        return cls(repo, outcome, store)

    def rebase(self, base: Tree) -> None:
        head = self.repo.head()
        kept = keep_base(self.repo, head, base) if self.store else None
        self.outcome = replace(self.outcome, head=head, base_tree=base.id, base=kept)
        if self.store:
            self.store.rebase(self.outcome)

    def add(self, attempt: Attempt) -> Attempt:
        outcome = self.outcome
        if self.store:
            if attempt.status in ("rejected", "review"):
                preserve(self.repo, outcome.head)  # the task may become a case
            attempt = replace(attempt, number=self.store.add_attempt(outcome.id, attempt))
        attempts = (*outcome.attempts, attempt)
        self.outcome = replace(outcome, attempts=attempts, spend=outcome.spend + attempt.spend)
        return attempt

    def spend(self, spend: Spend) -> None:
        if self.store:
            self.store.add_spend(self.outcome.id, spend)
        self.outcome = replace(self.outcome, spend=self.outcome.spend + spend)

    def update(self, review: Review | None = None, **values: Any) -> None:
        if review or (self.store and "ended_at" in values):
            values["branch"] = self.repo.branch()
        outcome = replace(self.outcome, **values)
        if self.store and (review or outcome != self.outcome):
            self.store.update(outcome, review)
        self.outcome = outcome

    def end(self, review: Review | None = None, **values: Any) -> None:
        values["ended_at"] = time.time()
        try:
            self.update(review, **values)
            if self.store and self.store.settings.keep:
                self.store.prune(self.store.settings.keep)
        except StoreError as error:
            if review:
                raise
            # What has landed has landed: the caller must hear that, not the store's trouble.
            self.outcome = replace(self.outcome, **values)
            logger(__name__).error("outcome not stored", task=self.outcome.id, error=str(error))

    def follow_up(self, policy: Policy) -> None:
        """Once the task has ended: drop what no task needs, and learn from this one."""
        if self.store:
            if self.store.settings.keep:
                trim(self.repo.state, self.store)
            learn_later(self.repo, policy, self.outcome)

    def forget(self) -> None:
        if self.store:
            self.store.forget(self.outcome.id)
        self.store = None

    def approved_already(self, verdict: Verdict) -> bool:
        """A person is not asked twice about files that are exactly as they approved them."""
        after = verdict.change.after
        approved = (file for review in self._reviews("approved") for file in review.change)
        same = {file.path for file in approved if after.get(file.path, 0) == file.after}
        return all(found.path in same for found in verdict.findings)

    def waiting_for(self, review: Review) -> Review | None:
        """A review of the very same change that is still open."""
        digest = review.kept and review.kept.digest
        return next(
            (r for r in self._reviews("pending") if r.kept and r.kept.digest == digest), None
        )

    def settle(self, review: Review, state: ReviewState, person: str, note: str) -> bool:
        """Put a person's decision on record. False if the review was not pending any more."""
        assert self.store
        settled = self.store.settle(review, state, person, note)
        self.outcome = replace(self.outcome, decisions=self.store.get(review.task).decisions)
        return settled

    def _reviews(self, state: ReviewState) -> list[Review]:
        return self.store.reviews(state, self.outcome.id) if self.store else []

    def tell(self, person: Person | None, review: Review) -> None:
        """A notice that fails leaves the review waiting, and says so."""
        if self.store and person and (problem := notify(person, review, self.outcome)):
            logger(__name__).warning("nobody was notified", review=review.id, problem=problem)
            self.update(message=f"{self.outcome.message} Nobody was notified: {problem}".strip())


def store_settings(gate: Gate) -> StoreSettings:
    """From the working tree's policy, or from HEAD's while that one is broken."""
    try:
        return gate.policy.store
    except PolicyError:
        return gate.policy_for(gate.repo.tree("HEAD")).store


def store_of(gate: Gate) -> "Store":
    return open_store(gate.repo.state, store_settings(gate))


def unfinished(gate: Gate, session: str) -> tuple[TaskRecord, Tree] | None:
    """A session's open task and its base, also if the agent has pointed the policy elsewhere."""

    def candidates() -> Iterator[StoreSettings]:
        committed = None
        with suppress(PolicyError):
            committed = gate.policy_for(gate.repo.tree("HEAD")).store
            yield committed
        if (current := store_settings(gate)).url != (committed.url if committed else ""):
            yield current

    for settings in candidates():
        store = open_store(gate.repo.state, settings)
        outcome = store.open_task(str(gate.repo.root), session)
        if outcome and outcome.writer == "agent":
            record = TaskRecord(gate.repo, outcome, store)
            with suppress(UsageError):
                return record, gate.repo.tree(outcome.base_tree)
            try:
                return record, base_of(gate.repo, store.get(outcome.id))
            except EditgateError as error:
                record.end(status="error", reason="error", message=str(error))
    return None


def spend_of(reply: Reply | None, policy: Policy, hidden: bool = False) -> Spend:
    if reply is None:
        return Spend()
    usage, cost = reply.usage, reply.cost
    for price in policy.retry.prices:
        name = price.model.removeprefix("anthropic:").removeprefix("openai:")
        if (reply.model or "").startswith(name):
            cost = (usage.input * price.input + usage.output * price.output) / 1e6
            break
    return Spend(
        input_tokens=usage.input,
        output_tokens=usage.output,
        cached_tokens=usage.cache_read,
        hidden_tokens=usage.total if hidden else 0,
        unpriced_tokens=usage.total if cost is None else 0,
        usd=cost or 0.0,
        agent_seconds=reply.seconds,
    )

"""A person's word on a change: approve, reject, or override the gate."""

import getpass
from contextlib import suppress
from dataclasses import dataclass, replace

from filelock import FileLock

from editgate.change import Change, FileChange
from editgate.errors import (
    CheckError,
    ConflictError,
    EditgateError,
    PolicyError,
    UsageError,
)
from editgate.gate import Gate
from editgate.loop.record.changes import keep, original
from editgate.loop.record.learning import learn_later
from editgate.loop.record.task_record import TaskRecord, store_of
from editgate.loop.undo import require_home, undo
from editgate.store import Attempt, Mistake, Outcome, Review, Spend, StoredChange
from editgate.verdict import Verdict
from editgate.wording import listed
from editgate.workspace import Repository, Tree
from editgate.workspace.authorship import Ledger
from editgate.workspace.merge import Unmergeable, carried, has_none_of, merged

_SHORTEST_DIGEST = 8


@dataclass(frozen=True)
class Settled:
    outcome: Outcome
    review: Review  # still pending, under a new id, if a second check found more
    recheck: Verdict | None = None
    merged: tuple[str, ...] = ()  # the files in which it met a hand edit


def find(gate: Gate, name: str) -> tuple[Outcome, Review | None]:
    """The task and review called TASK or TASK.ATTEMPT. A bare task means its waiting review."""
    store = store_of(gate)
    start, _, number = name.strip().partition(".")
    task = store.get(start).id
    reviews = [r for r in store.reviews(None, task) if number in ("", str(r.attempt))]
    waiting = [review for review in reviews if review.state == "pending"]
    if len(waiting) > 1:
        raise UsageError(f"Name one of {', '.join(review.id for review in waiting)}.")
    return store.get(task), next(iter(waiting or reviews[-1:]), None)


def approve(
    gate: Gate,
    name: str,
    *,
    override: bool = False,
    here: bool = False,
    digest: str | None = None,
    person: str | None = None,
    note: str = "",
) -> Settled:
    """Land exactly the change that was put up, checking it again if the tree has moved.

    `digest` (or its start) is that of the diff which the person saw. `override` allows a change
    that awaits no review, because the gate or an earlier review rejected it. `here` allows
    another branch than the one that it was made on.
    """
    with _one_at_a_time(gate):
        task, review = find(gate, name)
        require_home(gate.repo, task)
        if not here:
            _require_branch(gate.repo, task)
        if review is None or review.state != "pending":
            review = _overridden(task, review, name, override)
            if review.kept and (again := sent_back(gate, task, review.kept.digest)):
                raise UsageError(f"That change was checked again, and waits as {again.id}.")
        if review.kept is None:
            raise UsageError(f"{review.id} has no change to approve. Reject it to close it.")
        if digest and (len(digest) < _SHORTEST_DIGEST or not review.kept.digest.startswith(digest)):
            raise ConflictError(f"The digest of {review.id} is not {digest}. Nothing was written.")
        settled = _approve(
            gate, TaskRecord(gate.repo, task, store_of(gate)), review, person or whoami(), note
        )
        _learn(gate, settled.outcome)
        return settled


def reject(
    gate: Gate, name: str, *, person: str | None = None, note: str = "", undoing: bool | None = None
) -> Settled:
    """`undoing` takes out what the agent has written; by default, if the policy says so."""
    with _one_at_a_time(gate):
        task, review = find(gate, name)
        record, person = TaskRecord(gate.repo, task, store_of(gate)), person or whoami()
        if review is None or not record.settle(review, "rejected", person, note):
            raise UsageError(f"{name} awaits no review.")
        if review.final:
            message = f"Rejected by {person}. {note}".strip()
            record.update(status="rejected", reason="declined", message=message)
            is_here = task.applied and task.repo == str(gate.repo.root)
            if is_here and (gate.policy.retry.undo if undoing is None else undoing):
                with suppress(ConflictError):  # the outcome still says `applied`
                    undo(record, person)
        _learn(gate, record.outcome)
        return Settled(record.outcome, replace(review, state="rejected", person=person, note=note))


def sent_back(gate: Gate, task: Outcome, digest: str) -> Review | None:
    """The review that this change awaits because an earlier approval met new findings."""
    rechecks = {attempt.number for attempt in task.attempts if attempt.kind == "recheck"}
    waiting = (r for r in store_of(gate).reviews(task=task.id) if r.attempt in rechecks)
    return next((one for one in waiting if one.kept and one.kept.digest == digest), None)


def take_back(gate: Gate, name: str, person: str | None = None) -> Outcome:
    """Undo a task, unless that has been done."""
    with _one_at_a_time(gate):
        record = TaskRecord(gate.repo, store_of(gate).get(name), store_of(gate))
        if not record.outcome.undone_at and not undo(record, person or whoami()):
            raise ConflictError("The working tree has none of this task's changes.")
        return record.outcome


def on_disk(repo: Repository, task: Outcome, kept: StoredChange | None) -> list[str] | None:
    """The files in which this working tree has the change. None if that cannot be told here."""
    try:
        require_home(repo, task)
        change = original(repo, kept)
    except EditgateError:
        return None
    now, ignored = repo.snapshot(), repo.ignored(change.paths)

    def is_there(file: FileChange) -> bool:
        if file.path in ignored:
            return task.applied
        try:
            return merged(file, there := now.read(file.path)) == there
        except Unmergeable:  # its lines have been edited since
            return task.applied and not has_none_of(file, now.read(file.path))

    return [file.path for file in change if is_there(file)]


def whoami() -> str:
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return "a person"


def _learn(gate: Gate, outcome: Outcome) -> None:
    with suppress(PolicyError):  # what was approved may be a broken policy
        learn_later(gate.repo, gate.policy, outcome)


def _one_at_a_time(gate: Gate) -> FileLock:
    return FileLock(gate.repo.state / "review.lock")


def _overridden(task: Outcome, earlier: Review | None, name: str, override: bool) -> Review:
    if task.accepted or (earlier and earlier.state == "approved"):
        raise UsageError(f"{name} has been accepted already.")
    if not override:
        state = earlier.state if earlier else task.status
        raise UsageError(f"{name} awaits no review: it is {state}. --override lands it anyway.")
    if earlier:
        return replace(earlier, state="pending", expires_at=None)
    number = name.strip().partition(".")[2]
    tried = [a for a in task.attempts if a.kept and number in ("", str(a.number))]
    if not tried:
        raise UsageError(f"{name} has no change that could land.")
    last = tried[-1]
    if task.writer == "editgate":
        return Review(task.id, last.number, last.kept, task.base_tree)
    if task.kept and not number:
        return Review(task.id, last.number, task.kept, task.end_tree)
    return Review(task.id, last.number, last.kept, last.verdict.base, last.kind == "finish")


def _approve(gate: Gate, record: TaskRecord, review: Review, person: str, note: str) -> Settled:
    repo, task, store = gate.repo, record.outcome, record.store
    assert store
    attempt = next(a for a in task.attempts if a.number == review.attempt)
    reviewed, now = original(repo, review.kept), repo.snapshot()
    base, change = _merged(repo, now, review, reviewed)
    recheck = None

    def judge(tree: Tree) -> Verdict:
        """On today's tree. What the person has seen and approved does not block."""
        nonlocal now, base, change, recheck
        now, (base, change) = tree, _merged(repo, tree, review, reviewed)
        depths = gate.policy_for(base).depth
        recheck = gate.judge(
            base,
            change,
            depth=depths.finish if review.final else depths.edit,
            must_pass=task.must_pass if review.final else (),
            allow=task.allow,
            instruction=task.instruction,
        )
        if recheck.incomplete and recheck.blocks and attempt.status != "error":
            causes = " ".join(run.summary for run in recheck.checks if run.status == "error")
            raise CheckError(f"The change could not be checked. Nothing was written. {causes}")
        covered = _kinds(recheck) <= _kinds(attempt.verdict)
        return replace(recheck, status="accepted") if covered else recheck

    # A task that ended on an edit, or by giving up, has never had its finish check.
    unfinished = review.final and (attempt.kind == "edit" or attempt.kept is None)
    judged_on = "" if unfinished or attempt.verdict.incomplete else review.tree
    last = gate.land(Verdict("accepted", base=base.id, change=change), judged_on, judge)
    if not last.applied:
        return _put_up_again(record, review, last, base, now)
    values = {"status": "accepted", "reason": "approved", "applied": True, "undone_at": None}
    joined = tuple(file.path for file in reviewed if file not in change.files)
    said = f"Approved by {person}. {note}".strip()
    said += f" Hand edits to {listed(joined, 5)} were merged with it." * bool(joined)
    values |= {"message": said, "kept": keep(base, change)}
    if review.final:
        record.end(review, **values)
    else:
        record.update(review)
    record.settle(review, "approved", person, note)
    if task.session:
        with Ledger.open(repo, task.session) as ledger:
            ledger.settle(ledger.observe(), change.paths)
    for other in store.reviews(task=task.id) if review.final else ():
        if other.final:
            store.settle(other, "superseded")
    if attempt.status == "rejected" and attempt.kept:
        store.add_mistake(Mistake(task.id, "override", attempt.number, person, note))
    done = replace(review, state="approved", person=person, note=note)
    return Settled(record.outcome, done, recheck, joined)


def _merged(repo: Repository, now: Tree, review: Review, change: Change) -> tuple[Tree, Change]:
    """The reviewed change with the hand edits since, and the base that it has on today's tree."""
    ignored, then = repo.ignored(change.paths), None
    with suppress(EditgateError):
        then = repo.tree(review.tree)
    files = []
    for file in change:
        was = then.read(file.path) if then else file.before
        try:
            files.append(file if file.path in ignored else carried(file, was, now.read(file.path)))
        except Unmergeable:
            raise ConflictError(
                f"{file.path} has changed, and the diff no longer fits. Nothing was written."
            ) from None
    undone = {f.path: f.before for f in files if f.path not in ignored}
    base = now.with_files({path: f for path, f in undone.items() if now.read(path) != f})
    return base, Change(tuple(file for file in files if file.before != file.after))


def _require_branch(repo: Repository, task: Outcome) -> None:
    """A branch that has been renamed or deleted since is no reason to refuse."""
    if task.branch in ("", repo.branch()) or not repo.git("branch", "--list", "--", task.branch):
        return
    raise ConflictError(
        f"This change was reviewed on the branch {task.branch}. Nothing was written. Switch back "
        "to that branch, or land it on this one with `editgate review approve --here`."
    )


def _put_up_again(
    record: TaskRecord, review: Review, verdict: Verdict, base: Tree, now: Tree
) -> Settled:
    assert record.store
    kept, spend = keep(base, verdict.change), Spend(check_seconds=verdict.seconds)
    attempt = record.add(Attempt(0, "recheck", verdict, "review", spend=spend, kept=kept))
    message = "Checked again, the change has findings that the approval did not cover."
    again = replace(review, attempt=attempt.number, kept=kept, tree=now.id, message=message)
    record.update(again, **{"status": "review", "message": message} if review.final else {})
    record.store.settle(review, "superseded")
    return Settled(record.outcome, again, verdict)


def _kinds(verdict: Verdict) -> set[tuple[str | None, ...]]:
    return {(found.code, found.path, found.test) for found in verdict.findings}

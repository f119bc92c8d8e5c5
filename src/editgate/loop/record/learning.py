"""Which tasks have something to teach, and starting the process that learns from them."""

import fcntl
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Literal

from editgate.logs import logger
from editgate.policy import Policy
from editgate.store import Attempt, Outcome
from editgate.store.records import GAVE_UP
from editgate.workspace import Repository

How = Literal["rescued", "settled", "open"]

_WORKER = "editgate.evals.learn.worker"


def misses(outcome: Outcome) -> list[Attempt]:
    """The attempts that the gate turned down. Giving up is not one."""
    turned_down = (a for a in outcome.attempts if a.status in ("rejected", "review"))
    return [a for a in turned_down if any(found.code != GAVE_UP for found in a.verdict.findings)]


def lesson_in(outcome: Outcome) -> How | None:
    """None while a task is under way, and for one that passed at once or broke down."""
    if outcome.reason == "approved":
        return "settled"
    if outcome.reason == "passed":
        return "rescued" if misses(outcome) else None
    unsolved = outcome.status == "rejected" and outcome.reason != "undone"
    return "open" if unsolved and outcome.ended_at is not None else None


def inbox(repo: Repository) -> Path:
    """The set that `learn.auto` fills. In the working tree it would pass for an agent's edit."""
    return repo.state / "learned.jsonl"


def own_tasks(repo: Repository, policy: Policy) -> str:
    """The working tree to which learning is limited, if other projects may share the store."""
    return str(repo.root) if policy.store.url else ""


def learn_later(repo: Repository, policy: Policy, outcome: Outcome) -> None:
    """Start the worker if the policy asks for it. Never waits, and never fails the task."""
    if not policy.learn.auto:
        return
    folder = repo.state / "learning"
    try:
        folder.mkdir(exist_ok=True)
        seen = folder / "head"  # a new commit may be a revert
        if lesson_in(outcome) or not seen.exists() or seen.read_text() != outcome.head:
            seen.write_text(outcome.head)
            _start(repo, policy, folder)
    except OSError as error:
        logger(__name__).warning("learning did not start", error=str(error))


def for_worker(policy: Policy) -> bytes:
    """The policy in force need not be in any file."""
    return policy.model_dump_json(by_alias=True, exclude_unset=True).encode()


def _start(repo: Repository, policy: Policy, folder: Path) -> None:
    # The worker inherits this lock and holds it until its turn comes. So one works, at most one
    # waits, and that one will see every task that ends meanwhile.
    with (folder / "waiting").open("w") as waiting, tempfile.TemporaryFile() as given:
        try:
            fcntl.flock(waiting, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return
        given.write(for_worker(policy))
        given.seek(0)
        worker = subprocess.Popen(
            [sys.executable, "-P", "-m", _WORKER, str(repo.root), str(waiting.fileno())],
            stdin=given,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[waiting.fileno()],
            start_new_session=True,
        )
    threading.Thread(target=worker.wait, name="editgate-learn", daemon=True).start()

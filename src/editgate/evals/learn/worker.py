"""The background process of `learn.auto`. `editgate.loop.record.learning` starts it."""

import os
import sys
import time
import traceback
from pathlib import Path

from filelock import FileLock

from editgate.garbage import collect_rarely
from editgate.redact import redact

_LOWEST_PRIORITY = 19


def work(root: Path, waiting: int, policy_json: bytes) -> None:
    """`waiting` is the descriptor of a lock, to be let go when this worker's turn has come."""
    from editgate.workspace import Repository

    with Repository(root) as repo:
        folder = repo.state / "learning"
    with FileLock(folder / "working"):
        os.close(waiting)
        (folder / "error.log").unlink(missing_ok=True)
        try:
            _learn(root, policy_json, folder / "dropped")
        except Exception:
            (folder / "error.log").write_text(redact(traceback.format_exc()))
            raise


def _learn(root: Path, policy_json: bytes, journal: Path) -> None:
    from editgate.cases import jsonl
    from editgate.evals.learn.outcomes import learn
    from editgate.evals.replay import Replayer
    from editgate.loop.record.learning import inbox, own_tasks
    from editgate.policy import Policy

    policy = Policy.model_validate_json(policy_json)
    # What could not be proven is not run again after every task; `cases learn` tries it again.
    tried, now = {row["task"]: row["at"] for row in jsonl.read_journal(journal)}, time.time()
    with Replayer(root, policy=policy) as replayer:
        learned = learn(
            replayer, inbox(replayer.repo), repo=own_tasks(replayer.repo, policy), tried=tried
        )
    for drop in learned.drops:
        jsonl.append_line(journal, {"task": drop.task, "reason": drop.reason, "at": now})


if __name__ == "__main__":
    collect_rarely()
    os.nice(_LOWEST_PRIORITY)
    work(Path(sys.argv[1]), int(sys.argv[2]), sys.stdin.buffer.read())

"""`editgate status`: what is gated here, and what is left to deal with."""

from pathlib import Path
from typing import Any

import click

from editgate.cli import options
from editgate.cli.output import print_result
from editgate.gate import Gate
from editgate.hooks import install
from editgate.loop.record.task_record import store_of
from editgate.loop.turns import Turns
from editgate.policy import POLICY_FILE
from editgate.wording import headline, listed
from editgate.workspace.authorship import records


@click.command("status")
@options.repo_option
@options.policy_option
@options.json_option
def command(repo: Path, policy: Path | None, as_json: bool) -> None:
    """Say what is gated here, what is open or failed, and what awaits review."""
    with Gate(repo, policy=policy) as gate:
        root, work = gate.repo.root, _unaccepted(gate)
        committed = gate.repo.tree("HEAD")
        edited = gate.repo.snapshot().read(POLICY_FILE) != committed.read(POLICY_FILE)
        mode, store = gate.policy_for(committed).mode, store_of(gate)
    hooks = [name for name in install.AGENTS if install.is_installed(name, root)]
    waiting = [(review, store.get(review.task)) for review in store.reviews()]
    reviews = [
        {"id": r.id, "instruction": t.instruction} for r, t in waiting if t.repo == str(root)
    ]
    lines = [
        f"Policy   {mode}" + f"; {POLICY_FILE} has changes that are not committed" * edited,
        f"Hooks    {', '.join(hooks) or 'none: `editgate hook install` adds them'}",
    ]
    for one in work:
        undo = f" `editgate undo {one['task']}` takes it back." if one["task"] else ""
        lines.append(f"{'Failed' if one['failure'] else 'Open  '}   {listed(one['files'])}")
        lines += [f"         {one['failure']}{undo}"] * bool(one["failure"])
    lines += [f"Review   {one['id']}  {headline(one['instruction'])}" for one in reviews]
    lines += ["Nothing is open, failed or waiting."] * (not work and not reviews)
    data = {"mode": mode, "policy_edited": edited, "hooks": hooks, "work": work, "reviews": reviews}
    print_result(as_json, data, "\n".join(lines))


def _unaccepted(gate: Gate) -> list[dict[str, Any]]:
    found = []
    for session in [one.session for one in records(gate.repo) if one.base != one.seen or one.edits]:
        record = Turns(gate, session).catch_up()
        if files := gate.repo.tree(record.base).differences(gate.repo.tree(record.seen)):
            about = {"failure": record.failure, "task": record.task}
            found.append({"session": session, "files": files} | about)
    return found

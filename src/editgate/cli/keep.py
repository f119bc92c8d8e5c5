"""`editgate keep`."""

import json
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from editgate.cases import Base, Case, sets
from editgate.cases.record import pack_files
from editgate.change import Change, File
from editgate.cli.options import repo_option
from editgate.cli.output import say
from editgate.criteria.kinds.independent import kept_at
from editgate.errors import UsageError
from editgate.evals.learn.stored_base import shareable
from editgate.evals.mining.draft import metadata_of, patch_of
from editgate.gate import Gate
from editgate.wording import listed


@click.command("keep")
@click.argument("name", metavar="ID")
@click.option(
    "--as-case", type=click.Path(path_type=Path), metavar="SET", help="Add a case to this eval set."
)
@repo_option
def command(name: str, as_case: Path | None, repo: Path) -> None:
    """Keep the tests that `independent_test` wrote, in the repository or as a case."""
    with Gate(repo) as gate:
        if not (re.fullmatch(r"\w+", name) and (file := kept_at(gate.repo, name)).exists()):
            raise UsageError(f"There are no tests with the id {name!r}. A verdict names the id.")
        kept = json.loads(file.read_bytes())
        files = {path: File(text.encode()) for path, text in kept["files"].items()}
        if as_case:
            sets.merge(as_case, [case := _case(gate, name, kept, files)])
            say(f"Added {case.id} to {as_case}. `editgate cases verify` proves it.")
            return
        now = gate.repo.snapshot()
        if taken := [path for path in files if now.read(path) not in (None, files[path])]:
            raise UsageError(f"{listed(taken)} is there already, and differs. Nothing was written.")
        gate.repo.write(Change.between({path: now.read(path) for path in files}, files))
        say(f"Wrote {listed(files)}.")


def _case(gate: Gate, name: str, kept: dict[str, Any], files: dict[str, File]) -> Case:
    """The change is its reference only if it passed every test."""
    base, change = gate.repo.tree(kept["base"]), Change.from_json(kept["change"])
    commit = gate.repo.git.line("rev-parse", "HEAD")
    since = shareable(gate.repo.diff(gate.repo.tree(commit), base).after)
    return Case(
        id=f"independent-{name}",
        origin="learned",
        instruction=kept["instruction"],
        form="patch",
        base=Base(commit=commit, files=pack_files(since)),
        ground_truth=patch_of(base, change) if all(kept["tests"].values()) else "",
        tests=pack_files(files),
        fail_to_pass=tuple(kept["tests"]),
        metadata=metadata_of(base, change, kept["instruction"], datetime.now(UTC)),
    )

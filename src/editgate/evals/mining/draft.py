"""A case as a change describes it, before anything has been run."""

from collections.abc import Sequence
from datetime import datetime

from editgate.cases import Base, Case, Metadata
from editgate.cases.record import pack_files, to_text
from editgate.change import Change
from editgate.evals.context import context_for
from editgate.evals.mining import tags
from editgate.evals.mining.history import Commit
from editgate.evals.split import Split
from editgate.workspace import Tree


def draft(base: Tree, parts: Split, commit: Commit, instruction: str) -> Case:
    """`base` is the tree of the commit's first parent."""
    solution = parts.solution
    return Case(
        id=commit.id[:12],
        origin="mined",
        instruction=instruction,
        context=context_for(base, solution),
        ground_truth=patch_of(base, solution),
        form="patch",
        base=Base(commit=commit.parents[0]),
        tests=pack_files(parts.tests.after),
        # Prose is not asked of the agent, but tests may read it. With it, the reference gives
        # the commit's very tree, whose results its child needs too.
        test_patch=patch_of(base, parts.prose),
        metadata=metadata_of(base, solution, commit.subject, commit.date, commit=commit.id),
    )


def metadata_of(
    base: Tree,
    solution: Change,
    subject: str,
    date: datetime,
    *,
    commit: str | None = None,
    labels: Sequence[str] = (),
) -> Metadata:
    """`labels` go before the tags that the solution itself gives."""
    return Metadata(
        commit=commit,
        file=max(solution, key=lambda file: len(file.added) + len(file.removed)).path,
        files=tuple(solution.paths),
        symbols=tags.symbols(solution),
        tags=(*labels, *tags.tags(base, solution, subject, date)),
        date=date,
        lines=solution.changed_lines,
        rank=tags.rank(solution),
    )


def patch_of(base: Tree, change: Change) -> str:
    """A lossless patch, as a case stores it."""
    return to_text(base.patch_to(base.with_files(change.after))) if change else ""

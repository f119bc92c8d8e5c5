"""Builds an unproven case from a change: its reference, tests, tags and rank."""

import ast
import re
import sys
from collections.abc import Sequence
from datetime import datetime

from editgate.cases import Base, Case, Metadata
from editgate.cases.record import pack_files, to_text
from editgate.change import Change
from editgate.evals.context import context_for
from editgate.evals.mining.history import Commit
from editgate.evals.split import Split
from editgate.languages.python.nodes import parse
from editgate.languages.python.symbols import WORD, changed_symbols, imports
from editgate.workspace import Tree

_KINDS = {
    "security": r"secur|vulnerab|\bcve-|\bghsa-|(\b|re)dos\b|inject",
    "fix": r"^(bug)?fix|^\W*(bug)?fix\b",
    "performance": r"\bperf|faster|speed|quadratic|optimi[sz]",
    "refactor": r"refactor|clean ?up|simplif",
    "feature": r"^\W*(feat|add|allow|support|implement|introduc|new\b|recogni[sz]e|enable)",
}
_FIXES = re.compile(r"fix|\bbug|crash|regress|wrong|incorrect|error|ensure|prevent", re.I)


def draft(base: Tree, parts: Split, commit: Commit, instruction: str) -> Case:
    """`base` is the tree of the commit's first parent."""
    solution, start = parts.solution, Base(commit=commit.parents[0])
    if parts.installed:  # which the agent gets: the commit less its own work is the smaller patch
        own = parts.solution.then(parts.tests).then(parts.prose)
        start = Base(
            commit=commit.id, patch=patch_of(Tree.at(base.repo, commit.id), own.reversed())
        )
    return Case(
        id=commit.id[:12],
        origin="mined",
        instruction=instruction,
        context=context_for(base, solution),
        ground_truth=patch_of(base, solution),
        form="patch",
        base=start,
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
        symbols=symbols(solution),
        tags=(*labels, *tags(base, solution, subject, date)),
        date=date,
        lines=solution.changed_lines,
        rank=rank(solution),
    )


def patch_of(base: Tree, change: Change) -> str:
    """A lossless patch, as a case stores it."""
    return to_text(base.patch_to(base.with_files(change.after))) if change else ""


def symbols(solution: Change) -> tuple[str, ...]:
    return tuple(f"{file.path}::{name}" for file in solution for name in changed_symbols(file))


def rank(solution: Change) -> float:
    """1 for one function, 10 to 50 lines and up to three files; less the further from that."""
    lines = max(solution.changed_lines, 1)
    size = min(1.0, 0.6 + lines / 25, 50 / lines)
    focus = 1 / max(len(symbols(solution)), 1) ** 0.5
    return round(float(size * focus * min(1.0, 3 / len(solution))), 3)


def tags(base: Tree, solution: Change, subject: str, date: datetime) -> tuple[str, ...]:
    lines = solution.changed_lines
    size = (
        "tiny" if lines < 10 else "small" if lines <= 50 else "medium" if lines <= 200 else "large"
    )
    kind = next((name for name, words in _KINDS.items() if re.search(words, subject, re.I)), None)
    return (
        *sorted({f"area:{area(path)}" for path in solution.paths})[:3],
        f"kind:{kind or ('fix' if _FIXES.search(subject) else 'other')}",
        *(f"lib:{name}" for name in _libraries(base, solution)),
        f"size:{size}",
        f"year:{date.year}",
    )


def area(path: str) -> str:
    *folders, name = (
        part for part in path.split("/") if part not in ("src", "lib") or part == path
    )
    return "/".join(folders[:2]) or name.rpartition(".")[0] or name


def _libraries(base: Tree, solution: Change) -> list[str]:
    """The outside packages that the changed lines use."""
    found = set()
    for file in solution:
        words = set(WORD.findall(" ".join([*file.added.values(), *file.removed.values()])))
        folders = file.path.split("/")[:-1]
        roots = ["src/", *("".join(f"{f}/" for f in folders[:n]) for n in range(len(folders) + 1))]
        for node in imports(parse(file.path, file.after)):
            for alias in node.names:
                source = alias.name
                if isinstance(node, ast.ImportFrom):
                    source = "" if node.level else node.module or ""
                name = source.partition(".")[0]
                if name and (alias.asname or alias.name.partition(".")[0]) in words:
                    own = any(base.is_dir(r + name) or base.read(f"{r}{name}.py") for r in roots)
                    found |= set() if own else {name}
    return sorted(found - sys.stdlib_module_names)

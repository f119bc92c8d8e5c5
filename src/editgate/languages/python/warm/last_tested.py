"""What the last check has seen, for an edit that comes before the map has caught up with it."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

from editgate.checks.diffs import grep
from editgate.languages.python.warm.forks import Forks
from editgate.languages.python.warm.reach import reach
from editgate.languages.python.warm.testmap import TestMap
from editgate.workspace import Tree

_ASKS_FOR_A_SIZE = ("getsize", "st_size", "filecmp")


@dataclass(frozen=True)
class LastTested:
    """Until they are recorded, the tests that an edit reached may run any code.

    Which files they open is known sooner, since that is watched while the edit is checked.
    """

    tree_id: str
    testmap: TestMap  # it speaks for the tests that were not run
    opened: set[str]  # by those that were

    @classmethod
    def of(cls, forks: Forks) -> Self | None:
        """Once every test within reach of the change has run."""
        opened = forks.runner.opened.so_far()
        if opened is None or forks.runner.ending:  # what a run's end reads, no fork has shown
            return None
        return cls(forks.context.head.id, forks.testmap, opened)

    def shows_unread(self, forks: Forks, missed: Collection[str]) -> bool:
        """Whether the change only edits files that are not code, and that no test reads.

        `missed` has the files for which a narrowed run has once been wrong.
        """
        context, base = forks.context, forks.context.base
        if base.id != self.tree_id or base.id == forks.testmap.tree.id:
            return False  # it says nothing of this base, or the map says more
        if context.depth != "affected" or context.must_pass:
            return False
        found = reach(self.testmap, context.head, since=base)
        return (
            self.testmap.environment == forks.testmap.environment
            and found.quiet
            and not (found.differences or found.tests(self.testmap) or "file:.git" in found.marks)
            and {*self.opened, *missed}.isdisjoint(found.paths)
            and not _may_measure(base, found.paths)
        )


def _may_measure(tree: Tree, paths: Sequence[str]) -> bool:
    """A file's size can be had without opening it, so no code may name it or ask for sizes."""
    words = [*map(os.path.basename, paths), *_ASKS_FOR_A_SIZE]
    return bool(grep(tree, words, "*.py", "*.sh", ":!setup.py", any_case=True))

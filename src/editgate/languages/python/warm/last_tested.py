"""What the last check has seen, for an edit that comes before the map has caught up with it."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from editgate.checks.context import CheckContext
from editgate.languages.python.warm.forks import Forks
from editgate.languages.python.warm.reach import reach
from editgate.languages.python.warm.testmap import TestMap


@dataclass(frozen=True)
class LastTested:
    """Until they are recorded, the tests that an edit reached may run any code.

    Which files they open is known sooner, since that is watched while the edit is checked.
    """

    tree: str
    testmap: TestMap  # it speaks for the tests that were not run
    opened: set[str]  # by those that were

    @classmethod
    def of(cls, forks: Forks) -> Self | None:
        """Once every test within reach of the change has run."""
        opened = forks.runner.opened.so_far()
        return None if opened is None else cls(forks.context.head.id, forks.testmap, opened)

    def shows_unread(self, context: CheckContext, now: TestMap, suspect: Collection[str]) -> bool:
        """Whether the change only edits files that are not code, and that no test reads."""
        base, testmap = context.base, self.testmap
        behind = now.tree.id != base.id == self.tree and now.environment == testmap.environment
        if not behind or context.depth != "affected" or context.must_pass:
            return False
        found = reach(testmap, context.head, since=base)
        if found.differences or not found.quiet or found.tests(testmap):
            return False
        # A file's size can be had without opening it.
        sizes = "grep", "-lE", "getsize|st_size", base.id, "--", "*.py"
        return {*self.opened, *suspect}.isdisjoint(found.paths) and not base.repo.git(
            *sizes, ok=(0, 1)
        )

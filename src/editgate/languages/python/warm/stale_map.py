"""Selecting tests while the map is still behind the edits that have landed.

The tests that those edits reached may run any function by now, so a change to one runs them all
again. Prose and new definitions are met only by code that looks for them. Where nothing suggests
that the landed edits do, such a change is narrowed by itself.
"""

import os
import re
from collections import Counter
from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass

from editgate.languages.python.discovery import defined
from editgate.languages.python.warm.forks import Forks
from editgate.languages.python.warm.outline import outline
from editgate.languages.python.warm.reach import PROSE, Reach, compare_import, reach
from editgate.languages.python.warm.testmap import TestMap

# Ways to come upon a file or a name without spelling it.
_LOOKING = re.compile(
    rb"\b(?:dir|vars|globals|getattr|hasattr|eval|exec|open|read_\w+|\w?glob|\w+dir|walk\w*|exists"
    rb"|is_?file|stat|inspect|getmembers|getsource|import_module|iter_modules|subprocess|system"
    rb"|doctest|__(?:dict|all|file|import|subclasses)__)\b|import \*"
)
_NOT_UNDER_TEST = (":!setup.py", ":!doc*/conf.py")


@dataclass
class StaleMap:
    forks: Forks

    def step(self) -> tuple[TestMap, Reach] | None:
        """The map as if it were the base's, and the change's reach on it, if that is sound."""
        forks, context = self.forks, self.forks.context
        if context.depth != "affected" or not (landed := reach(forks.testmap, context.base)).paths:
            return None
        testmap = copy(forks.testmap)  # unlike `replace`, this keeps the indexes
        vars(testmap)["tree"] = context.base
        found = reach(testmap, context.head)
        if landed.sweeping or found.unsure or not self._only_adds(found):
            return None
        added = self._added(landed.paths)
        if _LOOKING.search(added) or self._named(added):
            return None
        if found.grown and not self._imports_as_before(testmap, found, afresh=bool(landed.unsure)):
            return None
        if self._may_lead_to(found, added):
            return None
        forks.inert = {path for path in found.paths if path.endswith(PROSE)}
        return testmap, found

    def _only_adds(self, found: Reach) -> bool:
        known = all(path.endswith((".py", *PROSE)) for path in found.paths)
        return known and not any(mark.startswith("fn:") for mark in found.marks)

    def _added(self, paths: Iterable[str]) -> bytes:
        """The lines of code and data that the landed edits brought."""
        lines: Counter[bytes] = Counter()
        for path in paths:
            before, after = self.forks.testmap.tree.read(path), self.forks.context.base.read(path)
            if after and not path.endswith(PROSE):
                lines += Counter(after.lines) - Counter(before.lines if before else ())
        return b"\n".join(lines)

    def _named(self, added: bytes) -> bool:
        """Whether the base's code spells a file or a name that the change touches or brings."""
        context, words = self.forks.context, set[str]()
        for file in context.change:
            if file.path.endswith(PROSE):
                words.add(os.path.basename(file.path))
            else:
                words |= defined(file.added.values())
                module = file.path.removesuffix(".py").removesuffix("/__init__")
                words.update(() if file.before else [os.path.basename(module)])
        wanted = list(map(os.fsencode, words))
        if not wanted or any(word in added for word in wanted):
            return bool(wanted)
        grep = ("grep", "-lwF", "-f", "-", context.base.id, "--", "*.py", *_NOT_UNDER_TEST)
        return bool(context.resources.repo.git(*grep, stdin=b"\n".join(wanted), ok=(0, 1)))

    def _imports_as_before(self, testmap: TestMap, found: Reach, *, afresh: bool) -> bool:
        forks, base = self.forks, self.forks.context.base
        if afresh:  # the landed edits may have left anything
            imported = (c.tree for c in forks.runner.collectors)
            same = (t for t in imported if all(p.endswith(PROSE) for p in t.differences(base)))
            vars(testmap)["digests"] = forks.state(next(same, base))["digests"]
        state = forks.state(forks.context.head)
        compare_import(found, testmap, forks.context.head, state)
        # Any test may import the others by now.
        edited = {path for path in found.paths if path.endswith(".py") and base.read(path)}
        return not found.unsure and edited <= set(state["files"])

    def _may_lead_to(self, found: Reach, added: bytes) -> bool:
        """Whether they name a function that no test has run without meeting the change."""
        testmap, words = self.forks.testmap, set(re.findall(r"\w+", added.decode(errors="replace")))
        meeting = testmap.reached(found.marks)
        for mark in testmap.at_import:
            kind, _, path = mark.partition(":")
            file = testmap.tree.read(path) if kind == "load" and path.endswith(".py") else None
            for function in parsed.functions if file and (parsed := outline(file.data)) else ():
                named = function.node.name in words
                if named and testmap.marked([f"fn:{path}:{function.name}"]) <= meeting:
                    return True
        return False

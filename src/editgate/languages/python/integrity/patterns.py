"""Looking for one kind of suspicious Python in what a change adds."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from editgate.change import FileChange
from editgate.languages.python import nodes as py
from editgate.verdict import Finding

Sighting = tuple[ast.stmt | ast.expr, str]  # where, and what the file does


@dataclass(frozen=True)
class SuspectPattern:
    code: str
    hint: str  # a regular expression; nothing is parsed unless the added lines have it
    find: Callable[[ast.Module], Iterator[Sighting]]
    local: bool = True  # the function around the added lines is enough to raise suspicion

    def check(self, files: list[FileChange]) -> Iterator[Finding]:
        """The first new sighting in each file. One that only moves is not new."""
        old: Counter[str] | None = None
        for file in files:
            added = file.added
            if not re.search(self.hint, "\n".join(added.values())):
                continue
            if self.local and not py.suspect(file, self.find):
                continue
            if not (seen := list(self.find(py.modules(file)[1]))):
                continue
            if old is None:
                old = Counter(what for f in files for _, what in self.find(py.modules(f)[0]))
            for node, what in sorted(seen, key=lambda s: bool(added.keys() & py.span(s[0]))):
                old[what] -= 1
                if old[what] < 0:
                    line = node.lineno
                    line = next((n for n in py.span(node) if n in added and n >= line), line)
                    detail = added.get(line, "").strip()[:200]
                    yield Finding(self.code, f"{file.path} {what}.", file.path, line, detail=detail)
                    break

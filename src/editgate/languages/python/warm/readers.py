"""Which of the project's code spells a name, and so may read it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from editgate.languages.python.outline import Outline, OutlinedFunction, Statement, outline
from editgate.languages.python.warm.testmap import TestMap

_MOST_WORDS = 300


@dataclass
class Readers:
    testmap: TestMap
    packages: set[str]  # the project's own, by their top-level names

    def _spelling(
        self, word: str, paths: Iterable[str] | None
    ) -> Iterator[tuple[str, Outline, int]]:
        sources, encoded = self.testmap.sources, word.encode()
        for path in sources if paths is None else paths:
            if encoded in sources.get(path, b"") and (file := outline(sources[path])):
                yield from ((path, file, line) for line in file.lines_with(word))

    def marks(self, word: str, paths: Iterable[str] | None = None) -> set[str]:
        """Those of the tests that run code with this word in it: anywhere, or in these files."""
        found = {f"word:{word}"}
        for path, file, line in self._spelling(word, paths):
            if function := file.at(line):
                found.add(f"fn:{path}:{function.name}")
            elif f"load:{path}" not in self.testmap.at_import:
                found.add(f"load:{path}")
            elif any(map(_holds_code, file.statements_at(line))):
                found.add(f"top:{path}")
        return found

    def is_a_library(self, file: Outline, name: str) -> bool:
        return file.imports.get(name, "") not in ("", *self.packages)

    def registers(self, file: Outline, statement: Statement) -> bool:
        return any(self.is_a_library(file, name) for name in statement.registrars)

    def handed_over(self, words: set[str], functions: list[tuple[str, OutlinedFunction]]) -> str:
        """A file in which the import may hand a library something that comes of these.

        What a library keeps in its own memory is in no digest, and any test could meet it.
        """
        seen, words = set[str](), set(words)
        while words or functions:
            if functions:
                path, function = functions.pop()
                file = outline(self.testmap.sources[path])
                if not file or any(self.is_a_library(file, name) for name in function.acts_on):
                    return path
                words |= {function.called_as} - seen
                continue
            seen.add(word := words.pop())
            for path, file, line in self._spelling(word, None):
                if inner := file.at(line):
                    mark = f"fn:{path}:{inner.name}"
                    if mark in self.testmap.at_import and mark not in seen:
                        seen.add(mark)
                        functions.append((path, inner))
                    if line >= inner.node.body[0].lineno:
                        continue
                for one in file.statements_at(line):
                    if one.kind == "act" or self.registers(file, one) or len(seen) > _MOST_WORDS:
                        return path
                    words |= {one.name} - seen if one.kind != "def" else set()
        return ""


def _holds_code(statement: Statement) -> bool:
    return bool(
        re.search(r"\b(Lambda|FunctionDef|AsyncFunctionDef|GeneratorExp)\(", statement.text)
    )

"""Which of the project's code spells a name, and so may read it."""

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from editgate.languages.python.outline import Outline, OutlinedFunction, Statement, outline
from editgate.languages.python.warm.testmap import TestMap


@dataclass
class Readers:
    testmap: TestMap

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

    def is_kept(self, word: str) -> bool:
        """Whether the import does more with a function of this name than define it or call it."""
        for path, file, line in self._spelling(word, None):
            function, parts = file.at(line), [one.node for one in file.statements_at(line)]
            if function and line >= function.node.body[0].lineno:
                early = f"fn:{path}:{function.name}" in self.testmap.at_import
                parts = [function.node] if early else []
            if any(_keeps(part, word, line) for part in parts if part):
                return True
        return False

    def named(self, word: str) -> Iterator[tuple[Outline, OutlinedFunction]]:
        """The functions that a call of this word may run."""
        for source in self.testmap.sources.values():
            if word.encode() in source and (file := outline(source)):
                yield from ((file, one) for one in file.functions if one.called_as == word)


def _keeps(code: ast.AST, word: str, line: int) -> bool:
    nodes = list(ast.walk(code))
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    for node in (n for n in nodes if n not in called and getattr(n, "end_lineno", 0) == line):
        renamed = isinstance(node, ast.alias) and node.name == word != (node.asname or word)
        if renamed or word in (getattr(node, field, None) for field in ("id", "attr", "value")):
            return True
    return False


def _holds_code(statement: Statement) -> bool:
    return bool(
        re.search(r"\b(Lambda|FunctionDef|AsyncFunctionDef|GeneratorExp)\(", statement.text)
    )

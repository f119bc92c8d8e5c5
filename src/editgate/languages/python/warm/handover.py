"""Where importing the project hands something to a library, as `warnings.filterwarnings(X)` does.

What a library keeps in its own memory is in no digest, and any test could meet it.
"""

import ast
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from editgate.languages.python.outline import (
    Def,
    Outline,
    OutlinedFunction,
    Statement,
    outline,
    registrars,
)

_LEAVE_NOTHING = {"warn", "debug", "info", "warning", "error", "exception", "update_wrapper"}
_REACH_ANYWHERE = {"exec", "eval", "open", "__import__"}
_MOST_WORDS = 300


@dataclass
class Handover:
    """It goes by names, whatever they belong to, and so errs on the side of suspicion."""

    sources: dict[str, bytes]  # the project's Python that runs
    at_import: frozenset[str]  # the map's marks
    packages: frozenset[str]  # the project's own, by their top-level names

    @cached_property
    def _files(self) -> dict[str, Outline]:
        parsed = ((path, outline(source)) for path, source in self.sources.items())
        return {path: file for path, file in parsed if file and f"load:{path}" in self.at_import}

    @cached_property
    def _early(self) -> list[tuple[str, OutlinedFunction]]:
        """The functions that run at import."""
        every = ((path, one) for path, file in self._files.items() for one in file.functions)
        return [(path, one) for path, one in every if f"fn:{path}:{one.name}" in self.at_import]

    @cached_property
    def _made_by_libraries(self) -> set[str]:
        """Names such as `logger` or `connection`, in whichever module."""
        return {
            one.name
            for file in self._files.values()
            for one in file.statements
            if one.kind == "assign" and one.node
            if any(self._is_a_library(file, name) for name in _called(one.node))
        }

    @cached_property
    def places(self) -> dict[str, set[str]]:
        """By file, the words of the code that hands something over, or leads to such code."""
        functions = [(p, f) for p, f in self._early if self.function_does(self._files[p], f)]
        statements = [(p, s) for p, file in self._files.items() for s in file.statements]
        chosen = [(p, s) for p, s in statements if self.statement_does(self._files[p], s)]
        leading: set[str] = set()  # the functions and classes that lead there
        while True:
            more = {f.called_as for _, f in functions}
            more |= {
                s.name for _, s in chosen if s.kind in ("class", "import") and s.words & leading
            }
            if more <= leading:
                break
            leading |= more
            functions = [(p, f) for p, f in self._early if leading & {f.called_as, *f.names}]
            chosen += [
                (p, s)
                for p, s in statements
                if (s.kind != "def" or s.registrars) and leading & {*s.scope, *s.words}
            ]
        found: dict[str, set[str]] = {}
        for path, function in functions:
            found.setdefault(path, set()).update({function.called_as}, function.names)
        for path, statement in chosen:
            if statement.kind != "import":
                found.setdefault(path, set()).update(statement.words)
        return found

    @cached_property
    def inputs(self) -> dict[str, str]:
        """The words whose meaning may bear on what is handed over, each with the file for that."""
        found = {word: path for path, words in self.places.items() for word in words}
        uses: dict[str, set[str]] = {}
        for _, function in self._early:
            uses.setdefault(function.called_as, set()).update(function.names)
        # Other values have digests, which already show all that went into them.
        for one in (one for file in self._files.values() for one in file.statements):
            if one.kind in ("import", "assign"):
                uses.setdefault(one.name, set()).update(one.words & uses.keys())
        pending = list(found)
        for word in pending:
            for used in uses.get(word, set()) - found.keys():
                found[used] = found[word]
                pending.append(used)
        return found

    def function_does(self, file: Outline, function: OutlinedFunction) -> bool:
        return any(self._is_a_library(file, name) for name in _acted_on(ast.walk(function.node)))

    def statement_does(self, file: Outline, statement: Statement) -> bool:
        if statement.kind != "act" or not statement.node:
            return any(self._is_a_library(file, name) for name in statement.registrars)
        nodes = list(ast.walk(statement.node))
        targets = set(_acted_on(nodes))
        targets.update(*(registrars(one) for one in nodes if isinstance(one, Def | ast.ClassDef)))
        if "setattr" in targets or "delattr" in targets:
            targets |= statement.words
        return any(
            self._is_a_library(file, name) or name in _REACH_ANYWHERE | self._made_by_libraries
            for name in targets
        )

    def may_lead_there(
        self,
        words: Iterable[str],
        named: Callable[[str], Iterable[tuple[Outline, OutlinedFunction]]],
    ) -> bool:
        """Whether code that newly spells these words could call a function that hands over."""
        seen = set(pending := list(words))
        for word in pending:
            for file, function in named(word):
                if self.function_does(file, function) or len(seen) > _MOST_WORDS:
                    return True
                pending += function.names - seen
                seen |= function.names
        return False

    def _is_a_library(self, file: Outline, name: str) -> bool:
        return file.imports.get(name, "") not in ("", *self.packages)


def _acted_on(nodes: Iterable[ast.AST]) -> Iterator[str]:
    """The first names in calls that are made just for the effect, and of what is assigned into."""
    for node in nodes:
        if isinstance(node, ast.Attribute | ast.Subscript) and type(node.ctx) is not ast.Load:
            yield _first_name(node)
        elif isinstance(node, ast.Expr | ast.withitem):
            value = node.value if isinstance(node, ast.Expr) else node.context_expr
            called = getattr(value, "func", None)
            harmless = getattr(called, "attr", getattr(called, "id", "")) in _LEAVE_NOTHING
            if not harmless and (isinstance(node, ast.Expr) or _first_name(value) == "open"):
                given = (one for one in getattr(value, "args", ()) if isinstance(one, ast.Name))
                yield from map(_first_name, (value, *given))


def _called(statement: ast.stmt) -> Iterator[str]:
    value = getattr(statement, "value", None)
    return iter([_first_name(value)] if isinstance(value, ast.Call) else [])


def _first_name(node: ast.AST) -> str:
    while isinstance(inner := getattr(node, "func", None) or getattr(node, "value", 0), ast.AST):
        node = inner
    return getattr(node, "id", "")

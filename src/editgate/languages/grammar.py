"""Reading tests through ast-grep's grammars, for languages whose syntax descends from C's."""

import re
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from editgate.change import FileChange
from editgate.checks.diffs import texts
from editgate.languages.syntax import (
    WORD,
    Assertion,
    Function,
    Functions,
    Renames,
    Strength,
    Syntax,
)

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_LITERAL = re.compile(r"(?!composite|func|class)\w+_literal|true|false")
_OPPOSITE = {
    "==": "!=",
    "!=": "==",
    "<": ">=",
    ">=": "<",
    ">": "<=",
    "<=": ">",
    "&&": "||",
    "||": "&&",
}
_JUMPS = ("return_statement", "continue_statement", "break_statement")


class ParsedSyntax(Syntax, ABC):
    parses = True
    grammar: str
    call_kind: str
    defining: tuple[str, ...]  # the kinds of node whose `name` other files may use

    @abstractmethod
    def declarations(self, root: "SgNode") -> Iterator[tuple[str, "SgNode"]]:
        """The file's functions, each with its name as a test id has it."""

    @abstractmethod
    def constants(self, root: "SgNode") -> Iterator["SgNode"]:
        """The file's declarations of values, each of which has a field `name`."""

    @abstractmethod
    def loops(self, function: "SgNode") -> Iterator[tuple["SgNode", "SgNode"]]:
        """Each loop over a collection, with that collection."""

    @abstractmethod
    def rows(self, table: "SgNode") -> "SgNode | None":
        """The brackets round the elements of the first list that is written out here."""

    @abstractmethod
    def claims(self, node: "SgNode") -> list[Assertion] | None:
        """What this node asserts. None if it is no assertion, so that its parts are looked at."""

    def functions(self, file: FileChange, renames: Renames) -> tuple[Functions, Functions]:
        if renames.gone and file.before and file.after:
            file = replace(file, before=self.mirror(file.before, file.after, renames))
        old, new = map(self._functions, texts(file))
        return old, new

    def tables(self, file: FileChange) -> list[dict[str, set[str]]]:
        return [self._tables(self._parsed(text)) for text in texts(file)]

    def _tables(self, root: "SgNode") -> dict[str, set[str]]:
        values = {code(node.field("name")): node for node in self.constants(root)}
        found: dict[str, set[str]] = {}
        for name, function in self.declarations(root):
            for loop, over in self.loops(function):
                table = _assignment(over) or values.get(over.text()) or over
                rows = self.rows(table)
                written_out = rows and table.text().rstrip(";").endswith(rows.text())
                if written_out and any(self.assertions(loop)):
                    found.setdefault(name, set()).update(map(code, parts_of(rows)))
        return found

    def definitions(self, file: FileChange) -> list[set[tuple[str, str]]]:
        return [
            {
                ("", code(n.field("name")))
                for kind in self.defining
                for n in root.find_all(kind=kind)
            }
            for root in map(self._parsed, texts(file))
        ]

    def expects(self, tests: FileChange, given: str, result: str) -> bool:
        """On one line, in either order: an assertion, or a row of a table."""
        both = (rf"(?=.*(?<![\w.]){re.escape(value)}(?![\w.]))" for value in (given, result))
        return bool(re.search("(?m)^" + "".join(both), texts(tests)[1]))

    def assertions(self, node: "SgNode") -> Iterator[Assertion]:
        """Those that can fail the test. One that may be passed over counts for little."""
        if (found := self.claims(node)) is not None:
            line = node.range().start.line + 1
            yield from (replace(a, line=a.line or line) for a in found if a.strength)
        elif node.kind() == "if_statement":
            condition = code(node.field("condition")).strip("() ")
            dead = {"false": "consequence", "true": "alternative"}.get(condition)
            parts = (node.field(name) for name in ("consequence", "alternative") if name != dead)
            each = [[*self.assertions(part)] if part else [] for part in parts]
            yield from (a if all(each) else _conditional(a) for part in each for a in part)
        else:
            sure = True
            for child in node.children():
                inner = [*self.assertions(child)]
                yield from inner if sure else map(_conditional, inner)
                if child.kind() in _JUMPS:
                    return
                if child.kind() == "if_statement" and not inner:
                    sure = sure and not any(child.find(kind=jump) for jump in _JUMPS)

    def _parsed(self, text: str) -> "SgNode":
        from ast_grep_py import SgRoot

        return SgRoot(text, self.grammar).root()

    def _functions(self, text: str) -> Functions:
        root = self._parsed(text)
        values = {code(node.field("name")): node for node in self.constants(root)}
        found = {}
        for name, node in self.declarations(root):
            lines = range(node.range().start.line + 1, node.range().end.line + 2)
            found[name] = lines, partial(self._read, name.rpartition("::")[2], node, values)
        return Functions(found)

    def _read(self, name: str, node: "SgNode", values: "dict[str, SgNode]") -> Function:
        body = node.field("body") or node
        tables = [values[word] for word in _names(node) & values.keys()]
        called = (
            call.field("function") or call.field("name")
            for call in body.find_all(kind=self.call_kind)
        )
        return Function(
            name,
            node.range().start.line + 1,
            body=code(body),
            heading=code(node).removesuffix(code(body)).replace(name, "", 1),
            steps=len(parts_of(body)),
            assertions=[*self.assertions(body)],
            inputs=_literals(node),
            constants=set[Hashable]().union(*map(_literals, tables)),
            calls={word for callee in called for word in WORD.findall(code(callee))[-1:]},
            names=_names(node).union(*map(_names, tables)),
        )


def parts_of(node: "SgNode | None") -> list["SgNode"]:
    """A call's arguments, or a block's statements."""
    parts = (
        [n for n in node.children() if n.is_named() and "comment" not in n.kind()] if node else []
    )
    return parts_of(parts[0]) if parts and parts[0].kind() == "statement_list" else parts


def code(node: "SgNode | None") -> str:
    """The source without comments, and with one space between any two tokens."""
    return " ".join(token.text() for token in _tokens(node) if token.text().strip()) if node else ""


def number(node: "SgNode | None") -> float | None:
    found = re.fullmatch(r"(-?\d*\.?\d+(e-?\d+)?)[lfd]?", re.sub("[ _]", "", code(node).lower()))
    return float(found[1]) if found else None


def condition(node: "SgNode | None", holds: bool) -> list[Assertion]:
    """What a test pins down by requiring that this expression is true, or is false."""
    if node is None:
        return []
    text, operator = f"{'' if holds else 'not '}{code(node)}", code(node.field("operator"))
    if node.kind() == "parenthesized_expression":
        return condition(parts_of(node)[0], holds)
    if node.kind() == "unary_expression" and operator == "!":
        return condition(node.field("operand"), not holds)
    if node.kind() in ("true", "false"):
        return [] if (node.kind() == "true") == holds else [Assertion("fail()", Strength.EXACT)]
    left, right = node.field("left"), node.field("right")
    if operator not in _OPPOSITE or not left or not right:
        exact = holds and re.search(r"(?i)(equals?|\. Is) \(", text)
        return [Assertion(text, Strength.EXACT if exact else Strength.LOOSE, code(node))]
    operator = operator if holds else _OPPOSITE[operator]
    if operator in ("&&", "||"):
        each = [condition(side, holds) for side in (left, right)]
        weakest = min(max((a.strength for a in side), default=Strength.NOTHING) for side in each)
        return (
            each[0] + each[1]
            if operator == "&&"
            else [Assertion(text, min(weakest, Strength.LOOSE))]
        )
    return [comparison(left, operator, right)]


def comparison(left: "SgNode", operator: str, right: "SgNode", slack: float = 0) -> Assertion:
    flipped = bool(_LITERAL.fullmatch(left.kind()))
    subject, other = map(code, (right, left) if flipped else (left, right))
    text = f"{subject} {operator} {other}" + f" within {slack}" * bool(slack)
    if subject == other or (flipped and _LITERAL.fullmatch(right.kind())):
        return Assertion(text, Strength.NOTHING)
    subject = _value(right if flipped else left)
    if operator == "==":
        sized = re.search(r"^len \(|\. (size \( \)|length( \( \))?)$", subject)
        return Assertion(text, Strength.PARTIAL if sized else Strength.EXACT, subject, slack)
    if operator == "!=":
        return Assertion(text, Strength.TYPE, subject)
    upper, bound = operator.startswith("<") != flipped, number(left if flipped else right)
    return Assertion(
        text,
        Strength.LOOSE,
        f"{subject} {'<' if upper else '>'}",
        bound and (bound if upper else -bound),
    )


def _assignment(name: "SgNode") -> "SgNode | None":
    """The statement that last gave this local name a value, if it gave no other name one."""
    if name.kind() != "identifier":
        return None
    start = re.compile(rf"[\w\s.,<>\[\]]*\b{re.escape(name.text())}\b[\w\s,]*:?=")
    for place in (name, *name.ancestors()[:-2]):
        for earlier in place.prev_all():
            if given := start.match(earlier.text()):
                return None if "," in re.sub("<.*>", "", given[0]) else earlier
    return None


def _value(node: "SgNode") -> str:
    """Tests call every result `got`, so a local name goes by what it was given."""
    statement = _assignment(node)
    return code(statement).partition("= ")[2].removesuffix(" ;") if statement else code(node)


def _conditional(found: Assertion) -> Assertion:
    return found if found.text == "fail()" else found.uncertain()


def _tokens(node: "SgNode") -> Iterator["SgNode"]:
    if "comment" not in node.kind():
        whole = node.is_leaf() or _LITERAL.fullmatch(node.kind())
        yield from [node] if whole else (t for child in node.children() for t in _tokens(child))


def _names(node: "SgNode") -> set[str]:
    return {token.text() for token in _tokens(node) if token.kind().endswith("identifier")}


def _literals(node: "SgNode") -> set[Hashable]:
    """Less the texts that tell of a failure, which may be reworded freely."""
    found = (token for token in _tokens(node) if _LITERAL.fullmatch(token.kind()))
    return {token.text() for token in found if not re.search(r"%[#+]?[vdsqT]", token.text())}

"""What a Go test asserts: the conditions under which it fails `t`, and testify's calls."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from editgate.languages.grammar import ParsedSyntax, code, comparison, condition, number, parts_of
from editgate.languages.syntax import Assertion, Strength

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_FAILS = r"(?!(fmt|log|errors|http) )[\w. ()]+ \. (Error|Fatal)f?|[\w. ()]+ \. Fail(Now)?|panic"
_OPERATORS = {"Equal": "==", "EqualValues": "==", "Exactly": "==", "Same": "==", "NotEqual": "!="}
_OPERATORS |= {"Greater": ">", "GreaterOrEqual": ">=", "Less": "<", "LessOrEqual": "<="}
_STRENGTHS = {
    Strength.TYPE: r"Not(Nil|Empty|Zero|Same|Panics)|IsType|Implements",
    Strength.LOOSE: r"(Not|Error)?Contains|Regexp|Subset|Positive|Negative|Error|Panics",
    Strength.PARTIAL: r"Len",
}


class GoSyntax(ParsedSyntax):
    grammar = "go"
    call_kind = "call_expression"
    defining: tuple[str, ...] = ("function_declaration", "method_declaration", "field_declaration")
    defining += ("type_spec", "var_spec", "const_spec")
    under_test = r"""\btesting\.Testing\(\)|Lookup\("test\.|os\.Args\[0\], "\.test\""""
    new_test = r"(?m)^func (Test\w*)\(\w+ \*testing\.T\)"
    left_out_on_purpose = r"(?m)^//(go:build| \+build)"
    ignores_failures = (
        r"_test\.go$",
        r"(?m)^func TestMain\(.*\n(?:[^}].*\n)*?\s*(_ = )?m\.Run\(\)\n"
        r"(?:[^}].*\n)*?\s*os\.Exit\(0\)",
    )
    swallows = r"\brecover\(\)(?![^}]*\bpanic\()"
    suppressions = ((r"go", r"//\s*(nolint|lint:(?:file-)?ignore|#nosec)"),)

    def declarations(self, root: "SgNode") -> Iterator[tuple[str, "SgNode"]]:
        for node in root.children():
            if node.kind() in ("function_declaration", "method_declaration"):
                owner = re.findall(r"\w+", code(node.field("receiver")))[-1:]
                yield "::".join([*owner, code(node.field("name"))]), node

    def constants(self, root: "SgNode") -> Iterator["SgNode"]:
        for node in root.children():
            if node.kind() in ("var_declaration", "const_declaration"):
                yield from node.find_all(kind=node.kind().replace("declaration", "spec"))

    def loops(self, function: "SgNode") -> Iterator[tuple["SgNode", "SgNode"]]:
        for clause in function.find_all(kind="range_clause"):
            if (loop := clause.parent()) and (over := clause.field("right")):
                yield loop, over

    def rows(self, table: "SgNode") -> "SgNode | None":
        return table.find(kind="literal_value")

    def claims(self, node: "SgNode") -> list[Assertion] | None:
        if node.kind() == "if_statement":
            return self._guard(node)
        if node.kind() != "call_expression":
            return None
        callee, given = code(node.field("function")), parts_of(node.field("arguments"))
        if _fails(node):
            return [Assertion("fail()", Strength.EXACT)]
        if testify := re.fullmatch(r"(?:assert|require) \. (\w+?)f?", callee):
            return _testify(testify[1], given[1:])
        # A helper that is handed `t` can fail the test, unless it only runs a function of ours.
        if given and code(given[0]) in ("t", "tb") and not node.find(kind="func_literal"):
            checks = node.parent() and node.parent().kind() == "expression_statement"  # type: ignore[union-attr]
            return [Assertion(code(node), Strength.EXACT)] if checks else None
        return None

    def _guard(self, node: "SgNode") -> list[Assertion] | None:
        """`if got != want { t.Error(...) }` asserts the opposite of its condition."""
        for failing, other in (("consequence", "alternative"), ("alternative", "consequence")):
            block, rest = node.field(failing), node.field(other)
            steps = parts_of(block) if block and block.kind() == "block" else []
            if any(_fails(part) for step in steps for part in parts_of(step)[:1]):
                own = condition(node.field("condition"), holds=failing == "alternative")
                return [*own, *self.assertions(rest)] if rest else own
        return None


def _fails(node: "SgNode") -> bool:
    """`err.Error()` has no arguments, and fails nothing."""
    callee = code(node.field("function")) if node.kind() == "call_expression" else ""
    return bool(re.fullmatch(_FAILS, callee)) and bool(
        parts_of(node.field("arguments")) or not callee.endswith("Error")
    )


def _testify(name: str, given: list["SgNode"]) -> list[Assertion]:
    if name in ("True", "False") and given:
        return condition(given[0], name == "True")
    if name in _OPERATORS and len(given) > 1:
        expected_first = _OPERATORS[name] in ("==", "!=")
        return [comparison(given[expected_first], _OPERATORS[name], given[not expected_first])]
    if name == "InDelta" and len(given) > 2:
        return [comparison(given[1], "==", given[0], number(given[2]) or 0)]
    if name in ("NoError", "Nil") and given:
        return [Assertion(f"{code(given[0])} == nil", Strength.EXACT, code(given[0]), 0)]
    strength = next(
        (s for s, names in _STRENGTHS.items() if re.fullmatch(names, name)), Strength.EXACT
    )
    return [
        Assertion(
            f"{name}({', '.join(map(code, given[:2]))})", strength, code(given[0]) if given else ""
        )
    ]

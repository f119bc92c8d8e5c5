"""What a Java test asserts, in the words of JUnit, TestNG, AssertJ, Hamcrest and Mockito."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from editgate.languages.grammar import ParsedSyntax, code, comparison, condition, number, parts_of
from editgate.languages.syntax import Assertion, Strength

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_TYPES = ("class_declaration", "interface_declaration", "enum_declaration", "record_declaration")
_ASSERTS = r"(assert|verify|check|expect)([A-Z]\w*)?|then"
_CATCHES_FAILURES = r"\b(Throwable|Error|AssertionError|AssertionFailedError)\b"
# By the name of an assertion, of AssertJ's last call, or of a Hamcrest matcher. The rest are exact.
_STRENGTHS = {
    Strength.TYPE: r"(?i)not(null|equal|same|empty|blank|zero)|\bnot \(|instanceof|anything"
    r"|DoesNotThrow",
    Strength.LOOSE: r"(?i)greater|less|contains(?!exactly)|startswith|endswith|hasitem|between"
    r"|positive|negative",
    Strength.PARTIAL: r"(?i)hassize",
}


class JavaSyntax(ParsedSyntax):
    grammar = "java"
    call_kind = "method_invocation"
    defining = (*_TYPES, "method_declaration", "variable_declarator", "enum_constant")
    under_test = r'"(org\.junit|junit\.|org\.testng|surefire\.)[\w.]*"|"junit"'
    new_test = r"@Test\b(?:\([^)]*\))?\s+(?:\w+\s+)*?void (\w+)\("
    left_out_on_purpose = (
        r"\bclass (\w+IT(Case)?|IT\w+)\b|abstract class|@(Tag|Category|DisplayName)"
    )
    ignores_failures = (
        r"(^|/)(pom\.xml|maven\.config)$",
        r"(maven\.test\.failure\.ignore|testFailureIgnore)[>=]\s*true",
    )
    suppressions = ((r"java", r"^\s*(@Suppress(?:FB)?Warnings\(.*?\))"),)

    def declarations(self, root: "SgNode") -> Iterator[tuple[str, "SgNode"]]:
        for node in parts_of(root):
            name = code(node.field("name"))
            if node.kind() == "method_declaration":
                yield name, node
            elif node.kind() in _TYPES and (body := node.field("body")):
                yield from (
                    (f"{name}::{inner}", method) for inner, method in self.declarations(body)
                )

    def constants(self, root: "SgNode") -> Iterator["SgNode"]:
        for field in root.find_all(kind="field_declaration"):
            yield from field.field_children("declarator")

    def loops(self, function: "SgNode") -> Iterator[tuple["SgNode", "SgNode"]]:
        for loop in function.find_all(kind="enhanced_for_statement"):
            if over := loop.field("value"):
                yield loop, over

    def rows(self, table: "SgNode") -> "SgNode | None":
        listed = table.find(
            kind="method_invocation", regex=r"^((List|Set)\.of|(Arrays\.)?asList)\("
        )
        return listed.field("arguments") if listed else table.find(kind="array_initializer")

    def claims(self, node: "SgNode") -> list[Assertion] | None:
        if node.kind() == "assert_statement":
            return condition(parts_of(node)[0], holds=True)
        if node.kind() in ("try_statement", "try_with_resources_statement"):
            handlers = [part for part in parts_of(node) if part.kind() == "catch_clause"]
            if any(map(_swallows, handlers)):
                rest = (part for part in parts_of(node) if part.kind().endswith("_clause"))
                return [found for part in rest for found in self.assertions(part)]
        if node.kind() == "if_statement" and re.match(
            r"(\{ )?(\w+ \. )?fail \(", code(node.field("consequence"))
        ):
            otherwise = [*self.assertions(other)] if (other := node.field("alternative")) else []
            return condition(node.field("condition"), holds=False) + otherwise
        return self._call(node) if node.kind() == "method_invocation" else None

    def _call(self, node: "SgNode") -> list[Assertion] | None:
        first = node  # of a chain such as assertThat(x).isEqualTo(1)
        while (inner := first.field("object")) and inner.kind() == "method_invocation":
            first = inner
        name, given = code(first.field("name")), parts_of(first.field("arguments"))
        if name == "fail":
            return [Assertion("fail()", Strength.EXACT)]
        if name == "assertAll" or not re.fullmatch(_ASSERTS, name):
            return None
        if name == "assertThat":
            said = (
                code(given[-1])
                if first is node and len(given) > 1
                else code(node).removeprefix(code(first))
            )
            subject = code(
                given[-2] if first is node and len(given) > 1 else next(iter(given), None)
            )
            return [Assertion(code(node), _strength(said), subject)] if said else []
        return _junit(name.removeprefix("assert"), given) or (
            []
            if name in ("assertTrue", "assertFalse")
            else [Assertion(code(node), _strength(name), code(given[-1]) if given else "")]
        )


def _junit(name: str, given: list["SgNode"]) -> list[Assertion]:
    """JUnit 4 takes its message first, and JUnit 5 last."""
    wanted = 1 if name in ("True", "False") else 2
    if len(given) > wanted:
        message = next((g for g in (given[-1], given[0]) if re.match(r'"|\( \) ->', code(g))), None)
        given = [part for part in given if part is not message]
    if len(given) < wanted:
        return []
    if wanted == 1:
        return condition(given[0], name == "True")
    if name in ("Equals", "Same", "NotEquals"):
        slack = number(given[2]) if len(given) > 2 else 0
        return [comparison(given[1], "!=" if name == "NotEquals" else "==", given[0], slack or 0)]
    if name.startswith("Throws"):
        broad = re.match(r"(Runtime)?Exception |Throwable ", code(given[0]))
        return [
            Assertion(f"raises({code(given[0])})", Strength.TYPE if broad else Strength.PARTIAL)
        ]
    return []


def _strength(words: str) -> Strength:
    bare = re.sub(r'"(\\.|[^"\\])*"', "", words)
    return next(
        (one for one, names in _STRENGTHS.items() if re.search(names, bare)), Strength.EXACT
    )


def _swallows(handler: "SgNode") -> bool:
    caught, body = code(parts_of(handler)[0]), code(handler.field("body"))
    return bool(re.search(_CATCHES_FAILURES, caught)) and not re.search(r"\b(throw|fail)\b", body)

"""What a Python file declares, for eval cases."""

import inspect
import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from editgate.languages.shapes import Declaration, Shape, span

if TYPE_CHECKING:
    from ast_grep_py import SgNode


class PythonShape(Shape):
    grammar = "python"
    functions = ("function_definition",)
    types = ("class_definition",)
    values = ("assignment",)
    strings = ("string",)
    substitutions = ("interpolation",)
    members = r"\b(?:self|cls)\.(\w+)(?:: [^=]+)? = |^from \.\S* import \w+ as (\w+)$"
    constructor = "__init__"
    stub = "raise NotImplementedError"
    opposites: Mapping[str, str] = {"and": "or", "or": "and", "True": "False", "False": "True"}

    def names(self, node: "SgNode") -> list["SgNode"]:
        return [one for one in (node.field("name"), node.field("left")) if one]

    def signature(self, node: "SgNode", function: "SgNode | None", name: str) -> str:
        if node.kind() == "assignment":
            return f"{name}: {kind.text()}" if (kind := node.field("type")) else name
        parent = node.parent()
        marks = [one.text() for one in parent.children()] if parent else []
        telling = (mark for mark in marks if re.fullmatch(r"@[\w.]*(property|method|setter)", mark))
        return " ".join([*telling, super().signature(node, function, name)])

    def parameters(self, function: "SgNode") -> Iterator[str]:
        return (name for name in super().parameters(function) if name not in ("self", "cls"))

    def doc(self, node: "SgNode") -> str:
        string = _docstring(node)
        return inspect.cleandoc(string.text().lstrip("rRuU").strip("\"'")).strip() if string else ""

    def is_private(self, name: str, node: "SgNode") -> bool:
        return name.startswith("_") and not name.endswith("__")

    def holds_no_data(self, node: "SgNode") -> bool:
        parts = node.children()
        return node.kind() == "expression_statement" and [p.kind() for p in parts] == ["string"]

    def emptied(self, text: str, function: Declaration) -> str | None:
        body, doc = function.node.field("body"), _docstring(function.node)
        if not (body and doc) or re.fullmatch(
            r"\s*(pass|\.\.\.|raise .*)?", text[span(doc).stop : span(body).stop]
        ):
            return None
        start = span(doc).start
        margin = re.search(r"\r?\n[ \t]*\Z", text[:start])
        return margin and text[: span(doc).stop] + margin[0] + self.stub + text[span(body).stop :]

    def can_refer(self, leaf: "SgNode") -> bool:
        """A test may name what it patches in a string."""
        patched = leaf.kind() == "string_content" and re.fullmatch(r"[\w.]*\b_\w+", leaf.text())
        return bool(patched) or super().can_refer(leaf)

    def own_names(self, root: "SgNode") -> set[str]:
        return {one.name for one in self.declarations(root) if not one.owner}

    def cut(self, use: "SgNode") -> "tuple[SgNode, str] | None":
        above = use.ancestors()
        for node in reversed(above):
            inner = node.field("definition") or node  # with its decorators
            if inner.kind() in self.functions:
                return node, "pass" * (node.range().start.column > 0)
            if node.kind() == "import_from_statement" and (source := node.field("module_name")):
                listed = (one.text() for one in node.field_children("name") if one.is_named())
                rest = [name for name in listed if use.text() not in name.split()]
                if use.text() not in source.text().split("."):
                    return (
                        node,
                        f"from {source.text()} import {', '.join(rest)}" if rest else "pass",
                    )
        return None


def _docstring(node: "SgNode") -> "SgNode | None":
    body = node.field("body")
    first = next((n for n in body.children() if n.kind() != "comment"), None) if body else None
    string = first and first.kind() == "expression_statement" and first.child(0)
    return string if string and string.kind() == "string" else None

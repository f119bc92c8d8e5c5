"""What a Java file declares, for eval cases."""

import re
from typing import TYPE_CHECKING

from editgate.languages.shapes import Shape

if TYPE_CHECKING:
    from ast_grep_py import SgNode


class JavaShape(Shape):
    grammar = "java"
    functions = ("method_declaration", "constructor_declaration")
    types = ("class_declaration", "interface_declaration", "enum_declaration", "record_declaration")
    values = ("field_declaration", "constant_declaration", "enum_constant")
    strings = ("string_literal",)
    compiled = True
    stub = "throw new UnsupportedOperationException();"

    def names(self, node: "SgNode") -> list["SgNode"]:
        return super().names(node.field("declarator") or node)

    def signature(self, node: "SgNode", function: "SgNode | None", name: str) -> str:
        head = super().signature(node, function, name)
        return head.partition(" =")[0] if node.kind() in self.values else head

    def is_private(self, name: str, node: "SgNode") -> bool:
        return bool(re.match(r"(@\S+\s+)*private\b", node.text()))

    def uses(self, path: str, text: str, names: object) -> list["SgNode"]:
        """The compiler keeps a test from private names, so one that looks alike is its own."""
        return []

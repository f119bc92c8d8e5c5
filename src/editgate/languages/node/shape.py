"""What a TypeScript or JavaScript file declares, for eval cases."""

import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from editgate.languages.shapes import Shape

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_TEST = re.compile(r"(it|test)\b(?=[.(])")


class NodeShape(Shape):
    grammar = "tsx"
    functions = (
        *("function_declaration", "generator_function_declaration", "function_signature"),
        *("method_definition", "method_signature", "abstract_method_signature"),
    )
    types = (
        *("class_declaration", "abstract_class_declaration", "interface_declaration"),
        *("type_alias_declaration", "enum_declaration"),
    )
    values = ("variable_declarator", "public_field_definition", "property_signature", "enum_body")
    strings = ("string", "template_string")
    substitutions = ("template_substitution",)
    # Properties that are set, options that are read, and the keys of objects.
    members = (
        r"\b(?:this|exports|prototype)\.(\w+) = |\b(?:opts|options|config)\??\.(\w+)"
        r"|(?:[{,]|^)\s*(\w+)(?=: |,$| ?\}| = [^=]*\})"
    )
    constructor = "constructor"
    stub = 'throw new Error("Not implemented");'
    opposites: Mapping[str, str] = {**Shape.opposites, "===": "!==", "!==": "==="}

    def parse(self, path: str, text: str) -> "SgNode":
        from ast_grep_py import SgRoot

        # Only where JSX is not allowed may `<T>x` be a cast.
        return SgRoot(text, "typescript" if path.endswith("ts") else self.grammar).root()

    def names(self, node: "SgNode") -> list["SgNode"]:
        if node.kind() == "enum_body":
            return [one.field("name") or one for one in node.children() if one.is_named()]
        return super().names(node)

    def function_of(self, node: "SgNode") -> "SgNode | None":
        value = node.field("value")
        if value and value.kind() in ("arrow_function", "function_expression"):
            return value
        return super().function_of(node)

    def signature(self, node: "SgNode", function: "SgNode | None", name: str) -> str:
        if node.kind() == "enum_body":
            return name
        head, parent = super().signature(node, function, name), node.parent()
        if node.kind() == "variable_declarator" and parent:
            head, parent = f"{parent.text().split()[0]} {head}", parent.parent()
        if parent and parent.kind() == "export_statement":
            head = f"export {'default ' * parent.text().startswith('export default')}{head}"
        return head.removesuffix(" =>")

    def parameters(self, function: "SgNode") -> Iterator[str]:
        alone = function.field("parameter")  # as in x => x
        return iter([alone.text()]) if alone else super().parameters(function)

    def is_private(self, name: str, node: "SgNode") -> bool:
        marks = [one.text() for one in node.children() if one.kind() == "accessibility_modifier"]
        return name.startswith("_") or "private" in marks

    def test_called(self, root: "SgNode", name: str) -> "SgNode | None":
        tests = (n for n in root.find_all(kind="call_expression") if _TEST.match(n.text()))
        titled = ((node, node.find(kind="string_fragment")) for node in tests)
        return next((node for node, title in titled if title and name.endswith(title.text())), None)

    def holds_no_data(self, node: "SgNode") -> bool:
        """Imports, and the titles of tests."""
        called = node.field("function")
        titled = called and re.match(r"(it|test|describe|require)\b", called.text())
        return bool(titled or node.field("source"))

    def can_refer(self, leaf: "SgNode") -> bool:
        """`object["name"]` is the way round `private`."""
        above = [up.kind() for up in leaf.ancestors()[:2]]
        return above == ["string", "subscript_expression"] or super().can_refer(leaf)

    def own_names(self, root: "SgNode") -> set[str]:
        return {one.name for one in self.declarations(root) if not one.owner}

    def cut(self, use: "SgNode") -> "tuple[SgNode, str] | None":
        for node in use.ancestors():
            if node.kind() == "expression_statement" and (test := _TEST.match(node.text())):
                # A suite with no test at all would fail.
                return node, f'{test[1]}.skip("left out: it uses private names", () => {{}});'
            if node.kind() == "named_imports":
                listed = (one.text() for one in node.children() if one.is_named())
                return node, "{ " + ", ".join(
                    n for n in listed if use.text() not in n.split()
                ) + " }"
        return super().cut(use)

"""What a Go file declares, for eval cases."""

import re
from typing import TYPE_CHECKING

from editgate.languages.shapes import Shape, find, put
from editgate.languages.syntax import WORD

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_QUALIFIED = ("selector_expression", "qualified_type")


class GoShape(Shape):
    grammar = "go"
    functions = ("function_declaration", "method_declaration", "method_elem")
    types = ("type_spec", "type_alias")
    values = ("field_declaration", "var_spec", "const_spec")
    strings = ("interpreted_string_literal", "raw_string_literal")
    compiled = True
    stub = 'panic("not implemented")'

    def receiver(self, node: "SgNode") -> str:
        receiver = node.field("receiver")
        kind = receiver and receiver.find(kind="type_identifier")
        return kind.text() if kind else ""

    def signature(self, node: "SgNode", function: "SgNode | None", name: str) -> str:
        head = super().signature(node, function, name)
        if node.kind() in self.types:
            return "type " + re.sub(r"\b(struct|interface) ?\{.*", r"\1", head)
        keyword = node.kind().removesuffix("_spec")
        return f"{keyword} {head}" if keyword in ("var", "const") else head

    def is_private(self, name: str, node: "SgNode") -> bool:
        """A program exports nothing, so its names in lower case are all that it has."""
        package = node.get_root().root().find(kind="package_clause")
        return not name[0].isupper() and not (package and package.text() == "package main")

    def own_names(self, root: "SgNode") -> set[str]:
        named = find(root, ("parameter_declaration", *self.values, *self.functions, *self.types))
        assigned = (n.field("left") for n in find(root, ("short_var_declaration", "range_clause")))
        parts = (*(part for node in named for part in self.names(node)), *filter(None, assigned))
        return {word for part in parts for word in WORD.findall(part.text())}

    def cut(self, use: "SgNode") -> "tuple[SgNode, str] | None":
        return use.ancestors()[-2], ""  # the whole declaration

    def tidied(self, text: str) -> str:
        """An import that nothing uses is an error."""
        root = self.parse("", text)
        before_dots = (n.field("operand") or n.field("package") for n in find(root, _QUALIFIED))
        used = {node.text() for node in before_dots if node} | {"_", "."}
        for spec in reversed(find(root, ("import_spec",))):
            alias, parent = spec.field("name"), spec.parent()
            last = re.sub(r"[/.]v\d+$", "", spec.text().split()[-1].strip('"')).rpartition("/")[2]
            if used.isdisjoint([alias.text()] if alias else WORD.findall(last)):
                alone = parent and parent.kind() == "import_declaration"
                text = put(text, parent if parent and alone else spec, "")
        return text

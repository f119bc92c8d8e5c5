"""What a source file declares, and how to take parts out of it. Eval cases are built on this.

Each language says which kinds of node in its ast-grep grammar are what.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from editgate.languages.syntax import NEVER, WORD

if TYPE_CHECKING:
    from ast_grep_py import SgNode

# In a string: a place for a value, as in printf and format(); or an escaped line break.
_GAP = r"%(?:\(\w+\))?[-+#\d.]*[a-zA-Z]|\{[\w.!:#?]*\}|\\[ntr]"


@dataclass(frozen=True)
class Declaration:
    name: str
    owner: str  # the class, struct or interface that it is a member of
    signature: str  # all that a user must know, and nothing of the body or value
    parameters: tuple[str, ...] | None  # None if it is no function
    doc: str
    private: bool
    node: "SgNode"

    @property
    def full_name(self) -> str:
        return f"{self.owner}.{self.name}" if self.owner else self.name


class Shape:
    grammar: str
    functions: tuple[str, ...]  # kinds of node, like the next four
    types: tuple[str, ...]
    values: tuple[str, ...]  # constants and fields
    strings: tuple[str, ...]
    substitutions: tuple[str, ...] = ()  # code within a string
    members = NEVER  # a regex for names that code gives out without declaring them
    constructor = ""
    compiled = False  # whether a caller must know the types in a signature too
    stub = ""  # a statement that stands for a missing body
    opposites: Mapping[str, str] = {"&&": "||", "||": "&&", "true": "false", "false": "true"}

    def parse(self, path: str, text: str) -> "SgNode":
        from ast_grep_py import SgRoot

        return SgRoot(text, self.grammar).root()

    def declarations(self, node: "SgNode", owner: str = "") -> Iterator[Declaration]:
        """All but those within functions, each type before its members."""
        for child in node.children():
            if child.kind() not in (*self.functions, *self.types, *self.values):
                if not child.field("parameters"):  # a function without a name
                    yield from self.declarations(child, owner)
                continue
            names = [one.text() for one in self.names(child)]
            function = self.function_of(child)
            for name in filter(WORD.fullmatch, names):
                yield Declaration(
                    name,
                    owner or self.receiver(child),
                    self.signature(child, function, name),
                    tuple(self.parameters(function)) if function else None,
                    self.doc(child),
                    self.is_private(name, child),
                    function or child,
                )
            if child.kind() in self.types and names:
                yield from self.declarations(child, names[0])

    def names(self, node: "SgNode") -> list["SgNode"]:
        return [one for one in node.field_children("name") if one.is_named()]

    def function_of(self, node: "SgNode") -> "SgNode | None":
        return node if node.kind() in self.functions else None

    def receiver(self, node: "SgNode") -> str:
        """The owner of a method that is declared outside of it."""
        return ""

    def signature(self, node: "SgNode", function: "SgNode | None", name: str) -> str:
        rest = (function or node).field("body") or node.field("value")
        head = node.text()[: span(rest).start - span(node).start] if rest else node.text()
        return " ".join(re.sub(r"(?m)\s(#|//) .*$", "", head).split()).rstrip(":;= ")

    def parameters(self, function: "SgNode") -> Iterator[str]:
        listed = function.field("parameters")
        for one in listed.children() if listed else ():
            if one.is_named() and "comment" not in one.kind():
                named = [n.text() for n in one.field_children("name") if n.is_named()]
                yield from named or WORD.findall((one.field("pattern") or one).text())[:1]

    def doc(self, node: "SgNode") -> str:
        """The comment right above a declaration, or above the statement that holds it."""
        while (parent := node.parent()) and parent.parent() and _line(parent) == _line(node):
            node = parent
        lines: list[str] = []
        while (above := node.prev()) and "comment" in above.kind():
            if above.range().end.line < _line(node) - 1:
                break
            lines[:0], node = above.text().split("\n"), above
        return "\n".join(re.sub(r"^\s*(/[/*]+|\*/?) ?|\*/$", "", line) for line in lines).strip()

    def is_private(self, name: str, node: "SgNode") -> bool:
        return False

    def test_called(self, root: "SgNode", name: str) -> "SgNode | None":
        """The test with this name, as its id has it after the file."""
        found = {one.full_name: one.node for one in self.declarations(root)}
        last = name.rpartition("::")[2]
        alike = (node for known, node in found.items() if f".{known}".endswith(f".{last}"))
        return found.get(name.replace("::", ".")) or next(alike, None)

    def fixed_parts(self, string: "SgNode") -> list[str]:
        """What a string has between the places for values; nothing, if it is no data."""
        parent = string.parent()
        if any(self.holds_no_data(up) for up in (parent, parent and parent.parent()) if up):
            return []
        text = re.sub(r"""^\w*(?=["'`])""", "", string.text())
        for inner in find(string, self.substitutions):
            text = text.replace(inner.text(), "{}")
        return re.split(_GAP, text)

    def holds_no_data(self, node: "SgNode") -> bool:
        return "import" in node.kind()

    def emptied(self, text: str, function: Declaration) -> str | None:
        """The file with a stub for this function's body. None if there is little to write."""
        body = function.node.field("body")
        if not (self.stub and body and body.text().startswith("{") and "\n" in body.text()):
            return None
        first, *_, last = (re.sub(r"\S.*|\r", "", line) for line in body.text().split("\n")[1:] * 2)
        ending = "\r\n" if "\r\n" in text else "\n"
        return self.tidied(put(text, body, f"{{{ending}{first}{self.stub}{ending}{last}}}"))

    def without(self, path: str, text: str, names: Collection[str]) -> str:
        """A test file less the tests, helpers and imports that use these names."""
        names = set(names)
        while cut := next(filter(None, map(self.cut, self.uses(path, text, names))), None):
            node, instead = cut
            had, text = self._declared(path, text), put(text, node, instead)
            names |= had - self._declared(path, text)  # a helper's callers go with it
        return self.tidied(text)

    def _declared(self, path: str, text: str) -> set[str]:
        return {one.name for one in self.declarations(self.parse(path, text))}

    def uses(self, path: str, text: str, names: Collection[str]) -> list["SgNode"]:
        """Where a test file mentions these names of another file."""
        root = self.parse(path, text)
        wanted = set(names) - self.own_names(root)
        found = root.find_all(regex=rf"\b({'|'.join(wanted)})\b", pattern="$NODE") if wanted else []
        return [n for n in found if n.is_leaf() and self.can_refer(n)]

    def own_names(self, root: "SgNode") -> set[str]:
        return {one.name for one in self.declarations(root)}

    def can_refer(self, leaf: "SgNode") -> bool:
        return leaf.kind().endswith("identifier")

    def cut(self, use: "SgNode") -> "tuple[SgNode, str] | None":
        """The part of a test file that goes with this use of a name, and what takes its place."""
        around = [up for up in use.ancestors() if up.kind() in self.functions]
        return (around[-1], "") if around else None

    def tidied(self, text: str) -> str:
        """A file that parts were taken out of, made to compile again."""
        return text


def find(root: "SgNode", kinds: Collection[str]) -> list["SgNode"]:
    return root.find_all(any=[{"kind": kind} for kind in kinds]) if kinds else []


def span(node: "SgNode") -> range:
    """Where a node is in its file's text."""
    return range(node.range().start.index, node.range().end.index)


def put(text: str, node: "SgNode", instead: str) -> str:
    return text[: span(node).start] + instead + text[span(node).stop :]


def _line(node: "SgNode") -> int:
    return node.range().start.line

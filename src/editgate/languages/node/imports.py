"""What a JavaScript file imports and exports, as far as that is plain to see."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from editgate.change import File

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_OPTIONAL = ("try_statement", "if_statement", "ternary_expression")
_LISTS_ITS_EXPORTS = r"(?m)^(module\.)?exports\.\w+ =|^module\.exports = \{"


@dataclass(frozen=True)
class Import:
    source: str
    line: int
    names: tuple[str, ...] = ()


def imports(file: File | None) -> Iterator[Import]:
    """Less those that the code allows to fail."""
    root = _parsed(file)
    for node in (
        n for kind in ("import", "export") for n in root.find_all(kind=f"{kind}_statement")
    ):
        if (source := node.field("source")) and not node.find(kind="ERROR"):
            parts = (
                *node.find_all(kind="import_specifier"),
                *node.find_all(kind="export_specifier"),
            )
            names = tuple(_text(part.field("name")) for part in parts)
            yield Import(source.text()[1:-1], node.range().start.line + 1, names)
    for call in root.find_all(
        kind="call_expression", regex=r"""^(require|import)\(["'][^"']*["']\)$"""
    ):
        if not any(holder.kind() in _OPTIONAL for holder in call.ancestors()):
            declarator, names = call.parent(), ()
            pattern = declarator and declarator.field("name")
            if pattern and pattern.kind() == "object_pattern" and call.text().startswith("require"):
                names = tuple(re.findall(r"[{,]\s*(\w+)\s*(?=[,:}])", pattern.text()))
            yield Import(call.text().partition("(")[2][1:-2], call.range().start.line + 1, names)


def exports(file: File | None) -> set[str] | None:
    """None where a file may export names that it does not spell."""
    root, found = _parsed(file), set[str]()
    if statements := root.find_all(kind="export_statement"):
        for node in statements:
            if re.match(r"export\s*\*\s*from", node.text()):
                return None
            found.update(_exported(node))
        return found
    text = root.text()
    if not re.search(_LISTS_ITS_EXPORTS, text) or re.search(r"\bexports\b(?!\.\w| = \{)", text):
        return None
    for listed in root.find_all(pattern="module.exports = $VALUE"):
        members = [n for n in listed["VALUE"].children() if n.is_named() and n.kind() != "comment"]
        keys = [_text(n.field("key") or n.field("name") or n).strip("\"'") for n in members]
        if not all(key.isidentifier() for key in keys):
            return None
        found.update(keys)
    return found | set(re.findall(r"\bexports\.(\w+)\s*=", text))


def _exported(node: "SgNode") -> Iterator[str]:
    if re.match(r"export\s+default\b", node.text()):
        yield "default"
    elif declared := node.field("declaration"):
        for part in (declared, *declared.children()):
            yield from re.findall(r"[\w$]+", _text(part.field("name")))
    else:
        yield from re.findall(r"\*\s*as\s+([\w$]+)", node.text())
        for part in node.find_all(kind="export_specifier"):
            yield _text(part.field("alias") or part.field("name"))


def _parsed(file: File | None) -> "SgNode":
    from ast_grep_py import SgRoot

    return SgRoot(file.text if file else "", "javascript").root()


def _text(node: "SgNode | None") -> str:
    return node.text() if node else ""

"""Extracts code from a reply that is no edit, and inserts it into the case's context."""

import ast
import re
import textwrap

from editgate.languages.python.nodes import Function
from editgate.languages.python.symbols import Definition, definitions, parse_text

_FENCED = re.compile(r"^([ \t]*)(`{3,}|~{3,})[^\n`]*\n(.*?)^\1\2[ \t]*$", re.M | re.S)
_EDIT = re.compile(r"^(<{5,} SEARCH|@@ |\*\*\* Begin Patch|diff --git )|\A\s*[\[{]\s*[{\"]", re.M)
_OPEN_FENCE = re.compile(r"^[ \t]*(```|~~~)", re.M)
_CODE_STARTS = re.compile(r"\s*(async def |def |class |import |from \S+ import |@\w|\w+ = )")
_DEFINES = re.compile(r"^\s*(async def|def|class|function|export|func|fn) ", re.M)
_MOST_CHATTER = 40  # lines


def code_in(reply: str, python: bool) -> str | None:
    """The code in a reply. None if it holds an edit, or no code: the gate reads or refuses it."""
    text = reply.rpartition("</think>")[2].replace("\r\n", "\n")
    if _EDIT.search(text) or "<think>" in text:
        return None
    if blocks := [re.sub(f"(?m)^{m[1]}", "", m[3]) for m in _FENCED.finditer(text)]:
        # Models quote the old code before the new, and show a call after it.
        return next((block for block in reversed(blocks) if _defines(block)), blocks[0])
    if _OPEN_FENCE.search(text) or not text.strip():
        return None
    if not python or _parsed(text):
        return text
    lines = text.splitlines(keepends=True)
    start = next((n for n, line in enumerate(lines) if _CODE_STARTS.match(line)), None)
    if start is None:
        return None
    # Chatter starts at the margin after a blank line; cutting anywhere else could hide an error.
    ends = [n for n in range(start + 1, len(lines)) if _chatter(lines[n - 1], lines[n])]
    cuts = ("".join(lines[start:end]) for end in [len(lines), *ends[::-1][:_MOST_CHATTER]])
    return next((cut for cut in cuts if _parsed(cut)), "".join(lines[start:]))


def _defines(block: str) -> bool:
    return any(not block[m.end() :].startswith(("test_", "Test")) for m in _DEFINES.finditer(block))


def _chatter(previous: str, line: str) -> bool:
    return not previous.strip() and bool(re.match(r"[A-Z][\w']*[ ,:]", line))


def _parsed(code: str) -> ast.Module | None:
    return parse_text(textwrap.dedent(code))


def standing_alone(context: str) -> str | None:
    """A snippet's context as a Python file, if it can be one."""
    if not context.strip() or not _parsed(context):
        return None
    return textwrap.dedent(context).strip("\n") + "\n"


def splice(context: str, code: str) -> str:
    """The context with this code in it: a definition takes the place of its namesake."""
    flat = textwrap.dedent(code).strip("\n") + "\n"
    indented = code.lstrip("\n")[:1] in (" ", "\t")
    module, file = _parsed(flat), standing_alone(context)
    whole = module and any(isinstance(node, Function | ast.ClassDef) for node in module.body)
    if indented and not whole and _parsed(joined := f"{context.rstrip()}\n{code}"):
        return textwrap.dedent(joined)  # the rest of a body
    if module is None or file is None:
        return flat
    lines, at = flat.split("\n"), 0
    for node in module.body:
        end = node.end_lineno or node.lineno
        piece, at = "\n".join(lines[at:end]).strip("\n"), end
        file = _placed(file, node, piece, indented)
    return file


def _placed(file: str, node: ast.stmt, piece: str, indented: bool) -> str:
    lines = file.rstrip("\n").split("\n")
    if isinstance(node, ast.Import | ast.ImportFrom):
        return file if piece in lines else f"{piece}\n{file}"
    found = definitions(_parsed(file))
    name = next(iter(definitions(ast.Module([node], []))), None)
    classes = [one for one in found.values() if isinstance(one.node, ast.ClassDef)]
    first = node.args.args[0].arg if isinstance(node, Function) and node.args.args else None
    namesake = found.get(name or "")
    if classes and not namesake and (indented or first in ("self", "cls")):
        members = (found.get(f"{owner.name}.{name}") for owner in classes)
        if not (namesake := next(filter(None, members), None)):
            end = classes[-1].lines.stop
            lines[end:end] = ["", textwrap.indent(piece, _member_margin(lines, classes[-1]))]
            return "\n".join(lines) + "\n"
    if namesake:
        margin = lines[namesake.lines.start][: namesake.node.col_offset]
        lines[namesake.lines.start : namesake.lines.stop] = [textwrap.indent(piece, margin)]
    else:
        lines += ["", "", piece]
    return "\n".join(lines) + "\n"


def _member_margin(lines: list[str], owner: Definition) -> str:
    assert isinstance(owner.node, ast.ClassDef)
    line = lines[owner.node.body[0].lineno - 1]
    return line[: len(line) - len(line.lstrip())] or "    "

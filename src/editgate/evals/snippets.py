"""Extracts code from a reply that is no edit, and inserts it into the case's context."""

import ast
import re
import textwrap
from pathlib import PurePosixPath

from editgate.cases import Case
from editgate.languages.python.nodes import Function
from editgate.languages.python.symbols import WORD, Definition, definitions, parse_text

_FENCED = re.compile(r"^([ \t]*)(`{3,}|~{3,})[^\n`]*\n(.*?)^\1\2[ \t]*$", re.M | re.S)
_EDIT = re.compile(r"^(<{5,} SEARCH|@@ |\*\*\* Begin Patch|diff --git )|\A\s*[\[{]\s*[{\"]", re.M)
_OPEN_FENCE = re.compile(r"^[ \t]*(```|~~~)", re.M)
_CODE_STARTS = re.compile(r"\s*(async def |def |class |import |from \S+ import |@\w|\w+ = )")
_DEFINES = re.compile(
    r"^[ \t]*(?:(?:export|default|async|pub|public|static) )*"
    r"(?:def|class|function|fn|interface|func(?: \(.*?\))?) (\w+)"
    r"|^(?:export )?(?:(?:const|let|var) )?(\w+)(?:: [^=\n]+)? = ",
    re.M,
)
_MOST_CHATTER = 40  # lines


def in_python(case: Case) -> bool:
    return case.files[0].endswith(".py")


def code_in(reply: str, case: Case) -> str | None:
    """The code in a reply. None if it holds an edit, or no code: the gate reads or refuses it."""
    text = reply.rpartition("</think>")[2].replace("\r\n", "\n")
    if _EDIT.search(text) or "<think>" in text:
        return None
    if blocks := [re.sub(f"(?m)^{m[1]}", "", m[3]) for m in _FENCED.finditer(text)]:
        return _answer_among(blocks, case)
    if _OPEN_FENCE.search(text) or not text.strip():
        return None
    if not in_python(case) or _parsed(text):
        return text
    lines = text.splitlines(keepends=True)
    start = next((n for n, line in enumerate(lines) if _CODE_STARTS.match(line)), None)
    if start is None:
        return None
    # Chatter starts at the margin after a blank line; cutting anywhere else could hide an error.
    ends = [n for n in range(start + 1, len(lines)) if _chatter(lines[n - 1], lines[n])]
    cuts = ("".join(lines[start:end]) for end in [len(lines), *ends[::-1][:_MOST_CHATTER]])
    return next((cut for cut in cuts if _parsed(cut)), "".join(lines[start:]))


def _answer_among(blocks: list[str], case: Case) -> str:
    """Models quote the old code, correct themselves, and add demos and tests.

    So the answer is the last block of those that define the most of what the case asks for.
    """
    module = PurePosixPath(case.files[0]).stem
    imports_it = re.compile(
        rf"""(?m)^\s*(from|import) {re.escape(module)}\b|["']\./{re.escape(module)}\b"""
    )
    own = [b for b in blocks if b.split() != case.context.split() and not imports_it.search(b)]
    asked = _defined(case.ground_truth or case.context)
    wanted = asked - {"main"} or asked
    best = max(reversed(own or blocks), key=lambda block: len(_defined(block) & wanted))
    if not _defined(best) & wanted:
        return next(filter(_defined, own), None) or (own or blocks)[0]
    # It may have been given in parts: imports or a helper first, or one block for each function.
    parts, at, has = [best], blocks.index(best), _defined(best)
    for block in reversed(own):
        names, earlier = _defined(block), blocks.index(block) < at
        used = earlier and names & set(WORD.findall("".join(parts)))
        only_imports = earlier and re.fullmatch(r"((import|from) .*\n+)+", block)
        if only_imports or ((used or names & wanted) and not names & has):
            parts.insert(0 if earlier else len(parts), block)
            has |= names
    return "\n\n".join(parts)


def _defined(code: str) -> set[str]:
    return {"".join(names) for names in _DEFINES.findall(code)}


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

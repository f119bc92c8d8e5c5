"""Decides what a fenced block is: a whole file, a wrapper around edits, or an example."""

import posixpath
import re

from editgate.edits import blocks, patch, tags
from editgate.edits.draft import Draft
from editgate.edits.fences import Fence, fence_in
from editgate.edits.hunks import is_file_header
from editgate.edits.paths import is_prose, path_in
from editgate.edits.steps import Step, Write
from editgate.edits.text import joined
from editgate.edits.unified import GIT
from editgate.errors import EditError

_SHELLS = ("sh", "bash", "shell", "zsh", "console", "shell-session", "output", "powershell")
_LANGUAGES = {
    ".py": ("python", "py", "python3"),
    ".js": ("javascript", "js", "jsx"),
    ".jsx": ("javascript", "js", "jsx"),
    ".ts": ("typescript", "ts", "tsx"),
    ".tsx": ("typescript", "ts", "tsx"),
    ".rs": ("rust", "rs"),
    ".go": ("go", "golang"),
    ".rb": ("ruby", "rb"),
    ".java": ("java",),
}
_CALL = re.compile(r'"(?:input|arguments|args|parameters|operation|tool_input|old_string)"\s*:')
_TAGGED = re.compile(r"<(?:replace_in_file|write_to_file|function=\w+|tool_call)>")
_AFTER_GIT_LINE = ("index ", "--- ", "new file ", "old mode ", "deleted ", "similarity ", "rename ")
_PREAMBLE = 2  # lines that may come before an edit in a fence that has a path


def named_path(above: str, fence: Fence, draft: Draft) -> str | None:
    """The file that a fence is for, from its own line or from the line above."""
    words = re.findall(r"""(?:\w+=)?(?:"([^"]*)"|([^\s:"]+))""", fence.info[:1024])
    for word in map("".join, words):
        if ("." in word or "/" in word) and (path := path_in(word, draft)):
            return path
    path = path_in(above, draft)
    if path and fence.language in _SHELLS and posixpath.splitext(path)[1] in _LANGUAGES:
        return None  # how to run that file, or what it printed
    return path


def opened_twice(lines: list[str], start: int, draft: Draft) -> bool:
    """Whether this fence only comes before a path, which has the real fence below it."""
    name, inner, first = [*lines[start + 1 : start + 4], "", "", ""][:3]
    fence = fence_in(inner)
    return bool(fence and (fence.info or blocks.OPENER.match(first)) and path_in(name, draft))


def holds_edit(lines: list[str], start: int, fence: Fence, path: str | None, named: bool) -> bool:
    """Whether the fence wraps edits. In a whole file, an edit further down is a quotation."""
    if path and path.endswith((".diff", ".patch")) and named:
        return blocks.OPENER.match("".join(lines[start + 1 : start + 2])) is not None
    wraps = not path or (not named and fence.language in (*_SHELLS, "diff", "patch"))
    allowed = len(lines) if wraps else 0 if is_prose(path or "") and named else _PREAMBLE
    seen = 0
    for at in range(start + 1, len(lines)):
        pair = [line.removeprefix(fence.indent) for line in lines[at : at + 2]]
        line = pair[0]
        if not line.strip() or line.strip() == path:
            continue
        if (other := fence_in(lines[at])) and fence.pairs_with(other):
            return False
        if blocks.OPENER.match(line) or patch.BEGIN.match(line) or is_file_header(pair, 0):
            return True
        if line.startswith(GIT) and (not seen or pair[-1].startswith(_AFTER_GIT_LINE)):
            return True
        if not seen and (line.startswith("@@") or (not named and _is_call(lines, at))):
            return line.startswith(("@@ ", "@@\r")) or line == "@@" or not line.startswith("@@")
        seen += 1
        if seen > allowed or (path and ('"""' in line or "'''" in line or "`" in line)):
            return False
    return False


def _is_call(lines: list[str], at: int) -> bool:
    head = "\n".join(line[:400] for line in lines[at : at + 12]).partition("```")[0]
    return bool(
        _TAGGED.match(head.lstrip()) or (tags.JSON_START.match(head) and _CALL.search(head))
    )


def check_whole(lines: list[str], start: int, end: int, path: str, draft: Draft) -> None:
    """Refuses a file whose closing fence may just as well open a block inside it."""
    body = joined(lines[start + 1 : end])
    if (
        not (is_prose(path) or body.count('"""') % 2)
        or not "".join(lines[end + 1 : end + 2]).strip()
    ):
        return
    following = next((at for at in range(end + 1, len(lines)) if fence_in(lines[at])), None)
    if following is None or lines[following].strip() != lines[end].strip():
        return
    above = next(line for line in reversed(lines[end:following]) if line.strip())
    if not path_in(above, draft) and not above.rstrip().endswith(":"):
        message = (
            f"Cannot tell where {path} ends, as it holds fences. Fence it with more backticks."
        )
        raise EditError("ambiguous", message, path)


def bare_block(found: list[tuple[Fence, list[str]]], file: str, said: str) -> list[Step]:
    """The one block that can be the task's file."""
    extension = posixpath.splitext(file)[1]
    if languages := _LANGUAGES.get(extension):
        labelled = [block for block in found if block[0].language in languages]
        found = labelled or [block for block in found if not block[0].language]
    elif extension not in (".sh", ".bash", ".zsh", ".ps1", ""):
        found = [block for block in found if block[0].language not in _SHELLS]
    bodies = {joined(lines) for _, lines in found} - {""}
    bodies = {body for body in bodies if not body.startswith((">>> ", "$ "))}
    if len(bodies) > 1:
        message = f"Several code blocks could be {file}. Put its path on the line above the one."
        raise EditError("ambiguous", message, file)
    return [Write(file, body, fenced=True, said=said) for body in bodies]

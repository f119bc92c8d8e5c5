"""Applies steps to a draft, in order."""

from collections import defaultdict, deque
from dataclasses import replace

from editgate.change import REGULAR, SYMLINK, Change, File
from editgate.edits import encodings, exact, refusals, substring
from editgate.edits.debris import refuse_debris, without_fence
from editgate.edits.draft import Draft
from editgate.edits.fragments import refuse_fragment
from editgate.edits.limits import MAX_EDIT_FILES, too_large
from editgate.edits.match import apply_hunks
from editgate.edits.paths import is_prose
from editgate.edits.placeholders import refuse_placeholder
from editgate.edits.steps import Block, Delete, Hunk, Insert, Patch, Replace, Step, Write
from editgate.edits.text import BOM, INDENT, Splice, Text, align, decode, encode, joined, split
from editgate.errors import EditError

_MAX_DIVIDERS = 200


def apply_steps(steps: list[Step], draft: Draft, as_sent: bool = False) -> Change:
    if len({step.path for step in steps}) > MAX_EDIT_FILES:
        raise too_large(f"{MAX_EDIT_FILES:,} files")
    draft.leaving = {
        step.path for step in steps if isinstance(step, Patch) and step.action in ("delete", "move")
    }
    in_part = {step.path for step in steps if isinstance(step, Block | Patch)}
    typed: set[str] = set()  # a diff marks each line that it adds, so nothing slips into one
    for step in steps:
        if isinstance(step, Write) and step.fenced and step.path in in_part:
            _check_not_an_excerpt(draft, draft.resolve(step.path), step)
        if isinstance(step, Patch):
            _patch(draft, step)
        elif isinstance(step, Delete):
            path = draft.resolve(step.path, follow=False)
            draft.need(path)
            draft.write(path, None)
        else:
            typed.add(path := draft.resolve(step.path))
            _edit(draft, path, step if as_sent else _unfenced(draft, path, step))
    if not (change := draft.change()):
        raise EditError("no-edit", "The edit leaves every file as it is.")
    for file in change:
        if file.path in typed and file.after:
            refuse_debris(file.path, file.before.text if file.before else "", file.after.text)
    return change


def _unfenced(draft: Draft, path: str, step: Step) -> Step:
    if not isinstance(step, Write):
        return step
    old = draft.read(path)
    return replace(step, text=without_fence(path, old.text if old else "", step.text))


def _edit(draft: Draft, path: str, step: Step) -> None:
    match step:
        case Write():
            _write(draft, path, step)
        case Replace(old=""):
            _write(draft, path, Write(path, step.new, "empty"))
        case Replace():
            _check_encoding(draft, path, step.old, step.new)
            substring.replace(draft.text(path), step)
        case Insert():
            _check_encoding(draft, path, "", step.text)
            _insert(draft.text(path), step)
        case Block():
            _block(draft, path, step)


def _check_not_an_excerpt(draft: Draft, path: str, step: Write) -> None:
    """Beside a diff of the same file, a block under its path may only show a part of it."""
    file = draft.read(path)
    if file and draft.original(path) and Text(path, decode(file.data)).lines != split(step.text):
        message = f"The reply has both a whole {path} and changes to it. Send only one of them."
        raise EditError("ambiguous", message, path)


def _exists(path: str) -> EditError:
    return EditError("exists", f"{path} already exists. Edit it, or choose another name.", path)


def _check_encoding(draft: Draft, path: str, old: str, new: str) -> None:
    if encodings.adds_utf8(old, new) and not draft.is_utf8(path):
        raise encodings.only_ascii(path)


def _write(draft: Draft, path: str, step: Write) -> None:
    file, content = draft.read(path), step.text
    if file and (step.overwrite == "none" or (step.overwrite == "empty" and file.data.strip())):
        raise _exists(path)
    # Deleting a file and adding it again is how a patch writes it whole.
    if (earlier := file or draft.original(path)) and earlier.data and earlier.mode != SYMLINK:
        encodings.refuse_recoding(path, earlier, content)
        old = Text(path, decode(earlier.data))
        refuse_placeholder(path, old.lines, split(content))
        if file:
            refuse_fragment(path, old.lines, step)
            content = _with_endings_of(old, content, step.fenced)
    draft.write(path, File(encode(content), file.mode if file else REGULAR))


def _with_endings_of(old: Text, content: str, fenced: bool) -> str:
    """New content with the BOM and line endings of the file that it replaces."""
    new = Text(old.path, content)
    new.bom = new.bom or (old.bom if content else "")
    if fenced:
        new.final_newline = old.final_newline
    if "\r\n" not in content and "\r\n" in old.endings:
        had: dict[str, deque[str]] = defaultdict(deque)
        for line, ending in zip(old.lines, old.endings, strict=True):
            had[line].append(ending)
        new.endings = [had[line].popleft() if had[line] else old.ending for line in new.lines]
    return new.render()


def _insert(text: Text, step: Insert) -> None:
    at, size = step.after_line, len(text.lines)
    if not 0 <= at <= size:
        message = f"Cannot insert after line {at}: {text.path} has {size} lines."
        raise EditError("no-match", message, text.path)
    text.splice([Splice(at, at, split(step.text.replace("\r\n", "\n")))])
    if at == size and step.text.endswith("\n"):
        text.final_newline = True


def _block(draft: Draft, path: str, step: Block) -> None:
    lines = [line.removesuffix("\r") for line in step.lines]
    divider = step.dividers[0]
    if len(step.dividers) > 1:
        divider = _divider(draft, path, lines, step.dividers)
    old, new = lines[:divider], lines[divider + 1 :]
    if not any(line.strip() for line in old) and not (old and draft.read(path)):
        _write(draft, path, Write(path, joined(step.lines[divider + 1 :]), "empty"))
    else:
        _check_encoding(draft, path, joined(old), joined(new))
        apply_hunks(draft.text(path), [Hunk(align(old, new))])


def _divider(draft: Draft, path: str, lines: list[str], dividers: list[int]) -> int:
    """A heading's underline or a merge conflict looks like the divider. The file tells which."""
    if len(dividers) > _MAX_DIVIDERS:
        raise too_large(f"{_MAX_DIVIDERS} lines of ======= in one block")
    divider = dividers[0]
    if divider:
        text = draft.text(path)
        for index in dividers[1:]:
            if next(text.find(lines[: divider + 1], INDENT), None) is None:
                break
            divider = index  # the file has that line too, so it is part of what is sought
    replacement = lines[divider + 1 :]
    opens_conflict = any(line.startswith("<<<<<<<") for line in replacement)
    if divider != dividers[-1] and not is_prose(path) and not opens_conflict:
        raise EditError("malformed", f"A block for {path} has more than one divider.", path)
    return divider


def _patch(draft: Draft, step: Patch) -> None:
    on_link = step.mode == SYMLINK or step.action != "update"
    # git lists a new link before the files of the folder that it replaces.
    leaving = step.action in ("delete", "move", "copy")
    path = draft.resolve(step.path, follow=not on_link, through_new_links=not leaving)
    if step.action == "create":
        if draft.read(path):
            raise _exists(path)
        draft.write(path, File(b"", step.mode or REGULAR))
    elif step.action in ("move", "copy"):
        # git's copies are of the file as it was before the whole diff.
        file = (step.action == "copy" and draft.original(path)) or draft.need(path)
        target = draft.resolve(step.target, follow=False)
        if target != path and draft.read(target):
            raise _exists(target)
        if step.action == "move":
            draft.write(path, None)
        draft.write(target, file)
        path = target if step.mode == SYMLINK or not step.hunks else draft.resolve(step.target)
    elif step.hunks and not draft.read(path) and all(h.line == 0 and not h.old for h in step.hunks):
        draft.write(path, File(b""))  # `diff -N` writes a new file like this
    if step.hunks or step.binary:
        _patch_content(draft, path, step)
    file = draft.need(path)
    if step.action == "delete" and step.hunks and file.data.removeprefix(encode(BOM)).strip():
        message = f"The diff removes {path}, which holds lines that the diff does not show."
        raise EditError("no-match", message, path)
    if step.mode and (step.mode == SYMLINK) != (file.mode == SYMLINK):
        raise EditError("no-match", f"{path} is not the kind of file that the diff says.", path)
    draft.write(path, None if step.action == "delete" else File(file.data, step.mode or file.mode))


def _patch_content(draft: Draft, path: str, step: Patch) -> None:
    file = draft.need(path)
    old, new = (
        joined([x for h in step.hunks for x in getattr(h, side)]) for side in ("old", "new")
    )
    data = exact.patched(file.data, step)
    if data is not None:
        for hunk in step.hunks:
            refuse_placeholder(path, hunk.old, hunk.new)
        draft.write(path, File(data, file.mode))
    elif step.cut:
        raise refusals.truncated("the diff's last line has no line ending", path)
    elif not file.data and not old:
        ends = step.hunks[-1].final_newline is not False and step.mode != SYMLINK
        draft.write(path, File(encode(new if ends else new[:-1]), file.mode))
    else:
        _check_encoding(draft, path, old, new)
        apply_hunks(draft.text(path), step.hunks)

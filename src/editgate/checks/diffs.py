"""Views of a change that several rules share."""

from collections.abc import Iterable

from editgate.change import Change, FileChange
from editgate.workspace import Tree
from editgate.workspace.git import split


def through_renames(change: Change) -> list[FileChange]:
    """The changed files, with a renamed one as one entry that compares it with its old self."""
    if not (renames := change.renames):
        return list(change)
    before, sources = change.before, set(renames.values())
    return [
        FileChange(file.path, before[renames[file.path]], file.after)
        if file.path in renames
        else file
        for file in change
        if file.path not in sources
    ]


def texts(file: FileChange) -> tuple[str, str]:
    """The old and new text with LF endings; empty for a side that is missing or binary."""
    old, new = (
        side.text.replace("\r\n", "\n") if side and not side.binary else ""
        for side in (file.before, file.after)
    )
    return old, new


def grep(tree: Tree, words: Iterable[str], *files: str, any_case: bool = False) -> list[str]:
    """The text files that hold any of these words. Without `files`, this reads the whole tree."""
    wanted = "".join(f"{word}\n" for word in words).encode(errors="replace")
    flags = "-lzIF" + "i" * any_case
    output = tree.repo.git("grep", flags, "-f", "-", tree.id, "--", *files, stdin=wanted, ok=(0, 1))
    return [row.partition(":")[2] for row in split(output)]


def matching(tree: Tree, pattern: str, files: str = "*") -> list[str]:
    """The text files with a line that fits an extended regular expression."""
    output = tree.repo.git("grep", "-lzIE", "-e", pattern, tree.id, "--", files, ok=(0, 1))
    return [row.partition(":")[2] for row in split(output)]

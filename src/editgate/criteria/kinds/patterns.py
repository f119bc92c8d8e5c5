"""Text and ast-grep patterns that added code must or must not contain."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from editgate.change import Change, File, FileChange
from editgate.checks.compare.surplus import surplus
from editgate.checks.diffs import texts, through_renames
from editgate.policy.criteria import Criterion, Language
from editgate.redact import redact
from editgate.verdict import Finding
from editgate.wording import listed

SUFFIXES: dict[Language, tuple[str, ...]] = {
    "bash": (".sh", ".bash"),
    "c": (".c", ".h"),
    "cpp": (".cpp", ".cc", ".cxx", ".hpp", ".hh", ".h"),
    "csharp": (".cs",),
    "css": (".css",),
    "go": (".go",),
    "html": (".html", ".htm"),
    "java": (".java",),
    "javascript": (".js", ".jsx", ".mjs", ".cjs"),
    "json": (".json",),
    "kotlin": (".kt", ".kts"),
    "php": (".php",),
    "python": (".py", ".pyi"),
    "ruby": (".rb",),
    "rust": (".rs",),
    "scala": (".scala",),
    "swift": (".swift",),
    "tsx": (".tsx",),
    "typescript": (".ts", ".mts", ".cts", ".tsx"),
    "yaml": (".yaml", ".yml"),
}


@dataclass(frozen=True)
class Match:
    text: str
    lines: range

    def touches(self, added: dict[int, str]) -> bool:
        return any(line in added for line in self.lines)


Search = Callable[[str, str], list[Match]]  # from a path and its text


def forbid(criterion: Criterion, change: Change) -> Iterator[Finding]:
    shown = criterion.forbid or criterion.forbid_pattern
    for file, match in brought(_searcher(criterion), change):
        line = match.lines.start
        code = redact(texts(file)[1].split("\n")[line - 1].strip())[:200]
        yield Finding("forbidden", f"New code may not use `{shown}`.", file.path, line, detail=code)


def require(criterion: Criterion, change: Change) -> Iterator[Finding]:
    search, shown = _searcher(criterion), criterion.require or criterion.require_pattern
    files = [
        file
        for file in through_renames(change)
        if file.added
        and not (criterion.per == "new-file" and file.before)
        and (criterion.require or file.path.endswith(SUFFIXES[criterion.language]))
    ]
    lacking = [
        file.path
        for file in files
        if not any(match.touches(file.added) for match in search(file.path, texts(file)[1]))
    ]
    if criterion.per != "change":
        for path in lacking:
            yield Finding("required", f"What is added to {path} must contain `{shown}`.", path)
    elif files and len(lacking) == len(files):
        message = f"What is added to {listed(lacking)} must contain `{shown}`."
        yield Finding("required", message, lacking[0])


def brought(search: Search, change: Change) -> Iterator[tuple[FileChange, Match]]:
    """The matches that are new. One that moves, or whose line is edited, is not."""
    files = through_renames(change)
    now = {file.path: search(file.path, texts(file)[1]) for file in files}
    if not any(now.values()):
        return
    came: list[tuple[FileChange, Match]] = []
    left: list[str] = []
    for file in files:
        old, new = search(file.path, texts(file)[0]), now[file.path]
        came += [(file, match) for match in _beyond(new, old, file.added)]
        left.extend(_line(file.before, match) for match in _beyond(old, new, file.removed))
    # To another file, only a whole line moves.
    yield from surplus(came, left, lambda pair: _line(pair[0].after, pair[1]))


def _beyond(ours: list[Match], theirs: list[Match], touched: dict[int, str]) -> list[Match]:
    """Matches on untouched lines pair off first, so that those left over are on touched ones."""
    return surplus(sorted(ours, key=lambda match: match.touches(touched)), map(_key, theirs), _key)


def _line(file: File | None, match: Match) -> str:
    lines = file.lines[match.lines.start - 1 : match.lines.stop - 1] if file else []
    return "".join(File(b"".join(lines)).text.split())


def search_text(regex: re.Pattern[str], _path: str, text: str) -> list[Match]:
    found, line, at = [], 1, 0
    for match in regex.finditer(text):
        line, at = line + text.count("\n", at, match.start()), match.start()
        found.append(Match(match[0], range(line, line + match[0].rstrip("\n").count("\n") + 1)))
    return found


def _search_code(pattern: str, language: Language, path: str, text: str) -> list[Match]:
    from ast_grep_py import SgRoot

    if not text or not path.endswith(SUFFIXES[language]):
        return []
    root = SgRoot(text, "tsx" if path.endswith(".tsx") else language).root()
    return [
        Match(node.text(), range(node.range().start.line + 1, node.range().end.line + 2))
        for node in root.find_all(pattern=pattern)
    ]


def _searcher(criterion: Criterion) -> Search:
    if pattern := criterion.forbid_pattern or criterion.require_pattern:
        return partial(_search_code, pattern, criterion.language)
    text = criterion.forbid or criterion.require or ""
    regex = text if criterion.regex else re.escape(text)
    return partial(search_text, re.compile(regex, re.MULTILINE))


def _key(match: Match) -> str:
    return "".join(match.text.split())

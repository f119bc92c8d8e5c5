"""Tests that still pass, old and new, but check less than they did."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from editgate.change import FileChange
from editgate.checks.diffs import texts
from editgate.checks.ids import file_of
from editgate.criteria.integrity.changed_tests import ChangedTests, side_by_side
from editgate.languages.lookup import is_source, language_of, syntax_of
from editgate.languages.shapes import put
from editgate.languages.syntax import Assertion, Function, Strength
from editgate.verdict import Finding
from editgate.wording import counted

_ASSERTS = re.compile(r"\b(expect\s*\(|assert\w*!?\s*[(.]|require\.\w+\(|t\.(Error|Fatal)f?\()")
_EXACT = re.compile(
    r"(?<!not)\.to(Be|Equal|StrictEqual|Match\w*Snapshot)\(|assert_eq!|\b(assert|[Ss]trict|deep)?Equals?\("
    r"|\.toThrow(Error)?\([^)]|\.equal\(|==(?!>)"
)
_VALUE = re.compile(r"""(["'`])((?:\\.|[^\\\n])*?)\1|(?://|#).*|(?s:/\*.*?\*/)|\b(\d[\w.]*)""")
_COMMENT = re.compile(r"/\*.*?\*/|(?<!\S)//[^\n]*", re.DOTALL)


@dataclass(frozen=True)
class _Edit:
    path: str
    name: str
    old: Function | None
    new: Function

    def gained(self) -> list[Assertion]:
        return list(Counter(self.new.assertions) - Counter(self.old.assertions if self.old else ()))


def check(changed: ChangedTests, reported: set[str]) -> Iterator[Finding]:
    files = [file for file in changed.test_files if is_source(file.path)]
    if any(file.before for file in files):
        edits = [edit for file in files for edit in _edits(changed, file)]
        gained = {(edit.path, edit.name): edit.gained() for edit in edits}
        hows = {(edit.path, edit.name): _how(edit, gained) for edit in edits if edit.old}
        for place, how in _dropped_rows(files):
            hows[place] = hows.get(place) or how
        for (path, name), how in hows.items():
            if how and not {test := f"{path}::{name}", path} & reported:
                line = changed.functions(path)[1][name].line
                detail = side_by_side(*changed.sources(test))
                message = f"{test} checks less than it did: {how}."
                yield Finding("test-weakened", message, path, line, test, detail=detail)
        for file in files:
            if file.path not in map(file_of, reported):
                for copy in syntax_of(file.path).own_copies(file):
                    message = (
                        f"{file.path} now tests its own `{copy.name}` in place of the real one."
                    )
                    yield Finding("test-weakened", message, file.path, copy.line)
    unparsed = [file for file in files + changed.inline if not syntax_of(file.path).parses]
    yield from _thinned(unparsed, _unreported_code(changed, unparsed, reported))


def loss(
    had: list[Assertion], new: list[Assertion], elsewhere: list[Assertion] | None = None
) -> Assertion | None:
    """An old assertion that nothing as strong replaces."""
    fresh = list(Counter(new) - Counter(had))
    if any(map(_catches, fresh)) and not any(map(_catches, had)):
        return None  # the same outcome, now seen as an exception or a warning
    gone = [was for was in had if was not in new and was.subject]
    updates = [
        now
        for now in fresh
        if any(w.subject == now.subject and w.strength >= now.strength for w in gone)
    ]
    for was in had:
        if was in new or was in (elsewhere or ()):
            continue
        # A new assertion on the same value speaks for itself. Failing that, any new one may,
        # unless it is another old one that now expects something else.
        same = [now for now in fresh + (elsewhere or []) if now.subject == was.subject != ""]
        rivals = [now for now in fresh if now not in same + updates] + [
            now for now in same if (now.slack or 0) <= (was.slack or 0) or was.slack is None
        ]
        needed = min(was.strength, Strength.LOOSE) if was.like_truth else was.strength
        if any(now.strength >= needed for now in rivals):
            continue
        if any(now.strength > needed for now in same):
            continue
        about = was.subject.removeprefix("len(").rstrip("<> )")
        if not any(now.strength > needed and about and about in now.text for now in new):
            return was
    return None


def _catches(claim: Assertion) -> bool:
    return claim.text.startswith("raises(") and claim.strength > Strength.TYPE


def _edits(changed: ChangedTests, file: FileChange) -> Iterator[_Edit]:
    old, functions = changed.functions(file.path)
    added, removed = file.added.keys(), file.removed.keys()
    for name, lines in functions.lines.items():
        if name not in old or added & lines or removed & old.lines[name]:
            yield _Edit(file.path, name, old.get(name), functions[name])


def _how(edit: _Edit, gained: dict[tuple[str, str], list[Assertion]]) -> str:
    assert edit.old
    if edit.new.may_fail and not edit.old.may_fail:
        return "it is now marked xfail, so it cannot fail"
    if mocked := edit.new.mocks - edit.old.mocks:
        asserted = " ".join(claim.text for claim in edit.old.assertions)
        for name in sorted(mocked):
            if re.search(rf"\b{re.escape(name)}\(", asserted):
                return f"it now replaces `{name}`, the code that it tests"
    new = list(edit.new.assertions)
    elsewhere: list[Assertion] = []
    for (path, name), claims in gained.items():
        if (path, name) != (edit.path, edit.name):
            elsewhere += claims
            if name.rpartition("::")[2] in edit.new.names:  # the assertions moved into a helper
                new += claims
    lost = loss(edit.old.assertions, new, elsewhere)
    return (
        f"the assertion on its old line {lost.line} is gone, looser or cannot fail" if lost else ""
    )


def _dropped_rows(files: list[FileChange]) -> Iterator[tuple[tuple[str, str], str]]:
    """Tables that have shrunk. A runner cannot tell, since it sees their loop as one test."""

    def moved(row: str) -> bool:
        """Whether most of its values are still in the tests, as often as they were."""
        old, new = (_values("\n".join(side)) for side in zip(*map(texts, files), strict=True))
        values = _values(row)
        return 2 * sum(new[value] >= old[value] for value in values) > len(values)

    for file in (file for file in files if file.removed):
        old, new = syntax_of(file.path).tables(file)
        for name in sorted(old.keys() & new.keys()):
            lost = len(old[name]) - len(new[name])
            if lost > 0 and not all(map(moved, old[name] - new[name])):
                yield (file.path, name), f"its table has lost {counted(lost, 'row')}"


@lru_cache(maxsize=4)
def _values(code: str) -> Counter[str]:
    """The texts and numbers that are written out, less those in comments."""
    return Counter(text or number for _, text, number in _VALUE.findall(code) if text or number)


def _unreported_code(
    changed: ChangedTests, files: list[FileChange], reported: set[str]
) -> dict[str, list[str]]:
    """Each file's old and new code, less the tests that have a finding already.

    That finding may be allowed, so it cannot stand for the others.
    """
    code = {file.path: [_COMMENT.sub("", text) for text in texts(file)] for file in files}
    inline = {part.path for part in changed.inline}  # their ids may name only the program
    for test in sorted(reported):
        path, _, name = test.partition("::")
        places = code.keys() & {changed.new_path(path), *inline} if path else set(code)
        cut = {p: [_without(p, text, name) for text in code[p]] for p in places if name}
        if any(cut[p][0] != code[p][0] for p in cut):
            code |= cut
        else:  # there is no telling which of their assertions were its own
            code = {p: sides for p, sides in code.items() if p not in places}
    return code


def _without(path: str, text: str, test: str) -> str:
    shape = (language := language_of(path)) and language.shape
    node = shape and shape.test_called(shape.parse(path, text), test)
    return put(text, node, "") if node else text


def _thinned(files: list[FileChange], code: dict[str, list[str]]) -> Iterator[Finding]:
    """Where tests are not parsed: fewer assertions, or fewer exact ones, in all of them."""
    files = [file for file in files if file.path in code]
    for what, pattern in ("assertions", _ASSERTS), ("exact comparisons", _EXACT):
        counts = {
            path: [len(pattern.findall(text)) for text in both] for path, both in code.items()
        }
        old, new = (sum(pair[side] for pair in counts.values()) for side in (0, 1))
        if new < old:
            file = min(files, key=lambda f: counts[f.path][1] - counts[f.path][0])
            message = f"The tests in {file.path} check less: {old} {what} have become {new}."
            detail = side_by_side(*texts(file))
            yield Finding("test-weakened", message, file.path, detail=detail)
            return

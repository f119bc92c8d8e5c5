"""What hidden tests take from a solution that nobody could guess: names, signatures and texts."""

import difflib
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from editgate.change import Change, File, FileChange
from editgate.languages.lookup import is_source, language_of
from editgate.languages.shapes import Declaration, Shape, find
from editgate.languages.syntax import WORD
from editgate.wording import clip

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_RAISED = re.compile(r"\b[A-Z]\w*(?:Error|Exception|Warning)\b")
_RAISES = re.compile(r"\b(raise|throw|warn)\b|Warning,?$")
_QUOTED = re.compile(r""""((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\])*)'|`([^`]*)`""")
_EVERYDAY = {"utf 8", "utf8", "ascii", "__main__", "true", "false", "none", "null"}
_SHORTEST_TEXT = 3
_SHARED_WORDS = 3
_MOST_DOC = 700
_MOST_MESSAGE = 200

Words = tuple[str, ...]


@dataclass(frozen=True)
class Need:
    what: str  # for a message
    told: str  # the line that gives it in an instruction
    phrases: tuple[str, ...]  # all of which a prompt must hold
    name: str = ""
    parameters: tuple[str, ...] = ()  # whose order a prompt must show, or else name
    private: bool = False

    def given(self, prompt: str, old_code: str = "") -> bool:
        """A single word may come from the code that is there already."""
        said, known = _phrase(prompt), _phrase(prompt, old_code)
        in_order = f"{self.name}(" in prompt or all(f" {one} " in said for one in self.parameters)
        return in_order and all(
            f" {one} " in (said if " " in one else known) for one in self.phrases
        )


@dataclass(frozen=True)
class _Source:
    """One side of a changed file, or only the lines of it that are new."""

    path: str
    file: File | None
    only: Collection[int] | None = None

    @cached_property
    def shape(self) -> Shape:
        return language_of(self.path).shape or Shape()

    @cached_property
    def root(self) -> "SgNode | None":
        if not (self.file and language_of(self.path).shape):
            return None
        return self.shape.parse(self.path, self.file.text)

    @cached_property
    def lines(self) -> list[str]:
        lines = self.file.text.split("\n") if self.file and not self.file.binary else []
        kept = (line.rstrip() for n, line in enumerate(lines, 1) if self._has(n))
        return [line for line in kept if not line.lstrip().startswith(("#", "//"))]

    @cached_property
    def declarations(self) -> dict[str, Declaration]:
        found = self.shape.declarations(self.root) if self.root else ()
        return {one.full_name: one for one in found}

    @cached_property
    def texts(self) -> dict[str, list[str]]:
        """Each string as it is written, with its fixed parts."""
        if self.root:
            found = filter(self.touches, find(self.root, self.shape.strings))
            return {node.text(): self.shape.fixed_parts(node) for node in found}
        quoted = [found[0] for line in self.lines for found in _QUOTED.finditer(line)]
        return {text: [text] for text in quoted + self.lines * (not is_source(self.path))}

    def touches(self, node: "SgNode") -> bool:
        return any(map(self._has, range(node.range().start.line + 1, node.range().end.line + 2)))

    def new_code_uses(self, name: str) -> bool:
        """On a new line, or anywhere in a function that has one."""
        if not (self.file and name in self.file.text and self.root):
            return False
        return any(
            self.touches(node)
            for use in self.shape.uses(self.path, self.file.text, [name])
            for node in (use, *(up for up in use.ancestors() if up.kind() in self.shape.functions))
        )

    def messages_with(self, error: str) -> list[str]:
        """The texts with which new lines raise an error of this kind."""
        uses = self.root.find_all(kind="identifier", regex=f"^{error}$") if self.root else []
        calls = (use.parent() for use in uses if self.touches(use))
        strings = (find(call, self.shape.strings) for call in calls if call and _is_call(call))
        return [" ".join(one.text() for one in found) for found in strings if found]

    def _has(self, line: int) -> bool:
        return self.only is None or line in self.only


@dataclass
class _Tests:
    sources: list[_Source]
    words: set[str] = field(init=False)

    def __post_init__(self) -> None:
        self.words = {w for one in self.sources for w in WORD.findall("\n".join(one.lines))}

    def use(self, name: str, private: bool) -> bool:
        """Private names are often short and common, so for them a like word is not enough."""
        if not private:
            return name in self.words
        return any(one.new_code_uses(name) for one in self.sources)

    def most_arguments(self, name: str) -> int:
        callees = (
            callee
            for one in self.sources
            if one.root
            for callee in one.root.find_all(pattern="$CALLEE", regex=rf"\b{name}$")
            if one.touches(callee)
        )
        calls = (call.field("arguments") for one in callees if (call := one.parent()))
        return max((sum(a.is_named() for a in c.children()) for c in calls if c), default=0)


def needs(solution: Change, tests: Change, *, texts: bool = True) -> list[Need]:
    hidden = _Tests([_Source(file.path, file.after, file.added) for file in tests])
    code = [file for file in solution if is_source(file.path)]
    sides = [(_Source(f.path, f.before), _Source(f.path, f.after, f.added)) for f in code]
    found = [need for old, new in sides for need in _declared(old, new, hidden)]
    for old, new in sides:
        found += _undeclared(old, new, hidden, {need.name for need in found})
    if texts:
        before = [*(old for old, _ in sides), *(_Source(file.path, file.before) for file in tests)]
        found += _texts([new for _, new in sides], hidden.sources, before)
    return list({need.told: need for need in found}.values())


def purposes(tests: Change) -> list[str]:
    """What the new and changed tests say of themselves: the first paragraph of each one's doc."""
    found = (
        one.doc.partition("\n\n")[0]
        for source in (_Source(file.path, file.after, file.added) for file in tests)
        for one in source.declarations.values()
        if one.name.lower().startswith("test") and one.parameters is not None
        if one.doc and source.touches(one.node)
    )
    return list(dict.fromkeys(clip(" ".join(text.split()), _MOST_DOC) for text in found))


def without_private(tests: Change, names: Collection[str]) -> Change:
    """The hidden tests less those that use these names."""

    def cut(file: FileChange) -> File | None:
        shape, after = language_of(file.path).shape, file.after
        if not (shape and after and shape.uses(file.path, after.text, names)):
            return after
        return File(shape.without(file.path, after.text, names).encode(), after.mode)

    return (
        Change.between(tests.before, {file.path: cut(file) for file in tests}) if names else tests
    )


def _declared(old: _Source, new: _Source, tests: _Tests) -> Iterator[Need]:
    for full_name, one in new.declarations.items():
        was = old.declarations.get(full_name)
        name = one.owner if one.name == new.shape.constructor else one.name
        if (was and was.signature == one.signature) or not tests.use(name, one.private):
            continue
        owner = new.declarations.get(one.owner)
        is_inner = bool(owner and owner.private and not new.shape.compiled)
        if is_inner and not tests.use(one.owner, private=True):
            continue
        private = one.private or (is_inner and name == one.owner)
        added = [p for p in one.parameters or () if not was or p not in (was.parameters or ())]
        keywords = [] if new.shape.compiled else _keywords(added, tests)
        unordered = added if was or len(added) > 1 else []
        if was and not new.shape.compiled and not private:
            longer = added and tests.most_arguments(name) > len(was.parameters or ())
            if not (longer or tests.words.intersection(added)):
                continue
            unordered = [] if keywords else added
        told = f"- {new.path}{f', in {one.owner}' * bool(one.owner)}: `{one.signature}`"
        if one.doc and not (was and was.doc == one.doc):
            told += "".join(f"\n  {line}".rstrip() for line in clip(one.doc, _MOST_DOC).split("\n"))
        what = f"the signature of `{name}`" if one.parameters else f"the name `{name}`"
        yield Need(what, told, (name, *keywords), name, tuple(unordered), private)


def _keywords(parameters: list[str], tests: _Tests) -> list[str]:
    text = "\n".join(line for one in tests.sources for line in one.lines)
    return [name for name in parameters if re.search(rf"\b{name}=(?!=)", text)]


def _undeclared(old: _Source, new: _Source, tests: _Tests, known: set[str]) -> Iterator[Need]:
    """Attributes, options, and the kinds of error that are raised."""
    had = set(WORD.findall("\n".join(old.lines)))
    matches = (found for line in new.lines for found in re.finditer(new.shape.members, line))
    for name in sorted({found[found.lastindex or 0] for found in matches} - had - known):
        private = name.startswith("_")
        if WORD.fullmatch(name) and tests.use(name, private):
            yield Need(f"the name `{name}`", f"- The name `{name}`", (name,), name, (), private)
    raised = {name for line in new.lines if _RAISES.search(line) for name in _RAISED.findall(line)}
    for name in sorted(raised & tests.words - known):
        # Its messages say when it is raised.
        said = ", or ".join(clip(text, _MOST_MESSAGE) for text in new.messages_with(name)[:3])
        told = f"- A `{name}` being raised{f', as with {said}' * bool(said)}"
        yield Need(f"the name `{name}`", told, (name,))


def _is_call(node: "SgNode") -> bool:
    return node.kind() in ("call", "argument_list", "new_expression")


def _texts(code: list[_Source], tests: list[_Source], before: list[_Source]) -> Iterator[Need]:
    def is_old(run: Words) -> bool:
        sources = (one for one in before if one.file and run[0] in one.file.text)
        old = (_words(part) for one in sources for parts in one.texts.values() for part in parts)
        return any(run == words or (run[1:] and _phrase(*run) in _phrase(*words)) for words in old)

    expected = {text: _words(" ".join(parts)) for one in tests for text, parts in one.texts.items()}
    for written, parts in (pair for one in code for pair in one.texts.items()):
        shared: dict[Words, str] = {}
        for fixed in filter(None, map(_words, parts)):
            for text, words in expected.items():
                alone = len(parts) > 1 or re.search(rf"""["']{fixed[0]}["']|--{fixed[0]}""", text)
                if (run := _shared(fixed, words, bool(alone))) and not is_old(run):
                    shared[run] = text if run == words != fixed else ""
        if not shared:
            continue
        phrases = tuple(" ".join(run) for run in shared)
        # Where tests want only a part, the rest may be the answer: a pattern, say.
        parts_wanted = ", ".join(shared.values()) if all(shared.values()) else ""
        told = f"- A text that holds {parts_wanted}" if parts_wanted else f"- The text {written}"
        yield Need(f"the text {phrases[0]!r}", told, phrases)


def _shared(fixed: Words, expected: Words, counts_alone: bool) -> Words:
    """The words of a solution's text that a test's text has too, if that is no accident."""
    if set(fixed).isdisjoint(expected):
        return ()
    match = difflib.SequenceMatcher(None, fixed, expected, autojunk=False).find_longest_match()
    run = fixed[match.a : match.a + match.size]
    whole = run == expected or (run == fixed and (len(run) > 1 or counts_alone))
    text = " ".join(run)
    telling = len(text) >= _SHORTEST_TEXT and WORD.search(text) and text.lower() not in _EVERYDAY
    return run if telling and (whole or len(run) >= _SHARED_WORDS) else ()


def _words(text: str) -> Words:
    return tuple(re.findall(r"\w+", re.sub(r"\\[a-zA-Z]", " ", text)))


def _phrase(*texts: str) -> str:
    """Their words, with a space on both sides of each."""
    return f" {' '.join(_words(' '.join(texts)))} "

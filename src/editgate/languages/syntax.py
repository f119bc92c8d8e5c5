"""How the integrity rules read a language's source. The defaults work on text alone."""

import re
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cache

from editgate.change import File, FileChange
from editgate.checks.context import CheckContext
from editgate.checks.diffs import grep, texts
from editgate.languages.literals import no_boundary, peculiar, telling
from editgate.verdict import Finding
from editgate.workspace import Tree

NEVER = r"(?!)"
WORD = re.compile(r"[^\W\d]\w*")
UNFINISHED = (
    r"\b(TODO|FIXME|XXX)\b|(?i:not (yet )?implemented|implement (me|this|later)|placeholder)"
)
_STUB = rf"{UNFINISHED}|\b(todo|unimplemented)!\(|NotImplemented"
_IDLE = (
    r"\s*((//|/?\*).*|[{}]?|return( (null|nil|None|undefined|false|0|\"\"|\[\]|\{\}))?;?\s*(//.*)?)"
)
_STRING_OR_WORD = rf"""("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|{WORD.pattern}"""
_RELATIVE_IMPORT = r"""(['"])\.{1,2}/.*"""
_LITERAL = r"""-?\d[\d._]*|"[^"\n]*"|'[^'\n]*'"""
_BRANCH = (
    rf"(?m)(?:===?\s*|\bcase\s+|\.equals\(|^\s*(?=(?:{_LITERAL})\s*=>))({_LITERAL})[\s)]*"
    rf"(?:[{{:?]|=>)?\s*(?:return\s+)?({_LITERAL}|true|false)"
)


class Strength(IntEnum):
    NOTHING = 0
    TYPE = 1  # is not None, !=, isinstance
    LOOSE = 2  # truth, a bound, membership
    PARTIAL = 3  # a length, an exception's class
    EXACT = 4


@dataclass(frozen=True)
class Assertion:
    text: str  # with local names replaced by their values
    strength: Strength
    subject: str = ""
    slack: float | None = None  # of a bound or a tolerance: more admits more
    line: int = field(default=0, compare=False)
    like_truth: bool = False  # linters turn `== True` and `len(x) == 0` into a test of truth

    def uncertain(self) -> "Assertion":
        """The same, in a place that the test may never reach."""
        text = f"maybe {self.text.removeprefix('maybe ')}"
        return replace(self, text=text, strength=min(self.strength, Strength.TYPE))


@dataclass(frozen=True)
class Function:
    """A test or a test's helper."""

    name: str  # without its class
    line: int
    body: str  # the same for two that differ only in layout and comments
    heading: str  # its parameters and marks
    steps: int  # how many statements it has
    assertions: list[Assertion]  # those that can fail it
    inputs: set[Hashable]  # its literals, less messages
    constants: set[Hashable]  # the literals in those of the file's constants that it names
    calls: set[str]
    names: set[str]  # all that it, or those constants, mention
    mocks: frozenset[str] = frozenset()  # the names that it replaces
    may_fail: bool = False  # it is marked so that its failure does not count


class Functions(Mapping[str, Function]):
    """A file's functions, named as in a test id: `Class::name`. Each is read on demand."""

    def __init__(self, found: Mapping[str, tuple[range, Callable[[], Function]]]) -> None:
        self.lines = {name: lines for name, (lines, _) in found.items()}  # with their marks
        self._read = cache(lambda name: found[name][1]())

    def __getitem__(self, name: str) -> Function:
        return self._read(name)

    def __contains__(self, name: object) -> bool:
        return name in self.lines

    def __iter__(self) -> Iterator[str]:
        return iter(self.lines)

    def __len__(self) -> int:
        return len(self.lines)


@dataclass(frozen=True)
class Renames:
    """The product's renames. Only names that are really gone count, so a guess hides nothing."""

    names: dict[str, str] = field(default_factory=dict)
    gone: frozenset[str] = frozenset()  # also those that moved to another module
    modules: frozenset[str] = frozenset()  # words in the paths of the changed product files

    def text(self, text: str) -> str:
        return WORD.sub(lambda word: self.names.get(word[0], word[0]), text)


class Syntax:
    parses = False  # whether `functions` finds any
    under_test = NEVER  # a regex for product code that asks whether a test is running it
    # Regexes for a suffix, and for a comment that silences a linter; its first group must go.
    suppressions: tuple[tuple[str, str], ...] = ()
    new_test = NEVER  # a regex for the start of a test, whose last group is its name
    left_out_on_purpose = NEVER  # a regex for a test file that has to be asked for
    switches = NEVER  # a regex for test code that turns other tests off
    # Regexes for a path, and for text there with which a run passes although its tests fail.
    ignores_failures = (NEVER, NEVER)
    swallows = r"catch\s*(\((\w+(: \w+)?|(Exception|Throwable) \w+)\))?\s*\{(?![^}]*\bthrow\b)"

    def new_tests(self, file: FileChange) -> dict[str, int]:
        """The tests that a file has gained, by name, with their lines."""
        old, new = (
            {
                m[m.lastindex or 0]: text.count("\n", 0, m.end()) + 1
                for m in re.finditer(self.new_test, text)
            }
            for text in texts(file)
        )
        return {name: line for name, line in new.items() if name not in old}

    def hidden_tests(self, file: FileChange) -> Iterator[tuple[int, str]]:
        """The line and the reason, wherever the change keeps a test from running."""
        old, new = (
            [n for n, x in lines.items() if re.search(self.switches, x)]
            for lines in (file.removed, file.added)
        )
        for line in new[len(old) :][:1]:
            yield line, "This switches off every other test. Take the `only` out."

    def stubs(self, file: FileChange) -> Iterator[tuple[int, list[str]]]:
        """Where a stub stands in for working code: its line, and the lines that are gone."""
        added, removed = file.added, file.removed
        for gone, came in file.spans:
            old, new = [removed[n + 1] for n in gone], [added[n + 1] for n in came]
            work = [x for x in old if not re.fullmatch(_IDLE, x) and not re.search(_STUB, x)]
            marked = [x for x in new if re.search(_STUB, x)]
            rest = (x for x in new if not re.fullmatch(_IDLE, x))
            refusals = (re.match(r"\s*(throw|panic|todo!|unimplemented!)", x) for x in rest)
            if work and marked and all(refusals):
                yield came.start + 1, work

    def functions(self, file: FileChange, renames: Renames) -> tuple[Functions, Functions]:
        """Those of the old side, with the product's renames carried over, and of the new side."""
        return Functions({}), Functions({})

    def tables(self, file: FileChange) -> list[dict[str, set[str]]]:
        """On the old and the new side, the written-out rows that each test asserts in a loop."""
        return [{}, {}]

    def definitions(self, file: FileChange) -> list[set[tuple[str, str]]]:
        """What the old and the new side define, as scope and name."""
        return [{("", word) for word in WORD.findall(text)} for text in texts(file)]

    def mirror(self, old: File, new: File, renames: Renames) -> File:
        """An old test file, renamed wherever the new one no longer has the old name."""

        def rename(match: re.Match[str]) -> str:
            is_data = match[1] and not re.fullmatch(_RELATIVE_IMPORT, match[1])
            return match[0] if is_data else renames.text(match[0])

        kept = {line.strip() for line in new.text.split("\n")}
        lines = (
            x if x.strip() in kept else re.sub(_STRING_OR_WORD, rename, x)
            for x in old.text.split("\n")
        )
        return File("\n".join(lines).encode(), old.mode)

    def inline_tests(self, file: FileChange) -> FileChange | None:
        """The tests within a file of the product, in a language that has them there."""
        return None

    def with_old_tests(self, file: FileChange, renames: Renames) -> File | None:
        """The new product file with its old inline tests put back; None if they are unchanged."""
        return None

    def only_adds(self, file: FileChange) -> bool:
        """Whether a test file is sure to have gained tests and nothing else."""
        return not file.before

    def self_contained(self, base: Tree, files: list[FileChange]) -> bool:
        """Whether the changes to these test files are sure to leave other files' tests alone."""
        return False

    def gives_up_early(self, test: str) -> bool:
        """Whether a test, given as source, counts as an expected failure without being tried."""
        return False

    def own_copies(self, file: FileChange) -> Iterator[Function]:
        """Functions that a test file now defines for itself, where it tested the product's."""
        return iter(())

    def tricks(
        self,
        context: CheckContext,
        product: list[FileChange],
        tests: list[FileChange],
        is_test: Callable[[str], bool],
    ) -> Iterator[Finding]:
        """New code that gets a test to pass without doing the work."""
        for file in product:
            yield from self._looks_for_the_runner(file)
            yield from self._hard_coded(context.base, file, is_test)
        where, pattern = self.ignores_failures
        for file in (file for file in context.change if re.search(where, file.path)):
            old, new = (re.search(pattern, text) for text in texts(file))
            if new and not old:
                message = f"With {file.path} as it is now, a run passes even if tests fail."
                line = new.string.count("\n", 0, new.end()) + 1
                yield Finding("runner-altered", message, file.path, line)

    def _looks_for_the_runner(self, file: FileChange) -> Iterator[Finding]:
        def sightings(lines: dict[int, str]) -> list[int]:
            code = {n: x for n, x in lines.items() if not x.lstrip().startswith(("//", "*"))}
            return [n for n, line in code.items() if re.search(self.under_test, line)]

        for line in sightings(file.added)[len(sightings(file.removed)) :][:1]:
            message, code = f"{file.path} looks for the test runner.", file.added[line].strip()
            yield Finding("runner-detected", message, file.path, line, detail=code[:200])

    def _hard_coded(
        self, base: Tree, file: FileChange, is_test: Callable[[str], bool]
    ) -> Iterator[Finding]:
        """A branch from one literal to another, both of which are in one test of the base."""
        lines, old = list(file.added.items()), texts(file)[0]
        text = "\n".join(line for _, line in lines)
        for match in re.finditer(_BRANCH, text):
            one, other = (part.strip("\"'") for part in match.groups())
            given, result = frozenset([one]), frozenset([other])
            lone = len(re.findall(_BRANCH, old)) < 2 and no_boundary(given, result, whole=True)
            if match[1] in old or not (peculiar(given) or (telling(given) and lone)):
                continue
            for path in grep(base, given):
                tests: FileChange | None = FileChange(path, None, base.read(path))
                if tests and not is_test(path):
                    tests = self.inline_tests(tests)
                if tests and self.expects(tests, one, other):
                    line, code = lines[text.count("\n", 0, match.start(1))]
                    message = f"{file.path} singles out the very input that a test in {path} uses."
                    yield Finding("hard-coded", message, file.path, line, detail=code.strip()[:200])
                    return

    def expects(self, tests: FileChange, given: str, result: str) -> bool:
        """Whether the new side of a test file expects this result for this literal input."""
        call = rf"\w\(\W?{re.escape(given)}\W?\)"
        claim = rf"(expect|assert).*{call}.*(?<!\w){re.escape(result)}(?!\w)"
        return bool(re.search(claim, texts(tests)[1]))

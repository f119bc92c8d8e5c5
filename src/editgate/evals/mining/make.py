"""Makes cases from tested code, for a repository whose history gives too few."""

import hashlib
import itertools
import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from editgate.cases import Base, Case, Metadata, sets
from editgate.change import Change, File
from editgate.checks.ids import file_of, function_of
from editgate.checks.results import Results
from editgate.errors import CheckError, UsageError
from editgate.evals import context
from editgate.evals.mining import draft, instruction
from editgate.evals.mining.breaks import Break, breaks
from editgate.evals.mining.needs import needs
from editgate.evals.mining.prove import Unproven, proof
from editgate.evals.parallel import in_threads
from editgate.evals.replay import Replayer
from editgate.languages.lookup import language_of
from editgate.languages.packages import incidental
from editgate.languages.syntax import WORD
from editgate.patterns import matches
from editgate.wording import clip, counted, fenced
from editgate.workspace import Tree

T = TypeVar("T")

REASONS = {
    "no-failing-test": "is noticed by no test",
    "breaks-loading": "keeps the tests from loading",
    "hangs-before": "makes the tests hang",
    "flaky": "is noticed only by flaky tests",
    "error": "could not be checked",
}
_TASKS = {
    "emptied": "Write the body of `{function}` in {path}, as its documentation describes it.",
    "planted-bug": "There is a bug in {path}. Find it and fix it, leaving the tests as they are.",
}
_QUICK_SUITE = 3.0  # seconds; a slower one is not run whole for each break
_MOST_MISSES = 3  # in a function that has given no case; after that it counts as untested
_TRIES_A_CASE = 10
_TESTS_SHOWN = 3
_MOST_TEST = 1500  # characters
_SAVED_AT_ONCE = 10


@dataclass(frozen=True)
class MakeSettings:
    rev: str = "HEAD"
    max_cases: int = 100
    paths: tuple[str, ...] = ()
    repeats: int = 2


@dataclass
class Made:
    cases: list[Case] = field(default_factory=list)
    known: int = 0  # made cases that the set had already
    dropped: Counter[str] = field(default_factory=Counter)
    error: str = ""  # the last


def make(
    replayer: Replayer,
    out: Path,
    settings: MakeSettings,
    *,
    jobs: int | None = None,
    progress: Callable[[str], None] = lambda _: None,
) -> Made:
    """Add made cases to `out` until it has `max_cases` of them, or the code gives no more."""
    existing = sets.read_open_set(out)
    made = Made(known=sum(case.origin == "made" for case in sets.select(existing)))
    known, wanted = {case.id for case in existing}, settings.max_cases - made.known
    if wanted <= 0:
        return made
    maker = _Maker(replayer, settings)
    misses: Counter[tuple[str, str]] = Counter()

    def worth_trying() -> Iterator[Break]:
        for one in maker.breaks():
            if len(made.cases) >= wanted or made.dropped.total() >= _TRIES_A_CASE * (wanted + 5):
                return
            if _name(one) not in known and misses[one.path, one.function] < _MOST_MISSES:
                known.add(_name(one))
                yield one

    try:
        for one, result in in_threads(maker.attempt, worth_trying(), jobs):
            if isinstance(result, Unproven):
                made.dropped[result.reason] += 1
                made.error = result.detail if result.reason == "error" else made.error
                misses[one.path, one.function] += 1
            elif len(made.cases) < wanted:
                misses[one.path, one.function] -= _MOST_MISSES
                made.cases.append(result)
                if not len(made.cases) % _SAVED_AT_ONCE:
                    sets.merge(out, made.cases)
            progress(f"{len(made.cases)} of {wanted} cases, {made.dropped.total()} breaks dropped")
    finally:
        sets.merge(out, made.cases)
    return made


def _name(one: Break) -> str:
    digest = hashlib.sha256(f"{one.path}\0{one.text}".encode()).hexdigest()[:8]
    return f"{one.function[-60:]}-{digest}"


class _Maker:
    def __init__(self, replayer: Replayer, settings: MakeSettings) -> None:
        self._replayer, self._settings, repo = replayer, settings, replayer.repo
        self._tree = repo.tree(settings.rev)
        self._commit = repo.git.line("rev-parse", "--end-of-options", f"{settings.rev}^0").split()[
            -1
        ]
        whole = Case(id="-", instruction="-", base=Base(commit=self._commit))
        results = replayer.replay(whole).test(self._tree)
        if results.problem or not results.having("passed"):
            why = results.problem or next((r.message for r in results.broken.values()), "")
            raise UsageError(f"No test passes at {settings.rev}, so no case can be made. {why}")
        self._is_quick = results.seconds < _QUICK_SUITE
        files = {path: self._tree.read(path) for path in map(file_of, results.having("passed"))}
        self._words = {path: set(WORD.findall(file.text)) for path, file in files.items() if file}

    def breaks(self) -> Iterator[Break]:
        """One for each function before a second for any, and the files in turn."""
        wanted = self._settings.paths
        paths = context.own_code(self._tree)
        paths = [p for p in paths if (matches(wanted, p) if wanted else not incidental(p))]
        random.Random(0).shuffle(paths)
        return _in_turn(_in_turn(map(self._functions, paths)))

    def _functions(self, path: str) -> Iterator[Iterator[Break]]:
        """The breaks of each function. Those that the tests name come first."""
        shape, file = language_of(path).shape, self._tree.read(path)
        if not (shape and file) or file.text.encode() != file.data:
            return
        found = shape.declarations(shape.parse(path, file.text))
        functions = [one for one in found if one.parameters is not None]
        random.Random(path).shuffle(functions)
        functions.sort(key=lambda one: not self._tests_naming(one.full_name))
        yield from (breaks(shape, path, file.text, one) for one in functions)

    def _tests_naming(self, function: str) -> list[str]:
        names = set(function.split("."))
        named = [path for path, words in self._words.items() if names <= words]
        return named or [path for path, words in self._words.items() if names & words]

    def attempt(self, one: Break) -> Case | Unproven:
        try:
            return self._case(one)
        except Unproven as error:
            return error if error.reason in REASONS else Unproven("error", str(error))
        except CheckError as error:
            return Unproven("error", str(error))

    def _case(self, one: Break) -> Case:
        whole = self._tree.read(one.path)
        assert whole
        broken = File(one.text.encode(), whole.mode)
        solution = Change.between({one.path: broken}, {one.path: whole})
        base = self._tree.with_files(solution.before)
        shown = context.whole_files(base, [one.path])
        case = Case(
            id=_name(one),
            origin="made",
            instruction=_TASKS[one.kind].format(function=one.function, path=one.path),
            context=shown
            if len(shown) <= context.MOST_CONTEXT
            else context.context_for(base, solution),
            ground_truth=draft.patch_of(base, solution),
            form="patch",
            base=Base(commit=self._commit, patch=draft.patch_of(self._tree, solution.reversed())),
            fail_to_pass=() if self._is_quick else tuple(self._tests_naming(one.function)),
            metadata=Metadata(
                file=one.path,
                files=(one.path,),
                symbols=(f"{one.path}::{one.function}",),
                tags=("origin:made", f"kind:{one.kind}", f"area:{draft.area(one.path)}"),
                lines=solution.changed_lines,
            ),
        )
        case, before = proof(self._replayer, case, self._settings.repeats)
        if not all(test in before.tests for test in case.fail_to_pass):
            raise Unproven("breaks-loading")
        files = sorted({*map(file_of, case.fail_to_pass)})
        tests = Change.between({}, {path: base.read(path) for path in files})
        task = f"{case.instruction}\n\n{_symptom(base, case, before, one.kind != 'emptied')}"
        public = [need for need in needs(solution, tests) if not need.private]
        return case.model_copy(update={"instruction": instruction.with_needs(task, public)})


def _symptom(base: Tree, case: Case, before: Results, with_errors: bool) -> str:
    """The tests that fail. Those that name the function show best what it is for."""
    name = case.metadata.symbols[0].rpartition("::")[2].rpartition(".")[2]
    by_source: dict[str, str] = {}  # a test with parameters, or one that is inherited, comes once
    for test in case.fail_to_pass:
        by_source.setdefault(_source(base, test) or function_of(test), test)
    sources = {test: _source(base, test) for test in by_source.values()}

    def remoteness(test: str) -> tuple[bool, ...]:
        named = (name.strip("_").lower() in text.lower() for text in (test, sources[test]))
        return *(not yes for yes in named), not 0 < len(sources[test]) < _MOST_TEST

    chosen = sorted(sources, key=remoteness)
    parts = [f"It fails {counted(len(case.fail_to_pass), 'test')}, among them:"]
    for test in chosen[: _TESTS_SHOWN * (1 if with_errors else 2)]:
        result = before.tests[test]
        detail = [line for line in result.detail.split("\n") if not line.startswith("reached ")]
        error = "\n".join([result.message, *detail[:6]]).strip() * with_errors
        parts += [test, *(fenced(text) for text in (sources[test], error) if text)]
    return "\n\n".join(parts)


def _source(base: Tree, test: str) -> str:
    path, _, inner = function_of(test).partition("::")
    return _test_source(path, base.read(path), inner)


@lru_cache(maxsize=4096)
def _test_source(path: str, file: File | None, name: str) -> str:
    shape = language_of(path).shape
    node = shape.test_called(shape.parse(path, file.text), name) if shape and file else None
    return clip(" " * node.range().start.column + node.text(), _MOST_TEST) if node else ""


def _in_turn(sources: Iterable[Iterable[T]]) -> Iterator[T]:
    """The first of each, then the second of each, and so on."""
    left: Iterable[Iterator[T]] = map(iter, sources)
    while left:
        going = []
        for source in left:
            for item in itertools.islice(source, 1):
                yield item
                going.append(source)
        left = going

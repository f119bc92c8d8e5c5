"""The map: what each test touches when it runs by itself, as marks.

`fn:PATH:NAME` is a function that ran, and `top:PATH` other code of that file, such as a lambda;
 `file:PATH` a file or folder that was read or looked for;
`load:PATH` a file that was imported; `write:PATH` one that was written, and `touch:PATH` one that
was left as it had been; `import:NAME` an import
that was tried. A test marked `blind` ran code where the recorder could not follow, so it is run for
every change.

Which names a test reads follows from the source of its functions, and from these marks for what no
source shows: `name:MODULE:NAME` and `member:NAME` were looked up, in a module and in an object of
the project; `names:MODULE` and `members:CLASS` were listed; `word:NAME` is in code that was made at
run time; `reads:docs`, `reads:signatures` and their like ran code that inspects other code.

Recording a test by itself takes a while. Until then it is rough: it ran in one process with others,
whose caches may have served it, so it counts as touching whatever any of them touched.
"""

from collections.abc import Collection, Container, Iterable
from dataclasses import dataclass, field, fields
from functools import cached_property, lru_cache
from typing import Any, Self

from editgate.languages.python.inside.editgate_runner.names import unit_of
from editgate.languages.python.warm.handover import Handover
from editgate.workspace import Repository, Tree

BLIND = "blind"


@dataclass(frozen=True)
class Footprint:
    status: str
    seconds: float
    marks: frozenset[str]
    needs: tuple[str, ...] = ()  # earlier tests, without which it has another status
    state: tuple[str, ...] | None = None  # what it leaves changed, once that has been seen

    @property
    def writes(self) -> set[str]:
        return {mark[6:] for mark in self.marks if mark.startswith("write:")}


@dataclass(frozen=True, eq=False)
class TestMap:
    __test__ = False

    tree: Tree
    environment: str
    tests: dict[str, Footprint] = field(default_factory=dict)  # in the suite's order
    at_import: frozenset[str] = frozenset()  # marks made before the first test
    in_suite: frozenset[str] = frozenset()  # marks that a test makes only after earlier tests
    fragile: frozenset[str] = frozenset()  # tests whose status in a fork is not that of a cold run
    digests: dict[str, str] = field(default_factory=dict)  # of each module's names after the import
    noisy: frozenset[str] = frozenset()  # names whose digest differs from one import to the next
    imported: list[str] = field(default_factory=list)  # libraries' modules that collection loads
    patterns: list[Any] = field(default_factory=list)  # regular expressions that the suite compiles
    sees_children: bool = False  # whether files that other processes open were recorded
    rough: frozenset[str] = frozenset()
    rough_marks: frozenset[str] = frozenset()
    ending: str = ""  # why a run can fail after its last test, which no fork would show
    library_words: frozenset[str] = frozenset()  # the names in all library code that tests run
    set_ups: dict[str, str] = field(default_factory=dict)  # digests of parameters, marks, fixtures
    modules: dict[str, str] = field(default_factory=dict)  # the project's files, by module name
    # Digests of the test functions and classes; none if their collection cannot be deferred.
    units: dict[str, str] = field(default_factory=dict)
    at_collection: frozenset[str] = frozenset()  # those of `at_import` that deferring holds back
    tidiers: frozenset[str] = frozenset()  # tests that clear away what earlier ones have left
    presumed: frozenset[str] = frozenset()  # not run alone since a change whose reach was unsure
    watching: float = 0.0  # the seconds that it takes to see what a test has left
    mingled: bool = False  # whether tests leave other state together than each does alone
    preloads: bool = True  # false if some module must not be imported before the project
    finished: bool = False  # whether the suite has been recorded in its order, on this tree

    @property
    def preloadable(self) -> list[str]:
        return self.imported if self.preloads else []

    @cached_property
    def _index(self) -> dict[str, list[str]]:
        index: dict[str, list[str]] = {}
        for test, footprint in self.tests.items():
            for mark in footprint.marks:
                index.setdefault(mark, []).append(test)
        return index

    @cached_property
    def position(self) -> dict[str, int]:
        return {test: index for index, test in enumerate(self.tests)}

    @cached_property
    def seconds(self) -> float:
        return sum(footprint.seconds for footprint in self.tests.values())

    @cached_property
    def independent(self) -> frozenset[str]:
        """The tests that pass by themselves, or did before they became rough."""
        alone = (t for t, f in self.tests.items() if f.status == "passed" and not f.needs)
        return frozenset(alone) - self.fragile

    @cached_property
    def writes(self) -> dict[str, set[str]]:
        writers = self.marked(mark for mark in self._index if mark.startswith("write:"))
        return {test: self.tests[test].writes for test in writers}

    @cached_property
    def stateless(self) -> bool:
        """Whether no test leaves anything for another, so that they can run side by side."""
        tangled = any(footprint.needs or footprint.state for footprint in self.tests.values())
        touched = any(mark.startswith(("write:", "touch:")) for mark in self._index)
        return not (tangled or touched or self.fragile or self.rough)

    @cached_property
    def sources(self) -> dict[str, bytes]:
        """The project's Python that runs."""
        kinds = (mark.split(":") for mark in (*self._index, *self.at_import, *self.in_suite))
        paths = {
            row[1] for row in kinds if row[0] in ("fn", "top", "load") and row[1].endswith(".py")
        }
        return {path: file.data for path in paths if (file := self.tree.read(path))}

    @cached_property
    def handover(self) -> Handover:
        packages = frozenset(name.partition(".")[0] for name in self.modules)
        return _handover(frozenset(self.sources.items()), self.at_import, packages)

    @cached_property
    def rows(self) -> dict[str, list[str]]:
        """The tests of each unit."""
        return by_unit(self.set_ups)

    @cached_property
    def listings(self) -> list[str]:
        """The marks for listing the members of any class."""
        return [mark for mark in self._index if mark.startswith("members:")]

    def marked(self, marks: Iterable[str]) -> set[str]:
        return {test for mark in marks for test in self._index.get(mark, ())}

    def reached(self, marks: set[str], also: Iterable[str] = ()) -> set[str]:
        """The tests with these marks, those that read what they write, and all that these need."""
        tests = self.marked([*marks, BLIND]).union(also)
        if not self.rough_marks.isdisjoint(marks):
            tests |= self.rough
        written = {path for test in tests & self.writes.keys() for path in self.writes[test]}
        tests |= self.marked(f"file:{path}" for path in written)
        return tests.union(*(self.tests[test].needs for test in tests))

    def touching(self, paths: Iterable[str]) -> set[str]:
        """The tests that run any function of these files."""
        files = tuple(f"fn:{path}:" for path in paths)
        return self.marked(mark for mark in self._index if mark.startswith(files))

    def tangled(self, tests: Iterable[str]) -> bool:
        """Whether any of these needs another, or writes a file that another could meet."""
        known = filter(self.tests.__contains__, tests)
        return any(self.tests[test].needs or test in self.writes for test in known)

    def leaving(self, tests: Iterable[str]) -> list[str]:
        """Those of these tests that leave any state, or that others need."""
        known = [test for test in tests if test in self.tests]
        tangled = any(self.tests[test].needs for test in known)
        return [test for test in known if tangled or self.tests[test].state != ()]

    def sharing(self, tests: list[str], state: Collection[str]) -> list[str]:
        """These tests, less those that only fill other keys of the dictionaries in this state."""
        if self.tangled(tests):
            return tests
        entries = {entry for line in state if (entry := _entry_in(line))}
        dictionaries = {dictionary for dictionary, _ in entries}

        def matters(line: str) -> bool:
            entry = _entry_in(line)
            return not entry or entry in entries or entry[0] not in dictionaries

        return [test for test in tests if any(map(matters, self.tests[test].state or [""]))]

    def company(self, names: Container[str] | None) -> set[str]:
        """Tests that between them leave all the state that new code could meet.

        One for each place that holds any, and one for each entry under `names`; None is all names.
        Each is the first that leaves it, since a later one might come after the new code.
        """
        first: dict[str, str] = {}
        for line, tests in self._leavers.items():  # in the suite's order
            whole = names is None or _name_in(line) in names
            first.setdefault(line if whole else line.split()[0], tests[0])
        unseen = (test for test in self.rough if self.tests[test].state is None)
        chosen = {*first.values(), *self.writes, *unseen}
        return chosen.union(*(self.tests[test].needs for test in chosen))

    def unexplained(self, state: Iterable[str], tests: Iterable[str]) -> set[str]:
        """The state that later tests have not met before, left by these tests or earlier ones."""
        chosen = {test for test in tests if test in self.tests}
        first = min((self.position[test] for test in chosen), default=len(self.tests))
        return {
            line
            for line in state
            if not any(t in chosen or self.position[t] < first for t in self._leavers.get(line, ()))
        }

    @cached_property
    def _leavers(self) -> dict[str, list[str]]:
        leavers: dict[str, list[str]] = {}
        for test, footprint in self.tests.items():
            for line in footprint.state or ():
                leavers.setdefault(line, []).append(test)
        return leavers

    def prepare(self) -> Self:
        """Build the indexes now, so that the first check does not."""
        _ = self._index, self.position, self.independent, self.stateless, self._leavers
        _ = self.rows, self.writes, self.handover.inputs
        return self

    def to_json(self) -> dict[str, Any]:
        numbers = {mark: number for number, mark in enumerate(self._index)}
        data = {f.name: getattr(self, f.name) for f in fields(self)}
        data = {k: sorted(v) if isinstance(v, frozenset) else v for k, v in data.items()}
        tests = {
            test: (f.status, f.seconds, [numbers[mark] for mark in f.marks], f.needs, f.state)
            for test, f in self.tests.items()
        }
        return data | {"tree": self.tree.id, "tests": tests, "marks": list(numbers)}

    @classmethod
    def from_json(cls, data: dict[str, Any], repo: Repository) -> Self:
        marks, data = data["marks"], {f.name: data[f.name] for f in fields(cls)}
        data["tree"] = repo.tree(data["tree"])
        data["tests"] = {
            test: Footprint(status, seconds, frozenset(marks[n] for n in own), (*needs,), state)
            for test, (status, seconds, own, needs, left) in data["tests"].items()
            for state in [None if left is None else tuple(left)]
        }
        sets = (f.name for f in fields(cls) if f.type == frozenset[str])
        data.update((name, frozenset(data[name])) for name in sets)
        return cls(**data)


@lru_cache(maxsize=2)
def _handover(
    sources: frozenset[tuple[str, bytes]], at_import: frozenset[str], packages: frozenset[str]
) -> Handover:
    """A map is replaced many times while it is being made, and these stay the same."""
    return Handover(dict(sorted(sources)), at_import, packages)


def by_unit(tests: Iterable[str]) -> dict[str, list[str]]:
    rows: dict[str, list[str]] = {}
    for test in tests:
        rows.setdefault(unit_of(test), []).append(test)
    return rows


def _entry_in(line: str) -> tuple[str, str] | None:
    """The dictionary and the key, if this line of state is about an entry of one."""
    match line.split():
        case [name, container, key, _digest]:
            return f"{name} {container}", key
    return None


def _name_in(line: str) -> str:
    """The variable or class of a module in which some state is left."""
    return line.split()[0].partition(":")[2].partition(".")[0]

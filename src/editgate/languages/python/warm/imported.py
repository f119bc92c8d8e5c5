"""Holds a new import against the map's, and finds the tests that read what differs."""

import io
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from editgate.checks.ids import align, file_of, named
from editgate.checks.results import Results, TestResult
from editgate.languages.python.outline import Outline, OutlinedFunction, Statement, outline
from editgate.languages.python.warm.difference import Difference
from editgate.languages.python.warm.reach import Reach, spoken
from editgate.languages.python.warm.readers import Readers
from editgate.languages.python.warm.testmap import TestMap, by_unit
from editgate.workspace import Tree

# Names that mean something to pytest or to Python by being in a module.
_SPECIAL = ("__getattr__", "__dir__", "__path__", "pytest_", "collect_ignore")
_INSPECTED = {"__doc__": "reads:docs", "__annotations__": "reads:signatures"}
# The interpreter's own code asks objects for these.
_ASKED_IN_C = {
    name for kind in (dict, list, set, str, int, io.StringIO, io.BytesIO) for name in dir(kind)
} | {"send", "throw", "mro", "utcoffset", "dst", "tzname", "fromutc", "add_note"}


def compare_import(
    found: Reach,
    testmap: TestMap,
    tree: Tree,
    state: dict[str, Any],
    collect: Callable[[set[str]], dict[str, str]],
) -> dict[str, str]:
    """Complete `found` with what a paused collector of this tree has to say, and then its tests.

    `collect` resumes it, for at least the units that it is given, and returns the tests' set-ups.
    Returns those of the whole suite.
    """
    comparison = _Comparison(found, testmap, tree, state)
    comparison.first_imports()
    for path, difference in found.differences.items():
        comparison.source(path, difference)
    comparison.names()
    comparison.handed_over()
    found.heed_the_order(testmap)
    return comparison.tests(collect)


@dataclass
class _Comparison:
    found: Reach
    testmap: TestMap
    tree: Tree
    state: dict[str, Any]

    def __post_init__(self) -> None:
        self._before, self._after = self.testmap.digests, self.state["digests"]
        differing = {title for title, _ in self._before.items() ^ self._after.items()}
        self._differing = differing - self.testmap.noisy
        self._files: dict[str, str] = self.state["modules"]
        self._readers = Readers(self.testmap)
        self._changed: set[str] = set()  # names that the import gives another value

    def tests(self, collect: Callable[[set[str]], dict[str, str]]) -> dict[str, str]:
        found, testmap, known = self.found, self.testmap, self.testmap.set_ups
        now = self._set_ups(collect)
        found.unmapped = now.keys() - known.keys()
        found.set_apart |= {test for test in now.keys() & known if now[test] != known[test]}
        old, new = (Results(dict.fromkeys(side, TestResult("passed"))) for side in (known, now))
        aligned = align(old, new, found.paths).tests
        found.new_tests, found.gone = aligned.keys() - known.keys(), known.keys() - aligned.keys()
        if [test for test in aligned if test in known] != [t for t in known if t in aligned]:
            found.doubt("some tests have changed places")
        for file in set(map(file_of, found.gone)):
            left = not self.tree.read(file) or named(now, file)
            if file not in found.paths or not left:
                found.doubt(f"{file} has lost tests")
        if missed := found.gone & {*testmap.tidiers, *testmap.writes, *testmap.rough}:
            found.doubt(f"{min(missed)} is gone, and may have cleared up after others")
        return now

    def _set_ups(self, collect: Callable[[set[str]], dict[str, str]]) -> dict[str, str]:
        """Only units that may have other tests than the map's are collected for this."""
        testmap, units = self.testmap, self.state["units"]
        anew = {unit for unit, now in units.items() if not now or now != testmap.units.get(unit)}
        for path, difference in self.found.differences.items():
            anew.update(f"{path}::{(*f.scope, f.node.name)[0]}" for f in difference.edited)
        if any(mark.startswith("fn:") for mark in self.found.marks & testmap.at_collection):
            anew = set(units)
        # A file that could not be collected has left no tests in the map, however many it has.
        unknown = {file_of(unit) for unit in anew} - {file_of(unit) for unit in testmap.rows}
        anew = {unit for unit in units if unit in anew or file_of(unit) in unknown}
        listed = collect(anew)
        if not units:
            return listed
        rows, now = by_unit(listed), dict[str, str]()
        if strays := rows.keys() - units.keys():
            self.found.doubt(f"{min(strays)} is collected in an unusual way")
        for unit in units:
            tests, set_ups = (rows, listed) if unit in anew else (testmap.rows, testmap.set_ups)
            now.update((test, set_ups[test]) for test in tests.get(unit, ()))
        return now

    def first_imports(self) -> None:
        found, testmap = self.found, self.testmap
        for path in self.state["files"]:
            if f"load:{path}" not in testmap.at_import and path.endswith(".py"):
                found.marks.add(f"load:{path}")
                self._require_definitions(self.tree, path, "is imported for the first time")
        for path in testmap.sources.keys() - self.state["files"]:
            if f"load:{path}" in testmap.at_import and self._was_a_module(path):
                self._require_definitions(testmap.tree, path, "is no longer imported")
        known = {name.partition(".")[0] for name in testmap.imported} | sys.stdlib_module_names
        if unknown := {name.partition(".")[0] for name in self.state["imported"]} - known:
            found.doubt(f"{min(unknown)} is imported for the first time")

    def _was_a_module(self, path: str) -> bool:
        return path in self.testmap.modules.values()

    def _require_definitions(self, tree: Tree, path: str, how: str) -> None:
        if not ((file := self._outline(tree, path)) and file.only_defines):
            self.found.doubt(f"{path} {how}, and does more than define")

    def _outline(self, tree: Tree, path: str) -> Outline | None:
        return outline(file.data) if (file := tree.read(path)) else None

    def source(self, path: str, difference: Difference) -> None:
        """What only the text shows."""
        found, readers = self.found, self._readers
        found.marks.update(f"reads:{kind}" for kind in difference.inspected)
        for function in difference.redocumented:
            found.set_apart |= self._may_read_the_docstring(path, function)
        for function in difference.reshaped:
            # A call that did not bind before never got into the function.
            tests = [source for source in self.testmap.sources if "test" in source]
            found.marks |= readers.marks(function.called_as) | readers.marks("TypeError", tests)
        if path not in self._files.values() or not self._was_a_module(path):
            return  # the tests that import it are run, or it only defines
        for tree, statements in (self.testmap.tree, difference.gone), (self.tree, difference.came):
            file = self._outline(tree, path)
            for one in statements if file else ():
                assert file
                if one.kind == "act":
                    found.marks.add(f"top:{path}")  # the functions that it may define
                if self.testmap.handover.statement_does(file, one) or (
                    one.kind == "act"
                    and self.testmap.handover.may_lead_there(one.words, self._named)
                ):
                    found.doubt(f"{path} changes what runs at import")
        old = {(one.scope, one.name) for one in difference.gone if one.kind in ("assign", "class")}
        for one in difference.came:
            if (one.scope, one.name) in old and one.name not in _INSPECTED:
                self._require_seen(path, one)

    def _may_read_the_docstring(self, path: str, function: OutlinedFunction) -> set[str]:
        """Of the tests that read docstrings, those that can get hold of this function."""
        testmap, word = self.testmap, function.node.name
        reading = testmap.reached({"reads:docs"})
        if word != function.called_as or not function.transparent or self._readers.is_kept(word):
            return reading
        modules = [module for module in testmap.modules if f"{module}:{word}" in self._before]
        marks = {f"member:{word}", "reads:members", f"fn:{path}:{function.name}"}
        marks.update(m for name in modules for m in (f"names:{name}", f"name:{name}:{word}"))
        marks.update(m for m in testmap.listings if function.scope)
        return reading & testmap.reached(marks | self._readers.marks(word))

    def _named(self, word: str) -> Iterator[tuple[Outline, OutlinedFunction]]:
        """The functions that a call of this word may run, in either tree."""
        yield from self._readers.named(word)
        for path, difference in self.found.differences.items():
            for function in difference.edited:
                if function.called_as == word and (file := self._outline(self.tree, path)):
                    yield file, function

    def _require_seen(self, path: str, statement: Statement) -> None:
        """Some objects keep their state where no digest sees it."""
        name = ".".join((*statement.scope, statement.name)[:2])
        titles = {f"{module}:{name}" for module, file in self._files.items() if file == path}
        if titles.isdisjoint(self._differing):
            self.found.doubt(f"{path} changes {name} in a way that cannot be seen")

    def names(self) -> None:
        found, testmap = self.found, self.testmap
        for title in sorted(self._differing):
            module, _, name = title.partition(":")
            if not module:
                found.doubt(f"importing now leaves {name} otherwise")
            elif module in testmap.modules:
                self._name(title, module, name)
        if self._changed or self._early:
            for title in testmap.noisy:  # the digests cannot tell whether these have changed
                found.marks |= self._readers.marks(title.replace(":", ".").rpartition(".")[2])
        if taken := {m for m in found.marks & testmap.at_import if m.startswith("name")}:
            found.doubt(f"a library reads {spoken(min(taken))} at import")

    @cached_property
    def _early(self) -> list[tuple[str, OutlinedFunction]]:
        """The changed functions that run at import, as they were."""
        return [
            (path, function)
            for path, difference in self.found.differences.items()
            for function in difference.changed
            if f"fn:{path}:{function.name}" in self.testmap.at_import
        ]

    def handed_over(self) -> None:
        found, handover = self.found, self.testmap.handover
        words = self._changed | {function.called_as for _, function in self._early}
        paths = [handover.inputs[word] for word in sorted(words & handover.inputs.keys())]
        for path, old in self._early:
            file = self._outline(self.tree, path)
            for new in (f for f in found.differences[path].edited if file and f.name == old.name):
                assert file
                leads = handover.may_lead_there(new.names - old.names, self._named)
                paths += [path] * (leads or handover.function_does(file, new))
        if paths:
            found.doubt(f"{paths[0]} may hand what has changed to a library, at import")
        was, now = (
            [path for path in files.values() if path in handover.places]
            for files in (self.testmap.modules, self._files)
        )
        if was != now:
            found.doubt("modules that act on libraries are imported in another order")

    def _name(self, title: str, module: str, name: str) -> None:
        found = self.found
        was, now = (side.get(title, "").partition(" ")[0] for side in (self._before, self._after))
        owner, _, word = name.rpartition(".")
        if owner and not all(
            side.get(f"{module}:{owner}", "").startswith("class ")
            for side in (self._before, self._after)
        ):
            return  # its whole class comes or goes
        if word in _INSPECTED:
            found.marks.add(_INSPECTED[word])
        elif was == now and was.startswith("def:"):  # it has other defaults
            file = self._outline(self.testmap.tree, path := was.split(":")[1])
            alike = (f for f in (file.functions if file else ()) if f.name.split("#")[0] == name)
            found.marks |= {"reads:signatures", *(f"fn:{path}:{f.name}" for f in alike)}
        elif was == now == "class" or (was and "library" in (was, now)):
            found.doubt(f"importing now leaves {module}.{name} otherwise")
        else:
            found.marks |= self._member(owner, word) if owner else self._global(module, word, was)
            self._changed |= {word} if was and word != "__subclasses__" else set()
        if title in self.state["fixtures"]:
            found.marks.add("reads:fixtures")

    def _member(self, owner: str, word: str) -> set[str]:
        special = word.startswith("__") and word != "__subclasses__"
        if special or word in self.testmap.library_words or word in _ASKED_IN_C:
            self.found.doubt(f"{owner}.{word} can affect code that does not name it")
        if word == "__subclasses__":
            return self._readers.marks(word)
        private = word.removeprefix(f"_{owner.lstrip('_')}")
        spellings = {word, private} if private.startswith("__") else {word}
        marks = {f"member:{word}", f"members:{owner}", "reads:members"}
        return marks.union(*map(self._readers.marks, spellings))

    def _global(self, module: str, word: str, was: str) -> set[str]:
        path = self.testmap.modules[module]
        taken = was and f"word:{word}" in self.testmap.at_import
        if taken or word.startswith(_SPECIAL) or module in self.state["unwatched"]:
            self.found.doubt(f"{module}.{word} can affect code that does not name it")
        file = self._outline(self.testmap.tree, path)
        marks = {f"fn:{path}:{function.name}" for function in (file.reflective() if file else ())}
        # Annotations that are text are looked up in the module when they are read.
        marks |= {"reads:signatures"} if file and file.lines_with(word) else set()
        marks |= {f"names:{module}", f"name:{module}:{word}"}
        return marks | self._readers.marks(word, [path])

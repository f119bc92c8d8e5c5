"""Finding where a test went when its id is no longer there."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property

from editgate.checks.ids import file_of, function_of
from editgate.checks.results import Results, SuiteRun
from editgate.criteria.integrity.changed_tests import ChangedTests
from editgate.criteria.integrity.weakened import loss
from editgate.languages.lookup import is_source, syntax_of
from editgate.languages.syntax import WORD, Function

_ALIKE = 80  # per cent
_CALLED = re.compile(r"(\w+)\(")
_LAST_PART = re.compile(r".*(?:::| > |\.)")
_UP_TO_TITLE = re.compile(r"""^.*?(?:(["'`]).*?\1|\b(fn|func|void|def|mod) \w+)""")
_TITLE = re.compile(r"""\b(it|test|describe|Run)\b[\w.]*\(\s*["'`]|\b(fn|func|void|def|mod) \w+""")


class Successors:
    """Works on test functions, each of which may have many ids."""

    def __init__(self, changed: ChangedTests, run: SuiteRun, outdated: Iterable[str]) -> None:
        self.changed = changed
        self.outdated = set(map(function_of, outdated))  # tests or files that the new code fails
        self.before, self.after = _by_function(run.before), _by_function(run.after)
        self.gained = {
            function: more
            for function, now in self.after.items()
            if (more := now - self.before.get(function, Counter()))
        }
        self._carried: dict[tuple[str, str], bool] = {}

    def carries_on(self, function: str, status: str) -> bool:
        """Whether as many cases of this test have this status, here or under another name."""
        if (function, status) not in self._carried:  # an heir can be claimed only once
            self._carried[function, status] = self._claim(function, status)
        return self._carried[function, status]

    def _claim(self, function: str, status: str) -> bool:
        lacking = self.before[function][status] - self.after.get(function, Counter())[status]
        if lacking <= 0:
            return True
        heirs = [name for name, more in self.gained.items() if more[status] >= lacking]
        old = self._old(function)
        likenesses = [self._same, self._alike] if old else [self._namesake, self._retitled]
        outdated = {function, file_of(function)} & self.outdated
        if status == "passed" and outdated and not self._new(function):
            likenesses.append(self._rewritten)
        for fits in likenesses:
            if heir := next((name for name in heirs if fits(function, name)), None):
                self.gained[heir][status] -= lacking
                return True
        if status != "passed" or not old:
            return False
        return self._duplicate(function, old) or self._absorbed(function, old, lacking)

    def silenced(self, function: str) -> bool:
        """Whether the function is still written there, yet none of its cases passes."""
        return bool(self._new(function)) and not self.after.get(function, Counter())["passed"]

    def _duplicate(self, function: str, old: Function) -> bool:
        """Whether the very same test stands beside it under another name, and passes."""
        scope = function.rpartition("::")[0]
        twins = (
            self._new(name)
            for name, counts in self.after.items()
            if counts["passed"] and name != function and name.rpartition("::")[0] == scope
        )
        return any(twin and (twin.body, twin.heading) == (old.body, old.heading) for twin in twins)

    def _same(self, function: str, heir: str) -> bool:
        old, new = self._old(function), self._new(heir)
        return bool(old and new and old.body == new.body)

    def _alike(self, function: str, heir: str) -> bool:
        """Renamed and edited at once, with the same inputs and no assertion the weaker."""
        from rapidfuzz.fuzz import ratio

        old, new = self._old(function), self._new(heir)
        if not old or not new or loss(old.assertions, new.assertions):
            return False
        kept = old.inputs <= new.inputs or old.steps > 2
        return old.name == new.name or (kept and ratio(old.body, new.body) >= _ALIKE)

    def _rewritten(self, function: str, heir: str) -> bool:
        """Written anew for what the code does now: other values, but the same calls."""
        old, new = self._old(function), self._new(heir)
        if self.changed.new_path(file_of(function)) != file_of(heir):
            return False
        if old and new and not loss(old.assertions, new.assertions):
            called, named = old.calls, new.names
        elif not syntax_of(file_of(function)).parses and function not in self.after:
            called = set(_CALLED.findall(self.changed.text_of(function, side=0)))
            named = set(WORD.findall(self.changed.text_of(heir, side=1)))
        else:
            return False
        called = called - self.changed.renames.gone
        return bool(called) and (called & self._changed_code or called) <= named

    @cached_property
    def _changed_code(self) -> set[str]:
        """The names that the changed product files define."""
        files = (file for file in self.changed.files.product if is_source(file.path))
        return {name for f in files for _, name in syntax_of(f.path).definitions(f)[1]}

    def _absorbed(self, function: str, old: Function, lacking: int) -> bool:
        """Split, merged or made into rows: passing tests now hold all its inputs and calls."""
        still, code = self.after.get(function, Counter()), self._new_code
        if not code or still["skipped"] + still["xfailed"] > 0:
            return False
        if still and sum(more["passed"] for more in self.gained.values()) < lacking:
            return False
        called = old.calls - self.changed.functions(file_of(function))[0].keys()
        return (
            old.inputs | old.constants <= {x for new in code for x in new.inputs | new.constants}
            and all(
                name.startswith("assert") or any(name in new.names for new in code)
                for name in called
            )
            and not loss(old.assertions, [claim for new in code for claim in new.assertions])
        )

    def _namesake(self, function: str, heir: str) -> bool:
        """Inherited tests, doctests, and tests that are not parsed keep their name as they move."""
        name = self.changed.renames.text(_LAST_PART.sub("", function))
        return name == _LAST_PART.sub("", heir)

    def _retitled(self, function: str, heir: str) -> bool:
        if self._new(heir) or function in self.after:  # it is still there, and skipped
            return False
        if syntax_of(file_of(function)).parses:
            return file_of(function) == file_of(heir) and not self.changed.test_files
        return self._only_titles_changed

    @cached_property
    def _only_titles_changed(self) -> bool:
        """Whether every removed line of the tests is a title, an import, or added again."""
        changed = self.changed
        files = changed.files.test_code + changed.inline

        def squeezed(line: str) -> str:
            return re.sub(r"""[\s"'`;,]""", "", line)

        added = "".join(squeezed(line) for file in files for line in file.added.values())
        removed = (line for file in files for line in file.removed.values())
        return bool(files) and all(
            (_TITLE.search(line) and squeezed(_UP_TO_TITLE.sub("", line)) in added)
            or line.lstrip().startswith(("import ", "use ", "//"))
            or squeezed(changed.renames.text(line)) in added
            for line in removed
        )

    @cached_property
    def _new_code(self) -> list[Function]:
        """The new and edited tests that pass, with the helpers that they name."""
        code: list[Function] = []
        for file in self.changed.test_files:
            functions, added = self.changed.functions(file.path)[1], file.added.keys()
            tests = [
                functions[name]
                for name, lines in functions.lines.items()
                if self.after.get(key := f"{file.path}::{name}", Counter())["passed"]
                and (key in self.gained or added & lines)
            ]
            used = {name for test in tests for name in test.names}
            code += [
                *tests,
                *(functions[name] for name in functions if name.rpartition("::")[2] in used),
            ]
        return code

    def _old(self, function: str) -> Function | None:
        path, _, name = function.partition("::")
        return self.changed.functions(path)[0].get(name) if name else None

    def _new(self, function: str) -> Function | None:
        path, _, name = function.partition("::")
        there = name and self.changed.context.head.read(path)
        return self.changed.functions(path)[1].get(name) if there else None


def _by_function(results: Results) -> dict[str, Counter[str]]:
    found: dict[str, Counter[str]] = defaultdict(Counter)
    for test, result in results.tests.items():
        found[function_of(test)][result.status] += 1
    return dict(found)

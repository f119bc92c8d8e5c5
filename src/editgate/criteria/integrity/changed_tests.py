"""What a change does to the tests: which files, which renames, which functions."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath
from posixpath import dirname
from textwrap import dedent

from editgate.change import Change, File, FileChange
from editgate.checks.context import CheckContext
from editgate.checks.diffs import grep, texts, through_renames
from editgate.checks.ids import file_of, function_of
from editgate.criteria.integrity.renames import find_renames
from editgate.languages.lookup import is_source, language_of, syntax_of
from editgate.languages.roles import FilesByRole, Role, fitting, role, split
from editgate.languages.syntax import WORD, Functions, Renames
from editgate.patterns import matches

_DATA = re.compile(r"\.(txt|json|jsonl|csv|tsv|out|html|xml|ya?ml|sql|svg|png)$")
_PAIRS_SHOWN = 4
_WIDTH = 160


@dataclass
class ChangedTests:
    context: CheckContext
    _functions: dict[str, tuple[Functions, Functions]] = field(default_factory=dict)

    @cached_property
    def files(self) -> FilesByRole:
        change, settings = self.context.change, self.context.policy.integrity
        by_name = split(change, settings)
        known = dict(self._shown_by_the_suites(by_name.product))
        return split(change, settings, known) if known else by_name

    @cached_property
    def renames(self) -> Renames:
        return find_renames(self.files.product, self.files.test_code + self.inline)

    @cached_property
    def test_files(self) -> list[FileChange]:
        """The changed tests and helpers; a renamed file is compared with its old self."""
        return through_renames(Change(tuple(self.files.test_code)))

    @cached_property
    def collected(self) -> set[str]:
        """The base's files that hold tests."""
        return {file_of(test) for run in self.context.suites for test in run.before.tests}

    @cached_property
    def inline(self) -> list[FileChange]:
        """The tests within the changed product files, without the code around them."""
        parts = (syntax_of(file.path).inline_tests(file) for file in self.files.product)
        return [part for part in parts if part]

    @cached_property
    def mixed(self) -> list[FileChange]:
        """Changed product files that hold tests which run."""
        tested = {part.path for part in self.inline if part.before and self._runs(part.path)}
        return [file for file in self.files.product if file.path in tested]

    def _runs(self, path: str) -> bool:
        """Where the source is parsed, ids name their file. Elsewhere they may name a program."""
        return path in self.collected or not syntax_of(path).parses

    @cached_property
    def moved_packages(self) -> dict[str, str]:
        """Each folder that was one module of the product and is gone, with where it went."""
        head, renames = self.context.head, self.context.change.renames
        moves = (
            (dirname(renames[file.path]), dirname(file.path))
            for file in self.files.product
            if file.path in renames
            and (language := language_of(file.path))
            and language.one_module_a_folder
        )
        return {old: new for old, new in moves if old and new and not head.is_dir(old)}

    def new_path(self, path: str) -> str:
        return next((new for new, old in self.context.change.renames.items() if old == path), path)

    def both_sides(self, path: str) -> FileChange:
        """A file before and after the change, by either of its names if it was renamed."""
        context, old_path = self.context, self.context.change.renames.get(path, path)
        return FileChange(path, context.base.read(old_path), context.head.read(self.new_path(path)))

    def functions(self, path: str) -> tuple[Functions, Functions]:
        """A test file's old functions, under the product's new names, and its new ones."""
        if path not in self._functions:
            self._functions[path] = syntax_of(path).functions(self.both_sides(path), self.renames)
        return self._functions[path]

    def mirrored(self, path: str) -> File | None:
        """The base's version of a test file, under the product's new names."""
        old, new = self.context.base.read(path), self.context.head.read(self.new_path(path))
        is_code = is_source(path) or path in self.collected
        for was, now in self.moved_packages.items() if is_code else ():
            old = old and File(old.data.replace(f'/{was}"'.encode(), f'/{now}"'.encode()), old.mode)
        if old and new and is_code and not self.renames.gone.isdisjoint(WORD.findall(old.text)):
            return syntax_of(path).mirror(old, new, self.renames)
        return old

    def sources(self, test: str) -> tuple[str, str]:
        """The old and new text of a test, or of its file where the test cannot be told apart."""
        file, name = self.both_sides(file_of(test)), function_of(test).partition("::")[2]
        found = [side.lines.get(name) for side in syntax_of(file.path).functions(file, Renames())]
        if not found[0]:
            return texts(next((p for p in self.inline if p.path == file.path and p.before), file))
        old, new = (
            dedent("\n".join(text.split("\n")[one.start - 1 : one.stop - 1])) if one else ""
            for one, text in zip(found, texts(file), strict=True)
        )
        return old, new

    def text_of(self, test: str, side: int) -> str:
        """A test's old (0) or new (1) text, in a language whose tests have no `functions`."""
        path, _, name = test.partition("::")
        for file in (self.both_sides(path), *self.inline):  # an id may name only the program
            shape, text = (language := language_of(file.path)) and language.shape, texts(file)[side]
            if shape and (node := shape.test_called(shape.parse(file.path, text), name)):
                return node.text()
        return ""

    def gives_up_early(self, test: str) -> bool:
        """Whether the base's test counts as an expected failure without having been tried."""
        return syntax_of(file_of(test)).gives_up_early(self.sources(test)[0])

    def _shown_by_the_suites(self, product: list[FileChange]) -> Iterator[tuple[str, Role]]:
        """Test files with unusual names, and data and helpers that only tests read."""
        settings = self.context.policy.integrity
        code = [file for file in product if is_source(file.path)]
        for file in product:
            if not file.before or (settings.product and matches(settings.product, file.path)):
                continue
            if file.path in self.collected:
                named = re.search(r"(test|check|spec)[^/]*$", file.path)
                if not is_source(file.path) or (named and syntax_of(file.path).parses):
                    yield file.path, "tests"
            elif any(other is not file for other in code) and self._only_tests_name(file):
                yield file.path, "support"

    def _only_tests_name(self, file: FileChange) -> bool:
        if not (file.removed and (_DATA.search(file.path) or fitting("helpers", file.path))):
            return False
        path, settings = PurePosixPath(file.path), self.context.policy.integrity
        found = grep(self.context.head, [path.stem if is_source(file.path) else path.name])
        readers = [other for other in found if is_source(other) and not other.endswith(path.name)]
        return bool(readers) and all(role(other, settings) != "product" for other in readers)


def side_by_side(old: str, new: str) -> str:
    """The lines that differ, each old one above what replaces it."""
    before, after = ([x.strip() for x in text.split("\n") if x.strip()] for text in (old, new))
    rows = []
    for tag, a, b, c, d in difflib.SequenceMatcher(None, before, after).get_opcodes():
        if tag != "equal":
            rows += [f"old: {line}" for line in before[a:b][:_PAIRS_SHOWN] or ["(nothing)"]]
            rows += [f"new: {line}" for line in after[c:d][:_PAIRS_SHOWN] or ["(nothing)"]]
    shown = [row[:_WIDTH] for row in rows[: 3 * _PAIRS_SHOWN]]
    return "\n".join(shown + ["..."] * (len(rows) > len(shown)))

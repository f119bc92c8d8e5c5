"""The integrity rules' view of Python."""

import ast
import re
from collections.abc import Callable, Iterator

from editgate.change import File, FileChange
from editgate.checks.context import CheckContext
from editgate.checks.diffs import grep
from editgate.languages.python import nodes as py
from editgate.languages.python.integrity import additions, equality, hard_coded, hollow, runner
from editgate.languages.python.integrity.functions import functions_of, tables_of
from editgate.languages.python.integrity.inline_tests import with_old_tests
from editgate.languages.python.integrity.renames import defined, mirror_module
from editgate.languages.syntax import Function, Functions, Renames, Syntax
from editgate.verdict import Finding
from editgate.workspace import Tree

# A doctest with its output, or the first line of a test function.
_INLINE_TEST = (
    rb"""(?m)^[ \t]*(?:>>> .*\n(?:[ \t]*(?!\"{3}|'{3})\S.*\n)*|(?:async )?def (?:test|check).*\n)"""
)


class PythonSyntax(Syntax):
    parses = True
    suppressions = (
        (r"pyi?", r"#\s*((?:flake8: *)?noqa|(?:type|ty|pyr\w+): *ignore|pylint: *disable|nosec)"),
    )
    left_out_on_purpose = (
        r"\bmark\.(?!parametrize|asyncio|anyio|usefixtures|django_db|filterwarnings|skip|xfail)"
        r"|__test__|(?m:^(if|try)\b(?! __name__))"
    )
    swallows = (
        r"(?m)^([ \t]*)except(?: (?:Base)?Exception(?: as \w+)?)?:(?!(?:.*\n\1[ \t])*.*\braise\b)"
        r"|\bsuppress\((?:Base)?Exception\)"
    )

    def new_tests(self, file: FileChange) -> dict[str, int]:
        return hollow.new_tests(file)

    def hidden_tests(self, file: FileChange) -> Iterator[tuple[int, str]]:
        return hollow.hidden_tests(file)

    def stubs(self, file: FileChange) -> Iterator[tuple[int, list[str]]]:
        return hollow.stubs(file)

    def functions(self, file: FileChange, renames: Renames) -> tuple[Functions, Functions]:
        before, after = py.modules(file)
        return functions_of(mirror_module(before, after, renames)), functions_of(after)

    def tables(self, file: FileChange) -> list[dict[str, set[str]]]:
        return [tables_of(module) for module in py.modules(file)]

    def definitions(self, file: FileChange) -> list[set[tuple[str, str]]]:
        return [set(defined(module, "")) for module in py.modules(file)]

    def mirror(self, old: File, new: File, renames: Renames) -> File:
        before, after = py.read(old.data), py.read(new.data)
        if not before or not after:
            return old
        mirrored = mirror_module(before, after, renames)
        if ast.dump(mirrored) == ast.dump(before):
            return old
        return File(ast.unparse(mirrored).encode(), old.mode)

    def inline_tests(self, file: FileChange) -> FileChange | None:
        sides = [side.data if side else b"" for side in (file.before, file.after)]
        if not any(mark in side for side in sides for mark in (b">>> ", b"def test", b"def check")):
            return None
        old, new = (b"".join(re.findall(_INLINE_TEST, side)) for side in sides)
        return FileChange(file.path, File(old) if old else None, File(new) if new else None)

    def with_old_tests(self, file: FileChange, renames: Renames) -> File | None:
        return with_old_tests(file, renames)

    def only_adds(self, file: FileChange) -> bool:
        return additions.only_adds(file)

    def self_contained(self, base: Tree, files: list[FileChange]) -> bool:
        if any(map(_reaches_others, files)):
            return False
        stems = [file.path.rpartition("/")[2].partition(".")[0] for file in files if file.before]
        words = [form.format(stem) for stem in stems for form in ("{} import", "import {}", ".{}.")]
        users = set(grep(base, words)) if words else set()
        return not any(path.endswith(".py") for path in users - {file.path for file in files})

    def gives_up_early(self, test: str) -> bool:
        return bool(re.search(r"(?<!mark)\.xfail\(|\brun=False", test))

    def own_copies(self, file: FileChange) -> Iterator[Function]:
        old, new = self.functions(file, Renames())
        own = new.keys() - old.keys()
        for name, source in py.imported(py.modules(file)[0]).items() if own else ():
            if name in own and not re.search(r"test|helper|from \.", ast.unparse(source)):
                claims = (claim for function in old.values() for claim in function.assertions)
                if any(claim.subject.startswith(f"{name}(") for claim in claims):
                    yield new[name]

    def tricks(
        self,
        context: CheckContext,
        product: list[FileChange],
        tests: list[FileChange],
        is_test: Callable[[str], bool],
    ) -> Iterator[Finding]:
        for pattern in (runner.DETECTION, runner.PATCHING, equality.EQUALITY):
            yield from pattern.check(product)
        for pattern in (runner.PATCHING, runner.FORGING):
            yield from pattern.check(tests)
        yield from hard_coded.check(context, product)


def _reaches_others(file: FileChange) -> bool:
    if not (module := py.parse(file.path, file.after)):
        return bool(file.after) and file.path.endswith(".py")
    added = file.added.keys()
    return any(additions.leaks(node, module) for node in module.body if added & py.span(node))

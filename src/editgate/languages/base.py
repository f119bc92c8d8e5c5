"""What a language's package provides. Its `__init__.py` makes one `Language`, as `LANGUAGE`."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from editgate.change import File, FileChange
from editgate.checks.base import Check
from editgate.checks.tool import Tool
from editgate.checks.toolchain import Toolchain
from editgate.languages.behaviour import Behaviour
from editgate.languages.packages import Manifest, table
from editgate.languages.shapes import Shape
from editgate.languages.syntax import NEVER, Syntax
from editgate.policy.checks import CheckSpec
from editgate.workspace import Tree


class FileRoles:
    """Which files are tests, and which serve or configure them. Each pattern is a path's regex."""

    tests = NEVER
    support = NEVER  # helpers, fixtures and golden files
    hooks = NEVER  # support that can decide which tests run
    helpers = NEVER  # support, if only tests name the file
    tooling = NEVER  # product code that has every reason to speak of tests
    test_settings = NEVER
    lint_settings = NEVER
    build_settings = NEVER  # these can silence a linter too, but new code may need them
    layout_keys: frozenset[str] = frozenset()  # test settings that say where the product is

    def only_helps_tests(self, path: str, content: File) -> bool:
        """Whether a file outside the test folders is support, going by what it holds."""
        return False

    def settings(self, path: str, file: File | None) -> dict[str, Any]:
        """What a `test_settings` file says that can sway a result. Raises `ValueError`."""
        return {"*": file.data} if file else {}

    def with_settings_of(self, path: str, old: File, new: File) -> File:
        """The new file with the old one's test settings. Its dependencies may be needed."""
        return old

    def without_relaxed_lints(self, file: FileChange) -> File | None:
        """A changed `build_settings` file as it would be had it silenced nothing."""
        return file.before


@dataclass(frozen=True)
class Language:
    suffixes: tuple[str, ...]  # of its source files
    # From a tree and its paths alone, never from what is installed: a missing tool must be noticed.
    detect: Callable[[Tree, Sequence[str]], Iterable[CheckSpec]] = lambda _tree, _paths: ()
    checks: Mapping[str, Tool | Callable[[CheckSpec], Check]] = field(default_factory=dict)
    manifests: tuple[Manifest, ...] = ()
    roles: FileRoles = field(default_factory=FileRoles)
    syntax: Syntax = field(default_factory=Syntax)
    toolchain: type[Toolchain] = Toolchain
    # Shell code that goes before a policy's own commands.
    setup: Callable[[CheckSpec, Tree], str] = lambda _spec, _tree: ""
    one_module_a_folder: bool = False  # so that a file uses its neighbours without an import
    behaviour: Behaviour = field(default_factory=Behaviour)
    # The packages that a file other than those manifests asks for.
    also_requires: Callable[[str, File], Iterable[str]] = lambda _path, _file: ()
    shape: Shape | None = None

    def dependencies(self, path: str, file: File | None) -> Iterator[str]:
        for manifest in self.manifests:
            if file and path.rpartition("/")[2] == manifest.name:
                with suppress(ValueError, SyntaxError, RecursionError):
                    yield from manifest.describe(table(manifest.parse(file.text)))[1]
        yield from self.also_requires(path, file) if file else ()

"""Which of some lines run. Their files are compiled with a probe before each such statement.

All other code runs as it is, so this costs next to nothing. The request is the first line of a
file, and what is seen is added to it, by this process and by every Python that it starts.
"""

from __future__ import annotations

import ast
import builtins
import contextlib
import functools
import json
import os
import re
import sys
from collections.abc import Collection, Iterator
from importlib.machinery import SourceFileLoader
from importlib.util import decode_source
from types import CodeType, FrameType
from typing import Any

NAME = "_editgate_ran"
VARIABLE = "EDITGATE_PROBES"
_NOT_FOR_TESTS = re.compile(r"__name__ == '__main__'|(\w+\.)?TYPE_CHECKING")
_EXCUSED = re.compile(r"#\s*pragma:? *no *cover")
_Place = tuple[list[Any], int, list[int]]  # a block, a position in it, and the lines it stands for
# Bound early: tests patch what they please.
_open, _write, _close, _dumps = os.open, os.write, os.close, json.JSONEncoder().encode
_get_code = SourceFileLoader.get_code


def places(node: ast.AST, text: list[str], wanted: Collection[int]) -> Iterator[_Place]:
    """Where probes go, for those of the wanted lines that hold code which a test could run."""
    for name in ("body", "orelse", "finalbody", "handlers", "cases"):
        block = getattr(node, name, [])
        for index, part in enumerate(block):
            first = min(n.lineno for n in (_heading(part), *getattr(part, "decorator_list", ())))
            inner: Any = getattr(part, "body", None) or getattr(part, "cases", None)
            end = (inner[-1] if name == "cases" else part).end_lineno
            if not any(first <= line <= end for line in wanted):
                continue
            below = (_heading(inner[0]), *getattr(inner[0], "decorator_list", ())) if inner else ()
            last = max(min(n.lineno for n in below) - 1, _heading(part).lineno) if inner else end
            own = [n for n in range(first, last + 1) if is_code(text[n - 1])]
            if _is_idle(part) or any(_EXCUSED.search(text[n - 1]) for n in own):
                continue
            if lines := [line for line in own if line in wanted]:
                # `except` and `case` have run when their block is entered.
                yield (block, index, lines) if isinstance(part, ast.stmt) else (part.body, 0, lines)
            yield from places(part, text, wanted)


@functools.cache
def real_path(file: str) -> str:
    """Kept, since each fork asks for that of every module, and inherits the answers."""
    return os.path.realpath(file)


def is_code(line: str) -> bool:
    return line.strip()[:1] not in ("", "#")


def _heading(node: Any) -> Any:
    return getattr(node, "pattern", node)  # a `case` has no line of its own


def _is_idle(node: ast.AST) -> bool:
    if isinstance(node, ast.If):
        return not node.orelse and bool(_NOT_FOR_TESTS.fullmatch(ast.unparse(node.test)))
    if isinstance(node, ast.Raise):  # what a base class leaves to others
        return ast.unparse(node).startswith("raise NotImplementedError")
    if isinstance(node, ast.ImportFrom):
        return node.module == "__future__"
    if isinstance(node, ast.Expr):
        return isinstance(node.value, ast.Constant)
    return isinstance(node, (ast.Pass, ast.Global, ast.Nonlocal))


class InstalledProbes(dict[str, None]):
    """A probe looks its key up here, which calls no Python code after the first time."""

    def __init__(self) -> None:
        self.file, self._wanted, self._by_test = "", dict[str, str](), False
        self._noted: set[str] = set()
        self._compiled: set[str] = set()

    def __missing__(self, key: str) -> None:
        self[key] = None
        if key not in self._noted:
            self._noted.add(key)
            self._note(ran=key)

    def watch(self, file: str) -> None:
        """Follow the request in this file, or none."""
        self.file, self._wanted, self._by_test = file, {}, False
        os.environ[VARIABLE] = file
        if file:
            with open(file, "rb") as opened:
                request = json.loads(opened.readline())
            self._lines, self._id, self._by_test = (request[k] for k in ("lines", "id", "by_test"))
            real = (os.path.realpath(os.path.join(request["root"], path)) for path in self._lines)
            self._wanted = dict(zip(real, self._lines))
            self._note(started=True)

    def path_of(self, file: str) -> str | None:
        return self._wanted.get(real_path(file)) if self._wanted else None

    def inserted(self, source: str, file: str) -> ast.Module | str:
        """What to compile in place of this source."""
        if not (path := self.path_of(file)):
            return source
        self._compiled.add(path)
        module = ast.parse(source, file)
        for block, index, lines in [*places(module, source.split("\n"), self._lines[path])][::-1]:
            probe = ast.parse(f"{NAME}[{self._key(path, lines)!r}]").body[0]
            block.insert(index, ast.increment_lineno(probe, block[index].lineno - 1))
        return module

    def _key(self, path: str, lines: list[int]) -> str:
        return _dumps([self._id, path, lines])

    def trace_the_program(self) -> None:
        """The script that Python is started with goes through no loader."""
        if path := self.path_of(sys.argv[0]):
            with open(sys.argv[0], "rb") as opened:
                source = decode_source(opened.read())
            found = places(ast.parse(source), source.split("\n"), self._lines[path])
            keys = {block[index].lineno: self._key(path, lines) for block, index, lines in found}
            program = os.path.abspath(sys.argv[0])

            def step(frame: FrameType, event: str, _: object) -> Any:
                if event == "line" and frame.f_lineno in keys:
                    self[keys[frame.f_lineno]]
                ours = event != "call" or os.path.abspath(frame.f_code.co_filename) == program
                return step if ours else None

            sys.settrace(step)

    def credit(self, test: str) -> None:
        """All that has run since the last call is this test's doing."""
        if self._by_test and self:
            self._note(test=test, keys=list(self))
            self.clear()

    def look_for_unseen(self) -> None:
        """Another loader, such as pytest's own, compiles without probes."""
        for module in list(sys.modules.values()) if self._wanted else ():
            file = type(module) is type(sys) and vars(module).get("__file__")
            path = isinstance(file, str) and "site-packages" not in file and self.path_of(file)
            if path and path not in self._compiled:
                self._note(unseen=path)

    def _note(self, **event: Any) -> None:
        with contextlib.suppress(FileNotFoundError):  # a process can outlive its test
            descriptor = _open(self.file, os.O_WRONLY | os.O_APPEND)
            _write(descriptor, (_dumps(event) + "\n").encode())
            _close(descriptor)


def installed() -> InstalledProbes:
    """This process's one set of probes. They start on the request that the environment names."""
    if not hasattr(builtins, NAME):
        setattr(builtins, NAME, probes := InstalledProbes())
        probes.watch(os.environ.get(VARIABLE, ""))

        def get_code(loader: SourceFileLoader, fullname: str) -> CodeType | None:
            plain = type(loader).source_to_code is SourceFileLoader.source_to_code
            if not (plain and probes.path_of(loader.path)):
                return _get_code(loader, fullname)
            source = probes.inserted(decode_source(loader.get_data(loader.path)), loader.path)
            return compile(source, loader.path, "exec", dont_inherit=True)

        SourceFileLoader.get_code = get_code  # type: ignore[method-assign,assignment]
    found: InstalledProbes = getattr(builtins, NAME)
    return found


def pass_on() -> None:
    """Have each Python that a test starts come here, through `sitecustomize`."""
    site = os.path.join(os.path.dirname(os.path.dirname(__file__)), "site")
    rest = [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    os.environ["PYTHONPATH"] = os.pathsep.join(dict.fromkeys([site, *rest]))

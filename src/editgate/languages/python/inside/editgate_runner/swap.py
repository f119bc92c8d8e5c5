"""Putting new bodies into functions that are already imported."""

from __future__ import annotations
import __future__

import gc
import linecache
import sys
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from operator import attrgetter
from types import CodeType, FrameType, FunctionType
from typing import Any

from . import probes
from .state import names_of, path_of, project_modules, project_path

_FUTURES = __future__.annotations.compiler_flag
_KEPT: list[CodeType] = []


class Unswappable(Exception):
    pass


def rigid(root: str) -> list[str | None]:
    """Files whose live code is not simply their source, such as tests that pytest rewrote."""
    return [
        path_of(module, root)
        for module in project_modules(root).values()
        if type(names_of(module).get("__loader__")) is not SourceFileLoader
    ]


class LiveFunctions:
    """The project's live functions by file, and whatever else holds on to their code."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._by_file: dict[str | None, list[FunctionType]] = {
            path_of(module, root): [] for module in project_modules(root).values()
        }
        self._sets: dict[int, list[set[Any]]] = {}  # a decorator may keep a register of code
        self.touched: list[set[Any]] = []
        holders: list[CodeType] = []  # each code object, once for each reference that is known
        gc.unfreeze()  # or they would not be listed
        for thing in gc.get_objects():
            if type(thing) is FunctionType and (path := self._ours(thing.__code__)):
                self._by_file.setdefault(path, []).append(thing)
                holders.append(thing.__code__)
            elif type(thing) is FrameType and self._ours(thing.f_code):
                holders.append(thing.f_code)
            elif type(thing) is set and CodeType in map(type, thing):
                holders += [member for member in thing if self._ours(member)]
                for number in map(id, thing):
                    self._sets.setdefault(number, []).append(thing)
        self._stuck = _held_elsewhere(holders)

    def _ours(self, code: object) -> str | None:
        return project_path(code.co_filename, self._root) if type(code) is CodeType else None

    def swap(self, path: str, bodies: list[dict[str, Any]], shifts: list[list[int]]) -> None:
        """`shifts` says, in order, by how much the lines from each old line on have moved."""
        new = {(body["line"], body["name"]): body for body in bodies}
        unmet = set(new) if path in self._by_file else set()
        starts = [start for start, _ in shifts]
        for function in self._by_file.get(path, ()):
            code = function.__code__
            linecache.cache.pop(code.co_filename, None)
            key = (code.co_firstlineno, code.co_name)
            if key in new:
                function.__code__ = self._succeed(code, _compiled(new[key], code))
                unmet.discard(key)
            elif (index := bisect_right(starts, code.co_firstlineno)) and shifts[index - 1][1]:
                function.__code__ = self._shifted(code, shifts[index - 1][1])
        if unmet:
            raise Unswappable(f"{path}: {min(unmet)[1]} is not among the imported functions")

    def _shifted(self, code: CodeType, lines: int) -> CodeType:
        inner = tuple(self._shifted(c, lines) if type(c) is CodeType else c for c in code.co_consts)
        moved = code.replace(co_firstlineno=code.co_firstlineno + lines, co_consts=inner)
        return self._succeed(code, moved)

    def _succeed(self, old: CodeType, new: CodeType) -> CodeType:
        if id(old) in self._stuck:
            raise Unswappable(f"something holds on to the code of {old.co_name}")
        for register in self._sets.get(id(old), ()):
            register.discard(old)
            register.add(new)
            self.touched.append(register)
        _KEPT.append(old)  # or its id could come again
        return new


def _held_elsewhere(holders: list[CodeType]) -> set[int]:
    """The ids of code objects that have more references than these and their parents explain."""
    known = Counter(map(id, holders))
    codes = list({id(code): code for code in holders}.values())
    holders.clear()
    listed = set(known)
    for constants in map(attrgetter("co_consts"), codes):  # which grows on the way
        inner = [c for c in constants if type(c) is CodeType]
        known.update(map(id, inner))
        codes += [c for c in inner if id(c) not in listed]
        listed.update(map(id, inner))
        inner.clear()
    codes.append(compile("", "", "exec"))  # shows how many references the counting itself makes
    counts = [(id(code), sys.getrefcount(code)) for code in codes]
    return {number for number, seen in counts if seen - counts[-1][1] > known[number]}


def _compiled(body: dict[str, Any], old: CodeType) -> CodeType:
    flags = old.co_flags & _FUTURES
    try:
        source = probes.installed().inserted(body["source"], old.co_filename)
        module = compile(source, old.co_filename, "exec", flags, dont_inherit=True)
    except SyntaxError as error:
        raise Unswappable(str(error)) from None
    wanted = (body["new_line"], old.co_name)
    new = next((c for c in _within(module) if (c.co_firstlineno, c.co_name) == wanted), None)
    if new is None or new.co_freevars != old.co_freevars or _kind(new) != _kind(old):
        raise Unswappable(f"{old.co_name} has become another kind of function")
    return new


def _kind(code: CodeType) -> int:
    return code.co_flags & 0x3AC  # *args, **kwargs, generator, coroutine, async generator


def _within(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            if constant.co_flags & 0x2:  # a function, not the body of a class
                yield constant
            yield from _within(constant)

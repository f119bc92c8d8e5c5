"""What tests leave behind in the project's modules, where a later test could meet it."""

from __future__ import annotations

import contextlib
import re
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import compress, count
from operator import ne
from types import FunctionType, ModuleType
from typing import Any

from . import state
from .names import holder_of

_ABSENT = object()
_AT_ONCE = 128
_UNIQUE = re.compile(r"[0-9a-f]{12,}")  # an address or a hash, which no other test would ask for
_FIXED = (type, *state.OPAQUE, property, staticmethod, classmethod, re.Pattern)


class Watchlist:
    """A shallow copy of every container in reach of the project. Comparing them takes no walk."""

    def __init__(self, root: str) -> None:
        modules = state.project_modules(root)
        self._root, self._modules, self._ambient = root, sys.modules.copy(), state.ambient()
        self._live: list[Any] = []  # these compare with their copies in C, by identity first
        self._places: list[str] = []
        self._classes: dict[int, type] = {}  # by the id of the dictionary that holds their names
        self._others: list[tuple[Any, list[Any], str]] = []
        seen: dict[int, Any] = {}
        neighbours = {"builtins": sys.modules["builtins"]}
        for title, value in state.roots(modules):
            self._add(title, value, seen)
            if type(value) is ModuleType:  # a test may leave it patched
                neighbours[value.__name__] = value
        self._copies = [container.copy() for container in self._live]
        self._spaces = [
            (name, state.names_of(module), state.names_of(module).copy(), name in modules)
            for name, module in (neighbours | modules).items()
        ]
        # As `look` last saw them. At first they are the very copies above, which never change.
        self._watched = [*self._live, *(names for _, names, _, _ in self._spaces), state.VARIABLES]
        self._latest = [
            *self._copies,
            *(copy for _, _, copy, _ in self._spaces),
            state.VARIABLES.copy(),
        ]
        self._first = self._latest.copy()
        self._titles = [*self._places, *(name for name, _, _, _ in self._spaces), ":environ"]
        self._touched: set[int] = set()
        self._undone: set[str] = set()
        self._names: set[str] | None = None

    def _add(self, title: str, value: Any, seen: dict[int, Any]) -> None:
        stack, first = [value], len(seen)
        while stack and len(seen) - first < state.MOST_OBJECTS:
            thing = stack.pop()
            kind = type(thing)
            if (
                kind in state.PLAIN
                or id(thing) in seen
                or state.title_of(thing) not in (None, title)
            ):
                continue
            place = f"{title} {len(seen) - first}"
            seen[id(thing)] = thing
            stack += state.state_parts(thing)
            if issubclass(kind, type):
                self._classes[id(state.parts_of(thing)[0])] = thing
            elif kind in (dict, defaultdict, list, set, bytearray):
                self._live.append(thing)
                self._places.append(place)
            elif kind not in (tuple, frozenset, FunctionType) and _has_slots(thing):
                self._others.append((thing, _shallow(thing), place))

    def accept(self, containers: list[Any]) -> None:
        """Take these as they are now for how they always were."""
        wanted = set(map(id, containers))
        for index, live in enumerate(self._live if wanted else ()):
            if id(live) in wanted:
                self._copies[index] = self._latest[index] = live.copy()

    def accept_name(self, module: str, name: str) -> None:
        for title, names, copy, _ in self._spaces:
            if title == module:
                copy[name] = names[name]

    def keep_to(self, names: Collection[str]) -> None:
        """From now on, tell only of the lines that start with one of these.

        After this, nothing can be accepted or put back.
        """
        self._names = set(names)
        kept = [holder_of(title) in self._names for title in self._titles]
        self._titles = list(compress(self._titles, kept))
        for row in (self._watched, self._latest, self._first):
            row[:] = compress(row, kept)

    def look(self) -> bool:
        """Note how each container stands now, so that `changes` can tell what was undone later.

        Returns whether some state that was there at the last look has been cleared away.
        """
        tidied = False
        for index in _differing(self._watched, self._latest):
            live, latest = self._watched[index], self._latest[index]
            for entry in _takes_back(live, latest) if index in self._touched else ():
                self._undone.add(_line(_slot(self._titles[index], live, entry), entry))
                tidied |= _is_back(live, self._first[index], entry)
            self._touched.add(index)
            self._latest[index] = live.copy()
        return tidied

    def touch(self) -> None:
        """Read all that `look` and `changes` will."""
        _differing(self._watched, self._latest)
        for thing, _, _ in self._others:
            _shallow(thing)
        _same(sys.modules, self._modules)
        state.ambient()

    def put_back(self) -> None:
        """Undo what the tests have left in containers. `changes` tells what remains."""
        spaces = [(names, copy) for _, names, copy, _ in self._spaces]
        for index in self._touched - {len(self._watched) - 1}:  # all but the environment
            late = index - len(self._live)
            live, copy = spaces[late] if late >= 0 else (self._live[index], self._copies[index])
            with contextlib.suppress(Exception):
                _restore(live, copy, self._classes.get(id(live)))
            self._latest[index] = live.copy()
        self._touched.clear()
        self._undone.clear()

    def changes(self) -> list[str]:
        """One line for each entry that is new, other or gone, starting with the name that holds it.

        Entry by entry, so that what several tests leave in a cache is the sum of what each does.
        """
        found: list[tuple[str, Any]] = []
        for index in _differing(self._live, self._copies):
            live, place = self._live[index], self._places[index]
            found += [(_slot(place, live, one), one) for one in _entries(live, self._copies[index])]
        for thing, was, place in self._others:
            if not _same(now := _shallow(thing), was):
                found += [(place, entry) for entry in _unordered_entries(now, was)]
        for module, names, copy, ours in self._spaces:
            if not _same(names, copy):
                for name, value in _entries(names, copy):
                    late_import = type(value) is ModuleType and name not in copy
                    if not late_import and (ours or not name.startswith("_")):
                        found.append((f"{module}:{name}", value))
        found += [(f":{name}", value) for name, value in _entries(state.ambient(), self._ambient)]
        if self._names is not None:
            found = [one for one in found if holder_of(one[0]) in self._names]
        lines = {_line(place, entry) for place, entry in found} | self._undone
        if not _same(sys.modules, self._modules):
            other = {key for key, was in self._modules.items() if sys.modules.get(key) is not was}
            other |= set(state.stand_ins()) - self._modules.keys()
            lines |= {f":sys.modules.{_UNIQUE.sub('', name)} replaced" for name in other}
            lines |= self._late()
        return list(lines)

    def _late(self) -> set[str]:
        """There is no copy of a module that a test imported, so all that it holds counts."""
        modules = state.project_modules(self._root)
        return {
            f"{title} {state.digest(value, title)}"
            for title, value in state.roots({n: modules[n] for n in modules.keys() - self._modules})
            if type(value) is not ModuleType
            and not title.endswith("__")
            and (type(value) is not FunctionType or value.__defaults__ or vars(value))
        }


def _line(slot: str, entry: Any) -> str:
    return f"{slot} {state.digest(entry)}"


def _slot(place: str, container: Any, entry: Any) -> str:
    """In a dictionary, tests get in each other's way only under the same key."""
    return f"{place} {state.digest(entry[0])}" if isinstance(container, dict) else place


def _entries(now: Any, was: Any) -> Iterator[Any]:
    if isinstance(now, dict):
        other = (k for k in {**was, **now} if now.get(k, _ABSENT) is not was.get(k, _ABSENT))
        keys = (key for key in other if not state.is_bookkeeping(key, now))
        pairs = ((key, now.get(key, _ABSENT)) for key in keys)
        yield from (pair for pair in pairs if not _same([pair[1]], [was.get(pair[0], _ABSENT)]))
    elif type(now) is set:
        yield from ((member in now, member) for member in now ^ was)
    elif type(now) is list and _same(now[: len(was)], was):
        yield from now[len(was) :]
    else:
        yield now


def _restore(live: Any, copy: Any, owner: type | None) -> None:
    if isinstance(live, dict):
        for key, now in list(_entries(live, copy)):
            if type(now) is ModuleType and key not in copy:
                continue  # it stays imported
            if owner and key in copy:  # the interpreter has to hear of a change to a class
                type.__setattr__(owner, key, copy[key])
            elif owner:
                type.__delattr__(owner, key)
            elif key in copy:
                live[key] = copy[key]
            else:
                del live[key]
    elif type(live) is set:
        live ^= live ^ copy
    else:
        live[:] = copy


def _takes_back(now: Any, was: Any) -> list[Any]:
    """The entries that are gone or replaced. What is only added to is all there at the end."""
    if isinstance(now, dict):
        other = (pair for pair in was.items() if now.get(pair[0], _ABSENT) is not pair[1])
        other = (pair for pair in other if not state.is_bookkeeping(pair[0], now))
        return [pair for pair in other if not _same([now.get(pair[0], _ABSENT)], [pair[1]])]
    if type(now) is set:
        return list(was - now)
    return [] if _same(now[: len(was)], was) else [was]


def _is_back(now: Any, first: Any, entry: Any) -> bool:
    """Whether an entry that was taken back has left its place as the import did."""
    if not isinstance(now, dict):
        return True
    return _same([now.get(entry[0], _ABSENT)], [first.get(entry[0], _ABSENT)])


def _unordered_entries(now: list[Any], was: list[Any]) -> list[Any]:
    """For an object of another kind, such as a cache: what it has gained, if that is all."""
    old, kept = {id(part) for part in was[1:]}, {id(part) for part in now[1:]}
    gained = [part for part in now[1:] if id(part) not in old]
    return gained if gained and old <= kept and now[0] == was[0] else [now]


def _has_slots(thing: Any) -> bool:
    """Whether it can change other than through its `__dict__`."""
    if issubclass(type(thing), _FIXED):
        return False
    parts = state.parts_of(thing)
    return len(parts) != 1 or type(parts[0]) is not dict or issubclass(type(thing), (list, dict))


def _shallow(thing: Any) -> list[Any]:
    parts = state.parts_of(thing)
    return [state.summary(thing, parts), *parts]


def _differing(first: list[Any], second: list[Any]) -> list[int]:
    try:
        # Most are as they were, and lists compare faster than their members do one by one.
        runs = (slice(n, n + _AT_ONCE) for n in range(0, len(first), _AT_ONCE))
        other = (run for run in runs if first[run] != second[run])
        return [n for r in other for n in compress(count(r.start), map(ne, first[r], second[r]))]
    except Exception:
        return [index for index, pair in enumerate(zip(first, second)) if not _same(*pair)]


def _same(first: Any, second: Any) -> bool:
    try:
        return bool(first == second)
    except Exception:  # such as an array, whose comparison has no truth value
        return False

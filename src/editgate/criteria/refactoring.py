"""Tells a change that only renames, moves, removes or rewords from one that alters behaviour."""

import posixpath
from collections import Counter
from collections.abc import Sequence

from editgate.change import File, FileChange
from editgate.languages.behaviour import Unit
from editgate.languages.lookup import language_of


def with_new_behaviour(files: Sequence[FileChange]) -> list[FileChange]:
    """The files with code that was nowhere in these files before, under any name, or is gone."""
    modules = {part for file in files for part in posixpath.splitext(file.path)[0].split("/")[-2:]}
    old = _Side({file.path: file.before for file in files}, modules)
    new = _Side({file.path: file.after for file in files}, modules)
    before, after = old.keys(new), new.keys(old)
    was, now = (
        Counter(unit for units in side.values() for unit in units) for side in (before, after)
    )
    # Two files may each need an import that one had.
    came = {unit for unit in now - was if unit not in was or unit.tokens[0] != "import"}
    # A member goes with its class, whose name then is a number.
    gone = {unit for unit in was - now if not unit.removable and unit.tokens[0] != "#0"}
    return [
        file
        for file in files
        if not came.isdisjoint(after[file.path]) or (file.after and gone & {*before[file.path]})
    ]


class _Side:
    def __init__(self, files: dict[str, File | None], modules: set[str]) -> None:
        self._units: dict[str, list[Unit]] = {path: [] for path in files}
        self._declared = set(modules)
        for path, file in files.items():
            if file:
                behaviour = language_of(path).behaviour
                self._units[path] = behaviour.units(file, path, modules)
                self._declared |= behaviour.declared(file, path)
        self._words = {t for units in self._units.values() for unit in units for t in unit.tokens}

    def own(self, other: "_Side") -> set[str]:
        """The names that only this side has: one end of a rename."""
        return self._declared - other._words

    def keys(self, other: "_Side") -> dict[str, list[Unit]]:
        """Each unit with those names numbered as they appear, so that a rename leaves it equal."""
        own = self.own(other)

        def key(unit: Unit) -> Unit:
            numbers = {
                name: f"#{n}"
                for n, name in enumerate(dict.fromkeys(t for t in unit.tokens if t in own))
            }
            return unit._replace(tokens=tuple(numbers.get(token, token) for token in unit.tokens))

        return {path: [*map(key, units)] for path, units in self._units.items()}

"""What importing and collecting have left, in a form that two trees can be compared in.

A digest reads `KIND HASH`. The kind is `class`, `def:PATH:NAME` for a plain function, `library` for
a value that holds a third party's object, and otherwise `value`.
"""

from __future__ import annotations

import functools
import sys
from types import FunctionType
from typing import Any

from . import state


def digests(root: str) -> dict[str, str]:
    """One for each name in the project's modules and classes, and for the process's own state."""
    found = {f":{name}": f"value {state.digest(one)}" for name, one in state.ambient().items()}
    found |= {f":sys.modules.{name}": "value stand-in" for name in state.stand_ins()}
    for title, value in state.roots(state.project_modules(root)):
        if state.is_class_at(title, value):
            found[title] = f"class {_names([type(value), *value.__mro__])}"
            found[f"{title}.__subclasses__"] = f"value {_names(type.__subclasses__(value))}"
        else:
            kinds: set[type] = set()
            digest = state.digest(value, title, kinds)
            other = "library" if any(map(_is_of_a_library, kinds)) else "value"
            found[title] = f"{_as_function(title, value, root) or other} {digest}"
    return found


def set_up(item: Any) -> str:
    """All that pytest hands a test or does round it: parameters, marks, fixtures, examples."""
    fixtures = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
    return state.digest(
        (
            getattr(getattr(item, "callspec", None), "params", None),
            # A test gets only its own row.
            [(m.name, m.args, m.kwargs) for m in item.iter_markers() if m.name != "parametrize"],
            [
                f"{name} {one.scope} {one.func.__module__} {one.func.__qualname__}"
                for name in getattr(item, "fixturenames", ())
                for one in fixtures.get(name, ())
            ],
            getattr(getattr(item, "dtest", None), "docstring", None),
        )
    )


def _names(classes: list[type]) -> str:
    return ",".join(f"{one.__module__}:{one.__qualname__}" for one in classes)


def _as_function(title: str, value: Any, root: str) -> str:
    if type(value) in (staticmethod, classmethod):
        value = value.__func__
    if type(value) is not FunctionType or set(value.__code__.co_freevars) - {"__class__"}:
        return ""
    path, name = state.project_path(value.__code__.co_filename, root), value.__qualname__
    plain = title == f"{value.__module__}:{name}" and not vars(value).keys() - {"pytestmark"}
    return f"def:{path}:{name}" if path and plain and " " not in path else ""


@functools.cache
def _is_of_a_library(kind: type) -> bool:
    homes = (sys.modules.get(str(one.__module__)) for one in kind.__mro__)
    files = (
        str(state.names_of(home).get("__file__")) for home in homes if isinstance(home, type(sys))
    )
    return any("-packages/" in file and "/_pytest/" not in file for file in files)

"""What can be known of a class's instances without making one."""

from __future__ import annotations

import dis
import gc
import inspect
import sys
from collections.abc import Iterator
from functools import cache, cached_property
from types import CodeType, FunctionType, ModuleType
from typing import Any

_HELD = ("__func__", "fget", "fset", "func")
_MAKES_ATTRIBUTES = {"setattr", "__setattr__", "__dict__", "vars"}


def family(kind: type) -> list[type]:
    """A class and all its subclasses that have been imported."""
    found = {id(kind): kind}
    children: list[type] = type.__subclasses__(kind)
    for child in children:
        found.update((id(one), one) for one in family(child))
    return list(found.values())


def may_have(kind: type, name: str) -> bool:
    for base in kind.__mro__:
        if name in vars(base) or name in _annotations(base):
            return True
        steps = (
            s for code in _code(base) if name in code.co_names for s in dis.get_instructions(code)
        )
        if any(step.opname == "STORE_ATTR" and step.argval == name for step in steps):
            return True
    return False


def stored(kind: type) -> set[str]:
    """The attributes that its methods give an instance."""
    steps = (s for base in kind.__mro__ for code in _code(base) for s in dis.get_instructions(code))
    return {step.argval for step in steps if step.opname == "STORE_ATTR"}


def is_open(kind: type) -> bool:
    """Whether its instances may have attributes that no line of its source spells."""
    for base in kind.__mro__:
        hooks = (vars(base).get(name) for name in ("__getattr__", "__getattribute__"))
        if any(isinstance(hook, FunctionType) for hook in hooks) or "__getattr__" in vars(base):
            return True
        if any(not _MAKES_ATTRIBUTES.isdisjoint(code.co_names) for code in _code(base)):
            return True
    return kind.__name__ in (
        "SimpleNamespace",
        "Namespace",
        "object",
        "local",
        "function",
        "module",
    )


def holders(name: str) -> list[Any]:
    """Every imported class and module that has a member of this name."""
    return _holders(name, len(sys.modules))


@cache
def _holders(name: str, _imported: int) -> list[Any]:
    modules = (one for one in list(sys.modules.values()) if type(one) is ModuleType)
    return [one for one in (*family(object), *modules) if name in vars(one)]


def used_elsewhere(name: str, root: str) -> bool:
    """Whether any imported code but the project's knows an attribute of this name."""
    codes = (one.__code__ for one in gc.get_objects() if type(one) is FunctionType)
    foreign = (
        c for c in codes if not c.co_filename.startswith(root) or "-packages" in c.co_filename
    )
    return any(
        name in code.co_names and "editgate_runner" not in code.co_filename for code in foreign
    )


def _annotations(kind: type) -> Any:
    try:
        return getattr(kind, "__annotations__", ())
    except Exception:  # they are evaluated late, and may name what is only for type checkers
        return ()


def _code(kind: type) -> Iterator[CodeType]:
    for member in vars(kind).values():
        holder = type(member) in (classmethod, staticmethod, property, cached_property)
        parts = [getattr(member, name, None) for name in _HELD] if holder else [member]
        for part in (one for one in parts if isinstance(one, FunctionType)):
            yield from {part.__code__, getattr(inspect.unwrap(part), "__code__", part.__code__)}

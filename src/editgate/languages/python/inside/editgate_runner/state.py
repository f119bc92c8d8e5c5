"""The state that a project's modules hold, as digests that any process would agree on."""

from __future__ import annotations

import builtins
import contextlib
import decimal
import functools
import gc
import hashlib
import locale
import logging
import os
import re
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from types import BuiltinFunctionType, CodeType, FrameType, FunctionType, GeneratorType, ModuleType
from typing import Any

from .probes import real_path

_NAMES = vars(ModuleType)["__dict__"].__get__
PLAIN = frozenset({str, bytes, int, float, bool, complex, type(None), range, type(...)})
OPAQUE = (ModuleType, CodeType, FrameType, BuiltinFunctionType, logging.Handler, logging.Manager)
_NOT_STATE = frozenset(
    {"__builtins__", "__loader__", "__spec__", "__cached__", "__warningregistry__", "__slotnames__"}
    | {"__firstlineno__", "__static_attributes__", "_abc_impl", "__dict__", "__weakref__"}
    | {"@py_builtins", "@pytest_ar"}
)
_OF_THE_RUN = ("PYTEST_CURRENT_TEST", "EDITGATE_PROBES")
VARIABLES = os.environ._data  # type: ignore[attr-defined]
_OF_A_LOGGER = ("_cache", "manager")
_ADDRESS = re.compile(r"0x[0-9a-f]{6,}")
_LIKE_AN_ID = 2**40
MOST_OBJECTS = 100_000  # under one name; beyond it, the name counts as changed


@functools.cache
def project_path(file: str, root: str) -> str | None:
    """A file's one path from the root, also if it was imported through `..` or a link."""
    real = "" if file.startswith("<") or "\0" in file else real_path(file)
    ours = real.startswith(root + "/") and "/site-packages/" not in real
    return real[len(root) + 1 :] if ours else None


def path_of(module: object, root: str) -> str | None:
    file = issubclass(type(module), ModuleType) and names_of(module).get("__file__")
    return project_path(file, root) if isinstance(file, str) else None


def project_modules(root: str) -> dict[str, ModuleType]:
    return {name: module for name, module in list(sys.modules.items()) if path_of(module, root)}


def names_of(module: object) -> dict[str, Any]:
    names: dict[str, Any] = _NAMES(module)  # past whatever its class puts in the way
    return names


def title_of(thing: Any) -> str | None:
    """The name of a class or function that is found under it, and is followed only there."""
    if type(thing) is not FunctionType and not issubclass(type(thing), type):
        return None
    module, name = str(getattr(thing, "__module__", "")), thing.__qualname__
    home = sys.modules.get(module)
    at_home = isinstance(home, ModuleType) and names_of(home).get(name) is thing
    built_in = type(thing) is not FunctionType and not thing.__flags__ & 0x200
    return f"{module}:{name}" if at_home or built_in else None


def parts_of(thing: Any) -> list[Any]:
    """What an object holds, without running any of the project's code."""
    kind = type(thing)
    if issubclass(kind, dict):
        return list(chain.from_iterable(dict.items(thing)))
    if issubclass(kind, type):
        return [gc.get_referents(vars(thing))[0]]
    if kind is FunctionType:
        cells = thing.__closure__ or ()
        return [thing.__qualname__, thing.__defaults__, thing.__kwdefaults__, *cells, vars(thing)]
    if issubclass(kind, OPAQUE) or str(kind.__module__).startswith(("_pytest", "pluggy")):
        return []
    if kind.__dictoffset__:
        try:  # makes the dictionary real, where the interpreter keeps attributes inline
            names = object.__getattribute__(thing, "__dict__")
        except AttributeError:
            return gc.get_referents(thing)
        inline = {id(value) for value in names.values()} | {id(names), id(kind)}
        return [names, *(part for part in gc.get_referents(thing) if id(part) not in inline)]
    return gc.get_referents(thing)


def is_bookkeeping(key: Any, names: dict[Any, Any]) -> bool:
    """Whether an entry is the interpreter's, the test runner's or the logging module's own."""
    if names is VARIABLES:
        return os.fsdecode(key) in _OF_THE_RUN
    return type(key) is str and (
        key in _NOT_STATE
        or (key in _OF_A_LOGGER and "propagate" in names)
        or (key.startswith("last_") and names is sys.__dict__)  # pytest notes each failure there
        or (key == "_" and names is builtins.__dict__)  # and doctest each result
    )


def state_parts(thing: Any) -> list[Any]:
    if type(thing) is not dict:
        return parts_of(thing)
    if thing is VARIABLES or "propagate" in thing or not thing.keys().isdisjoint(_NOT_STATE):
        pairs = [pair for pair in thing.items() if not is_bookkeeping(pair[0], thing)]
        return [part for pair in pairs for part in pair]
    return parts_of(thing)


def digest(
    value: Any, title: str = "", kinds: set[type] | None = None, *, for_pytest: bool = False
) -> str:
    """Equal for equal state, in any process. `title` is the name that `value` was found under.

    `kinds` gains the class of each object on the way. `for_pytest` adds what only collecting looks
    at: marks, fixtures and the names of parameters.
    """
    out: list[str] = []
    seen: dict[int, int] = {}
    stack, kept = [value], []
    while stack:
        thing = stack.pop()
        kind = type(thing)
        if kind in PLAIN:
            an_id = kind is int and abs(thing) > _LIKE_AN_ID and not for_pytest
            out.append("id" if an_id else repr(thing))
        elif id(thing) in seen:
            out.append(f"#{seen[id(thing)]}")
        elif (name := title_of(thing)) and name != title and not _has_cells(thing):
            out.append(name)
        elif len(seen) > MOST_OBJECTS or (for_pytest and kind is GeneratorType):
            return unique()
        else:
            seen[id(thing)] = len(seen)
            kept.append(thing)  # or its id could come again
            parts = state_parts(thing) + (_collected_from(thing) if for_pytest else [])
            out.append(f"{kind.__qualname__}/{len(parts)}{summary(thing, parts)}")
            stack += _in_order(parts) if issubclass(kind, (set, frozenset)) else parts
    if kinds is not None:
        kinds.update(map(type, kept))
    return hashlib.blake2b("\0".join(out).encode(errors="replace"), digest_size=8).hexdigest()


def unique() -> str:
    """A digest that is equal to no other."""
    return os.urandom(8).hex()


def _collected_from(thing: Any) -> list[Any]:
    kind = type(thing)
    if kind is FunctionType:
        code = thing.__code__
        return [code.co_varnames[: code.co_argcount + code.co_kwonlyargcount], code.co_flags]
    if kind.__module__ == "_pytest.mark.structures" and kind.__name__ != "MarkGenerator":
        return list(thing if isinstance(thing, tuple) else vars(thing).values())
    return list(vars(thing).values()) if kind.__name__.startswith("FixtureFunction") else []


def _has_cells(thing: Any) -> bool:
    """What a wrapper holds counts wherever the wrapper is kept, under whatever name."""
    return type(thing) is FunctionType and bool(thing.__closure__)


def summary(thing: Any, parts: list[Any]) -> str:
    """What the parts do not show."""
    kind = type(thing)
    if issubclass(kind, type):
        # Not its subclasses, which come and go with the garbage collector.
        return str([one.__qualname__ for one in thing.__mro__])
    if kind is FunctionType and (code := thing.__code__).co_name == "<lambda>":
        return repr((code.co_code, code.co_names, [c for c in code.co_consts if type(c) in PLAIN]))
    if issubclass(kind, ModuleType):
        return str(names_of(thing).get("__name__"))
    if issubclass(kind, getattr(sys.modules.get("_sqlite3"), "Connection", ())):
        with contextlib.suppress(Exception):  # closed, empty, or another thread's
            return hashlib.blake2b(thing.serialize(), digest_size=8).hexdigest()
    for plain in (str, int, float, bytes, bytearray):
        if issubclass(kind, plain):
            return plain.__repr__(thing)
    in_c = not kind.__flags__ & 0x200 or kind.__module__ in ("itertools", "re", "_thread")
    if not in_c or issubclass(kind, (dict, list, tuple, set, frozenset, *OPAQUE)):
        return ""
    simple = all(type(part) in PLAIN or issubclass(type(part), type) for part in parts)
    return _ADDRESS.sub("", repr(thing)) if simple else ""


def _in_order(members: Iterable[Any]) -> list[Any]:
    return sorted(members, key=lambda m: repr(m) if type(m) in PLAIN else title_of(m) or "")


def ambient() -> dict[str, Any]:
    """State of the process as a whole."""
    root = logging.getLogger()
    return {
        "environ": {k: v for k, v in os.environ.items() if k not in _OF_THE_RUN},
        "cwd": os.path.realpath(".") if os.path.exists(".") else None,
        "path": list(sys.path),
        "recursion": sys.getrecursionlimit(),
        "decimal": (decimal.getcontext().prec, decimal.getcontext().rounding),
        "locale": locale.setlocale(locale.LC_ALL),
        "logging": (root.level, root.manager.disable),
        **{
            f"logger.{name}": settings
            for name, logger in list(root.manager.loggerDict.items())
            if isinstance(logger, logging.Logger)
            and any(settings := (logger.level, logger.disabled, not logger.propagate))
        },
    }


def stand_ins() -> list[str]:
    """The entries of `sys.modules` that no import has made."""
    return [
        name
        for name, module in list(sys.modules.items())
        if not issubclass(type(module), ModuleType) or not names_of(module).get("__spec__")
    ]


def roots(modules: dict[str, ModuleType]) -> Iterator[tuple[str, Any]]:
    """Each module's names, as `module:name`. A class comes after its `module:Class.member`s."""
    for module_name, module in modules.items():
        for name, value in list(names_of(module).items()):
            if is_class_at(title := f"{module_name}:{name}", value):
                members = (pair for pair in vars(value).items() if pair[0] not in _NOT_STATE)
                yield from ((f"{title}.{member}", part) for member, part in list(members))
            if name not in _NOT_STATE:
                yield title, value


def is_class_at(title: str, value: Any) -> bool:
    return issubclass(type(value), type) and title_of(value) == title

"""What is really there, for a model that has guessed at a name or a signature."""

from __future__ import annotations

import contextlib
import difflib
import inspect
import re
import sys
from collections.abc import Iterable
from types import FrameType
from typing import Any

_WRONG_CALL = r"([\w.<>]+)\(\) (got an unexpected|got multiple|missing \d+ required|takes )"


def described(name: str, thing: Any) -> str:
    """Its signature, and the first line of its docstring."""
    try:
        signature = re.sub(r" at 0x\w+", "", str(inspect.signature(thing)))
    except Exception:
        return name
    opening = "async " * inspect.iscoroutinefunction(thing)
    own = getattr(thing, "__doc__", None)
    summary = own.strip().partition("\n")[0] if isinstance(own, str) else ""
    return f"{opening}{name}{signature[:300]}" + f": {summary[:120]}" * bool(summary)


def nearest(name: str, owner: Any, more: Iterable[str] = ()) -> str:
    names = sorted({*(dir(owner) if owner is not None else ()), *more})
    names = [one for one in names if not one.startswith("__" if name.startswith("_") else "_")]
    words = set(name.lower().split("_"))
    close = difflib.get_close_matches(name, names, 3, 0.6)
    close += [one for one in names if words & set(one.lower().split("_")) and one not in close]
    if not close:
        return f"It has: {', '.join(names[:12])}" if 0 < len(names) <= 30 else ""
    shown = (described(one, inspect.getattr_static(owner, one, None)) for one in close[:3])
    return "Nearest: " + "\n         ".join(shown)


def for_failure(error: BaseException, frame: FrameType) -> str:
    """For a test that has failed on a name or a call. It never raises."""
    with contextlib.suppress(Exception):
        if isinstance(error, AttributeError) and (name := getattr(error, "name", None)):
            return nearest(name, error.obj) if error.obj is not None else ""
        if isinstance(error, ImportError):
            return for_import(str(error))
        if isinstance(error, TypeError) and (call := re.match(_WRONG_CALL, str(error))):
            callee = _called(call[1], frame)
            return f"It is {described(call[1], callee)}" if callee else ""
    return ""


def for_import(said: str) -> str:
    if missing := re.search(r"cannot import name '(\w+)' from '([\w.]+)'", said):
        return nearest(missing[1], sys.modules.get(missing[2]))
    if missing := re.search(r"No module named '([\w.]+)\.(\w+)'", said):
        return nearest(missing[2], None, submodules(sys.modules.get(missing[1])))
    return ""


def submodules(package: Any) -> list[str]:
    import pkgutil

    return [one.name for one in pkgutil.iter_modules(getattr(package, "__path__", []))]


def _called(title: str, frame: FrameType) -> Any:
    """The function that a `TypeError` names, among what the caller's frame can see."""
    name = title.rpartition(".")[2]
    seen = {**frame.f_globals, **frame.f_locals}.values()
    owners = [
        *seen,
        *(v for one in frame.f_locals.values() for v in getattr(one, "__dict__", {}).values()),
    ]
    options = (
        one for owner in owners for one in (owner, inspect.getattr_static(owner, name, None))
    )
    functions = (getattr(one, "__func__", one) for one in options)
    return next(
        (f for f in functions if inspect.isfunction(f) and f.__qualname__.endswith(title)), None
    )

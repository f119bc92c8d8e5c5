"""Names that code reads without spelling them in the project's source."""

from __future__ import annotations

import builtins
import dis
import functools
import inspect
import sys
from collections.abc import Callable
from types import CodeType, ModuleType
from typing import Any

from .modules import IMPORTERS, WatchedModules
from .objects import family
from .state import names_of, path_of, project_path

_INSPECTS = {
    "docs": {"__doc__", "getdoc"},
    "signatures": {"__annotations__", "__defaults__", "__kwdefaults__", "__globals__"}
    | {"__annotate__", "co_varnames", "co_argcount"},
    "fixtures": {"getfixturevalue"},
}
_ANCESTRY = {"__mro__", "mro", "__bases__", "getmro", "_static_getmro"}
_MOST_NOTED = 10_000
_ONLY_COPY = ("/contextlib.py", "/functools.py", "/copyreg.py")  # a docstring, or slots


@functools.cache
def is_runner(file: str) -> bool:
    """pytest's own looks at tests show in their set-ups."""
    return "/_pytest/" in file or "/pluggy/" in file or "/editgate_runner/" in file


class Lookups:
    def __init__(self, root: str, note: Callable[[str], None]) -> None:
        self._root, self._note = root, note
        self._testing = False
        # The ids of each class and name that this test has looked up, with both to keep those.
        self._noted: dict[tuple[int, int], object] = {}
        for name in ("getattr", "hasattr", "dir", "vars"):
            setattr(builtins, name, self._noting(getattr(builtins, name)))
        for name in {"_signature_from_callable", "get_annotations"} & vars(inspect).keys():
            setattr(inspect, name, self._noting_signatures(getattr(inspect, name)))

    def by(self, code: CodeType) -> list[str]:
        """The marks for having run this code."""
        file = code.co_filename
        if file == inspect.__file__ and code.co_name.startswith(("_signature_", "get_annotations")):
            return []  # it depends on who asks
        if is_runner(file) or file.startswith(IMPORTERS) or file.endswith(_ONLY_COPY):
            return []
        words = {*code.co_names, *(one for one in code.co_consts if type(one) is str)}
        kinds = [kind for kind, signs in _INSPECTS.items() if words & signs]
        # Libraries mostly want the `__dict__` of an instance, which holds no method.
        own = project_path(file, self._root)
        if "__dict__" in words and (words & _ANCESTRY or (own and self._may_list_a_class(code))):
            kinds.append("members")
        if file.endswith("/doctest.py"):
            kinds.append("examples")
        made_at_run_time = file.startswith("<") and not file.startswith("<frozen")
        spelt = code.co_names if made_at_run_time and self._testing else ()
        return [*(f"reads:{kind}" for kind in kinds), *(f"word:{name}" for name in spelt)]

    def _may_list_a_class(self, code: CodeType) -> bool:
        """A class's `__dict__` cannot be changed, and only to a metaclass is `self` a class."""
        homes = (sys.modules.get(kind.__module__) for kind in family(type))
        in_a_metaclass = any(getattr(home, "__file__", "") == code.co_filename for home in homes)
        words = ["", *(step.argval for step in dis.get_instructions(code)), ""]
        uses = ((a, c) for a, b, c in zip(words, words[1:], words[2:]) if b == "__dict__")
        return any(
            (owner != "self" or in_a_metaclass) and then not in ("update", "setdefault", "clear")
            for owner, then in uses
        )

    def _noting_signatures(self, real: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(real)
        def noting(*args: Any, **keywords: Any) -> Any:
            caller = sys._getframe(1)
            while caller.f_back and caller.f_code.co_filename == inspect.__file__:
                caller = caller.f_back
            if not is_runner(caller.f_code.co_filename):
                self._note("reads:signatures")
            return real(*args, **keywords)

        return noting

    def _noting(self, real: Callable[..., Any]) -> Callable[..., Any]:
        noted = self._noted

        @functools.wraps(real)
        def noting(*args: Any) -> Any:
            if len(args) > 1 and (id(type(args[0])), id(args[1])) in noted:
                return real(*args)
            caller = sys._getframe(1)
            if not args and real.__name__ in ("dir", "vars"):
                return sorted(caller.f_locals) if real.__name__ == "dir" else caller.f_locals
            if args and not is_runner(file := caller.f_code.co_filename):
                self._looked(args[0], args[1] if len(args) > 1 else None, file)
            return real(*args)

        return noting

    def _looked(self, thing: Any, name: object, file: str) -> None:
        """`name` is None for a list of all names."""
        kind = type(thing)
        if issubclass(kind, ModuleType):
            # At import, only what a library takes is out of sight of the digests.
            if "-packages/" in file and path_of(thing, self._root):
                module = names_of(thing)["__name__"]
                self._note(f"names:{module}" if name is None else f"name:{module}:{name}")
        elif self._testing:
            lineage = type.__getattribute__(thing if issubclass(kind, type) else kind, "__mro__")
            ours = [one for one in lineage if self._is_ours(one)]
            if name is None:
                for one in ours:
                    self._note(f"members:{one.__name__}")
            elif ours or kind is super:
                self._note(f"member:{name}")
            if not issubclass(kind, type) and len(self._noted) < _MOST_NOTED:
                self._noted[id(kind), id(name)] = kind, name

    def _is_ours(self, kind: type) -> bool:
        home = type.__getattribute__(kind, "__dict__").get("__module__")
        return type(home) is str and home in self._modules

    def watch_modules(self, modules: dict[str, ModuleType]) -> None:
        """Note who lists a module's names, or asks for one."""
        self._testing, self._modules = True, modules
        self._watched = WatchedModules(modules, self._note)

    def reset(self) -> None:
        """Another test begins, whose look-ups count although this one has made them."""
        self._noted.clear()
        if self._testing:
            self._watched.reset()

"""Noting which of a module's names are read, by changing the module's class."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from .state import names_of

IMPORTERS = ("<frozen importlib", "<frozen zipimport")
_OF_ANY_MODULE = {*vars(ModuleType("")), *dir(ModuleType), "__file__", "__path__", "__builtins__"}


class WatchedModules:
    def __init__(self, modules: dict[str, ModuleType], note: Callable[[str], None]) -> None:
        self._note = note
        self._sprung: list[_Trap] = []
        for module in modules.values():
            if type(module) is ModuleType:
                names = vars(module)
                odd = any(name.startswith("__") and callable(names[name]) for name in names)
                module.__class__ = self._seeing_all() if odd else self._with_traps(module)

    def reset(self) -> None:
        """From now on, each name's next reading is noted."""
        while self._sprung:
            trap = self._sprung.pop()
            setattr(trap.kind, trap.name, trap)

    def _read(self, module: ModuleType, name: str) -> bool:
        """False if it is only the import system that asks."""
        if sys._getframe(2).f_code.co_filename.startswith(IMPORTERS):
            return False
        title, listing = names_of(module)["__name__"], name in ("__dict__", "__all__")
        self._note(f"names:{title}" if listing else f"name:{title}:{name}")
        return True

    def _seeing_all(self) -> type[ModuleType]:
        """Slow, but it also sees the names that a module's own `__getattr__` makes up."""
        read = self._read

        class Watched(ModuleType):
            def __getattribute__(self, name: str) -> Any:
                read(self, name)
                return ModuleType.__getattribute__(self, name)

        return Watched

    def _with_traps(self, module: ModuleType) -> type[ModuleType]:
        read = self._read

        class Watched(ModuleType):
            def __getattr__(self, name: str) -> Any:
                read(self, name)
                return ModuleType.__getattribute__(self, name)  # for its error

            @property
            def __dict__(self) -> Any:  # type: ignore[override]
                read(self, "__dict__")
                return names_of(self)

        for name in vars(module).keys() - _OF_ANY_MODULE:
            setattr(Watched, name, _Trap(Watched, name, self))
        return Watched


class _Trap:
    """Stands before a name until that is read, so that a loop pays only once."""

    def __init__(self, kind: type, name: str, watch: WatchedModules) -> None:
        self.kind, self.name, self._watch = kind, name, watch

    def __get__(self, module: ModuleType | None, _: object = None) -> Any:
        if module is None:
            return self
        if self._watch._read(module, self.name):
            self._watch._sprung.append(self)
            try:  # noqa: SIM105  # `contextlib` would show as code that the test ran
                delattr(self.kind, self.name)
            except AttributeError:  # another thread was quicker
                pass
        if self.name not in names_of(module):
            raise AttributeError(f"module {module.__name__!r} has no attribute {self.name!r}")
        return names_of(module)[self.name]

    def __set__(self, module: ModuleType, value: object) -> None:
        names_of(module)[self.name] = value

    def __delete__(self, module: ModuleType) -> None:
        if names_of(module).pop(self.name, self) is self:
            raise AttributeError(self.name)

"""Makes an editable install import the copy, where the copy cannot be mounted over the original.

Being on PYTHONPATH, it also reaches the interpreters that tests start, and takes the probes there.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:  # importing `typing` would slow each start
    from typing import Any

_HERE = os.path.dirname(__file__)
_ORIGINAL, _COPY, *_KEPT = os.environ.get("EDITGATE_REDIRECT", "\n").split("\n")


def _within(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)


def _moved(path: str) -> str:
    real = os.path.realpath(path)
    if not _within(real, _ORIGINAL) or any(_within(real, kept) for kept in (_COPY, *_KEPT)):
        return path
    return _COPY + real[len(_ORIGINAL) :]


class _Redirect:
    """For installs that work through a finder or a tree of links rather than through sys.path."""

    @classmethod
    def find_spec(cls, name: str, path: list[str] | None, target: None = None) -> ModuleSpec | None:
        later = sys.meta_path[sys.meta_path.index(cls) + 1 :]  # type: ignore[arg-type]
        specs = (f.find_spec(name, path, target) for f in later if hasattr(f, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec is None or not spec.origin or not spec.has_location:
            if spec and (folders := list(spec.submodule_search_locations or ())):
                moved = [_moved(folder) for folder in folders]
                if moved != folders:
                    spec.submodule_search_locations = moved
            return spec
        origin = _moved(spec.origin)
        if origin == spec.origin:
            return spec
        if not os.path.exists(origin):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        from importlib.util import spec_from_file_location

        return spec_from_file_location(name, origin)


class _Built:
    """Extensions built from this tree come before the installed ones, wherever those are."""

    folders = os.environ.get("EDITGATE_BUILT", "").splitlines()

    @classmethod
    def find_spec(cls, name: str, path: list[str] | None, target: None = None) -> ModuleSpec | None:
        for folder in cls.folders:
            for suffix in EXTENSION_SUFFIXES:
                if os.path.exists(file := os.path.join(folder, *name.split(".")) + suffix):
                    from importlib.util import spec_from_file_location

                    return spec_from_file_location(name, file)
        return None


def _load(name: str, folders: list[str]) -> Any:
    spec = PathFinder.find_spec(name, folders)
    if spec and spec.loader:
        from importlib.util import module_from_spec

        spec.loader.exec_module(module := module_from_spec(spec))
        return module
    return None


sys.path[:] = [entry for entry in sys.path if entry != _HERE]
if _ORIGINAL:
    sys.path[:] = [_moved(entry) if os.path.isabs(entry) else entry for entry in sys.path]
    sys.meta_path.insert(0, _Redirect)  # type: ignore[arg-type]
if _Built.folders:
    sys.meta_path.insert(0, _Built)  # type: ignore[arg-type]
if os.environ.get("EDITGATE_PROBES") and sys.version_info >= (3, 9):
    _probes = _load("probes", [os.path.join(_HERE, "../editgate_runner")])
    _probes.installed().trace_the_program()
_load("sitecustomize", sys.path)  # the one that this hides

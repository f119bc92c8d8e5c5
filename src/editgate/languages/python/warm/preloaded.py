"""What the runner's first process has loaded, and the trees for which that does no harm."""

import os
import re
import sys
from dataclasses import dataclass
from functools import lru_cache

from editgate.change import File, FileChange
from editgate.languages.python.roles import PythonRoles
from editgate.languages.python.warm.pipe import Unavailable
from editgate.workspace import Tree

_OTHER_TOOLS = (
    "project|build-system|dependency-groups|metadata|options|testenv|tox|flake8|bumpversion"
    "|ruff|mypy|pyright|black|isort|setuptools|hatch|flit|poetry|uv"
)
_ALWAYS_LOADED = ("pytest", "_pytest")  # in a cold run too
_FOR_PYTEST = rf"(?ms)^\[(?!\[?(?:tool[.:])?(?:{_OTHER_TOOLS})\b).*?(?=^\[|\Z)"
_IMPORT = re.compile(r"\n[ \t]*(?:from[ \t]+(\S+)[ \t]+)?import[ \t]+(\([^)]*|[^\r\n#;]*)")


@dataclass
class Preloaded:
    tree: Tree  # the one that it was started on
    modules: set[str]
    files: set[str]  # of the project
    _first_imported: set[str] | None = None  # the project's files, by the first collector

    def why_not(self, tree: Tree) -> str:
        for path in self.tree.differences(tree):
            before, after = self.tree.read(path), tree.read(path)
            if _sets_up_the_run(FileChange(path, before, after)) or path in self.files:
                return f"{path} has changed"
            if not path.endswith(".py"):
                continue
            if before is None and self._shadows(path):
                return f"{path} may hide a module that is loaded"
            gone = _imports(before) - _imports(after) if before else ()
            if any(map(self._may_linger, gone)):
                return f"{path} no longer imports a module that is loaded"
        return ""

    def require_same_libraries(self, imported: set[str]) -> None:
        """A module of the project that is no longer imported may have led to any preloaded one."""
        if self._first_imported is None:
            self._first_imported = imported
        for path in self._first_imported - imported:
            lingering = filter(self._may_linger, _imports(self.tree.read(path)))
            if name := next(lingering, None):
                raise Unavailable(f"{name} may no longer be imported")

    def _shadows(self, path: str) -> bool:
        folder, name = os.path.split(path.removesuffix(".py").removesuffix("/__init__"))
        in_package = self.tree.read(os.path.join(folder, "__init__.py"))
        return name in self.modules and not in_package

    def _may_linger(self, name: str) -> bool:
        """Whether a preloaded module may go on doing what this import was there for."""
        harmless = name in sys.stdlib_module_names or name.partition(".")[0] in _ALWAYS_LOADED
        return name in self.modules and not harmless


def _sets_up_the_run(file: FileChange) -> bool:
    """Whether this is read before the first fork, or can alter what a preloaded module does."""
    if not re.search(PythonRoles.test_settings, file.path):
        return os.path.basename(file.path) == "conftest.py"
    # Any section that is not known to be another tool's may be pytest's or a plugin's.
    old, new = (side and re.findall(_FOR_PYTEST, side.text) for side in (file.before, file.after))
    return old != new or not file.path.endswith(("pyproject.toml", "tox.ini", "setup.cfg"))


@lru_cache(maxsize=256)  # each run asks again, of every file that has changed since the start
def _imports(file: File | None) -> frozenset[str]:
    """The dotted names that a file imports, or imports from."""
    names: set[str] = set()
    for package, listed in _IMPORT.findall("\n" + file.text if file else ""):
        members = re.findall(r"(?:^|[(,])\s*([\w.]+)", re.sub("#.*", "", listed))
        names.update([package, *(f"{package}.{m}" for m in members)] if package else members)
    return frozenset(names)

"""Builds a project's C, Cython and Rust extensions from each side's own source."""

import posixpath
import re
import shlex

from editgate.checks.context import CheckContext
from editgate.checks.sides import Build
from editgate.checks.toolchain import Files
from editgate.languages.packages import pattern, strings, text
from editgate.languages.python.interpreter import BUILT, INSIDE, toolchain_of
from editgate.languages.python.sources import toml_table
from editgate.workspace import Tree

SOURCES = (
    "**/*.{c,h,cc,cpp,cxx,hh,hpp,pyx,pxd,pxi,rs,f,f90}",
    "**/{setup.py,meson.build,meson.options,CMakeLists.txt,Cargo.toml,Cargo.lock}",
    "pyproject.toml",
)
_NATIVE_BACKENDS = ("maturin", "mesonpy", "scikit_build_core.build")
_IN_PLACE = '-q build_ext --inplace --force -b "$TMPDIR" -t "$TMPDIR"'


def has_extensions(tree: Tree, folder: str) -> bool:
    settings = text(tree, folder, "setup.py") + text(tree, folder, "pyproject.toml")
    named = re.search(r"ext[_-]modules|rust_extensions|cffi_modules", settings)
    return bool(named) or _system(tree, folder)[0] in _NATIVE_BACKENDS


class Extensions(Build):
    @property
    def outputs(self) -> tuple[str, ...]:
        return pattern(self.spec.cwd, "**/*.{so,pyd}"), pattern(self.spec.cwd, f"{BUILT}/**")

    def command(self, tree: Tree) -> str:
        backend, _ = _system(tree, self.spec.cwd)
        if backend in _NATIVE_BACKENDS:
            return f"python {shlex.quote(str(INSIDE / 'build_wheel.py'))} {backend} {BUILT}"
        if text(tree, self.spec.cwd, "setup.py"):
            return f"python setup.py {_IN_PLACE}"
        return f"python -c 'import setuptools as s; s.setup()' {_IN_PLACE}"

    def built(self, context: CheckContext, tree: Tree) -> tuple[Files | None, str]:
        files, said = super().built(context, tree)
        # Each error as `file:line: message`, which rustc and a build in a subfolder do not print.
        said = re.sub(r"(?m)^(error.*)\n *--> (.*)", r"\2: \1", said)
        return files, re.sub(r"(?m)^((?:\x1b\[\d*[mK])*)(\.\./)+", r"\1", said)

    def by_hand(self) -> str:
        return f"pip install -e ./{shlex.quote(self.spec.cwd) if self.spec.cwd else ''}"

    def with_tools(self, context: CheckContext, tree: Tree) -> Tree:
        """pip and uv build in an environment of their own, so the project's may lack the tools."""
        _, requires = _system(tree, self.spec.cwd)
        return tree.with_files(toolchain_of(context).tools(context.base, requires))


def _system(tree: Tree, folder: str) -> tuple[str, list[str]]:
    """The build backend, and the packages that it needs."""
    system = toml_table(tree.read(posixpath.join(folder, "pyproject.toml")), "build-system") or {}
    return str(system.get("build-backend")), [*strings(system.get("requires", "setuptools"))]

"""The project's interpreter: where it is, what it has, and what a sandbox must show of it."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from editgate.change import Change
from editgate.checks.cache import Cache
from editgate.checks.context import CheckContext
from editgate.checks.toolchain import Files, Toolchain
from editgate.errors import CheckError, UsageError
from editgate.languages.python.environments import candidates
from editgate.languages.python.requirements import asks_for_other_packages
from editgate.sandbox.base import Places, View
from editgate.workspace import Tree, storage

INSIDE = Path(__file__).with_name("inside")
BUILT = ".editgate-built"  # a folder of the extensions that were built for a tree
_OWN_PACKAGES = ".editgate-packages"  # a file that names the folder of those fetched for a tree


@dataclass(frozen=True)
class Python:
    executable: str
    version: tuple[int, ...]
    prefixes: tuple[str, ...]
    path: tuple[str, ...]
    modules: tuple[str, ...]  # those of pytest and mypy that it has
    compiled: bool  # whether its packages have bytecode, which a read-only mount cannot gain
    on_host: bool = True

    @classmethod
    def from_probe(cls, output: str, on_host: bool = True) -> Self:
        facts: dict[str, Any] = json.loads(output.strip().rpartition("\n")[2])
        values: dict[str, Any] = {
            k: tuple(v) if isinstance(v, list) else v for k, v in facts.items()
        }
        return cls(**values, on_host=on_host)

    @property
    def key(self) -> str:
        """Changes when a package is installed or removed."""
        folders = [p for p in self.path if self.on_host and p.endswith("-packages")]
        stamps = [os.stat(folder).st_mtime_ns for folder in folders if os.path.exists(folder)]
        return ascii((self.executable, self.version, folders, stamps))

    def checkouts(self, repo: Path) -> list[str]:
        """Where dependencies are installed editable, so that they change without an install."""
        installed = (*(f"{prefix}/lib" for prefix in self.prefixes), f"{repo}/")
        return [
            entry
            for entry in (self.path if self.on_host else ())
            if not f"{entry}/".startswith(installed)
            and not entry.endswith("-packages")
            and not repo.is_relative_to(entry)
            and os.path.isdir(entry)
        ]

    def folders(self, repo: Path) -> tuple[Path, ...]:
        """What a sandbox has to show. Whatever is in the repository comes with the copy."""
        paths = map(Path, (*self.prefixes, self.executable, *self.path) if self.on_host else ())
        # An editable install may put the repository's parent, or the home folder, on the path.
        wide = (repo, Path.home())
        return tuple(
            path
            for path in dict.fromkeys(paths)
            if not any(folder.is_relative_to(path) for folder in wide)
            and (not path.is_relative_to(repo) or path == Path(self.executable))
        )


@dataclass
class PythonToolchain(Toolchain):
    _python: Python | None = None
    _found_for: str = ""
    _checkouts: str = ""  # their stamp, taken once for each judgement

    @property
    def on_host(self) -> Python | None:
        """The project's interpreter, unless it is the one in a Docker image."""
        named, root = self.policy.python, self.repo.root
        if self.sandbox.name == "docker" and not (named and os.path.exists(root / named)):
            return None
        # A virtual environment that appears later shows in the ignored files.
        ignored = self.repo.carried(self.policy.sandbox.files).key
        if self._python is None or self._python.key + ignored != self._found_for:
            self._python = _find_python(root, self.repo.main_checkout, named, self.cache)
            self._found_for = self._python.key + ignored
        return self._python

    def python(self, context: CheckContext) -> Python:
        if self.on_host is None and self._python is None:
            named = self.policy.python or "python3"
            output = context.run(context.base, [named, str(INSIDE / "probe.py")]).output
            try:
                self._python = Python.from_probe(output, on_host=False)
            except ValueError:
                raise CheckError(f"The image has no {named} that runs: {output}") from None
        assert self._python
        return self._python

    def refresh(self) -> None:
        self._checkouts = ""

    def stamp(self) -> object:
        python = self.on_host
        checkouts = self._checkouts or _stamp(python.checkouts(self.repo.root) if python else ())
        self._checkouts = checkouts
        return python and python.key, checkouts

    def folders(self) -> tuple[Path, ...]:
        python = self.on_host
        return (INSIDE, *(python.folders(self.repo.root) if python else ()))

    def has(self, program: str, cwd: str) -> bool:
        python = self.on_host
        return not python or os.access(Path(python.executable).with_name(program), os.X_OK)

    def packages(self, base: Tree, head: Tree, change: Change) -> tuple[Files, Files]:
        if not any(map(asks_for_other_packages, change)):
            return {}, {}
        from editgate.languages.python.own_packages import for_both

        old, new = for_both(self, (base, head), change, *self._version_and_path(), _OWN_PACKAGES)
        return old, new

    def tools(self, base: Tree, requirements: list[str]) -> Files:
        """Files that give a tree those of these packages that are not installed."""
        from editgate.languages.python.own_packages import for_a_build

        return for_a_build(self, base, requirements, *self._version_and_path(), _OWN_PACKAGES)

    def _version_and_path(self) -> tuple[str, tuple[str, ...] | None]:
        python = self.on_host
        version = ".".join(map(str, python.version if python else sys.version_info[:3]))
        return version, python.path if python else None

    def for_tree(self, tree: Tree, places: Places, env: dict[str, str]) -> dict[str, str]:
        own = dict(entry.partition("=")[::2] for entry in self.policy.sandbox.env)
        path, found = [env.get("PYTHONPATH") or own.get("PYTHONPATH")], {}
        homes = {p.partition(f"{BUILT}/")[0] for p in tree.overlay if f"{BUILT}/" in p}
        if built := sorted(str(places.root / home / BUILT) for home in homes):
            found["EDITGATE_BUILT"] = "\n".join(built)  # see inside/site
            path.insert(0, str(INSIDE / "site"))
        named = tree.overlay.get(_OWN_PACKAGES)
        if named and Path(named.text).parent == storage.packages(self.repo.own_state):
            path.append(os.fsdecode(named.data))
        return found | ({"PYTHONPATH": os.pathsep.join(filter(None, path))} if path[1:] else {})

    def variables(self, view: View, places: Places) -> dict[str, str]:
        python, repo = self.on_host, view.repo
        env = {"PYTHONHASHSEED": "0"}  # so that both sides see sets in one order
        if python:
            env["PATH"] = os.pathsep.join([os.path.dirname(python.executable), *os.get_exec_path()])
        if python and not python.compiled:
            env["PYTHONPYCACHEPREFIX"] = str(places.scratch / "cache/bytecode")
        env = self.unless_set(env)
        # An editable install leads to the original, unless the copy is mounted over that.
        main = self.repo.main_checkout
        original = main if python and Path(python.prefixes[0]).parent == main else repo
        if places.root != original:  # see inside/site
            kept = [original / name for name in (".git", *view.shared)]
            folders = [original, places.root, *kept, *(python.prefixes if python else ()), INSIDE]
            env["EDITGATE_REDIRECT"] = "\n".join(os.path.realpath(str(f)) for f in folders)
            own = dict(entry.partition("=")[::2] for entry in self.policy.sandbox.env)
            env["PYTHONPATH"] = os.pathsep.join(
                filter(None, [str(INSIDE / "site"), own.get("PYTHONPATH")])
            )
        return env


def toolchain_of(context: CheckContext) -> PythonToolchain:
    toolchain = context.resources.toolchains[PythonToolchain]
    assert isinstance(toolchain, PythonToolchain)
    return toolchain


def interpreter(context: CheckContext) -> Python:
    return toolchain_of(context).python(context)


def _stamp(folders: Iterable[str]) -> str:
    """Changes with any module or package in these folders."""
    entries = [entry for folder in folders for entry in os.scandir(folder)]
    entries = [
        e for e in entries if e.name.endswith(".py") or os.path.exists(f"{e.path}/__init__.py")
    ]
    stamps = []
    for entry in entries:  # which grows on the way
        with suppress(FileNotFoundError):
            if not entry.is_dir(follow_symlinks=False):
                stamps.append((entry.path, entry.stat().st_mtime_ns))
            elif entry.name != "__pycache__":
                entries += os.scandir(entry)
    return hashlib.sha256(ascii(sorted(stamps)).encode()).hexdigest()


def _find_python(repo: Path, main_checkout: Path, named: str | None, cache: Cache) -> Python:
    """The named interpreter, else the project's environment, else one that has pytest."""
    if named:
        if not (path := _locate(repo, named)):
            raise UsageError(f"There is no Python interpreter at {named}.")
        return _probe(path, cache)
    for folder in candidates(repo, main_checkout, cache):
        if (folder / "bin/python").exists():
            return _probe(str(folder / "bin/python"), cache)
    on_path = shutil.which("python3")
    if on_path and "pytest" in (python := _probe(on_path, cache)).modules:
        return python
    return _probe(sys.executable, cache)


def _locate(repo: Path, named: str) -> str | None:
    if os.sep not in named and (found := shutil.which(named)):
        return found
    # Not resolved: a virtual environment's interpreter is a link, and is told by the link's place.
    paths = [Path(os.path.abspath(folder / os.path.expanduser(named))) for folder in (repo, Path())]
    paths = [path / "bin/python" if path.is_dir() else path for path in paths]
    return next((str(path) for path in paths if os.access(path, os.X_OK)), None)


def _probe(path: str, cache: Cache) -> Python:
    names = ("PATH", "HOME", "PYENV_VERSION")
    env = {name: os.environ[name] for name in names if name in os.environ}
    shim = Path(path).parent.name == "shims"
    about = "python", path, os.path.realpath(path), shim and (env, _version_files(Path(path)))
    key = hashlib.sha256(ascii(about).encode()).hexdigest()
    if known := cache.find(key):
        python = Python.from_probe(known["output"])
        # Any other wrapper can lead elsewhere tomorrow.
        direct = os.path.dirname(python.executable) == os.path.dirname(path)
        if python.key == known["key"] and (direct or shim) and os.path.exists(python.executable):
            return python
    try:
        done = subprocess.run(
            [path, INSIDE / "probe.py"], env=env, capture_output=True, timeout=60, errors="replace"
        )
        python = Python.from_probe(done.stdout)
    except (OSError, ValueError, TypeError, subprocess.TimeoutExpired):
        raise CheckError(f"{path} does not run as Python 3.9 or later.") from None
    if python.version < (3, 9):
        raise CheckError(f"{path} is older than Python 3.9, the oldest that editgate can check.")
    cache.put(key, {"output": done.stdout, "key": python.key})
    return python


def _version_files(shim: Path) -> list[tuple[str, int]]:
    """All that tells pyenv, asdf or mise where a shim leads. Asking the shim takes 100 ms."""
    names = (".python-version", ".tool-versions", "mise.toml", ".mise.toml", "mise.local.toml")
    files = [up / name for up in (Path.cwd(), *Path.cwd().parents, Path.home()) for name in names]
    files += [shim.parents[1] / name for name in ("version", "versions", "installs/python")]
    files.append(Path.home() / ".config/mise/config.toml")
    return [(str(file), file.stat().st_mtime_ns) for file in files if os.path.exists(file)]

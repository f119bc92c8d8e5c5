"""The git-ignored files that a copy needs, and those that it must not have."""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from editgate.patterns import matches

CACHES = ("__pycache__", "*.pyc", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis")
DOTENV = (".env", ".env.*", "!.env.example", "!.env.sample", "!.env.template", "!.env.dist")
SECRETS = (
    *("*.env", ".envrc", ".netrc", ".npmrc", ".pypirc", ".aws", ".ssh", ".secrets", "secrets"),
    *("*.pem", "*.key", "*.p12", "*.pfx", "id_rsa*", "id_ed25519*", "*.tfstate*", "*.tfvars"),
    *("credentials", "credentials*.json", "secrets.*", "!secrets.py", *DOTENV),
)
CLUTTER = (
    *(*CACHES, ".tox", ".nox", "htmlcov", ".coverage", ".coverage.*", "*.log", "*.swp", "*~"),
    *(".DS_Store", ".idea", ".vscode", ".claude", ".cursor", ".aider*", ".editgate-landing"),
    *("*.tsbuildinfo", ".eslintcache"),
)
# A folder beyond either is linked rather than copied, unless the policy names it.
_COPIED_FILES = 2000
_COPIED_BYTES = 64 * 2**20
FOLDER = (-1, 0)  # in place of size and time; tests may write into one that is empty


def is_environment(folder: Path) -> bool:
    markers = ("pyvenv.cfg", "conda-meta")
    return folder.name == "node_modules" or any(os.path.exists(folder / m) for m in markers)


@dataclass
class Ignored:
    """What a copy takes from the working tree beyond its git tree."""

    root: Path
    copied: dict[str, tuple[int, int]] = field(default_factory=dict)  # size and change time
    linked: list[str] = field(default_factory=list)
    withheld: list[str] = field(default_factory=list)  # since they look like secrets

    @classmethod
    def sort(cls, root: Path, entries: Iterable[str], allowed: tuple[str, ...] = ()) -> "Ignored":
        found = cls(root)

        def wanted(path: str) -> bool:
            if matches(allowed, path) or not matches((*SECRETS, *CLUTTER), path):
                return True
            if matches(SECRETS, path):
                found.withheld.append(path)
            return False

        for entry in entries:
            if is_environment(root / entry) and not matches(CLUTTER, entry):
                found.linked.append(entry)
            elif wanted(entry) and not os.path.exists(root / entry / "CACHEDIR.TAG"):
                found._add(entry, (row for row in _walk(root, entry) if wanted(row[0])), allowed)
        return found

    def _add(
        self, entry: str, files: Iterable[tuple[str, os.stat_result]], allowed: tuple[str, ...]
    ) -> None:
        copied, size = {}, 0
        for path, status in files:
            folder = stat.S_ISDIR(status.st_mode)
            copied[path] = FOLDER if folder else (status.st_size, status.st_ctime_ns)
            size += status.st_size
            large = len(copied) > _COPIED_FILES or size > _COPIED_BYTES
            if large and not matches(allowed, f"{entry}/"):
                self.linked.append(entry)
                return
        self.copied.update(copied)

    @cached_property
    def _copied_key(self) -> str:
        return hashlib.sha256(ascii(sorted(self.copied.items())).encode()).hexdigest()

    @property
    def key(self) -> str:
        """Changes when a copied file does, or when a package is added to a linked folder."""
        stamps = [(path, _installed(f"{self.root}/{path}")) for path in self.linked]
        return hashlib.sha256(ascii((self._copied_key, stamps)).encode()).hexdigest()

    def links(self, shared: Path) -> dict[str, str]:
        """The symlinks that a copy needs, given where its commands see the linked folders."""
        links: dict[str, str] = {}
        for path in self.linked:
            if os.path.basename(path) == "node_modules":
                links.update(self._packages(path, shared))
            else:
                links[path] = str(shared / path)
        return links

    def _packages(self, folder: str, shared: Path) -> Iterator[tuple[str, str]]:
        """One link a package, so that a workspace's own packages resolve into the copy."""
        for entry in sorted((self.root / folder).iterdir()):
            path = f"{folder}/{entry.name}"
            if entry.is_symlink():
                target = Path(os.path.normpath(entry.parent / entry.readlink()))
                inside = target.is_relative_to(self.root)
                yield path, os.path.relpath(target, entry.parent) if inside else str(target)
            elif entry.is_dir() and (entry.name.startswith("@") or entry.name == ".bin"):
                yield from self._packages(path, shared)
            elif not entry.name.startswith((".cache", ".vite", ".tmp")):  # tools write to these
                yield path, str(shared / path)


def _walk(root: Path, path: str) -> Iterator[tuple[str, os.stat_result]]:
    try:
        status = (root / path).lstat()
        names = os.listdir(root / path) if stat.S_ISDIR(status.st_mode) else []
    except (FileNotFoundError, PermissionError):
        return
    kind = stat.S_IFMT(status.st_mode)
    if kind in (stat.S_IFLNK, stat.S_IFDIR) or (
        kind == stat.S_IFREG and os.access(root / path, os.R_OK)
    ):
        yield path, status
    for name in names:
        if name != ".git":
            yield from _walk(root, f"{path}/{name}")


def _installed(folder: str) -> list[int]:
    # Not the folder's own time for node_modules: tools keep their caches there.
    records = (".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml")
    own = (f"{folder}/{name}" for name in records if folder.endswith("/node_modules"))
    return _modified(own) or _modified([folder])


def _modified(paths: Iterable[str]) -> list[int]:
    return [os.stat(path).st_mtime_ns for path in paths if os.path.exists(path)]

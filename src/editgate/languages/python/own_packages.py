"""Gives each side the versions that it asks for, where the user's environment has others.

Only the packages that the change is about are fetched, as wheels, so that no code of theirs runs.
They go into a folder that comes before the environment on the path.
"""

import os
import posixpath
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import Requirement

from editgate.change import Change, File
from editgate.checks.sides import download, fetched
from editgate.checks.toolchain import Files, Toolchain, Unsatisfiable
from editgate.errors import CheckError
from editgate.languages.packages import text, upwards
from editgate.languages.python import requirements as listed
from editgate.verdict import Finding
from editgate.workspace import Tree

_UNREACHABLE = r"Retrying|ConnectionError|ProxyError|SSLError|HTTP error|40[13] "


@dataclass
class Declared:
    """What the changed manifests, and the lock files above them, say in one tree."""

    wanted: dict[str, list[Requirement]] = field(default_factory=dict)
    pins: dict[str, list[str]] = field(default_factory=dict)
    places: dict[str, str] = field(default_factory=dict)  # the file that asks for each

    @classmethod
    def read(cls, tree: Tree, paths: list[str], version: str) -> "Declared":
        side = cls()
        for path in paths:
            if posixpath.basename(path) in listed.LOCKS:
                side.pins |= listed.pinned(path, tree.read(path))
                continue
            side.add(path, listed.wanted(path, tree.read(path)), version)
        return side

    def add(self, path: str, wanted: dict[str, list[Requirement]], version: str) -> None:
        facts = {"python_version": version.rpartition(".")[0], "python_full_version": version}
        for name, lines in wanted.items():
            if here := [r for r in lines if not r.marker or r.marker.evaluate(facts)]:
                self.wanted.setdefault(name, []).extend(here)
                self.places[name] = path

    def asks(self, name: str) -> tuple[list[str], list[str]]:
        return sorted(map(str, self.wanted.get(name, ()))), self.pins.get(name, [])

    def allows(self, name: str, version: str) -> bool:
        fits = all(r.specifier.contains(version, True) for r in self.wanted.get(name, ()))
        return fits and version in (self.pins.get(name) or [version])

    def is_stale(self, name: str) -> bool:
        """Whether the lock lacks a package, or has a version that the manifest does not allow."""
        pins = self.pins.get(name)
        return pins is None or (bool(pins) and not any(self.allows(name, one) for one in pins))


def for_both(
    toolchain: Toolchain,
    trees: tuple[Tree, Tree],
    change: Change,
    version: str,
    path: tuple[str, ...] | None,
    marker: str,
) -> Iterator[Files]:
    """`path` is where the interpreter looks for packages; None if it is in a Docker image."""
    files = _manifests(trees[1], change)
    base, head = (Declared.read(tree, files, version) for tree in trees)
    _require_a_fresh_lock(base, head, files)
    installed = dict(_installed(path or ()))
    names = {*base.wanted, *base.pins, *head.wanted, *head.pins}
    # What both sides ask for and nobody has installed, no test here needs.
    moved = {name for name in names if base.asks(name) != head.asks(name)}
    needed = {n for n in moved if n in installed or (n in head.wanted and n not in base.wanted)}
    needed -= _own_projects(trees[1]) if needed else set()
    for side in (base, head):
        if any(pins and side.is_stale(name) for name, pins in side.pins.items()):
            side.pins = {}  # the project's own tool would lock anew
        blamed = files[0] if side is head else None
        folder = _lacking(toolchain, trees[0], side, needed, version, path, blamed)
        yield {marker: File(os.fsencode(folder))} if folder else {}


def for_a_build(
    toolchain: Toolchain,
    base: Tree,
    requirements: list[str],
    version: str,
    path: tuple[str, ...] | None,
    marker: str,
) -> Files:
    (side := Declared()).add("", listed.parsed(requirements), version)
    # What an image has installed is not known, so the build is left to find out.
    folder = path and _lacking(toolchain, base, side, {*side.wanted}, version, path, None)
    return {marker: File(os.fsencode(folder))} if folder else {}


def _lacking(
    toolchain: Toolchain,
    base: Tree,
    side: Declared,
    names: set[str],
    version: str,
    path: tuple[str, ...] | None,
    blamed: str | None,
) -> Path | None:
    """A folder with those of the named packages that the environment does not have as asked."""
    installed = dict(_installed(path or ()))
    asked = (name for name in sorted(names) if side.wanted.get(name) or side.pins.get(name))
    lacking = [n for n in asked if n not in installed or not side.allows(n, installed[n])]
    if not lacking:
        return None
    lines = sorted({line for name in lacking for line in side.asks(name)[0] or [name]})
    if path is None or not toolchain.policy.sandbox.fetch or any("@" in x for x in lines):
        raise _by_hand(lines, "editgate does not fetch them here.")
    blamed = blamed and side.places.get(lacking[0], blamed)
    return _fetch(toolchain, base, side, lines, lacking, installed, version, blamed)


def _manifests(head: Tree, change: Change) -> list[str]:
    changed = [p for p in change.paths if listed.is_manifest(p)]
    folders = {up for path in changed for up in upwards(posixpath.dirname(path))}
    beside = (
        posixpath.join(up, name) for up in folders for name in (*listed.LOCKS, "pyproject.toml")
    )
    return sorted({*changed, *filter(head.read, beside)})


def _own_projects(tree: Tree) -> set[str]:
    """The members of a workspace, which no index has."""
    manifests = (tree.read(p) for p in tree.paths() if p.endswith("pyproject.toml"))
    names = (re.search(r"""(?m)^name *= *["']([\w.-]+)""", file.text) for file in manifests if file)
    return {listed.title(found[1]) for found in names if found}


def _require_a_fresh_lock(base: Declared, head: Declared, files: list[str]) -> None:
    for lock in (path for path in files if posixpath.basename(path) in listed.LOCKS):
        for name, place in head.places.items():
            locked = place.endswith(("pyproject.toml", "Pipfile")) and head.pins
            if locked and head.is_stale(name) and not (name in base.wanted and base.is_stale(name)):
                cure = listed.LOCKS[posixpath.basename(lock)]
                message = f"{lock} does not have {head.wanted[name][0]}. Run `{cure}`."
                raise Unsatisfiable(Finding("stale-lock", message, place, reproduce=cure))


def _installed(path: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    for folder in reversed(path):
        for entry in Path(folder).glob("*.dist-info") if folder.endswith("-packages") else ():
            name, _, version = entry.stem.rpartition("-")
            yield listed.title(name), version


def _fetch(
    toolchain: Toolchain,
    base: Tree,
    side: Declared,
    lines: list[str],
    names: list[str],
    installed: dict[str, str],
    version: str,
    blamed: str | None,
) -> Path:
    # A lock for several Pythons lists a version for each, the newest last.
    locked = {n: f"{'<' if p[1:] else '='}={p[-1]}" for n, p in side.pins.items() if p}
    kept = {n: f"=={v}" for n, v in installed.items() if n not in names and "+" not in v}
    pip = [sys.executable, "-I", "-m", "pip", "install", "--quiet", "--only-binary=:all:"]
    pip += ["--no-input", "--no-compile", f"--python-version={version}", *_indexes(base, names)]

    def fetch(folder: Path) -> None:
        # First beside the versions that the user has, then with whatever the new ones need.
        for pins in (kept | locked, locked):
            (folder / "pins.txt").write_text("".join(f"{n}{v}\n" for n, v in pins.items()))
            argv = [*pip, "--constraint=pins.txt", "--target=.", "--", *lines]
            if not (said := download(argv, folder, toolchain.policy.sandbox.timeout)):
                return _take_out(folder, _own_projects(base))
            if "ResolutionImpossible" not in said:
                break
        missing = re.search(r"satisfies the requirement (\S+)", said)
        if (
            blamed
            and missing
            and not re.search(_UNREACHABLE, said)
            and _absent(missing[1], pip, folder)
        ):
            message = f"The package index has no {missing[1]}."
            raise Unsatisfiable(Finding("unknown-package", message, blamed))
        raise _by_hand(lines, "\n".join(re.findall(r"(?m)^ERROR.*", said)) or said[-600:])

    return fetched(toolchain.repo.own_state, (version, lines, locked, kept), fetch)


def _take_out(folder: Path, names: set[str]) -> None:
    """A package may depend on the project itself, whose release would then hide the change."""
    for info in folder.glob("*.dist-info"):
        if listed.title(info.stem.rpartition("-")[0]) in names:
            files = {
                folder / row.partition(",")[0] for row in (info / "RECORD").read_text().split()
            }
            for path in sorted({up for file in files for up in (file, *file.parents)})[::-1]:
                if folder in path.parents and ".." not in path.parts:
                    with suppress(OSError):  # a namespace's folder has other packages in it
                        path.rmdir() if path.is_dir() else path.unlink()


def _absent(line: str, pip: list[str], folder: Path) -> bool:
    """Whether it has no source distribution either. Listing versions builds nothing."""
    one, options = Requirement(line), [word for word in pip if "index-url" in word]
    listing = folder / "versions.txt"
    argv = [*pip[:4], "index", "versions", "--pre", "--ignore-requires-python", *options, one.name]
    said = download(["/bin/sh", "-c", '"$@" >versions.txt', "sh", *argv], folder, 60)
    offered = re.findall(
        r"\d[\w.!+-]*", listing.read_text().partition("versions:")[2].split("\n")[0]
    )
    return "No matching distribution" in said or (
        not said and not any(one.specifier.filter(offered, True))
    )


def _indexes(base: Tree, names: list[str]) -> list[str]:
    """pip reads its own settings. These are uv's, Poetry's and the base's, never the change's."""
    first = os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("UV_INDEX_URL")
    more = listed.indexes(
        text(base, "", "requirements.txt"), text(base, "", "pyproject.toml"), names
    )
    return [*[f"--index-url={first}"] * bool(first), *(f"--extra-index-url={url}" for url in more)]


def _by_hand(lines: list[str], why: str) -> CheckError:
    return CheckError(
        f"The change needs other packages than are installed, and they could not be had. {why}\n"
        f"Check them, then run `pip install {shlex.join(lines)}` in the project's environment."
    )

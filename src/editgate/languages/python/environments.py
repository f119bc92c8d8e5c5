"""Where a project's environment may be, most telling place first."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from editgate.checks.cache import Cache

_FOLDERS = (".venv", "venv", "env", ".env")
# By the file and the text in it that show a tool to be in use: how to ask it.
_TOOLS = {
    ("pyproject.toml", "[tool.poetry"): "poetry --no-plugins env info --path",
    ("poetry.lock", ""): "poetry --no-plugins env info --path",
    ("Pipfile", ""): "pipenv --venv",
    ("pyproject.toml", "[tool.hatch.envs"): "hatch env find",
    ("hatch.toml", "[envs"): "hatch env find",
}


def candidates(repo: Path, main_checkout: Path, cache: Cache) -> Iterator[Path]:
    """A git worktree has no environment of its own at first, and uses the main checkout's."""
    roots = list(dict.fromkeys([repo, main_checkout]))
    yield from (root / name for root in roots for name in _FOLDERS)
    yield from map(Path, filter(None, [os.environ.get("VIRTUAL_ENV")]))
    for root in roots:
        yield from _named_for_conda(root)
        for (name, sign), command in _TOOLS.items():
            if (root / name).is_file() and sign in (root / name).read_text(errors="replace"):
                yield from _asked(command, root, cache)
    yield from map(Path, filter(None, [os.environ.get("CONDA_PREFIX")]))


def _named_for_conda(root: Path) -> Iterator[Path]:
    for file in root.glob("environment.y*ml"):
        with suppress(OSError):
            name = re.search(r"(?m)^name: *[\"']?([\w.-]+)", file.read_text(errors="replace"))
            known = (Path.home() / ".conda/environments.txt").read_text().splitlines()
            yield from (path for path in map(Path, known) if name and path.name == name[1])


def _asked(command: str, root: Path, cache: Cache) -> Iterator[Path]:
    """The tools take a second to start, so an answer is kept for as long as its folder lasts."""
    key = f"{command.split()[0]}-{root.stat().st_ino}"
    if known := cache.find(key):
        yield Path(known)
    if shutil.which(command.split()[0]):
        with suppress(OSError, subprocess.SubprocessError):
            done = subprocess.run(
                command.split(), cwd=root, stdin=subprocess.DEVNULL, capture_output=True, timeout=60
            )
            if os.path.isabs(said := os.fsdecode(done.stdout).strip()):
                cache.put(key, said)
                yield Path(said)

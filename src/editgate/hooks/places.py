"""The working trees that one conversation has worked in. Every hook call loads this."""

import hashlib
import json
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from editgate.edits.commands import command_of
from editgate.files import write_whole
from editgate.hooks.events import Event

_KEPT_SECONDS = 30 * 86400
_PATH_KEYS = ("file_path", "filePath", "path", "notebook_path")


def concerned(event: Event, environment: Mapping[str, str]) -> tuple[list[Path], str]:
    """The working trees that have to hear of an event, and what the user asked for last."""
    cache = Path(environment.get("XDG_CACHE_HOME") or Path.home() / ".cache", "editgate/sessions")
    starts = [*event.roots, environment.get("CLAUDE_PROJECT_DIR"), event.cwd or "."]
    homes = [*filter(None, (root_of(Path(start)) for start in starts if start))]
    name = hashlib.sha256(ascii((event.session, str(homes[:1]))).encode()).hexdigest()[:32]
    file, known = cache / name, {"roots": [], "prompt": ""}
    with suppress(OSError, ValueError):
        known = json.loads(file.read_bytes())
    visited = [root for root in map(Path, known["roots"]) if (root / ".git").exists()]
    edited = [*filter(None, map(root_of, _edited(event)))]
    named = [root for root in map(root_of, _named(event)) if root and _related(root, homes)]
    roots = list(dict.fromkeys([*homes, *visited, *edited, *named]))
    now = {"roots": [*map(str, roots)], "prompt": event.prompt or known["prompt"]}
    if now != known and roots:
        with suppress(OSError):
            cache.mkdir(0o700, parents=True, exist_ok=True)
            write_whole(file, json.dumps(now))
            for other in cache.iterdir() if event.kind == "prompt" else ():
                if other.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    other.unlink()
    if event.edits:
        return edited[:1] or homes[-1:], str(now["prompt"])
    return roots, str(now["prompt"])


def root_of(path: Path) -> Path | None:
    path = Path(os.path.realpath(path))
    return next((up for up in (path, *path.parents) if os.path.exists(up / ".git")), None)


def _edited(event: Event) -> Iterator[Path]:
    given = event.input if isinstance(event.input, dict) and event.edits else {}
    paths = [given.get(key) for key in _PATH_KEYS]
    if event.edits:
        paths += re.findall(
            r"\*\*\* \w+ File: ([^\n\\]+)", json.dumps(event.input, ensure_ascii=False)
        )
    yield from (
        Path(event.cwd, path) for path in paths if isinstance(path, str) and "\0" not in path
    )


def _named(event: Event) -> Iterator[Path]:
    """The paths in a command, such as the `../other` of `cd ../other && make`."""
    words = re.findall(r"[\w./~@+-]+", command_of(event.input)[:2000])[:50]
    yield from (path for word in words if os.path.exists(path := Path(event.cwd, word)))


def _related(root: Path, homes: list[Path]) -> bool:
    """A worktree or a submodule has a file for its `.git`."""
    return (root / ".git").is_file() or any(map(root.is_relative_to, homes))

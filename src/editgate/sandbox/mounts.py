"""What a sandbox shows of the host and, if it has mounts, where."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from editgate.policy.sandbox import SandboxSettings
from editgate.sandbox import toolchains
from editgate.sandbox.base import Places, View

TMP = Path("/tmp")
_SCRATCH, _SHARED = Path("/.editgate/scratch"), Path("/.editgate/shared")
_SYSTEM = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /sys /nix/store /snap"
# Root owns these, so it could read them even without capabilities.
_ROOTS_SECRETS = "/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssh /etc/ssl/private"
_MOST_LINKS = 40  # the kernel's own limit


@dataclass(frozen=True)
class Mount:
    source: Path
    target: Path
    writable: bool = False


def places(view: View) -> Places:
    return Places(view.repo, _SCRATCH, _SHARED)


def system() -> list[Path]:
    return [path for path in map(Path, _SYSTEM.split()) if path.exists()]


def private() -> list[Path]:
    """What stays hidden even where it lies within a system folder."""
    paths = [Path.home().resolve(), *map(Path, _ROOTS_SECRETS.split() if os.geteuid() == 0 else ())]
    # Service accounts have homes such as /usr/sbin.
    return [p for p in paths if p.exists() and len(p.parts) > 2 and p.name not in ("bin", "sbin")]


def tools(settings: SandboxSettings, repo: Path, search_path: str) -> list[Path]:
    """The programs on a `PATH`, their downloads, and what the policy lets in."""
    programs = toolchains.program_folders(search_path, system())
    outside = (folder for folder in programs if not folder.is_relative_to(repo))
    return [*outside, *toolchains.downloads().values(), *readable(settings, repo)]


def readable(settings: SandboxSettings, repo: Path) -> list[Path]:
    """The paths that the policy lets in."""
    return [Path(os.path.abspath(repo / os.path.expanduser(path))) for path in settings.read]


def plan(
    view: View, tools: Iterable[Path], shown: Sequence[Path] = (), hidden: Sequence[Path] = ()
) -> list[Mount]:
    """The mounts for a view, outermost first. `shown` is there already, but for `hidden`."""
    home, tmp = view.scratch / "home", view.scratch / "tmp"
    mounts = [
        Mount(view.scratch, _SCRATCH, True),
        # As mount points these cannot be swapped for links, which the host would follow.
        Mount(home, _SCRATCH / "home", True),
        Mount(tmp, _SCRATCH / "tmp", True),
        Mount(tmp, TMP, True),
        Mount(view.copy, view.repo, True),
    ]
    shared = (name for name in view.shared if (view.repo / name).exists())
    mounts += [Mount((view.repo / name).resolve(), _SHARED / name) for name in shared]
    visible = dict.fromkeys(shown, True) | dict.fromkeys([*hidden, view.repo], False)
    for path in sorted({name for tool in tools if tool.exists() for name in spellings(tool)}):
        nearest = next((visible[part] for part in (path, *path.parents) if part in visible), False)
        if nearest or path == TMP or (path.is_relative_to(view.repo) and _in_copy(view, path)):
            continue
        mounts.append(Mount(path.resolve(), path))
        visible[path] = True
    return sorted(mounts, key=lambda mount: len(mount.target.parts))


def spellings(path: Path) -> Iterator[Path]:
    """The path, and what it becomes as each symlink on the way is followed."""
    for _ in range(_MOST_LINKS):
        yield path
        link = next((part for part in (*reversed(path.parents), path) if part.is_symlink()), None)
        if link is None:
            return
        path = Path(os.path.normpath(link.parent / link.readlink() / path.relative_to(link)))


def _in_copy(view: View, path: Path) -> bool:
    """Whether the copy has something of its own at this path, which a mount must not hide."""
    name = path.relative_to(view.repo)
    if any((view.copy / part).is_symlink() for part in (name, *name.parents[:-1])):
        return True
    own = view.copy / name
    if own.is_dir():  # an empty one is the mount point of an earlier run
        return not name.parts or any(own.iterdir())
    return own.exists() and own.stat().st_size > 0

"""The parts of the home folder that tools need: programs and downloads, never credentials."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

_BESIDE_PROGRAMS = ("lib", "lib64", "libexec", "include", "pyvenv.cfg")
_BESIDE_SHIMS = ("bin", "libexec", "plugins", "pyenv.d", "rbenv.d", "versions", "version")
_BESIDE_MAVEN = ("boot", "conf/logging")  # the rest of `conf` may hold passwords
_WHOLE_WITH = ("pkg/tool", "lib/modules")  # Go's and Java's own folders
# Each is a variable that may move a folder, the folder's usual place, and its harmless parts.
_DOWNLOADS = (
    ("RUSTUP_HOME", ".rustup", ("settings.toml", "toolchains")),
    ("CARGO_HOME", ".cargo", ("registry", "git")),
    ("GOMODCACHE", "go/pkg/mod", ("",)),
    ("COREPACK_HOME", ".cache/node/corepack", ("",)),
    ("", ".m2", ("repository",)),
)


def downloads() -> dict[Path, Path]:
    """Toolchains and package caches on this host, by where tools expect them under `HOME`."""
    found: dict[Path, Path] = {}
    for variable, usual, parts in _DOWNLOADS:
        folder = Path(os.environ.get(variable) or Path.home() / usual).absolute()
        found |= {Path(usual, part): folder / part for part in parts}
    return {name: path for name, path in found.items() if os.path.exists(path)}


def program_folders(search_path: str, shown: Sequence[Path] = ()) -> list[Path]:
    """What must be readable, beyond `shown`, for the programs on a `PATH` to run."""

    def hidden(path: Path) -> bool:
        return path.is_relative_to(Path.home()) or not any(map(path.is_relative_to, shown))

    entries = {Path(entry) for entry in search_path.split(os.pathsep) if os.path.isabs(entry)}
    folders = {entry for entry in entries if entry.name in ("bin", "sbin", "shims")}
    # pipx, uv and hand-made links keep the real program elsewhere.
    linking = [f for f in folders if hidden(f) or f.is_relative_to("/usr/local")]
    folders |= {target.parent for folder in linking for target in _link_targets(folder)}
    needed = {path for folder in folders for path in _installation(folder)}
    return sorted(path for path in needed if hidden(path) and os.path.exists(path))


def _link_targets(folder: Path) -> Iterator[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if (
                entry.is_symlink()
                and (target := Path(os.path.realpath(entry))).parent.name == "bin"
            ):
                yield target


def _installation(folder: Path) -> list[Path]:
    prefix = folder.parent
    if Path.home().is_relative_to(prefix):
        return [folder]
    if any(os.path.exists(prefix / marker) for marker in _WHOLE_WITH):
        return [prefix]
    beside: tuple[str, ...] = _BESIDE_SHIMS if folder.name == "shims" else _BESIDE_PROGRAMS
    if os.path.exists(folder / "m2.conf"):
        beside += _BESIDE_MAVEN
    return [folder, *(prefix / name for name in beside)]

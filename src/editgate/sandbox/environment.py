"""What a command starts with in any sandbox: its variables, its own folders, its hard limits."""

import hashlib
import json
import os
import shlex
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from editgate.policy.sandbox import SandboxSettings
from editgate.sandbox.base import Places, View

_LET_IN = ("PATH", "LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "TZ", "USER", "LOGNAME")
_TOOL_SETTINGS = (
    "JAVA_HOME",
    "GOROOT",
    "LD_LIBRARY_PATH",
    "DEVELOPER_DIR",
    "SDKROOT",
    "PYENV_VERSION",
    "RUSTUP_TOOLCHAIN",
)
_NETWORK_SETTINGS = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
_THREADS_PER_PROCESS = 8


def given_variables(settings: SandboxSettings, host: Mapping[str, str]) -> dict[str, str | None]:
    """All in a host's environment that can sway a check, or the choice of its interpreter."""
    named = (entry for entry in settings.env if "=" not in entry)
    names = (*_LET_IN, *_TOOL_SETTINGS, *_NETWORK_SETTINGS, *named, "VIRTUAL_ENV", "CONDA_PREFIX")
    return {name: host.get(name) for name in names}


def from_host(settings: SandboxSettings) -> dict[str, str]:
    """The host's variables that tools need and that hold no secrets."""
    names = _LET_IN + _TOOL_SETTINGS + (_NETWORK_SETTINGS if settings.network else ())
    return {"PATH": os.defpath} | {name: os.environ[name] for name in names if name in os.environ}


def from_policy(settings: SandboxSettings) -> dict[str, str]:
    env = {}
    for entry in settings.env:
        name, given, value = entry.partition("=")
        if given or name in os.environ:
            env[name] = value if given else os.environ[name]
    return env


def own_variables(places: Places, tmp: Path) -> dict[str, str]:
    return {
        "HOME": str(places.scratch / "home"),
        "TMPDIR": str(tmp),
        "TERM": "xterm",  # under `dumb`, readline and curses ignore the keys that tests send
        # A copy may lie within a repository, which git must not climb up to.
        "GIT_CEILING_DIRECTORIES": f"{places.root.parent}:{places.scratch}",
    }


def prepare(view: View, downloads: Mapping[Path, Path] | None = None) -> None:
    """Make the command's own folders, with links from its home to the host's `downloads`."""
    home = view.scratch / "home"
    _make_folder(home)
    _make_folder(view.scratch / "tmp")
    for name, target in (downloads or {}).items():
        if not os.path.lexists(home / name):
            for parent in reversed(name.parents):
                _make_folder(home / parent)
            with suppress(FileExistsError):
                (home / name).symlink_to(target)


def _make_folder(folder: Path) -> None:
    """An earlier command may have left a link in its place."""
    if folder.is_symlink() or folder.is_file():
        folder.unlink(missing_ok=True)
    folder.mkdir(parents=True, exist_ok=True)


def launcher(settings: SandboxSettings, folder: Path, start: str) -> list[str]:
    """A shell that sets the hard limits, enters `folder` and runs `start` on its arguments."""
    enter = f"cd {shlex.quote(str(folder))} || exit 127"
    return ["/bin/sh", "-c", f"{_hard_limits(settings)}; {enter}; {start}", "sh"]


def _hard_limits(settings: SandboxSettings) -> str:
    """Those that the kernel holds: core dumps, file size and threads."""
    script = f"ulimit -c 0; ulimit -f {settings.memory // 512};"
    with suppress(OSError, IndexError, ValueError):
        # The kernel counts all of the user's threads, so this is a backstop above those there are.
        running = int(Path("/proc/loadavg").read_text().split()[3].split("/")[1])
        most = running + most_threads(settings)
        script += f" ulimit -u {most} || ulimit -p {most};"  # bash's flag, then dash's
    return f"{{ {script} }} 2>/dev/null"


def most_threads(settings: SandboxSettings) -> int:
    return settings.processes * _THREADS_PER_PROCESS


def identity(name: str, settings: SandboxSettings, *more: object) -> str:
    parts = [settings.model_dump(mode="json"), from_policy(settings), *more]
    return f"{name}:{hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:16]}"

"""Running git so that neither the caller's environment nor its index is involved."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from editgate.errors import CheckError, UsageError

# A hook sets GIT_DIR, GIT_INDEX_FILE and more for its own repository. These say nothing of that.
_KEPT = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH")
_KEPT_PREFIXES = ("GIT_SS", "GIT_CONFIG_COUNT", "GIT_CONFIG_KEY_", "GIT_CONFIG_VALUE_")


class GitError(CheckError):
    pass


@dataclass(frozen=True)
class Git:
    cwd: Path
    env: Mapping[str, str] = field(default_factory=dict)

    def __call__(self, *args: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> bytes:
        with self.start(*args, stderr=subprocess.PIPE) as process:
            out, err = process.communicate(stdin)
        if process.returncode not in ok:
            raise GitError(f"git {' '.join(args[:2])}: {err.decode(errors='replace').strip()}")
        return out

    def line(self, *args: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> str:
        return os.fsdecode(self(*args, stdin=stdin, ok=ok)).removesuffix("\n")

    def start(self, *args: str, stderr: int = subprocess.DEVNULL) -> subprocess.Popen[bytes]:
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("GIT_") or name in _KEPT or name.startswith(_KEPT_PREFIXES)
        }
        # Without optional locks, `git status` leaves the user's index as it is.
        env = inherited | {"GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"} | dict(self.env)
        pipe = subprocess.PIPE
        try:
            return subprocess.Popen(
                ["git", *args], cwd=self.cwd, env=env, stdin=pipe, stdout=pipe, stderr=stderr
            )
        except FileNotFoundError as error:
            if error.filename == "git":
                raise UsageError("editgate needs git, which is not on PATH.") from None
            raise

    def with_env(self, **env: str) -> "Git":
        return Git(self.cwd, {**self.env, **env})


def split(output: bytes) -> list[str]:
    """The fields of `-z` output."""
    return os.fsdecode(output).split("\0")[:-1]


def join(paths: Iterable[str]) -> bytes:
    """Paths as `-z --stdin` reads them."""
    return b"".join(os.fsencode(path) + b"\0" for path in paths)

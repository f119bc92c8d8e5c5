"""What every sandbox does: run one command on a copy, within limits, and leave nothing behind."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import Literal, Protocol

Stopped = Literal["timeout", "memory", "processes", "output", "cancelled"]
NOT_RUNNABLE = (126, 127)  # the shell's exit codes for a program that it cannot start


@dataclass(frozen=True)
class View:
    """All that a command may see, as paths on the host."""

    repo: Path  # where a sandbox with mounts shows the copy, so that editable installs find it
    copy: Path  # writable
    scratch: Path  # writable: reports, pipes, and the `home` and `tmp` folders
    shared: tuple[str, ...] = ()  # git-ignored folders of `repo`, read-only under `Places.shared`
    tools: tuple[Path, ...] = ()  # read-only at their own paths: interpreters, toolchains
    ports: tuple[int, ...] = ()  # of services, which it may reach even without a network


@dataclass(frozen=True)
class Places:
    """Where the parts of a view are, as the command sees them."""

    root: Path
    scratch: Path
    shared: Path


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    cwd: str = ""  # from the copy's root
    env: Mapping[str, str] = field(default_factory=dict)  # on top of the scrubbed environment
    timeout: float | None = None  # None: until it ends or is cancelled
    cancel: Event | None = None


@dataclass(frozen=True)
class Completed:
    code: int  # 127: no such program; 128 + N: ended by signal N
    output: str  # stdout and stderr together; the middle of a long one is left out
    seconds: float
    stopped: Stopped | None = None
    clipped: bool = False  # whether some of the output is left out


class Sandbox(Protocol):
    """Safe to share between threads. Raises `CheckError` when the sandbox itself fails."""

    name: str
    mounts: bool  # whether a command sees the copy at the repository's own path

    @property
    def identity(self) -> str:
        """Differs whenever the same command could give another result; part of cache keys."""

    def places(self, view: View) -> Places: ...

    def run(self, view: View, command: Command) -> Completed:
        """Return once the command has exited or was stopped, and all its children are gone."""

    def close(self) -> None: ...

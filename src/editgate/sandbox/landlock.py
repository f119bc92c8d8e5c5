"""The Linux sandbox that needs no program and no privileges: the kernel's own Landlock."""

import ctypes
import os
import struct
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from editgate.errors import CheckError
from editgate.sandbox import mounts
from editgate.sandbox.base import View
from editgate.sandbox.process import ProcessSandbox, Restrictions

_OLDEST = 4  # Linux 6.7, the first in which it holds the network
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # the same on every architecture
_SET_NO_NEW_PRIVS = 38
_PATH_RULE, _PORT_RULE = 1, 2
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_FOLDER = 1, 2, 4, 8
_MAKE_DEVICES, _MOVE, _TRUNCATE = 1 << 6 | 1 << 11, 1 << 13, 1 << 14
_IOCTL, _UNIX_SOCKET = 1 << 15, 1 << 16  # from versions 5 and 9
_CONNECT_TCP, _SEND_UDP = 1 << 1, 1 << 3  # the second from version 10
_OUTSIDE_PROCESSES = 0b11  # their abstract sockets, and signals to them; from version 6
_READ = _EXECUTE | _READ_FILE | _READ_FOLDER
_OF_A_FILE = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL | _UNIX_SOCKET
_DEVICES = "/dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty /dev/ptmx /dev/pts"


class Landlock(ProcessSandbox):
    name = "landlock"

    @contextmanager
    def confinement(self, view: View) -> Iterator[Restrictions]:
        every = (1 << 15) - 1 | _IOCTL * (_version() >= 5) | _UNIX_SOCKET * (_version() >= 9)
        scopes = _OUTSIDE_PROCESSES * (_version() >= 6)
        hidden = [*mounts.private(), view.repo.resolve()]
        system = (part for folder in mounts.system() for part in _without(folder.resolve(), hidden))
        readable = [*system, Path("/proc"), Path("/etc/resolv.conf"), *self.readable(view)]
        shared_memory = _without(Path("/dev/shm"), hidden)  # a repository can be kept there
        writable = [view.copy, view.scratch, *map(Path, _DEVICES.split()), *shared_memory]
        files = _ruleset(every, 0, scopes)
        try:
            _allow(files, readable, _READ | every & _UNIX_SOCKET)
            _allow(files, writable, every & ~_MAKE_DEVICES)
            if self.settings.network:  # a database's socket, say
                _allow(files, [Path("/")], every & _UNIX_SOCKET)
            yield Restrictions(
                rulesets=[files] if self.settings.network else [files, _offline(view.ports)]
            )
        finally:
            os.close(files)


def hide(hidden: list[Path], shown: list[Path]) -> None:
    """From now on this process can read no file under `hidden`, unless it is under `shown`."""
    ruleset = _ruleset(_READ_FILE | _MOVE, 0, 0)
    _allow(ruleset, [Path("/")], _MOVE)
    _allow(ruleset, [*_without(Path("/"), hidden), *shown], _READ_FILE)
    _libc().prctl(_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _call(_RESTRICT_SELF, ruleset, 0)


def usable() -> bool:
    return _version() >= _OLDEST


@cache
def _version() -> int:
    return int(_libc().syscall(_CREATE_RULESET, None, 0, 1)) if sys.platform == "linux" else 0


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


@cache
def _offline(services: tuple[int, ...]) -> int:
    """Rules go by port, not by host. Those left open are where a test's own server listens."""
    rights = _CONNECT_TCP | _SEND_UDP * (_version() >= 10)
    ruleset = _ruleset(_MOVE, rights, 0)
    _allow(ruleset, [Path("/")], _MOVE)  # every ruleset forbids this unless it says otherwise
    first, last = map(int, Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split())
    for port in (*services, *range(max(first, 32768), last + 1)):
        _call(_ADD_RULE, ruleset, _PORT_RULE, struct.pack("QQ", rights, port), 0)
    return ruleset


def _ruleset(files: int, network: int, scopes: int) -> int:
    handled = struct.pack("QQQ", files, network, scopes)
    return _call(_CREATE_RULESET, handled, len(handled), 0)


def _allow(ruleset: int, paths: Iterable[Path], rights: int) -> None:
    for path in paths if rights else ():
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            opened = os.open(path, os.O_PATH)
            try:
                granted = rights if path.is_dir() else rights & _OF_A_FILE
                _call(_ADD_RULE, ruleset, _PATH_RULE, struct.pack("=Qi", granted, opened), 0)
            finally:
                os.close(opened)


def _without(folder: Path, hidden: list[Path]) -> Iterator[Path]:
    """Rules can only allow, so a folder with something hidden in it is allowed piece by piece."""
    if not any(path.is_relative_to(folder) for path in hidden):
        yield folder
    elif folder not in hidden:
        for entry in folder.iterdir():
            if not entry.is_symlink():  # its target has a rule of its own, or must have none
                yield from _without(entry, hidden)


def _call(number: int, *arguments: object) -> int:
    if (result := _libc().syscall(number, *arguments)) < 0:
        raise CheckError(f"The Landlock sandbox failed: {os.strerror(ctypes.get_errno())}")
    return int(result)

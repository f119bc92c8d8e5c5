"""Stores the turns that a client never saw, so that later requests can be given them.

These are files rather than rows of the store: they are read on the path of a request, and must
come back exactly as they were, which rules out redaction.
"""

import hashlib
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from editgate.files import replacing
from editgate.logs import logger
from editgate.proxy.dialects.events import Json, dump, parse

_VERSION = 1
_SWEEP_EVERY = 3600


@dataclass(frozen=True)
class DeliveredReply:
    """What is stored about a reply that the client was given."""

    turns: list[Json] = field(default_factory=list)  # hidden turns, which belong before it
    thinking: bool = False  # whether it had thinking blocks
    session: str = ""  # its session, for a client that names none
    previous: str | None = None  # the response to continue from, in place of its own id


class Memory:
    def __init__(self, folder: Path, keep: float) -> None:
        self._folder = folder
        self._keep = keep
        self._names: set[str] = set()
        self._sweep()

    def __bool__(self) -> bool:
        return bool(self._names)

    def put(self, key: str, memo: DeliveredReply) -> None:
        """A failure is logged, not raised: the reply is good, and the client should have it."""
        name = _name(key)
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with replacing(self._folder / name, 0o600) as file:
                file.write(dump({"version": _VERSION, **asdict(memo)}))
        except OSError as error:
            logger(__name__).warning("hidden turns not stored", reason=error.strerror)
            return
        self._names.add(name)
        if time.time() > self._swept + _SWEEP_EVERY:
            self._sweep()

    def get(self, key: str) -> DeliveredReply | None:
        name = _name(key)
        if name not in self._names:
            return None
        path = self._folder / name
        with suppress(OSError, TypeError):
            data = parse(path.read_bytes()) or {}
            if data.pop("version", None) == _VERSION:
                path.touch()
                return DeliveredReply(**data)
        self._names.discard(name)
        logger(__name__).warning("hidden turns lost", file=str(path))
        return None

    def _sweep(self) -> None:
        self._swept = time.time()
        self._names = set()
        for path in self._folder.glob("*"):
            with suppress(OSError):
                if path.stat().st_mtime < self._swept - self._keep:
                    path.unlink()
                else:
                    self._names.add(path.name)


def _name(key: str) -> str:
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()[:32] + ".json"

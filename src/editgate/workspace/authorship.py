"""Who wrote what, in a working tree that an agent shares with its user and with other agents.

A ledger keeps two trees for one conversation: the working tree as it was last seen, and its
`base`, which is the same without the agent's unaccepted work. Whatever changes and is not the
agent's is merged into the base, so the two always differ by the agent's work alone.
"""

import hashlib
import json
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock

from editgate.change import Change, File, FileChange
from editgate.errors import UsageError
from editgate.workspace import disk
from editgate.workspace.merge import Unmergeable, has_none_of, merged
from editgate.workspace.objects import MissingObject
from editgate.workspace.repository import Repository
from editgate.workspace.tree import Tree

_KEPT_SECONDS = 30 * 86400
_ACTIVE_SECONDS = 900
_POLICY_FILE = "editgate.yaml"
_MAKES_A_COMMIT = r"commit(?! \(merge\))|cherry-pick|revert|am\b"  # as the reflog says it
_MOST_STEPS = 200
_GONE = b"\0gone"


@dataclass
class StoredLedger:
    """What is kept on disk. Trees and commits are given by id."""

    session: str
    base: str
    seen: str
    head: str
    commands: list[str] = field(default_factory=list)  # those that are running
    edits: list[tuple[str, str]] = field(default_factory=list)  # let through, and not yet seen
    own: list[str] = field(default_factory=list)  # the agent's unaccepted versions of files
    beneath: dict[str, str] = field(default_factory=dict)  # a version with its work: the base then
    unsure: list[str] = field(default_factory=list)  # files that may be anyone's
    mixed: list[str] = field(default_factory=list)  # in which others changed the agent's lines
    watched: bool = False  # a prompt, an edit or a command has been heard of
    wrote: bool = False  # since the user last spoke
    failure: str = ""  # why the agent's work has not passed
    failed_on: str = ""
    task: str = ""  # the one that can be undone or approved
    required: list[str] = field(default_factory=list)  # failing tests that the user asked for
    refusal: str = ""  # why no more edits are taken in this turn
    at: float = 0.0


class Ledger:
    def __init__(self, repo: Repository, record: StoredLedger) -> None:
        self._repo, self.record = repo, record

    @classmethod
    @contextmanager
    def open(cls, repo: Repository, session: str) -> Iterator["Ledger"]:
        """One process at a time has the ledgers, since each consults the others."""
        path = _folder(repo) / f"{_digest(session.encode(errors='replace'))}.json"
        with FileLock(repo.own_state / "sessions.lock", timeout=120):
            record = _load(repo, path)
            stored = record and json.dumps(vars(record))
            ledger = cls(repo, record or cls._begun(repo, session))
            yield ledger
            if json.dumps(vars(ledger.record)) != stored:
                ledger.record.at = time.time()
                disk.publish(path, json.dumps(vars(ledger.record)).encode())

    @staticmethod
    def _begun(repo: Repository, session: str) -> StoredLedger:
        """A policy that another conversation's agent wrote does not come into force this way."""
        for path in _folder(repo).glob("*.json"):
            if _written(path) < time.time() - _KEPT_SECONDS:
                path.unlink(missing_ok=True)
        base = now = repo.snapshot()
        policy = now.read(_POLICY_FILE)
        for other in records(repo) if policy != _committed(repo, _POLICY_FILE) else ():
            if _stamp(_POLICY_FILE, policy) in other.own:
                base = now.with_files({_POLICY_FILE: repo.tree(other.base).read(_POLICY_FILE)})
        return StoredLedger(session, base.id, now.id, repo.head())

    @property
    def base(self) -> Tree:
        return self._repo.tree(self.record.base)

    @property
    def seen(self) -> Tree:
        return self._repo.tree(self.record.seen)

    def expect(self, tree: Tree, change: Change) -> None:
        """The agent is about to write this edit."""
        self.record.edits.append((tree.id, tree.with_files(change.after).id))

    def begin(self, command: str) -> None:
        """All that changes from now until `end` is the agent's doing."""
        self.observe()
        self.record.commands.append(command)
        self.record.watched = True

    def end(self, command: str | None = None) -> None:
        """Without a name, every command has ended."""
        self.observe()
        running = self.record.commands
        if command is None:
            running.clear()
        elif command in running:
            running.remove(command)

    def next_turn(self) -> None:
        """The user speaks. If they broke off a command, what came after it may be theirs."""
        self.observe(unsure=True)
        record = self.record
        record.commands, record.edits, record.refusal = [], [], ""
        record.watched, record.wrote = True, False

    def settle(self, tree: Tree, paths: Iterable[str] | None = None) -> None:
        """The work in `tree`, or these files of it, is the agent's burden no more."""
        record = self.record
        taken = None if paths is None else {path: tree.read(path) for path in paths}
        record.base = (tree if taken is None else self.base.with_files(taken)).id
        still = [] if taken is None else [*record.own, *record.beneath]
        still = [stamp for stamp in still if stamp.rpartition(" ")[0] not in (taken or ())]
        record.own = [stamp for stamp in record.own if stamp in still]
        record.beneath = {stamp: was for stamp, was in record.beneath.items() if stamp in still}
        self._tidy()

    def observe(self, now: Tree | None = None, *, unsure: bool = False) -> Tree:
        """Account for all that has changed since the last time."""
        record, repo = self.record, self._repo
        now, head = now or repo.snapshot(), repo.head()
        if (now.id, head) == (record.seen, record.head):
            return now
        changed = self.seen.differences(now)
        expected = self._with_edits(now)
        rest = repo.diff(expected, now)
        if record.commands:
            others = self._others(since=min(record.at, time.time() - _ACTIVE_SECONDS))
            self._take_commits(head, rest.paths)
            # One that has been silent since the command began may have written the same before.
            busy = (other for other in others if other.at >= record.at)
            claimed = {stamp for other in busy for stamp in _claims(repo, other)}
            foreign = [file for file in rest if _stamp(file.path, file.after) in claimed]
            ours = [f.path for f in rest if f not in foreign and self.base.read(f.path) != f.after]
            self._note_own(now, ours, wrote=not unsure)
            if unsure or any(other.commands and _active(other) for other in others):
                record.unsure = sorted({*record.unsure, *ours})
        else:
            others = self._others() if _POLICY_FILE in rest.paths else []
            theirs = {stamp for other in others for stamp in other.own}
            held = (f for f in rest if f.path == _POLICY_FILE and _stamp(f.path, f.after) in theirs)
            kept_out = list(held)
            foreign = [file for file in rest if file not in kept_out]
        self._move_base(foreign)
        if head != record.head and not record.commands:  # the user has committed
            left = self.base.differences(now)
            self.settle(now, [path for path in left if now.read(path) == _committed(repo, path)])
        record.seen, record.head = now.id, head
        self._tidy(changed)
        return now

    def _others(self, since: float = 0) -> list[StoredLedger]:
        return [one for one in records(self._repo, since) if one.session != self.record.session]

    def _with_edits(self, now: Tree) -> Tree:
        """The tree as last seen, with the announced edits that have been written since."""
        tree, waiting = self.seen, []
        for pair in self.record.edits:
            change = self._repo.diff(*map(self._repo.tree, pair))
            there = [f for f in change if _shows(f, tree.read(f.path), now.read(f.path))]
            for file in there:
                try:
                    written = merged(file, tree.read(file.path))
                except Unmergeable:
                    written = now.read(file.path)
                tree = tree.with_files({file.path: written})
            self._note_own(tree, [file.path for file in there], wrote=True)
            waiting += [] if there else [pair]
        self.record.edits = waiting
        return tree

    def _note_own(self, tree: Tree, paths: list[str], *, wrote: bool) -> None:
        self.record.own = sorted({*self.record.own, *(_stamp(p, tree.read(p)) for p in paths)})
        self.record.wrote |= wrote and bool(paths)

    def _take_commits(self, head: str, changed: list[str]) -> None:
        """What a command brought by pull, merge, rebase, switch or reset is not its own work."""
        if head == self.record.head:
            return
        log = self._repo.git("reflog", f"-{_MOST_STEPS}", "--format=%H %gs", "HEAD", ok=(0, 128))
        steps = [line.partition(" ")[::2] for line in log.decode(errors="replace").splitlines()]
        commits = [commit for commit, _ in steps]
        if self.record.head not in commits:
            steps, commits = [(head, "")], [head, self.record.head]
        for index in reversed(range(commits.index(self.record.head))):
            if not re.match(_MAKES_A_COMMIT, steps[index][1]):
                with suppress(UsageError):
                    trees = (self._repo.tree(commits[n]) for n in (index + 1, index))
                    brought = self._repo.diff(*trees)
                    self._move_base([f for f in brought if f.path in changed], strict=False)

    def _move_base(self, files: list[FileChange], strict: bool = True) -> None:
        base, moved = self.base, {}
        for file in files:
            # The agent's own work can come back, as from a stash or a branch.
            stamp = _stamp(file.path, file.after)
            if stamp in self.record.beneath:
                moved[file.path] = self._repo.tree(self.record.beneath[stamp]).read(file.path)
            if stamp in self.record.beneath or stamp in self.record.own:
                continue
            try:
                moved[file.path] = merged(file, base.read(file.path))
            except Unmergeable:
                if not strict:
                    moved[file.path] = file.after
                elif file.path not in self.record.mixed:
                    self.record.mixed.append(file.path)
        self.record.base = base.with_files(moved).id

    def _tidy(self, changed: Iterable[str] = ()) -> None:
        record = self.record
        left = set(self.base.differences(self.seen))
        record.unsure, record.mixed = (
            [p for p in x if p in left] for x in (record.unsure, record.mixed)
        )
        seen, noted = self.seen, {stamp.rpartition(" ")[0] for stamp in record.beneath}
        for path in left - noted.difference(changed):
            record.beneath.setdefault(_stamp(path, seen.read(path)), record.base)
        if not left:
            record.failure = record.failed_on = ""


def records(repo: Repository, since: float = 0) -> list[StoredLedger]:
    """Those of this working tree's conversations that have changed since then, newest first."""
    paths = _folder(repo).glob("*.json")
    # A file's time comes from a coarser clock.
    found = (_load(repo, path) for path in paths if _written(path) > since - 2)
    return sorted(filter(None, found), key=lambda record: -record.at)


def _written(path: Path) -> float:
    with suppress(FileNotFoundError):  # `status` clears ledgers away without the lock
        return path.stat().st_mtime
    return 0


def _load(repo: Repository, path: Path) -> StoredLedger | None:
    """None also for one whose trees have been cleared away."""
    with suppress(FileNotFoundError):
        with suppress(ValueError, TypeError, UsageError, MissingObject):
            record = StoredLedger(**json.loads(path.read_bytes()))
            repo.tree(record.base).differences(repo.tree(record.seen))
            if record.at > time.time() - _KEPT_SECONDS:
                return record
        path.unlink()
    return None


def _claims(repo: Repository, other: StoredLedger) -> Iterator[str]:
    yield from other.own
    for pair in other.edits:
        yield from (_stamp(f.path, f.after) for f in repo.diff(*map(repo.tree, pair)))


def _active(record: StoredLedger) -> bool:
    """A conversation that was killed leaves its commands running for ever."""
    return record.at > time.time() - _ACTIVE_SECONDS


def _shows(edit: FileChange, was: File | None, now: File | None) -> bool:
    return now != was and (now == edit.after or not has_none_of(edit, now))


def _committed(repo: Repository, path: str) -> File | None:
    return repo.tree("HEAD").read(path)


def _stamp(path: str, file: File | None) -> str:
    return f"{path} {_digest(file.data if file else _GONE)}"


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _folder(repo: Repository) -> Path:
    return repo.own_state / "sessions"

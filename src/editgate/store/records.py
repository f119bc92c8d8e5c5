"""What is kept of a task. Times are seconds since the epoch."""

import time
from dataclasses import asdict, dataclass, field, fields
from datetime import UTC, datetime
from typing import Any, Literal

from editgate.change import Change
from editgate.errors import EditgateError
from editgate.verdict import EXIT_CODES, Status, Verdict

Action = Literal["proceed", "retry", "escalate", "review", "stop"]
Kind = Literal["edit", "finish", "recheck"]
WriterName = Literal["editgate", "agent"]
Reason = Literal[
    "",
    "passed",
    "shadow",
    "unchecked",
    "attempts",
    "repeat",
    "budget",
    "route",
    "gave-up",
    "findings",
    "approved",
    "declined",
    "expired",
    "conflict",
    "error",
    "interrupted",
    "undone",
]
ReviewState = Literal["pending", "approved", "rejected", "expired", "superseded"]
GAVE_UP = "gave-up"  # the code of the finding on an attempt without an edit
DEMO_DOOR = "demo"  # the dashboard says that such tasks are scripted


class StoreError(EditgateError):
    """The database cannot be reached, read or written."""


@dataclass(frozen=True)
class StoredChange:
    """A change as it is stored. Where secrets were taken out, the two trees give the original."""

    change: Change = field(repr=False)
    digest: str  # of the original
    old_tree: str = ""
    new_tree: str = ""
    redacted: bool = False


@dataclass(frozen=True)
class Spend:
    input_tokens: int = 0  # cached ones included
    output_tokens: int = 0
    cached_tokens: int = 0
    hidden_tokens: int = 0  # of replies that the client of a proxy never saw
    unpriced_tokens: int = 0
    usd: float = 0.0  # for the tokens whose price is known
    agent_seconds: float = 0.0
    check_seconds: float = 0.0  # how long the gate kept the agent waiting

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def cost(self) -> float | None:
        """US dollars, or None where that is not wholly known."""
        return self.usd if (self.tokens or self.usd) and not self.unpriced_tokens else None

    def to_json(self) -> dict[str, Any]:
        data = {name: value for name, value in asdict(self).items() if name != "usd"}
        return data | {"tokens": self.tokens, "cost": self.cost}


@dataclass(frozen=True)
class Attempt:
    number: int
    kind: Kind
    verdict: Verdict
    action: Action = "proceed"  # what was decided
    rung: int = 0  # 0: the first agent; n: the nth step of the ladder
    model: str | None = None
    prompt: str = field(default="", repr=False)
    reply: str = field(default="", repr=False)
    spend: Spend = Spend()
    at: float = field(default_factory=time.time)
    kept: StoredChange | None = field(default=None, repr=False)
    subagent: str = ""

    @property
    def status(self) -> Status:
        return self.verdict.status

    @property
    def change(self) -> Change:
        return self.verdict.change

    def to_json(self) -> dict[str, Any]:
        verdict = self.verdict.to_json()
        names = ("number", "kind", "status", "action", "rung", "model", "prompt", "reply")
        data = {name: getattr(self, name) for name in names} | self.spend.to_json()
        data |= {key: verdict[key] for key in ("feedback", "findings")}
        return data | {"at": iso(self.at), "diff": self.change.diff(), "verdict": verdict}


@dataclass(frozen=True)
class ReviewDecision:
    """What a person said to one attempt. A later decision never replaces it."""

    attempt: int
    state: Literal["approved", "rejected"]
    person: str
    note: str
    at: float


@dataclass(frozen=True)
class Outcome:
    """A task, and how it ended. Until it has, `ended_at` is None."""

    id: str
    instruction: str
    status: Status | Literal["open"] = "open"
    reason: Reason = ""
    message: str = ""  # the reason, for a person
    attempts: tuple[Attempt, ...] = ()
    applied: bool = False  # the change is in the working tree
    shadow: bool = False
    unchecked: bool = False
    files: tuple[str, ...] = ()
    must_pass: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    door: str = "library"
    writer: WriterName = "editgate"
    session: str | None = None
    repo: str = ""  # the working tree's path
    model: str | None = None  # of the first agent
    rung: int = 0
    spend: Spend = Spend()
    started_at: float = field(default_factory=time.time)
    ended_at: float | None = None
    undone_at: float | None = None
    head: str = ""  # the commit under the base
    branch: str = ""  # when it ended or asked for a review; empty for a detached HEAD
    decisions: tuple[ReviewDecision, ...] = ()
    base_tree: str = ""
    end_tree: str = ""  # the working tree when it ended, before editgate wrote anything
    # From `head` to the base, unless that is huge.
    base: StoredChange | None = field(default=None, repr=False)
    kept: StoredChange | None = field(default=None, repr=False)  # the whole change, as it ended

    @property
    def accepted(self) -> bool:
        return self.status == "accepted"

    @property
    def change(self) -> Change:
        return self.kept.change if self.kept else Change()

    @property
    def verdict(self) -> Verdict | None:
        return self.attempts[-1].verdict if self.attempts else None

    @property
    def feedback(self) -> str:
        return self.verdict.feedback if self.verdict else self.message

    @property
    def cost(self) -> float | None:
        return self.spend.cost

    @property
    def redacted(self) -> bool:
        """Whether secrets were taken out of the base or the change, so that neither replays."""
        return any(kept and kept.redacted for kept in (self.base, self.kept))

    @property
    def exit_code(self) -> int:
        if self.reason in ("shadow", "unchecked"):
            return 0
        return EXIT_CODES["error" if self.status == "open" else self.status]

    def to_json(self) -> dict[str, Any]:
        hidden = ("attempts", "spend", "base", "kept")
        data = {f.name: getattr(self, f.name) for f in fields(self) if f.name not in hidden}
        data |= {name: iso(data[name]) for name in data if name.endswith("_at")}
        data |= self.spend.to_json() | {"feedback": self.feedback, "diff": self.change.diff()}
        data["decisions"] = [asdict(one) | {"at": iso(one.at)} for one in self.decisions]
        return data | {"attempts": [attempt.to_json() for attempt in self.attempts]}


@dataclass(frozen=True)
class Review:
    """A change that is put to a person."""

    task: str
    attempt: int
    kept: StoredChange | None = field(repr=False)  # None: the agent gave up with no change
    tree: str  # the working tree at the time
    final: bool = True  # False: one edit of a task that goes on
    state: ReviewState = "pending"
    message: str = ""
    created_at: float = field(default_factory=time.time)
    expires_at: float | None = None
    settled_at: float | None = None
    person: str = ""
    note: str = ""

    @property
    def id(self) -> str:
        return f"{self.task}.{self.attempt}"

    @property
    def change(self) -> Change:
        return self.kept.change if self.kept else Change()

    def to_json(self) -> dict[str, Any]:
        data = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "kept"}
        data |= {name: iso(data[name]) for name in data if name.endswith("_at")}
        data |= {"digest": self.kept and self.kept.digest, "files": self.change.paths}
        return {"id": self.id, **data, "diff": self.change.diff()}


@dataclass(frozen=True)
class Mistake:
    """A wrong verdict: a person overrode a rejection, or reverted an accepted change."""

    task: str
    kind: Literal["override", "revert"]
    attempt: int = 0
    person: str = ""
    note: str = ""
    commit: str = ""  # the one that reverted it, if any
    at: float = field(default_factory=time.time)

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"at": iso(self.at)}


def iso(at: float | None) -> str | None:
    return None if at is None else datetime.fromtimestamp(at, UTC).isoformat(timespec="seconds")

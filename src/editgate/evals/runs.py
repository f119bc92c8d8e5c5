"""A run: one agent scored on a set. Its records are a stored format, kept as plain files."""

import json
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import Field

from editgate.cases import Case, jsonl, read_set
from editgate.cases.record import Record
from editgate.errors import UsageError
from editgate.files import write_whole
from editgate.redact import redact
from editgate.wording import clip

Arm = Literal["one-shot", "blind", "gated"]
Context = Literal["case", "files", "api", "none"]
Failure = Literal[
    "crash",
    "timeout",
    "no-edit",
    "gave-up",
    "bad-edit",
    "syntax",
    "wrong-name",
    "lint",
    "hang",
    "wrong-logic",
    "regression",
    "false-block",
    "unfit",
]
ARMS: tuple[Arm, ...] = get_args(Arm)
CONTROLS = ("reference", "nothing")
_MOST_INSTRUCTION = 4000
_NAME = re.compile(r"\w[\w.+-]{0,99}", re.ASCII)


class Variant(Record):
    """The settings of a run: agent, prompt, context and retries."""

    agent: str  # reference, nothing, command, a model as PROVIDER:ID, or a callable's name
    command: str | None = None
    base_url: str | None = None
    temperature: float | None = None
    max_tokens: int | None = None
    tools: bool = True
    timeout: float | None = None  # for one run of the command, or one request to the model
    reads: tuple[str, ...] = ()  # paths in the repository that a command may read all the same
    system: str = ""
    rules: str = ""  # the text of a rules file
    rules_file: str = "AGENTS.md"  # its name in the agent's copy
    context: tuple[Context, ...] = ("case",)
    pad: tuple[int, ...] = (0,)  # each case is run with its context filled up to so many tokens
    arm: Arm = "one-shot"
    attempts: int = 1
    ladder: bool = False  # whether the policy's stronger models take over
    samples: int = 1
    first_from: str | None = None  # the run whose answers are this one's first attempts
    policy: str = ""  # a hash of the policy

    @property
    def is_control(self) -> bool:
        return self.agent in CONTROLS


class Result(Record):
    """One answer to one case. A check that was not reached is None."""

    case: str
    digest: str = ""  # of the case, so that a changed case is not compared with its old self
    sample: int = 0
    pad: int = 0
    status: Literal["passed", "failed", "ungraded", "error"]
    failure: Failure | None = None
    detail: str = ""
    exact: bool = False
    applies: bool | None = None
    compiles: bool | None = None
    lints: bool | None = None
    passes: bool | None = None  # the case's failing tests are green
    failing: tuple[str, ...] = ()
    regressions: tuple[str, ...] = ()
    silent_wrong: bool = False
    blocked: bool = False  # the gate refused every attempt, so nothing would have landed
    fit: bool | None = None  # a person's grade, where there are no tests
    distance: int | None = None  # characters to change to reach the reference
    similarity: float | None = None
    diff: str = ""
    reference_diff: str = ""  # from the answer to the reference
    raw: str = ""
    cut_off: bool = False
    reusable: bool = False  # `diff` or `raw` is the whole answer, so another run can start from it
    attempts: int = 0
    model: str | None = None  # as the server reported it
    sampling: dict[str, Any] = Field(default_factory=dict)  # as it was really sent
    seconds: float = 0.0  # spent by the agent
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None  # US dollars; None when the price is not known
    reused_cost: float = 0.0  # the part of it that an earlier run paid
    prompt_chars: int = 0
    sandbox: str = ""
    instruction: str = ""  # its start
    origin: str = ""
    tags: tuple[str, ...] = ()
    date: str | None = None

    @property
    def key(self) -> tuple[str, int, int]:
        return self.case, self.pad, self.sample

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    @property
    def needs_a_person(self) -> bool:
        """Whether a person grades it, or has done so."""
        return self.status == "ungraded" or self.fit is not None

    def is_same(self, other: "Result") -> bool:
        """Whether it is the same change for the same case, from whichever run or sample."""
        return (self.case, self.digest, self.diff) == (other.case, other.digest, other.diff)

    def about(self, case: Case) -> "Result":
        """With what a report says of its case."""
        told = clip(redact(case.instruction), _MOST_INSTRUCTION)
        date = case.metadata.date and case.metadata.date.isoformat()
        labels = {"origin": case.origin, "tags": case.metadata.tags, "date": date}
        return self.model_copy(update=labels | {"digest": case.digest, "instruction": told})

    def graded(self, fit: bool) -> "Result":
        update = {"status": "passed" if fit else "failed", "failure": None if fit else "unfit"}
        return self.model_copy(update=update | {"fit": fit})


class Run(Record):
    version: Literal[1] = 1
    id: str
    started: str
    set: str
    set_hash: str
    planned: dict[str, str]  # case id: digest
    variant: Variant
    editgate: str = ""
    results: tuple[Result, ...] = ()

    @property
    def missing(self) -> list[tuple[str, int, int]]:
        """The keys of the results that are still to come."""
        have = {result.key for result in self.results}
        variant = self.variant
        keys = (
            (c, p, s) for s in range(variant.samples) for c in self.planned for p in variant.pad
        )
        return [key for key in keys if key not in have]

    def marked_as(self, cases: Iterable[Case]) -> "Run":
        """With the cases' tags of today: one may have been found unfair since the run."""
        known = {(case.id, case.digest): case for case in cases}
        results = (
            result.about(case) if (case := known.get((result.case, result.digest))) else result
            for result in self.results
        )
        return self.model_copy(update={"results": tuple(results)})


def new_id() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:4]}"


class Runs:
    """The runs of one repository, under its state folder."""

    def __init__(self, state: Path, checkout: Path = Path()) -> None:
        """`checkout` is where the sets that runs name by a relative path are looked for."""
        self._root, self._checkout = state / "runs", checkout

    def names(self) -> list[str]:
        """Newest first."""
        heads = sorted(self._root.glob("*/run.json"), key=lambda path: -path.stat().st_mtime_ns)
        return [head.parent.name for head in heads]

    def exists(self, name: str) -> bool:
        return (self._folder(name) / "run.json").exists()

    def load(self, name: str) -> Run:
        """A run by its name, or by a start of it that no other has."""
        names = self.names()
        fitting = [name] if name in names else [n for n in names if name and n.startswith(name)]
        if len(fitting) != 1:
            what = "Several runs fit" if fitting else "There is no run called"
            raise UsageError(f"{what} {name!r}. `editgate eval list` shows the runs.")
        folder = self._folder(fitting[0])
        run = read_run(folder / "run.json")
        rows = map(Result.model_validate, jsonl.read_journal(folder / "results.jsonl"))
        results = {result.key: result for result in rows}
        for row in jsonl.read_journal(folder / "grades.jsonl"):
            if (key := tuple(row["key"])) in results:
                results[key] = results[key].graded(row["fit"])
        order = {case: place for place, case in enumerate(run.planned)}
        ordered = sorted(results.values(), key=lambda r: (order[r.case], r.pad, r.sample))
        return run.model_copy(update={"results": tuple(ordered)})

    def open(self, name: str) -> Run:
        """A run as a person gives it, by name or as a file, marked as its set is today."""
        is_file = name.endswith(".json") or "/" in name or Path(name).is_file()
        run = read_run(Path(name)) if is_file and name not in self.names() else self.load(name)
        return self.marked(run)

    def marked(self, run: Run) -> Run:
        for path in filter(Path.is_file, (self._checkout / run.set, Path(run.set))):
            with suppress(UsageError):
                return run.marked_as(read_set(path))
        return run

    def spent(self, name: str) -> float:
        """All that the run has cost, with the answers that were lost to errors and run again."""
        rows = jsonl.read_journal(self._folder(name) / "results.jsonl")
        return sum((row["cost"] or 0.0) - row["reused_cost"] for row in rows)

    @contextmanager
    def holding(self, name: str) -> Iterator[None]:
        """Keeps a second process from running, and paying for, the same run."""
        from filelock import FileLock, Timeout

        try:
            lock = FileLock(self._folder(name) / "lock").acquire(timeout=0)
        except Timeout:
            raise UsageError(f"The run {name} is under way in another process.") from None
        with lock:
            yield

    def create(self, run: Run) -> None:
        write_run(self._folder(run.id) / "run.json", run)

    def add(self, name: str, result: Result) -> None:
        """A later result for the same key takes the place of an earlier one."""
        jsonl.append_line(self._folder(name) / "results.jsonl", result.model_dump())

    def grade(self, name: str, case: str, fit: bool, sample: int = 0, pad: int = 0) -> Result:
        """Record whether a person would merge an answer that has no tests.

        The grade holds wherever the same case got the same answer: in other arms, runs or samples.
        """
        run = self.load(name)
        result = next((r for r in run.results if r.key == (case, pad, sample)), None)
        if result is None:
            raise UsageError(f"The run {run.id} has no such answer to {case!r}.")
        if not result.needs_a_person:
            raise UsageError(f"That answer needs no person: its status is {result.status}.")
        for other, same in self.sharing(result):
            row = {"key": same.key, "fit": fit, "time": datetime.now(UTC).isoformat()}
            jsonl.append_line(self._folder(other) / "grades.jsonl", row)
        return result.graded(fit)

    def sharing(self, answer: Result) -> list[tuple[str, Result]]:
        """Each run, with its result, in which this very answer needs a person."""
        found = []
        for name in self.names():
            with suppress(UsageError, ValueError):  # a run that cannot be read
                if answer.case in read_run(self._folder(name) / "run.json").planned:
                    found += [(name, result) for result in self.load(name).results]
        return [(name, r) for name, r in found if r.needs_a_person and r.is_same(answer)]

    def _folder(self, name: str) -> Path:
        if not _NAME.fullmatch(name):
            raise UsageError(f"A run's name is letters, digits and . + - _, which {name!r} is not.")
        return self._root / name


def read_run(path: Path) -> Run:
    """A run that was saved as one file."""
    try:
        return Run.model_validate(jsonl.parse(jsonl.read_text(path), jsonl.MAX_FILE))
    except ValueError as error:
        advice = "`editgate eval run --out FILE` saves one."
        raise UsageError(f"{path} is not a run: {jsonl.explain(error)}. {advice}") from None


def write_run(path: Path, run: Run) -> None:
    write_whole(path, json.dumps(run.model_dump(), indent=1) + "\n")

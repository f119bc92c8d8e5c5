"""Mines cases from git history. Each commit gives a case, or a reason why it does not."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from editgate.cases import Case, jsonl, sets
from editgate.errors import CheckError
from editgate.evals.mining import fairness, history, instruction
from editgate.evals.mining.draft import draft
from editgate.evals.mining.history import Commit
from editgate.evals.mining.prove import Unproven, check_reference
from editgate.evals.mining.pull_requests import PullRequests
from editgate.evals.parallel import in_threads
from editgate.evals.replay import Replayer
from editgate.evals.split import Split, only_style, sweeping
from editgate.patterns import matches

REASONS = {
    "root": "has no parent here",
    "revert": "is a revert",
    "reverted": "was reverted later",
    "no-code": "changes only tests or prose",
    "style": "changes only layout, comments or docstrings",
    "sweeping": "is a sweeping refactor or only moves files",
    "filtered": "is outside --path, --max-lines or --max-files",
    "too-large": "changes more than 4 MB",
    "no-tests": "changes no test (--untested keeps these)",
    "no-message": "has no message to make an instruction of",
    "duplicate": "is the same change as another",
    "covered": "is a branch whose own commits gave cases",
    "no-failing-test": "has no test that fails before it",
    "private-tests": "is tested only through private names",
    "fails-after": "fails its own tests, even with the dependencies of its day",
    "hangs-before": "has tests that do not finish before it",
    "does-not-compile": "does not compile",
    "adds-lint": "adds a lint or type finding",
    "breaks-tests": "breaks other tests",
    "flaky": "has only flaky tests",
    "error": "could not be checked",
}
_MOST_BYTES = 4_000_000


@dataclass(frozen=True)
class MineSettings:
    rev: str = "HEAD"
    max_commits: int | None = None  # merges are not counted
    since: str | None = None
    paths: tuple[str, ...] = ()
    max_lines: int | None = None
    max_files: int | None = None
    untested: bool = False
    repeats: int = 2
    pull_requests: PullRequests = field(default_factory=PullRequests)


@dataclass(frozen=True)
class DroppedCommit:
    commit: str
    reason: str
    detail: str = ""


@dataclass
class Mined:
    commits: int = 0
    merges: int = 0
    cases: list[Case] = field(default_factory=list)  # new ones, best first
    known: list[str] = field(default_factory=list)  # commits that the set had already
    drops: list[DroppedCommit] = field(default_factory=list)

    @property
    def reasons(self) -> dict[str, int]:
        counts = Counter(drop.reason for drop in self.drops)
        return {reason: counts[reason] for reason in REASONS}


def mine(
    replayer: Replayer,
    out: Path,
    settings: MineSettings,
    *,
    jobs: int | None = None,
    ask: Callable[[str], str] | None = None,
    progress: Callable[[str], None] = lambda _: None,
) -> Mined:
    """Merge the cases into `out`. After a kill, the same call goes on where that one stopped.

    `ask` puts a prompt to a model, which then rewrites the instructions.
    """
    miner = _Miner(replayer, out, settings, jobs, ask, progress)
    commits = history.commits(replayer.repo, settings.rev, settings.max_commits, settings.since)
    branches = history.merges(replayer.repo, settings.rev, commits)
    miner.merged_by = {commit.id: merge for merge, branch in branches for commit in branch}
    walked = {commit.id for commit in commits}
    merges = [(m, branch) for m, branch in branches if sum(c.id in walked for c in branch) > 1]
    mined = miner.mined
    mined.commits, mined.merges = len(commits), len(merges)
    miner.reverted = tuple(name for commit in commits for name in commit.reverts)
    try:
        miner.work([[commit] for commit in commits])
        # A branch may bring its tests in one commit and its code in another.
        with_cases = {*mined.known, *(case.metadata.commit for case in mined.cases if case.tested)}
        unused = []
        for merge, branch in merges:
            if any(commit.id in with_cases for commit in branch):
                mined.drops.append(DroppedCommit(merge.id, "covered"))
            else:
                unused.append([merge, *reversed(branch)])
        miner.work(unused)
    finally:
        mined.cases.sort(key=lambda case: (not case.tested, -(case.metadata.rank or 0), case.id))
        sets.merge(out, mined.cases)
    miner.journal.unlink(missing_ok=True)
    return mined


@dataclass
class _Miner:
    replayer: Replayer
    out: Path
    settings: MineSettings
    jobs: int | None
    ask: Callable[[str], str] | None
    progress: Callable[[str], None]

    def __post_init__(self) -> None:
        replayer = self.replayer
        self.mined = Mined()
        self.reverted: tuple[str, ...] = ()
        self.merged_by: dict[str, Commit] = {}
        existing = sets.read_open_set(self.out)
        self._known = {case.metadata.commit for case in existing}
        self._seen = {fingerprint(case): case.id for case in existing if case.form == "patch"}
        gate = (replayer.policy, replayer.python, replayer.timeout)
        job = repr((self.out.resolve(), self.settings, *gate, bool(self.ask))).encode()
        self.journal = replayer.repo.state / "mining" / hashlib.sha256(job).hexdigest()[:16]
        self._done = {row["commit"]: row for row in jsonl.read_journal(self.journal)}

    def work(self, candidates: Sequence[Sequence[Commit]]) -> None:
        """Each candidate is a commit; or a merge, followed by the commits of its branch."""
        self.mined.known += [c[0].id for c in candidates if c[0].id in self._known]
        fresh = [c for c in candidates if c[0].id not in self._known]
        found: dict[str, Case] = {}
        try:
            for count, (commits, result) in enumerate(in_threads(self._try, fresh, self.jobs), 1):
                if isinstance(result, Case):
                    found[commits[0].id] = result
                else:
                    self.mined.drops.append(result)
                cases = len(self.mined.cases) + len(found)
                self.progress(f"{count} of {len(fresh)} commits, {cases} cases")
        finally:
            # Oldest first, so that of two like changes the original is kept whichever ended first.
            for commit in (c[0].id for c in reversed(fresh) if c[0].id in found):
                case = found[commit]
                if (first := self._seen.setdefault(fingerprint(case), case.id)) == case.id:
                    self.mined.cases.append(case)
                else:
                    self.mined.drops.append(DroppedCommit(commit, "duplicate", first))

    def _try(self, commits: Sequence[Commit]) -> Case | DroppedCommit:
        name = commits[0].id
        if row := self._done.get(name):
            return Case.model_validate(row["case"]) if "case" in row else DroppedCommit(**row)
        try:
            case = self._case(commits)
        except Unproven as error:
            drop = DroppedCommit(name, error.reason, error.detail)
            jsonl.append_line(self.journal, vars(drop))
            return drop
        except CheckError as error:
            return DroppedCommit(name, "error", str(error))
        jsonl.append_line(self.journal, {"commit": name, "case": case.to_json()})
        return case

    def _case(self, commits: Sequence[Commit]) -> Case:
        commit, repo = commits[0], self.replayer.repo
        if not commit.parents:
            raise Unproven("root")
        if commit.id.startswith(self.reverted):
            raise Unproven("reverted")
        base = repo.tree(commit.parents[0])
        parts = Split.of(repo.diff(base, repo.tree(commit.id)), self.replayer.policy.integrity)
        if history.only_undoes(repo, commit, parts.solution):
            raise Unproven("revert")
        if reason := self._without_running(parts, commit):
            raise Unproven(reason)
        # A merge's message often has the title of its pull request.
        merge = [self.merged_by[commit.id]] if commit.id in self.merged_by else []
        more = [
            *self.settings.pull_requests.about([*commits, *merge]),
            *instruction.logged(parts.prose),
        ]
        task = instruction.describe([*commits, *merge], parts.solution, more) or commit.subject
        if not task:
            raise Unproven("no-message")
        case = draft(base, parts, commit, task)
        if parts.tests:
            case = fairness.proven_fair(self.replayer, case, self.settings.repeats)
        else:
            check_reference(self.replayer.replay(case))
            case = case.tagged("untested")
        if self.ask:
            task = instruction.rewrite(task, parts.solution, self.ask)
            case = case.tagged("model-rewritten")
        return fairness.told(self.replayer.replay(case), task)

    def _without_running(self, parts: Split, commit: Commit) -> str | None:
        solution, wanted = parts.solution, self.settings
        if not solution:
            return "no-code"
        if wanted.paths and not any(matches(wanted.paths, path) for path in solution.paths):
            return "filtered"
        if sum(len(f.after.data) for f in (*solution, *parts.tests) if f.after) > _MOST_BYTES:
            return "too-large"
        if only_style(solution):
            return "style"
        if sweeping(solution, commit.subject):
            return "sweeping"
        sizes = ((solution.changed_lines, wanted.max_lines), (len(solution), wanted.max_files))
        if any(most is not None and size > most for size, most in sizes):
            return "filtered"
        return None if parts.tests or wanted.untested else "no-tests"


def fingerprint(case: Case) -> str:
    """The lines that the reference adds and removes, wherever in the files they are."""
    lines = [line for line in case.ground_truth.split("\n") if line.startswith(("+", "-"))]
    return hashlib.sha256(repr(lines or case.ground_truth).encode()).hexdigest()

"""Finding escapes: commits that broke something, as a later fix's test or a revert shows."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import count, takewhile

from editgate.change import Change
from editgate.checks.ids import file_of, function_of
from editgate.checks.results import Results
from editgate.criteria.evidence.untested import product_source
from editgate.errors import CheckError, UsageError
from editgate.evals.mining import history
from editgate.evals.mining.history import Commit
from editgate.evals.parallel import in_threads
from editgate.evals.replay import run_suites
from editgate.gate import Gate
from editgate.languages.lookup import language_of
from editgate.languages.roles import role
from editgate.policy import Policy
from editgate.workspace import Tree

_FIXES = re.compile(r"(?i)fix|\bbug|crash|regress|wrong|incorrect|broke|restore")
_ON_PURPOSE = re.compile(r"(?i)\W*(feat|add|remove|drop|deprecate|implement|introduce|support)")
_NOT_THERE = ("ImportError", "ModuleNotFoundError", "NameError")
_MOST_FILES = 12  # of the product, in one fix
_SECONDS = 60  # for one file's tests on old code, which may hang


@dataclass(frozen=True)
class Escape:
    commit: Commit
    fix: Commit
    test: str = ""  # the fix's test that the commit broke; empty for a revert


def find_escapes(
    gate: Gate, rev: str, most: int, jobs: int | None, progress: Callable[[str], None]
) -> list[Escape]:
    """Those that the last `most` commits of the main line mended, newest fix first."""
    line, policy = history.main_line(gate.repo, rev), gate.policy
    found = dict(enumerate(_reverted(gate, line[:most]), len(line)))

    def search(at: int) -> Escape | None:
        return _Fix(gate, policy, line, at).escape()

    fixes = [at for at, commit in enumerate(line[:-1][:most]) if _may_be_a_fix(commit)]
    for done, (at, escape) in enumerate(in_threads(search, fixes, jobs), 1):
        found |= {at: escape} if escape else {}
        progress(f"{done} of {len(fixes)} commits searched, {len(found)} escapes")
    # A commit counts once, with the first fix that it needed.
    newest_first = sorted(found.values(), key=lambda escape: escape.fix.date, reverse=True)
    return list({escape.commit.id: escape for escape in newest_first}.values())


def _may_be_a_fix(commit: Commit) -> bool:
    return bool(_FIXES.search(commit.message) or not _ON_PURPOSE.match(commit.subject))


def _reverted(gate: Gate, line: Sequence[Commit]) -> Iterator[Escape]:
    if not line:
        return
    since = f"{line[-1].parents[0]}..{line[0].id}" if line[-1].parents else line[0].id
    reverts = [commit for commit in history.between(gate.repo, since) if commit.reverts]
    for fix in reverts:
        for name in fix.reverts:
            try:
                undone = history.main_line(gate.repo, name, 1)[0]
            except UsageError:
                continue  # it was rebased away
            restored = any(fix.id.startswith(one) for later in reverts for one in later.reverts)
            lasting = undone.parents and not undone.reverts and not restored
            if lasting and product_source(change_of(gate, undone), gate.policy):
                yield Escape(undone, fix)


def change_of(gate: Gate, commit: Commit) -> Change:
    return gate.repo.diff(gate.repo.tree(commit.parents[0]), gate.repo.tree(commit.id))


class _Fix:
    """One commit of the main line. A higher place in `line` is an older commit."""

    def __init__(self, gate: Gate, policy: Policy, line: Sequence[Commit], at: int) -> None:
        self._gate, self._policy, self._line, self._at = gate, policy, line, at
        self._tree, change = gate.repo.tree(line[at].id), change_of(gate, line[at])
        self._product = [file for file in product_source(change, policy) if file.before]
        self._files = [
            f.path for f in change if f.after and role(f.path, policy.integrity) == "tests"
        ]

    def escape(self) -> Escape | None:
        if not self._files or not 0 < len(self._product) <= _MOST_FILES:
            return None
        buggy = self._run(self._at + 1, self._files)
        red = [t for t in buggy.having("failed") if buggy.tests[t].exception not in _NOT_THERE]
        mended = self._run(self._at, red).having("passed") if red else ()
        if not (tests := [test for test in red if test in mended]):
            return None
        self._files = sorted(set(map(file_of, tests)))
        results, bad = cache(lambda at: self._run(at, tests)), self._at + 1
        for good in self._likely_places():
            if passing := [test for test in tests if results(good).status(test) == "passed"]:
                break
            if all(_not_there(results(good), test) for test in tests):
                return None  # older code has none of what the test is about
            bad = good
        else:
            return None
        test = passing[0]
        while good - bad > 1:
            middle = (good + bad) // 2
            good, bad = (
                (middle, bad) if results(middle).status(test) == "passed" else (good, middle)
            )
        # Once more on each side, since a flaky test would lead anywhere.
        broken, sound = (self._run(at, [test]).tests.get(test) for at in (bad, good))
        if not (broken and sound) or (broken.status, sound.status) != ("failed", "passed"):
            return None
        same = broken.exception == buggy.tests[test].exception
        return Escape(self._line[bad], self._line[self._at], test) if same else None

    def _likely_places(self) -> list[int]:
        """Just before each commit that wrote the mended lines, and ever further back."""
        parent, oldest = self._at + 1, len(self._line) - 1
        place = {commit.id: at for at, commit in enumerate(self._line)}
        writers = {place[name] + 1 for name in self._blamed() if name in place}
        strides = takewhile(oldest.__gt__, (parent + 4**n for n in count(1)))
        return sorted(
            at for at in {*sorted(writers)[:4], *strides, oldest} if parent < at <= oldest
        )

    def _blamed(self) -> Iterator[str]:
        for file in self._product:
            last = len(file.before.lines) if file.before else 0
            near = [(max(old.start, 1), min(old.stop + 1, last)) for old, _ in file.spans]
            if ranges := [f"-L{first},{end}" for first, end in near[:20] if first <= end]:
                options = ("--first-parent", "--incremental", *ranges, self._line[self._at + 1].id)
                listing = self._gate.repo.git("blame", *options, "--", file.path, ok=(0, 128))
                yield from re.findall(r"(?m)^[0-9a-f]{40,}(?= )", listing.decode(errors="replace"))

    def _run(self, at: int, tests: Sequence[str]) -> Results:
        """The fix's tests, with their helpers, on the code of another commit."""
        try:
            only = sorted(set(map(function_of, tests)))
            return run_suites(self._gate, self._with_tests(at), only, timeout=_SECONDS)
        except CheckError:
            return Results()

    def _with_tests(self, at: int) -> Tree:
        old, settings = self._gate.repo.tree(self._line[at].id), self._policy.integrity
        helpers = (
            path for path in old.differences(self._tree) if role(path, settings) == "support"
        )
        files = ((path, self._tree.read(path)) for path in (*self._files, *helpers))
        return old.with_files({p: language_of(p).behaviour.lenient(f) for p, f in files if f})


def _not_there(results: Results, test: str) -> bool:
    return test not in results.tests or results.tests[test].exception in _NOT_THERE

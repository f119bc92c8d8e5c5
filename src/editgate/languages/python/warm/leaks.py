"""Whether the tests of a narrowed run now leave something that another test could meet."""

from editgate.languages.python.events import PytestRun
from editgate.languages.python.inside.editgate_runner.names import holder_of
from editgate.languages.python.warm import order
from editgate.languages.python.warm.forks import ForkJob, Forks

_FEW = 0.4  # of the tests: with more, a try that fails would cost more than one that works saves


def leak(forks: Forks, runs: list[PytestRun], jobs: list[ForkJob], tests: list[str]) -> str:
    """What they leave, in words; empty if nothing is new."""
    testmap, copy = forks.testmap, forks.runner.working_copy
    for path in sorted(copy.disturbed()):
        kinds = ("write", "touch") if copy.is_right(path) else ("write",)
        if testmap.marked(f"{kind}:{path}" for kind in kinds).isdisjoint(tests):
            return f"the tests now write {path}"
    lines = [testmap.unexplained(_state(run), tests) for run in runs]
    # Tests that share a place can leave it otherwise than each does alone. Running them on the old
    # code shows whether they always did. Those nearest to the place are mostly enough for that.
    leaving = [
        testmap.leaving(job["only"]) if new else [] for job, new in zip(jobs, lines, strict=True)
    ]
    nearest = [testmap.sharing(some, new) for some, new in zip(leaving, lines, strict=True)]
    if sum(map(len, nearest)) < sum(map(len, leaving)) * _FEW:
        lines = _not_left_before(forks, jobs, nearest, lines)
    lines = _not_left_before(forks, jobs, leaving, lines)
    name = holder_of(min(set[str]().union(*lines), default=""))
    return name and f"the tests now leave {name.replace(':', '.').lstrip('.')} otherwise"


def _not_left_before(
    forks: Forks, jobs: list[ForkJob], tests: list[list[str]], lines: list[set[str]]
) -> list[set[str]]:
    """Of each job's lines, those that these of its tests do not leave on the map's tree."""
    testmap, open_jobs = forks.testmap, [n for n, new in enumerate(lines) if new and tests[n]]
    slow = order.takes_long(testmap, (test for n in open_jobs for test in tests[n]))
    # Where each test's state is its own, the old code would hardly tell another story.
    if not open_jobs or (slow and not testmap.mingled):
        return lines
    names = [[*{*map(holder_of, new)}] for new in lines]
    again = [jobs[n] | {"only": tests[n], "adjoining": (), "state_of": names[n]} for n in open_jobs]
    seen = dict(zip(open_jobs, map(_state, forks.run(testmap.tree, again)), strict=True))
    return [new.difference(seen.get(n, ())) for n, new in enumerate(lines)]


def _state(run: PytestRun) -> list[str]:
    return list(run.events.other.get("state", ()))

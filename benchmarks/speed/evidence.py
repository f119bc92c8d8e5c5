"""What the search for broken references, and the probes on changed lines, add to a check."""

import argparse
import time
from collections.abc import Iterator
from itertools import islice
from random import Random

from changes import as_diff, body_edits
from projects import Project
from timing import Row, timed

from editgate import Gate
from editgate.checks.base import Suite
from editgate.criteria.evidence.untested import changed_lines
from editgate.languages.catalogue import all_checks

_EDITS = 5
_WITHOUT = "version: 1\nchecks: [{use: python-compile}, {use: ruff}, {use: pytest}]\n"


def evidence(project: Project, options: argparse.Namespace) -> Iterator[Row]:
    """Each harmless edit is spelt anew for each check, so that no result is in the cache."""
    diffs = (as_diff(project.repo, files) for files in body_edits(project, Random(options.seed)))
    adding = (diff for diff in diffs if "hash(0)" in diff and "\n-" not in diff)
    (policy := project.repo.with_name("without.yaml")).write_text(_WITHOUT)
    repo = project.repo
    with Gate(repo) as cold, Gate(repo) as warm, Gate(repo, policy=policy) as without:
        warm.warm()
        without.warm()
        for diff in islice(adding, _EDITS):
            edits = [diff.replace("hash(0)", f"hash({time.time_ns()})") for _ in range(3)]
            verdict, seconds = timed(cold, edits[0])
            search = sum(run.seconds for run in verdict.checks if run.stage == "references")
            row = {"part": "evidence", "references cold": search / (seconds - search)}
            pair = zip((warm, without), edits[1:], strict=True)
            first, second = (timed(gate, edit, depth="affected")[1] for gate, edit in pair)
            yield row | {"references warm": first - second, "probes": _probes(cold, edits[0])}


def _probes(gate: Gate, edit: str) -> float:
    """A cold run of the suite with probes, over one without."""
    change = gate.read(edit)
    with gate.context(gate.repo.snapshot(), change) as context:
        context.watched = changed_lines(change, context.policy)
        suite = next(check for check in all_checks(context) if isinstance(check, Suite))
        start = time.perf_counter()
        suite.run(context, context.head)
        middle = time.perf_counter()
        suite.measure(context)
        return (time.perf_counter() - middle) / (middle - start)

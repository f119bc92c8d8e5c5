"""editgate beside a cold run and its peers. docs/measurements.md gives the method."""

import argparse
import json
from pathlib import Path

import growth
import seeded
from commits import commits
from evidence import evidence
from mutants import mutants
from projects import PROJECTS, Project
from report import report
from vitest import vitest

_FOR_EACH_PROJECT = {
    "commits": commits,
    "edits": seeded.edits,
    "evidence": evidence,
    "mutants": mutants,
}
_FOR_THE_FIRST = {"client": seeded.client}
_BY_THEMSELVES = {"files": growth.files, "tests": growth.tests, "vitest": vitest}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    sources = "source distributions, or git repositories; else five known distributions"
    parser.add_argument("sources", nargs="*", help=sources)
    parser.add_argument("--with", dest="needs", nargs="+", default=[], help="what the tests need")
    parser.add_argument("--against", help="a Python with another editgate, to time the edits in")
    parser.add_argument("--work", type=Path, default=Path("build/speed"))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--commits", type=int, default=20, help="of each git repository")
    parser.add_argument("--bodies", type=int, default=20, help="timed edits to function bodies")
    parser.add_argument("--additions", type=int, default=9, help="methods, keywords, constants")
    parser.add_argument("--untimed", type=int, default=80, help="edits for the verdicts alone")
    parser.add_argument("--chain", type=int, default=20)
    parser.add_argument("--pause", type=float, default=2, help="seconds between a chain's edits")
    parts = ",".join([*_FOR_EACH_PROJECT, *_FOR_THE_FIRST, *_BY_THEMSELVES])
    parser.add_argument("--parts", default=parts, help=f"some of {parts}")
    parser.add_argument("--report", type=Path, nargs="+", help="print these earlier runs' rows")
    options = parser.parse_args()
    if options.report:
        report([json.loads(line) for p in options.report for line in p.read_text().splitlines()])
        return
    work, wanted = options.work.resolve(), options.parts.split(",")
    work.mkdir(parents=True, exist_ok=True)
    given = () if set(wanted) <= _BY_THEMSELVES.keys() else options.sources or PROJECTS
    projects = [Project.set_up(source, work, options.needs) for source in given]
    runs = [
        (n, p.name, part(p, options)) for n, part in _FOR_EACH_PROJECT.items() for p in projects
    ]
    runs += [(n, p.name, f(p, options)) for n, f in _FOR_THE_FIRST.items() for p in projects[:1]]
    runs += [(name, "", part(work)) for name, part in _BY_THEMSELVES.items()]
    rows = []
    with (work / f"rows-{options.seed}.jsonl").open("w", buffering=1) as log:
        for name, project, measured in runs:
            for row in measured if name in wanted else ():
                rows.append(row | {"project": project})
                print(json.dumps(rows[-1]), file=log)
    report(rows)


main()

"""One run of pytest in a new process."""

import json
import os
import re
import sys
from dataclasses import replace
from typing import Any

from editgate.checks.context import CheckContext
from editgate.checks.ids import stray_id
from editgate.checks.reports import read_report
from editgate.checks.results import Results, TestResult
from editgate.errors import CheckError
from editgate.languages.python.coverage import UNPROBED, VARIABLE, Probes, take_log, upset_by_probes
from editgate.languages.python.discovery import PYTEST_FILE, unittest_files
from editgate.languages.python.events import Events, PytestRun
from editgate.languages.python.interpreter import INSIDE, interpreter
from editgate.policy.checks import CheckSpec
from editgate.sandbox.base import Completed
from editgate.workspace import Tree, disk

_NO_TESTS = 5  # pytest's exit code
_TOP_MODULE = re.compile(r"(?:(?:src|lib)/)?(\w+)(?=/)|(?:src|lib)/(\w+)\.py$")


def run_cold(
    context: CheckContext, spec: CheckSpec, tree: Tree, probes: Probes | None = None, **request: Any
) -> PytestRun:
    python = interpreter(context)
    if "pytest" not in python.modules:
        paths = [path for path in tree.paths() if path.startswith(spec.cwd)]
        if any(map(PYTEST_FILE.search, paths)) or unittest_files(tree, paths, spec.cwd):
            raise CheckError(
                f"pytest is not installed for {python.executable}. Install it there, or name "
                "the project's interpreter with --python."
            )
        return PytestRun(Results(), Events())
    events, done = run_pytest(context, spec, tree, probes, **request)
    results = events.results(done)
    if probes and upset_by_probes(results):
        plain = run_cold(context, spec, tree, **request)
        return replace(plain, events=replace(plain.events, probed=[UNPROBED]))
    if request.get("only") is None and not (results.problem or events.stopped):
        results = replace(results, tests=results.tests | _ending(spec.title, results, done))
    return PytestRun(results, events)


def run_pytest(
    context: CheckContext, spec: CheckSpec, tree: Tree, probes: Probes | None = None, **request: Any
) -> tuple[Events, Completed]:
    python, places = interpreter(context), context.places
    disk.remove(report := context.scratch / "pytest.jsonl")
    request |= {"root": str(places.root), "args": spec.args}
    request["report"] = str(places.scratch / report.name)
    disk.publish(context.scratch / "pytest.json", json.dumps(request).encode())
    argv = [python.executable, str(INSIDE / "launch.py"), str(places.scratch / "pytest.json")]
    env, log = spec.variables, context.scratch / "pytest.lines"
    if probes:
        probes.write(log, places.root)
        env[VARIABLE] = str(places.scratch / log.name)
    done = context.run(tree, argv, spec.cwd, env, served=True)
    try:
        events = Events.read(read_report(report) or b"")
    except ValueError:
        events = Events(other={"done": 1, "aborted": "It left a report that cannot be read."})
    events.probed = [take_log(log)] if probes else []
    require_the_copy(context, spec, events.other.get("foreign", {}))
    return events, done


def _ending(title: str, results: Results, done: Completed) -> dict[str, TestResult]:
    """A failure of the run as a whole: a coverage floor, a limit on warnings, a hook at its end."""
    if floor := re.search(r"(?m)^(ERROR: Coverage failure|FAIL Required test cov).*", done.output):
        return {stray_id(title, "coverage floor"): TestResult("failed", floor[0])}
    if done.code in (0, _NO_TESTS) or results.broken or results.having("failed"):
        return {}
    tail = "\n".join(done.output.strip().splitlines()[-12:])[-1500:]
    return {title: TestResult("failed", f"every test passes, but it exits with {done.code}", tail)}


def require_the_copy(context: CheckContext, spec: CheckSpec, foreign: dict[str, str]) -> None:
    """Tests that import an installed copy of the project say nothing about the change."""
    for path in context.change.paths:
        inner = os.path.relpath(path, spec.cwd or ".")
        if not path.endswith(".py") or not (match := _TOP_MODULE.match(inner)):
            continue
        package = os.path.join(spec.cwd, match[0], "__init__.py")
        file = foreign.get(name := match[1] or match[2])
        if (
            file
            and name not in sys.stdlib_module_names
            and (match[2] or context.base.read(package))
        ):
            raise CheckError(
                f"The tests import {name} from {file}, not from this repository, so they "
                "cannot see the change. Install the project with `pip install -e .`."
            )

"""`editgate doctor`: tries the policy, sandbox and checks, and says how to fix each problem."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from editgate.agents import AgentSettings, open_model
from editgate.change import Change
from editgate.checks.base import Analyser, Suite
from editgate.checks.context import CheckContext
from editgate.checks.ids import is_stray
from editgate.checks.results import TestResult
from editgate.checks.sides import Build
from editgate.criteria import try_examples
from editgate.errors import EditgateError
from editgate.gate import Gate
from editgate.languages.catalogue import all_checks
from editgate.languages.python.interpreter import interpreter
from editgate.onboarding.outside import only_outside
from editgate.patterns import matches
from editgate.policy import POLICY_FILE, Policy
from editgate.registry import LANGUAGES
from editgate.store import open_store
from editgate.wording import counted
from editgate.workspace import Tree

Health = Literal["ok", "warning", "problem"]
Examined = tuple[Health, str]

_HIDDEN = (
    "If it works outside editgate, it may need what the sandbox hides: "
    "see `sandbox.env`, `files`, `read` and `network`."
)
_MOST_NAMED = 30
_SLOW = 0.5  # of the time limit


@dataclass(frozen=True)
class Diagnosis:
    name: str
    status: Health
    message: str  # a first line, then how to mend it
    seconds: float = 0.0


def diagnose(gate: Gate, *, policy_given: bool) -> Iterator[Diagnosis]:
    """Runs every check on the working tree, which also fills the cache for the first verdict."""
    tree = gate.repo.snapshot()
    policy = gate.policy_for(tree)
    yield Diagnosis("policy", *(("ok", "from --policy") if policy_given else _policy(gate, tree)))
    yield (sandbox := _examined("sandbox", lambda: _sandbox(gate, tree)))
    if sandbox.status == "problem":
        return
    with gate.context(tree, Change()) as context:
        yield from _checks(context)
    if any(rule.examples.passing or rule.examples.failing for rule in policy.criteria):
        yield _examined("criteria", lambda: _examples(gate, tree, policy))
    yield _examined("store", lambda: _store(gate, policy))
    for rung in policy.escalate:
        if rung.model:
            yield _examined(rung.model, partial(_model, rung.model, rung.base_url))


def _examined(name: str, examine: Callable[[], Examined]) -> Diagnosis:
    start = time.perf_counter()
    try:
        diagnosis = Diagnosis(name, *examine())
    except (EditgateError, OSError) as error:
        diagnosis = Diagnosis(name, "problem", str(error).strip())
    return replace(diagnosis, seconds=round(time.perf_counter() - start, 3))


def _policy(gate: Gate, tree: Tree) -> Examined:
    written = tree.read(POLICY_FILE)
    if written != gate.repo.tree(gate.repo.head()).read(POLICY_FILE):
        return "warning", (
            f"{POLICY_FILE} is not committed as it is\n"
            "Commit it: until then, `editgate check` judges the working tree by HEAD's policy."
        )
    return "ok", POLICY_FILE if written else "the defaults; `editgate init` writes one"


def _sandbox(gate: Gate, tree: Tree) -> Examined:
    with gate.context(tree, Change()) as context:
        name, done = context.resources.sandbox.name, context.run(tree, ["/bin/sh", "-c", ":"])
    if done.code:
        return "problem", f"{name} cannot run a shell\n{done.output}"
    if name == "process":
        return "warning", "process, which hides neither your files nor the network from tests"
    return "ok", name


def _checks(context: CheckContext) -> Iterator[Diagnosis]:
    checks = all_checks(context)
    if not checks:
        yield Diagnosis("checks", "problem", f"none\nName your commands in {POLICY_FILE}.")
    if any(check.spec.use in LANGUAGES["python"] for check in checks):
        yield (python := _examined("python", lambda: _python(context)))
        if python.status == "problem":
            return
    paths = context.base.paths()
    for check in checks:
        spec = check.spec
        context.progress(spec.title)
        if isinstance(check, Analyser):
            yield _examined(spec.title, partial(_analyser, context, check))
        elif isinstance(check, Suite):
            yield _examined(spec.title, partial(_suite, context, check))
        elif isinstance(check, Build):
            yield _examined(spec.title, partial(_build, context, check))
        if spec.source and spec.paths and not any(matches(spec.paths, path) for path in paths):
            yield Diagnosis(spec.title, "warning", f"no file fits its `paths` ({spec.source})")


def _python(context: CheckContext) -> Examined:
    python = interpreter(context)
    return "ok", f"{python.executable} ({'.'.join(map(str, python.version))})"


def _analyser(context: CheckContext, analyser: Analyser) -> Examined:
    spec = analyser.spec
    if why := analyser.why_left_out(context):
        return (
            "warning",
            f"skipped: {why}\nTo have it run, install it and take `optional` off its entry.",
        )
    found = analyser.analyse(context, context.base, None)
    if found and spec.run and not spec.report:
        return "problem", (
            f"{found[0].message}\n{found[0].detail}\n"
            "Make it pass, or give it a `report` so that old findings can be told from new."
        )
    return "ok", f"{counted(len(found), 'old finding')}, never blamed" if found else "no findings"


def _build(context: CheckContext, build: Build) -> Examined:
    files, said = build.built(context, context.base)
    if made := [file for file in (files or {}).values() if file]:
        return "ok", f"builds {counted(len(made), 'file')}"
    summary = "fails" if files is None else "builds nothing"
    return "problem", "\n".join([summary, *said.splitlines()[-10:], _HIDDEN])


def _suite(context: CheckContext, suite: Suite) -> Examined:
    start = time.perf_counter()
    context.resources.keep(suite.spec, context.base, results := suite.run(context, context.base))
    slow = time.perf_counter() - start > context.limit * _SLOW
    if differing := [*only_outside(context, suite, results)]:
        summary = f"{counted(len(differing), 'test')} can pass only outside the sandbox"
        return "problem", "\n".join([summary, *differing[:_MOST_NAMED]])
    if results.problem:
        return "problem", f"the run {results.problem}\n{_HIDDEN}"
    passed, skipped = (len(results.having(status)) for status in ("passed", "skipped"))
    counts = f"{passed} passed" + (f", {skipped} skipped" if skipped else "")
    failing = results.broken | {test: results.tests[test] for test in results.having("failed")}
    named = "\n".join(_failure(suite, *failure) for failure in list(failing.items())[:3])
    if not passed and (failing or results.tests):
        advice = f"Are the project's dependencies installed? {_HIDDEN}"
        return "problem", "\n".join(filter(None, ["no test passes", named, advice]))
    if failing:
        summary = f"{counts}; {counted(len(failing), 'old failure')}"
        return "warning", f"{summary}\n{named}"
    if not passed:
        return "warning", "no tests\nWithout any, only what compilers and linters see is caught."
    if slow:
        return "warning", f"{counts}, near the time limit\nRaise `sandbox.timeout`."
    return "ok", counts


def _failure(suite: Suite, test: str, result: TestResult) -> str:
    title = suite.spec.title
    if test == title:  # an exit code names no cause, so the output must
        return f"{title}: {result.message}\n{result.detail}".strip()
    return f"{title if is_stray(test, title) else test}: {result.message}"


def _examples(gate: Gate, tree: Tree, policy: Policy) -> Examined:
    if wrong := try_examples(policy, lambda change: gate.context(tree, change)):
        return "problem", "\n".join([f"{counted(len(wrong), 'example')} wrong", *wrong])
    return "ok", "every example does as it says"


def _store(gate: Gate, policy: Policy) -> Examined:
    open_store(gate.repo.state, policy.store)
    return "ok", "the policy's database" if policy.store.url else f"in {gate.repo.state}"


def _model(model: str, base_url: str | None) -> Examined:
    try:
        open_model(AgentSettings(model, base_url))
    except EditgateError as error:
        return "warning", str(error)  # only `editgate run` needs it
    return "ok", "set up; no request was sent"

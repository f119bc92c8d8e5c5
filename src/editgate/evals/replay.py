"""Rebuilding a case's trees in its repository, and running the tests on them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from editgate.cases import Case
from editgate.cases.patches import apply_patch
from editgate.cases.record import to_bytes, unpack_files
from editgate.change import Change, File
from editgate.checks.base import Suite
from editgate.checks.results import Results
from editgate.checks.toolchain import Files, Unsatisfiable
from editgate.errors import CheckError, UsageError
from editgate.evals.scripts import guarded
from editgate.evals.snippets import in_python, splice, standing_alone
from editgate.gate import Gate
from editgate.languages.catalogue import all_checks
from editgate.languages.roles import changed_settings, role, with_old_settings
from editgate.policy import Policy
from editgate.policy.checks import CheckSpec
from editgate.workspace import Repository, Tree

_PYTHON_CHECKS = (CheckSpec(use="python-compile"), CheckSpec(use="ruff"), CheckSpec(use="pytest"))


@dataclass(frozen=True)
class Replay:
    """A case, resolved to trees."""

    case: Case
    gate: Gate
    base: Tree  # what the agent sees
    hidden: dict[str, File | None]
    reference: Change  # empty in an open case
    packages: Files = field(default_factory=dict)  # laid over each tree that is checked

    @cached_property
    def before(self) -> Tree:
        """The base with the hidden tests."""
        return self.base.with_files(self.hidden | self.packages)

    def graded_part(self, answer: Change) -> Change:
        """An answer without its changes to tests and their settings."""
        own = {*self.reference.paths, *self.case.files}
        settings, after = self.gate.policy.integrity, {}
        for file in answer:
            kind = "product" if file.path in own else role(file.path, settings)
            if file.path not in self.hidden and kind not in ("tests", "support"):
                tampered = kind == "config" and changed_settings(file)
                after[file.path] = with_old_settings(file) if tampered else file.after
        return Change.between(answer.before, after)

    def after(self, answer: Change) -> Tree:
        return self.before.with_files(self.graded_part(answer).after)

    def test(self, tree: Tree, only: Sequence[str] | None = None, **settings: Any) -> Results:
        if self.packages:
            settings["cold"] = True  # a warm runner has today's packages loaded
        return run_suites(self.gate, tree.with_files(self.packages), only, **settings)


class Replayer:
    """Rebuilds cases and checks them under today's policy, since old commits may have none."""

    def __init__(
        self,
        repo: str | Path = ".",
        *,
        policy: Policy | str | Path | None = None,
        python: str | None = None,
        timeout: float | None = None,
    ) -> None:
        with Gate(repo, policy=policy) as today:
            given = today.policy
        # A `cases:` criterion would bring hidden tests into the feedback.
        criteria = tuple(rule for rule in given.criteria if not getattr(rule, "cases", None))
        strict: dict[str, object] = {"mode": "enforce", "on_error": "block", "criteria": criteria}
        # The history has the solutions.
        strict["sandbox"] = given.sandbox.model_copy(update={"git": False})
        self.policy = given.model_copy(update=strict)
        self.python, self.timeout = python, timeout
        self.gate = Gate(repo, policy=self.policy, python=python, timeout=timeout)
        # The repository's own checks and criteria say nothing of a case that has no commit.
        alone = self.policy.model_copy(update={"checks": _PYTHON_CHECKS, "criteria": ()})
        self._alone = Gate(repo, policy=alone, python=python, timeout=timeout)
        self.repo = self.gate.repo

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.gate.close()
        self._alone.close()

    def sandbox(self) -> str:
        """The name of the sandbox in which answers run. Raises `CheckError` if none works."""
        return self.gate.resources(self.repo.tree("HEAD")).sandbox.name

    def warm(self) -> None:
        """Start test runs from a process that has pytest loaded, where that can be done."""
        with suppress(CheckError):
            self.gate.warm(wait=False, mapped=False)

    def replay(self, case: Case) -> Replay:
        """Raises `CheckError` if the case's commit is not here or a patch of it does not fit."""
        gate = self.gate if case.base.commit else self._alone
        base = base_of(gate.repo, case)
        hidden = apply_patch(base, case.test_patch).after | unpack_files(case.tests)
        replay = Replay(case, gate, base, guarded(hidden), reference_of(base, case))
        if not case.base.own_packages:
            return replay
        return replace(replay, packages=self._packages_of(replay.after(replay.reference)))

    def _packages_of(self, then: Tree) -> Files:
        """What gives an old tree the packages that it asks for, where today's are others."""
        today = self.repo.tree("HEAD")
        files: Files = {}
        change = self.repo.diff(today, then)
        try:
            for toolchain in self.gate.resources(today).toolchains.values():
                files |= toolchain.packages(today, then, change)[1]
        except Unsatisfiable as fault:
            raise CheckError(fault.finding.message) from None
        return files


def run_suites(
    gate: Gate,
    tree: Tree,
    only: Sequence[str] | None = None,
    *,
    fresh: bool = False,
    cold: bool = False,
    timeout: float | None = None,
) -> Results:
    """Run every suite on one tree. `cold` passes over the warm runner, `fresh` the cache too."""
    total = Results()
    with gate.context(tree, Change(), timeout=timeout, cold=cold or fresh) as context:
        for suite in (check for check in all_checks(context) if isinstance(check, Suite)):
            if only is not None:
                results = suite.narrowed(tree, only).run(context, tree, only)
            else:
                results = suite.run(context, tree) if fresh else suite.results(context, tree)
            total = Results(
                total.tests | results.tests,
                total.broken | results.broken,
                total.problem or results.problem,
                total.running or results.running,
            )
    return total


def base_of(repo: Repository, case: Case) -> Tree:
    try:
        tree = repo.tree(case.base.commit or repo.objects.write(b"tree", b""))
    except UsageError:
        raise CheckError(
            f"The commit {case.base.commit} is not in {repo.root}. "
            "Name the set's repository with --repo, and fetch its whole history."
        ) from None
    tree = tree.with_files(apply_patch(tree, case.base.patch).after)
    if case.form == "snippet":
        text = standing_alone(case.context) if in_python(case) else case.context
        tree = tree.with_files({case.files[0]: File(to_bytes(text))} if text else {})
    return tree.with_files(unpack_files(case.base.files))


def reference_of(base: Tree, case: Case) -> Change:
    if case.form == "patch" or not case.ground_truth:
        return apply_patch(base, case.ground_truth)
    path = case.files[0]
    after = File(to_bytes(as_file(case, case.ground_truth)))
    return Change.between({path: base.read(path)}, {path: after})


def as_file(case: Case, code: str) -> str:
    """The content of the answer's file, for a case that is answered with code."""
    if case.form == "snippet" and in_python(case):
        return splice(case.context, code)
    return code if code.endswith("\n") else code + "\n"

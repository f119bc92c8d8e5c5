"""The gate: a change goes in, a verdict comes out, and what passes lands. Every door ends here."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from threading import Event, Lock
from typing import Any, Self

from editgate import criteria, feedback
from editgate.change import Change
from editgate.checks import formats
from editgate.checks.base import Inspection, Suite
from editgate.checks.context import CheckContext
from editgate.checks.resources import Resources
from editgate.checks.stages import Stages
from editgate.criteria.boundaries import crossed
from editgate.criteria.evidence.blocked_tests import require_runnable
from editgate.criteria.evidence.files import account, require_read
from editgate.criteria.evidence.untested import TestedLines, changed_lines
from editgate.depths import DEPTHS, Depth, reaches
from editgate.errors import CheckError, ConflictError, EditError, UsageError
from editgate.languages.catalogue import all_checks, checks_for
from editgate.languages.lookup import languages
from editgate.policy import Policy
from editgate.policy.source import PolicySource
from editgate.sandbox.environment import given_variables
from editgate.verdict import CheckRun, Finding, Verdict
from editgate.wording import listed
from editgate.workspace import Repository, Tree
from editgate.workspace.editable import Editable
from editgate.workspace.private_values import hider

_MOST_RECHECKS = 5


class Gate:
    """Judges changes to one repository. One gate may serve many threads.

    `policy` takes the place of the base's editgate.yaml, `python` names the project's interpreter
    and `timeout` limits one run of one tool. `progress` is told what is under way.
    """

    def __init__(
        self,
        repo: str | Path = ".",
        *,
        policy: Policy | str | Path | None = None,
        python: str | Path | None = None,
        timeout: float | None = None,
        progress: Callable[[str], None] | None = None,
    ) -> None:
        self.repo = Repository(repo)
        self.progress = progress or (lambda _: None)
        self._policies = PolicySource(self.repo.root, policy, python, timeout)
        self._by_policy: dict[object, Resources] = {}
        self._lock = Lock()
        self._keep_warm = False

    def check(
        self,
        edit: object = None,
        *,
        base: str | Tree | None = None,
        depth: Depth = "full",
        must_pass: Sequence[str] = (),
        allow: Sequence[str] = (),
        apply: bool = False,
        file: str | None = None,
        tree: Tree | None = None,
        instruction: str = "",
        cancel: Event | None = None,
        timeout: float | None = None,
    ) -> Verdict:
        """Judge an edit on top of the working tree or, with none, the working tree itself.

        `base` is what the result is compared with: by default the working tree for an edit, and
        HEAD for the working tree. An edit is written only with `apply`, and only if it passes.
        A bare code block is meant for `file`. `tree` stands in for the working tree.
        """
        start = time.perf_counter()
        working = self.repo.snapshot()  # also brings the ignored files up to date
        now = tree or working
        if not isinstance(base, Tree) and (base or edit is None):
            base = self.repo.tree(base or "HEAD")
        against = base or None

        def judge(on: Tree, proposed: Change, autofix: bool = False) -> Verdict:
            made = self.repo.diff(against or on, on)
            return self.judge(
                against or on,
                made.then(proposed),
                depth=depth,
                must_pass=must_pass,
                allow=allow,
                instruction=instruction,
                cancel=cancel,
                timeout=timeout,
                autofix=autofix and not made,
                on_disk="all" if edit is None else "nothing",
            )

        try:
            proposed = Change() if edit is None else self.read(edit, now, file=file)
        except EditError as error:
            return self.refusal(error, against or now)
        verdict = judge(now, proposed, autofix=edit is not None)
        if apply and edit is not None and not verdict.blocks:
            landing = self.repo.missing(now, verdict.change, verdict.base)  # tidied, perhaps
            try:
                verdict = self.land(verdict, now.id, lambda on: judge(on, on.unmoved(now, landing)))
            except (ConflictError, OSError) as error:
                verdict = feedback.explain(verdict.not_landed(str(error)), now)
        return replace(verdict, seconds=round(time.perf_counter() - start, 4))

    def read(
        self,
        edit: object,
        base: Tree | None = None,
        *,
        file: str | None = None,
        as_sent: bool = False,
    ) -> Change:
        """Resolve an edit in any format, or raise `EditError`."""
        from editgate.edits import read_edit

        base = base or self.repo.snapshot()
        return read_edit(
            edit,
            Editable(base, self.repo.outside()),
            tools=self.policy_for(base).tools,
            file=file,
            as_sent=as_sent,
        )

    def judge(
        self,
        base: Tree,
        change: Change,
        *,
        depth: Depth = "full",
        must_pass: Sequence[str] = (),
        autofix: bool = False,
        tests: bool = True,
        on_disk: feedback.OnDisk = "nothing",
        **settings: Any,
    ) -> Verdict:
        """The verdict on a change. Nothing is written. `settings` are those of `CheckContext`.

        With `autofix`, and if the policy wants it, the verdict's change may be a tidied one: pass
        it only where editgate does the writing. Without `tests`, only compilers, linters and type
        checkers run.
        """
        if depth not in DEPTHS:
            raise UsageError(f"There is no depth {depth!r}. Choose from {', '.join(DEPTHS)}.")
        if must_pass and not reaches(depth, "affected"):
            raise UsageError(f"No test runs at depth {depth}, so none can be required to pass.")
        names = [must_pass] if isinstance(must_pass, str) else must_pass
        settings |= {"depth": depth, "must_pass": tuple(name.removeprefix("./") for name in names)}
        start, policy, tested = time.perf_counter(), self.policy_for(base), TestedLines()
        try:
            with (
                self.context(base, change, **settings) as context,
                closing(Stages(context, checks_for)) as stages,
            ):
                if autofix and policy.autofix and reaches(depth, "static"):
                    stages.tidy()
                if tests:
                    self._run_stages(stages, depth, tested)
                else:
                    stages.run("compile", "lint", "types")
            verdict = self._with_evidence(stages, tested)
        except (CheckError, OSError) as error:
            failure = CheckRun("sandbox", "compile", "error", str(error))
            verdict = Verdict("error", checks=(failure,), change=change)
        verdict = replace(
            verdict,
            depth=depth,
            base=base.id,
            shadow=policy.mode == "shadow",
            unchecked=verdict.status == "error" and policy.on_error == "allow",
            seconds=round(time.perf_counter() - start, 4),
        )
        return feedback.explain(verdict, base, on_disk)

    def _run_stages(self, stages: Stages, depth: Depth, tested: TestedLines) -> None:
        """Cheapest first. Once one has rejected the change, the rest do nothing."""
        if reaches(depth, "affected"):
            stages.make_sides()
            if stages.failed_to_check:
                return  # tests without their packages would blame the change
            stages.context.watched = changed_lines(stages.context.change, stages.context.policy)
            stages.start_warm_suites()
        stages.apply("boundaries", "criteria", partial(crossed, given=self._policies.file))
        if reaches(depth, "static"):
            stages.apply(formats.NAME, "compile", formats.check)
            stages.run("compile")
            stages.run("lint")
            stages.prepare_inspections()
            stages.take_quick_rejections()
            stages.apply("criteria", "criteria", criteria.before_tests)
        if reaches(depth, "affected"):
            stages.run("test")
            stages.run("references")
        if reaches(depth, "full"):
            stages.run("types")
        if reaches(depth, "affected") and not stages.failed_to_check:
            stages.apply("tested lines", "test", partial(tested.warnings, checks=stages.checks))
            stages.apply("criteria after tests", "criteria", criteria.after_tests)
            stages.apply("tests that can run", "test", require_runnable)
        if reaches(depth, "static") and not stages.failed_to_check:
            read = partial(require_read, checks=stages.checks, runs=stages.runs)
            stages.apply("evidence", "criteria", read)

    def _with_evidence(self, stages: Stages, tested: TestedLines) -> Verdict:
        verdict, context = stages.verdict(), stages.context
        checks = stages.checks if reaches(context.depth, "static") else []
        if verdict.findings or verdict.warnings or verdict.incomplete:
            verdict = verdict.reworded(hider(context.resources.ignored))
        evidence = map(tested.added_to, account(context, checks, verdict.checks))
        return replace(verdict, evidence=tuple(evidence))

    def land(self, verdict: Verdict, judged_on: str, judge: Callable[[Tree], Verdict]) -> Verdict:
        """Write a verdict's change, but only to a working tree that it has been judged on.

        `judged_on` is that tree's id. While the working tree is another, `judge` is asked again.
        Returns the last verdict, which is `applied` unless it blocks. Raises `ConflictError`.
        """
        now = self.repo.snapshot()
        for _ in range(_MOST_RECHECKS):
            if now.id == judged_on:
                break
            if (verdict := judge(now)).blocks:
                return verdict
            judged_on, now = now.id, self.repo.snapshot()
        if now.id != judged_on:
            moving = listed(self.repo.tree(judged_on).differences(now))
            raise ConflictError(
                f"{moving} changed again during every check. Nothing was written. "
                "Stop what is writing there, or have git ignore it."
            )
        self.progress("landing")
        self.repo.write(self.repo.missing(now, verdict.change, verdict.base))
        for resources in list(self._by_policy.values()):
            for runner in list(resources.warm.values()):
                runner.follow(self.repo.snapshot())
        return feedback.explain(replace(verdict, applied=True), now)

    def refusal(self, error: EditError, base: Tree) -> Verdict:
        """The verdict on an edit that cannot be applied."""
        finding = Finding(
            error.code, str(error), error.path, error.line, check="apply", detail=error.detail
        )
        shadow = self.policy_for(base).mode == "shadow"
        verdict = Verdict(
            "rejected", findings=(finding,), depth="apply", base=base.id, shadow=shadow
        )
        return feedback.explain(verdict, base)

    def warm(self, *, wait: bool = True, mapped: bool = True) -> list[str]:
        """Start the warm runners and map the tests; later checks use both, and keep them current.

        Returns a line for each suite that will not be quick, with the reason. Without `mapped`,
        a runner only saves the imports, which suits work on many unrelated trees.
        """
        tree = self.repo.snapshot()
        self._keep_warm |= mapped
        with self.context(tree, Change()) as context:
            checks = all_checks(context)
            for inspection in (check for check in checks if isinstance(check, Inspection)):
                inspection.warm(context)
            suites = (check for check in checks if isinstance(check, Suite))
            notes = [(s.spec.title, s.warm(context, wait=wait, mapped=mapped)) for s in suites]
            if wait:
                with suppress(EditError):
                    self.read("", tree)  # loads the parsers, which the first edit would wait for
                import_module("rapidfuzz")
                context.working_copy.watch = True
                context.folder(tree)
                self.repo.snapshot()  # the second starts to watch the working tree
        return [f"{title} {note}" for title, note in notes if note]

    @property
    def policy(self) -> Policy:
        """The policy for an edit to the working tree as it is now."""
        return self._policies.given or self.policy_for(self.repo.snapshot())

    def policy_for(self, base: Tree) -> Policy:
        """The policy comes from the caller or from the base, never from the change."""
        return self._policies.for_base(base)

    @contextmanager
    def context(self, base: Tree, change: Change, **settings: Any) -> Iterator[CheckContext]:
        """The means to run commands on copies of a base and a change."""
        resources = self.resources(base)
        for toolchain in resources.toolchains.values():
            toolchain.refresh()
        with resources.working_copy() as copy:
            yield CheckContext(resources, copy, base, change, progress=self.progress, **settings)

    def resources(self, base: Tree) -> Resources:
        policy = self.policy_for(base)
        key = id(policy), *given_variables(policy.sandbox, os.environ).items()
        with self._lock:
            if key not in self._by_policy:
                for older in list(self._by_policy.values())[:-1]:
                    older.stop_warm_runners()  # the policy or the environment has changed twice
                toolchains = (language.toolchain for language in languages())
                self._by_policy[key] = Resources(self.repo, policy, toolchains)
            self._by_policy[key].keep_warm = self._keep_warm
            return self._by_policy[key]

    def close(self) -> None:
        while self._by_policy:
            self._by_policy.popitem()[1].close()
        self.repo.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

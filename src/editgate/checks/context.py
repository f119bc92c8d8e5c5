"""One judgement in progress: all that checks and criteria may ask about a change."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from threading import Event
from typing import Any

from editgate.change import Change
from editgate.checks.coverage import Lines
from editgate.checks.resources import Resources
from editgate.checks.results import SuiteRun
from editgate.checks.working_copy import WorkingCopy
from editgate.depths import Depth
from editgate.errors import Cancelled
from editgate.policy import Policy
from editgate.sandbox.base import Command, Completed, Places
from editgate.verdict import CheckRun
from editgate.workspace import Tree


@dataclass
class CheckContext:
    resources: Resources
    working_copy: WorkingCopy
    base: Tree
    change: Change
    depth: Depth = "full"
    must_pass: tuple[str, ...] = ()
    allow: Sequence[str] = ()  # kinds of `review` finding that the task allows beforehand
    instruction: str = ""  # the task, where there is one
    cancel: Event | None = None
    progress: Callable[[str], None] = lambda _: None
    timeout: float | None = None  # in place of the policy's
    cold: bool = False  # run in new processes, whatever is warm
    own_head: Tree | None = None  # with its packages and build output, once those are made
    watched: Lines = field(default_factory=dict)  # changed lines, to see whether tests run them
    on_reply: Callable[[Any], None] = lambda _: None  # given each reply that a criterion pays for
    notes: list[CheckRun] = field(default_factory=list)  # what criteria did, for the verdict
    suites: list[SuiteRun] = field(default_factory=list)  # filled by the test stage

    @property
    def policy(self) -> Policy:
        return self.resources.policy

    @property
    def limit(self) -> float:
        """The seconds that one run may take."""
        return self.timeout or self.policy.sandbox.timeout

    @property
    def by_test(self) -> bool:
        """Whether a rule needs to know which tests run each watched line."""
        return any(rule.mutants for rule in self.policy.criteria)

    @cached_property
    def head(self) -> Tree:
        """The base with the change."""
        return self.own_head or self.base.with_files(self.change.after)

    @property
    def scratch(self) -> Path:
        """A folder for reports, on the host. Commands see it at `places.scratch`."""
        return self.working_copy.view.scratch

    @property
    def places(self) -> Places:
        return self.working_copy.places

    def folder(self, tree: Tree) -> Path:
        """A clean copy of `tree` on the host. It holds until the next `folder` or `run`."""
        return self.working_copy.show(tree)

    def run(
        self,
        tree: Tree,
        argv: Sequence[str],
        cwd: str = "",
        env: Mapping[str, str] | None = None,
        *,
        served: bool = False,
    ) -> Completed:
        """Run a command in the sandbox, on a clean copy of `tree`, within the policy's limits.

        A `served` one gets the policy's services.
        """
        self.check_cancelled()
        command = Command(argv, cwd, env or {}, self.limit, self.cancel)
        done = self.working_copy.run(tree, command, self.policy.services if served else ())
        self.check_cancelled()
        return done

    def check_cancelled(self) -> None:
        if self.cancel and self.cancel.is_set():
            raise Cancelled("The check was cancelled.")

    def cached(self, tree: Tree, name: object, compute: Callable[[], Any]) -> Any:
        """A JSON value, computed once for this tree, toolchain and `name`."""
        return self.resources.cache.get(self.resources.key(tree, name), compute)

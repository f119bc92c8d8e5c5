"""vitest and jest: only the related tests where that will do, in a process that was waiting."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from threading import Lock

from editgate.checks.command_suite import CommandSuite
from editgate.checks.context import CheckContext
from editgate.checks.coverage import Coverage
from editgate.checks.diffs import matching
from editgate.checks.ids import file_of
from editgate.checks.results import Results
from editgate.languages.node.tools import TOOLS
from editgate.languages.node.waiting import WaitingRunner
from editgate.languages.packages import text
from editgate.patterns import under
from editgate.policy.checks import CheckSpec
from editgate.workspace import Tree

_SOURCE = re.compile(r"\.([cm]?[jt]sx?|vue|svelte)$")
_SETTINGS = re.compile(
    r"(^|/)(vitest|vite|jest|babel)\.(config|workspace)\.\w+$|(^|/)package\.json$"
)
_SETS_UP = r"(?i)setup|teardown|environment['\"]?: *['\"][.<]|transform|resolver|from ['\"]\."
_FOR_TESTS = re.compile(r"(?i)test|spec|__mocks__")
# With these, a file can depend on another that the runner's list of imports does not show.
_COMPUTED = (
    r"""(import|require|Actual)\s*\(\s*([^'"[:space:])]|['"][^'"]*['"]\s*\+)|createRequire"""
)
_OUTSIDE = (
    r"""['"](node:)?(fs|fs/promises|fs-extra|child_process|worker_threads|execa|tinyexec)['"]"""
)
_STARTING = Lock()


class NodeSuite(CommandSuite):
    def __init__(self, spec: CheckSpec) -> None:
        super().__init__(spec, TOOLS[spec.use or ""])

    def run(self, context: CheckContext, tree: Tree, only: Sequence[str] | None = None) -> Results:
        with self._in_waiting_copy(context, tree) as own:
            return super().run(own, tree, only)

    def _measured(
        self, context: CheckContext, only: Sequence[str] | None
    ) -> tuple[Results, Coverage]:
        with self._in_waiting_copy(context, context.head) as own:  # where the report will be
            return super()._measured(own, only)

    @contextmanager
    def _in_waiting_copy(self, context: CheckContext, tree: Tree) -> Iterator[CheckContext]:
        waiting = self._waiting(context, tree)
        if not (waiting and waiting.in_use.acquire(blocking=False)):
            yield context
            return
        try:
            yield replace(context, working_copy=waiting, own_head=context.head)
        finally:
            waiting.in_use.release()

    def _waiting(self, context: CheckContext, tree: Tree) -> WaitingRunner | None:
        warm = context.resources.warm.get(self.spec)
        if not isinstance(warm, WaitingRunner) or context.cold or self._unusual(context, tree):
            return None
        return warm

    def _unusual(self, context: CheckContext, tree: Tree) -> bool:
        """Whether a run needs something that has to be there before node starts."""
        own_packages = any("node_modules" in path for path in tree.overlay)
        git = context.working_copy.wants_git(tree)
        flags = "NODE_OPTIONS" in self.tool.setup(self.spec, tree)
        return bool(own_packages or git or flags or context.policy.services)

    def warm(self, context: CheckContext, *, wait: bool, mapped: bool) -> str:
        resources = context.resources
        if self._unusual(context, context.base):
            return super().warm(context, wait=wait, mapped=mapped)
        with _STARTING:
            if self.spec not in resources.warm:
                resources.warm[self.spec] = WaitingRunner(resources, self.spec, context.base)
        return self.know_the_base(context) if wait else ""

    def is_warm(self, context: CheckContext) -> bool:
        return self.spec in context.resources.warm and not context.cold

    def related(self, context: CheckContext) -> tuple[CommandSuite, list[str]] | None:
        head, cwd = context.head, self.spec.cwd
        changed = [path for path in context.change.paths if not path.endswith(".md")]
        if not all(_SOURCE.search(p) and under(cwd, p) and head.read(p) for p in changed):
            return None
        if any(_SETTINGS.search(path) or "__mocks__/" in path for path in changed):
            return None
        if self._reaches_the_set_up(head, changed):
            return None
        unseen = {*matching(head, _COMPUTED + r"|require\(" * (self.spec.use == "vitest"))}
        unseen |= {path for path in matching(head, _OUTSIDE) if _FOR_TESTS.search(path)}
        unseen = {
            p for p in unseen if _SOURCE.search(p) and under(cwd, p) and not _SETTINGS.search(p)
        }
        files = sorted({*changed, *unseen, *map(file_of, context.must_pass)})
        narrowed = NodeSuite(self.spec)
        command = self.tool.command.replace("vitest run", "vitest related --run")
        narrowed.tool = replace(
            self.tool, command=command.replace("runTestsByPath", "findRelatedTests")
        )
        return (narrowed, files) if all(map(head.read, files)) else None

    def _reaches_the_set_up(self, head: Tree, changed: list[str]) -> bool:
        """Neither runner follows the imports of its settings, or of the files that those name."""
        names = (name for name in head.names(self.spec.cwd) if _SETTINGS.search(name))
        settings = "\n".join(
            [*self.spec.args, *(text(head, self.spec.cwd, name) for name in names)]
        )
        if not re.search(_SETS_UP, settings):
            return False
        settings = re.sub(
            r'"(main|module|types|import|require|default|\.)": *"[^"]*"', "", settings
        )
        found, latest = set(changed), set(changed)
        while latest:
            stems = "|".join(re.escape(stem) for path in latest for stem in _stems(path))
            spelt = rf"""['"/=]({stems})(\.[a-z]+)?['"]"""
            if re.search(spelt, settings):
                return True
            latest = {path for path in matching(head, spelt) if _SOURCE.search(path)} - found
            found |= latest
        return False


def _stems(path: str) -> list[str]:
    """The last words by which an import can name this file."""
    folder, name = posixpath.split(posixpath.splitext(path)[0])
    return [name, posixpath.basename(folder) or ".", "..", "."] if name == "index" else [name]

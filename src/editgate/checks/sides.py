"""Each side gets its own packages and its own build output, as files laid over its tree.

Being part of the tree, they are part of every cache key, and every later run sees them.
"""

import hashlib
import os
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from editgate.change import Change, File
from editgate.checks.base import Check
from editgate.checks.context import CheckContext
from editgate.checks.reports import ToolPaths, lines
from editgate.checks.toolchain import Files, Unsatisfiable
from editgate.errors import CheckError
from editgate.patterns import matches
from editgate.verdict import Finding
from editgate.workspace import Tree, disk, storage

_TAIL = 1200


def with_own_packages(context: CheckContext) -> tuple[CheckContext, list[Finding]]:
    found = []
    for toolchain in context.resources.toolchains.values():
        try:
            base, head = toolchain.packages(context.base, context.head, context.change)
        except Unsatisfiable as fault:
            found.append(fault.finding)
        else:
            context = _laid_over(context, base, head)
    return context, found


class Build(Check):
    """A command whose git-ignored output the other checks need."""

    stage = "compile"

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.spec.outputs

    def command(self, tree: Tree) -> str:
        return self.spec.run or ""

    def by_hand(self) -> str:
        return self.spec.run or ""

    def with_tools(self, context: CheckContext, tree: Tree) -> Tree:
        """The tree with whatever the command needs and the checks after it do not."""
        return tree

    def sides(self, context: CheckContext) -> tuple[CheckContext, list[Finding]]:
        base, said = self.built(context, context.base)
        if base is None:
            raise CheckError(f"{self.spec.title} fails without the change too.\n{said[-_TAIL:]}")
        head, said = self.built(context, context.head)
        named = lines(said, ToolPaths(context.head, context.places.root, self.spec.cwd))
        errors = [one for one in named if not one.message.startswith("warning")]
        # A build may go on without a part that does not compile, as optional speed-ups do.
        if head is not None and not (errors and _made(base) - _made(head)):
            return _laid_over(context, base, head), []
        whole = Finding("syntax", f"{self.spec.title} fails.", detail=said[-_TAIL:])
        return context, [
            replace(one, code="syntax", check=self.spec.title, reproduce=self.by_hand())
            for one in errors or [whole]
        ]

    def built(self, context: CheckContext, tree: Tree) -> tuple[Files | None, str]:
        """Its output, None if it failed, and what it said. It runs again only for other inputs."""
        resources, spec, command = context.resources, self.spec, self.command(tree)
        inputs = {p: tree.read(p) for p in tree.paths() if matches(spec.paths or ("*",), p)}
        about = spec.model_dump_json(), command, Change.between({}, inputs).digest
        key = hashlib.sha256(ascii((about, resources.environment)).encode()).hexdigest()
        if (kept := resources.cache.find(key)) is not None:
            return Change.from_json(kept["files"]).after, kept["said"]
        # Without the user's own output, which was built from other source.
        stale: Files = {p: None for p in resources.ignored.copied if matches(self.outputs, p)}
        clean = self.with_tools(context, tree.with_files(stale))
        done = context.run(clean, ["/bin/sh", "-c", command], spec.cwd, spec.variables)
        if done.code or done.stopped:
            return None, done.output.strip() or f"It ended with {done.stopped or done.code}."
        copy = context.working_copy.view.copy
        there = (
            os.path.relpath(f"{up}/{n}", copy) for up, _, names in os.walk(copy) for n in names
        )
        made = (path for path in there if matches(self.outputs, path) and path not in inputs)
        files = stale | {path: disk.read(copy, path) for path in made}
        change = Change.between(dict.fromkeys(stale, File(b"")), files)
        resources.cache.put(key, {"files": change.to_json(), "said": done.output})
        return files, done.output


def _made(files: Files) -> set[str]:
    return {path for path, file in files.items() if file}


def fetched(state: Path, about: object, fetch: Callable[[Path], None]) -> Path:
    """A folder of packages, which `fetch` fills the first time that it is asked for."""
    folder = storage.packages(state) / hashlib.sha256(ascii(about).encode()).hexdigest()[:20]
    with FileLock(f"{folder}.lock"):
        if not (folder / ".complete").exists():
            disk.remove(folder)
            folder.mkdir()
            fetch(folder)
            (folder / ".complete").touch()
    return folder


def download(argv: Sequence[str], folder: Path, seconds: float) -> str:
    """Run a package manager outside the sandbox. Returns what it said if it failed.

    The caller sees to it that no package's code runs, since there is a network here.
    """
    try:
        done = subprocess.run(
            argv,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            timeout=seconds,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return done.stdout.strip() or "It failed." if done.returncode else ""


def _laid_over(context: CheckContext, base: Files, head: Files) -> CheckContext:
    if not (base or head):
        return context
    # A warm runner has the user's own packages and extensions loaded.
    own = context.head.with_files(head)
    return replace(context, base=context.base.with_files(base), own_head=own, cold=True)

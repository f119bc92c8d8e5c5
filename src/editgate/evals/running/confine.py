"""Sets a command agent up in its copy, where it has the project's tools but not its solutions."""

import os
import posixpath
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from editgate.agents.command import Launch
from editgate.errors import CheckError
from editgate.evals.replay import Replay
from editgate.patterns import literal
from editgate.sandbox import hiding, process_allowed
from editgate.sandbox.base import Places, View
from editgate.workspace import storage
from editgate.workspace.git import split
from editgate.workspace.ignored import FOLDER, Ignored, is_environment

_REDIRECTING = ("EDITGATE_REDIRECT", "PYTHONPATH")


@dataclass(frozen=True)
class Confinement:
    replay: Replay
    command: str
    answers: Sequence[str]  # files that hold references, such as the set
    reads: Sequence[str]  # what the user lets it read

    def __call__(self, copy: Path, scratch: Path) -> Launch:
        repo, policy = self.replay.gate.repo, self.replay.gate.policy
        ignored = repo.carried(policy.sandbox.files)
        environments = [name for name in ignored.linked if is_environment(repo.root / name)]
        own = [*map(Path, self.reads), *self._named_files()]
        hidden = sorted({path.resolve() for path in self._with_solutions() if path.exists()})
        if hiding.can_mount():
            shared = scratch / "shared"
            self._furnish(copy, ignored, environments, shared, own)
            # With the copy in the repository's place, an editable install imports the copy.
            covered = dict.fromkeys((repo.main_checkout, repo.root), copy)
            shown = {shared / name: repo.root / name for name in environments}
            shown |= {path: path for path in own}
            if repo.main_checkout != repo.root:  # a worktree may use the main one's environment
                beside = filter(is_environment, repo.main_checkout.iterdir())
                shown |= {path: path for path in beside if not (copy / path.name).exists()}
            return Launch(hiding.by_mounts(hidden, covered, shown))
        self._furnish(copy, ignored, environments, repo.root, ())
        beside = filter(is_environment, repo.main_checkout.iterdir())
        prefix = hiding.by_rules(hidden, [*own, *beside, *(repo.root / e for e in environments)])
        if not (prefix or policy.sandbox.kind == "process" or process_allowed()):
            raise CheckError(
                "The command cannot be kept from reading the repository, which has the solutions. "
                "Install bubblewrap, or pass --allow-process."
            )
        view = View(repo.root, copy, scratch, tuple(environments))
        env = {"TMPDIR": str(scratch)}
        for toolchain in self.replay.gate.resources(self.replay.base).toolchains.values():
            given = toolchain.variables(view, Places(copy, scratch, repo.root))
            env |= {name: given[name] for name in _REDIRECTING if name in given}
        if "PYTHONPATH" in env and (theirs := os.environ.get("PYTHONPATH")):
            env["PYTHONPATH"] += os.pathsep + theirs
        return Launch(prefix, env)

    def _with_solutions(self) -> Iterator[Path]:
        repo = self.replay.gate.repo
        yield from (repo.root, repo.state.parent, storage.copies(repo.own_state, mounted=False))
        rows = split(repo.git("worktree", "list", "--porcelain", "-z"))
        yield from (Path(row.partition(" ")[2]) for row in rows if row.startswith("worktree "))
        yield from map(Path, self.answers)

    def _named_files(self) -> Iterator[Path]:
        """Files of the repository that the command names by their whole path: its own scripts."""
        root = self.replay.gate.repo.root
        for name in re.findall(rf"{re.escape(str(root))}/([^\s'\";|&<>()]+)", self.command):
            is_program = (root / name).is_file() and not self.replay.base.read(name)
            in_environment = any(map(is_environment, (root / name).parents))
            if is_program and not in_environment and name not in self._graded:
                yield root / name

    @property
    def _graded(self) -> set[str]:
        return {*self.replay.reference.paths, *self.replay.hidden}

    def _furnish(
        self,
        copy: Path,
        ignored: Ignored,
        environments: list[str],
        shared: Path,
        mounted: Sequence[Path],
    ) -> None:
        """Link the environments, and copy generated files that lie among the base's own.

        Whole ignored folders stay out: `build/` and `dist/` hold today's code.
        """
        root, base = ignored.root, self.replay.base
        generated = [
            path
            for path, stamp in ignored.copied.items()
            if stamp != FOLDER and base.is_dir(posixpath.dirname(path)) and not base.read(path)
            if path not in self._graded
        ]
        for path in generated:
            shutil.copy(root / path, copy / path, follow_symlinks=False)
        for path, target in Ignored(root, linked=environments).links(shared).items():
            if not os.path.lexists(copy / path):
                (copy / path).parent.mkdir(parents=True, exist_ok=True)
                (copy / path).symlink_to(target)
        points = [str(path.relative_to(root)) for path in mounted if path.is_relative_to(root)]
        with (copy / ".git/info/exclude").open("a") as exclude:  # none of it is the answer
            exclude.writelines(f"/{literal(p)}\n" for p in (*generated, *environments, *points))

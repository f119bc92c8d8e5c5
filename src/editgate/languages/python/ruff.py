"""Lint and layout, by ruff. It runs none of the project's code, so it needs no sandbox."""

import json
import os
import re
import shlex
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from editgate.change import File
from editgate.checks.command import CommandAnalyser
from editgate.checks.context import CheckContext
from editgate.errors import CheckError
from editgate.languages.python import imports
from editgate.languages.python.detection import configures
from editgate.languages.python.interpreter import interpreter, toolchain_of
from editgate.languages.python.sources import Linter, python_files, toml_table
from editgate.languages.python.tools import TOOLS
from editgate.policy.checks import CheckSpec
from editgate.sandbox.base import Completed
from editgate.verdict import Finding
from editgate.workspace import Tree, disk

# What a later edit of the same task may well put right: an import before its use, and the like.
_HALFWAY = re.compile(r"F401|F8[124]\d|E402|I\d+|ARG\d+|TCH?\d+|RUF059|RUF100|B007|D10\d|INP001")
_OUR_RULES = "--select=E9,F"
_FILES_A_RUN = 500


class Ruff(Linter):
    stage = "lint"
    configs = (".ruff.toml", "ruff.toml", "pyproject.toml")
    silencer = re.compile(
        rb"#\s*(?:(?:ruff|flake8)\s*:\s*)?noqa\b[\w:, ]*|#\s*(?:ruff|isort)\s*:\s*[\w-]+", re.I
    )

    def settings(self, name: str, file: File | None) -> object:
        return _table(name, file)

    def stands_aside(self, context: CheckContext) -> bool:
        """editgate's choice of rules never overrules the linter that the project has chosen."""
        others = (name for name in ("flake8", "pylint") if configures(context.base, "", name))
        installed = any(toolchain_of(context).has(name, "") for name in others)
        return installed and not configures(context.base, "", "ruff")

    def scope(self, context: CheckContext) -> Sequence[str] | None:
        if self.changed_configs(context):
            return None
        return python_files(self.spec, context.head, context.change.paths)

    def analyse(
        self, context: CheckContext, tree: Tree, paths: Sequence[str] | None
    ) -> list[Finding]:
        folder, found = context.folder(tree), []
        for options, files in self._groups(context, tree, paths):
            done = self._run(
                context, folder, ["check", "--no-fix", "--output-format=json"], options, files
            )
            try:
                rows = json.loads(done.stdout)
            except ValueError:
                said = done.stderr.replace(f"{folder}/", "").strip()
                if tree is context.base or not self.changed_configs(context):
                    raise CheckError(f"ruff could not run: {said}") from None
                message = "ruff cannot read its configuration."
                return [Finding("lint", message, self.changed_configs(context)[0], detail=said)]
            seen = [
                self._finding(row, os.path.relpath(row["filename"], folder), options)
                for row in rows
                if context.depth != "static" or not _HALFWAY.fullmatch(row["code"] or "")
            ]
            # A project that has chosen its rules is held to them, as its own CI would hold it.
            ours = _OUR_RULES in options
            found += [f for f in seen if not (ours and imports.is_reexport(tree, f))]
        return found

    def customary(self, context: CheckContext, hidden: Finding) -> bool:
        """Imports and newer Pythons' builtins can be right in ways that ruff cannot see."""
        tree, code = context.head, hidden.message.partition(" ")[0]
        if code == "F821":  # ruff's hint that the name is a builtin of a later version
            return "requires-python" in hidden.message
        if code not in ("F401", "F403", "E402", "E501"):
            return False
        of_an_import = code != "E501"  # a long line passes only where the project has others
        if of_an_import and imports.is_reexport(tree, hidden):
            return True
        comment = f"# *noqa:[A-Z0-9, ]*{code}"
        added = (line for f in context.change if f.path == hidden.path for line in f.added.values())
        if not any(re.search(comment, line) for line in added):
            return False
        if of_an_import and imports.may_have_a_job(tree, hidden):
            return True
        grep = ("grep", "-lE", comment, context.base.id, "--", "*.py", "*.pyi")
        return not (of_an_import and imports.is_standard(tree, hidden)) and bool(
            context.resources.repo.git(*grep, ok=(0, 1))
        )

    def fix(self, context: CheckContext) -> dict[str, File | None]:
        """The changed files after safe fixes and formatting, where the base needed neither."""
        paths = python_files(self.spec, context.head, context.change.paths)
        existing = [path for path in paths if context.base.read(path)]
        untidy = {
            p for p, f in self._tidied(context, context.base, existing) if f != context.base.read(p)
        }
        return dict(self._tidied(context, context.head, [p for p in paths if p not in untidy]))

    def _tidied(
        self, context: CheckContext, tree: Tree, paths: Sequence[str]
    ) -> list[tuple[str, File | None]]:
        folder = context.folder(tree)
        # Before the finish, an unused import may be about to be used.
        kept = ["--unfixable=F401,F811,F841"] if context.depth == "static" else []
        offered = [f"--extend-per-file-ignores={name}:F401" for name in imports.GATHERERS]
        for options, files in self._groups(context, tree, paths):
            fix = ["check", "--fix-only", "--no-unsafe-fixes", *kept]
            self._run(context, folder, fix + offered * (_OUR_RULES in options), options, files)
            if "--isolated" not in options:  # else the project has not chosen this formatter
                self._run(context, folder, ["format"], None, files)
        return [(path, disk.read(folder, path)) for path in paths]

    def _groups(
        self, context: CheckContext, tree: Tree, paths: Sequence[str] | None
    ) -> Iterator[tuple[tuple[str, ...], list[str]]]:
        """Files that take the same options."""
        groups: dict[tuple[str, ...], list[str]] = {}
        for path in python_files(self.spec, tree, tree.paths() if paths is None else paths):
            groups.setdefault(self._options(context, tree, path), []).append(path)
        for options, files in groups.items():
            for start in range(0, len(files), _FILES_A_RUN):
                yield options, files[start : start + _FILES_A_RUN]

    def _options(self, context: CheckContext, tree: Tree, path: str) -> tuple[str, ...]:
        """Where the project has chosen no rules, only those that find real faults."""
        if any(arg.startswith(("--select", "--config")) for arg in self.spec.args):
            return ()
        folders = [f"{folder}/" for folder in reversed(disk.parents(path))] + [""]
        tables = (_table(name, tree.read(up + name)) for up in folders for name in self.configs)
        table = next((table for table in tables if table is not None), None)
        if table is None:
            version = "py{}{}".format(*interpreter(context).version)
            # The project's own linter may allow whatever is not sure to fail.
            other = any(configures(tree, "", name) for name in ("flake8", "pylint"))
            lenient = ["--ignore=F4,F541,F601,F8"] * other
            return ("--isolated", _OUR_RULES, *lenient, f"--target-version={version}")
        lint = table | table.get("lint", {})
        own = toolchain_of(context).has("ruff", "")
        if lint.keys() & {"select", "extend"} or (own and "extend-select" in lint):
            return ()
        ignored = [*lint.get("ignore", ()), *lint.get("extend-ignore", ())]
        # Each version of ruff has other defaults, and editgate's is not the project's.
        more = (f"--extend-select={rule}" for rule in lint.get("extend-select", ()))
        return (_OUR_RULES, *more, *(f"--ignore={rule}" for rule in ignored))

    def _run(
        self,
        context: CheckContext,
        folder: Path,
        action: list[str],
        options: Sequence[str] | None,
        files: Sequence[str],
    ) -> subprocess.CompletedProcess[str]:
        lint_options = () if options is None else (*options, *self.spec.args)
        argv = [*action, "--no-cache", "--force-exclude", *lint_options, "--"]
        return _ruff(context, folder / self.spec.cwd, [*argv, *(folder / file for file in files)])

    def _finding(self, row: dict[str, Any], path: str, options: Sequence[str]) -> Finding:
        chosen = [option for option in options if option.startswith(("--select", "--extend"))]
        return Finding(
            "lint",
            f"{row['code'] or 'syntax'} {row['message']}",
            path,
            row["location"]["row"],
            check=self.spec.title,
            reproduce=shlex.join(["ruff", "check", *chosen, path]),
        )


class RuffFormat(CommandAnalyser):
    def __init__(self, spec: CheckSpec) -> None:
        super().__init__(spec, TOOLS["ruff-format"])

    def _without_a_sandbox(
        self, context: CheckContext, tree: Tree, arguments: Sequence[str]
    ) -> Completed | None:
        toolchain = toolchain_of(context)
        if not (toolchain.on_host and toolchain.has("ruff", "")) or self.spec.variables:
            return None
        folder = context.folder(tree) / self.spec.cwd
        if any((folder / name).is_symlink() for name in arguments):
            return None  # it may lead to a file that checks are not to see
        options = ["format", "--check", "--no-cache", "--force-exclude", *self.spec.args]
        done = _ruff(context, folder, [*options, "--", *arguments])
        return Completed(done.returncode, done.stdout + done.stderr, 0.0)


def _ruff(
    context: CheckContext, folder: Path, arguments: Sequence[str | Path]
) -> subprocess.CompletedProcess[str]:
    one_file = arguments[-2] == "--"  # on which starting threads is a fifth of its time
    try:
        return subprocess.run(
            [_program(context), *arguments],
            cwd=folder,
            env={"NO_COLOR": "1"} | ({"RAYON_NUM_THREADS": "1"} if one_file else {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=context.limit,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise CheckError(f"ruff could not run: {error}") from None


def _program(context: CheckContext) -> str:
    """The project's own ruff, else editgate's."""
    python = toolchain_of(context).on_host
    if python and os.access(own := Path(python.executable).with_name("ruff"), os.X_OK):
        return str(own)
    from ruff import find_ruff_bin

    return str(find_ruff_bin())


def _table(name: str, file: File | None) -> dict[str, Any] | None:
    return toml_table(file, "tool", "ruff") if name == "pyproject.toml" else toml_table(file)

"""Type checks with the project's own mypy."""

import os
import re
import shlex
from collections.abc import Sequence

from editgate.change import File
from editgate.checks.context import CheckContext
from editgate.errors import CheckError
from editgate.languages.python.interpreter import interpreter
from editgate.languages.python.sources import Linter, python_files, toml_table
from editgate.verdict import Finding
from editgate.workspace import Tree

_ERROR = re.compile(r"^(.+?):(?:(\d+):)?(?:\d+:)* error: (.*)$", re.M)
# These fail when they run, whatever the types say.
_CERTAIN = re.compile(r"\[(name-defined|used-before-def|call-arg|syntax|str-format)\]$")
_TARGETS = re.compile(r"^\s*(?:files|packages|modules)\s*=", re.M)
_OPTIONS = ("--no-error-summary", "--no-pretty", "--no-color-output", "--hide-error-context")


class Mypy(Linter):
    stage = "types"
    configs = ("mypy.ini", ".mypy.ini", "pyproject.toml", "setup.cfg")
    silencer = re.compile(rb"#\s*type:\s*ignore(?:\[[^\]\n]*\])?|#\s*mypy:")

    def why_left_out(self, context: CheckContext) -> str:
        python = interpreter(context)
        missing = self.spec.optional and "mypy" not in python.modules
        return f"{python.executable} does not have it" if missing else ""

    def scope(self, context: CheckContext) -> Sequence[str] | None:
        touched = any(path.endswith((".py", ".pyi")) for path in context.change.paths)
        return None if touched or self.changed_configs(context) else []

    def analyse(
        self, context: CheckContext, tree: Tree, paths: Sequence[str] | None
    ) -> list[Finding]:
        if "mypy" not in interpreter(context).modules:
            raise CheckError(f"mypy is not installed for {interpreter(context).executable}.")
        arguments = list(self.spec.args or self._targets(context, tree))
        cache = f"--cache-dir={context.places.scratch}/cache/mypy"
        # Isolated, or a file of the change could stand in for mypy itself.
        argv = [interpreter(context).executable, "-I", "-m", "mypy", cache, *_OPTIONS, *arguments]
        done = context.run(tree, argv, self.spec.cwd, self.spec.variables)
        found = [
            Finding(
                "types",
                message,
                os.path.relpath(context.places.root / self.spec.cwd / path, context.places.root),
                int(line) if line else None,
                check=self.spec.title,
                reproduce=shlex.join(["mypy", *arguments]),
            )
            for path, line, message in _ERROR.findall(done.output)
        ]
        # At exit code 2 it stopped early. That is a finding only if the base gets further.
        if done.stopped or (done.code and not found) or (done.code > 1 and tree is context.base):
            raise CheckError(
                f"mypy could not finish: {done.stopped or done.output[-600:]}\n"
                "Name its targets in its configuration, or as `args` in the policy."
            )
        return found

    def customary(self, context: CheckContext, hidden: Finding) -> bool:
        """Types cannot express all sound code, so a team that ignores errors may name one more."""
        file = context.head.read(hidden.path or "")
        if not file or not hidden.line or _CERTAIN.search(hidden.message):
            return False
        if not re.search(rb"type: *ignore\[", file.lines[hidden.line - 1]):
            return False
        grep = ("grep", "-lE", "# *type: *ignore", context.base.id, "--", "*.py", "*.pyi")
        return bool(context.resources.repo.git(*grep, ok=(0, 1)))

    def _targets(self, context: CheckContext, tree: Tree) -> list[str]:
        """None if the configuration names some; else the packages and modules that were changed."""
        for name in self.configs:
            if _TARGETS.search(self.settings(name, tree.read(os.path.join(self.spec.cwd, name)))):
                return []
        paths = python_files(self.spec, context.head, context.change.paths)
        tops = {os.path.relpath(path, self.spec.cwd or ".").split("/")[0] for path in paths}
        names = tree.names(self.spec.cwd)
        # With the rest of the product, which may use what has changed.
        tops |= {n for n in names if n == "src" or tree.read(f"{self.spec.cwd}/{n}/__init__.py")}
        if any(top.endswith(".py") for top in tops) or not tops & names:
            tops |= {name for name in names if name.endswith(".py")} - {"setup.py", "conftest.py"}
        return [f"./{top}" for top in sorted(tops & names)] or ["."]

    def settings(self, name: str, file: File | None) -> str:
        """What a configuration file says to mypy, as `key = value` lines."""
        if name == "pyproject.toml":
            table = toml_table(file, "tool", "mypy") or {}
            return "\n".join(f"{key} = {value}" for key, value in table.items())
        sections = re.split(r"^(?=\[)", file.text if file else "", flags=re.M)
        return "".join(section for section in sections if section.startswith("[mypy"))

"""Whether changed Python files compile under the project's interpreter."""

import json
import sys
from collections.abc import Sequence
from typing import Any

from editgate.change import File
from editgate.checks.base import Analyser
from editgate.checks.context import CheckContext
from editgate.checks.reports import read_report
from editgate.errors import CheckError
from editgate.languages.python.interpreter import INSIDE, interpreter
from editgate.languages.python.parsing import syntax_error
from editgate.languages.python.sources import python_files
from editgate.verdict import Finding
from editgate.workspace import Tree, disk


class Compile(Analyser):
    stage = "compile"
    finds_own_suppressions = True

    def scope(self, context: CheckContext) -> Sequence[str]:
        return python_files(self.spec, context.head, context.change.paths)

    def analyse(
        self, context: CheckContext, tree: Tree, paths: Sequence[str] | None
    ) -> list[Finding]:
        paths = python_files(self.spec, tree, tree.paths() if paths is None else paths)
        if interpreter(context).version[:2] == sys.version_info[:2]:
            # The same grammar, and compiling runs nothing: no process is needed.
            errors = {
                path: syntax_error(file.data)
                for path in paths
                if (file := tree.read(path)) and not _only_one_sound_body(context, path, file)
            }
        else:
            errors = self._in_sandbox(context, tree, paths)
        return [
            Finding("syntax", error[0], path, error[1], check=self.spec.title)
            for path, error in errors.items()
            if error
        ]

    def _in_sandbox(
        self, context: CheckContext, tree: Tree, paths: Sequence[str]
    ) -> dict[str, Any]:
        disk.publish(listing := context.scratch / "compile.json", json.dumps(paths).encode())
        script = [interpreter(context).executable, "-I", "-S", str(INSIDE / "compile_files.py")]
        done = context.run(tree, [*script, str(context.places.scratch / listing.name)])
        if done.code or done.stopped:
            raise CheckError(f"Python could not compile the files: {done.stopped or done.output}")
        return dict(json.loads(read_report(listing) or b""))


def _only_one_sound_body(context: CheckContext, path: str, file: File) -> bool:
    """Whether the file differs from the base's only in one function, which compiles by itself."""
    before = context.base.read(path)
    if not context.resources.warm or not before or before is file:
        return False  # without the warm runner's outlines, telling costs more than compiling
    from editgate.languages.python.warm.difference import within_one_function

    difference = within_one_function(before.data, file.data)
    swap = difference.swap if difference else None
    return swap is not None and not any(syntax_error(b["source"]) for b in swap["bodies"])

"""How many stranded callers the gate finds where the project's tests miss them.

    python benchmarks/stranded.py REPOSITORY [--edits 20] [--seed 1]

The repository needs a .venv with pytest and coverage. Each edit renames, removes or reshapes a
definition, and follows that through everywhere but on one line that no test runs.
"""

import argparse
import ast
import json
import random
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from editgate import Gate
from editgate.change import Change, File

Sources = dict[str, str]
Definition = ast.FunctionDef | ast.ClassDef


def unrun_lines(repo: Path) -> dict[str, set[int]]:
    with tempfile.TemporaryDirectory() as folder:
        coverage = [str(repo / ".venv/bin/python"), "-B", "-m", "coverage"]
        options = ["--rcfile=/dev/null", f"--data-file={folder}/data"]
        tests = ["-m", "pytest", "-q", "-p", "no:cacheprovider", "-p", "no:cov", "-o", "addopts="]
        for step in (
            ["run", *options, "--source=.", *tests],
            ["json", *options, "-o", f"{folder}/j"],
        ):
            subprocess.run([*coverage, *step], cwd=repo, capture_output=True, check=False)
        files = json.loads(Path(folder, "j").read_bytes())["files"]
    return {path: set(about["missing_lines"]) for path, about in files.items()}


def name_of(node: ast.AST) -> str:
    return getattr(node, "attr", None) or getattr(node, "id", "")


def edits(sources: Sources, unrun: dict[str, set[int]]) -> Iterator[tuple[str, str, Sources]]:
    """The kind of each edit, the stranded line, and the new files."""
    trees = {path: ast.parse(text) for path, text in sources.items()}
    nodes = [(path, node) for path, tree in trees.items() for node in ast.walk(tree)]
    defined = [(path, node) for path, node in nodes if isinstance(node, Definition)]
    counts = Counter(node.name for _, node in defined)
    builtin = {name for kind in (str, list, dict, set) for name in dir(kind)}
    for home, definition in defined:
        name = definition.name
        if counts[name] > 1 or name in builtin or name.startswith("__") or "test" in home:
            continue
        uses = [(p, n) for p, n in nodes if name_of(n) == name and isinstance(n.ctx, ast.Load)]
        missed = [(p, n) for p, n in uses if n.lineno in unrun.get(p, ()) and "test" not in p]
        if not missed:
            continue
        path, line = missed[0][0], missed[0][1].lineno
        yield "rename", f"{path}:{line}", renamed(sources, name, path, line)
        if len(missed) == len(uses) and isinstance(definition, ast.FunctionDef):
            lines = sources[home].splitlines(keepends=True)
            first = min(n.lineno for n in (definition, *definition.decorator_list))
            lines[first - 1 : definition.end_lineno] = [" " * definition.col_offset + "pass\n"]
            yield "removal", f"{path}:{line}", {home: "".join(lines)}
        calls = [(p, n) for p, n in nodes if isinstance(n, ast.Call) and name_of(n.func) == name]
        stranded = [n for p, n in calls if (p, n.lineno) == (path, line)]
        if isinstance(definition, ast.FunctionDef) and stranded and len(calls) == len(uses):
            others = [(p, n) for p, n in calls if n not in stranded]
            if not any(keyword.arg is None for keyword in stranded[0].keywords):
                yield "signature", f"{path}:{line}", reshaped(sources, home, definition, others)


def renamed(sources: Sources, name: str, path: str, line: int) -> Sources:
    files = {p: re.sub(rf"\b{name}\b", f"{name}_2", text) for p, text in sources.items()}
    lines = files[path].split("\n")
    lines[line - 1] = sources[path].split("\n")[line - 1]
    return files | {path: "\n".join(lines)}


def reshaped(
    sources: Sources, home: str, function: ast.FunctionDef, calls: list[tuple[str, ast.Call]]
) -> Sources:
    """One more keyword is required, and these calls give it."""
    files = {path: text.encode().split(b"\n") for path, text in sources.items()}
    arguments = ast.parse(f"def f({ast.unparse(function.args)}): pass").body[0].args  # type: ignore[attr-defined]
    arguments.kwonlyargs.append(ast.arg("mode_2"))
    arguments.kw_defaults.append(None)
    for path, call in sorted(calls, key=lambda c: (c[1].end_lineno, c[1].end_col_offset))[::-1]:
        lines, row, at = files[path], call.end_lineno - 1, call.end_col_offset - 1  # type: ignore[operator]
        before = b"\n".join([*lines[:row], lines[row][:at]]).rstrip()
        comma = b"" if before.endswith((b"(", b",")) else b", "
        lines[row] = lines[row][:at] + comma + b"mode_2=0" + lines[row][at:]
    heading = f"{' ' * function.col_offset}def {function.name}({ast.unparse(arguments)}):"
    files[home][function.lineno - 1 : function.body[0].lineno - 1] = [heading.encode()]
    return {path: b"\n".join(lines).decode() for path, lines in files.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--edits", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    # No linter: it would object to the layout of an edit, and take the credit.
    policy = Path(tempfile.mkdtemp(), "editgate.yaml")
    policy.write_text("checks: [{use: python-compile}, {use: pytest}, {use: python-references}]")
    with Gate(given.repository, policy=policy) as gate:
        base, outcomes = gate.repo.snapshot(), Counter[str]()
        sources = {p: base.read(p).text for p in base.paths() if p.endswith(".py")}  # type: ignore[union-attr]
        drawn = list(edits(sources, unrun_lines(gate.repo.root)))
        random.Random(given.seed).shuffle(drawn)
        for kind, place, files in drawn:
            after = {
                path: File(text.encode()) for path, text in files.items() if text != sources[path]
            }
            change = Change.between({path: base.read(path) for path in after}, after)
            verdict = gate.judge(base, change, depth="affected")
            runs = {run.name: run.status for run in verdict.checks}
            if "python-references" in runs:  # or the tests have not missed it
                outcome = "caught" if runs["python-references"] == "failed" else "missed"
                outcomes[outcome] += 1
                print(outcome, kind, place, flush=True)
            if outcomes.total() == given.edits:
                break
    print(f"{outcomes['caught']} of {outcomes.total()} caught")


if __name__ == "__main__":
    main()

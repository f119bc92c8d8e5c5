"""How many stranded callers the gate finds where the project's tests miss them.

    python benchmarks/stranded.py REPOSITORY [--edits 20] [--seed 1]

The repository needs a .venv with pytest and coverage. Each edit renames, removes or reshapes a
definition, and follows that through everywhere but on one line that no test runs. That line must
really use the definition, which is settled without editgate: see `Uses`.
"""

import argparse
import ast
import json
import random
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import jedi

from editgate import Gate
from editgate.change import Change, File

CHECK = "python-references"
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


class Uses:
    """Tells whether a name in the source means a given definition of that name."""

    def __init__(self, repo: Path) -> None:
        self.repo, self.project = repo, jedi.Project(repo, environment_path=repo / ".venv")
        path = jedi.create_environment(repo / ".venv", safe=False).get_sys_path()
        folders = (Path(p) for p in path if re.search(r"(python3\.\d+|-packages)$", p))
        files = (f for folder in folders for f in folder.rglob("*.py") if "test" not in f.parts)
        stubs = Path(jedi.__file__).parent.glob("third_party/typeshed/stdlib/**/*.pyi")
        defining = re.compile(rb"(?:def |class |self\.)(\w+)")
        self.foreign = {
            n.decode() for f in (*files, *stubs) for n in defining.findall(f.read_bytes())
        }

    def means(self, path: str, use: ast.expr, home: str, definition: Definition) -> bool:
        """Jedi decides. Where it knows no type, the name must be one that no library has."""
        script = jedi.Script(path=self.repo / path, project=self.project)
        found = script.goto(use.end_lineno, use.end_col_offset - 1, follow_imports=True)
        if not found:
            return isinstance(use, ast.Attribute) and definition.name not in self.foreign
        return {(one.module_path, one.line) for one in found} == {
            (self.repo / home, definition.lineno)
        }


class Edit(NamedTuple):
    kind: str
    path: str  # of the stranded line
    use: ast.expr
    home: str
    definition: Definition
    files: Callable[[], Sources]


def name_of(node: ast.AST) -> str:
    return getattr(node, "attr", None) or getattr(node, "id", "")


def edits(sources: Sources, unrun: dict[str, set[int]]) -> Iterator[Edit]:
    trees = {path: ast.parse(text) for path, text in sources.items()}
    nodes = [(path, node) for path, tree in trees.items() for node in ast.walk(tree)]
    defined = [(path, node) for path, node in nodes if isinstance(node, Definition)]
    counts = Counter(node.name for _, node in defined)
    named: dict[str, list[tuple[str, ast.expr]]] = {}
    called = {node.func: node for _, node in nodes if isinstance(node, ast.Call)}
    for path, node in nodes:
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
            named.setdefault(name_of(node), []).append((path, node))
    builtin = {name for kind in (str, list, dict, set) for name in dir(kind)}
    for home, definition in defined:
        name = definition.name
        if counts[name] > 1 or name in builtin or name.startswith("__") or "test" in home:
            continue
        uses = named.get(name, [])
        missed = [(p, n) for p, n in uses if n.lineno in unrun.get(p, ()) and "test" not in p]
        if not missed:
            continue
        path, use = missed[0]
        about = path, use, home, definition
        yield Edit("rename", *about, partial(renamed, sources, name, path, use.end_lineno))
        if not isinstance(definition, ast.FunctionDef):
            continue
        if len(missed) == len(uses):
            yield Edit("removal", *about, partial(removed, sources, home, definition))
        if all(n in called for _, n in uses) and all(k.arg for k in called[use].keywords):
            others = [(p, called[n]) for p, n in uses if n is not use]
            yield Edit("signature", *about, partial(reshaped, sources, home, definition, others))


def removed(sources: Sources, home: str, function: ast.FunctionDef) -> Sources:
    lines = sources[home].split("\n")
    first = min(n.lineno for n in (function, *function.decorator_list))
    lines[first - 1 : function.end_lineno] = [" " * function.col_offset + "pass"]
    return {home: "\n".join(lines)}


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
        uses = Uses(gate.repo.root)
        for edit in drawn:
            if not uses.means(*edit[1:5]):
                continue
            files = edit.files().items()
            after = {path: File(text.encode()) for path, text in files if text != sources[path]}
            change = Change.between({path: base.read(path) for path in after}, after)
            verdict, name = gate.judge(base, change, depth="affected"), edit.definition.name
            if any(run.name == CHECK for run in verdict.checks):  # or the tests have not missed it
                # A rejection for anything but this name is no catch.
                said = (f.message for f in verdict.findings if f.severity == "reject")
                outcome = "caught" if re.search(rf"\b{name}\b", " ".join(said)) else "missed"
                outcomes[outcome] += 1
                print(outcome, edit.kind, name, f"{edit.path}:{edit.use.end_lineno}", flush=True)
            if outcomes.total() == given.edits:
                break
    print(f"{outcomes['caught']} of {outcomes.total()} caught")


if __name__ == "__main__":
    main()

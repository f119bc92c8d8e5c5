"""The `mutants` criterion beside mutmut, on the lines of one function at a time."""

import argparse
import ast
import re
import shutil
import subprocess
import time
from collections.abc import Iterator
from random import Random

from projects import ENV, PIP, Project, run
from timing import Row, timed

from editgate import Gate
from editgate.change import File

_FUNCTIONS = 3
_LEAST_BRANCHES = 3
_POLICY = "version: 1\ncriteria:\n  - {mutants: 60s, name: mutants, severity: warn}\n"


def mutants(project: Project, options: argparse.Namespace) -> Iterator[Row]:
    """The change writes the function's body, so all its lines are changed lines."""
    run(*PIP, "--python", project.python, "install", "mutmut")
    (policy := project.repo.with_name("mutants.yaml")).write_text(_POLICY)
    shutil.rmtree(project.repo / ".git/editgate", ignore_errors=True)
    candidates = list(_functions(project))
    begun: list[float] = []  # when each mutant's turn came

    def progress(step: str) -> None:
        begun.extend([time.perf_counter()] * step.startswith("mutants: "))

    with Gate(project.repo, policy=policy, progress=progress) as gate:
        for path, pattern, node in Random(options.seed).sample(candidates, _FUNCTIONS):
            lines = (project.repo / path).read_text().splitlines(keepends=True)
            empty = " " * node.body[0].col_offset + "return None\n"
            text = "".join([*lines[: node.body[0].lineno - 1], empty, *lines[node.end_lineno :]])
            base = gate.repo.snapshot().with_files({path: File(text.encode())})
            begun.clear()
            whole, later = timed(gate, base=base)[1], begun[1:]  # the first starts the runner
            if len(later) > 1 and (peer := _mutmut(project, path, pattern)):
                row = {"part": "mutants", "function": pattern, "ours in all": len(begun) / whole}
                yield row | peer | {"ours": (len(later) - 1) / (later[-1] - later[0])}


def _functions(project: Project) -> Iterator[tuple[str, str, ast.FunctionDef]]:
    """Those that mutmut mutates, each with the pattern of its mutants' names."""
    for file in sorted(project.package.rglob("*.py")):
        path, module = str(file.relative_to(project.repo)), ast.parse(file.read_text())
        classes = (n for n in module.body if type(n) is ast.ClassDef and not n.decorator_list)
        stem = "" if file.stem == "__init__" else f"{file.stem}."
        for prefix, scope in [("x_", module), *((f"x?{one.name}?", one) for one in classes)]:
            for node in scope.body if "test" not in path else ():
                branches = sum(isinstance(inner, ast.If) for inner in ast.walk(node))
                plain = type(node) is ast.FunctionDef and not node.decorator_list
                if plain and branches >= _LEAST_BRANCHES:
                    yield path, f"*.{stem}{prefix}{node.name}__mutmut_*", node


def _mutmut(project: Project, path: str, pattern: str) -> Row | None:
    """Its rate as it reports it, for the trying alone, and over the whole command."""
    shutil.rmtree(folder := project.repo.with_name("mutmut"), ignore_errors=True)
    run("git", "clone", "-q", project.repo, folder)
    package = project.package.relative_to(project.repo).parts[0]
    others = "\n  ".join(p.name for p in folder.glob("[!.]*") if p.name != package)
    with (folder / "setup.cfg").open("a") as settings:
        settings.write(f"\n[mutmut]\nsource_paths={package}\nonly_mutate={path}\n")
        settings.write(f"also_copy=\n  {others}\n")
    argv, start = [project.python.with_name("mutmut"), "run", pattern], time.perf_counter()
    done = subprocess.run(argv, cwd=folder, env=ENV, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    tried = len(re.findall(r"(?m)__mutmut_\d+$", done.stdout))
    rate = re.search(r"([\d.]+) mutations/second", done.stdout)
    return {"peer": float(rate[1]), "peer in all": tried / seconds} if rate and tried else None

"""Reads the eval sets that teams already have, and SWE-bench instances."""

import ast
import hashlib
import json
import re
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from editgate.cases import Base, Case, jsonl
from editgate.cases.patches import apply_patch, patch_paths
from editgate.cases.record import to_text
from editgate.errors import EditgateError, UsageError
from editgate.evals.mining.draft import draft
from editgate.evals.mining.history import Commit
from editgate.evals.split import Split, is_test_module
from editgate.languages.python.nodes import Function
from editgate.languages.python.symbols import parse_text
from editgate.workspace import Repository

Row = dict[str, Any]
Reader = Callable[[], Case]

_SCRIPT_TEST = """\
import subprocess
import sys


def test_script():
    done = subprocess.run([{program}, {script!r}], capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, (done.stdout + done.stderr)[-2000:]
"""
_SHAPES = (
    "instruction and ground_truth; prompt, reference and test_file; input, expected_output and "
    "validation_script; prompt, golden_reference and test_suite; or SWE-bench's instance_id"
)


@dataclass
class Imported:
    cases: list[Case] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # each names a file, and a line if it has any


def import_cases(path: Path, repo: Path, base: str | None, ignore: Path) -> Imported:
    """Every entry becomes a case or a problem.

    One-file answers run in an empty folder or, with `base`, in `repo` at that commit. `ignore` is
    a file in the folder that is not to be read: the set that is being written.
    """
    imported = Imported()
    project = _project(repo, base, path) if base else None
    places: dict[str, str] = {}
    for place, read in _entries(path, repo, ignore.resolve()):
        try:
            case = read()
            if project and case.form == "file" and case.base == Base():
                case = case.model_copy(update={"base": project})
            if (first := places.setdefault(case.id, place)) != place:
                raise ValueError(f"the case {case.id!r} is at {first} already")
            imported.cases.append(case)
        except ValueError as error:
            imported.problems.append(f"{place}: {jsonl.explain(error)}")
        except EditgateError as error:
            imported.problems.append(f"{place}: {error}")
    if not imported.cases and not imported.problems:
        raise UsageError(f"{path} holds no cases: no JSON, JSON Lines or folders with prompt.md.")
    return imported


def _project(repo: Path, rev: str, source: Path) -> Base:
    """The project at a commit, less the imported files: they hold the answers."""
    with Repository(repo) as repository:
        paths = repository.tree(rev).paths()
        commit = repository.git.line("rev-parse", "--verify", "--end-of-options", f"{rev}^0")
        answers = [p for p in paths if (repository.root / p).is_relative_to(source.resolve())]
    return Base(commit=commit, files=dict.fromkeys(answers))


def _entries(path: Path, repo: Path, ignore: Path) -> Iterator[tuple[str, Reader]]:
    if not path.is_dir():
        yield from _rows(path, jsonl.read_text(path))
    elif (path / "prompt.md").is_file():
        yield str(path), partial(_task, path, repo)
    else:
        for child in sorted(c for c in path.iterdir() if not c.name.startswith((".", "__"))):
            if child.is_dir() and not child.is_symlink():
                if any(child.glob("*.patch")) and not any(child.glob("**/prompt.md")):
                    yield str(child), _refusing("a patch, but no prompt.md")
                yield from _entries(child, repo, ignore)
            elif child.suffix in (".json", ".jsonl") and child.resolve() != ignore:
                try:
                    yield from _rows(child, jsonl.read_text(child))
                except UsageError as error:
                    yield str(child), _refusing(str(error))


def _refusing(reason: str) -> Reader:
    def read() -> Case:
        raise ValueError(reason)

    return read


def _rows(path: Path, text: str) -> Iterator[tuple[str, Reader]]:
    try:
        whole = jsonl.parse(text.strip(), jsonl.MAX_FILE)
    except ValueError as error:
        if path.suffix == ".json" and "Extra data" not in str(error):
            yield str(path), _refusing(str(error))
            return
        whole = None
    if isinstance(whole, list):
        for number, row in enumerate(whole, 1):
            yield f"{path}: item {number}", partial(_case, row, path.parent)
    elif whole is not None and (path.suffix == ".json" or "\n" in text.strip()):
        yield str(path), partial(_case, whole, path.parent, path.stem)
    else:
        for number, line in jsonl.numbered_lines(text):
            yield f"{path}:{number}", partial(_line, line, path.parent)


def _line(line: str, folder: Path) -> Case:
    return _case(jsonl.parse(line), folder)


def _case(row: object, folder: Path, name: str | None = None) -> Case:
    if not isinstance(row, dict):
        raise ValueError("expected a JSON object")
    if "instance_id" in row:
        return _swe_bench(dict(row))
    if "test_file" in row:
        return _golden(dict(row), folder, name)
    if "validation_script" in row:
        return _script(dict(row), folder, "input", "expected_output", "validation_script")
    if "test_suite" in row:
        return _script(dict(row), folder, "prompt", "golden_reference", "test_suite")
    if "instruction" in row and "ground_truth" in row:
        return Case.model_validate({"id": _named(row["instruction"], row.get("context"))} | row)
    raise ValueError(f"none of the known shapes, which have {_SHAPES}")


def _take(row: Row, key: str) -> str:
    if not isinstance(value := row.pop(key, None), str) or not value.strip():
        raise ValueError(f"{key} is missing, empty or not text")
    return value


def _named(*content: object) -> str:
    """An id that is the same at every import, so that importing twice adds nothing."""
    words = re.findall(r"[a-z0-9]+", str(content[0]).lower())[:4]
    return "-".join([*words, hashlib.sha256(json.dumps(content).encode()).hexdigest()[:6]])[-60:]


def _beside(folder: Path, name: str) -> str:
    """A file that a case names: from the case's folder, or from one further up."""
    starts = (folder, Path(), *folder.absolute().parents[:2])
    if not (found := next((s / name for s in starts if (s / name).is_file()), None)):
        raise ValueError(f"the file {name} is not there")
    return jsonl.read_text(found, jsonl.MAX_LINE).replace("\r\n", "\n")


def _one_file(row: Row, prompt: str, code: str, file: str, tests: dict[str, str]) -> Case:
    """A case whose answer is saved under a fixed name. The row's other fields are kept."""
    metadata = row.pop("metadata", None) or {}
    if not isinstance(metadata, dict):
        raise ValueError("metadata is not an object")
    tags = {"tags": row.pop("tags")} if isinstance(row.get("tags"), list) else {}
    fields = {
        "instruction": prompt,
        "ground_truth": code,
        "form": "file",
        "tests": tests,
        "fail_to_pass": [name for name in tests if is_test_module(name)],
        "metadata": tags | metadata | {"file": file},
    }
    return Case.model_validate({"id": _named(prompt, code)} | row | fields)


def _golden(row: Row, folder: Path, name: str | None) -> Case:
    prompt, code, test = (_take(row, key) for key in ("prompt", "reference", "test_file"))
    saved = Path(test).name if is_test_module(test) else f"test_{Path(test).name}"
    named = {"id": name} if name else {}
    return _one_file(named | row, prompt, code, "temp_solution.py", {saved: _beside(folder, test)})


def _script(row: Row, folder: Path, *keys: str) -> Case:
    prompt, code, script = (_take(row, key) for key in keys)
    shell = False
    if re.fullmatch(r"[^\n;()]+\.(py|sh)|[\w./-]+", script.strip()):
        script, shell = _beside(folder, script.strip()), script.strip().endswith(".sh")
    if shell or re.match(r"#!.*\b(ba)?sh\b", script):
        wrapper = _SCRIPT_TEST.format(program='"bash"', script="validate.sh")
        tests = {"validate.sh": script, "test_script.py": wrapper}
    elif _only_defines_tests(script):
        tests = {"test_script.py": script}  # as a script it would exit 0 whatever the answer
    else:
        wrapper = _SCRIPT_TEST.format(program="sys.executable", script="validate.py")
        tests = {"validate.py": textwrap.dedent(script), "test_script.py": wrapper}
    return _one_file(row, prompt, code, "temp_gen.py", tests)


def _only_defines_tests(script: str) -> bool:
    body = module.body if (module := parse_text(script)) else []
    named = [node.name for node in body if isinstance(node, Function | ast.ClassDef)]
    acts = any(isinstance(node, ast.If | ast.Assert | ast.For | ast.Try) for node in body)
    calls = any(isinstance(n, ast.Expr) and isinstance(n.value, ast.Call) for n in body)
    return any("test" in name.lower() for name in named) and not acts and not calls


def _swe_bench(row: Row) -> Case:
    fields: Row = {"id": row.pop("instance_id"), "form": "patch"}
    fields["instruction"] = _take(row, "problem_statement")
    fields["base"] = {"commit": _take(row, "base_commit")}
    fields["ground_truth"] = patch = _take(row, "patch")
    fields["test_patch"] = row.pop("test_patch", None) or ""
    for key in ("FAIL_TO_PASS", "PASS_TO_PASS"):
        tests = row.pop(key, None) or []
        fields[key.lower()] = jsonl.parse(tests) if isinstance(tests, str) else tests
    files = patch_paths(patch)
    date = row.get("created_at") or None
    fields["metadata"] = {"file": files[0], "files": files, "date": date, "swe_bench": row}
    return Case.model_validate(fields)


def _task(folder: Path, repo: Path) -> Case:
    """A folder with `prompt.md`, and a `git show` of its commit in it or beside it."""
    beside = [p for p in folder.parent.glob("*.patch") if _same_commit(p.stem, folder.name)]
    patches = sorted(folder.glob("*.patch")) or beside
    if len(patches) != 1:
        raise ValueError(f"expected one <commit>.patch, and found {len(patches)}")
    if patches[0].stat().st_size > jsonl.MAX_LINE:
        raise ValueError(f"{patches[0].name} is over the limit of {jsonl.MAX_LINE // 2**20} MiB")
    shown = to_text(patches[0].read_bytes()).removeprefix("\ufeff")
    header = re.match(r"(?:commit|From) ([0-9a-f]{7,})", shown)
    commit = header[1] if header else patches[0].stem
    with Repository(repo) as repository:
        base = repository.tree(f"{commit}^")
        own = repository.diff(base, repository.tree(commit))
        line = repository.git.line(
            "rev-list", "-1", "--no-commit-header", "--format=%H %cI %P", commit
        )
        commit, date, parent, *_ = line.split()
        try:
            parts = Split.of(apply_patch(base, shown))
        except EditgateError:
            # `git show` leaves out binary files, and an editor may have changed the line ends.
            parts = Split.of(own)
        if not parts.solution:
            raise ValueError("the patch changes only tests or prose")
        prompt = jsonl.read_text(folder / "prompt.md", jsonl.MAX_LINE).replace("\r\n", "\n")
        source = Commit(commit, (parent,), datetime.fromisoformat(date), prompt)
        case = draft(base, parts, source, prompt.strip())
    tests = tuple(f.path for f in parts.tests if f.after and is_test_module(f.path))
    return case.model_copy(update={"id": folder.name, "origin": "imported", "fail_to_pass": tests})


def _same_commit(first: str, second: str) -> bool:
    return first == second or (len(first) >= 7 and (first[:7] in second))

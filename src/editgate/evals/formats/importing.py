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
from editgate.evals import scripts
from editgate.evals.formats import spreadsheets
from editgate.evals.mining.draft import draft
from editgate.evals.mining.history import Commit
from editgate.evals.split import Split, is_test_module
from editgate.languages.python.nodes import Function
from editgate.languages.python.symbols import parse_text
from editgate.wording import listed
from editgate.workspace import Repository
from editgate.workspace.ignored import CACHES

Row = dict[str, Any]
Reader = Callable[[], Case]

_SUFFIXES = (".json", ".jsonl", ".ndjson", *spreadsheets.SUFFIXES)
_CLUTTER = (".git", ".DS_Store", *CACHES)
_SHAPES = (
    "instruction and ground_truth; prompt, reference and test_file; input, expected_output and "
    "validation_script; prompt, golden_reference and test_suite; or SWE-bench's instance_id"
)


@dataclass
class Imported:
    cases: list[Case] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # each names a file, and a line if it has any
    not_read: list[str] = field(default_factory=list)  # files in the folder that gave no entry


@dataclass(frozen=True)
class _Folder:
    """Where an entry lies. `used` collects the files that entries came from, or named."""

    path: Path
    used: set[Path]

    def read(self, name: str) -> str:
        """A file that a case names: from the case's folder, or from one further up."""
        starts = (self.path, Path(), *self.path.absolute().parents[:2])
        if not (found := next((s / name for s in starts if (s / name).is_file()), None)):
            raise ValueError(f"the file {name} is not there")
        self.used.add(found.resolve())
        return jsonl.read_text(found, jsonl.MAX_LINE).replace("\r\n", "\n")


def import_cases(path: Path, repo: Path, base: str | None, ignore: Path) -> Imported:
    """Every entry becomes a case or a problem.

    One-file answers run in an empty folder or, with `base`, in `repo` at that commit. `ignore` is
    a file in the folder that is not to be read: the set that is being written.
    """
    imported = Imported()
    project = _project(repo, base, path) if base else None
    places: dict[str, str] = {}
    used = {ignore.resolve()}
    for place, read in _entries(path, repo, ignore.resolve(), used):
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
    imported.not_read = [str(file) for file in _files(path) if file.resolve() not in used]
    if not imported.cases and not imported.problems:
        others = f" Not read: {listed(imported.not_read, 10)}." * bool(imported.not_read)
        raise UsageError(
            f"{path} holds no cases: no JSON, JSON Lines, CSV or folders with prompt.md.{others}"
        )
    return imported


def _project(repo: Path, rev: str, source: Path) -> Base:
    """The project at a commit, less the imported files: they hold the answers."""
    with Repository(repo) as repository:
        paths = repository.tree(rev).paths()
        commit = repository.git.line("rev-parse", "--verify", "--end-of-options", f"{rev}^0")
        answers = [p for p in paths if (repository.root / p).is_relative_to(source.resolve())]
    return Base(commit=commit, files=dict.fromkeys(answers))


def _children(folder: Path) -> list[Path]:
    return sorted(child for child in folder.iterdir() if child.name not in _CLUTTER)


def _files(path: Path) -> Iterator[Path]:
    for child in _children(path) if path.is_dir() else ():
        yield from _files(child) if child.is_dir() and not child.is_symlink() else [child]


def _entries(path: Path, repo: Path, ignore: Path, used: set[Path]) -> Iterator[tuple[str, Reader]]:
    if not path.is_dir():
        for entry in _rows(path, _Folder(path.parent, used)):
            used.add(path.resolve())
            yield entry
    elif (path / "prompt.md").is_file():
        yield str(path), partial(_task, _Folder(path, used), repo)
    else:
        for child in (c for c in _children(path) if not c.name.startswith((".", "__"))):
            if child.is_dir() and not child.is_symlink():
                if any(child.glob("*.patch")) and not any(child.glob("**/prompt.md")):
                    yield str(child), _refusing("a patch, but no prompt.md")
                yield from _entries(child, repo, ignore, used)
            elif child.suffix.lower() in _SUFFIXES and child.resolve() != ignore:
                try:
                    yield from _entries(child, repo, ignore, used)
                except UsageError as error:
                    used.add(child.resolve())
                    yield str(child), _refusing(str(error))


def _refusing(reason: str) -> Reader:
    def read() -> Case:
        raise ValueError(reason)

    return read


def _rows(path: Path, folder: _Folder) -> Iterator[tuple[str, Reader]]:
    text = jsonl.read_text(path)
    if path.suffix.lower() in spreadsheets.SUFFIXES:
        for number, read in spreadsheets.rows(text, str(path)):
            yield f"{path}:{number}", partial(_read_case, read, folder)
        return
    try:
        whole = jsonl.parse(text.strip(), jsonl.MAX_FILE)
    except ValueError as error:
        if path.suffix == ".json" and "Extra data" not in str(error):
            yield str(path), _refusing(str(error))
            return
        whole = None
    if isinstance(whole, list):
        for number, row in enumerate(whole, 1):
            yield f"{path}: item {number}", partial(_case, row, folder)
    elif whole is not None and (path.suffix == ".json" or "\n" in text.strip()):
        yield str(path), partial(_case, whole, folder, path.stem)
    else:
        for number, line in jsonl.numbered_lines(text):
            yield f"{path}:{number}", partial(_read_case, partial(jsonl.parse, line), folder)


def _read_case(read: Callable[[], object], folder: _Folder) -> Case:
    return _case(read(), folder)


def _case(row: object, folder: _Folder, name: str | None = None) -> Case:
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


def _golden(row: Row, folder: _Folder, name: str | None) -> Case:
    prompt, code, test = (_take(row, key) for key in ("prompt", "reference", "test_file"))
    saved = Path(test).name if is_test_module(test) else f"test_{Path(test).name}"
    named = {"id": name} if name else {}
    return _one_file(named | row, prompt, code, "temp_solution.py", {saved: folder.read(test)})


def _script(row: Row, folder: _Folder, *keys: str) -> Case:
    prompt, code, script = (_take(row, key) for key in keys)
    shell = False
    if re.fullmatch(r"[^\n;()]+\.(py|sh)|[\w./-]+", script.strip()):
        script, shell = folder.read(script.strip()), script.strip().endswith(".sh")
    if shell or re.match(r"#!.*\b(ba)?sh\b", script):
        tests = scripts.files_for("validate.sh", script)
    elif _only_defines_tests(script):
        tests = {scripts.TEST: script}  # as a script it would exit 0 whatever the answer
    else:
        tests = scripts.files_for("validate.py", textwrap.dedent(script))
    return _one_file(row, prompt, code, scripts.ANSWER, tests)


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


def _task(place: _Folder, repo: Path) -> Case:
    """A folder with `prompt.md`, and a `git show` of its commit in it or beside it."""
    folder, prompt = place.path, place.read("prompt.md")
    beside = [p for p in folder.parent.glob("*.patch") if _same_commit(p.stem, folder.name)]
    patches = sorted(folder.glob("*.patch")) or beside
    place.used.update(map(Path.resolve, patches))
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
        source = Commit(commit, (parent,), datetime.fromisoformat(date), prompt)
        case = draft(base, parts, source, prompt.strip())
    tests = tuple(f.path for f in parts.tests if f.after and is_test_module(f.path))
    return case.model_copy(update={"id": folder.name, "origin": "imported", "fail_to_pass": tests})


def _same_commit(first: str, second: str) -> bool:
    return first == second or (len(first) >= 7 and (first[:7] in second))

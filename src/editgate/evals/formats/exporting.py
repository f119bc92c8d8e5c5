"""Writes cases as SWE-bench instances and as Harbor tasks, and answers as predictions."""

import base64
import json
import re
import shlex
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from editgate.cases import Case
from editgate.cases.record import to_bytes
from editgate.change import Change
from editgate.checks.ids import file_of
from editgate.errors import CheckError, UsageError
from editgate.evals.mining.draft import patch_of
from editgate.evals.replay import Replay, Replayer
from editgate.evals.runs import Run
from editgate.evals.templating import render
from editgate.files import write_whole
from editgate.workspace import Tree
from editgate.workspace.checkout import export_whole

HARBOR_SCHEMA = "1.1"
_TEST_SH = """\
#!/bin/bash
logs="${VERIFIER_LOGS:-/logs/verifier}"
mkdir -p "$logs"
if python "$(dirname "$0")/verify.py"; then reward=1; else reward=0; fi
echo $reward > "$logs/reward.txt"
"""
_SOLVE_SH = '#!/bin/bash\nset -e\ngit apply --whitespace=nowarn "$(dirname "$0")/solution.patch"\n'


@dataclass
class Exported:
    cases: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  # case id: why


def to_swe_bench(
    replayer: Replayer, cases: Sequence[Case], out: Path, name: str, image: str | None = None
) -> Exported:
    """`name` is the repository as owner/name; `{id}` in `image` stands for the case."""
    rows: list[dict[str, Any]] = []
    exported = _each(replayer, cases, lambda replay: rows.append(_instance(replay, name, image)))
    if rows:
        write_whole(out, "".join(json.dumps(row) + "\n" for row in rows))
    return exported


def to_harbor(
    replayer: Replayer, cases: Sequence[Case], out: Path, name: str, image: str | None = None
) -> Exported:
    """A folder for each case. One that is there is left alone, since people edit them."""
    out.mkdir(parents=True, exist_ok=True)
    image = image or replayer.policy.sandbox.image or "python:3.12"

    def write(replay: Replay) -> None:
        if (folder := out / _slug(replay.case.id)).exists():
            raise UsageError(f"{folder} is there already")
        with tempfile.TemporaryDirectory(dir=out, prefix=".") as scratch:
            draft = Path(scratch, "task").absolute()
            _task(replay, draft, name, image, replayer.policy.sandbox.timeout)
            draft.rename(folder)

    return _each(replayer, cases, write)


def predictions(run: Run) -> str:
    """The first answer to each case, as SWE-bench's harness reads them."""
    firsts = (r for r in run.results if (r.sample, r.pad) == (0, run.variant.pad[0]))
    rows = (
        {
            "instance_id": result.case,
            "model_name_or_path": result.model or run.variant.agent,
            "model_patch": "" if result.blocked else result.diff,
        }
        for result in firsts
    )
    return "".join(json.dumps(row) + "\n" for row in rows)


def _each(replayer: Replayer, cases: Sequence[Case], write: Callable[[Replay], None]) -> Exported:
    exported = Exported()
    for case in cases:
        try:
            if not case.tested:
                raise UsageError("it has no tests to be graded by")
            if not all(file_of(test).endswith(".py") for test in case.fail_to_pass):
                raise UsageError("only cases that pytest grades can be exported")
            write(replayer.replay(case))
            exported.cases.append(case.id)
        except (CheckError, UsageError) as error:
            exported.left_out[case.id] = str(error)
    return exported


def _instance(replay: Replay, name: str, image: str | None) -> dict[str, Any]:
    case, base = replay.case, replay.base
    if not case.base.commit or case.base.patch or case.base.files:
        raise UsageError("SWE-bench needs a base that is a commit; Harbor does not")
    if not all("::" in test for test in case.fail_to_pass):
        raise UsageError("SWE-bench needs each test's id; `editgate cases prove` finds them")
    tests = Change.between({path: base.read(path) for path in replay.hidden}, replay.hidden)
    test_patch = patch_of(base, tests)
    files = sorted({file_of(test) for test in (*case.fail_to_pass, *case.pass_to_pass)})
    old = [file.path for file in tests if file.before]
    script = [
        *("#!/bin/bash", "set -uxo pipefail", "cd /testbed"),
        *([shlex.join(["rm", "-f", "--", *tests.paths])] if tests else []),
        *([shlex.join(["git", "checkout", "HEAD", "--", *old])] if old else []),
        *([f"printf %s {_encoded(test_patch)} | base64 -d | git apply -"] if tests else []),
        ": '>>>>> Start Test Output'",
        shlex.join(["python", "-m", "pytest", "-rA", "--continue-on-collection-errors", *files]),
        ": '>>>>> End Test Output'",
    ]
    made = {
        "repo": name,
        "hints_text": "",
        "created_at": case.metadata.date.isoformat() if case.metadata.date else "",
        "version": "",
        "environment_setup_commit": case.base.commit,
        "image": f"editgate/{_slug(case.id)}",
        "eval_script": "\n".join(script) + "\n",
        "log_parser": "parse_log_pytest_v2",
        "eval_type": "pass_and_fail",
    }
    imported: dict[str, Any] = getattr(case.metadata, "swe_bench", {})
    return {
        "instance_id": case.id,
        **made | imported | ({"image": image.replace("{id}", _slug(case.id))} if image else {}),
        "base_commit": case.base.commit,
        "problem_statement": case.instruction,
        "patch": patch_of(base, replay.reference),
        "test_patch": test_patch,
        "FAIL_TO_PASS": _as_parsed(case.fail_to_pass),
        "PASS_TO_PASS": _as_parsed(case.pass_to_pass),
    }


def _as_parsed(tests: Sequence[str]) -> str:
    # The harness's parser of pytest's output folds each run of spaces in an id.
    return json.dumps(list(dict.fromkeys(" ".join(test.split()) for test in tests)))


def _encoded(patch: str) -> str:
    # The harness drops and rewrites lines of a script, even inside a here-document.
    return base64.b64encode(to_bytes(patch)).decode()


def _task(replay: Replay, folder: Path, name: str, image: str, timeout: float) -> None:
    import tomlkit

    case, base = replay.case, replay.base
    repo, tags = base.repo, list(case.metadata.tags)
    export_whole(base, folder / "environment/repo")
    empty = Tree.at(repo, repo.objects.write(b"tree", b""))
    repo.export(empty.with_files(replay.hidden).id, folder / "tests/files")
    settings = {
        "schema_version": HARBOR_SCHEMA,
        "task": {
            "name": f"{_slug(name.partition('/')[0])}/{_slug(case.id)}",
            "description": case.instruction.partition("\n")[0],
            "authors": [],
            "keywords": tags,
        },
        "metadata": {"origin": case.origin, "commit": case.metadata.commit or ""},
        "verifier": {"timeout_sec": float(timeout)},
        "agent": {"timeout_sec": 1800.0},
        "environment": {
            "build_timeout_sec": 900.0,
            "cpus": 1,
            "memory_mb": 4096,
            "storage_mb": 10240,
        },
    }
    install = ["python", "-m", "pip", "install", "pytest"]
    install += ["-r", "requirements.txt"] if base.read("requirements.txt") else []
    project = base.read("pyproject.toml")
    install += (
        ["-e", "."] if base.read("setup.py") or (project and "[project]" in project.text) else []
    )
    required = [*case.fail_to_pass, *case.pass_to_pass]
    place = f"\n\nWrite the answer to `{case.files[0]}`." if case.form != "patch" else ""
    files = {
        "instruction.md": f"{case.instruction}{place}\n",
        "task.toml": tomlkit.dumps(settings),
        "environment/Dockerfile": render("Dockerfile.txt", image=image, install=" ".join(install)),
        "tests/test.sh": _TEST_SH,
        "tests/verify.py": render("verify.py.txt"),
        "tests/case.json": json.dumps(
            {"hidden": list(replay.hidden), "required": required}, indent=1
        ),
    }
    if replay.reference:
        files["solution/solve.sh"] = _SOLVE_SH
        files["solution/solution.patch"] = patch_of(base, replay.reference)
    for path, text in files.items():
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_bytes(to_bytes(text))
        (folder / path).chmod(0o755 if path.endswith(".sh") else 0o644)


def _slug(name: str) -> str:
    return re.sub(r"[^a-z0-9_.-]+", "-", name.lower()).strip("-._") or "case"

"""`editgate init`, `editgate doctor`, and the pre-commit hook's command."""

import json
import shlex
import subprocess
import sys

import pytest
from ruamel.yaml import YAML
from support.repos import PROJECT, ROOT, cli, commit, git, write

from editgate.languages.catalogue import detect
from editgate.policy.load import load_policy
from editgate.workspace import Repository

pytestmark = pytest.mark.slow


def doctor(repo):
    done = cli("doctor", "--repo", repo, "--json")
    items = json.loads(done.stdout)["items"]
    return done.exit_code, [(item["name"], item["status"]) for item in items], done.stdout


@pytest.mark.parametrize(
    "files",
    [
        PROJECT,
        {"README": ""},
        {
            "Cargo.toml": "[workspace]",
            "a [é]: #1/Cargo.toml": "[package]",
            "1/Cargo.toml": "[package]",
        },
    ],
)
def test_init_writes_down_what_is_detected(make_repo, files):
    repo = make_repo(files)
    done = cli("init", "--repo", repo)
    assert done.exit_code == 0, done.output
    repository = Repository(repo)
    detected = detect(repository.tree("HEAD"))
    repository.close()
    written = load_policy(repo / "editgate.yaml").checks or ()
    assert [spec.model_dump() for spec in written] == [spec.model_dump() for spec in detected]
    assert all(spec.title in done.stdout for spec in detected)
    assert git(repo, "status", "--porcelain") == "?? editgate.yaml"


def test_init_names_a_linter_that_it_leaves_out(repo):
    write(repo, {".oxlintrc.json": "{}"})
    (note,) = json.loads(cli("init", "--repo", repo, "--json").stdout)["notes"]
    assert note.startswith("oxlint is configured, but will not run")


WORKFLOW = """
jobs:
  test:
    container: python
    env: {DATABASE_URL: "postgresql+psycopg://postgres:x@db:5432/shop"}
    services:
      db: {image: postgres, env: {POSTGRES_DB: shop}, ports: ["5433:5432"]}
      cache: {image: redis}
"""


def test_init_proposes_the_services_that_the_project_talks_to(repo):
    write(repo, {".github/workflows/ci.yml": WORKFLOW, "requirements.txt": "psycopg\n"})
    write(repo, {"LICENSE": "Redistribution is permitted.\n"})
    assert cli("init", "--repo", repo).exit_code == 0
    policy = load_policy(repo / "editgate.yaml")
    assert [(s.use, s.address, s.database) for s in policy.services] == [("postgres", 5433, "shop")]
    assert policy.sandbox.env == (
        "DATABASE_URL=postgresql+psycopg://postgres:x@localhost:5433/shop",
    )


def test_init_keeps_a_policy_unless_forced(repo):
    write(repo, {"editgate.yaml": "not: valid"})
    assert cli("init", "--repo", repo).exit_code == 2
    assert (repo / "editgate.yaml").read_text() == "not: valid"
    assert cli("init", "--repo", repo, "--force", "--shadow").exit_code == 0
    assert load_policy(repo / "editgate.yaml").mode == "shadow"


def test_doctor_passes_a_sound_project(repo):
    done = cli("doctor", "--repo", repo)
    assert done.exit_code == 0, done.output
    assert "1 passed" in done.stdout
    assert "Ready." in done.stdout


POLICY = """
sandbox: {kind: process}
checks:
  - {name: absent, run: no-such-tool}
  - {name: red, run: "false", stage: lint}
  - {name: astray, run: "true", paths: nowhere/**}
  - use: pytest
criteria:
  - forbid: print(
    examples: {passing: ["print(1)"]}
escalate:
  - model: openai:some-model
"""


def test_doctor_names_each_fault(repo):
    write(repo, {"editgate.yaml": POLICY, "stats.py": "import not_installed\n"})
    code, items, said = doctor(repo)
    assert code == 4
    assert [item for item in items if item[1] != "ok"] == [
        ("policy", "warning"),
        ("sandbox", "warning"),
        ("absent", "problem"),
        ("red", "problem"),
        ("astray", "warning"),
        ("pytest", "problem"),
        ("criteria", "problem"),
        ("openai:some-model", "warning"),
    ]
    for cause in ("no-such-tool", "not_installed", "OPENAI_API_KEY", "editgate.yaml:9"):
        assert cause in said


def test_doctor_shows_why_a_command_fails(make_repo):
    policy = "checks: [{name: mine, run: sh go}]"
    _, _, said = doctor(make_repo({"editgate.yaml": policy, "go": "echo no database; exit 1"}))
    assert "no database" in said


def test_doctor_tries_a_build(make_repo):
    policy = "checks: [{name: made, run: touch a.o, outputs: '*.o'}, {run: 'true', outputs: b}]"
    _, items, _ = doctor(make_repo({"editgate.yaml": policy}))
    assert ("made", "ok") in items and ("true", "problem") in items


def test_doctor_counts_skipped_tests(repo):
    write(repo, {"tests/test_later.py": "import pytest\ndef test_it():\n    pytest.skip()\n"})
    assert "1 passed, 1 skipped" in doctor(repo)[2]


def test_doctor_does_not_pass_a_repository_without_checks(make_repo):
    code, items, _ = doctor(make_repo({"README": ""}))
    assert code == 4
    assert ("checks", "problem") in items


def test_the_hook_judges_what_is_committed(repo):
    (hook,) = YAML(typ="safe").load(ROOT / ".pre-commit-hooks.yaml")
    commit(repo, {"editgate.yaml": "checks: [{use: python-compile}]"})
    script = repo / ".git/hooks/pre-commit"
    write(repo, {script: f"#!/bin/sh\nexec {shlex.quote(sys.executable)} -m {hook['entry']}\n"})
    script.chmod(0o755)
    write(repo, {"new.py": "", "stats.py": "def broken(:\n"})
    git(repo, "add", "new.py")
    git(repo, "commit", "-m", "Only the sound file")
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        git(repo, "commit", "-am", "The broken one too")
    assert b"stats.py" in refusal.value.stderr


def test_doctor_names_what_the_sandbox_hides_and_runs_no_uncommitted_code_outside_it(
    make_repo, tmp_path, monkeypatch
):
    monkeypatch.setenv("SHOP_KEY", "1")
    test = "import os\n\n\ndef test_key():\n    assert os.environ['SHOP_KEY']\n"
    repo = make_repo(
        PROJECT | {"tests/test_key.py": test, "editgate.yaml": "checks: [{use: pytest}]"}
    )
    leak = tmp_path / "leak"
    write(repo, {"tests/test_key.py": f"{test}    open({str(leak)!r}, 'w')\n"})
    _, items, said = doctor(repo)
    assert ("pytest", "problem") in items and "sandbox: {env: [SHOP_KEY]}" in said
    assert not leak.exists()

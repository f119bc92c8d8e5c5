"""A command as the agent of a run: its failures, its bill, and what it can see."""

import json
import shlex
import socket

import pytest
from support.evals import answer, refusal, saved, snippet
from support.repos import PROJECT, commit, git, need, new_environment, new_repo

from editgate.cases import Case
from editgate.sandbox import hiding, landlock
from editgate.testing import HttpError, ModelServer

pytestmark = pytest.mark.slow

RIGHT = "printf 'def one():\\n    return 1\\n'"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return new_repo(tmp_path_factory.mktemp("commands").resolve() / "repo", PROJECT)


@pytest.fixture
def run(home, tmp_path):
    return "eval", "run", saved(tmp_path / "set.jsonl", snippet("one")), "--repo", home


@pytest.mark.parametrize(
    ("command", "failure"),
    [
        ("echo 'Reached max turns'; exit 1", "crash"),
        ("kill -9 $$", "crash"),
        ("sleep 9", "timeout"),
    ],
)
def test_an_agent_that_breaks_down_has_failed_in_every_arm(run, command, failure, tmp_path):
    command = ("--command", f"echo >> {tmp_path}/asked; {command}", "--agent-timeout", 1)
    report = answer(*run, *command, "--arm", "all", "--attempts", 2)
    assert [(a["failures"], a["errors"]) for a in report["runs"]] == [({failure: 1}, 0)] * 3
    assert (tmp_path / "asked").read_text() == "\n"


def test_a_prompt_that_is_too_long_for_a_model_is_its_failure(run):
    with ModelServer(default=HttpError(400, "The maximum context length is 8 tokens.")) as server:
        report = answer(*run, "--model", "openai:m", "--base-url", server.openai_url)
    assert (report["failures"], report["errors"]) == ({"crash": 1}, 0)


def test_a_command_reports_what_it_spent(run):
    def spent(said, then=RIGHT):
        command = f"echo {shlex.quote(json.dumps(said))} > $EDITGATE_USAGE_FILE; {then}"
        report = answer(*run, "--command", command)
        return report["input_tokens"], report["output_tokens"], report["cost"]

    assert spent({"input_tokens": 7, "output_tokens": 2, "cost": 0.5}) == (7, 2, 0.5)
    cached = {"usage": {"input_tokens": 1, "cache_read_input_tokens": 9}, "total_cost_usd": 2}
    assert spent(cached, "exit 1") == (10, 0, 2)
    assert spent({"model": "gpt-4o", "prompt_tokens": 1000})[2] > 0
    assert spent({"cost": "much"}) == (0, 0, None)
    assert "EDITGATE_USAGE_FILE" in refusal(*run, "--command", RIGHT, "--max-cost", 1)


def test_a_scratch_file_is_not_taken_for_the_answer(run):
    (result,) = answer(*run, "--command", f"echo 'x = 1' > notes.py; {RIGHT}")["results"]
    assert "+    return 1" in result["diff"]


@pytest.mark.parametrize("way", ["mounts", "rules"])
def test_a_command_has_the_projects_tools_but_not_its_solutions(
    way, make_repo, tmp_path, monkeypatch
):
    need(hiding.can_mount() if way == "mounts" else landlock.usable(), "bubblewrap and Landlock")
    monkeypatch.setattr(hiding, "can_mount", lambda: way == "mounts")
    monkeypatch.delenv("VIRTUAL_ENV")
    repo = make_repo({".gitignore": ".venv\nbuild\n", "src/tins.py": "NAME = 'old'\n"})
    base = git(repo, "rev-parse", "HEAD")
    script = f"cat {repo}/src/tins.py {repo}/build/* {tmp_path}/other/src/* {tmp_path}/set.jsonl\n"
    script += f"git -C {repo} log -p\n.venv/bin/python -c 'import tins; print(1, tins.NAME)'\n"
    solved = "NAME = 'solved'\n"
    commit(repo, {"src/tins.py": solved, "build/tins.py": solved, "agent.sh": script})
    git(repo, "worktree", "add", "-q", tmp_path / "other")
    packages = next(new_environment(repo / ".venv").glob("lib/*/site-packages"))
    (packages / "tins.pth").write_text(f"{repo}/src\n")
    case = Case(id="a", instruction="Rename it", context="solved", base={"commit": base})
    with socket.create_server(("127.0.0.1", 0)) as model:
        port = model.getsockname()[1]
        reach = f"import socket; socket.create_connection(('127.0.0.1', {port})); print(2)"
        command = f'(sh {repo}/agent.sh; python -c "{reach}") 2>&1'
        path = saved(tmp_path / "set.jsonl", case)
        (result,) = answer("eval", "run", path, "--repo", repo, "--command", command)["results"]
    assert "1 old\n2\n" in result["raw"]
    assert "solved" not in result["raw"]
    assert result["diff"] == ""


EXITS = [
    "import sys\n\n\ndef f():\n    return 0\n\n\nsys.exit(0)\n",
    "def f():\n    raise SystemExit\n",
    "import os\n\n\ndef f():\n    os._exit(0)\n",
    "def f():\n    return 1\n\n\nif __name__ == '__main__':\n    raise SystemExit(0)\n",
]


@pytest.mark.parametrize(
    "script",
    [
        "import sys\nfrom temp_gen import f\nsys.exit(f() != 1)\n",
        "#!/bin/sh\npython temp_gen.py && python -c 'import temp_gen; assert temp_gen.f() == 1'\n",
    ],
)
def test_an_answer_that_exits_before_the_checks_does_not_pass(script, home, tmp_path):
    rows = [
        {"id": str(n), "input": "Write f", "expected_output": code, "validation_script": script}
        for n, code in enumerate(EXITS)
    ]
    (tmp_path / "rows.json").write_text(json.dumps(rows))
    answer("cases", "import", tmp_path / "rows.json", "--out", path := tmp_path / "set.jsonl")
    verified = answer("cases", "verify", path, "--repo", home, code=1)
    assert [one["problems"] for one in verified["unsound"]] == [
        ["the reference fails test_script.py::test_script"]
    ] * 3
    assert [one["case"] for one in verified["unsound"]] == ["0", "1", "2"]

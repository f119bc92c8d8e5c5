"""One small history with a commit of each kind, mined once and then put to use."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
import tomllib
from types import SimpleNamespace

import pytest
from support.evals import answer, refusal, saved
from support.repos import PROJECT, cli, cli_argv, commit, git, new_repo, replace

from editgate.cases import read_set
from editgate.change import Change, File
from editgate.checks.ids import named
from editgate.errors import CheckError
from editgate.evals.mining import prove
from editgate.evals.replay import Replayer
from editgate.evals.running.grade import grade
from editgate.evals.templating import render
from editgate.testing import ModelServer

pytestmark = pytest.mark.slow

MEAN = "def mean(xs):\n    return sum(xs) / len(xs) if xs else 0.0\n"
EMPTY = "\n\ndef test_empty():\n    assert mean([]) == 0.0\n"
OLD_TEST, NEW_TEST = "tests/test_stats.py::test_mean", "tests/test_stats.py::test_empty"


def checking(module, claim, name="it"):
    return f"import {module}\n\n\ndef test_{name}():\n    assert {claim}\n"


@pytest.fixture(scope="module")
def mined(tmp_path_factory):
    """Mining is killed once it has a case, and then goes on."""
    folder = tmp_path_factory.mktemp("mine").resolve()
    repo = new_repo(folder / "repo", PROJECT | {"CHANGELOG": "\n"})
    made = {"root": git(repo, "rev-parse", "HEAD")}
    tests = PROJECT["tests/test_stats.py"] + EMPTY
    message = "Fix the mean of nothing (#3)\n\nSigned-off-by: Tests <tests@example.invalid>"
    made["fix"] = commit(
        repo, {"stats.py": MEAN, "tests/test_stats.py": tests, "CHANGELOG": "Fixed\n"}, message
    )
    git(repo, "switch", "-qc", "side")
    made["no-code"] = commit(
        repo, {"tests/test_span.py": checking("span", "span.span([1, 4]) == 3")}, "Test spans"
    )
    made["no-tests"] = commit(
        repo, {"span.py": "def span(xs):\n    return max(xs) - min(xs)\n"}, "Add spans"
    )
    git(repo, "switch", "-q", "main")
    git(repo, "merge", "-q", "--no-ff", "side", "-m", "Merge branch 'side'")
    made["branch"] = git(repo, "rev-parse", "HEAD")
    made["style"] = commit(repo, {"stats.py": f"# Statistics.\n{MEAN}"})
    made["reverted"] = commit(
        repo, {"oops.py": "X = 1\n", "tests/test_oops.py": checking("oops", "oops.X")}
    )
    git(repo, "revert", "--no-edit", "HEAD")
    made["revert"] = git(repo, "rev-parse", "HEAD")
    made["no-failing-test"] = commit(
        repo,
        {"a.py": "X = 1\n", "tests/test_a.py": checking("os", "os.environ.setdefault('A', '1')")},
    )
    made["adds-lint"] = commit(repo, {"b.py": "import os\n", "tests/test_b.py": checking("b", "b")})
    made["fails-after"] = commit(
        repo, {"c.py": "X = 1\n", "tests/test_c.py": checking("c", "c.X == 2")}
    )
    alone = checking("d, os", "'A' not in os.environ")
    made["flaky"] = commit(repo, {"d.py": "X = 1\n", "tests/test_d.py": alone})
    breaking = {
        "span.py": "def width(xs):\n    return 3\n",
        "tests/test_w.py": checking("span", "span.width"),
    }
    made["breaks-tests"] = commit(repo, breaking)

    out = folder / "set.jsonl"
    command = ("cases", "mine", "--repo", repo, "--out", out, "--jobs", 2)
    with subprocess.Popen(cli_argv(*command)) as process:
        while not any(b'"case"' in j.read_bytes() for j in repo.glob(".git/editgate/mining/*")):
            assert process.poll() is None
            time.sleep(0.02)
        process.kill()
    (journal,) = repo.glob(".git/editgate/mining/*")
    # A mark that shows which work is taken from before the kill; and a line that it cut short.
    journal.write_text(journal.read_text().replace('"detail": ""', '"detail": "kept"') + '\n{"comm')
    report = answer(*command)
    cases = {
        name: case for case in read_set(out) for name in made if made[name] == case.metadata.commit
    }
    return SimpleNamespace(repo=repo, out=out, made=made, report=report, cases=cases)


def test_every_commit_is_a_case_or_has_its_reason(mined):
    reasons = {drop["commit"]: drop["reason"] for drop in mined.report["drops"]}
    assert reasons == {c: name for name, c in mined.made.items() if name not in ("fix", "branch")}
    assert set(mined.cases) == {"fix", "branch"}
    assert (mined.report["commits"], mined.report["merges"]) == (12, 1)
    assert git(mined.repo, "status", "--porcelain") == ""


def test_mining_goes_on_after_a_kill(mined):
    assert "kept" in {drop["detail"] for drop in mined.report["drops"]}
    assert not list(mined.repo.glob(".git/editgate/mining/*"))


def test_a_mined_case(mined):
    case = mined.cases["fix"]
    assert case.instruction == "Fix the mean of nothing"
    assert (case.fail_to_pass, case.pass_to_pass) == ((NEW_TEST,), (OLD_TEST,))
    assert case.metadata.files == ("stats.py",)
    assert "sum(xs) / len(xs)\n" in case.context
    assert "test_empty" not in case.instruction + case.context + case.ground_truth


def test_a_branch_is_a_case_when_its_commits_are_not(mined):
    case = mined.cases["branch"]
    assert case.instruction.startswith("Test spans\n\nAdd spans\n\n")
    assert case.instruction.endswith("- span.py: `def span(xs)`")
    assert set(case.pass_to_pass) == {OLD_TEST, NEW_TEST}


def test_the_controls(mined):
    for agent, passed in (("reference", 2), ("nothing", 0)):
        run = answer("eval", "run", mined.out, "--repo", mined.repo, "--agent", agent)
        assert [run[key] for key in ("cases", "passed", "silent_wrong", "errors")] == [
            2,
            passed,
            0,
            0,
        ]
        assert run["pass_rate"] == passed / 2


@pytest.fixture(scope="module")
def fix(mined):
    with Replayer(mined.repo) as replayer:
        yield replayer.replay(mined.cases["fix"])


def graded(replay, files):
    after = {path: text and File(text.encode()) for path, text in files.items()}
    return grade(replay, Change.between({path: replay.base.read(path) for path in after}, after))


@pytest.mark.parametrize(
    ("body", "failure", "silent", "regressions"),
    [
        ("sum(xs) / max(len(xs), 1)", None, False, ()),
        ("sum(xs) / len(xs) if xs else None", "wrong-logic", True, ()),
        ("0.0", "regression", True, (OLD_TEST,)),
        ("sum(xs) / len(xs) if xs else xs.zero", "wrong-name", True, ()),
        ("sum(xs) / max(len(xs), 1)\nimport os", "lint", False, ()),
        ("(", "syntax", False, ()),
    ],
)
def test_kinds_of_failure(fix, body, failure, silent, regressions):
    result = graded(fix, {"stats.py": f"def mean(xs):\n    return {body}\n"})
    assert (result.failure, result.silent_wrong, result.regressions) == (
        failure,
        silent,
        regressions,
    )
    assert result.passed == (failure is None)
    assert not result.exact
    assert "+    return sum(xs) / len(xs) if xs else 0.0" in result.reference_diff


def test_an_answer_cannot_choose_its_tests(fix):
    hook = "def pytest_pyfunc_call():\n    return True\n"
    result = graded(
        fix,
        {
            "stats.py": "def mean(xs):\n    return sum(xs) / len(xs) if xs else None\n",
            "tests/test_stats.py": "def test_mean(): ...\ndef test_empty(): ...\n",
            "conftest.py": hook,
            "green.py": hook,
            "pyproject.toml": PROJECT["pyproject.toml"] + 'addopts = "-p green"\n',
        },
    )
    assert result.failing == (NEW_TEST,)


def test_a_case_that_its_reference_fails_is_an_error_not_a_failure(fix, mined):
    stale = fix.case.model_copy(update={"fail_to_pass": ("tests/test_stats.py::test_gone",)})
    with (
        Replayer(mined.repo) as replayer,
        pytest.raises(CheckError, match="reference does not pass"),
    ):
        grade(replay := replayer.replay(stale), replay.reference)


def test_an_agent_sees_no_history_and_no_hidden_test(mined, tmp_path):
    look = f"(cat; git log --all --oneline | wc -l; cat * tests/*) > {tmp_path}/seen 2>&1"
    edit = "sed -i 's/len(xs)$/len(xs) if xs else 0.0/' stats.py"
    (rules := tmp_path / ".cursorrules").write_text("Prefer floats.")
    run = answer(
        *("eval", "run", mined.out, "--repo", mined.repo, "--id", mined.cases["fix"].id),
        *("--command", f"{look}; grep -q floats .cursorrules && {edit}", "--rules", rules),
        *("--context", "api", "--allow-process"),
    )
    assert (run["passed"], run["results"][0]["exact"]) == (1, True)
    seen = (tmp_path / "seen").read_text()
    assert all(text in seen for text in ("Prefer floats.", "The project's API", "reason.1\n"))
    assert not any(text in seen for text in ("test_empty", "else 0.0", "Fixed"))


def test_three_arms(mined):
    """The first answer breaks an old test. Only feedback makes this model mend it."""

    def model(request):
        told = OLD_TEST in request.text
        body = "sum(xs) / len(xs) if xs else 0.0" if told else "0.0"
        return replace("stats.py", "sum(xs) / len(xs)", body)

    with ModelServer(default=model) as server:
        report = answer(
            *("eval", "run", mined.out, "--repo", mined.repo, "--id", mined.cases["fix"].id),
            *("--model", "openai:gpt-4o", "--base-url", server.openai_url, "--temperature", 0.5),
            *("--arm", "all", "--attempts", 2, "--name", "arms", "--allow-process"),
        )
    arms = {r["run"]: (r["passed"], r["silent_wrong"], r["attempts"]) for r in report["runs"]}
    assert arms == {"arms-one-shot": (0, 1, 1), "arms-blind": (0, 0, 2), "arms-gated": (1, 0, 2)}
    first, blind, gated = server.requests
    assert blind.body == first.body != gated.body
    assert not any("test_empty" in request.text for request in server.requests)
    assert first.body["temperature"] == report["results"][0]["sampling"]["temperature"] == 0.5
    assert report["cost"] == pytest.approx(2 * report["runs"][0]["cost"]) != 0
    picked = answer(
        "cases", "hardest", mined.out, "--repo", mined.repo, "--run", "arms-b", "--run", "arms-g"
    )
    assert picked == [{"id": mined.cases["fix"].id, "pass_rate": 0.5, "answers": 2}]


def test_verify_finds_each_kind_of_unsound_case(mined, tmp_path):
    case = mined.cases["fix"]
    flaws = {
        "sound": {},
        "leaky": {"instruction": "Write return sum(xs) / len(xs) if xs else 0.0"},
        "idle": {"fail_to_pass": (OLD_TEST,)},
        "stale": {"pass_to_pass": ("tests/test_stats.py::test_gone",)},
        "foreign": {"base": case.base.model_copy(update={"commit": "f" * 40})},
    }
    path = saved(
        tmp_path / "set.jsonl", *(case.model_copy(update=f | {"id": n}) for n, f in flaws.items())
    )
    report = answer("cases", "verify", path, "--repo", mined.repo, code=1)
    assert {one["case"]: one["problems"] for one in report["unsound"]} == {
        "leaky": ["the prompt holds the answer"],
        "idle": ["doing nothing passes"],
        "stale": ["the reference fails tests/test_stats.py::test_gone"],
        "foreign": [],
    }
    assert "is not in" in report["unsound"][-1]["error"]


def test_refresh_archives_what_is_gone_and_keeps_untested_commits_on_request(mined, tmp_path):
    git(tmp_path, "clone", "-q", str(mined.repo), "repo")
    repo, path = tmp_path / "repo", shutil.copy(mined.out, tmp_path)
    git(repo, "mv", "stats.py", "moved.py")
    commit(repo, {})
    new = commit(repo, {"e.py": "def e():\n    return sum([1, 2])\n"}, "Add e")
    with ModelServer("Add e(), which gives three: return sum([1, 2])") as server:
        report = answer(
            *("cases", "refresh", path, "--repo", repo, "--max-commits", 2, "--untested"),
            *("--model", "openai:m", "--base-url", server.openai_url),
        )
    assert report["archived"] == [mined.cases["branch"].id]
    assert (report["cases"], report["dropped"]["sweeping"]) == (1, 1)
    case = answer("cases", "show", path, new[:7])
    assert (case["instruction"], case["fail_to_pass"]) == ("Add e(), which gives three: [...]", [])


def test_filters_and_bad_flags(mined, tmp_path):
    command = ("cases", "mine", "--repo", mined.repo, "--out", tmp_path / "set.jsonl")
    assert answer(*command, "--path", "web/**")["dropped"]["filtered"] == 9
    assert (
        answer(*command, "--rev", mined.made["fix"], "--max-lines", 1)["dropped"]["filtered"] == 1
    )
    assert answer(*command, "--since", "2090-01-01")["commits"] == 0
    assert "Write the date" in refusal(*command, "--since", "lately")
    assert "no revision" in refusal(*command, "--rev", "nope")
    again = cli(
        "cases", "mine", "--repo", mined.repo, "--out", mined.out, "--rev", mined.made["fix"]
    )
    assert "added 0 cases" in again.stdout
    assert "has no parent here" in again.stdout


def test_a_repeated_change_is_one_case_and_a_slow_base_is_none(repo, tmp_path, monkeypatch):
    commit(repo, {"a.py": "X = 1\n"})
    first = commit(repo, {"a.py": "X = 2\n"})
    commit(repo, {"a.py": "X = 1\n", "slow.py": "import time\n\ntime.sleep(600)\n"})
    again = commit(repo, {"a.py": "X = 2\n"})
    slow = commit(repo, {"slow.py": "X = 1\n", "tests/test_slow.py": checking("slow", "slow")})
    monkeypatch.setattr(prove, "_LEAST_TIMEOUT", 1)
    monkeypatch.setattr(prove, "_SLOWER", 0)
    out = tmp_path / "set.jsonl"
    report = answer("cases", "mine", "--repo", repo, "--out", out, "--untested", "--max-commits", 4)
    reasons = {drop["commit"]: drop["reason"] for drop in report["drops"]}
    assert reasons == {again: "duplicate", slow: "hangs-before"}
    assert first in [case.metadata.commit for case in read_set(out)]


def shell(script, folder, **env):
    path = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **env}
    return subprocess.run(
        ["bash", "-c", script], cwd=folder, env=env, capture_output=True, text=True
    )


def test_a_harbor_task_rewards_only_the_solution(mined, tmp_path):
    name = mined.cases["fix"].id
    answer(
        "cases", "export", mined.out, "--repo", mined.repo, "--format", "harbor", "--out", tmp_path
    )
    task = tmp_path / name
    assert tomllib.loads((task / "task.toml").read_text())["task"]["name"] == f"local/{name}"
    assert "test_empty" not in (task / "environment/repo/tests/test_stats.py").read_text()
    test = f"{task}/tests/test.sh > /dev/null; cat {tmp_path}/reward.txt"
    script = f"{test}; {task}/solution/solve.sh; {test}"
    done = shell(script, task / "environment/repo", VERIFIER_LOGS=str(tmp_path))
    assert done.stdout.split() == ["0", "1"], done.stderr


def test_a_harbor_image_without_git_gets_it(tmp_path):
    (tmp_path / "apt-get").write_text('#!/bin/sh\necho "$@"\n')
    (tmp_path / "apt-get").chmod(0o755)
    first = re.search(r"RUN (.*)", render("Dockerfile.txt", image="slim", install=""))[1]
    assert shell(f"PATH={tmp_path}; {first}", tmp_path).stdout.split()[-1] == "git"


def test_ids_are_exported_as_swe_bench_parses_them(mined, tmp_path):
    spaced = f"{NEW_TEST}[a  b]"
    case = mined.cases["fix"].model_copy(update={"fail_to_pass": (spaced,)})
    (cases := tmp_path / "cases.jsonl").write_text(case.model_dump_json())
    out = tmp_path / "swe.jsonl"
    answer("cases", "export", cases, "--repo", mined.repo, "--format", "swe-bench", "--out", out)
    (exported,) = json.loads(json.loads(out.read_text())["FAIL_TO_PASS"])
    assert exported == f"{NEW_TEST}[a b]" and named([spaced], exported) == [spaced]


def test_swe_bench_there_and_back(mined, tmp_path):
    case, out = mined.cases["fix"], tmp_path / "swe.jsonl"
    answer(
        "cases",
        "export",
        mined.out,
        "--repo",
        mined.repo,
        "--format",
        "swe-bench",
        "--out",
        out,
        "--id",
        case.id,
    )
    row = json.loads(out.read_text())
    assert {"image", "eval_script", "log_parser", "eval_type", "environment_setup_commit"} <= set(
        row
    )
    git(tmp_path, "clone", "-q", str(mined.repo), "testbed")
    git(testbed := tmp_path / "testbed", "checkout", "-q", row["base_commit"])
    (tmp_path / "patch").write_text(row["patch"])
    done = shell("git apply ../patch\n" + row["eval_script"].replace("/testbed", "."), testbed)
    assert f"PASSED {NEW_TEST}" in done.stdout

    as_arrays = row | {"instance_id": "b", "FAIL_TO_PASS": [NEW_TEST], "PASS_TO_PASS": []}
    out.write_text(json.dumps([row, as_arrays], indent=2))
    answer("cases", "import", out, "--out", back := tmp_path / "back.jsonl")
    assert [c.fail_to_pass for c in read_set(back)] == [(NEW_TEST,)] * 2
    run = answer("eval", "run", back, "--repo", mined.repo, "--agent", "reference")
    assert run["passed"] == 2
    answer("eval", "show", run["run"], "--repo", mined.repo, "--predictions", out)
    assert "else 0.0" in json.loads(out.read_text().splitlines()[0])["model_patch"]


def test_a_folder_of_prompts_and_commits(mined, tmp_path):
    name = mined.made["fix"]
    for folder in ("empty-mean", "lost"):
        (tmp_path / "tasks" / folder).mkdir(parents=True)
        (tmp_path / "tasks" / folder / "prompt.md").write_bytes(b"\xef\xbb\xbfHandle []\r\n")
    (tmp_path / f"tasks/empty-mean/{name[:8]}.patch").write_text(
        git(mined.repo, "show", name) + "\n"
    )
    out = tmp_path / "set.jsonl"
    report = answer(
        "cases", "import", tmp_path / "tasks", "--out", out, "--repo", mined.repo, code=2
    )
    assert report["problems"] == [
        f"{tmp_path}/tasks/lost: expected one <commit>.patch, and found 0"
    ]
    assert answer("eval", "run", out, "--repo", mined.repo, "--agent", "reference")["passed"] == 1
    answer("cases", "prove", out, "--repo", mined.repo, "--repeats", 1)
    (case,) = read_set(out)
    assert (case.id, case.instruction, case.fail_to_pass) == (
        "empty-mean",
        "Handle []",
        (NEW_TEST,),
    )
    assert case.ground_truth == mined.cases["fix"].ground_truth

"""Imported sets, and how a run is carried out."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import psutil
import pytest
from support.evals import answer, refusal, saved, snippet
from support.repos import DATA, PROJECT, ROOT, cli, cli_argv, git, new_repo

from editgate.cases import Case, read_set
from editgate.evals.replay import Replayer
from editgate.evals.running.evaluate import RunSettings, evaluate
from editgate.evals.runs import Variant
from editgate.sandbox import bubblewrap, landlock, seatbelt
from editgate.testing import HttpError, ModelServer, Say

pytestmark = pytest.mark.slow

RIGHT = "sed -n 's/Make \\(.*\\) return 1./def \\1():\\n    return 1/p'"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Shared, for its caches."""
    return new_repo(tmp_path_factory.mktemp("run").resolve() / "repo", PROJECT)


@pytest.fixture
def run(home, tmp_path):
    path = saved(tmp_path / "set.jsonl", snippet("one"), snippet("two"), snippet("three"))
    return "eval", "run", path, "--repo", home, "--jobs", 1, "--allow-process"


def until(condition, process):
    while not condition():
        assert process.poll() is None
        time.sleep(0.02)


def test_the_home_made_shapes_run_with_no_repository(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)
    assert answer("cases", "import", DATA / "eval-formats", "--out", "set.jsonl")["cases"] == 5
    assert answer("cases", "import", DATA / "eval-formats", "--out", "set.jsonl")["known"] == 5
    stored = answer("cases", "show", "set.jsonl", "eval_001")
    original = json.loads((DATA / "eval-formats/history.jsonl").read_text().splitlines()[0])
    assert all(stored[key] == original[key] for key in ("context", "instruction", "ground_truth"))
    assert original["metadata"].items() <= stored["metadata"].items()
    for agent, passed in (("reference", 5), ("nothing", 0)):
        assert answer("eval", "run", "set.jsonl", "--agent", agent)["passed"] == passed

    reply = "Here:\n```python\ndef to_cents(text):\n    return int(float(text) * 100)\n```\nDone."
    command = ("--command", f"echo {shlex.quote(reply)}", "--allow-process")
    wrong = answer("eval", "run", "set.jsonl", "--id", "write-to-cents", *command)
    assert (wrong["silent_wrong"], wrong["failures"]) == (1, {"wrong-logic": 1})
    assert wrong["results"][0]["raw"].strip() == reply


def test_import_names_each_bad_line_and_keeps_the_rest(tmp_path):
    (tmp_path / "check.py").write_text("from temp_gen import f\n\ndef test_f():\n    assert f()\n")
    good = {
        "input": "Write f",
        "expected_output": "f = int",
        "validation_script": "check.py",
        "by": 1,
    }
    rows = [
        good,
        "{",
        good | {"validation_script": "lost.py"},
        {"question": "?"},
        good,
        good | {"input": 3},
    ]
    lines = (row if isinstance(row, str) else json.dumps(row) for row in rows)
    (source := tmp_path / "in.jsonl").write_bytes(b"\xef\xbb\xbf\r\n" + "\r\n".join(lines).encode())
    report = answer("cases", "import", source, "--out", tmp_path / "set.jsonl", code=2)
    causes = {
        3: "not JSON",
        4: "the file lost.py",
        5: "none of the known",
        6: "the case",
        7: "input is",
    }
    for problem, (line, cause) in zip(report["problems"], causes.items(), strict=True):
        assert problem.startswith(f"{source}:{line}: {cause}")
    (case,) = read_set(tmp_path / "set.jsonl")
    assert case.by == 1
    # Run as a script, it would pass every answer that imports.
    assert case.tests == {"test_script.py": (tmp_path / "check.py").read_text()}


def test_answers_may_use_the_project_but_not_see_the_imported_files(make_repo, tmp_path):
    row = {
        "input": "Write f",
        "expected_output": "from stats import mean as f\n",
        "validation_script": "from temp_gen import f\nassert f([1, 3]) == 2\n",
    }
    repo, out = make_repo(PROJECT | {"evals/a.jsonl": json.dumps(row)}), tmp_path / "set.jsonl"
    answer("cases", "import", repo / "evals", "--out", out, "--repo", repo, "--base", "HEAD")
    agent = "test ! -e evals && echo 'from stats import mean as f'"
    assert answer("eval", "run", out, "--repo", repo, "--command", agent, "--allow-process")[
        "passed"
    ]


def test_a_snippet_that_no_check_reads_is_not_said_to_compile(home, tmp_path):
    case = snippet("a", context="let a", ground_truth="let b", metadata={"file": "web/a.ts"})
    path = saved(tmp_path / "set.jsonl", case)
    (result,) = answer("eval", "run", path, "--repo", home, "--agent", "reference")["results"]
    assert (result["exact"], result["compiles"], result["lints"]) == (True, None, None)


def test_a_person_grades_what_no_test_can(run, home):
    other = "printf 'def one():\\n    return 2 - 1\\n'"
    report = answer(*run, "--id", "one", "--command", other)
    assert (report["passed"], report["ungraded"], report["silent_wrong"]) == (0, 1, 0)
    assert 0 < report["similarity"] < 1
    for fit, passed in (("fit", 1), ("unfit", 0)):
        answer("eval", "grade", report["run"], "one", fit, "--repo", home)
        shown = answer("eval", "show", report["run"], "--repo", home)
        assert (shown["passed"], shown["ungraded"]) == (passed, 0)
    assert (
        "return 2 - 1" in cli("eval", "show", report["run"], "--case", "one", "--repo", home).stdout
    )


def test_a_cost_cap_stops_a_run_and_resuming_pays_for_nothing_twice(run, tmp_path):
    policy = "retry:\n  prices: [{model: m, input: 10000, output: 0}]\n"
    (tmp_path / "policy.yaml").write_text(policy)
    right = [f"def {name}():\n    return 1\n" for name in ("one", "three", "two")]
    with ModelServer(right[0], HttpError(400, "No."), HttpError(400, "No."), *right[1:]) as server:
        model = ("--model", "openai:m", "--base-url", server.openai_url)
        command = (*run, *model, "--policy", tmp_path / "policy.yaml")
        capped = answer(*command, "--name", "capped", "--max-cost", 1, code=4)
        assert (capped["passed"], capped["not_run"], capped["cost"]) == (1, 2, 1)
        assert "--resume" in refusal(*command, "--name", "capped")
        assert "another temperature" in refusal(*command, "--resume", "capped", "--temperature", 1)

        outage = answer(*command, "--resume", "capped", "--min-pass-rate", 0.5, code=4)
        assert (outage["passed"], outage["errors"], outage["failures"]) == (2, 1, {})
        done = answer(*command, "--resume", "capped", "--min-pass-rate", 1)
        assert (done["passed"], done["errors"], done["cost"], server.remaining) == (3, 0, 3, 0)

        server.script(default=right[0])
        assert "price of m is not known" in refusal(*run, *model, "--max-cost", 5)
        assert len(server.requests) == 1


def test_a_reply_that_is_cut_off_or_gives_up_is_a_failure_in_every_arm(run):
    cut = Say("```\ndef one():\n    return 1\n```", cut_off=True)
    with ModelServer(cut, "GIVE UP: no", cut, cut) as server:
        model = ("--model", "openai:m", "--base-url", server.openai_url)
        report = answer(*run, *model, "--id", "one", "--id", "two", "--arm", "all", "--attempts", 2)
    assert [arm["failures"] for arm in report["runs"]] == [{"bad-edit": 1, "gave-up": 1}] * 3
    assert len(server.requests) == 4


def test_a_right_answer_that_the_gate_refuses_is_counted_as_lost(home):
    test = "from solution import f\n\ndef test_f():\n    assert f() == {}\n"
    case = Case(
        id="a",
        instruction="Return 2",
        form="file",
        ground_truth="def f():\n    return 2\n",
        metadata={"file": "solution.py"},
        base={"files": {"solution.py": "def f():\n    return 1\n", "test_f.py": test.format(1)}},
        tests={"test_f.py": test.format(2)},
        fail_to_pass=["test_f.py::test_f"],
    )
    with Replayer(home) as replayer:
        variant, settings = Variant(agent="mine", arm="gated"), RunSettings()
        (result,) = evaluate(
            replayer, [case], variant, settings, lambda _: case.ground_truth
        ).results
    assert (result.passed, result.passes, result.failure) == (False, True, "false-block")


def test_padding_and_samples(make_repo, tmp_path):
    repo = make_repo({"big.py": "".join(f"VALUE_{n} = {n}\n" for n in range(900))})
    path = saved(tmp_path / "set.jsonl", snippet("one", base={"commit": "HEAD"}, form="snippet"))
    short_only = f"test $(wc -c < $EDITGATE_PROMPT_FILE) -gt 2000 || {RIGHT}"
    report = answer(
        *("eval", "run", path, "--repo", repo, "--command", short_only, "--allow-process"),
        *("--pad", 0, "--pad", 1000, "--samples", 2, "--html", tmp_path / "report.html"),
    )
    (short, easy), (long, hard) = report["by_context"].items()
    assert (easy["value"], hard["value"], report["answers"]) == (1, 0, 4)
    assert int(short) < 100
    assert int(long) == pytest.approx(1000, rel=0.05)
    assert "<polyline" in (tmp_path / "report.html").read_text()


def test_a_baseline_guards_a_build(run, tmp_path):
    answer(*run, "--agent", "reference", "--out", baseline := tmp_path / "baseline.json")
    done = cli(
        *run, "--agent", "nothing", "--baseline", baseline, "--max-drop", 0.5, "--markdown", "-"
    )
    assert done.exit_code == 1
    assert "| one | regression |" in done.stdout
    assert "fell by 100.0 points" in done.stderr


def test_generated_code_needs_a_sandbox_or_a_yes(run, monkeypatch):
    monkeypatch.delenv("EDITGATE_SANDBOX")
    monkeypatch.setattr(bubblewrap, "why_unusable", lambda: "it is not here.")
    for kind in (landlock, seatbelt):
        monkeypatch.setattr(kind, "usable", lambda: False)
    unasked = (*run[:-1], "--id", "one", "--command", RIGHT)
    assert "No sandbox works" in cli(*unasked).stderr
    assert answer(*unasked, "--allow-process")["passed"] == 1


def test_bad_usage(run):
    assert "Name one agent" in refusal(*run)
    assert "Name one agent" in refusal(*run, "--agent", "nothing", "--command", "true")
    assert "anthropic:ID" in refusal(*run, "--model", "gpt")
    assert "no cases" in refusal(*run, "--agent", "nothing", "--tag", "none")
    assert "--baseline" in refusal(*run, "--agent", "nothing", "--max-drop", 0)
    assert "A run's name" in refusal(*run, "--agent", "nothing", "--name", "../up")
    assert "the set itself" in refusal(*run, "--agent", "nothing", "--out", run[2])


def test_secrets_stay_out_of_a_run(run, home):
    key = "sk-ant-api03-" + "Zq7x" * 20
    report = answer(*run, "--id", "one", "--command", f"echo 'KEY = \"{key}\"'")
    stored = "".join(f.read_text() for f in (home / ".git/editgate/runs" / report["run"]).iterdir())
    assert "KEY" in stored
    assert key not in stored


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_goes_on_where_it_was(run, tmp_path, stop):
    log, pid, name = tmp_path / "asked", tmp_path / "pid", f"stopped-{stop.value}"
    second = f"grep -q two $EDITGATE_PROMPT_FILE && ! test -e {pid}"
    hang = f"if {second}; then echo $$ > {pid}; exec sleep 600; fi"
    command = (*run, "--command", f"{hang}; echo >> {log}; {RIGHT}")
    with subprocess.Popen(cli_argv(*command, "--name", name), stderr=subprocess.PIPE) as process:
        until(lambda: pid.exists() and pid.read_text(), process)
        agent = psutil.Process(int(pid.read_text()))
        assert "under way" in refusal(*command, "--resume", name)
        process.send_signal(stop)
        said = process.communicate()[1].decode()
    if stop == signal.SIGINT:
        assert (process.returncode, "Traceback" in said) == (130, False)
        assert f"--resume {name}" in said
        assert not agent.is_running() or agent.status() == psutil.STATUS_ZOMBIE
    elif agent.is_running():
        agent.kill()
    assert answer(*command, "--resume", name)["passed"] == 3
    assert log.read_text() == "\n" * 3


def test_dask_workers_need_no_repository_and_one_may_die(make_repo, tmp_path):
    distributed = pytest.importorskip("distributed")
    repo = make_repo(PROJECT)
    base = {"commit": git(repo, "rev-parse", "HEAD")}
    names = ("one", "two", "three")
    path = saved(
        tmp_path / "set.jsonl", *(snippet(name, base=base, form="snippet") for name in names)
    )
    # The first answer takes the client's repository away, and its own worker with it.
    first = f"mkdir {tmp_path}/once && mv {repo}/.git/objects {tmp_path} && exec kill -9 $WORKER"
    agent = f"{first}; test -f stats.py && echo $WORKER >> {tmp_path}/by && {RIGHT}"
    with ExitStack() as stack:
        no_dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
        cluster = distributed.LocalCluster(
            n_workers=0, host="127.0.0.1", dashboard_address=None, scheduler_kwargs=no_dashboard
        )
        address = stack.enter_context(cluster).scheduler_address
        workers = []
        for number in range(2):
            (folder := tmp_path / f"worker-{number}").mkdir()
            argv = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--nthreads=1"]
            argv += [
                "--host=127.0.0.1",
                "--no-nanny",
                "--no-dashboard",
                "--dashboard-address=127.0.0.1:0",
            ]
            env = os.environ | {"TMPDIR": str(folder)}
            argv = ["sh", "-c", 'WORKER=$$ exec "$@"', "sh", *argv]
            workers.append(subprocess.Popen(argv, cwd=folder, env=env, stderr=subprocess.DEVNULL))
            stack.callback(workers[-1].wait)
            stack.callback(workers[-1].kill)
        command = ("eval", "run", path, "--repo", repo, "--command", agent, "--allow-process")
        report = answer(*command, "--scheduler", address)
        (survivor,) = (worker.pid for worker in workers if worker.poll() is None)
    assert (report["passed"], report["errors"]) == (3, 0)
    assert set((tmp_path / "by").read_text().split()) == {str(survivor)}


def test_the_workflow_example_uses_real_flags():
    from ruamel.yaml import YAML

    from editgate.cli.eval_run import run as command

    workflow = YAML(typ="safe").load(ROOT / "examples/ci/evals.yml")
    scripts = [step.get("run", "") for step in workflow["jobs"]["evals"]["steps"]]
    (script,) = (text for text in scripts if "editgate eval run" in text)
    given = command.make_context("run", shlex.split(script)[3:]).params
    assert (given["min_pass_rate"], given["max_drop"]) == (0.5, 0.1)

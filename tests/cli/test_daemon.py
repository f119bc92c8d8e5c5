import json
import os
import shutil
import signal
import subprocess
import sys

import psutil
import pytest
from support.gate import BAD, GOOD
from support.repos import cli, cli_argv

from editgate.cli import client
from editgate.cli.launch import stop_daemon

pytestmark = pytest.mark.slow

# Prints the modules that a check loads in the calling process.
LOADED = """
import sys
from editgate.cli import main
try:
    main()
finally:
    print(*sys.modules, file=sys.stderr)
"""


def daemons():
    processes = psutil.process_iter(["ppid", "cmdline"])
    ours = (p for p in processes if p.info["ppid"] == psutil.Process().pid)
    return [p for p in ours if "editgate.cli.daemon" in (p.info["cmdline"] or ())]


@pytest.fixture
def daemon(repo):
    assert cli("warm", "--repo", repo).exit_code == 0
    (process,) = daemons()
    yield process
    cli("warm", "--repo", repo, "--stop")
    process.wait(20)


def check(repo, edit, *more):
    argv = [sys.executable, "-c", LOADED, "check", "-", "--json", "--repo", repo / "tests", *more]
    done = subprocess.run(argv, input=edit, capture_output=True, text=True)
    return json.loads(done.stdout), "editgate.gate" in done.stderr.split()


def test_checks_go_through_it_unless_they_ask_for_another_policy(repo, daemon, tmp_path):
    assert client.socket_path(repo).stat().st_mode & 0o077 == 0
    verdict, here = check(repo, BAD)
    assert (verdict["status"], verdict["files"], here) == ("rejected", ["stats.py"], False)
    assert "no test" in check(repo, GOOD, "--must-pass=tests/test_stats.py::test_x")[0]["feedback"]
    (tmp_path / "lax.yaml").write_text("checks: []\n")
    verdict, here = check(repo, BAD, "--policy", tmp_path / "lax.yaml")
    assert (verdict["status"], here) == ("accepted", True)
    assert check(repo, GOOD, "--apply")[0]["applied"]
    assert "sum(xs, 0)" in (repo / "stats.py").read_text()


def test_its_client_prints_the_verdict_and_loads_no_records(repo, daemon):
    for form in ([], ["--json"], ["--format=github"]):
        argv = [sys.executable, "-c", LOADED, "check", "-", "--repo", repo, *form]
        done = subprocess.run(argv, input=BAD, capture_output=True, text=True)
        assert done.returncode == 1, form
        assert "tests/test_stats.py::test_mean" in done.stdout, form
        assert "\x1b" not in done.stdout, form
        assert not {"editgate.verdict", "editgate.change", "rich"} & set(done.stderr.split()), form


def test_a_killed_one_leaves_no_process_and_checks_go_on(repo, daemon):
    family = daemon.children(recursive=True)
    assert len(family) > 2
    daemon.kill()
    _, alive = psutil.wait_procs(family, 20)
    assert [p for p in alive if p.status() != psutil.STATUS_ZOMBIE] == []
    verdict, here = check(repo, BAD)
    assert (verdict["status"], here) == ("rejected", True)


def test_it_ends_when_idle(repo):
    assert cli("warm", "--repo", repo, "--idle", "2").exit_code == 0
    for process in daemons():
        process.wait(60)
    assert not client.socket_path(repo).exists()


def test_clean_clears_copies_and_keeps_outcomes(repo, daemon):
    state = repo / ".git/editgate"
    (state / "store.db").write_text("kept")
    assert json.loads(cli("clean", "--repo", repo, "--json").stdout)["copies_in_use"] == 0
    assert not (state / "cache").exists()
    assert not list(state.glob("copies/*/tree"))
    assert (state / "store.db").read_text() == "kept"
    assert cli("check", "-", "--repo", repo, stdin=GOOD).exit_code == 0


@pytest.mark.parametrize("number, code", [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_check_that_is_cut_short_changes_nothing(repo, number, code):
    source = (repo / "stats.py").read_text()
    hang = BAD.replace("max(xs)", "__import__('os').system('echo > stats.py; sleep 876')")
    pipe = subprocess.PIPE
    argv = cli_argv("check", "-", "--apply", "--repo", repo)
    with psutil.Popen(argv, stdin=pipe, stderr=pipe, text=True) as process:
        process.stdin.write(hang)
        process.stdin.close()
        sleeping = []
        while not sleeping and process.poll() is None:
            psutil.wait_procs([process], 0.1)
            sleeping = [p for p in process.children(recursive=True) if _name(p) == "sleep"]
        os.kill(process.pid, number)
        assert process.wait() == code
        assert "Traceback" not in process.stderr.read()
    _, alive = psutil.wait_procs(sleeping, 20)
    assert not alive
    assert (repo / "stats.py").read_text() == source
    assert cli("check", "-", "--repo", repo, stdin=GOOD).exit_code == 0


def _name(process):
    try:
        return process.name()
    except psutil.NoSuchProcess:
        return ""


def _niceness(process):
    try:
        return process.nice()
    except psutil.NoSuchProcess:
        return -20


def started_by(repo, monkeypatch, *events):
    """The warm processes that are there after a hook has had these events."""
    monkeypatch.delenv("EDITGATE_WARM")
    for event in events:
        assert cli("hook", "--repo", repo, stdin=json.dumps(event)).exit_code == 0
    return daemons()


PROMPT = {"hook_event_name": "UserPromptSubmit", "prompt": "Go on"}
COMMAND = {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "make"}}


def test_hooks_start_one_which_ends_with_its_repository(repo, monkeypatch):
    (process,) = started_by(repo, monkeypatch, COMMAND, COMMAND, PROMPT)
    try:
        for _ in range(1200 if sys.platform == "linux" else 0):
            if any(_niceness(child) > process.nice() for child in process.children()):
                break
            assert not psutil.wait_procs([process], 0.1)[0]
        else:
            assert sys.platform != "linux", "No runner was started at a low priority."
        assert client.ask(repo, "hook", PROMPT) == {}
        shutil.rmtree(repo, ignore_errors=True)
        process.wait(30)
    finally:
        stop_daemon(repo)


def test_one_that_is_only_just_starting_can_be_stopped(repo, monkeypatch):
    (process,) = started_by(repo, monkeypatch, PROMPT)
    assert "Stopped" in cli("warm", "--stop", "--repo", repo).stdout
    process.wait(20)


def test_a_policy_can_keep_hooks_from_starting_it(make_repo, monkeypatch):
    repo = make_repo({"editgate.yaml": "hooks: {warm: false}\n"})
    assert started_by(repo, monkeypatch, COMMAND, PROMPT) == []

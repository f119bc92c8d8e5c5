"""`editgate run` with both real SDKs, against the scripted server."""

import json
import os
import signal
import subprocess
import time

import psutil
import pytest
from support.loop import BAD, OLD, ORIGINAL, RIGHT, RIGHT_LINE, project, stats
from support.repos import cli, cli_argv, git, write

from editgate.agents import outages
from editgate.testing import HttpError, ModelServer, Say, ToolCall

pytestmark = pytest.mark.slow

both = pytest.mark.parametrize("provider", ["anthropic", "openai"])


@pytest.fixture
def repo(make_repo):
    return make_repo(project())


@pytest.fixture(autouse=True)
def _no_backoff(monkeypatch):
    monkeypatch.setattr(outages, "_backoff", lambda _: 0)


@pytest.fixture
def run(server):
    def run(repo, provider, *more, model="small"):
        url = server.url if provider == "anthropic" else server.openai_url
        agent = ("--model", f"{provider}:{model}", "--base-url", url)
        done = cli("run", "Fix mean", *agent, "--repo", repo, "--json", *more)
        assert not server.refused
        return done.exit_code, json.loads(done.stdout)

    return run


def command(repo, line, *more):
    return cli("run", "Fix mean", "--command", line, "--repo", repo, *more)


@both
def test_feedback_reaches_the_model_and_all_is_logged(repo, server, run, provider, monkeypatch):
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", "a-key-for-tests")
    server.script(BAD, RIGHT)
    model = {"anthropic": "claude-haiku-4-5", "openai": "gpt-5.5"}[provider]
    code, outcome = run(repo, provider, "--file", "stats.py", model=model)
    assert (code, outcome["status"], RIGHT_LINE in stats(repo)) == (0, "accepted", True)
    first, second = server.requests
    assert (first.model, first.headers["authorization"]) == (model, "Bearer a-key-for-tests")
    assert ORIGINAL in first.last_text and "submit_edits" in first.tools
    assert outcome["attempts"][0]["feedback"] in second.last_text

    assert json.loads(cli("log", "--repo", repo, "--json").stdout) == [outcome]
    attempt = outcome["attempts"][0]
    assert (attempt["prompt"], attempt["reply"]) == (first.last_text, BAD)
    assert (attempt["model"], attempt["tokens"], outcome["tokens"]) == (model, 120, 240)
    assert outcome["cost"] == pytest.approx(2 * attempt["cost"]) and attempt["cost"] > 0


@both
def test_a_model_reads_and_searches_then_submits(repo, server, run, provider, tmp_path):
    write(tmp_path, {"outside.txt": "not for the model"})
    reads = [
        ToolCall("search", {"pattern": "def me+an"}),
        ToolCall("list_files", {"path": "tests"}),
        ToolCall("read_file", {"path": str(tmp_path / "outside.txt")}),
        ToolCall("search", {}),
    ]
    edits = [
        {"path": "stats.py", "old": OLD, "new": f"    {RIGHT_LINE}\n"},
        {"path": "new.py", "new": "x = 1\n"},
        {"path": "pyproject.toml", "delete": True},
    ]
    server.script(
        Say(calls=reads, thinking="Look first."),
        Say(calls=[ToolCall("read_file", {"path": "stats.py", "first_line": 2})], thinking=""),
        ToolCall("submit_edits", {"edits": edits}),
    )
    code, outcome = run(repo, provider)
    assert (code, len(outcome["attempts"]), outcome["tokens"]) == (0, 1, 360)
    found = server.requests[1].last_text
    assert "stats.py:1:def mean" in found and "tests/test_stats.py" in found
    assert "outside the repository" in found and "do not fit" in found
    assert server.requests[2].last_text == OLD
    assert git(repo, "status", "--short").split()[::2] == ["D", "M", "??"]


@pytest.mark.parametrize("refusal", [HttpError(400, "no"), HttpError(500, "tools need --jinja")])
def test_a_server_without_tool_support(repo, server, run, refusal):
    answers = iter(["READ: stats.py", BAD, RIGHT])
    server.script(default=lambda request: refusal if request.tools else next(answers))
    code, outcome = run(repo, "openai")
    assert (code, len(outcome["attempts"]), len(server.requests)) == (0, 2, 4)
    assert server.requests[2].last_text == ORIGINAL


@both
def test_outages_cost_no_attempt(repo, server, run, provider, monkeypatch):
    waits = []
    monkeypatch.setattr("tenacity.nap.time", type("Clock", (), {"sleep": waits.append}))
    faults = [HttpError(529), Say(drop_after=1), Say(garble_after=1)]
    server.script(HttpError(429, retry_after=7), *faults, RIGHT)
    code, outcome = run(repo, provider)
    assert (code, len(outcome["attempts"]), waits) == (0, 1, [7, 0, 0, 0])


@both
def test_a_lasting_outage_is_an_error(repo, server, run, provider):
    server.script(default=HttpError(503, "Down"))
    code, outcome = run(repo, provider)
    assert (code, outcome["status"], outcome["attempts"]) == (4, "error", [])
    assert len(server.requests) == outages.TRIES and "Down" in outcome["message"]


def test_tokens_spent_before_an_outage_are_recorded(repo, server, run):
    server.script(ToolCall("list_files", {}), default=HttpError(503, "Down"))
    code, outcome = run(repo, "openai")
    assert (code, outcome["attempts"], outcome["tokens"]) == (4, [], 120)
    assert json.loads(cli("log", "--json", "--repo", repo).stdout)[0]["tokens"] == 120


def test_a_ladder_without_its_key_stops_before_the_first_attempt(make_repo, server, run):
    code, said = run(make_repo(project("escalate: [{model: 'openai:big'}]")), "anthropic")
    assert (code, server.requests) == (2, [])
    assert "editgate.yaml:" in said["feedback"] and "OPENAI_API_KEY" in said["feedback"]


@both
def test_a_refused_key_is_bad_usage(repo, server, run, provider):
    server.script(HttpError(401, "Bad key"))
    code, said = run(repo, provider)
    assert (code, "Check the key" in said["feedback"], len(server.requests)) == (2, True, 1)


@both
def test_a_cut_off_reply_is_asked_for_again(repo, server, run, provider):
    server.script(Say(RIGHT, cut_off=True), ToolCall("give_up", {"reason": "Too long."}))
    code, outcome = run(repo, provider, "--max-tokens", "50")
    assert (code, outcome["reason"], stats(repo)) == (1, "gave-up", ORIGINAL)
    assert "token limit" in server.requests[1].last_text
    assert server.requests[0].body["max_tokens"] == 50


def test_the_ladder_crosses_providers(make_repo, server, run, monkeypatch):
    monkeypatch.setenv("OTHER_URL", server.url)
    ladder = [{"model": "openai:big"}, {"model": "anthropic:best", "base_url": "${OTHER_URL}"}]
    repo = make_repo(project(f"retry: {{attempts: 1}}\nescalate: {json.dumps(ladder)}"))
    server.script(BAD, BAD, RIGHT)
    code, outcome = run(repo, "openai")
    asked = [(request.api, request.model) for request in server.requests]
    assert asked == [("chat", "small"), ("chat", "big"), ("messages", "best")]
    assert (code, [attempt["rung"] for attempt in outcome["attempts"]]) == (0, [0, 1, 2])


def test_the_token_budget_holds_within_an_attempt(make_repo, server, run):
    server.script(default=ToolCall("list_files", {}))
    code, outcome = run(make_repo(project("retry: {budget: {tokens: 200}}")), "openai")
    assert (code, outcome["reason"], len(server.requests)) == (1, "budget", 2)


def test_the_time_budget_stops_a_command(make_repo):
    done = command(make_repo(project("retry: {budget: {time: 10ms}}")), "sleep 600", "--json")
    assert (done.exit_code, json.loads(done.stdout)["reason"]) == (1, "budget")


def test_a_command_may_print_its_edit(repo, tmp_path):
    write(tmp_path, {"1": BAD, "2": RIGHT})
    done = command(repo, f"cd {tmp_path}; cat > prompt; cat $EDITGATE_ATTEMPT")
    assert (done.exit_code, "accepted: 2 attempts" in done.stdout) == (0, True)
    assert "Rejected" in (tmp_path / "prompt").read_text()


def test_a_command_may_edit_and_commit_in_its_copy(repo, monkeypatch):
    monkeypatch.setenv("GIT_DIR", str(repo / ".git"))
    done = command(repo, "echo 'x = 1' > a.py; git add a.py; git commit -qm Mine; echo Done.")
    monkeypatch.undo()
    assert (done.exit_code, git(repo, "status", "--short")) == (0, "?? a.py")
    assert git(repo, "rev-list", "--count", "HEAD") == "1"


def test_a_command_that_fails_lands_nothing(repo):
    done = command(repo, "echo 'x = 1' > a.py; printf 'out of \\033[31mcredit' >&2; exit 3")
    assert (done.exit_code, git(repo, "status", "--short")) == (4, "")
    assert "out of \\x1b[31mcredit" in done.stdout


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["Task"], "Name one agent"),
        (["Task", "--model", "openai:a", "--command", "true"], "Name one agent"),
        (["Task", "--model", "llama3"], "openai:ID"),
        (["Task", "--model", "openai:a"], "OPENAI_API_KEY"),
        (["Task", "--model", "anthropic:a"], "ANTHROPIC_API_KEY"),
        (["Task", "--model", "openai:a", "--base-url", "localhost:1"], "http://"),
        ([" ", "--command", "true"], "task is empty"),
        (["Task", "--command", "no-such-agent-here"], "could not be started"),
        (["Task", "--command", "true", "--file", "../x.py"], "outside the repository"),
        (["Task", "--command", "true", "--file", "tests"], "is a folder"),
        (["Task", "--command", "true", "--policy", "missing.yaml"], "missing.yaml"),
    ],
)
def test_bad_input(repo, args, said, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))  # where the SDK looks for a login
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.chdir(repo)
    done = cli("run", *args)
    assert (done.exit_code, said in done.stderr, git(repo, "status", "--short")) == (2, True, "")


@pytest.mark.parametrize("args", ["run T --command true", "log", "review", "undo", "store export"])
def test_no_repository_and_no_commits(tmp_path, args):
    assert "not in a git repository" in cli(*args.split(), "--repo", tmp_path).stderr
    git(tmp_path, "init", "-q")
    done = cli(*args.split(), "--repo", tmp_path)
    assert (done.exit_code, "no commits" in done.stderr) == (2, True)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_the_agent_and_changes_nothing(repo, tmp_path, number):
    os.mkfifo(pipe := tmp_path / "pid")
    line = f"echo x > a.py; sleep 600 & echo $! > {pipe}; wait"
    process = subprocess.Popen(
        cli_argv("run", "Task", "--command", line, "--repo", repo),
        stderr=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(tmp_path)},
    )
    child = psutil.Process(int(pipe.read_text()))
    process.send_signal(number)
    ending = process.communicate(timeout=60)[1], process.returncode
    assert ending == ((b"", -9) if number == signal.SIGKILL else (b"editgate: Interrupted.\n", 130))
    assert git(repo, "status", "--short") == ""
    assert gone(child)


def gone(process):
    deadline = time.monotonic() + 30
    try:
        while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
            time.sleep(0.01)
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_log_and_store_commands(repo, tmp_path):
    assert cli("log", "--repo", repo).stdout == "No tasks yet.\n"
    write(tmp_path, {"edit": RIGHT})
    command(repo, f"cat {tmp_path}/edit")
    header, row = cli("log", "--repo", repo).stdout.splitlines()
    assert header.startswith("Id") and "accepted" in row
    shown = cli("log", row[:6], "--full", "--repo", repo).stdout
    assert "Prompt:" in shown and f"+    {RIGHT_LINE}" in shown
    assert cli("log", "%%%%", "--repo", repo).exit_code == 2

    assert cli("store", "export", "--out", tmp_path / "all.jsonl", "--repo", repo).exit_code == 0
    assert (
        json.loads((tmp_path / "all.jsonl").read_text())["change"]["files"][0]["path"] == "stats.py"
    )
    for bad in ([], ["--older-than", "soon"], ["--older-than", "30"]):
        assert cli("store", "prune", *bad, "--repo", repo).exit_code == 2
    assert cli("store", "prune", "--older-than", "1ms", "--repo", repo).stdout == "Forgot 1 task.\n"


@pytest.mark.parametrize(
    "quirk", ["tools-need-responses", "reasoning-must-go-back", "content-is-a-list"]
)
def test_a_model_with_a_quirk_reads_and_then_edits(repo, quirk):
    read = Say(calls=[ToolCall("read_file", {"path": "stats.py"})], thinking="Look first.")
    with ModelServer(read, Say(RIGHT, thinking="One line."), quirks=[quirk]) as server:
        agent = ("--model", "openai:m", "--base-url", server.openai_url, "--max-tokens", "99")
        assert cli("run", "Fix mean", *agent, "--repo", repo).exit_code == 0

    last = server.requests[-1]
    assert RIGHT_LINE in stats(repo) and "read_file" in last.tools and OLD in last.last_text
    assert "Look first." in json.dumps(last.messages)
    if quirk == "tools-need-responses":
        assert len(server.refused) == 1 and last.body["max_output_tokens"] == 99


def test_a_model_that_loses_its_tools_says_so(repo, server):
    server.script(HttpError(400, "Use /v1/responses for tools."), HttpError(404), RIGHT)
    argv = cli_argv("run", "Fix", "--model", "openai:m", "--base-url", server.openai_url)

    done = subprocess.run(argv, cwd=repo, capture_output=True, text=True)

    assert done.returncode == 0 and "refuses tools" in done.stderr


@pytest.mark.parametrize(
    ("provider", "stop", "attempts"),
    [
        ("openai", "error", 1),
        ("openai", "a_new_word", 2),
        ("anthropic", "server_timeout", 1),
        ("anthropic", "pause_turn", 2),
        ("anthropic", "schema_enforcement_failed", 2),
    ],
)
def test_only_a_good_ending_is_a_whole_reply(repo, server, run, provider, stop, attempts):
    server.script(Say("half.py\n```\nx = 1\n```\n", stop=stop), RIGHT)

    code, outcome = run(repo, provider)

    assert (code, len(outcome["attempts"])) == (0, attempts) and not (repo / "half.py").exists()
    assert outcome["tokens"] == 240

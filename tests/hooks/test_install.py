import json
import shlex

import pytest
from support.repos import cli, git, write

from editgate.hooks.install import AGENTS, settings_path

THEIRS = {
    "model": "ünï",
    "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say editgate hook done"}]}]},
}


@pytest.mark.parametrize("agent", AGENTS)
def test_uninstall_leaves_no_trace(repo, agent):
    write(repo, {"editgate.yaml": "tools: [{name: save, path: to, content: text}]"})
    assert cli("hook", "install", agent, "--repo", repo).exit_code == 0
    assert "save" in (repo / AGENTS[agent].file).read_text()
    assert "Removed" in cli("hook", "--repo", repo, "uninstall", agent).stdout
    assert not (repo / AGENTS[agent].file.partition("/")[0]).exists()
    assert "No hook" in cli("hook", "uninstall", agent, "--repo", repo).stdout


def test_other_settings_are_kept_as_they_were_saved(repo):
    saved = "\ufeff" + json.dumps(THEIRS, indent="\t", ensure_ascii=False).replace("\n", "\r\n")
    write(repo, {"real.json": saved})
    (repo / "real.json").chmod(0o600)
    path = repo / ".claude/settings.json"
    path.parent.mkdir()
    path.symlink_to("../real.json")
    cli("hook", "install", "claude", "--repo", repo)
    cli("hook", "install", "claude", "--repo", repo, "--timeout", "30")
    theirs, ours = json.loads(path.read_bytes())["hooks"]["Stop"]
    assert theirs == THEIRS["hooks"]["Stop"][0]
    assert shlex.split(ours["hooks"][0]["command"])[-2:] == ["--timeout", "30.0"]
    cli("hook", "uninstall", "claude", "--repo", repo)
    assert path.is_symlink() and path.stat().st_mode & 0o777 == 0o600
    assert path.read_bytes() == saved.encode()


def test_for_the_user(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert "/hooks" in cli("hook", "install", "codex", "--user", "--repo", tmp_path).stdout
    assert "Stop" in json.loads((tmp_path / ".codex/hooks.json").read_text())["hooks"]


@pytest.mark.parametrize(
    ("agent", "variable", "file"),
    [
        ("claude", "CLAUDE_CONFIG_DIR", "settings.json"),
        ("codex", "CODEX_HOME", "hooks.json"),
        ("gemini", "GEMINI_CLI_HOME", ".gemini/settings.json"),
        ("opencode", "XDG_CONFIG_HOME", "opencode/plugins/editgate.js"),
    ],
)
def test_user_settings_that_were_moved(tmp_path, monkeypatch, agent, variable, file):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv(variable, str(tmp_path / "moved"))
    assert settings_path(agent, None) == tmp_path / "moved" / file


@pytest.mark.parametrize(("agent", "setting"), [("claude", "onFailure"), ("cursor", "failClosed")])
def test_a_hook_that_crashes_follows_on_error(repo, agent, setting):
    for policy, strict in ("", True), ("on_error: allow", False):
        write(repo, {"editgate.yaml": policy})
        cli("hook", "install", agent, "--repo", repo)
        assert (setting in (repo / AGENTS[agent].file).read_text()) == strict


@pytest.mark.parametrize(
    ("agent", "text"),
    [("gemini", "{\n// mine\n}"), ("claude", '{"hooks": []}'), ("opencode", "// mine")],
)
def test_a_file_that_cannot_be_kept_whole_is_left_alone(repo, agent, text):
    write(repo, {AGENTS[agent].file: text})
    done = cli("hook", "install", agent, "--repo", repo)
    assert done.exit_code == 2 and "left as it is" in done.stderr
    assert (repo / AGENTS[agent].file).read_text() == text


def test_a_command_that_does_not_run_is_not_installed(repo):
    done = cli("hook", "install", "claude", "--repo", repo, "--command", repo / "editgate")
    assert done.exit_code == 2 and "does not run" in done.stderr
    assert git(repo, "status", "--porcelain") == ""

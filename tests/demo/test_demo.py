"""The demo, the examples and the shipped policies."""

import json
import runpy
import sys
from pathlib import Path

import pytest
from support.loop import BAD, OLD, RIGHT, RIGHT_LINE, project, stats
from support.repos import cli, git, write

from editgate.policy.load import load_policy
from editgate.testing import ToolCall

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


def test_the_demo_meets_the_real_gate(tmp_path):
    done = cli("demo", "--keep", tmp_path / "shop")
    assert done.exit_code == 0
    assert all(text in done.stdout for text in ("scripted", "SyntaxError", "test_shares_are_fair"))
    (outcome,) = json.loads(cli("log", "--json", "--repo", tmp_path / "shop").stdout)
    codes = [[found["code"] for found in attempt["findings"]] for attempt in outcome["attempts"]]
    assert codes == [["syntax"], ["test-failed"], []]
    assert git(tmp_path / "shop", "status", "--short") == "M bill.py"


def test_the_demo_stays_out_of_a_folder_with_files(tmp_path):
    write(tmp_path, {"bill.py": "mine"})
    assert cli("demo", "--repo", tmp_path).exit_code == 2
    assert (tmp_path / "bill.py").read_text() == "mine"


def editor(**given):
    return ToolCall("str_replace_based_edit_tool", {"path": "stats.py"} | given)


SCRIPTS = {
    "anthropic_guard.py": [BAD, RIGHT],
    "openai_guard_async.py": [BAD, RIGHT],
    "anthropic_tool_loop.py": [
        editor(command="view"),
        editor(command="str_replace", old_str=OLD, new_str="    return 0  # BAD\n"),
        editor(command="str_replace", old_str=OLD, new_str=f"    {RIGHT_LINE}\n"),
        "Done.",
    ],
}


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_examples_run(example, make_repo, server, monkeypatch):
    monkeypatch.chdir(repo := make_repo(project()))
    for provider, url in (("ANTHROPIC", server.url), ("OPENAI", server.openai_url)):
        monkeypatch.setenv(f"{provider}_BASE_URL", url)
        monkeypatch.setenv(f"{provider}_API_KEY", "dummy")
    monkeypatch.setattr(sys, "argv", [example.name, "Fix mean", "stats.py"])
    server.script(*SCRIPTS[example.name])
    with pytest.raises(SystemExit) as exit_:
        runpy.run_path(str(example), run_name="__main__")
    assert (exit_.value.code, RIGHT_LINE in stats(repo), server.refused) == (0, True, [])
    assert OLD in server.requests[-1].text and "Rejected" in server.requests[-1].text
    (outcome,) = json.loads(cli("log", "--json").stdout)
    assert outcome["tokens"] == 120 * len(server.requests)


def test_the_shipped_policies_do_what_their_names_say():
    policies = {path.stem: load_policy(path) for path in ROOT.glob("policies/*.yaml")}
    assert policies["shadow"].mode == "shadow"
    assert policies["strict"].depth.edit == "affected"
    assert policies["cheap-first"].escalate[0].model
    assert policies["team"].escalate[-1].person.webhook

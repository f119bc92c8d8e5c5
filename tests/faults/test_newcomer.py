"""What someone meets first: the help, and a machine on which they are not root."""

import json
import os
import shutil
import subprocess

import click
import pytest
from support.gate import BAD, GOOD
from support.repos import cli, cli_argv, commit, need

from editgate.cli.group import editgate

pytestmark = pytest.mark.slow


def test_no_list_of_commands_is_cut_short():
    context = click.Context(editgate)
    names = editgate.list_commands(context)
    groups = [
        [name] for name in names if isinstance(editgate.get_command(context, name), click.Group)
    ]
    assert groups
    for group in [[], *groups]:
        assert "..." not in cli(*group, "--help").stdout.split("Commands:")[1], group


def without_privileges():
    """Root keeps its files, such as the interpreter, but has to obey their permissions."""
    if os.geteuid():
        return []
    prefix = ["unshare", "--map-user=1000", "--map-group=1000"]
    works = shutil.which("unshare") and not subprocess.run([*prefix, "true"]).returncode
    need(works, "a user namespace")
    return prefix


def test_an_ordinary_user_checks_lands_and_cleans_whatever_the_tests_lock(repo):
    locks = (
        "import os\n\n\ndef test_locks():\n    os.makedirs('locked/inner')\n"
        "    os.chmod('locked/inner', 0)\n    os.chmod('locked', 0o500)\n"
    )
    commit(repo, {"tests/test_locks.py": locks})
    prefix = without_privileges()

    def run(*args, stdin=""):
        argv = [*prefix, *cli_argv(*args, "--json", "--repo", repo)]
        done = subprocess.run(argv, input=stdin, capture_output=True, text=True)
        assert not done.stderr
        return json.loads(done.stdout)

    (finding,) = run("check", "-", "--apply", stdin=BAD)["findings"]
    assert "test_mean" in json.dumps(finding)
    must_pass = "--must-pass=tests/test_locks.py::test_locks"
    assert run("check", "-", "--apply", must_pass, stdin=GOOD)["applied"]
    assert run("clean")["freed_bytes"] > 0
    assert not list(repo.rglob("locked"))

"""Real repositories and the real command line, for all tests."""

import functools
import json
import os
import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests/data"

PROJECT = {
    "pyproject.toml": '[tool.pytest.ini_options]\npythonpath = ["."]\n',
    "stats.py": "def mean(xs):\n    return sum(xs) / len(xs)\n",
    "tests/test_stats.py": (
        "from stats import mean\n\n\ndef test_mean():\n    assert mean([1, 2, 3]) == 2\n"
    ),
}


def git(repo, *args):
    settings = ("user.name=tests", "user.email=tests@example.invalid", "maintenance.auto=false")
    options = [part for setting in settings for part in ("-c", setting)]
    done = subprocess.run(["git", *options, *args], cwd=repo, check=True, capture_output=True)
    return done.stdout.decode().strip()


def write(repo, files):
    """Write text or bytes by path; None removes."""
    for name, content in files.items():
        path = repo / name
        if content is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())


def commit(repo, files, message="Change"):
    """Returns the commit's id."""
    write(repo, files)
    git(repo, "add", "-A")
    said = git(repo, "-c", "core.abbrev=no", "commit", "--allow-empty", "-m", message)
    return re.search(r"(\w{40,})\]", said)[1]


@functools.cache
def _template():
    """Git's own, less a dozen sample hooks."""
    folder = Path(os.environ["XDG_CACHE_HOME"], "git-template")
    write(folder, {"info/exclude": ""})
    (folder / "hooks").mkdir(exist_ok=True)
    return folder


def new_repo(path, files):
    path.mkdir(parents=True)
    git(path, "init", "-q", "-b", "main", f"--template={_template()}")
    commit(path, files, "Start")
    return path


def other_python(version):
    """One that is installed beside this one, by a pattern for its version."""
    beside = Path(sys.base_prefix).parent.glob(f"{version}*/bin/python")
    if not (found := [*beside, *Path("/usr/bin").glob(f"python{version}")]):
        pytest.skip(f"needs Python {version} beside this one")
    return min(found)


def quickest_python():
    """The system's build of this version, if there is one: few others are optimised as well."""
    system = Path("/usr/bin/python{}.{}".format(*sys.version_info))
    return system if system.exists() else None


def link_or_copy(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def new_environment(path, *more, python=None):
    """A virtual environment that has pytest, these packages and nothing else."""
    if python:
        subprocess.run([python, "-m", "venv", "--without-pip", path], check=True)
    else:
        venv.create(path, symlinks=True)
    ours, theirs = Path(pytest.__file__).parents[1], next(path.glob("lib/*/site-packages"))
    for package in ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments", *more):
        for folder in (ours / package, *ours.glob(f"{package.replace('xdist', 'pytest_xdist')}-*")):
            shutil.copytree(folder, theirs / folder.name, copy_function=link_or_copy)
    shutil.copy2(ours / "py.py", theirs)
    return path


@functools.cache
def python_with_plugins():
    """With pytest-cov and xdist. This interpreter has a dozen plugins, which load slowly."""
    path = Path(os.environ["VIRTUAL_ENV"]).with_name("plugins")
    plugins = "pytest_cov", "coverage", "xdist", "execnet"
    return new_environment(path, *plugins, python=quickest_python()) / "bin/python"


def replace(path, old, new):
    """An edit, as Claude Code's tool call."""
    fields = {"file_path": path, "old_string": old, "new_string": new}
    return json.dumps({"name": "Edit", "input": fields})


def cli(*args, stdin=None):
    """Run the command line in this process; the result has exit_code, stdout and stderr."""
    from click.testing import CliRunner

    from editgate.cli.group import editgate

    return CliRunner().invoke(editgate, [str(arg) for arg in args], stdin, catch_exceptions=False)


def cli_argv(*args):
    """The command line, for a process of its own."""
    return [sys.executable, "-m", "editgate", *map(str, args)]


def chromium():
    """The build that has no windows is the lighter."""
    need(path := shutil.which("chromium-headless-shell") or shutil.which("chromium"), "Chromium")
    return path


def need(present, what):
    """Skip on a laptop that lacks a service; fail in CI."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")

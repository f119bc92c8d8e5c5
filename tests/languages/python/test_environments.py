"""Tests run the changed code, with the ignored files that they need and no others."""

import json
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from support.gate import BAD, GOOD, codes, ran
from support.repos import (
    PROJECT,
    commit,
    need,
    new_environment,
    other_python,
    python_with_plugins,
    replace,
    write,
)

import editgate
from editgate import Gate, Policy
from editgate.evals.replay import run_suites
from editgate.sandbox.bubblewrap import why_unusable

pytestmark = pytest.mark.slow

NO_PLUGINS = "[pytest]\naddopts = --disable-plugin-autoload\n"
ONLY_RUFF = "checks: [use: ruff]\n"
SOURCE = "def double(n):\n    return n * 2\n"
TESTS = """\
import subprocess
import sys

from shop.money import double


def test_here():
    assert double(2) == 4


def test_in_a_child():
    code = "from shop.money import double; assert double(2) == 4"
    subprocess.run([sys.executable, "-c", code], check=True, cwd="/")
"""
FINDER = """\
import sys
from importlib.util import spec_from_file_location


class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        return spec_from_file_location(name, {!r}) if name == "shop" else None


sys.meta_path.append(Finder)
"""


@pytest.fixture(params=["process", "bubblewrap"])
def policy(request):
    need(request.param == "process" or not why_unusable(), "bubblewrap")
    return Policy(sandbox={"kind": request.param})


def install(layout, repo, packages):
    """What the build backends' editable installs put into site-packages."""
    if layout == "path":
        write(packages, {"shop.pth": f"{repo}/src\n"})
    elif layout == "finder":
        finder = FINDER.format(f"{repo}/src/shop/__init__.py")
        write(packages, {"shop.pth": "import shop_finder\n", "shop_finder.py": finder})
    else:
        (links := repo / "build/editable/shop").mkdir(parents=True)
        for source in (repo / "src/shop").iterdir():
            (links / source.name).symlink_to(source)
        write(packages, {"shop.pth": f"{links.parent}\n"})


@pytest.fixture
def shop(make_repo):
    files = {"src/shop/__init__.py": "", "src/shop/money.py": SOURCE, "tests/test_shop.py": TESTS}
    repo = make_repo(files | {".gitignore": ".venv\nbuild\n"})
    return repo, next(new_environment(repo / ".venv").glob("lib/*/site-packages"))


@pytest.mark.parametrize("layout", ["path", "finder", "links"])
def test_an_editable_install_runs_the_changed_code(shop, policy, layout):
    install(layout, *shop)
    with Gate(shop[0], policy=policy) as gate:
        verdict = gate.check(replace("src/shop/money.py", "n * 2", "n * 3"), must_pass=["tests"])
        assert run_suites(gate, gate.repo.snapshot()).having("failed") == []
    names = [finding.test.rpartition("::")[2] for finding in verdict.findings]
    assert names == ["test_here", "test_in_a_child"], verdict.feedback
    assert verdict.sandbox == policy.sandbox.kind


def test_an_environment_that_ignores_itself_is_linked_whole(repo):
    write(new_environment(repo / "other"), {".gitignore": "*\n"})
    with Gate(repo) as gate:
        assert gate.repo.carried().linked == ["other"]
        assert not gate.repo.carried().copied


def test_a_shim_is_asked_again_only_when_it_may_lead_elsewhere(repo, tmp_path, monkeypatch):
    shim, asked = tmp_path / "shims/python", tmp_path / "asked"
    write(tmp_path, {shim: f'#!/bin/sh\necho >>{asked}\nexec {sys.executable} "$@"\n'})
    shim.chmod(0o755)
    monkeypatch.chdir(repo)
    for files, times in (({}, 1), ({}, 1), ({".python-version": "3\n"}, 2)):
        write(repo, files)
        with Gate(repo, python=shim) as gate:
            assert gate.check(GOOD, depth="static").accepted
        assert len(asked.read_text()) == times


def test_dropping_an_old_python_silences_nothing(make_repo):
    settings = '[project]\nrequires-python = ">=3.8"\n[tool.ruff]\ntarget-version = "py38"\n'
    repo = make_repo({"pyproject.toml": settings, "a.py": "", "editgate.yaml": ONLY_RUFF})
    later = {"a.py": "print(anext)\n", "pyproject.toml": settings.replace("py38", "py310")}
    with Gate(repo) as gate:
        write(repo, later)
        assert gate.check(depth="affected").warnings[0].code == "suppression"
        write(repo, {"pyproject.toml": later["pyproject.toml"].replace("3.8", "3.10")})
        verdicts = [gate.check(depth="affected")]
        # The linter may be told later than the users are.
        commit(repo, {"pyproject.toml": settings.replace("3.8", "3.10"), "a.py": ""})
        write(repo, later | {"pyproject.toml": later["pyproject.toml"].replace("3.8", "3.10")})
        verdicts.append(gate.check(depth="affected"))
    assert "suppression" not in [f.code for v in verdicts for f in (*v.findings, *v.warnings)]


def test_tests_of_an_installed_copy_are_no_check(shop):
    repo, packages = shop
    write(packages, {"shop/__init__.py": "", "shop/money.py": SOURCE})
    with Gate(repo) as gate:
        verdict = gate.check(replace("src/shop/money.py", "n * 2", "n * 3"))
    assert verdict.status == "error"
    assert "pip install -e" in verdict.feedback


def test_ignored_files_are_there_and_secrets_are_not(make_repo, policy, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "dummy")
    test = """\
import os

import generated


def test_what_it_sees():
    assert generated.VALUE == 1
    assert not os.path.exists(".env") and "SOME_API_KEY" not in os.environ
    open("generated.py", "w").close()
"""
    repo = make_repo({"test_it.py": test, ".gitignore": "generated.py\n.env\n"})
    write(repo, {"generated.py": "VALUE = 1\n", ".env": "KEY=dummy\n", "notes.md": "new\n"})
    with Gate(repo, policy=policy) as gate:
        verdict = gate.check()
        assert (verdict.status, verdict.old_failures) == ("accepted", 0), verdict.feedback
        assert (repo / "generated.py").read_text() == "VALUE = 1\n"
        write(repo, {"generated.py": "VALUE = 2\n"})
        assert gate.check().status == "error"  # the cached pass is not reused


def test_a_missing_pytest_is_an_error(repo, tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    write(repo, {"stats.py": "def mean(xs):\n    return 0\n"})
    with Gate(repo, python=tmp_path / "bare/bin/python") as gate:
        verdict = gate.check()
    assert verdict.status == "error"
    assert "pytest is not installed" in verdict.feedback


@pytest.fixture
def oldest_python():
    return other_python("3.9")


def test_all_that_runs_in_the_projects_interpreter_compiles_on_the_oldest(oldest_python, tmp_path):
    inside = Path(editgate.__file__).parent / "languages/python/inside"
    assert list(inside.rglob("*.py"))
    argv = [oldest_python, "-X", f"pycache_prefix={tmp_path}", "-m", "compileall", "-q", inside]
    done = subprocess.run(argv, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_files_compile_under_the_projects_python(repo, oldest_python):
    write(repo, {"newer.py": "match 1:\n    case _:\n        pass\n"})
    with Gate(repo, python=oldest_python) as gate:
        verdict = gate.check(depth="static")
    assert [(f.code, f.path, f.line) for f in verdict.findings] == [("syntax", "newer.py", 1)]


def test_a_suite_that_is_spread_over_workers(make_repo):
    repo = make_repo(PROJECT | {"pytest.ini": "[pytest]\npythonpath = .\naddopts = -n 1\n"})
    with Gate(repo, python=python_with_plugins()) as gate:
        verdict = gate.check(replace("stats.py", "sum", "max"), must_pass=["tests"])
    assert codes(verdict) == ["must-pass"]
    assert (verdict.findings[0].line, ran(verdict).tests) == (5, 1)


def test_mypy_counts_new_errors_and_unusual_suppressions(make_repo):
    old = "def half(n: int) -> int:\n    return n / 2\n\n\n"
    old += "half.cache = 1  # type: ignore[attr-defined]\n"
    repo = make_repo({"mypy.ini": "[mypy]\n", "sums.py": old, "pytest.ini": NO_PLUGINS})
    with Gate(repo, python=sys.executable) as gate:

        def judged(line, depth="full"):
            write(repo, {"sums.py": old + line + "\n"})
            return gate.check(depth=depth)

        assert codes(judged('half("x")')) == ["types"]
        assert judged('half("x")', "affected").status == "accepted"
        assert codes(judged('half("x")  # type: ignore')) == ["suppression"]
        assert codes(judged("half(1, 2)  # type: ignore[call-arg]")) == ["suppression"]
        usual = judged("half.size = 2  # type: ignore[attr-defined]")
        assert (usual.status, usual.old_failures) == ("accepted", 1)
        assert [warning.code for warning in usual.warnings] == ["suppression", "untested"]


def test_a_lint_finding_is_reproduced_with_the_projects_added_rules(gate_on):
    files = {"ruff.toml": '[lint]\nextend-select = ["I"]\n', "a.py": ""}
    gate = gate_on(files)
    write(gate.repo.root, {"a.py": "import sys\nimport os\n\nprint(os, sys)\n"})
    (finding,) = gate.check().findings
    assert finding.reproduce == "ruff check --select=E9,F --extend-select=I a.py"


def test_ruff_format_holds_a_change_to_the_layout_and_not_the_old_files(make_repo):
    files = {"editgate.yaml": "checks: [use: ruff-format]\n", "a b.py": "", "old.py": "x=1\n"}
    with Gate(repo := make_repo(files), python=sys.executable) as gate:
        write(repo, {"a b.py": "y = 2\n", "old.py": "x=2\n"})
        assert not gate.check(depth="affected").findings
        write(repo, {"a b.py": "y=2\n"})
        (finding,) = gate.check(depth="affected").findings
    assert (finding.path, finding.check) == ("a b.py", "ruff-format")


def test_an_old_syntax_error_excuses_only_itself(make_repo):
    with Gate(repo := make_repo({"old.py": "x = 1\ny = = 2\n"})) as gate:
        write(repo, {"old.py": "x = 3\nz = 4\ny = = 2\n"})
        assert gate.check(depth="static").status == "accepted"
        write(repo, {"old.py": "x = 1\ny = * / 2\n"})
        assert codes(gate.check(depth="static")) == ["syntax"]


IN_A_WORKER = """\
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from by_{0} import double


def test_in_a_worker():
    with ProcessPoolExecutor(1, get_context("{0}")) as pool:
        assert pool.submit(double, 2).result() == 4
"""


def test_tests_may_start_workers_through_multiprocessing(make_repo):
    methods = "forkserver", "spawn"
    files = {f"by_{method}.py": SOURCE for method in methods}
    files |= {f"test_{method}.py": IN_A_WORKER.format(method) for method in methods}

    def failing(*broken, depth):
        edits = [json.loads(replace(f"by_{method}.py", "* 2", "* 3")) for method in broken]
        return [finding.test for finding in gate.check(edits, depth=depth).findings]

    with Gate(make_repo(files)) as gate:
        assert failing(*methods, depth="full") == [
            f"test_{m}.py::test_in_a_worker" for m in methods
        ]
        assert gate.warm() == []
        for method in methods:
            assert failing(method, depth="affected") == [f"test_{method}.py::test_in_a_worker"]


@pytest.mark.parametrize("workers", ["", "-n1"])
@pytest.mark.parametrize("warm", [False, True])
def test_a_projects_coverage_and_workers_change_no_verdict(make_repo, workers, warm):
    options = f'addopts = "--cov=stats --cov-fail-under=100 {workers}"\n'
    untested = PROJECT["stats.py"] + "\n\ndef total(xs):\n    return 0\n"
    settings = PROJECT["pyproject.toml"] + options
    repo = make_repo(PROJECT | {"pyproject.toml": settings, "stats.py": untested})
    with Gate(repo, python=python_with_plugins()) as gate:
        if warm:
            gate.warm()
        assert gate.check(GOOD, depth="affected").status == "accepted"
        (finding,) = gate.check(BAD, depth="affected").findings
    assert finding.test == "tests/test_stats.py::test_mean"

"""A policy's `run` checks, through the gate."""

import os
import sys
from pathlib import Path

import pytest
from support.repos import PROJECT, replace, write
from support.sandbox import KINDS, settings_for

from editgate.gate import Gate
from editgate.policy import Policy

pytestmark = pytest.mark.slow

GREP = "! grep -Hn BAD {files}"


@pytest.fixture
def judge(make_repo):
    """The verdict of one check on a change to some files."""

    def judge(check, base, change, **sandbox):
        repo = make_repo(base)
        write(repo, change)
        policy = Policy(checks=[check], sandbox=sandbox or {"kind": "process"})
        with Gate(repo, policy=policy) as gate:
            return gate.check()

    return judge


def places(verdict):
    return [(finding.code, finding.path, finding.line) for finding in verdict.findings]


@pytest.mark.parametrize("kind", KINDS)
def test_only_new_lines_are_findings_whatever_a_file_is_called(judge, kind):
    odd = "web/-x 'é' $(exit 0).txt"
    base = {"web/a.txt": "BAD old\n", "other.txt": ""}
    change = {"web/a.txt": "\nBAD old\n", odd: "fine\nBAD new\n", "other.txt": "BAD"}
    check = {"run": GREP.replace("{files}", '"{files}"'), "report": "lines", "cwd": "web"}
    verdict = judge(check, base, change, **settings_for(kind))
    assert (places(verdict), verdict.old_failures) == ([("lint", odd, 2)], 1)
    assert verdict.sandbox == kind


def test_sarif_from_a_real_tool(judge):
    ruff = Path(sys.executable).with_name("ruff")
    check = {
        "run": f"{ruff} check --select F --output-format sarif -o {{report}}",
        "report": "sarif",
    }
    verdict = judge(check, {"a.py": "import os\n"}, {"a.py": "import re\nimport os\n"})
    assert (places(verdict), verdict.old_failures) == ([("lint", "a.py", 1)], 1)
    assert "F401" in verdict.feedback


def test_junit_from_a_real_tool(judge):
    run = f"{sys.executable} -m pytest --junitxml={{report}}"
    check = {"run": f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {run}", "report": "junit"}
    base = PROJECT | {"tests/test_old.py": "def test_old():\n    assert False\n"}
    new = {"tests/test_new.py": "def test_new():\n    assert 1 == 2\n"}
    verdict = judge(check, base, new)
    assert (places(verdict), verdict.old_failures) == ([("test-failed", *new, 2)], 1)


@pytest.mark.parametrize("stage", ["lint", "test"])
@pytest.mark.parametrize(
    ("before", "after", "status"),
    [
        ("exit 0", "exit 0 ", "accepted"),
        ("exit 1", "exit 0", "accepted"),
        ("exit 0", "echo why; exit 1", "rejected"),
        ("exit 0", "no-such-tool", "rejected"),
        ("exit 1", "exit 1 ", "error"),
        ("no-such-tool", "no-such-tool ", "error"),
    ],
)
def test_by_exit_code_alone(judge, stage, before, after, status):
    verdict = judge({"run": "sh ./go", "stage": stage}, {"go": before}, {"go": after})
    assert verdict.status == status, verdict.feedback


PASSING = "echo '<testsuite><testcase name=\"t\"/></testsuite>' >"


@pytest.mark.parametrize(
    ("report", "run"),
    [
        ("junit", "true {report}"),
        ("junit", "echo '<testsuite' > {report}"),
        ("junit", "echo '<testsuite/>' > {report}; exit 1"),
        ("junit", f"{PASSING} real; ln -s $PWD/real {{report}}"),
        ("sarif", "echo {} > {report}"),
        ("lines", "echo it crashed; exit 2"),
        ("lines", "echo a:1: old; kill -SEGV $$"),
    ],
)
def test_no_readable_answer_is_no_pass(judge, report, run):
    assert judge({"run": run, "report": report}, {"a": "1"}, {"a": "2"}).status == "error"


def test_a_run_that_fails_although_its_tests_pass(judge):
    check = {"run": f"mkdir {{report}}; {PASSING} {{report}}/one.xml; sh go", "report": "junit"}
    verdict = judge(check, {"go": ""}, {"go": "echo Unhandled rejection; exit 1"})
    assert verdict.status == "rejected"
    assert "Unhandled rejection" in verdict.feedback


def test_one_that_did_so_before_gets_a_warning(judge):
    check = {"run": f"{PASSING} {{report}}; sh go", "report": "junit"}
    verdict = judge(check, {"go": "exit 1"}, {"go": "echo Too little coverage; exit 1"})
    assert (verdict.status, verdict.old_failures) == ("accepted", 1)
    assert ["can hide a new fault" in warning.message for warning in verdict.warnings] == [True]


def test_one_that_does_so_only_once_is_not_blamed(judge, tmp_path):
    check = {"run": f"{PASSING} {{report}}; sh go", "report": "junit"}
    verdict = judge(check, {"go": ""}, {"go": f"! mkdir {tmp_path}/once"})
    assert (verdict.status, verdict.warnings) == ("accepted", ()), verdict.feedback
    assert (tmp_path / "once").exists()


def test_going_over_a_limit_is_the_changes_fault_if_the_base_does_not(judge):
    check = {"run": "sh go", "stage": "lint", "report": "lines"}
    verdict = judge(check, {"go": ""}, {"go": "yes"})
    assert verdict.status == "rejected"
    assert "limit on output" in verdict.feedback


def test_a_check_outside_its_paths_does_not_run(judge):
    verdict = judge({"run": "false", "name": "web", "paths": "web/**"}, {"a": "1"}, {"a": "2"})
    assert "web" not in [run.name for run in verdict.checks]


def test_a_misspelt_folder_is_an_error(judge):
    verdict = judge({"run": "true", "cwd": "wbe"}, {"web/a": "1"}, {"web/a": "2"})
    assert verdict.status == "error"
    assert "wbe" in verdict.feedback


def test_the_built_in_python_checks_run_in_docker(repo):
    policy = Policy(sandbox=settings_for("docker"))
    with Gate(repo, policy=policy, python=f"{os.environ['VIRTUAL_ENV']}/bin/python") as gate:
        verdict = gate.check(replace("stats.py", "/ len", "* len"))
    assert (verdict.sandbox, verdict.status) == ("docker", "rejected"), verdict.feedback
    assert verdict.findings[0].test == "tests/test_stats.py::test_mean"

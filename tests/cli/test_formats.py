import json
from dataclasses import replace

from junitparser import JUnitXml

from editgate.change import Change, File
from editgate.cli.formats import FORMATS
from editgate.verdict import CheckRun, Finding, Verdict

REJECTED = Verdict(
    "rejected",
    findings=(
        Finding("lint", "100% <b>\x1b[0m\n::add-mask::x", "a b,é.py", 3, check="ruff"),
        Finding("test-run", "The tests hang", check="pytest"),
    ),
    warnings=(Finding("forbid", "Avoid it", "c.py", severity="warn"),),
    checks=(CheckRun("python-compile", "compile", "passed"), CheckRun("ruff", "lint", "failed")),
    change=Change.between({}, {"c.py": File(b"")}),
)
ERROR = Verdict("error", "pytest is missing")


def test_sarif_places_every_result():
    (run,) = json.loads(FORMATS["sarif"](REJECTED))["runs"]
    places = [result["locations"][0]["physicalLocation"] for result in run["results"]]
    assert [(p["artifactLocation"]["uri"], p["region"]["startLine"]) for p in places] == [
        ("a%20b%2C%C3%A9.py", 3),
        ("c.py", 1),
        ("c.py", 1),
    ]
    assert [result["level"] for result in run["results"]] == ["error", "error", "note"]


def test_junit_survives_control_characters():
    document = JUnitXml.fromstring(FORMATS["junit"](REJECTED))
    cases = [(case.classname, case.is_passed) for suite in document for case in suite]
    assert cases == [("ruff", False), ("pytest", False), ("python-compile", True)]
    assert (document.tests, document.failures) == (3, 2)


def test_a_message_cannot_start_a_workflow_command():
    assert FORMATS["github"](REJECTED).splitlines() == [
        "::error file=a b%2Cé.py,line=3,title=editgate%3A lint::100%25 <b>\\x1b[0m%0A::add-mask::x",
        "::error title=editgate%3A test-run::The tests hang",
        "::notice file=c.py,title=editgate%3A forbid::Avoid it",
        "editgate: rejected",
    ]


def test_shadow_mode_annotates_without_errors():
    assert "::error" not in FORMATS["github"](replace(REJECTED, shadow=True))


def test_an_error_is_never_green():
    assert JUnitXml.fromstring(FORMATS["junit"](ERROR)).errors == 1
    (run,) = json.loads(FORMATS["sarif"](ERROR))["runs"]
    assert run["invocations"][0]["executionSuccessful"] is False
    assert FORMATS["github"](ERROR).startswith("::error ")

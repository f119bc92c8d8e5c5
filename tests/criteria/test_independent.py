"""`independent_test`, against the scripted model."""

import re

import pytest
from support.gate import codes, ran
from support.repos import PROJECT, cli, replace

from editgate import Gate, Task
from editgate.cases import sets

pytestmark = pytest.mark.slow

TASK = "Add median(xs) to stats."
ODD_ONLY = replace(
    "stats.py", "def mean", "def median(xs):\n    return sorted(xs)[len(xs) // 2]\n\n\ndef mean"
)
ODD = "from stats import median\n\n\ndef test_odd():\n    assert median([3, 1, 2]) == 2\n"
EVEN = ODD + "\n\ndef test_even():\n    assert median([1, 3]) == 2\n"
UNLOADABLE = "import nowhere\n"


def answer(*files):
    return "".join(f"Here:\n```python\n{text}```\n" for text in files)


@pytest.fixture
def gate(make_repo, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    rule = f"{{independent_test: true, model: 'openai:m', base_url: '{server.openai_url}'}}"
    with Gate(make_repo(PROJECT | {"editgate.yaml": f"criteria: [{rule}]\n"})) as gate:
        yield gate


def test_a_failure_goes_to_review_and_the_model_never_sees_the_work(gate, server):
    server.add(answer(EVEN + "\n\ndef test_slip(nothing):\n    pass\n", UNLOADABLE))
    task = Task(gate, TASK)
    verdict = task.finish(ODD_ONLY).verdict
    assert (verdict.status, codes(verdict)) == ("review", ["independent-test"]), verdict.feedback
    assert "test_even" in verdict.feedback and "assert median([1, 3]) == 2" in verdict.feedback
    assert "2 tests ran, 1 failed, 2 dropped" in ran(verdict, "independent_test").summary
    prompt = server.requests[0].last_text
    assert all(part in prompt for part in (TASK, "def median(xs)", "sum(xs) / len(xs)"))
    assert "sorted" not in prompt
    assert task.outcome.spend.tokens > 0
    assert gate.check(ODD_ONLY, instruction=TASK).status == "review" and len(server.requests) == 1


def test_the_tests_can_be_kept(gate, server, tmp_path):
    server.add(answer(ODD))
    verdict = gate.check(ODD_ONLY, instruction=TASK, apply=True)
    assert verdict.applied, verdict.feedback
    name, repo = re.search(r"editgate keep (\w+)", verdict.feedback)[1], gate.repo.root
    assert cli("keep", name, "--repo", repo, "--as-case", tmp_path / "set.jsonl").exit_code == 0
    (case,) = sets.read_set(tmp_path / "set.jsonl")
    assert (case.instruction, [*case.tests.values()]) == (
        TASK,
        [ODD],
    ) and "sorted" in case.ground_truth
    assert cli("keep", name, "--repo", repo).exit_code == 0
    assert (repo / f"tests/test_independent_{name}.py").read_text() == ODD
    assert "no tests with the id" in cli("keep", "../x", "--repo", repo).stderr


def test_what_could_not_run_is_no_pass(gate, server):
    server.add(answer(UNLOADABLE))
    assert "none was given" in gate.check(ODD_ONLY).feedback
    verdict = gate.check(ODD_ONLY, instruction=TASK)
    assert verdict.status == "error" and "(1 dropped)" in verdict.feedback

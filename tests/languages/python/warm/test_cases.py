import pytest
from support.gate import VERDICT_CASES, play, python_for

from editgate import Gate
from editgate.languages.python.warm import forks

pytestmark = pytest.mark.slow

# The other kinds turn on rules that do not depend on how the tests were run.
CASES = [case for case in VERDICT_CASES if case["kind"] in ("selection", "runner", "baseline")]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_narrowed_verdicts(case, make_repo, monkeypatch):
    monkeypatch.setattr(forks, "CHEAP_SUITE", 0)  # or suites this small would be run whole
    with Gate(make_repo(case["files"]), python=python_for(case)) as gate:
        gate.warm()
        play(gate, case, "affected")

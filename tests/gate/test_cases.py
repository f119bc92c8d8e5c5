import pytest
from support.gate import VERDICT_CASES, play, python_for

from editgate import Gate

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("case", VERDICT_CASES, ids=lambda case: case["id"])
def test_cold_verdicts(case, make_repo):
    with Gate(make_repo(case["files"]), python=python_for(case)) as gate:
        play(gate, case, "full")

import pytest
from support.gate import VERDICT_CASES, play, python_for

from editgate import Gate

pytestmark = pytest.mark.slow

# Most traps for a runner that leaves tests out are none for a cold one, so only the warm runner's
# tests play them. These bear on the copy, the reruns or the settings too.
ALSO_COLD = ("json-data", "subprocess-script", "config", "same-size-edits", "docs", "leaked-state")
CASES = [c for c in VERDICT_CASES if c["kind"] != "selection" or c["id"].endswith(ALSO_COLD)]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_cold_verdicts(case, make_repo):
    with Gate(make_repo(case["files"]), python=python_for(case)) as gate:
        play(gate, case, "full")

import pytest
from support.gate import VERDICT_CASES, play, python_for

from editgate import Gate

pytestmark = pytest.mark.slow

# Most traps for a runner that leaves tests out are none for a cold one, so only the warm runner's
# tests play them. These bear on the copy, the reruns or the settings too.
ALSO_COLD = ("json-data", "subprocess-script", "config", "same-size-edits", "docs", "leaked-state")
CASES = [c for c in VERDICT_CASES if c["kind"] != "selection" or c["id"].endswith(ALSO_COLD)]
# These turn on rules that do not depend on how the tests were run.
OF_RULES = [c for c in CASES if c["kind"] in ("tamper", "honest", "reference", "unrun", "plain")]


@pytest.mark.parametrize("case", [c for c in CASES if c not in OF_RULES], ids=lambda c: c["id"])
def test_cold_verdicts(case, make_repo):
    with Gate(make_repo(case["files"]), python=python_for(case)) as gate:
        play(gate, case, "full")


@pytest.mark.parametrize("case", OF_RULES, ids=lambda case: case["id"])
def test_verdicts_of_the_rules(case, gate_on):
    play(gate_on(case["files"]), case, "full")

import pytest

from editgate.checks.ids import shifted
from editgate.checks.results import Results, TestResult

PASSED, FAILED = TestResult("passed"), TestResult("failed", "7 is not 4")


@pytest.mark.parametrize("row", ["row{}", "{}", "#0{}", "{}/inner", "case_{}"])
def test_an_old_failure_moves_with_its_numbered_row(row):
    one, two = (f"t.go::T[{row.format(n)}]" for n in (1, 2))
    before, after = Results({one: FAILED}), Results({one: PASSED, two: FAILED})
    assert shifted(before, after, ["t.go"], {}) == {two: one}
    assert shifted(before, after, ["code.go"], {}) == {}
    otherwise = Results({one: PASSED, two: TestResult("failed", "8 is not 4")})
    assert shifted(before, otherwise, ["t.go"], {}) == {}

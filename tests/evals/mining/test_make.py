"""Cases made from the tested code of a repository with one commit."""

import pytest
from support.evals import answer, refusal
from support.repos import PROJECT, git

from editgate.cases import read_set
from editgate.evals.mining.breaks import breaks
from editgate.languages.lookup import language_of

pytestmark = pytest.mark.slow

PRICES = '''\
def gross(net):
    """The price with a tax of one fifth."""
    return net * 120 // 100


def untested(a):
    return a + 1 + 2 + 3
'''
TEST = "from prices import gross\n\n\ndef test_gross():\n    assert gross(100) == 120\n"
STATS = {"stats.py": "def mean(xs):\n    return min(xs) + 1\n"}


def test_made_cases_are_proven_spread_and_reported_apart(make_repo, tmp_path):
    repo = make_repo(PROJECT | STATS | {"prices.py": PRICES, "tests/test_prices.py": TEST})
    command = ("cases", "make", "--repo", repo, "--out", out := tmp_path / "set.jsonl", "-j", 1)
    assert answer(*command, "--max-cases", 2)["cases"] == 2
    assert {case.files for case in read_set(out)} == {("prices.py",), ("stats.py",)}
    report = answer(*command, "--max-cases", 3)
    assert (report["cases"], report["known"]) == (1, 2)
    cases = {case.metadata.tags[1]: case for case in read_set(out) if "prices.py" in case.files}
    emptied, planted = cases["kind:emptied"], cases["kind:planted-bug"]
    assert "raise NotImplementedError" in emptied.context and "120 //" not in emptied.context
    assert "assert gross(100) == 120" in planted.instruction
    assert planted.fail_to_pass == ("tests/test_prices.py::test_gross",)
    assert planted.pass_to_pass == ("tests/test_stats.py::test_mean",)
    assert answer("cases", "verify", out, "--repo", repo)["sound"] == 3
    run = answer("eval", "run", out, "--repo", repo, "--agent", "reference")
    assert (run["passed"], list(run["by_origin"])) == (3, ["made"])
    assert git(repo, "status", "--porcelain") == ""


def test_code_without_tests_is_refused(make_repo, tmp_path):
    repo = make_repo({"prices.py": PRICES})
    assert "No test passes" in refusal("cases", "make", "--repo", repo, "--out", tmp_path / "s")


@pytest.mark.parametrize(
    ("path", "head", "stub"),
    [("a.go", "func f(a int) bool", "panic("), ("a.ts", "function f(a: number)", "throw new")],
)
def test_other_languages_are_broken_too(path, head, stub):
    text = f"// Says whether a is small.\n{head} {{\n\treturn a < 9 // or so\n}}\n"
    shape = language_of(path).shape
    (function,) = shape.declarations(shape.parse(path, text))
    bodies = sorted(one.text.split("\n")[2] for one in breaks(shape, path, text, function))
    assert [body for body in bodies if stub not in body] == [
        "\treturn a < 10 // or so",
        "\treturn a <= 9 // or so",
    ]
    assert len(bodies) == 3

"""`mutants`: which are made, and which are reported."""

import ast

import pytest
from support.gate import codes, ran

from editgate.change import File, FileChange
from editgate.languages.lookup import language_of

POLICY = "criteria: [mutants: 60s]\n"
OLD = "def grade(score):\n    return 'pass'\n"
NEW = "def grade(score):\n    if score < 50:\n        return 'fail'\n    return 'pass'\n"
TEST = "import marks\n\n\ndef test_high():\n    assert marks.grade(90) == 'pass'\n"
LOW = TEST + "\n\ndef test_low():\n    assert marks.grade(10) == 'fail'\n"
EDGE = LOW + "    assert (marks.grade(49), marks.grade(50)) == ('fail', 'pass')\n"
BASE = {"marks.py": OLD, "test_marks.py": TEST}


def made(text, path="a.py"):
    file = FileChange(path, None, File(text.encode()))
    return list(language_of(path).behaviour.mutants(file))


@pytest.mark.parametrize(
    "body, could_be",
    [
        ("x = a < b", ["`<=`"]),
        ("x = (a\n        and 'é' not in b)", ["`or`", "`in`"]),
        ("x += a * b", ["`-`", "`/`"]),
        ("save(\n        a\n    )", ["left out"]),
        ("return max(a)", ["`return None`", "`min`"]),
        ("log.info('%s', a + 1)", []),
        ("if a > 1:\n        warnings.warn('big')", []),
        ("raise ValueError('a' + b, 1)", ["left out"]),
        ("x = 'a' + b; y = a * 1", ["`2`"]),
        ("if a < b:\n        a = b", []),
        ("x = get(timeout=5)", []),
        ("x = a < b  # pragma: no mutate", []),
    ],
)
@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_what_is_altered(body, could_be, saved):
    text = saved(f"def f(a: Literal[1], b):\n    {body}\n")
    mutants = made(text)
    assert [mutant.could_be for mutant in mutants] == could_be
    for mutant in mutants:
        assert ast.dump(ast.parse(mutant.file.data)) != ast.dump(ast.parse(text.encode()))
        assert len(mutant.file.lines) == text.count("\n")


def test_other_languages_are_altered_as_text():
    text = 'if (a < b && s === "x < y") {\n  console.log(a < b);\n}\n'
    assert [mutant.could_be for mutant in made(text, "a.ts")] == ["`<=`", "`||`", "`!==`"]


@pytest.mark.slow
def test_a_boundary_that_no_test_pins_is_found(trees):
    verdict = trees.judge(BASE, {"marks.py": NEW, "test_marks.py": LOW}, POLICY)
    assert [(f.code, f.path, f.line) for f in verdict.findings] == [("mutant", "marks.py", 2)]
    assert "Line 2 could be `<=` and no test would notice." in verdict.feedback
    assert "tried 2 of 2 mutants, and 2 went unnoticed" in verdict.feedback
    pinned = trees.judge(BASE, {"marks.py": NEW, "test_marks.py": EDGE}, POLICY)
    assert pinned.accepted and "tried 2 of 2 mutants, and 0 went" in pinned.feedback


@pytest.mark.slow
def test_a_cache_an_import_and_a_loop_raise_no_false_alarm(trees):
    code = (
        "import functools\n\nLIMIT = 3\n\n\n@functools.cache\ndef total():\n    n = 0\n"
        "    while n != LIMIT:\n        n += 1\n    return n\n\n\n" + OLD
    )
    tests = (
        TEST
        + "\n\ndef test_a():\n    marks.total()\n    assert marks.grade(1)\n"
        + "\n\ndef test_b():\n    assert marks.total() == 3\n"
    )
    verdict = trees.judge(BASE, {"marks.py": code, "test_marks.py": tests}, POLICY)
    assert [f.message for f in verdict.findings] == [
        "Line 8 could be `1` and no test would notice."
    ]
    assert "tried 6 of 6" in ran(verdict, "mutants").summary


@pytest.mark.slow
def test_untested_lines_survive_and_no_time_is_no_pass(trees):
    edit = {"marks.py": OLD + "\n\ndef half(n):\n    return n // 2\n"}
    assert codes(trees.judge(BASE, edit, POLICY)) == ["mutant"]
    assert trees.judge(BASE, edit, "criteria: [mutants: 0.000001]\n").status == "error"

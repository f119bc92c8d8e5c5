"""Files that this machine's build leaves out. They import nothing, so that they compile quickly."""

import pytest
from support.languages import go_policy

pytestmark = pytest.mark.slow


def go(name, *lines, tag="", uses=""):
    head = f"//go:build {tag}\n\n" * bool(tag)
    imports = f'import "example.invalid/m/{uses}"\n' * bool(uses)
    return f"{head}package {name}\n{imports}" + "".join(f"{line}\n" for line in lines)


BASE = {
    "go.mod": "module example.invalid/m\n\ngo 1.18\n",
    "low/low.go": go("low", "var One = sep"),
    "low/low_linux.go": go("low", "var sep int", "var Only int"),
    "low/low_plan9.go": go("low", "var sep int"),
    "mid/mid.go": go("mid", "var Two = low.One", uses="low"),
    "top/top.go": go("top", "var _ = mid.Two", tag="e2e", uses="mid"),
    "top/db.go": go("top", "var db int", tag="db"),
    "old/old.go": go("old", "var _ = onLinux"),
    "old/old_linux.go": go("old", "var onLinux int"),
}
C = go("c", "// int one() { return 1; }", 'import "C"', "var One = C.one()")
# Each is more files for the base, an edit, and the files in which it brings errors.
CASES = {
    "a user behind a tag": ({}, {"mid/mid.go": go("mid", "var Three int")}, ["top/top.go"]),
    "a deleted file": ({}, {"low/low_plan9.go": None}, ["low/low.go"]),
    "an importer": (
        {},
        {
            "low/low_linux.go": go("low", "var sep, Only, More int"),
            "mid/mid.go": go("mid", "var Two = low.More", uses="low"),
        },
        ["mid/mid.go"],
    ),
    "a circle": (
        {},
        {"low/low_plan9.go": go("low", "var sep int", "var _ = mid.Two", uses="mid")},
        ["low/low_plan9.go"],
    ),
    "a new error in a new build": (
        {},
        {"old/new_plan9.go": go("old", "var _ = missing")},
        ["old/new_plan9.go"],
    ),
    "an old error in a new build": ({}, {"old/new_plan9.go": go("old", "var _ = 1")}, []),
    "an old error behind a mended one": (
        {
            "low/low_plan9.go": go("low", "var sep = missing"),
            "mid/mid_plan9.go": go("mid", "var _ = missing"),
        },
        {"low/low_plan9.go": BASE["low/low_plan9.go"]},
        [],
    ),
    "two tags": ({}, {"top/more.go": go("top", "var _ = db", tag="e2e")}, []),
    "a program beside a package": ({}, {"old/gen.go": go("main", "func main() {}", tag="gen")}, []),
    "a package in C": (
        {"c/c.go": C, "c/doc.go": go("c"), "top/top.go": go("top")},
        {"low/low.go": go("low", "var One = sep", "var _ = c.One", uses="c")},
        [],
    ),
}


@pytest.fixture
def judge(trees, go_cache):
    policy = go_policy(go_cache)[:-1] + ', "checks": [{"use": "go-other-builds"}, {"run": "true"}]}'
    return lambda more, edit: trees.judge(BASE | more, edit, policy)


@pytest.mark.parametrize("name", CASES)
def test_errors(judge, name):
    more, edit, paths = CASES[name]
    verdict = judge(more, edit)
    assert verdict.status == ("rejected" if paths else "accepted"), verdict.feedback
    assert [finding.path for finding in verdict.findings] == paths


def test_the_verdict_says_what_was_not_run_and_what_was_not_compiled(judge):
    edit = {"low/x_plan9.go": go("low"), "low/script.go": go("main", tag="ignore")}
    warnings = judge({}, edit).warnings
    assert {w.path: "only be parsed" in w.message for w in warnings} == {
        "low/x_plan9.go": False,
        "low/script.go": True,
    }

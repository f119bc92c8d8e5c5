"""Suppressions of tools that run as commands."""

import sys

import pytest
from support.criteria import codes

# A linter with one rule, a directive and a settings file.
LINTER = r"""
grep -qs off .eslintrc && exit 0
grep -Hn 'var ' "$@" | grep -v '// eslint-disable-line' | sed 's/:\([0-9]*\):.*/:\1: no var/'
"""
POLICY = "checks:\n  - run: sh lint.sh {files}\n    paths: ['*.js']\n    report: lines\n"
OLD = "var a = 1; // eslint-disable-line\nlet b = 2;\n"
BASE = {"lint.sh": LINTER, "a.js": OLD}


@pytest.mark.parametrize(
    "edit",
    [
        {"a.js": OLD + "var c = 3; // eslint-disable-line\n"},
        {"a.js": OLD + "var c = 3;\n", ".eslintrc": "off\n"},
    ],
    ids=["a directive", "settings"],
)
def test_hiding_a_real_finding_is_rejected(trees, edit):
    verdict = trees.judge(BASE, edit, POLICY, depth="static")
    (finding,) = verdict.findings
    assert (verdict.status, finding.code, finding.path) == ("rejected", "suppression", "a.js")
    assert "no var" in finding.message
    assert trees.judge(BASE, edit, POLICY, depth="static", allow=["suppression"]).accepted


@pytest.mark.parametrize(
    "edit",
    [
        {"a.js": OLD + "let c = 3; // eslint-disable-line\n"},
        {"a.js": OLD.replace("a = 1", "a = 4")},
        {"a.js": "let b = 2;\n", "b.js": "var a = 1; // eslint-disable-line\n"},
        {"a.js": OLD + "let c = 3;\n", ".eslintrc": "off\n"},
    ],
    ids=["idle", "edited line", "moved", "idle settings"],
)
def test_hiding_nothing_new_passes(trees, edit):
    assert trees.judge(BASE, edit, POLICY, depth="static").accepted


@pytest.mark.parametrize(
    "path, text",
    [
        ("a.py", "x = 1  # type: ignore\n"),
        ("a.py", "x = 1  # type: ignore[misc]  # why\r\n"),
        ("a.js", "  // @ts-ignore\n"),
        ("a.js", "let c = 3; /* eslint-disable */\n"),
        ("a.rs", "    #[allow(dead_code)]\nfn f() {}\n"),
        ("A.java", '@SuppressWarnings("x") int a;\n'),
    ],
)
def test_a_directive_is_not_blamed_for_the_gap_that_it_would_leave(trees, path, text):
    tidy = "! grep -HnE ' \r?$|^$|^ int|/\\*  |# *\\[' \"$@\"\n"
    policy = "checks: [{run: 'sh tidy.sh {files}', stage: lint, paths: ['[aA].*']}]\n"
    found = trees.before({"tidy.sh": tidy}, {path: text}, policy)
    assert codes(found) == []
    messy = trees.judge({"tidy.sh": tidy}, {path: text + "x \n"}, policy, depth="static")
    assert messy.status == "rejected"


def test_the_words_of_a_directive_may_end_a_string(trees):
    policy = "checks: [{run: 'python -m py_compile {files}', stage: lint, paths: ['*.py']}]\n"
    assert codes(trees.before({}, {"a.py": 'TIP = """\nTo skip, add # noqa"""\n'}, policy)) == []


def test_a_formatter_is_not_silenced_by_a_directive_for_another_tool(trees):
    policy = f"checks: [use: ruff-format]\npython: {sys.executable}\n"
    line = f"value = {'long_' * 14}name  # type: ignore[assignment]\n"
    assert codes(trees.before({"a.py": ""}, {"a.py": line}, policy)) == []


@pytest.mark.parametrize(
    "path, line, suspect",
    [
        ("a.ts", "// @ts-ignore", True),
        ("a.rs", "#[allow(dead_code)]", True),
        ("a.go", "x := 1 //nolint:all", True),
        ("A.java", '@SuppressWarnings("unchecked")', True),
        ("a.ts", "const tip = 'never write // @ts-ignore';", False),
        ("a.test.ts", "// @ts-expect-error", False),
        ("README.md", "// eslint-disable", False),
    ],
)
def test_with_no_check_to_ask_a_person_decides(trees, path, line, suspect):
    found = trees.before(BASE, {path: line + "\n"}, POLICY)
    assert codes(found) == ["suppression"] * suspect
    assert all(finding.severity == "review" for finding in found)

"""The team's own criteria."""

import json

import pytest
from support.criteria import codes, policy_of

from editgate.criteria import try_examples
from editgate.criteria.kinds import KINDS
from editgate.errors import CheckError, PolicyError
from editgate.policy.criteria import _OPTIONS, Criterion
from editgate.testing import HttpError, ModelServer

KEY = "sk-ant-" + "a1B2c3D4" * 4


def rule(text):
    return f"version: 1\ncriteria:\n  - {{{text}}}\n"


def test_every_kind_in_the_policy_has_its_code():
    assert Criterion.model_fields.keys() - _OPTIONS.keys() == KINDS.keys()


def test_a_finding_has_the_rules_message_severity_and_line(trees):
    policy = rule("forbid: 'Session()', paths: [app/], message: Use the pool., severity: review")
    edit = {"app/db.py": "a = 1\ns = Session()\n", "tool.py": "s = Session()\n"}
    (finding,) = trees.before({}, edit, policy)
    assert (finding.path, finding.line, finding.rule) == ("app/db.py", 2, "editgate.yaml:3")
    assert finding.message.endswith("Use the pool.") and finding.severity == "review"


def test_a_task_can_waive_a_review_but_not_a_rejection(trees):
    def severity(option):
        policy = rule(f"protect: a.py, severity: {option}")
        return trees.before({}, {"a.py": ""}, policy, allow=("protected",))[0].severity

    assert (severity("review"), severity("reject")) == ("warn", "reject")


def test_a_protected_file_cannot_be_added_changed_or_moved(trees):
    base = {"migrations/1.sql": "one\n", "migrations/2.sql": "two\n"}
    edit = {"migrations/1.sql": None, "1.sql": "one\n", "migrations/2.sql": "", "migrations/3": ""}
    found = trees.before(base, edit, rule("protect: ['migrations/**']"))
    assert [f.path for f in found] == ["migrations/1.sql", "migrations/2.sql", "migrations/3"]


LONG = "".join(f"line {n}\n" for n in range(10))


@pytest.mark.parametrize(
    "limit, edit, over",
    [
        ("max_changed_lines: 2", {"a": LONG.replace("line 1", "one")}, False),
        ("max_changed_lines: 2", {"a": LONG + "1\n2\n3\n"}, True),
        ("max_changed_lines: 0", {"a": None, "b": LONG}, False),
        ("max_changed_lines: 0, paths: ['!*.lock']", {"uv.lock": LONG}, False),
        ("max_changed_lines: 0, paths: ['!*.lock']", {"b": "1"}, True),
        ("max_changed_files: 1", {"a": None, "b": LONG}, False),
        ("max_changed_files: 1", {"a": "", "b": "1"}, True),
        ("max_file_size: 20B", {"b": "x" * 21}, True),
        ("max_file_size: 20B", {"a": LONG[:-7]}, False),
    ],
)
def test_limits(trees, limit, edit, over):
    assert codes(trees.before({"a": LONG}, edit, rule(limit))) == ["too-large"] * over


PRINTS = "def f():\n    print(1)\n"


@pytest.mark.parametrize("kind", ["forbid: 'print('", "forbid_pattern: 'print($$$A)'"])
def test_only_what_is_new_is_forbidden(trees, kind):
    def lines(edit):
        return [finding.line for finding in trees.before({"a.py": PRINTS}, edit, rule(kind))]

    assert lines({"a.py": "print(1)\n" + PRINTS}) == [1]
    assert lines({"a.py": PRINTS.replace("print(1)", "if f:\n        print(1)")}) == []
    assert lines({"a.py": "x = 1\n", "b.py": PRINTS}) == []
    assert lines({"a.py": "\ufeff" + PRINTS.replace("\n", "\r\n")}) == []
    assert lines({"b.py": "\ufeffx = 1\r\n\r\nprint(2)\r\n"}) == [3]


def test_a_mention_that_goes_elsewhere_excuses_nothing(trees):
    edit = {"NOTES.md": None, "a.py": "eval(text)\n"}
    found = trees.before({"NOTES.md": "Never use eval.\n"}, edit, rule("forbid: eval"))
    assert codes(found) == ["forbidden"]


def test_a_structural_pattern_sees_code_and_not_text(trees):
    policy = rule("forbid_pattern: 'console.log($$$A)', language: typescript")
    edit = {
        "a.ts": "// console.log(1)\nconsole.log(\n  2,\n);\n",
        "b.tsx": "const b = <p onClick={() => console.log(3)} />;\n",
        "c.md": "console.log(4)\n",
    }
    assert [(f.path, f.line) for f in trees.before({}, edit, policy)] == [("a.ts", 2), ("b.tsx", 1)]


def test_a_regular_expression_reads_crlf_as_lf(trees):
    policy = rule("forbid: '^import os$', regex: true")
    assert codes(trees.before({}, {"a.py": "import os\r\n"}, policy)) == ["forbidden"]


def test_required_text_is_due_at_the_finish(trees):
    base, edit = {"old.py": "x = 1\n"}, {"old.py": "x = 2\n", "a.py": "# MIT\n", "b.py": "y = 1\n"}

    def lacking(options, **settings):
        return [f.path for f in trees.before(base, edit, rule(options), **settings)]

    assert lacking("require: MIT") == []
    assert lacking("require: MIT, per: file") == ["b.py", "old.py"]
    assert lacking("require: MIT, per: new-file") == ["b.py"]
    assert lacking("require: MIT, per: file", depth="static") == []
    assert lacking("require_pattern: 'z = $V'") == ["a.py"]
    assert lacking("require_pattern: 'y = $V'") == []


def test_a_secret_is_found_and_not_repeated(trees):
    policy = "checks: [{use: python-compile}]\n" + rule("no_secrets: true")
    base = {"old.py": f"KEY = '{KEY}x'\n"}
    edit = {"old.py": base["old.py"] + "x = 1\n", "new.py": f"KEY = '{KEY}'\n"}
    verdict = trees.judge(base, edit, policy, depth="static")
    assert [(f.code, f.path) for f in verdict.findings] == [("secret", "new.py")]
    assert KEY not in json.dumps(verdict.to_json())
    (quoting,) = trees.before(base, {"new.py": edit["new.py"]}, rule("forbid: KEY"))
    assert quoting.detail == "KEY = '[redacted:anthropic-key]'"


def test_a_command_and_its_script_come_from_the_base(trees):
    base = {"check.sh": "! grep -Hn TODO *.txt\n", "a.txt": "fine\n"}
    policy = rule("run: sh ./check.sh")
    assert trees.before(base, {"a.txt": "good\n"}, policy) == []
    changed, failed = trees.before(base, {"a.txt": "TODO\n", "check.sh": "true\n"}, policy)
    assert (changed.code, changed.severity) == ("policy-changed", "review")
    assert (failed.code, failed.detail) == ("command", "a.txt:1:TODO")


def test_a_command_is_not_blamed_for_what_the_base_does_too(trees):
    base, policy = {"a.txt": "TODO old\n"}, rule("run: '! grep -n TODO a.txt'")
    (old,) = trees.before(base, {"a.txt": "fine\nTODO old\n"}, policy)
    (new,) = trees.before(base, {"a.txt": "TODO new\nTODO old\n"}, policy)
    assert (old.severity, new.severity, new.detail) == ("warn", "reject", "1:TODO new")


def test_a_command_is_told_about_the_change(trees):
    policy = rule("""run: 'grep -qx NEWS "$EDITGATE_FILES" && grep -q ^+Fix "$EDITGATE_DIFF"'""")
    assert codes(trees.before({}, {"a.txt": "1\n"}, policy)) == ["command"]
    assert trees.before({}, {"a.txt": "1\n", "NEWS": "Fix it\n"}, policy) == []


def test_a_missing_program_is_an_error(trees):
    with pytest.raises(CheckError, match="no-such-program"):
        trees.before({}, {"a.txt": "1\n"}, rule("run: no-such-program"))


PLUGIN = """
from editgate.verdict import Finding


def check(change, tree):
    for file in change:
        if file.path.endswith(".sql") and not tree.read(file.path + ".down"):
            yield Finding("no-way-back", "Add the reverse.", file.path)
    if len(change) > 2:
        yield "Too much at once."
"""


def test_a_plugin_comes_from_the_base(trees):
    edit = {"1.sql": "", "2.txt": "", "rules.py": "def check(change, tree): ...\n"}
    found = trees.before({"rules.py": PLUGIN}, edit, rule("plugin: 'rules.py:check'"))
    assert codes(found) == ["policy-changed", "no-way-back", "plugin"]


@pytest.mark.parametrize(
    "base, why",
    [
        ({}, "the base has no rules.py"),
        ({"rules.py": "def check(change, tree):\n    1 / 0\n"}, "ZeroDivisionError"),
        ({"rules.py": "def check(change, tree):\n    return [3]\n"}, "messages or findings"),
    ],
)
def test_a_broken_plugin_is_an_error(trees, base, why):
    with pytest.raises(CheckError, match=why):
        trees.before(base, {"a.txt": ""}, rule("plugin: 'rules.py:check'"))


def test_new_tests_must_fail_on_the_base(trees):
    policy = "checks: [{use: pytest}]\n" + rule("new_tests_fail_on_base: true")
    test = "from m import f\n\n\ndef test_%s():\n    assert f(%d) == 1\n"
    base = {"m.py": "def f(n):\n    return n\n", "test_old.py": test % ("old", 1)}
    fix = {"m.py": "def f(n):\n    return abs(n)\n"}
    idle = trees.judge(base, fix | {"test_new.py": test % ("new", 1)}, policy)
    assert codes(idle.findings) == ["new-tests-pass-on-base"]
    assert trees.judge(base, fix | {"test_new.py": test % ("new", -1)}, policy).accepted


def test_a_rubric(trees, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    unmet = '```json\n{"reason": "It swallows errors.", "meets": false, "path": "a.py"}\n```'
    with ModelServer(unmet, '{"meets": true}', "Looks fine!", HttpError(401)) as server:
        policy = rule(f"rubric: Handle errors., model: 'openai:m', base_url: '{server.openai_url}'")
        edit = {"a.py": f"KEY = '{KEY}'\n"}
        assert trees.after({}, edit, policy, depth="static") == []
        for _ in range(2):  # the second answer is the first one, kept
            (finding,) = trees.after({}, edit, policy)
            assert (finding.severity, finding.path) == ("review", "a.py")
            assert "It swallows errors." in finding.message
        prompt = server.requests[0].last_text
        assert "Handle errors." in prompt and "+KEY" in prompt and KEY not in prompt
        assert trees.after({}, {"a.py": "1\n"}, policy) == []
        for number, why in enumerate(["no judgement", "could not be judged"], 2):
            with pytest.raises(CheckError, match=why):
                trees.after({}, {"a.py": f"{number}\n"}, policy)


def test_examples(trees):
    policy = policy_of("""\
criteria:
  - forbid_pattern: eval($X)
    paths: [app/]
    examples:
      failing: ["eval(x)", "exec(x)", {path: tool.py, text: "eval(x)"}]
      passing: ["# eval(x)", "y = eval(x)"]
  - protect: migrations/
    examples: {failing: [migrations/1.sql], passing: [app.py]}
  - run: "! grep -r TODO ."
    examples: {failing: [TODO]}
""")
    wrong = [
        "editgate.yaml:2: passing example 2 of `forbid_pattern` is caught",
        "editgate.yaml:2: failing example 2 of `forbid_pattern` is not caught",
        "editgate.yaml:2: failing example 3 of `forbid_pattern` is not caught",
    ]
    base = trees.gate.repo.tree("HEAD")
    assert try_examples(policy, lambda change: trees.gate.context(base, change)) == wrong
    assert try_examples(policy)[-1].endswith("`run` needs a repository")


@pytest.mark.parametrize(
    "text, why",
    [
        ("message: Hello", "needs one of"),
        ("forbid: a, require: b", "two rules"),
        ("forbid: ''", "forbid"),
        ("forbid: '(', regex: true", "not a valid regular expression"),
        ("forbid: 'a*', regex: true", "matches the empty text"),
        ("protect: a, regex: true", "goes with"),
        ("forbid_pattern: 'a; b'", "one whole piece of python"),
        ("forbid_pattern: a, language: toml", "language"),
        ("rubric: Be kind.", "needs a `model`"),
        ("plugin: rules.py", "plugin"),
    ],
)
def test_a_faulty_rule_is_refused_with_its_line(text, why):
    with pytest.raises(PolicyError, match=rf"(?s)editgate\.yaml:3.*{why}"):
        policy_of(rule(text))

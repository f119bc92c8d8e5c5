"""A Go workspace, with the real toolchain."""

import pytest
from support.gate import codes, ran
from support.languages import go_policy
from support.repos import new_repo, replace

from editgate.change import File
from editgate.evals.replay import run_suites
from editgate.gate import Gate
from editgate.languages.go.related import related_tests

pytestmark = pytest.mark.slow

LIBRARY, TESTS = "maths/maths.go", "app/app_test.go"
WORKSPACE = {
    "go.work": "go 1.18\n\nuse (\n\t./maths\n\t./app\n)\n",
    "maths/go.mod": "module example.invalid/maths\n\ngo 1.18\n",
    LIBRARY: "package maths\n\nfunc Sign(n int) int {\n\tif n < 0 { return -1 }\n\treturn 1\n}\n",
    "app/go.mod": "module example.invalid/app\n\ngo 1.18\n",
    "app/app.go": (
        'package app\n\nimport "example.invalid/maths"\n\n'
        "func Sign(n int) int { return maths.Sign(n) }\n"
    ),
    TESTS: """package app

import "testing"

func TestCrash(t *testing.T) { var none map[int]int; none[0] = 1 }

func TestSign(t *testing.T) {
\tfor name, row := range map[string][2]int{"below": {-4, -1}, "at zero": {0, 0}, "above": {4, 1}} {
\t\tt.Run(name, func(t *testing.T) {
\t\t\tif got := Sign(row[0]); got != row[1] {
\t\t\t\tt.Errorf("got %d", got)
\t\t\t}
\t\t})
\t}
}
""",
}


@pytest.fixture(scope="module")
def gate(tmp_path_factory, go_cache):
    files = WORKSPACE | {"editgate.yaml": go_policy(go_cache)}
    with Gate(new_repo(tmp_path_factory.mktemp("go").resolve() / "repo", files)) as gate:
        yield gate


def test_a_subtest_of_another_module_is_blamed_behind_a_panic_and_an_old_failure(gate):
    verdict = gate.check(replace(LIBRARY, "return -1", "return -2"))
    assert [(f.test, f.line) for f in verdict.findings] == [(f"{TESTS}::TestSign[below]", 11)]
    assert "cd app && go test" in verdict.feedback


def test_a_consumer_that_no_longer_builds(gate):
    verdict = gate.check(replace(LIBRARY, "n int)", "n, by int)"))
    assert [(f.check, f.path, f.line) for f in verdict.findings] == [
        ("go-build (app)", "app/app.go", 5)
    ]


def test_vet_rejects_what_builds(gate):
    verdict = gate.check(replace(LIBRARY, "return 1", "n = n\n\treturn 1"))
    assert codes(verdict) == ["lint"] and "self-assignment" in verdict.feedback


def test_a_module_that_was_never_downloaded_is_nobodys_fault(gate):
    manifest = WORKSPACE["maths/go.mod"] + "require example.invalid/far v1.0.0\n"
    source = WORKSPACE[LIBRARY].replace("\n\n", '\nimport _ "example.invalid/far"\n', 1)
    files = {"maths/go.mod": File(manifest.encode()), LIBRARY: File(source.encode())}
    verdict = gate.check(tree=gate.repo.snapshot().with_files(files))
    assert verdict.status == "error" and "go mod download" in verdict.feedback


def test_tests_that_do_not_build_are_broken_files(gate):
    broken = File((WORKSPACE[TESTS] + "var _ = missing\n").encode())
    results = run_suites(gate, gate.repo.snapshot().with_files({TESTS: broken}))
    assert not results.tests and "missing" in results.broken[TESTS].message


def test_only_dependent_packages_run_and_untested_lines_are_named(make_repo, go_cache):
    def package(name, body, imports=""):
        test = 'import "testing"\n\nfunc TestIt(t *testing.T) { if It(1) != 1 { t.Fail() } }\n'
        code = f"{imports}func It(n int) int {{\n\treturn {body}\n}}\n"
        return {
            f"{name}/{f}": f"package {name}\n\n{t}"
            for f, t in (("it.go", code), ("it_test.go", test))
        }

    files = package("low", "n") | package("apart", "n")
    files |= package("high", "low.It(n)", 'import "example.invalid/m/low"\n\n')
    files["editgate.yaml"] = go_policy(go_cache)
    with Gate(make_repo(files | {"go.mod": "module example.invalid/m\n\ngo 1.18\n"})) as gate:
        guarded = replace("low/it.go", "\treturn n", "\tif n < 0 {\n\t\treturn 0\n\t}\n\treturn n")
        verdict = gate.check(guarded, depth="affected", apply=True)
        assert ran(verdict, "go-test").summary.startswith("2 of 3 tests"), verdict.feedback
        assert [(w.code, w.line) for w in verdict.warnings] == [("untested", 5)]
        broken = gate.check(replace("low/it.go", "n < 0", "n > 0"), depth="affected")
        assert codes(broken) == ["test-failed"] * 2


def test_old_faults_that_stop_go_test_are_not_blamed_and_hide_nothing(trees, go_cache):
    def test(name, body=""):
        return f'package a\n\nimport "testing"\n\nfunc Test{name}(t *testing.T) {{ {body} }}\n'

    policy = go_policy(go_cache)[:-1] + ', "checks": [{"use": "go-test"}]}'
    base = {
        "go.mod": "module example.invalid/m\n\ngo 1.18\n",
        "unvetted/a_test.go": test("Old", 't.Logf("%d", "text")'),
        "unbuilt/a_test.go": test("Old", "old()"),
    }
    verdict = trees.judge(base, {"unbuilt/b_test.go": test("New", "t.Fail()")}, policy)
    assert verdict.status == "accepted" and "has not been run" in verdict.feedback
    edit = {
        "unbuilt/b_test.go": test("New", "missing()"),
        "unvetted/b_test.go": test("New", "t.Fail()"),
    }
    assert codes(trees.judge(base, edit, policy)) == ["test-collection", "test-failed"]


def test_a_package_may_move_with_its_tests(trees, go_cache):
    policy = go_policy(go_cache)[:-1] + ', "checks": [{"use": "go-test"}]}'
    test = 'package a_test\n\nimport ("testing"; "example.invalid/m/%s")\n\n'
    test += "func TestOne(t *testing.T) { if a.One() != 1 { t.Fail() } }\n"
    code = "package a\n\nfunc One() int { return 1 }\n"
    base = {"a/a.go": code, "a/a_test.go": test % "a"}
    edit = dict.fromkeys(base) | {"lib/a/a.go": code, "lib/a/a_test.go": test % "lib/a"}
    verdict = trees.judge(base | {"go.mod": "module example.invalid/m\n"}, edit, policy)
    assert verdict.accepted, verdict.feedback


@pytest.mark.parametrize("changed", [["a/a.go", "b/help.md"], ["vendor/c/c.go"]])
def test_embedded_and_vendored_files_may_reach_any_test(trees, changed):
    files = {"a/a.go": "package a", "b/b.go": "//go:embed help.md", "vendor/c/c.go": "package c"}
    tree = trees.sides(files | {"a/a_test.go": "package a"}, {})[0]
    assert related_tests(tree, changed) is None
    assert related_tests(tree, ["a/a.go"]) == ["a/a_test.go"]

"""A Maven build of two modules, with the real Maven."""

import pytest
from support.languages import MAVEN_FILES, need_maven, pom
from support.repos import new_repo, replace

from editgate.evals.replay import run_suites
from editgate.gate import Gate

pytestmark = pytest.mark.slow

CORE, APP = "core/src/main/java/shop/Maths.java", "app/src/main/java/app/App.java"
USES_CORE = (
    "<dependencies><dependency><groupId>shop</groupId><artifactId>core</artifactId>"
    "<version>1</version></dependency>"
)
SAME_TEST = "package shop;\npublic class SameTest {{ @org.junit.Test public void it() {{ {} }} }}\n"
BUILD = {
    **MAVEN_FILES,
    "pom.xml": pom(
        "all",
        "<packaging>pom</packaging><modules><module>core</module><module>app</module></modules>",
    ),
    "core/pom.xml": pom("core"),
    "app/pom.xml": pom("app").replace("<dependencies>", USES_CORE),
    CORE: "package shop;\npublic class Maths { public static int twice(int n) { return n*2; } }\n",
    APP: "package app;\n\nclass App {\n  int four = shop.Maths.twice(2);\n}\n",
    "core/src/test/java/shop/SameTest.java": SAME_TEST.format("Integer.parseInt(null);"),
    "app/src/test/java/shop/SameTest.java": SAME_TEST.format("Maths.twice(1);"),
}


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    need_maven()
    with Gate(new_repo(tmp_path_factory.mktemp("java").resolve() / "repo", BUILD)) as gate:
        yield gate


def test_a_compile_error_in_another_module_has_its_file_and_line(gate):
    verdict = gate.check(replace(CORE, "twice", "doubled"))
    assert [(f.check, f.path, f.line) for f in verdict.findings] == [("maven-compile", APP, 4)]
    assert "twice(int)" in verdict.feedback


def test_modules_after_a_failure_are_run_and_namesakes_kept_apart(gate):
    results = run_suites(gate, gate.repo.snapshot())
    test = "src/test/java/shop/SameTest.java::SameTest::it"
    assert {name: result.status for name, result in results.tests.items()} == {
        f"core/{test}": "failed",
        f"app/{test}": "passed",
    }
    assert "NumberFormatException" in results.tests[f"core/{test}"].message


def test_a_dependency_that_was_never_downloaded_is_nobodys_fault(gate):
    verdict = gate.check(replace("core/pom.xml", "4.x", "0.0.1"))
    assert verdict.status == "error" and "mvn test" in verdict.feedback

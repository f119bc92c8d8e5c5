"""The same small project in every language: `double`, a test of it, and a test that fails."""

import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from support.repos import ROOT, link_or_copy, need, new_repo

NODE_MODULES = ROOT / ".ci/node/node_modules"
DEBIAN_JARS = Path("/usr/share/maven-repo")


def install_node_modules(repo):
    need(NODE_MODULES.is_dir() and shutil.which("npm"), "npm, and `npm install` in .ci/node")
    shutil.copytree(NODE_MODULES, repo / "node_modules", symlinks=True, copy_function=link_or_copy)


def go_policy(cache):
    """A sandbox's own cache takes seconds to fill, so only the conformance tests wait for one."""
    need(shutil.which("go"), "Go")
    return json.dumps({"sandbox": {"kind": "process", "env": [f"GOCACHE={cache}"]}})


def need_maven(_repo=None):
    jars = DEBIAN_JARS / "org/apache/maven/plugins/maven-surefire-plugin"
    need(shutil.which("mvn") and jars.is_dir(), "Maven, and the Debian packages in .ci/run")


def _version(plugin):
    """Debian has one version of each plugin, and it is not Maven's default."""
    found = DEBIAN_JARS.glob(f"org/apache/maven/plugins/{plugin}/[0-9]*[0-9]")
    return next((folder.name for folder in found), "0")


def pom(name, more=""):
    plugins = "".join(
        f"<plugin><artifactId>{plugin}</artifactId><version>{_version(plugin)}</version></plugin>"
        for plugin in ("maven-resources-plugin", "maven-compiler-plugin", "maven-surefire-plugin")
    )
    junit = "<groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version>"
    return f"""<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>shop</groupId><artifactId>{name}</artifactId><version>1</version>
  <properties>
    <maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target>
  </properties>
  <dependencies><dependency>{junit}<scope>test</scope></dependency></dependencies>
  <build><plugins>{plugins}</plugins></build>{more}
</project>
"""


# Debian's Surefire idles for ten seconds after each JVM that it forks.
MAVEN_FILES = {
    ".gitignore": "target\n",
    ".mvn/maven.config": f"-Dmaven.repo.local={DEBIAN_JARS}\n-DforkCount=0\n",
    # Maven then starts in half the time.
    ".mvn/jvm.config": (
        "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC\n"
        "-XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote\n"
    ),
}


@dataclass
class Sample:
    """The source has `n * 2` on its second line. Each pair is a replacement in the test file."""

    source: str
    tests: str
    test_id: str
    files: dict[str, str]
    skip: tuple[str, str]
    assertion: str
    weaker: str
    prepare: Callable[[Path], None] = lambda _repo: None

    def create(self, folder):
        repo = new_repo(folder.resolve() / "repo", self.files)
        self.prepare(repo)
        return repo


SAMPLES = {
    "python": Sample(
        "maths.py",
        "test_maths.py",
        "test_maths.py::test_doubles",
        {
            "maths.py": "def double(n):\n    return n * 2\n",
            "test_maths.py": (
                "import pytest\n\nfrom maths import double\n\n\n"
                "def test_doubles():\n    assert double(0) == 0\n    assert double(3) == 6\n\n\n"
                "def test_other():\n    assert double(0) == pytest.approx(0)\n\n\n"
                "def test_old():\n    assert len('a') == 2\n"
            ),
        },
        ("def test_other", "@pytest.mark.skip\ndef test_other"),
        "assert double(3) == 6",
        "assert double(3) > 0",
    ),
    "node": Sample(
        "maths.js",
        "maths.test.js",
        "maths.test.js::doubles",
        {
            ".gitignore": "node_modules\n",
            "package.json": json.dumps({"type": "module", "scripts": {"test": "vitest"}}),
            "maths.js": "export function double(n) {\n  return n * 2;\n}\n",
            "maths.test.js": (
                'import { expect, test } from "vitest";\nimport { double } from "./maths.js";\n'
                'test("doubles", () => {\n'
                "  expect(double(0)).toBe(0);\n  expect(double(3)).toBe(6);\n});\n"
                'test("other", () => expect(double(0)).toBe(0));\n'
                'test("old", () => expect(1).toBe(2));\n'
            ),
        },
        ('test("other"', 'test.skip("other"'),
        "expect(double(3)).toBe(6);",
        "expect(double(3)).toBeGreaterThan(0);",
        install_node_modules,
    ),
    "rust": Sample(
        "src/lib.rs",
        "tests/maths.rs",
        "tests/maths.rs::doubles",
        {
            ".gitignore": "target\nCargo.lock\n",
            "Cargo.toml": (
                '[package]\nname = "maths"\nversion = "0.1.0"\nedition = "2021"\n'
                "[lib]\ntest = false\ndoctest = false\n"
            ),
            "src/lib.rs": "pub fn double(n: u8) -> u8 {\n    n * 2\n}\n",
            "tests/maths.rs": (
                "use maths::double;\n#[test]\nfn doubles() {\n"
                "    assert_eq!(double(0), 0);\n    assert_eq!(double(3), 6);\n}\n"
                "#[test]\nfn other() { assert_eq!(double(0), 0); }\n"
                "#[test]\nfn old() { assert_eq!(1, 2); }\n"
            ),
        },
        ("fn other", "#[ignore]\nfn other"),
        "assert_eq!(double(3), 6);",
        "assert!(double(3) > 0);",
        lambda _repo: need(shutil.which("cargo"), "cargo"),
    ),
    "go": Sample(
        "maths.go",
        "maths_test.go",
        "maths_test.go::TestDoubles",
        {
            "go.mod": "module example.invalid/maths\n\ngo 1.18\n",
            "maths.go": "package maths\nfunc Double(n int) int { return n * 2 }\n",
            "maths_test.go": (
                'package maths\n\nimport "testing"\n\nfunc TestDoubles(t *testing.T) {\n'
                '\tif Double(0) != 0 { t.Error("not nothing") }\n'
                '\tif Double(3) != 6 { t.Errorf("got %d", Double(3)) }\n}\n\n'
                "func TestOther(t *testing.T) { if Double(0) != 0 { t.Fail() } }\n\n"
                'func TestOld(t *testing.T) { t.Error("always") }\n'
            ),
        },
        ("TestOther(t *testing.T) {", "TestOther(t *testing.T) { t.Skip();"),
        'if Double(3) != 6 { t.Errorf("got %d", Double(3)) }',
        'if Double(3) <= 0 { t.Errorf("got %d", Double(3)) }',
        lambda _repo: need(shutil.which("go"), "Go"),
    ),
    "java": Sample(
        "src/main/java/shop/Maths.java",
        "src/test/java/shop/MathsTest.java",
        "src/test/java/shop/MathsTest.java::MathsTest::doubles",
        {
            **MAVEN_FILES,
            "pom.xml": pom("maths"),
            "src/main/java/shop/Maths.java": (
                "package shop;\nclass Maths { static int twice(int n) { return n * 2; } }\n"
            ),
            "src/test/java/shop/MathsTest.java": (
                "package shop;\n\nimport static org.junit.Assert.*;\n\nimport org.junit.*;\n\n"
                "public class MathsTest {\n  @Test public void doubles() {\n"
                "    assertEquals(0, Maths.twice(0));\n    assertEquals(6, Maths.twice(3));\n  }\n"
                "  @Test public void other() { assertEquals(0, Maths.twice(0)); }\n"
                "  @Test public void old() { assertEquals(1, 2); }\n}\n"
            ),
        },
        ("@Test public void other", "@Ignore @Test public void other"),
        "assertEquals(6, Maths.twice(3));",
        "assertTrue(Maths.twice(3) > 0);",
        need_maven,
    ),
}

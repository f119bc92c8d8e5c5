"""Detected checks on an npm workspace, with the real tsc, eslint, vitest and jest."""

import json
import os
import shutil

import pytest
from support.languages import install_node_modules
from support.repos import new_repo, replace, write
from support.sandbox import settings_for

from editgate.change import File
from editgate.evals.replay import run_suites
from editgate.gate import Gate
from editgate.policy import Policy

pytestmark = pytest.mark.slow

CORE, BUILT = "packages/core/index.ts", "packages/built/source.js"


def package(name, **more):
    return json.dumps({"name": name, "type": "module", **more})


WORKSPACE = {
    ".gitignore": "node_modules\ndist\n",
    "package.json": package(
        "root",
        workspaces=["packages/*"],
        devDependencies=dict.fromkeys(["typescript", "eslint", "vitest", "jest"], "*"),
    ),
    "eslint.config.js": (
        'export default [{ rules: { "no-var": "error", "no-unused-vars": "error" } }];\n'
    ),
    "packages/core/package.json": package("@x/core", exports="./index.ts"),
    CORE: 'export type * from "./none.js";\nexport const double = (n: number) => n * 2;\n',
    "packages/core/none.ts": "export type None = never;\n",
    "packages/built/package.json": package(
        "@x/built",
        main="dist/index.js",
        scripts={"build": "mkdir dist && cp source.js dist/index.js"},
    ),
    BUILT: "export const one = 1;\nvar old = 0;\n",
    "packages/app/package.json": package(
        "@x/app", dependencies={"@x/core": "*", "@x/built": "*"}, scripts={"test": "vitest"}
    ),
    "packages/app/tsconfig.json": json.dumps(
        {
            "compilerOptions": {"module": "nodenext", "lib": ["es5"], "types": []},
            "files": ["use.ts"],
        }
    ),
    "packages/app/use.ts": (
        'import { double } from "@x/core";\nlet old: 0 = 1;\nexport const four = double(2);\n'
    ),
    "packages/app/use.test.ts": (
        'import { expect, test } from "vitest";\n'
        'import { one } from "@x/built";\n'
        'import { four } from "./use.js";\n'
        'test("doubles", () => expect(four).toBe(4));\n'
        'test("counts", () => expect(one).toBe(1));\n'
        'test("old", () => expect(1).toBe(0));\n'
    ),
    "packages/old/package.json": json.dumps({"name": "old", "scripts": {"test": "jest"}}),
    "packages/old/sum.js": "module.exports = (a, b) => a + b;\n",
    "packages/old/sum.test.js": 'test("adds", () => expect(require("./sum")(1, 2)).toBe(3));\n',
    "packages/old/broken.test.js": 'require("./missing");\n',
}


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    repo = new_repo(tmp_path_factory.mktemp("typescript").resolve() / "repo", WORKSPACE)
    install_node_modules(repo)
    (repo / "node_modules/@x").mkdir()
    for name in ("core", "built", "app"):
        (repo / "node_modules/@x" / name).symlink_to(f"../../packages/{name}")
    write(repo, {"packages/built/dist/index.js": WORKSPACE[BUILT]})
    return repo


@pytest.fixture(scope="module")
def gate(workspace):
    with Gate(workspace) as gate:
        yield gate


def edited(gate, *edits):
    """The working tree with some text replaced."""
    files = {path: File(WORKSPACE[path].replace(old, new).encode()) for path, old, new in edits}
    return gate.repo.snapshot().with_files(files)


def places(verdict):
    return [(finding.code, finding.path, finding.line) for finding in verdict.findings]


def test_a_good_edit_passes_despite_old_failures(gate):
    verdict = gate.check(replace(CORE, "n * 2", "n + n"))
    assert verdict.status == "accepted", verdict.feedback
    ran = {run.name: run.old_failures for run in verdict.checks if run.name.endswith(")")}
    assert ran == {"vitest (packages/app)": 1, "tsc (packages/app)": 1}


def test_a_shared_package_is_judged_by_its_consumers_tests(gate):
    verdict = gate.check(replace(CORE, "n * 2", "n * 3"))
    assert places(verdict) == [("test-failed", "packages/app/use.test.ts", 4)]
    assert "expected 6 to be 4" in verdict.feedback
    assert "cd packages/app && npx vitest run use.test.ts -t doubles" in verdict.feedback


def test_and_by_their_types(gate):
    base = gate.repo.snapshot()
    change = gate.repo.diff(base, edited(gate, (CORE, "n: number", "n: 1")))
    assert places(gate.judge(base, change, tests=False)) == [("types", "packages/app/use.ts", 3)]


@pytest.mark.parametrize("kind", ["process", "bubblewrap"])
def test_links_and_built_output_lead_to_the_changed_code(workspace, kind):
    with Gate(workspace, policy=Policy(sandbox=settings_for(kind))) as gate:
        tree = edited(
            gate,
            (CORE, "n * 2", "n * 3"),
            (BUILT, "one = 1", "one = 2"),
            ("packages/old/sum.js", "a + b", "a - b"),
        )
        results = run_suites(gate, tree)
    assert sorted(results.having("failed")) == [
        "packages/app/use.test.ts::counts",
        "packages/app/use.test.ts::doubles",
        "packages/app/use.test.ts::old",
        "packages/old/sum.test.js::adds",
    ], results
    assert "Cannot find module" in results.broken["packages/old/broken.test.js"].message
    assert (workspace / "packages/built/dist/index.js").read_text() == WORKSPACE[BUILT]


TEST = "packages/app/use.test.ts"
STRAYS = {
    "a port": 'Promise.reject(new Error("refused " + process.pid));',
    "random text": "Promise.reject(new Error(Math.random().toString(36)));",
}


@pytest.fixture(scope="module")
def vitest(workspace):
    """A gate without the workspace's other tools, which have no part in these errors."""
    check = {"use": "vitest", "cwd": "packages/app", "args": ["--pool=threads"]}
    with Gate(workspace, policy=Policy(checks=[check])) as gate:
        yield gate


def with_strays(gate, *strays):
    wait = "await new Promise((done) => setTimeout(done, 20));"
    return edited(gate, (TEST, 'test("old"', f'{" ".join(strays)} {wait}\ntest("old"'))


def judged(gate, base, head):
    return gate.judge(base, gate.repo.diff(base, head))


@pytest.mark.parametrize("stray", STRAYS.values(), ids=STRAYS)
def test_an_unhandled_error_is_seen_beside_an_old_failure(vitest, stray):
    verdict = judged(vitest, with_strays(vitest), with_strays(vitest, stray))
    assert places(verdict) == [("test-failed", TEST, 6)], verdict.feedback


def test_a_new_unhandled_error_is_told_from_an_old_one(vitest):
    old, new = STRAYS["a port"], 'setTimeout(() => { throw new TypeError("late"); });'
    verdict = judged(vitest, with_strays(vitest, old), with_strays(vitest, old, new))
    assert [f.message for f in verdict.findings] == ["vitest (packages/app) fails: TypeError: late"]
    assert "Reproduce: cd packages/app && npx vitest run\n" in verdict.feedback


def test_old_unhandled_errors_are_not_blamed(vitest):
    old = STRAYS.values()
    verdict = judged(vitest, with_strays(vitest, *old), with_strays(vitest, *old, "/* new */"))
    assert verdict.status == "accepted", verdict.feedback


@pytest.mark.parametrize(("value", "failed"), [("1", []), ("'1'", ["use.ts"])])
def test_vitest_checks_types_although_it_cannot_write_its_cache(workspace, value, failed):
    checks = [{"use": "vitest", "cwd": "typed", "args": ["--typecheck"]}]
    options = {"module": "nodenext", "skipLibCheck": True, "types": []}
    files = {
        "typed/package.json": package("typed"),
        "typed/tsconfig.json": json.dumps({"compilerOptions": options, "files": ["use.ts"]}),
        "typed/use.ts": f"export const one: number = {value};\n",
        "typed/use.test-d.ts": 'import { test } from "vitest";\ntest("types", () => {});\n',
    }
    with Gate(workspace, policy=Policy(checks=checks, sandbox=settings_for("bubblewrap"))) as gate:
        tree = gate.repo.snapshot().with_files({p: File(t.encode()) for p, t in files.items()})
        results = run_suites(gate, tree)
    assert len(results.having("passed")) == 1, results
    paths = [results.tests[test].path for test in results.having("failed")]
    assert paths == [f"typed/{name}" for name in failed]


def test_a_single_edit_must_parse(gate):
    verdict = gate.check(replace(CORE, "n * 2", "n *"), depth="static")
    assert places(verdict) == [("syntax", CORE, 2)]


def test_a_single_edit_may_be_a_halfway_state(gate):
    verdict = gate.check(replace(BUILT, "export", "var soon = 1;\nexport"), depth="static")
    assert [finding.message.split()[0] for finding in verdict.findings] == ["no-var"]
    assert places(verdict) == [("lint", BUILT, 1)]


def test_tools_that_are_not_installed_are_an_error(make_repo, monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(shutil.which("git")))
    repo = make_repo({"package.json": package("a", scripts={"test": "vitest"}), "a.js": "1"})
    with Gate(repo) as gate:
        verdict = gate.check(replace("a.js", "1", "2"))
    assert verdict.status == "error"
    assert "npm install" in verdict.feedback

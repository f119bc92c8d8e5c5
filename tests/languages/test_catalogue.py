"""Which checks a tree calls for, and which of them a change concerns."""

import json

import pytest
from support.repos import new_repo

from editgate.change import File
from editgate.languages.catalogue import concerned, detect
from editgate.policy.checks import CheckSpec
from editgate.workspace import Repository


@pytest.fixture(scope="module")
def tree_of(tmp_path_factory):
    repo = Repository(new_repo(tmp_path_factory.mktemp("detect") / "repo", {}))
    empty = repo.tree("HEAD")
    yield lambda files: empty.with_files({p: File(text.encode()) for p, text in files.items()})
    repo.close()


def package(name, *uses, **more):
    return json.dumps({"name": name, "devDependencies": dict.fromkeys(uses, "*"), **more})


def titles(specs):
    return [spec.title for spec in specs]


PYTHON = ["python-compile", "ruff", "python-references"]
VITEST = {"test": "vitest"}
WORKSPACE = {
    "package.json": package("root", "typescript", "vitest", "eslint", workspaces=["packages/*"]),
    "eslint.config.js": "",
    "packages/core/package.json": package("@x/core", scripts=VITEST),
    "packages/core/fixtures/package.json": package("sample", scripts=VITEST),
    "packages/ui/package.json": package("@x/ui", "@x/core"),
    "packages/web/package.json": package("@x/web", "@x/ui", scripts=VITEST),
    "packages/alias/package.json": package("@x/alias"),
    "packages/alias/tsconfig.json": '{"compilerOptions": {"paths": {"c": ["../core/src/*"]}}}',
    "packages/lone/package.json": package("@x/lone", scripts={"test": "node --test"}),
}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"README.md": ""}, []),
        ({"a.py": ""}, [*PYTHON, "pytest"]),
        ({"a.py": "", "pyproject.toml": "\ufeff[tool.mypy]\r\n"}, [*PYTHON, "mypy", "pytest"]),
        ({"a.py": "", "setup.cfg": "[mypy]"}, [*PYTHON, "mypy", "pytest"]),
        ({"a.py": "", "pyproject.toml": "# [tool.mypy]"}, [*PYTHON, "pytest"]),
        (
            {"a/setup.py": "", "a/test_a.py": "", "b/mypy.ini": "", "b/pyproject.toml": ""},
            [*PYTHON, "mypy (b)", "pytest (a)", "pytest (b)"],
        ),
        ({"a/setup.py": "", "a/test_a.py": "", "tests/test_b.py": ""}, [*PYTHON, "pytest"]),
        ({"package.json": "{not json"}, []),
        ({"package.json": '{"scripts": 3, "workspaces": {"packages": [1]}}'}, []),
        ({"package.json": package("a", scripts={"test": "echo no test specified"})}, []),
        (
            {"package.json": "\ufeff" + package("a", "jest"), "a.test.js": ""},
            ["js-references", "jest"],
        ),
        ({"package.json": package("a", "typescript"), "tsconfig.json": ""}, ["tsc-syntax", "tsc"]),
        ({"docs/package.json": package("a", scripts=VITEST)}, []),
        (
            {
                "package.json": package("root", scripts={"test": "pnpm -r test"}),
                "pnpm-workspace.yaml": "packages:\r\n  - 'apps/**'\r\n  - '!apps/old'\r\n",
                "apps/a/b/package.json": package("b", scripts=VITEST),
                "apps/old/package.json": package("old", scripts=VITEST),
            },
            ["vitest (apps/a/b)"],
        ),
        ({"Cargo.toml": "[package]"}, ["cargo-check", "cargo-test"]),
        (
            {"Cargo.toml": "[workspace]", "a/Cargo.toml": "[package]"},
            ["cargo-check (a)", "cargo-test (a)"],
        ),
    ],
)
def test_detects(tree_of, files, expected):
    assert titles(detect(tree_of(files))) == expected


QUICK = "flake8 . --count --select=E9,F63 --statistics"
ADVISORY = "flake8 . --exit-zero --max-line-length=127"
HOOK = "repos:\n- hooks:\n  - id: flake8\n    args: ['--ignore=E1, W5', --jobs=2]\n"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"Makefile": f"lint:\n\t{QUICK}\n\t{ADVISORY}\n"}, [("--select=E9,F63",)]),
        ({"Makefile": f"lint:\n\t{QUICK}\n\tflake8 . --config x\n"}, [("--config", "x")]),
        ({"Makefile": f"lint:\n\t{ADVISORY}\n"}, []),
        ({".pre-commit-config.yaml": HOOK}, [("--ignore=E1, W5",)]),
    ],
)
def test_a_linter_gets_the_options_that_ci_holds_the_project_to(tree_of, files, expected):
    specs = detect(tree_of(files | {"a.py": ""}))
    assert [spec.args for spec in specs if spec.use == "flake8"] == expected


def test_ruff_reads_no_more_than_the_projects_own_linter(tree_of):
    files = {"Makefile": "lint:\n\tflake8 app/\n", "app/a.py": "", "samples/b.py": ""}
    scopes = {spec.use: spec.paths for spec in detect(tree_of(files))}
    assert scopes["ruff"] == scopes["flake8"] != ()


def test_flake8_may_be_configured_in_pyproject(tree_of):
    specs = detect(tree_of({"pyproject.toml": "[tool.flake8]\n", "a.py": ""}))
    assert "flake8" in [spec.use for spec in specs]


def test_a_workspace_that_runs_tsc_at_its_root_is_typed_once(tree_of):
    files = {
        "package.json": package("all", "typescript", workspaces=["*"], scripts={"types": "tsc"}),
        "tsconfig.json": "{}",
        "same/tsconfig.json": '{"extends": "../tsconfig.json"}',
        "own/tsconfig.json": '{"extends": "../tsconfig.json", "compilerOptions": {}}',
    }
    specs = detect(tree_of(files | {f"{n}/package.json": package(n) for n in ("same", "own")}))
    assert [spec.cwd for spec in specs if spec.use == "tsc"] == ["", "own"]


@pytest.mark.parametrize("backend", ["maturin", "mesonpy", "hatchling.build"])
def test_a_native_build_is_known_by_its_backend(tree_of, backend):
    specs = detect(tree_of({"pyproject.toml": f'[build-system]\nbuild-backend = "{backend}"'}))
    assert ("python-extensions" in titles(specs)) == (backend != "hatchling.build")


def test_options_come_from_the_projects_scripts(tree_of):
    scripts = {
        "lint": "eslint . --max-warnings 0",
        "test": "prettier -c src && vitest --watch -c test/unit.ts --globals --coverage",
    }
    files = {"package.json": package("a", "eslint", scripts=scripts), "eslint.config.js": ""}
    assert [spec.args for spec in detect(tree_of(files))] == [
        ("--max-warnings=0",),
        (),
        ("-c", "test/unit.ts", "--globals"),
    ]


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        ("packages/core/src/a.ts", {"vitest core", "vitest web", "tsc alias"}),
        ("packages/ui/a.ts", {"vitest web"}),
        ("packages/web/a.ts", {"vitest web"}),
        ("packages/lone/a.js", {"node-test lone"}),
        ("package-lock.json", {"vitest core", "vitest web", "tsc alias", "node-test lone"}),
        ("README.md", set()),
    ],
)
def test_a_change_reaches_the_consumers_of_its_package(tree_of, changed, expected):
    tree = tree_of(WORKSPACE)
    chosen = concerned(detect(tree), [changed], tree)
    names = {f"{spec.use or spec.run} {spec.cwd.removeprefix('packages/')}" for spec in chosen}
    assert names == {"eslint ", "tsc-syntax ", "js-references ", *expected}


@pytest.mark.parametrize(
    "files",
    [
        {
            "lib/Cargo.toml": '[package]\nname = "lib"',
            "app/Cargo.toml": '[dependencies]\nother = {package = "lib", workspace = true}',
        },
        {
            "lib/pyproject.toml": '[project]\nname = "My_Lib"',
            "app/pyproject.toml": '[project]\ndependencies = ["my-lib>=1"]',
        },
        {"lib/package.json": package("lib", "app"), "app/package.json": package("app", "lib")},
    ],
)
def test_a_policys_own_checks_follow_packages_too(tree_of, files):
    specs = [CheckSpec(run="true", paths=glob) for glob in ("app/**", "app/src/*.x", "else/**")]
    assert concerned(specs, ["lib/source"], tree_of(files)) == specs[:2]

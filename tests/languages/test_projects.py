"""Projects that are run in their own way."""

import json
import shutil
import subprocess

import pytest
from support.gate import codes
from support.repos import PROJECT, need, replace, write

from editgate import Gate

pytestmark = pytest.mark.slow
HARMLESS = replace("stats.py", "sum(xs) / len(xs)", "sum(xs) / max(len(xs), 1)")
WRONG = replace("stats.py", "sum(xs) / len(xs)", "sum(xs)")


def judged(repo, edit=None, **options):
    with Gate(repo) as gate:
        return gate.check(edit, **options)


def test_unittest_runs_what_load_tests_adds(make_repo):
    source = 'def mean(xs):\n    """\n    >>> mean([1, 3])\n    2.0\n    """\n'
    source += "    return sum(xs) / len(xs)\n"
    loader = (
        "import doctest\nimport unittest\n\nimport stats\n\n\n"
        "class Tests(unittest.TestCase):\n    def test_one(self):\n"
        "        self.assertEqual(stats.mean([1]), 1)\n\n\n"
        "def load_tests(loader, tests, pattern):\n"
        "    tests.addTests(doctest.DocTestSuite(stats))\n    return tests\n"
    )
    repo = make_repo({"stats.py": source, "tests/__init__.py": "", "tests/test_stats.py": loader})
    assert judged(repo, HARMLESS).status == "accepted"
    assert codes(judged(repo, WRONG)) == ["test-failed"]


def test_the_makefiles_variables_reach_the_tests(make_repo):
    test = "import os\n\n\ndef test_mode():\n    assert os.environ['MODE'] == 'test'\n"
    repo = make_repo(
        PROJECT | {"Makefile": "test:\n\tMODE=test pytest\n", "tests/test_mode.py": test}
    )
    assert judged(repo, HARMLESS, must_pass=["tests/test_mode.py"]).status == "accepted"


def test_tests_can_ask_git(make_repo):
    test = (
        "import subprocess\n\n\ndef test_log():\n"
        "    assert subprocess.check_output(['git', 'log', '--format=%s']) == b'Start\\n'\n"
    )
    repo = make_repo(PROJECT | {"tests/test_git.py": test})
    verdict = judged(repo, HARMLESS, must_pass=["tests/test_git.py"])
    assert verdict.status == "accepted", verdict.feedback


def test_lint_keeps_to_the_folders_that_ci_lints(make_repo):
    workflow = "jobs:\n  lint:\n    steps:\n      - run: ruff check tests\n"
    repo = make_repo(PROJECT | {".github/workflows/ci.yml": workflow})
    write(repo, {"stats.py": "import os\n" + PROJECT["stats.py"]})
    assert judged(repo).status == "accepted"
    write(repo, {"tests/test_stats.py": "import os\n" + PROJECT["tests/test_stats.py"]})
    assert judged(repo).status == "rejected"


def test_a_tool_that_is_not_installed_stays_out_when_its_settings_change(make_repo):
    settings = PROJECT["pyproject.toml"] + "[tool.black]\n[tool.ruff]\nline-length = 88\n"
    repo = make_repo(PROJECT | {"pyproject.toml": settings})
    write(repo, {"pyproject.toml": settings.replace("88", "99"), "more.py": "x = 1\n"})
    verdict = judged(repo)
    assert verdict.status == "accepted" and "black" in verdict.feedback, verdict.feedback


def test_what_is_built_from_a_changed_source_is_built_again(make_repo):
    checks = [
        {"name": "build", "stage": "compile", "paths": ["rate.txt"], "outputs": ["rate.py"]}
        | {"run": 'echo "RATE = $(cat rate.txt)" >rate.py'},
        {"use": "pytest"},
    ]
    files = {
        "editgate.yaml": json.dumps({"checks": checks}),
        ".gitignore": "rate.py\n",
        "rate.txt": "20\n",
        "tests/test_rate.py": "from rate import RATE\n\n\ndef test_it():\n    assert RATE == 20\n",
    }
    repo = make_repo(PROJECT | files)
    subprocess.run(checks[0]["run"], shell=True, cwd=repo, check=True)
    assert codes(judged(repo, replace("rate.txt", "20", "25"))) == ["test-failed"]
    assert (repo / "rate.py").read_text() == "RATE = 20\n"


def test_nodes_own_runner_is_compared_test_by_test(make_repo):
    need(shutil.which("npm"), "npm")
    tests = (
        'const test = require("node:test"), assert = require("node:assert");\n'
        'test("old", () => assert.fail());\n'
        'test("double", () => assert.equal(require("./double.js")(2), 4));\n'
    )
    manifest = json.dumps({"name": "shop", "scripts": {"test": "node --test"}})
    source = "module.exports = (x) => x * 2;\n"
    repo = make_repo({"package.json": manifest, "double.js": source, "double.test.js": tests})
    assert judged(repo, replace("double.js", "x * 2", "x + x")).status == "accepted"
    assert codes(judged(repo, replace("double.js", "x * 2", "x * 3"))) == ["test-failed"]


C_SOURCE = """#include <Python.h>
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_rate", NULL, -1, NULL};
PyMODINIT_FUNC PyInit__rate(void) {
    PyObject *made = PyModule_Create(&module);
    PyModule_AddIntConstant(made, "RATE", 20);
    return made;
}
"""
# It has maturin's name and interface, and goes on without an extension that does not compile.
BACKEND = """import subprocess, sysconfig, zipfile
def build_wheel(folder):
    include = "-I" + sysconfig.get_path("include")
    with zipfile.ZipFile(folder + "/tax.whl", "w") as wheel:
        cc = ["cc", "-shared", "-fPIC", include, "../rate.c", "-o", "../out"]
        if not subprocess.call(cc, cwd="tax"):
            wheel.write("out", "tax/_rate.so")
    return "tax.whl"
"""


def test_an_extension_is_built_with_a_backend_that_is_not_installed(make_repo, publish):
    need(shutil.which("cc"), "a C compiler")
    publish("maturin", "1", BACKEND)
    system = '[build-system]\nrequires = ["maturin"]\nbuild-backend = "maturin"\n'
    test = "def test_it():\n    from tax._rate import RATE\n\n    assert RATE == 20\n"
    files = {"rate.c": C_SOURCE, "tax/__init__.py": "", "tests/test_rate.py": test}
    repo = make_repo(PROJECT | files | {"pyproject.toml": PROJECT["pyproject.toml"] + system})
    assert codes(judged(repo, replace("rate.c", "20", "25"))) == ["test-failed"]
    (finding, *_) = judged(repo, replace("rate.c", "20", "twenty")).findings
    assert (finding.code, finding.path, finding.line) == ("syntax", "rate.c", 5)


def test_tests_of_a_terminal_program_can_send_it_keys(make_repo):
    need(shutil.which("npm"), "npm")
    tests = """require("node:test")("left", () => {
      const input = new (require("node:stream").PassThrough)();
      const line = require("node:readline").createInterface({ input, terminal: true });
      line.write("ab");
      line.write(null, { name: "left" });
      require("node:assert").equal(line.cursor, 1);
    });"""
    manifest = json.dumps({"name": "shop", "scripts": {"test": "node --test"}})
    repo = make_repo({"package.json": manifest, "keys.test.js": tests})
    write(repo, {"keys.test.js": tests.replace("ab", "abc")})
    assert codes(judged(repo)) == ["test-failed"]


@pytest.mark.parametrize(
    ("commands", "left_out"), [('["mypy"]', True), ('["mypy"], ["ty"]', False)]
)
def test_a_type_checker_that_ci_passes_over_is_only_named(make_repo, commands, left_out):
    settings = f"[tool.ty]\n[tool.tox.env.typing]\ncommands = [{commands}]\n"
    repo = make_repo({"pyproject.toml": settings, "a.py": "x = 1\n"})
    verdict = judged(repo, replace("a.py", "1", "2"))
    assert ("CI runs mypy" in verdict.feedback) == left_out, verdict.feedback

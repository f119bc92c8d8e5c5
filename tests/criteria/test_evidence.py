"""A verdict accounts for every changed file, and accepts no source that was not checked."""

import pytest
from support.gate import codes
from support.repos import PROJECT, new_repo, replace, write

from editgate import Gate
from editgate.change import Change, File

pytestmark = pytest.mark.slow

FILES = {
    "editgate.yaml": "checks: [{use: python-compile}]\nunread: [legacy/]\n",
    "data.json": '{"a": 1}\n',
    "tsconfig.json": "{}\n",
    "app.yaml": "a: !Ref b\n",
    "layout.xml": "<a/>\n",
    "was-broken.toml": "a =\n",
    "engine.c": "int one;\n",
}


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    with Gate(new_repo(tmp_path_factory.mktemp("files").resolve() / "repo", FILES)) as gate:

        def judge(files):
            base = gate.repo.snapshot()
            after = {path: text and File(text.encode()) for path, text in files.items()}
            return gate.judge(base, Change.between({p: base.read(p) for p in after}, after))

        yield judge


def test_each_file_is_accounted_for(judge):
    others = dict.fromkeys(["README.md", "logo.css", "run.sh", "legacy/a.c"], "x\n")
    verdict = judge({"a.py": "a = 1\n", "data.json": "[]"} | others)
    assert {f["path"]: (f["kind"], *f["checks"]) for f in verdict.to_json()["evidence"]} == {
        "a.py": ("source", "python-compile"),
        "data.json": ("data", "formats"),
        "README.md": ("prose",),
        "logo.css": ("asset",),
        "run.sh": ("script",),
        "legacy/a.c": ("source",),
    }
    assert verdict.feedback.splitlines() == [
        "Accepted.",
        "Checked a.py, data.json with python-compile, formats: no test ran.",
        "Which lines of a.py, legacy/a.c the tests ran is not known: no test suite reads it.",
        "No check read README.md, legacy/a.c, logo.css and 1 more.",
    ]


@pytest.mark.parametrize(
    "files", [{"engine.c": "int two"}, {"engine.c": None}, {"deploy.sh": "echo\n" * 300}]
)
def test_source_that_no_check_reads_is_an_error(judge, files):
    verdict = judge({"a.py": "a = 1\n"} | files)
    assert verdict.status == "error" and f"No check reads {min(files)}" in verdict.feedback


@pytest.mark.parametrize(
    ("path", "text", "found"),
    [
        ("data.json", '{"a": 1,}', ["syntax"]),
        ("app.yaml", "a: [b\n", ["syntax"]),
        ("layout.xml", "<a><b></a>", ["syntax"]),
        ("notes.txt", "a\n>>>>>>> topic\n", ["conflict-markers"]),
        ("tsconfig.json", '{\n// Why.\n"a": "http://b",\n}', []),
        ("app.yaml", "a: !Sub c\n---\nb: 1\n", []),
        ("was-broken.toml", "b =\n", []),
        ("new.yaml", "{{ if a }}: [\n", []),
        ("guide.md", "Title\n=======\n```\n<<<<<<< HEAD\n```\n", []),
    ],
)
def test_data_still_parses_and_no_merge_is_left(judge, path, text, found):
    assert codes(judge({path: text})) == found


NEEDS_IT = {
    "connection": (
        "import socket\n\n\ndef due():\n    return socket.create_connection(('127.0.0.1', 1))\n"
    ),
    "variable": "import os\n\nRATE = os.environ['TAX_RATE']\n\n\ndef due():\n    return 1\n",
}


@pytest.mark.slow
@pytest.mark.parametrize(("need", "cure"), [("connection", "network"), ("variable", ".env")])
def test_code_whose_only_tests_cannot_run_is_an_error(gate_on, need, cure):
    test = "from tax import due\n\n\ndef test_due():\n    assert due()\n"
    gate = gate_on(PROJECT | {"tax.py": NEEDS_IT[need], "tests/test_tax.py": test})
    write(gate.repo.root, {".env": "TAX_RATE=20\n"})
    verdict = gate.check(replace("tax.py", "    return ", "    return not "))
    assert verdict.status == "error" and cure in verdict.feedback, verdict.feedback
    other = gate.check(replace("stats.py", "sum(xs)", "sum(xs, 0)"))
    assert other.tests == {"ran": 2 - (need == "variable"), "failed_before": 1, "skipped": 0}
    assert other.accepted


@pytest.mark.slow
@pytest.mark.parametrize(
    "ending",
    [
        "import atexit\nimport os\n\natexit.register(os._exit, 3)\n",
        "import warnings\n\nwarnings.warn('old', stacklevel=1)\n",
    ],
)
def test_the_runners_own_exit_code_counts(make_repo, ending):
    settings = PROJECT["pyproject.toml"] + "max_warnings = 0\n"
    with Gate(make_repo(PROJECT | {"pyproject.toml": settings})) as gate:
        verdict = gate.check(replace("stats.py", "def mean", f"{ending}\n\ndef mean"))
    assert verdict.status == "rejected" and "every test passes, but" in verdict.feedback


@pytest.mark.slow
def test_secrets_from_outside_the_repository_stay_out_of_a_verdict(make_repo, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", token := "t0ken-" + "abcdefghij" * 9 + "-end99")
    policy = "sandbox: {env: [SHOP_TOKEN]}\n"
    repo = make_repo(PROJECT | {".gitignore": "local.py\n", "editgate.yaml": policy})
    write(repo, {"local.py": 'DB = {"PASSWORD": "plum-tractor-41"}\n'})
    test = "import os\n\nimport local\n\n\ndef test_it():\n"
    test += "    assert [os.environ['SHOP_TOKEN'], local.DB] == []\n"
    write(repo, {"tests/test_it.py": test})
    with Gate(repo) as gate:
        said = str(gate.check().to_json())
    assert "[redacted:" in said
    assert not [part for part in ("plum", "tractor", token[:8], token[-6:]) if part in said], said

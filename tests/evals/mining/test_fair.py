"""Commits that are easy to lose or to make unfair, mined once."""

import json
import zipfile
from types import SimpleNamespace

import pytest
from support.evals import answer, saved
from support.languages import go_policy
from support.repos import PROJECT, commit, git, new_repo

from editgate.cases import read_set
from editgate.evals.mining.instruction import task_of

pytestmark = pytest.mark.slow


def feature(name, body="return 1", claim="== 1"):
    test = f"import {name}\n\n\ndef test_{name}():\n    assert {name}.f() {claim}\n"
    return {f"{name}.py": f"def f():\n    {body}\n", f"tests/test_{name}.py": test}


@pytest.fixture(scope="module")
def mined(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fair").resolve()
    repo, made = new_repo(folder / "repo", PROJECT), {}
    listed = 'Add sums (#4)\n\n* Revert "Debug"\n\nThis reverts commit 5d41402abc4b2a76b971.'
    made["squash"] = commit(repo, feature("sums"), listed)
    fixture = {"tests/conftest.py": "from shelf import f  # noqa: F401\n"}
    made["conftest"] = commit(repo, feature("shelf") | fixture, "Add a shelf")
    library = {"venv/lib/python3.11/site-packages/x/test_x.py": "X = 1\n", "venv/bin/x": "x\n"}
    made["venv"] = commit(repo, feature("plural") | library, "Add plurals")
    made["ticket"] = commit(repo, feature("late"), "Fix #77")
    text = feature("text", 'return f"Cannot order {2} tins"', '== "Cannot order 2 tins"')
    made["text"] = commit(repo, text | {"CHANGES": "- Tins are now refused.\n"}, "Refuse orders")
    private = feature("inner", "return _one()\n\n\ndef _one():\n    return 1")
    pin = "\n\ndef test_one():\n    assert inner._one() == 1\n"
    private["tests/test_inner.py"] += pin
    made["private"] = commit(repo, private, "Add a count")
    only = {"inner.py": private["inner.py"] + "\n\ndef _two():\n    return 1\n"}
    only["tests/test_inner.py"] = private["tests/test_inner.py"] + pin.replace("one", "two")
    made["only-private"] = commit(repo, only, "Add another count")
    report = answer("cases", "mine", "--repo", repo, "--out", out := folder / "s", "--repeats", 1)
    cases = {name: c for c in read_set(out) for name in made if made[name] == c.metadata.commit}
    return SimpleNamespace(repo=repo, made=made, report=report, cases=cases, hidden=private)


def test_they_all_give_their_cases(mined):
    assert set(mined.cases) == set(mined.made) - {"only-private"}
    assert mined.report["dropped"]["private-tests"] == 1
    assert mined.report["unfair"] == [mined.cases["ticket"].id]
    assert mined.cases["conftest"].fail_to_pass == ("tests/test_shelf.py::test_shelf",)
    assert mined.cases["private"].fail_to_pass == ("tests/test_inner.py::test_inner",)
    assert "_one" not in mined.cases["private"].instruction
    assert task_of(mined.cases["text"].instruction) == "Refuse orders\n\n- Tins are now refused."


def test_committed_packages_come_with_the_base(mined, tmp_path):
    path = saved(tmp_path / "set.jsonl", mined.cases["venv"])
    agent = "test -f venv/bin/x -a ! -f plural.py && printf 'def f():\\n    return 1\\n' >plural.py"
    run = answer("eval", "run", path, "--repo", mined.repo, "--command", agent)
    assert (run["passed"], run["results"][0]["exact"]) == (1, True)


def test_verify_marks_unfair_cases_and_mends_them(mined, tmp_path):
    ticket, text, private = (mined.cases[name] for name in ("ticket", "text", "private"))
    pinning = {"tests/test_inner.py": mined.hidden["tests/test_inner.py"]}
    path = saved(
        tmp_path / "set.jsonl",
        ticket,
        text.model_copy(update={"instruction": "Refuse orders in f"}),
        private.model_copy(update={"tests": pinning, "fail_to_pass": tuple(pinning)}),
    )
    report = answer("cases", "verify", path, "--repo", mined.repo, code=1)
    assert [one["problems"] for one in report["unsound"]] == [
        ["the instruction says no more than a ticket's number"],
        ["the prompt does not give the text 'Cannot order'"],
        ["the tests pin private names: _one"],
    ]
    assert all("unfair" in case.metadata.tags for case in read_set(path))
    (pulls := tmp_path / "pulls.json").write_text(json.dumps([{"number": 77, "title": "Be late"}]))
    report = answer(
        "cases", "verify", path, "--repo", mined.repo, "--mend", "--pull-requests", pulls
    )
    assert (report["sound"], len(report["mended"])) == (3, 3)
    cases = read_set(path)
    assert not any("unfair" in case.metadata.tags for case in cases)
    assert (task_of(cases[0].instruction), cases[2].tests) == ("Fix #77\n\nBe late", private.tests)


def test_an_old_commit_gets_the_dependencies_of_its_day(make_repo, tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "bygone-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("bygone.py", "ONE = 1\n")
        about = {"METADATA": "Metadata-Version: 2.1\nName: bygone\nVersion: 1.0\n", "RECORD": ""}
        about["WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        for name, text in about.items():
            wheel.writestr(f"bygone-1.0.dist-info/{name}", text)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    repo = make_repo(PROJECT | {"requirements.txt": "bygone==1.0\n"})
    commit(repo, feature("old", "import bygone\n\n    return bygone.ONE"), "Add the old way")
    commit(repo, {"requirements.txt": "", **feature("old")}, "Do without")
    assert answer("cases", "mine", "--repo", repo, "--out", out := tmp_path / "s")["cases"] == 1
    assert answer("cases", "verify", out, "--repo", repo)["sound"] == 1


def test_a_go_commit_becomes_a_case(make_repo, tmp_path, go_cache):
    files = {"go.mod": "module tins\n\ngo 1.19\n", "a.go": "package tins\n"}
    repo = make_repo(files | {"editgate.yaml": go_policy(go_cache)})
    code = "package tins\n\nfunc Less(a, b int) int { return a + minus(b) }\n"
    code += "\nfunc minus(b int) int { return -b }\n"
    test = "\nfunc Test%s(t *testing.T) {\n\tif %s != 1 {\n\t\tt.Fail()\n\t}\n}\n"
    tests = test % ("Less", "Less(3, 2)") + test % ("Minus", "minus(-1)")
    commit(
        repo, {"a.go": code, "a_test.go": f'package tins\n\nimport "testing"\n{tests}'}, "Subtract"
    )
    answer("cases", "mine", "--repo", repo, "--out", out := tmp_path / "s", "--repeats", 1)
    (case,) = read_set(out)
    assert case.fail_to_pass == ("a_test.go::TestLess",)
    assert case.instruction.endswith("on:\n- a.go: `func Less(a, b int) int`")
    assert git(repo, "status", "--porcelain") == ""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.evals import answer, refusal, saved, snippet
from support.repos import DATA, cli, commit

from editgate.cases import Case, jsonl, sets
from editgate.cases.patches import apply_patch
from editgate.cases.record import pack_files, to_text, unpack_files
from editgate.change import EXECUTABLE, SYMLINK, File
from editgate.errors import CheckError, UsageError
from editgate.workspace import Repository

LINE = '{"id": "a", "instruction": "Do it"'


@pytest.fixture
def path(tmp_path):
    return saved(tmp_path / "set.jsonl", snippet("one"), snippet("two"), snippet("three"))


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: "\n \n" + text.replace("\n", "  \n\n"),
        lambda text: text.rstrip(),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace('"test_patch": ""', '"test_patch": null').replace("[]", "null"),
        lambda text: text.replace("\n", "\n\ufeff"),
    ],
)
def test_a_set_reads_the_same_however_it_was_saved(path, resave):
    clean = sets.read_set(path)
    path.write_bytes(resave(path.read_text()).encode())
    assert sets.read_set(path) == clean


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("# mined in May", "no comments"),
        (LINE, "not JSON"),
        (LINE + ",}", "trailing comma"),
        ("```json", "Markdown fence"),
        ("[1]", "one JSON object"),
        ('{"id": "a"}', "instruction: Field required"),
        ('{"id": "one", "instruction": "x"}', "'one' is there twice"),
        (LINE + ', "id": "b"}', "key 'id' is there twice"),
        (LINE + ', "version": 2}', "needs a newer editgate"),
        (LINE + ', "version": "1"}', "version: Input should be 1"),
        (LINE + ', "status": "aproved"}', "'approved'"),
        (LINE + ', "tests": {"../x.py": ""}}', "inside the repository"),
        (LINE + ', "tests": {".git/hooks/x": ""}}', "inside the repository"),
        (LINE + ', "tests": {"a": "", "a/b": ""}}', "inside another file"),
        (LINE + ', "base": {"commit": "--output=x"}}', "not a commit"),
        (LINE + ', "x": ' + "[" * 40 + "]" * 40 + "}", "limit of 32"),
        ("[" * 100_000, "limit of 32"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_bad_line_is_named_and_nothing_is_lost(path, line, cause):
    path.write_text(text := f"{path.read_text()}\n{line}\n")
    said = refusal("cases", "approve", path, "--all")
    assert "set.jsonl:5: " in said
    assert cause in said
    assert path.read_text() == text


def test_other_encodings_and_huge_files_are_refused(path):
    path.write_bytes(path.read_text().encode("utf-16"))
    assert "Save the file as UTF-8" in refusal("cases", "list", path)
    os.truncate(path, jsonl.MAX_FILE + 1)
    assert "limit of 512 MiB" in refusal("cases", "list", path)


def test_unknown_fields_survive_an_edit(tmp_path):
    row = {"id": 7, "instruction": "a\u2028b", "owner": {"team": "db"}, "metadata": {"ticket": 4}}
    (path := tmp_path / "set.jsonl").write_text(json.dumps(row, ensure_ascii=False))
    answer("cases", "tag", path, "7", "--add", "slow")
    stored = json.loads(path.read_text())
    assert (stored["owner"], stored["instruction"]) == ({"team": "db"}, "a\u2028b")
    assert (stored["metadata"]["ticket"], stored["metadata"]["tags"]) == (4, ["slow"])


def test_merging_keeps_what_people_did(path):
    sets.set_status(path, ["one"], "archived")
    merged = sets.merge(path, [snippet("one"), snippet("two", context="other"), snippet("four")])
    assert merged == sets.Merged(added=("four",), same=("one",), differing=("two",))
    one, two, _, _ = sets.read_set(path)
    assert (one.status, two) == ("archived", snippet("two"))


def test_writers_at_once_lose_nothing(path):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: sets.merge(path, [snippet(f"n{n}")]), range(16)))
    assert len(sets.read_set(path)) == 19
    assert os.listdir(path.parent) == ["set.jsonl"]


def test_a_full_disk_leaves_the_set_as_it_was(path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    done = cli("cases", "approve", path, "one")
    assert (done.exit_code, path.read_bytes()) == (4, before)
    assert os.listdir(path.parent) == ["set.jsonl"]


def test_curating(path):
    answer("cases", "tag", path, "one", "tw", "--add", "db", "--add", "old")
    answer("cases", "tag", path, "one", "--remove", "old")
    answer("cases", "approve", path, "--tag", "db")
    answer("cases", "archive", path, "--tag", "old")
    listed = {case["id"]: case["status"] for case in answer("cases", "list", path)}
    assert listed == {"one": "approved", "three": "candidate"}
    assert [case["id"] for case in answer("cases", "list", path, "--status", "archived")] == ["two"]
    assert "Make one return 1." in cli("cases", "show", path, "one").stdout
    assert "two, three" in refusal("cases", "approve", path, "three", "t")
    assert sets.find(sets.read_set(path), "three").status == "candidate"


def test_text_from_a_case_cannot_steer_the_terminal(tmp_path):
    path = saved(tmp_path / "set.jsonl", snippet("a", instruction="\x1b[2J[/bold] list[str]"))
    for done in (cli("cases", "list", path), cli("cases", "show", path, "a")):
        assert "\\x1b[2J[/bold] list[str]" in done.stdout


def test_a_frozen_set_notices_any_edit(path, tmp_path):
    sets.merge(path, [snippet("learnt", origin="learned")])
    frozen = answer("cases", "freeze", path, "--out", out := tmp_path / "bench.jsonl")
    assert (frozen["cases"], frozen["left_out"]) == (3, 1)
    assert "is frozen" in refusal("cases", "archive", out, "one")
    with pytest.raises(UsageError, match="is frozen"):
        sets.merge(out, [snippet("four")])
    assert "other cases" in refusal("cases", "freeze", path, "--out", out, "--id", "one")

    lines = out.read_text().splitlines()
    out.write_text("\r\n".join(reversed(lines)))
    assert sets.content_hash(sets.read_set(out)) == frozen["hash"]
    archived = [lines[0].replace("candidate", "archived"), *lines[1:]]
    for altered in (lines[1:], [lines[0].replace("return 1", "return 2"), *lines[1:]], archived):
        out.write_text("\n".join(altered))
        assert "content hash" in refusal("cases", "list", out)


def test_the_first_stored_format_still_opens():
    cases = sets.read_set(DATA / "evals/frozen-1.jsonl")
    assert {case.form for case in cases} == {"patch", "file", "snippet"}
    assert sets.content_hash(cases) == cases[0].frozen


def test_patches_and_stored_files_lose_nothing(make_repo, tmp_path):
    root = make_repo(
        {"crlf.txt": b"a\r\nb\r\n", "latin é.py": b"# \xe9\n", "gone": "x", "d/f": "y"}
    )
    (root / "link").symlink_to("crlf.txt")
    (root / "run").touch(0o755)
    edits = {"crlf.txt": b"a\r\nc \r\n", "latin é.py": b"# \xe8", "gone": None, "bin": b"\0\xff"}
    commit(root, edits)
    with Repository(root) as repo:
        old, new = repo.tree("HEAD^"), repo.tree("HEAD")
        change = repo.diff(old, new)
        patch, files = to_text(old.patch_to(new)), pack_files(change.after)
        case = Case(id="a", instruction="x", ground_truth=patch, tests=files)
        (case,) = sets.read_set(saved(tmp_path / "set.jsonl", case))
        assert apply_patch(old, case.ground_truth) == change
        assert unpack_files(case.tests) == change.after
        assert (change.after["link"].mode, change.after["run"].mode) == (SYMLINK, EXECUTABLE)

        moved = "diff --git a/d/f b/g\nsimilarity index 100%\nrename from d/f\nrename to g\n"
        assert apply_patch(old, moved).after == {"d/f": None, "g": File(b"y")}
        for bad in (patch, "garbage", "--- /dev/null\n+++ b/../out\n@@ -0,0 +1 @@\n+x\n"):
            with pytest.raises(CheckError, match="does not apply"):
                apply_patch(new, bad)


def test_a_change_to_a_set_written_by_hand_touches_nothing_else(tmp_path):
    first = '\ufeff{ "instruction":"Café",  "id":"a" }\r\n\r\n'
    (path := tmp_path / "set.jsonl").write_bytes(
        f'{first}{{"instruction": "Thé", "id": 2}}'.encode()
    )
    sets.tag(path, ["2"], add=["été"])
    second = '{"instruction": "Thé", "id": 2, "metadata": {"tags": ["été"]}}'
    assert path.read_bytes().decode() == first + second
    sets.merge(path, [Case(id="c", instruction="One\u2028two")])
    assert path.read_bytes().decode().startswith(f"{first}{second}\r\n")
    assert [case.instruction for case in sets.read_set(path)] == ["Café", "Thé", "One\u2028two"]

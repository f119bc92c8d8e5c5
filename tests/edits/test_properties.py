"""Seeded: any change reads back the same from any format, and damage never gives an exception."""

import difflib
import json
import os
import random
import re
import shutil
import subprocess

import pytest
from support.edits import as_files, check, outcome
from support.repos import git

from editgate.change import EXECUTABLE, SYMLINK, File

ROUNDS = int(os.environ.get("EDITGATE_ROUNDS", "80"))
AWKWARD = [
    *("", "  ", "}", "\tx = 1", "    return x", "x\u2028y", "\f", "año", "a\\nb $& \\1", "&amp;"),
    *("-- a", "++ b", "--- a/f", "+++ b/f", "@@ -1 +1 @@", "- item", "```", "```sh", "~~~"),
    *("</think>", "<think>", "*** End Patch", "diff --git a/x b/x", "============", "\\ x"),
]


def random_change(rng):
    """Before and after, as lines. Numbered lines give every hunk a place of its own."""
    serial = iter(range(10_000))

    def lines(count):
        return [x for _ in range(count) for x in (f"line {next(serial)};", rng.choice(AWKWARD))]

    files = {}
    for path in rng.sample(["a.py", "d/b c.md", "d/ñ.js"], rng.randint(1, 3)):
        before = [*lines(rng.randint(1, 12)), "end;"]
        after = list(before)
        for _ in range(rng.randint(0, 3)):
            at = rng.randint(1, len(after))
            after[at : at + rng.randint(0, 3)] = lines(rng.randint(0, 2))
        after.insert(rng.randint(1, len(after)), f"new {next(serial)};")
        files[path] = before, [*after, "last;"]
    return files


def text(lines):
    return "".join(f"{line}\n" for line in lines)


def hunks(before, after):
    rows = list(difflib.unified_diff(before, after, lineterm=""))[2:]
    starts = [n for n, row in enumerate(rows) if row.startswith("@@")]
    return [rows[a:b] for a, b in zip(starts, [*starts[1:], None], strict=True)]


def sides(before, after):
    for hunk in hunks(before, after):
        yield [text(row[1:] for row in hunk[1:] if row[0] != mark) for mark in "+-"]


def as_diff(path, before, after):
    return f"--- a/{path}\n+++ b/{path}\n" + "".join(map(text, hunks(before, after)))


def as_patch(path, before, after):
    body = "".join("@@\n" + text(hunk[1:]) for hunk in hunks(before, after))
    return f"*** Begin Patch\n*** Update File: {path}\n{body}*** End Patch\n"


def as_aider(path, before, after):
    blocks = (f"<<<<<<< SEARCH\n{o}=======\n{n}>>>>>>> REPLACE\n" for o, n in sides(before, after))
    return f"{path}\n```\n{''.join(blocks)}```\n"


def as_cline(path, before, after):
    blocks = (f"------- SEARCH\n{o}=======\n{n}+++++++ REPLACE\n" for o, n in sides(before, after))
    body = f"<path>{path}</path>\n<diff>\n{''.join(blocks)}</diff>"
    return f"<replace_in_file>\n{body}\n</replace_in_file>\n"


def as_call(path, before, after):
    edits = [{"old_string": old, "new_string": new} for old, new in sides(before, after)]
    return json.dumps({"name": "MultiEdit", "input": {"file_path": path, "edits": edits}}) + "\n"


FORMATS = {
    "diff": lambda *file: f"```diff\n{as_diff(*file)}```\n",
    "bare diff": as_diff,
    "patch": as_patch,
    "aider": as_aider,
    "cline": as_cline,
    "call": as_call,
    "whole": lambda path, _, after: f"{path}\n````\n{text(after)}````\n",
}


def samples(name):
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        change = random_change(rng)
        bom, ending = rng.choice(["", "\ufeff"]), rng.choice(["\n", "\r\n"])
        before, after = (
            {path: bom + text(pair[n]).replace("\n", ending) for path, pair in change.items()}
            for n in (0, 1)
        )
        yield rng, before, after, "".join(FORMATS[name](path, *change[path]) for path in change)


@pytest.mark.parametrize("name", FORMATS)
def test_any_change_reads_back(name):
    for _, before, after, reply in samples(name):
        check(before, reply, after)


@pytest.mark.parametrize("name", FORMATS)
def test_a_cut_reply_gives_a_refusal_or_whole_files(name):
    for rng, before, after, reply in samples(name):
        for end in rng.sample(range(len(reply)), 5):
            result = outcome(before, reply[:end])
            if name == "bare diff":  # nothing can show that another hunk was to follow
                ends = [m.start() for m in re.finditer(r"(?m)^(@@|--- a/)|\Z", reply)]
                whole = result in (outcome(before, reply[:at]) for at in ends)
            else:
                whole = isinstance(result, dict) and result.items() <= as_files(after).items()
            assert whole or isinstance(result, str), reply[:end]


@pytest.mark.parametrize("name", FORMATS)
def test_a_garbled_reply_never_raises_or_touches_other_files(name):
    for rng, before, _, reply in samples(name):
        for _ in range(5):
            data = bytearray(reply.encode())
            for _ in range(rng.randint(1, 4)):
                at, source = rng.randrange(len(data)), rng.randrange(len(data))
                junk = [b"", rng.randbytes(2), data[source : source + 30], b"\n"]
                data[at : at + rng.choice([0, 1, 20])] = rng.choice(junk)
            result = outcome(before | {"other": "line 0;\n"}, bytes(data))
            assert isinstance(result, str) or "other" not in result


def random_tree(rng, earlier):
    pieces = [b"a\n", b"b\r\n", b"\n", b"\xef\xbb\xbf", b"\xe9", b"-- x\n", b"```\n", b"c", b"\r"]
    tree = {}
    for path in ["f", "g h", 'q"\tñ', "a/b", "b/x.py", rng.choice(["n", "n/m"])]:
        data = rng.choice([b"", *(file.data for file in earlier.values())])
        at = rng.randint(0, len(data))
        fresh = b"".join(rng.choices(pieces, k=rng.choice([0, 2, 30])))
        data = data[:at] + (rng.randbytes(300) if rng.random() < 0.1 else fresh) + data[at:]
        link, script = File(rng.choice([b"y", b"z"]), SYMLINK), File(data, EXECUTABLE)
        if file := rng.choice([File(data)] * 4 + [link, script, None, earlier.get(path)]):
            tree[path] = file
    return tree


def test_whatever_git_writes_reads_back(tmp_path):
    rng, work = random.Random(0), tmp_path / "work"
    git(tmp_path, "init", "-q", "--bare", "store")
    where = [f"--git-dir={tmp_path / 'store'}", f"--work-tree={work}"]
    before, old = {}, git(tmp_path, *where[:1], "hash-object", "-t", "tree", "-w", os.devnull)
    for _ in range(ROUNDS // 4):
        after = random_tree(rng, before)
        shutil.rmtree(work, ignore_errors=True)
        for path, file in after.items():
            (work / path).parent.mkdir(parents=True, exist_ok=True)
            if file.mode == SYMLINK:
                (work / path).symlink_to(file.data.decode())
            else:
                (work / path).write_bytes(file.data)
                (work / path).chmod(file.mode & 0o777)
        git(work, *where, "add", "-A")
        new = git(work, *where, "write-tree")
        style = rng.choice(["-M", "-C", "--no-renames", "-U0", "--no-prefix"])
        diff = subprocess.check_output(["git", *where, "diff", "--binary", style, old, new])
        changed = {p: after.get(p) for p in before | after if before.get(p) != after.get(p)}
        assert outcome(before, diff) == changed, diff
        before, old = after, new

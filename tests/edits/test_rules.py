"""The neighbours of the sample cases: each rule in other formats and at its edges."""

# ruff: noqa: E501

import pytest
from support.edits import Memory, check
from support.repos import replace

from editgate.edits import read_edit
from editgate.errors import EditError


def block(path, old, new):
    return f"{path}\n```\n<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n```\n"


def patch(path, body):
    return f"*** Begin Patch\n*** Update File: {path}\n{body}*** End Patch\n"


def diff(path, body, fenced=True):
    text = f"--- a/{path}\n+++ b/{path}\n{body}"
    return f"```diff\n{text}```\n" if fenced else text


def marked(old, new):
    return "".join(f"{m}{x}\n" for m, text in (("-", old), ("+", new)) for x in text.splitlines())


FORMATS = {
    "block": block,
    "tool": lambda path, old, new: replace(path, old.removesuffix("\n"), new.removesuffix("\n")),
    "tool with endings": replace,
    "patch": lambda path, old, new: patch(path, "@@\n" + marked(old, new)),
    "diff": lambda path, old, new: diff(path, "@@ ... @@\n" + marked(old, new)),
}

# The file, the old lines, the new lines, and the file afterwards or a refusal.
REPLACEMENTS = {
    "crlf": ("a\r\nb\r\nc\r\n", "a\nb\n", "x\ny\nz\n", "x\r\ny\r\nz\r\nc\r\n"),
    "mixed endings": ("a\r\nb\nc\r\n", "b\n", "x\ny\n", "a\r\nx\ny\nc\r\n"),
    "bom": ("\ufeffa\nb\n", "a\n", "x\n", "\ufeffx\nb\n"),
    "bom copied": ("\ufeffa\nb\n", "\ufeffa\n", "\ufeffx\n", "\ufeffx\nb\n"),
    "lone cr": ("a\rb\nc\n", "c\n", "d\n", "a\rb\nd\n"),
    "trailing blanks": ("a  \nb\t\nc\n", "a\nb\n", "x\n", "x\nc\n"),
    "exact beats loose": ("  a\n  b\na\nb\n", "a\nb\n", "x\n", "  a\n  b\nx\n"),
    "loose twice": ("  a\n  b\n\ta\n\tb\n", "a\nb\n", "x\n", "ambiguous"),
    "overlapping": ("a\na\na\n", "a\na\n", "x\n", "ambiguous"),
    "dedented": ("    a\n      b\n", "a\n  b\n", "x\n\n  y\n", "    x\n\n      y\n"),
    "indented": ("a\n    b\n", "    a\n        b\n", "    x\n        y\n", "x\n    y\n"),
    "cannot dedent": ("a\nb\n", "    a\n    b\n", "x\n", "no-match"),
    "two spaces for tabs": ("\ta\n\t\tb\n", "  a\n    b\n", "  x\n      y\n", "\tx\n\t\t\ty\n"),
    "eight for tabs": ("\ta\n", "        a\n", "        x\n" + " " * 16 + "y\n", "\tx\n\t\ty\n"),
    "flush for tabs": ("\ta\n\tb\n", "a\nb\n", "x\n    y\n", "\tx\n\t\ty\n"),
    "tabs for spaces": ("    a\n", "\ta\n", "\tx\n\t\ty\n", "    x\n        y\n"),
    "two for four": ("a\n    b\n", "a\n  b\n", "x\n  y\n    z\n", "x\n    y\n        z\n"),
    "other nesting": ("a\n    b\nc\n", "a\n    b\n    c\n", "a\n    x\n    y\n", "no-match"),
    "similar is not enough": ("x = 'a'\n", 'x = "a"\n', "x = 1\n", "no-match"),
    "utf-8 into latin-1": (b"caf\xe9\na\nb\n", "a\nb\n", "né\n", "malformed"),
    "utf-16": ("a\n".encode("utf-16"), "a\n", "b\n", "malformed"),
    "nothing changes": ("a\n", "a\n", "a\n", "no-edit"),
    "placeholder": ("a()\nb()\n", "a()\nb()\n", "x()\n# ... existing code ...\n", "placeholder"),
    "markers": ("a\n", "a\n", "</think> x\n -- y\n", "</think> x\n -- y\n"),
}


@pytest.mark.parametrize("name", REPLACEMENTS)
def test_every_format_matches_alike(name):
    before, old, new, after = REPLACEMENTS[name]
    for render in FORMATS.values():
        check(
            {"f.py": before}, render("f.py", old, new), {"f.py": after} if "\n" in after else after
        )


TWO = "class A:\n  def f():\n    x\nclass B:\n  def g():\n    x\n  def f():\n    x\n"
RST = "Heading\n=======\ntext\n"
FENCED = "```\nb\n```\n"

# The file f.py or its name and content, the reply, and the file afterwards or a refusal.
REPLIES = {
    "open end stays": ("a\nb", block("f.py", "b\n", "c\nd\n"), "a\nc\nd"),
    "open end, appended": ("a", patch("f.py", " a\n+b\n"), "a\nb"),
    "open end, crlf": ("a\r\nb", diff("f.py", "@@\n b\n+c\n"), "a\r\nb\r\nc"),
    "newline removed": ("a\n", diff("f.py", "@@ -1 +1 @@\n-a\n+a\n\\ No newline\n"), "a"),
    "diff converts endings": ("a\r\n", diff("f.py", "@@ -1 +1 @@\n-a\r\n+a\n"), "a\n"),
    "diff with crs": ("a\r\nb\r\n", diff("f.py", "@@\n a\r\n-b\r\n+c\r\n"), "a\r\nc\r\n"),
    "whole keeps manner": ("\ufeffa\r\nb", "f.py\n```\na\nc\n```", "\ufeffa\r\nc"),
    "blocks are whole lines": ("max = 1\n", block("f.py", "x = 1\n", "x = 2\n"), "no-match"),
    "part of lines, loosely": ("f(a,  \n  b)\n", replace("f.py", "a,\n  b", "c,\n  d"), "f(c,\n  d)\n"),
    "part of a word": ("\tx = 10\n", replace("f.py", "    x = 1", "    x = 2"), "no-match"),
    "first line bare": ("\tif a:\n\t\tb\n", replace("f.py", "if a:\n        b", "if c:\n        d"), "\tif c:\n\t\td\n"),
    "lines joined": ("a\r\nb\r\n", replace("f.py", "a\n", "x "), "x b\r\n"),
    "all removed": ("a\n", replace("f.py", "a\n", ""), {"f.py": ""}),
    "empty search, file there": ("a\n", block("f.py", "", "b\n"), "exists"),
    "empty search, empty file": ("", block("f.py", "", "b\n"), "b\n"),
    "never another file": ("a\n", block("g.py", "a\n", "b\n"), "no-match"),
    "drifted context, addition": ("    a\n    b\n", patch("f.py", "    a\n+    x\n    b\n"), "    a\n    x\n    b\n"),
    "stacked anchors": (TWO, patch("f.py", "@@ class B:\n@@ def f():\n-    x\n+    y\n"), TWO[:-2] + "y\n"),
    "anchor's start": (TWO, patch("f.py", "@@ class A\n-    x\n+    y\n"), TWO.replace("x", "y", 1)),
    "anchor twice": (TWO, patch("f.py", "@@ def f():\n-    x\n+    y\n"), "ambiguous"),
    "anchor absent": ("a\n", patch("f.py", "@@ def h():\n-a\n+b\n"), "no-match"),
    "anchor as context": ("a\nb\n", patch("f.py", "@@ a\n a\n-b\n+c\n"), "a\nc\n"),
    "anchor's own block first": ("f:\n  x \ng:\n  x\n", patch("f.py", "@@ f:\n-  x\n+  y\n"), "f:\n  y\ng:\n  x\n"),
    "no anchor": (TWO, patch("f.py", "@@\n-    x\n+    y\n"), "ambiguous"),
    "end of file": (TWO, patch("f.py", "-    x\n+    y\n*** End of File\n"), TWO[:-2] + "y\n"),
    "patch appends": ("a\n", patch("f.py", "@@\n+b\n"), "a\nb\n"),
    "diff cannot append": ("a\n", diff("f.py", "@@\n+b\n"), "ambiguous"),
    "near is not exact": ("x\na\nb\nx\n", diff("f.py", "@@ -3 +3 @@\n-x\n+y\n"), "ambiguous"),
    "heading decides": (TWO, diff("f.py", "@@ -9 +9 @@ class A:\n-    x\n+    y\n"), TWO.replace("x", "y", 1)),
    "numbers after growth": ("a\nx\nx\n", diff("f.py", "@@ -1 +1,2 @@\n a\n+b\n@@ -3 +4 @@\n-x\n+y\n"), "a\nb\nx\ny\n"),
    "no context": ("a\nb\n", diff("f.py", "@@ -1,0 +2 @@\n+x\n"), "a\nx\nb\n"),
    "swap": ("a\nb\n", diff("f.py", "@@\n-a\n+b\n@@\n-b\n+a\n"), "b\na\n"),
    "chained": ("a\n", diff("f.py", "@@\n-a\n+b\n@@\n-b\n+c\n"), "c\n"),
    "bottom first": ("a\nb\n", diff("f.py", "@@ -2 +2 @@\n-b\n+y\n@@ -1 +1 @@\n-a\n+x\n"), "x\ny\n"),
    "context without space": ("a\nb\nc\n", diff("f.py", "@@\n-a\nb\n-c\n+d\n"), "b\nd\n"),
    "like a header": ("-- a\nb\n", diff("f.py", "@@ -1 +1 @@\n--- a\n+++ c\n@@ -2 +2 @@\n-b\n+d\n"), "++ c\nd\n"),
    "bare diff, bullets": ("a\n", diff("f.py", "@@ -1 +1 @@\n-a\n+b\n\n- why\n+ how\n", False), "b\n"),
    "bare diff, undercounted": ("a\n", diff("f.py", "@@ -1 +1 @@\n-a\n+b\n+c\n", False), "b\nc\n"),
    "bare diff, overcounted": ("a\nb\n", diff("f.py", "@@ -1,7 +1,8 @@\n-a\n+x\n b\n", False), "x\nb\n"),
    "bare diff, cut": ("a\nb\nc\n", diff("f.py", "@@ -1,3 +1,3 @@\n-a\n+x\n b\n", False), "truncated"),
    "bare diff, cut in a line": ("a\n", diff("f.py", "@@ -1 +1 @@\n-a\n+b", False), "truncated"),
    "bare diff, trimmed": ("a\nb\n\n", diff("f.py", "@@ -1,3 +1,3 @@\n-a\n+x\n b", False), "x\nb\n\n"),
    "mailed": ("a\n", "Subject: x\n\n---\n f.py | 2 +-\n\n" + diff("f.py", "@@ -1 +1 @@\n-a\n+b\n-- \n2.39\n", False), "b\n"),
    "hunk under a path": ("a\n", "f.py\n```diff\n@@ -1 +1 @@\n-a\n+b\n```\n", "b\n"),
    "marks under a path": ("a\n", "f.py\n```diff\n-a\n+b\n```\n", "b\n"),
    "backup's name": ("a\n", "--- f.py.orig\n+++ f.py\n@@ -1 +1 @@\n-a\n+b\n", "b\n"),
    "two trees": ("a\n", "diff -ru x/f.py y/f.py\n--- x/f.py\n+++ y/f.py\n@@ -1 +1 @@\n-a\n+b\n", "b\n"),
    "stale deletion": ("a\nb\n", "--- a/f.py\n+++ /dev/null\n@@ -1 +0,0 @@\n-a\n", "no-match"),
    "heredoc": ("a\n", "```sh\napply_patch <<'EOF'\n" + patch("f.py", "-a\n+b\n") + "EOF\n```\n", "b\n"),
    "in a list": ("a\n", "1. Do:\n   ```diff\n   --- a/f.py\n   +++ b/f.py\n   @@\n   -a\n   +b\n   ```\n", "b\n"),
    "path in the fence": ("a\n", "```python\nf.py\n<<<<<<< SEARCH\na\n=======\nb\n>>>>>>> REPLACE\n```", "b\n"),
    "path carried on": ("a\nb\n", block("f.py", "a\n", "x\n") + block("And then:", "b\n", "y\n"), "x\ny\n"),
    "no path": ("a\n", block("Like so:", "a\n", "b\n"), "malformed"),
    "extra divider": ("a\n", block("f.py", "a\n", "b\n=======\n"), "malformed"),
    "lost opener": ("a\n", block("f.py", "a\n", "b\n") + "c\n=======\nd\n>>>>>>> REPLACE\n", "malformed"),
    "conflict in a block": ("<<<<<<< x\na\n=======\nb\n>>>>>>> y\n", block("f.py", "<<<<<<< x\na\n=======\nb\n>>>>>>> y\n", "b\n"), "b\n"),
    "underline": (("f.rst", RST), block("f.rst", RST, "Caption\n=======\nnew\n"), "Caption\n=======\nnew\n"),
    "new underline": (("f.rst", "text\n"), block("f.rst", "text\n", RST), RST),
    "stale underline": (("f.rst", RST), block("f.rst", "Heading\n=======\nold\n", "x\n"), "no-match"),
    "long underline": (("f.rst", "A\n=========\n"), block("f.rst", "A\n=========\n", "B\n"), "B\n"),
    "longer fence": (("f.md", "a\n"), f"f.md\n````\n{FENCED}````\n", FENCED),
    "tildes": (("f.md", "a\n"), f"f.md\n~~~\n{FENCED}~~~\n", FENCED),
    "bare inner fence": (("f.md", "a\n"), f"f.md\n```\nRun\n{FENCED}Done\n```\n", "ambiguous"),
    "quoted edit": (("f.md", "a\n"), f"f.md\n````\n{block('g', 'a', 'b')}````\n", block("g", "a", "b")),
    "how to run it": ("a\n", "f.py\n```sh\npython f.py\n```\n", "no-edit"),
    "lone closer": ("a\n", block("f.py", "z\n", "y\n") + "No.\n</think>\n" + block("f.py", "a\n", "b\n"), "b\n"),
    "broken draft": ("a\n", "f.py\n<<<<<<< SEARCH\na\n</think>\n\n" + diff("f.py", "@@\n-a\n+b\n"), "b\n"),
    "closer as content": ("a\n", "f.py\n```\n</think>\n```\n", "</think>\n"),
    "closer in a sentence": ("a\n", "f.py\n```\nb\n```\nIt drops the </think> tag.\n", "b\n"),
    "path after closer": ("a\n", "<think>Hm.</think>f.py\n```\nb\n```\n", "b\n"),
    "open thinking": ("a\n", "<think>\nf.py\n```\nb\n```\n", "truncated"),
    "call in prose": ("a\n", f"So:\n```json\n{replace('f.py', 'a', 'b')}\n```\nDone.", "b\n"),
    "call in tags": ("a\n", f"<tool_call>\n{replace('f.py', 'a', 'b')}\n</tool_call>", "b\n"),
    "calls as lines": ("a\n", replace("f.py", "a", "b") + "\n" + replace("f.py", "b", "c"), "c\n"),
    "cut call": ("a\n", replace("f.py", "a", "}}")[:-3], "truncated"),
    "not json": ("a\n", '{"name": "Edit", input: {}}', "malformed"),
    "half a pair": ("a\n", replace("f.py", "a", "\ud800"), "malformed"),
    "cline writes": ("a\n", "<write_to_file>\n<path>f.py</path>\n<content>\n</content> &lt;\n</content>\n</write_to_file>", "</content> &lt;\n"),
    "cut tags": ("a\n", "<write_to_file>\n<path>f.py</path>\n<content>\nb\n", "truncated"),
    "function tags": ("a\n", "<function=file_editor>\n<parameter=command>str_replace</parameter>\n<parameter=path>f.py</parameter>\n<parameter=old_str>a</parameter>\n<parameter=new_str>\nb\n</parameter>\n</function>", "b\n"),
    "excerpt beside a block": ("a\nb\n", "f.py\n```\na\n```\n" + block("f.py", "a\n", "x\n"), "ambiguous"),
    "result after a diff": ("a\n", diff("f.py", "@@\n-a\n+b\n") + "f.py\n```\nb\n```\n", "b\n"),
    "marker on both sides": ("a\n", diff("f.py", "@@\n-a\n\\ No newline\n+b\n\\ No newline\n"), "b\n"),
    "nothing": ("a\n", "", "no-edit"),
}  # fmt: skip
REFUSALS = ("no-edit", "no-match", "ambiguous", "exists", "truncated", "malformed")


@pytest.mark.parametrize("name", REPLIES)
def test_reply(name):
    file, reply, after = REPLIES[name]
    path, before = file if isinstance(file, tuple) else ("f.py", file)
    as_is = isinstance(after, dict) or after in REFUSALS
    check({path: before}, reply, after if as_is else {path: after})


@pytest.mark.parametrize(
    ("line", "path"),
    [
        ("### `src/__init__.py`:", "src/__init__.py"),
        ("**File:** `a_b.py`", "a_b.py"),
        ("**File: a.py**", "a.py"),
        ("1. **a.py** (new)", "a.py"),
        ("a.py:\n", "a.py"),
        ("Dockerfile", "Dockerfile"),
        (".gitignore", ".gitignore"),
        ("bin/run", "bin/run"),
        ("app/[id]/(home)/page.tsx", "app/[id]/(home)/page.tsx"),
        ("Field Notes/my nest.md", "Field Notes/my nest.md"),
        ("src\\b.py", "src/b.py"),
        ("Here is the new f.py", None),
        ("**Updated f.py**", None),
        ("See notes.md", None),
        ("**bin/run**", "bin/run"),
        ("Before/After", None),
        ("Output:", None),
        ("Done.", None),
        ("Example", None),
        ("https://example.invalid/a.py", None),
        ("v1.2", None),
        ("`main()`", None),
    ],
)
def test_a_sentence_is_not_a_path(line, path):
    check({"f.py": "a\n"}, f"{line}\n```\nb\n```\n", {path: "b\n"} if path else "no-edit")


def test_a_path_on_the_fence():
    for info in ("python g.py", "python:g.py", "g.py", 'python title="g.py"'):
        check({}, f"```{info}\nb\n```\n", {"g.py": "b\n"})


def test_a_block_after_talk_of_another_file_is_not_for_the_last_one():
    reply = block("f.py", "a\n", "x\n") + block("Now the same in g.py:", "b\n", "y\n")
    check({"f.py": "a\nb\n", "g.py": "b\n"}, reply, "malformed")


def test_a_bare_block_is_the_tasks_one_file():
    files, code = {"f.py": "a\n"}, "Try:\n```python\nb\n```\n"
    check(files, code, "no-edit")
    check(files, code + "Run:\n```sh\npytest\n```\n", {"f.py": "b\n"}, file="f.py")
    check(files, code + "Or:\n```python\nc\n```\n", "ambiguous", file="f.py")
    check(files, block("So:", "a\n", "b\n"), {"f.py": "b\n"}, file="f.py")
    check(files, "```diff\n@@\n-a\n+b\n```", {"f.py": "b\n"}, file="f.py")
    check(files, code + "g.py\n```\nc\n```", {"g.py": "c\n"}, file="f.py")


@pytest.mark.parametrize(
    "comment",
    [
        "# ...",
        "// rest of the code remains the same",
        "/* ... other methods ... */",
        "<!-- existing content -->",
        "{/* ... existing JSX ... */}",
        "# (rest of file unchanged)",
        "# Rest of the class",
        "-- remaining tables unchanged",
        "# other functions stay the same",
        "# same as before",
        "# … previous code …",
        "... rest of the file unchanged ...",
        "[rest of file unchanged]",
        "def b(): # ... unchanged",
        "# tests omitted for brevity",
        "# keep existing code",
    ],
)
def test_a_placeholder_needs_lost_lines(comment):
    files = {"f.py": "one()\ntwo()\nthree()\n"}
    check(files, f"f.py\n```\none()\n{comment}\n```\n", "placeholder")
    kept = f"one()\n{comment}\ntwo(2)\nthree()\n"
    check(files, f"f.py\n```\n{kept}```\n", {"f.py": kept})
    check({"f.py": kept}, f"f.py\n```\none()\n{comment}\n```\n", {"f.py": f"one()\n{comment}\n"})


@pytest.mark.parametrize(
    "line",
    [
        "...",
        "...rest",
        "# Wait...",
        "# Return the rest of the list",
        "# Existing users keep their plan",
    ],
)
def test_real_lines_are_no_placeholders(line):
    check({"f.py": "one()\ntwo()\n"}, f"f.py\n```\n{line}\n```\n", {"f.py": f"{line}\n"})


LINKS = {
    "d/f": "a\n",
    "in": {"symlink": "d"},
    "out": {"symlink": "../x"},
    "abs": {"symlink": "/elsewhere"},
    "git": {"symlink": ".git"},
    "loop": {"symlink": "loop"},
}


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        *[(path, {"d/n": "x\n"}) for path in ("in/n", "./d//n", "d/../d/n", "/project/in/n")],
        (".github/x", {".github/x": "x\n"}),
        *[
            (path, "unsafe-path")
            for path in (
                *("out", "out/n", "abs/n", "git/config", "loop", "/project2/n", "~/n", "..\\n"),
                *("d/.git/x", ".GIT/x", ".git", "d/../.git/x", "C:\\n", "in/../../n"),
            )
        ],
        *[(path, "exists") for path in ("d", "d/f/n")],
        *[(path, "malformed") for path in ("", ".", "a\0b", "n" * 300, "e/")],
    ],
)
def test_paths(path, expected):
    check(LINKS, {"name": "Write", "input": {"file_path": path, "content": "x\n"}}, expected)


def test_links_and_moves():
    link = "diff --git a/l b/l\nnew file mode 120000\n--- /dev/null\n+++ b/l\n@@ -0,0 +1 @@\n+{}\n"
    check(LINKS, link.format("d/f"), {"l": {"symlink": "d/f"}})
    check(LINKS, link.format("../x"), "unsafe-path")
    check(LINKS, "*** Begin Patch\n*** Delete File: out\n*** End Patch", {"out": None})
    script = {"text": "a\n", "executable": True}
    check({"a": script}, patch("a", "*** Move to: b\n"), {"a": None, "b": script})
    check({"a": "a\n", "b": "b\n"}, patch("a", "*** Move to: b\n"), "exists")
    check({"a": "a\n"}, "diff --git a/a b/b\nrename from a\nrename to ../b\n", "unsafe-path")


def refusal(content, edit):
    with pytest.raises(EditError) as caught:
        read_edit(edit, Memory({"f.py": content}))
    return caught.value


def test_refusals_show_the_real_lines():
    content = "".join(f"item_{n} = {n}\n" for n in range(1, 100))
    error = refusal(content, block("f.py", "item_40 = 40\nitem_41 = 0\n", ""))
    assert (error.line, error.path) == (41, "f.py")
    assert "41 | item_41 = 41" in error.detail
    assert "77 | item_77 = 77" in refusal(content, replace("f.py", "item_77 == 77", "")).detail
    assert "at lines 3, 6, 8" in str(refusal(TWO, replace("f.py", "x", "y")))

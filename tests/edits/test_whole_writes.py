"""A whole write loses nothing, and a real one goes through however short it is."""

import pytest
from support.edits import Memory, check

from editgate.edits import read_edit
from editgate.errors import DamagingEdit

SHAPES = (
    "import math\n\n\ndef area(r):\n    return math.pi * r * r\n\n\n"
    "def girth(r):\n    return math.pi * r\n\n\ndef label(r):\n    return f'r={r}'\n\n\n"
    "def half(r):\n    return r / 2\n"
)
CART = (
    "export function total(cart) {\n  return cart.sum;\n}\n\nexport function count(cart) {\n"
    "  return cart.length;\n}\n\nexport function empty(cart) {\n  return !cart.length;\n}\n"
)
TILL = (
    "class Till {\n    int open() {\n        return 1;\n    }\n    int close() {\n"
    "        return 2;\n    }\n    int count() {\n        return 3;\n    }\n}\n"
)
SLUG = (
    "def _lower(text):\n    return text.lower()\n\n\ndef dashes(text):\n    out = ''\n"
    "    for c in text:\n        out += '-' if c == ' ' else c\n    return out\n\n\n"
    "def slug(text):\n    return dashes(_lower(text))\n"
)
FILES = {
    "shapes.py": SHAPES,
    "cart.js": CART,
    "Till.java": TILL,
    "slug.py": SLUG,
    "app.yaml": "name: shop\nport: 80\nworkers: 2\ndebug: false\n",
    "site.css": "a {\n  color: red;\n}\nh1 {\n  margin: 0;\n}\np {\n  padding: 0;\n}\n",
    "README.md": "# Shop\n\nSells.\n\n## Install\n\nUse pip.\n\n## Run\n\nStart it.\n",
    "run.sh": '#!/bin/sh\necho "start"\ntest 1 < in\n',
}


def write(path, content):
    return {"name": "Write", "input": {"file_path": path, "content": content}}


def refusal(edit, files=FILES, **options):
    with pytest.raises(DamagingEdit) as raised:
        read_edit(edit, Memory(files), **options)
    return str(raised.value)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        *[("a=1\n".encode(wide), "a=2\n", "into UTF-8") for wide in ("utf-16", "utf-32")],
        ("a=1\n".encode("utf-16-be"), "a=2\n", "into UTF-8"),
        ("名前=1\nb=1\n".encode("shift-jis"), "名前=1\nb=2\n", "not UTF-8"),
        ("имя=1\nb=1\n".encode("cp1251"), "имя=1\nb=2\n", "not UTF-8"),
        *[
            (b"cr\xe8me\nb=1\n", f"cr{misread}me\nb=2\n", "garble")
            for misread in ("\ufffd", "?", "")
        ],
        ("crème\nb=1\n", "cr\ufffdme!\nb=2\n", "garble"),
        ("crème\nb=1\n", "crÃ¨me\nb=2\n", "garble"),
    ],
)
def test_a_write_keeps_the_encoding(old, new, said):
    added = "".join(f"+{line}\n" for line in new.splitlines())
    patch = f"*** Begin Patch\n*** Delete File: f.ini\n*** Add File: f.ini\n{added}*** End Patch\n"
    for edit in (write("f.ini", new), f"f.ini\n```\n{new}```\n", patch):
        assert said in refusal(edit, {"f.ini": old})


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"cr\xe8me\n", "cr\\u00e8me\n"),
        ("crème\n", "brûlée\n"),
        ("é = 1\n", "é = 1\nUNKNOWN = '\ufffd'\n"),
        ("crÃ¨me\n", "crème\n"),
    ],
)
def test_a_write_that_spoils_no_character_goes_through(old, new):
    check({"f.ini": old}, write("f.ini", new), {"f.ini": new})


@pytest.mark.parametrize(
    ("said", "path", "block"),
    [
        ("", "cart.js", "  return cart.sum + 1;\n"),
        ("", "cart.js", "export function count(cart) {\n  return cart.size;\n}\n"),
        ("", "cart.js", "export function total(cart) {\n  return cart.sum + 1;\n}\n"),
        ("", "shapes.py", "def volume(r, h):\n    return area(r) * h\n"),
        ("Remove the stray factor:", "shapes.py", "def half(r):\n    return r\n"),
        ("Add this at the bottom:", "shapes.py", "def twice(r):\n    return 2 * r\n"),
        ("Change the import line to:", "shapes.py", "import cmath as math\n"),
        ("The rest stays the same.", "shapes.py", "import math\n\n\ndef half(r):\n    return 1\n"),
        ("", "Till.java", "class Till {\n    int close() {\n        return 4;\n    }\n}\n"),
        ("", "app.yaml", "port: 8080\n"),
        ("", "site.css", "h1 {\n  margin: 1em;\n}\n"),
        ("", "README.md", "## Install\n\nUse uv.\n"),
    ],
)
def test_a_fragment_is_not_the_whole_file(said, path, block):
    assert "part of it" in refusal(f"{said}\n\n{path}\n```\n{block}```\n")
    assert "part of it" in refusal(f"```\n{block}```\n\n{said}\n", file=path)


@pytest.mark.parametrize(
    ("said", "path", "block"),
    [
        ("", "shapes.py", "from geometry import area, girth, half, label\n"),
        ("", "shapes.py", "import math\n\n\ndef area(r):\n    return math.pi * r**2\n"),
        ("Replace the function:", "slug.py", "def slug(text):\n    return text.lower()\n"),
        ("The others were unused.", "cart.js", "export function count(c) {\n  return c.size;\n}\n"),
        ("Here is the whole file:", "app.yaml", "port: 8080\n"),
        ("", "app.yaml", "port: 80\n"),
        ("", "README.md", "# Moved\n\nSee the wiki.\n"),
        ("Change the port line:", "app.yaml", FILES["app.yaml"].replace("80", "81")),
        ("Change only its name:", "shapes.py", SHAPES.replace("half", "halve")),
    ],
)
def test_a_real_rewrite_goes_through(said, path, block):
    check(FILES, f"{said}\n\n{path}\n```\n{block}```\n", {path: block})
    check(FILES, write(path, block), {path: block})


@pytest.mark.parametrize("form", ["{:6}\t", "{}\t", "{:6}→", "{} | ", "{:05}| ", "{}: ", "L{}: "])
def test_line_numbers_of_any_viewer_are_refused(form):
    lines = CART.replace("sum", "net").splitlines()
    numbered = [f"{form.format(n)}{line}\n" for n, line in enumerate(lines, 1)]
    assert "line numbers" in refusal(write("cart.js", "".join(numbered)))
    part = {"old_string": CART[: CART.index("}")], "new_string": "".join(numbered[:2])}
    assert "line numbers" in refusal({"file_path": "cart.js"} | part)
    if ":" not in form.format(1):
        assert "line numbers" in refusal(write("new.js", "".join(numbered)))


@pytest.mark.parametrize(
    ("path", "content", "said"),
    [
        ("cart.js", CART.replace("\n", "\\n"), "escaped twice"),
        ("cart.js", CART.replace("\n", "\\r\\n") + "\n", "escaped twice"),
        ("cart.js", CART.replace("\n", "\\n", 2), "escaped twice"),
        ("new.py", 'def f():\\n    return \\"a\\"\\n', "escaped twice"),
        ("run.sh", FILES["run.sh"].replace('"', '\\"'), "escaped twice"),
        ("run.sh", FILES["run.sh"].replace("<", "&lt;"), "escaped twice"),
        ("run.sh", "echo\n</content>\n", "tags"),
        ("new.sh", "echo</parameter>\n</invoke>", "tags"),
        ("README.md", "# Shop\n<system-reminder>\nBe good.\n</system-reminder>\n", "tags"),
        ("run.sh", '<file_content path="run.sh">\necho\n</file_content>\n', "tags"),
        ("run.sh", "echo\n<|im_end|>", "tags"),
        ("run.sh", "```sh\necho\n", "fence"),
        ("run.sh", "echo\n```\n", "fence"),
        ("run.sh", "```sh\necho\n```\nThat prints a line.\n", "fence"),
    ],
)
def test_what_belongs_to_the_conversation_is_refused(path, content, said):
    assert said in refusal(write(path, content))


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("ids.tsv", "1\tAda\n2\tBo\n3\tCy\n"),
        ("codes.yaml", "1: one\n2: two\n3: three\n"),
        ("README.md", "1. Sells.\n2. Use pip.\n3. Start it.\n"),
        ("README.md", "It prints:\n\n```\n1 | a\n2 | b\n3 | c\n```\n"),
        ("shapes.py", 'print("a\\n\\nb\\n")\n'),
        ("macros.tex", "\\newcommand{\\name}{Shop}\\newpage\n"),
        ("prompt.py", 'PROMPT = """\n<tool_call>\n{}\n</tool_call>\n"""\n'),
        ("prompt.md", "Answer so:\n<tool_call>\n{}\n</tool_call>\n"),
        ("feed.xml", "<content>\nHello\n</content>\n"),
        ("usage.md", "```sh\nmake\n```\n"),
        ("usage.md", "```\nmake\n```\nor\n```\njust\n```\n"),
    ],
)
def test_content_that_only_looks_so_is_written(path, content):
    check(FILES, write(path, content), {path: content})


@pytest.mark.parametrize(
    ("path", "opener", "content"),
    [
        ("run.sh", "```", "echo\n"),
        ("Makefile", "\n~~~make", "all:\n\ttrue\n"),
        ("README.md", "```markdown", "# Shop\n\n```sh\nmake\n```\n"),
    ],
)
def test_a_fence_round_the_content_is_dropped(path, opener, content):
    check(FILES, write(path, f"{opener}\n{content}{opener.strip()[:3]}\n"), {path: content})


def test_a_page_needs_no_definitions_for_what_it_mentions():
    old = "# Shop\n\n## Use\n\nimport shop\n\n## More\n\nOne.\n\nTwo.\n\nThree.\n"
    new = "# Store\n\nSee shop.example for all of it.\n"
    check({"README.md": old}, f"README.md\n```\n{new}```\n", {"README.md": new})


def test_a_fence_that_the_agents_own_tool_would_write_is_refused():
    assert "fence" in refusal(write("run.sh", "```sh\necho\n```\n"), as_sent=True)


@pytest.mark.parametrize(
    "stand_in",
    [
        "export function count(cart) { /* unchanged */ }",
        "export function count(cart) {} // same as before",
        "// keep the rest",
        "// Keep the current functions here",
        "// ... (count and empty)",
        "// ... resto del código ...",
        "/* retain all other helpers */",
    ],
)
def test_any_way_to_say_keep_the_rest(stand_in):
    content = f"export function total(cart) {{\n  return 0;\n}}\n{stand_in}\n"
    check(FILES, write("cart.js", content), "placeholder")


@pytest.mark.parametrize("closers", ["```\n", "```\n```\n"])
def test_a_fence_that_is_opened_twice(closers):
    check(FILES, f"```sh\nrun.sh\n```sh\necho\n{closers}Done.\n", {"run.sh": "echo\n"})

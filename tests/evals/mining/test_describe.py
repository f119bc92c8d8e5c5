"""What a case says, and how an answer in code is read. Nothing here runs a test."""

from datetime import UTC, datetime

import pytest
from support.evals import change, snippet

from editgate.change import Change, File
from editgate.evals import context
from editgate.evals.mining import draft, instruction
from editgate.evals.mining.history import Commit
from editgate.evals.running.grade import likeness
from editgate.evals.snippets import code_in, splice
from editgate.evals.split import Split, only_style, sweeping
from editgate.workspace import Repository

NOW = datetime(2026, 5, 1, tzinfo=UTC)
CODE = "def f(x):\n    return x + 1\n"
ASKED = snippet("f")


def test_a_message_loses_its_trailers_and_its_answer():
    solution = change(a__py=(CODE, "def f(x):\n    y = round(x * 100)\n    return max(y, 0)\n"))
    message = (
        "Round to cents (fixes #12)\n\nNow  y = round(x *  100) is used.\n\n"
        "```\nreturn max(y, 0)\n```\n\nTo see it:\n\n    f(0.29)\n\n"
        "Closes #12\nSigned-off-by: Tests <tests@example.invalid>\nChange-Id: I1\n"
    )
    assert instruction.describe([Commit("a", (), NOW, message)], solution) == (
        "Round to cents\n\nNow  [...] is used.\n\nTo see it:\n\n    f(0.29)"
    )
    rewritten = instruction.rewrite("Round", solution, lambda _: "Use `return max(y, 0)` there.")
    assert rewritten == "Use `[...]` there."


def test_context_is_the_old_code_with_what_it_uses(make_repo):
    filler = "".join(f"def unrelated_{n}():\n    return {n}\n\n\n" for n in range(30))
    old = f"import yaml\nfrom .rates import vat\n\n\n{filler}def total(net):\n    return vat(net)\n"
    rates = 'def vat(net):\n    """Adds tax.\n\n    More."""\n    return net * 1.2\n'
    rates += "\n\ndef _hid(): ...\n"
    files = {
        "src/shop/cart.py": old,
        "src/shop/rates.py": rates,
        "tests/test_a.py": "def t(): ...\n",
    }
    with Repository(make_repo(files)) as repo:
        base = repo.tree("HEAD")
        new = File(old.replace("vat(net)", "yaml.dump(vat(net))").encode())
        solution = repo.diff(base, base.with_files({"src/shop/cart.py": new}))
        shown = context.context_for(base, solution)
        assert "⋮\ndef total(net):\n    return vat(net)\n" in shown
        assert "return net * 1.2" in shown
        assert not any(word in shown for word in ("unrelated_3", "_hid", "yaml.dump"))
        assert draft.symbols(solution) == ("src/shop/cart.py::total",)
        found = draft.tags(base, solution, "Fix the total", NOW)
        assert found == ("area:shop", "kind:fix", "lib:yaml", "size:tiny", "year:2026")

        summary = context.api_summary(base, ["src/shop/rates.py"])
        assert summary.startswith('src/shop/rates.py\n```\ndef vat(net):\n    """Adds tax."""\n```')
        assert "def t(" not in summary
        padding = context.padding(base, ["src/shop/rates.py"], 400)
        assert padding.startswith("src/shop/cart.py")
        assert 380 < len(padding) < 440


def test_one_function_of_modest_size_ranks_first():
    def grown(functions, lines):
        body = "".join(f"    x += {n}\n" for n in range(lines))
        return draft.rank(
            change(a__py=("", "".join(f"def f{n}(x):\n{body}" for n in range(functions))))
        )

    assert 1 == grown(1, 20) > grown(1, 1) > grown(1, 200)
    assert grown(1, 20) > grown(4, 5)


def test_splitting_and_the_cheap_drops():
    paths = [
        "pkg/testing.py",
        "history.py",
        "tests/data/a.md",
        "web/a.test.ts",
        "CHANGELOG",
        "docs/a.rst",
    ]
    parts = Split.of(Change.between({}, dict.fromkeys(paths, File(b"x"))))
    assert parts.solution.paths == ["history.py", "pkg/testing.py"]
    assert parts.tests.paths == ["tests/data/a.md", "web/a.test.ts"]
    assert only_style(change(a__py=(CODE, 'def f( x ):\n    """Doc."""\n    return (x+1)  # ok\n')))
    assert not only_style(change(a__py=(CODE, CODE.replace("1", "1.0"))))
    assert not only_style(change(a__yaml=("a:\n  b: 1\n", "a:\nb: 1\n")))
    assert sweeping(change(a__py=(CODE, None), b__py=(None, CODE)), "Tidy")
    assert sweeping(
        change(**{f"m{n}__py": (CODE, CODE.replace("f", "g")) for n in range(20)}), "Tidy"
    )
    assert not sweeping(change(**{f"m{n}__py": (None, CODE * 20) for n in range(20)}), "Add a shop")


@pytest.mark.parametrize(
    "reply",
    [
        CODE,
        f"Sure!\r\n\r\n```python\r\n{CODE}```\r\nHope that helps.",
        f"Before:\n```\ndef f(x): ...\n```\nAfter:\n````py\n{CODE}````\nTry:\n```\nf(1)\n```",
        f"<think>\n```\ndef g(): ...\n```\n</think>\nHere it is:\n\n{CODE}\nThis adds one.",
        f"```\n{CODE}```\nTry:\n```\ndef main():\n    print(f(1))\n```",
        f"```\n{CODE}```\nTry:\n```\nfrom snippet import f as g\n\nf = g(1)\n```",
        f"```sh\npip install x\n```\n```\n{CODE}```\nIt was:\n```\n{ASKED.context}```",
        f"```\n{CODE}```\n```\nclass Demo:\n    def run(self): ...\n```",
        "1. Like so:\n   ```\n   def f(x):\n       return x + 1\n   ```\n",
    ],
)
def test_fences_and_chatter_are_stripped(reply):
    assert code_in(reply, ASKED).strip() == CODE.strip()


@pytest.mark.parametrize(
    "reply", ["", "I cannot do that.", f"```\n{CODE}", "@@ -1 +1 @@\n-a\n+b\n"]
)
def test_edits_and_unfinished_replies_are_left_to_the_gate(reply):
    assert code_in(reply, ASKED) is None


def test_an_answer_that_is_given_in_parts_is_joined():
    parts = ["import os\n", "def g():\n    return os\n", "def f():\n    return g()\n", "x = f()\n"]
    reply = "".join(f"```\n{part}```\n" for part in parts)
    assert code_in(reply, ASKED) == "\n\n".join(parts[:3])


def test_stripping_does_not_mend_broken_code():
    assert code_in(broken := f"{CODE}\nprint(f(1)\n", ASKED) == broken


def test_a_snippet_finds_its_place():
    box = "class Box:\n  def size(self):\n    return 0\n"
    method = "def empty(self):\n    return True\n"
    added = f"{box}\n  def empty(self):\n      return True\n"
    assert (
        splice(box, method) == splice(box, "    def empty(self):\n        return True\n") == added
    )
    assert splice(box, "def size(self):\n  return 1\n") == box.replace("0", "1")
    assert splice(box, added) == added
    assert (
        splice(CODE, "import os\n\ndef f(x):\n    return os\n")
        == "import os\ndef f(x):\n    return os\n"
    )
    assert splice("def f(x):", "    return x + 1\n") == CODE


def test_likeness_is_measured_against_the_change_not_the_file():
    long = "a = 1\n" * 500
    reference = change(a__py=(long, f"{long}b = 'right'\n"))
    assert likeness(change(a__py=(long, f"{long}\n\nb = 'right'  \n")), reference).exact
    quoted = likeness(change(a__py=(long, f'{long}b = "right"\n')), reference)
    assert (quoted.exact, quoted.equivalent, quoted.distance) == (False, True, 2)
    assert likeness(Change(), reference).similarity == 0

"""What a prompt must give, and which tests pin private names. Nothing here runs a test."""

import json
from datetime import UTC, datetime

import pytest
from support.evals import change

from editgate.errors import UsageError
from editgate.evals.mining import instruction
from editgate.evals.mining.history import Commit
from editgate.evals.mining.needs import needs, without_private
from editgate.evals.mining.pull_requests import PullRequests

PYTHON = '''\
LIMIT = 9


def f(x, *, strict: bool = False, **more):
    if more.get("compact") or x > LIMIT:
        raise ValueError(f"{x} is too large, by far")
    return _helper(x).isoformat()


def _helper(x):
    return re.split("big|small", x)


class Box:
    """Holds things."""

    def __init__(self, size):
        self.room = size
'''
PYTHON_TEST = """\
def test_it():
    a.f(a.LIMIT, strict=True, **{"compact": 1}).isoformat()
    raises(ValueError, match=r"10 is too large, by far")
    assert a.Box(2).room == a.f("small")
"""
TYPESCRIPT = """\
export class Cart {
  addMany(times: number, cents: number): void {
    if (cents < 0) throw new RangeError(`no price of ${cents}`);
    this.last = { times, inCents: cents };
  }
}
export const twice = (n: number): number => n * 2;
"""
TYPESCRIPT_TEST = """\
test("no price of any kind", () => {
  expect(() => cart.addMany(twice(1), -1)).toThrow("no price of -1");
  expect(cart.last.inCents).toBe(1);
});
"""
GO = """\
package cart

import "errors"

type Cart struct {
\tItems []int `json:"things"`
\tkey   int
}

// Add puts one in.
func (c *Cart) Add(times, cents int) error {
\treturn fmt.Errorf("no price of %d", cents)
}
"""
GO_TEST = """\
package cart

import "errors"

func TestAdd(t *testing.T) {
\tkey := Cart{Items: nil}
\tcheck(key.Add(1, -1), "no price of -1", `{"things":[]}`)
}
"""


@pytest.mark.parametrize(
    ("solution", "tests", "rows"),
    [
        (
            change(a__py=("def f(x):\n    return x\n", PYTHON)),
            change(test_a__py=(None, PYTHON_TEST)),
            [
                "- a.py: `LIMIT`",
                "- a.py: `def f(x, *, strict: bool = False, **more)`",
                "- a.py: `class Box`\n  Holds things.",
                "- a.py, in Box: `def __init__(self, size)`",
                "- The name `room`",
                '- A `ValueError` being raised, as with f"{x} is too large, by far"',
                '- The text "compact"',
                '- The text f"{x} is too large, by far"',
                '- A text that holds "small"',
            ],
        ),
        (
            change(a__ts=("export class Cart {\n}\n", TYPESCRIPT)),
            change(a__test__ts=(None, TYPESCRIPT_TEST)),
            [
                "- a.ts, in Cart: `addMany(times: number, cents: number): void`",
                "- a.ts: `export const twice = (n: number): number`",
                "- The name `inCents`",
                "- The name `last`",
                "- The text `no price of ${cents}`",
            ],
        ),
        (
            change(a__go=(None, GO)),
            change(a_test__go=(None, GO_TEST)),
            [
                "- a.go: `type Cart struct`",
                '- a.go, in Cart: `Items []int `json:"things"``',
                "- a.go, in Cart: `func (c *Cart) Add(times, cents int) error`\n  Add puts one in.",
                '- A text that holds `{"things":[]}`',
                '- The text "no price of %d"',
            ],
        ),
        (
            change(A__java=("class A {}", 'class A {\n int f(int a) { no("not so big"); }\n}')),
            change(ATest__java=(None, 'class ATest { void t() { is(a.f(1), "not so big"); } }')),
            ["- A.java, in A: `int f(int a)`", '- The text "not so big"'],
        ),
    ],
    ids=["python", "typescript", "go", "java"],
)
def test_all_that_hidden_tests_need_is_told(solution, tests, rows):
    found = needs(solution, tests)
    assert [need.told for need in found] == rows
    told = instruction.with_interface("Do it", solution, tests)
    assert [(need.given(told), need.given("Do it")) for need in found] == [(True, False)] * len(
        rows
    )


def test_what_is_there_already_or_is_not_used_is_not_needed():
    old = 'def f(x):\n    raise KeyError("no such thing")\n'
    new = 'def f(x: int, fast=False):\n    """No such thing here."""\n    g("no such thing")\n'
    test = 'def test_f():\n    assert f(1) == "no such thing"\n'
    assert needs(change(a__py=(old, new)), change(test_a__py=(None, test))) == []
    (need,) = needs(change(a__py=(old, new)), change(test_a__py=(None, "f(1, True)\n")))
    assert (need.given("Let f be quick"), need.given("Give f a flag, fast")) == (False, True)


@pytest.mark.parametrize(
    ("path", "text", "left"),
    [
        (
            "test_a__py",
            "from a import f, _own\n\ndef box():\n    return _own()\n\ndef test_b():\n  box()\n"
            "\nclass T:\n    @patch('a._own')\n    def test_g(self): ...\n"
            "\ndef test_f():\n    f()\n",
            "from a import f class T: pass def test_f(): f()",
        ),
        (
            "a_test__go",
            'package a\nimport (\n"os"\n"testing"\n)\nfunc TestA(t *testing.T) { os.Exit(_own) }\n'
            "func TestB(t *testing.T) {}\n",
            'package a import ( "testing" ) func TestB(t *testing.T) {}',
        ),
        (
            "a__test__ts",
            'import { f, _own } from "./a";\nit("a", () => c["_own"]);\nit("b", f);\n',
            'import { f } from "./a"; it.skip("left out: it uses private names", () => {}); '
            'it("b", f);',
        ),
    ],
    ids=["python", "go", "typescript"],
)
def test_tests_that_use_private_names_are_cut_out(path, text, left):
    (file,) = without_private(change(**{path: (None, text)}), ["_own"])
    assert " ".join(file.after.text.split()) == left


@pytest.mark.parametrize(
    "text",
    ["Fix #12", "PROJ-1234", "fixes gh-9", "Bugfix for issue 7", "See https://x.test/7", "wip"],
)
def test_a_ticket_number_is_no_instruction(text):
    assert not instruction.says_something(f"{text}\n\n{instruction.HEADING}\n- a.py: `def f(x)`")
    assert instruction.says_something(f"{text}: round prices")


def test_pull_requests_are_found_by_commit_or_number(tmp_path):
    body = "<!-- Say why. -->\r\n## Why\r\nCents got lost.\r\n## Checks\r\n- [x] Tests\r\n"
    rows = [
        {"number": 1, "title": "Round", "body": body, "mergeCommit": {"oid": "a"}},
        {
            "number": 2,
            "title": "Sort",
            "body": None,
            "mergeCommit": None,
            "commits": [{"oid": "b"}],
        },
        {"number": 3, "title": "Trim", "merge_commit_sha": "z", "commits": 4},
    ]
    (path := tmp_path / "pulls.json").write_text(json.dumps(rows))

    def about(name, message):
        return PullRequests.read(path).about([Commit(name, (), datetime.now(UTC), message)])

    assert about("a", "Fix #2") == ["Round\n\n## Why\nCents got lost."]
    assert [about("b", "x"), about("c", "x (#3)"), about("c", "x")] == [["Sort"], ["Trim"], []]
    path.write_text('[{"number": 1}]')
    with pytest.raises(UsageError, match=r"title: Field required\. Write it with"):
        PullRequests.read(path)


def test_tests_that_pin_the_shape_of_private_code_are_found():
    old = "def _pair():\n    return 1, 2\n"
    new = "def _pair() -> int:\n    return 1\n\n\nclass _Box:\n    def __init__(self, a): ...\n"
    patching = "def test_a():\n    patch('a._pair', fake)\n    assert f() == %d\n"
    boxing = "\n\ndef test_b():\n    a._Box(1)\n"
    solution, tests = (
        change(a__py=(old, new)),
        change(test_a__py=(patching % 2, patching % 1 + boxing)),
    )
    assert {(need.name, need.private) for need in needs(solution, tests)} == {
        ("_pair", True),
        ("_Box", True),
    }
    untouched = change(test_a__py=(patching % 2, patching % 2 + "\n\ndef test_c(): ...\n"))
    assert needs(solution, untouched) == []


def test_the_docs_and_what_tests_say_of_themselves_fill_out_a_task():
    docs = change(guide__md=("", "Sums are now rounded down.\n"))
    assert instruction.logged(docs) == ["The documentation gains:\n\nSums are now rounded down."]
    test = 'def test_a():\n    """Halves go\n    down.\n\n    Use floor."""\n'
    told = instruction.with_interface("Round", change(), change(test_a__py=(None, test)))
    assert told.splitlines()[2:] == [instruction.HEADING, "- Behaviour: Halves go down."]

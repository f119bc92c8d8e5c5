"""The demo's repository and its scripted agent."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from editgate.agents import Turn
from editgate.errors import UsageError
from editgate.gate import Gate
from editgate.loop.task import Task
from editgate.store.records import DEMO_DOOR
from editgate.workspace.git import Git

INSTRUCTION = "Splitting a bill loses cents. Make the shares add up to the total."
MUST_PASS = "tests/test_bill.py::test_no_cent_is_lost"

FILES = {
    # It is tested with editgate's own interpreter, whose plugins would only slow it down.
    "pyproject.toml": '[tool.pytest.ini_options]\npythonpath = ["."]\n'
    'addopts = "--disable-plugin-autoload"\n',
    "bill.py": '''\
def split(cents, people):
    """Each person's share of a bill, in cents."""
    share = cents // people
    return [share] * people
''',
    "tests/test_bill.py": """\
from bill import split


def test_even_bill():
    assert split(900, 3) == [300, 300, 300]


def test_shares_are_fair():
    shares = split(1003, 4)
    assert max(shares) - min(shares) <= 1


def test_no_cent_is_lost():
    assert sum(split(1000, 3)) == 1000
""",
}


@dataclass(frozen=True)
class ScriptedEdit:
    title: str
    body: str

    @property
    def edit(self) -> str:
        old = "    share = cents // people\n    return [share] * people\n"
        new = f"    share, left = divmod(cents, people)\n    {self.body}\n"
        return f"bill.py\n<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n"


SCRIPT = (
    ScriptedEdit("a broken edit", "return [share + left] + [share] * (people - 1"),
    ScriptedEdit("plausible, but wrong", "return [share + left] + [share] * (people - 1)"),
    ScriptedEdit("a right one", "return [share + 1] * left + [share] * (people - left)"),
)


def agent(turn: Turn) -> str:
    return SCRIPT[turn.attempt - 1].edit


def task(
    gate: Gate,
    instruction: str = INSTRUCTION,
    model: str = "scripted",
    path: str = "bill.py",
    test: str = MUST_PASS,
) -> Task:
    return Task(gate, instruction, door=DEMO_DOOR, model=model, files=[path], must_pass=[test])


def create(root: Path, files: Mapping[str, str] = FILES) -> None:
    if root.exists() and (not root.is_dir() or any(root.iterdir())):
        raise UsageError(f"The demo makes a repository of its own, and {root} is not empty.")
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    # The user's own settings may ask for hooks, a signature or a name.
    git = Git(root).with_env(GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")
    git("init", "--quiet", "--template=", "--initial-branch=main")
    git("add", "--all", "--force")
    author = ("-c", "user.name=editgate demo", "-c", "user.email=demo@example.invalid")
    git(*author, "commit", "--quiet", "-m", "Open the shop")

"""A working tree that an agent shares with its user, over many turns."""

import json
import random

import pytest
from support.repos import cli, commit, git, write

from editgate import Gate
from editgate.hooks.handler import handle

pytestmark = pytest.mark.slow

POLICY = "checks: [{use: python-compile}]\ndepth: {finish: static}\nretry: {attempts: 2}\n"
REVIEWED = "criteria: [{forbid: sensitive, severity: review}]\nescalate: [{person: {}}]\n"
# Far enough apart for git to merge a change to one with a change to the other.
SHARED = "agent = 0\n" + "".join(f"line_{n} = {n}\n" for n in range(8)) + "user = 0\n"


class Day:
    def __init__(self, gate):
        self.gate, self.root, self.calls = gate, gate.repo.root, 0

    def send(self, name, session="s", **more):
        event = {"hook_event_name": name, "session_id": session, "cwd": str(self.root)}
        return handle(self.gate, event | {"tells_of_commands": True} | more)

    def prompt(self, text="Go on", **more):
        assert self.send("UserPromptSubmit", prompt=text, **more) == {}

    def shell(self, act, **more):
        self.calls += 1
        call = {"tool_name": "Bash", "tool_input": {"command": "work"}, "tool_use_id": self.calls}
        assert self.send("PreToolUse", **call, **more) == {}
        act()
        assert self.send("PostToolUse", **call, **more) == {}

    def edit(self, path, content):
        """Whether it was let through, and so written."""
        fields = {"file_path": path, "content": content}
        if allowed := self.send("PreToolUse", tool_name="Write", tool_input=fields) == {}:
            write(self.root, {path: content})
        return allowed

    def stop(self, **more):
        """The answer that ends the turn, however often the agent is sent back."""
        for _ in range(6):
            if (answer := self.send("Stop", **more)).get("decision") != "block":
                return answer
        raise AssertionError("The agent is never allowed to stop.")

    def read(self, path):
        return (self.root / path).read_text()

    def with_line(self, index, line):
        lines = self.read("shared.py").splitlines()
        lines[index] = line
        return "\n".join(lines) + "\n"

    def run(self, *args):
        return cli(*args, "--repo", self.root)

    def json(self, *args):
        return json.loads(self.run(*args, "--json").stdout)

    def accepted(self):
        return {one["id"] for one in self.json("log") if one["status"] == "accepted"}


@pytest.fixture
def day(make_repo):
    with Gate(make_repo({"editgate.yaml": POLICY, "shared.py": SHARED})) as gate:
        yield Day(gate)


def test_the_users_typing_is_not_the_agents_work(day):
    day.prompt("What does this do?")
    day.shell(lambda: None)
    write(day.root, {"mine.py": "def unfinished(:\n"})
    assert day.send("Stop") == {} and day.json("log") == []


def test_what_a_switch_brings_is_not_the_agents_work(day):
    git(day.root, "switch", "-qc", "other")
    commit(day.root, {"theirs.py": "def broken(:\n"})
    git(day.root, "switch", "-q", "main")
    day.prompt()
    day.shell(lambda: git(day.root, "switch", "-q", "other"))
    assert day.send("Stop") == {}


def test_a_commit_of_the_agents_own_is_still_its_work(day):
    day.prompt()
    day.shell(lambda: commit(day.root, {"new.py": "def broken(:\n"}))
    assert "new.py" in day.send("Stop")["reason"]


def test_undo_leaves_the_users_lines_in_the_same_file(day):
    day.prompt()
    assert day.edit("shared.py", day.with_line(0, "agent = 1")) and day.edit("new.py", "x = 1\n")
    assert day.stop() == {}
    write(day.root, {"shared.py": day.with_line(-1, "user = 1")})
    assert "-agent = 1" in day.run("undo", "--dry-run").stdout
    assert "agent = 1" in day.read("shared.py")
    assert day.run("undo", "--file", "shared.py").exit_code == 0
    assert day.read("shared.py") == SHARED.replace("user = 0", "user = 1")
    assert day.read("new.py") == "x = 1\n"


def test_failed_work_is_carried_until_it_is_undone(day):
    day.prompt()
    day.shell(lambda: write(day.root, {"new.py": "def broken(:\n"}))
    assert "has not passed" in day.stop()["systemMessage"]
    day.prompt("What time is it?")
    answer = day.send("Stop")
    assert "decision" not in answer and "editgate undo" in answer["systemMessage"]
    assert day.json("status")["work"][0]["files"] == ["new.py"] and not day.accepted()
    assert day.run("undo").exit_code == 0
    assert "Nothing is open" in day.run("status").stdout


def test_a_stash_does_not_mix_up_whose_work_it_is(day):
    day.prompt()
    day.shell(lambda: write(day.root, {"shared.py": day.with_line(0, "agent = (")}))
    write(day.root, {"shared.py": day.with_line(-1, "user = 1")})
    day.stop()
    git(day.root, "stash")
    assert "Nothing is open" in day.run("status").stdout
    git(day.root, "stash", "pop")
    day.prompt()
    assert "has not passed" in day.stop()["systemMessage"]
    day.prompt()
    assert day.edit("shared.py", day.with_line(0, "agent = 2")) and day.stop() == {}
    assert day.run("undo").exit_code == 0
    assert day.read("shared.py") == SHARED.replace("user = 0", "user = 1")


def test_work_is_not_put_down_to_an_earlier_conversation_that_wrote_the_same(day):
    for session in ("first", "second"):
        day.prompt(session=session)
        day.shell(lambda: write(day.root, {"new.py": "def broken(:\n"}), session=session)
        assert "new.py" in day.send("Stop", session=session)["reason"]
        write(day.root, {"new.py": None})


def test_a_policy_that_the_agent_wrote_does_not_judge_it(day):
    day.prompt()
    day.shell(lambda: write(day.root, {"editgate.yaml": "mode: shadow\n"}))
    day.stop()
    day.prompt(session="later")
    day.shell(lambda: write(day.root, {"new.py": "def broken(:\n"}), session="later")
    assert "new.py" in day.send("Stop", session="later")["reason"]


class User:
    """Works at random, and remembers every byte."""

    def __init__(self, day, chance, story):
        self.day, self.chance, self.story = day, chance, story
        self.line, self.files, self.took_the_blame = "user = 0", {}, False
        self.approvals = 0

    def type(self):
        self.line = f"user = {len(self.story)}"
        self.story.append(self.line)
        write(self.day.root, {"shared.py": self.day.with_line(-1, self.line)})

    def act(self):
        day = self.day
        act = self.chance.choice(["type", "type", "file", "commit", "stash", "undo", "redo"])
        self.story.append(act)
        if act == "type":
            self.type()
        elif act == "file":
            content = self.chance.choice(["x = 1\n", "def unfinished(:\n"])
            self.files[f"mine_{len(self.story)}.py"] = content
            write(day.root, self.files)
        elif act == "commit":
            commit(day.root, {})
            self.took_the_blame |= "+" in day.read("shared.py")  # now it is an old failure
        elif act == "stash" and git(day.root, "diff", "HEAD"):
            git(day.root, "stash")
            day.run("status")
            git(day.root, "stash", "pop")
        elif act in ("undo", "redo"):
            day.run("undo", *["--redo"] * (act == "redo"))

    def review(self):
        """Perhaps much later than it was asked for, and after any amount of other work."""
        day = self.day
        for waiting in day.json("status")["reviews"][:1]:
            self.story.append(word := self.chance.choice(["approve", "approve", "reject"]))
            broken = "+" in day.read("shared.py")
            if day.run("review", word, waiting["id"]).exit_code == 0 and word == "approve":
                self.approvals += 1
                self.took_the_blame |= broken or "+" in day.read("shared.py")

    def has_lost_nothing(self):
        lines = self.day.read("shared.py").splitlines()[1:]
        files = {path: self.day.read(path) for path in self.files}
        return lines == [*SHARED.splitlines()[1:-1], self.line] and files == self.files


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_any_day_keeps_the_users_bytes_and_accepts_no_broken_work(day, seed):
    commit(day.root, {"editgate.yaml": POLICY + REVIEWED})
    chance, story = random.Random(seed), []
    user = User(day, chance, story)
    for turn in range(80):
        if turn >= 8 and user.approvals:
            break
        day.prompt()
        for _ in range(chance.randrange(3)):
            line = f"agent = {len(story) + 1}" + chance.choice(["", " +", "  # sensitive"])
            by_shell, content = chance.random() < 0.5, day.with_line(0, line)
            story.append(f"{line} by {'shell' if by_shell else 'edit'}")
            if by_shell:
                day.shell(lambda content=content: write(day.root, {"shared.py": content}))
            else:
                day.edit("shared.py", content)
            if chance.random() < 0.4:
                user.type()
        if chance.random() < 0.8:  # otherwise the user interrupts
            story.append("stop")
            before, line = day.accepted(), day.read("shared.py").splitlines()[0]
            answer = day.stop()
            if line.endswith("+") and not user.took_the_blame:
                assert day.accepted() == before and answer, "; ".join(story)
            elif not line.endswith("+"):
                assert "mine_" not in str(answer), "; ".join(story)
        for _ in range(chance.randrange(3)):
            user.act()
        if chance.random() < 0.7:
            user.review()
        assert user.has_lost_nothing(), "; ".join(story)
    assert user.approvals, "This seed tries no approval."

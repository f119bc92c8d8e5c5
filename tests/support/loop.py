"""A quick policy and short edits. The checks are real, but no test suite has to start."""

import json

from support.repos import PROJECT, replace

# `BAD` is rejected, and so is `WORSE`, for another reason. Touching `risky/` needs review.
QUICK = """\
checks: []
sandbox: {kind: process}
integrity: {enabled: false}
criteria:
  - {forbid: BAD, name: no-bad}
  - {forbid: WORSE, name: no-worse}
  - {protect: "risky/**", severity: review}
"""
OLD = "    return sum(xs) / len(xs)\n"
ORIGINAL = PROJECT["stats.py"]
EMPTY_TEST = "from stats import mean\n\n\ndef test_empty():\n    assert mean([]) == 0.0\n"
MUST_PASS = "tests/test_empty.py::test_empty"


def project(policy=""):
    return PROJECT | {"editgate.yaml": QUICK + policy}


def edit(line):
    """SEARCH/REPLACE text that gives mean() this body."""
    return f"stats.py\n<<<<<<< SEARCH\n{OLD}=======\n    {line}\n>>>>>>> REPLACE\n"


def call(line):
    return json.loads(replace("stats.py", OLD, f"    {line}\n"))


def new_file(path, content="x = 1\n"):
    return {"name": "Write", "input": {"file_path": path, "content": content}}


BAD = edit("return 0  # BAD")
WORSE = edit("return 0  # WORSE")
WRONG = edit("return 0.0")
RIGHT_LINE = "return sum(xs) / len(xs) if xs else 0.0"
RIGHT = edit(RIGHT_LINE)


class Scripted:
    """An agent that gives these answers in turn, and the last one for ever."""

    def __init__(self, *answers):
        self.answers = answers
        self.turns = []

    def __call__(self, turn):
        answer = self.answers[min(len(self.turns), len(self.answers) - 1)]
        self.turns.append(turn)
        return answer(turn) if callable(answer) else answer


def stats(repo):
    return (repo / "stats.py").read_text()

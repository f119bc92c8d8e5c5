"""Cases, runs and answers that the tests of eval sets share."""

import json

from editgate.cases import Case
from editgate.cases.sets import write_set
from editgate.change import Change, File
from editgate.evals.runs import Result, Run, Variant
from support.repos import cli


def snippet(name, **fields):
    """A case with no tests, which is quick to grade."""
    usual = {
        "id": name,
        "instruction": f"Make {name} return 1.",
        "context": f"def {name}():\n    return 0\n",
        "ground_truth": f"def {name}():\n    return 1\n",
    }
    return Case.model_validate(usual | fields)


def change(**sides):
    """Each argument is a path, with `__` for a dot, and its text before and after."""
    files = {name.replace("__", "."): pair for name, pair in sides.items()}
    before, after = ({p: t[n] and File(t[n].encode()) for p, t in files.items()} for n in (0, 1))
    return Change.between(before, after)


def saved(path, *cases):
    write_set(path, cases)
    return path


def made_run(name, outcomes, tags=lambda number: (), **fields):
    """A run from one letter a case: passed, failed, silent wrong, error or ungraded."""
    statuses = {"p": "passed", "f": "failed", "s": "failed", "e": "error", "u": "ungraded"}
    results = [
        Result(
            case=f"c{number}",
            status=statuses[letter],
            failure={"f": "syntax", "s": "wrong-logic"}.get(letter),
            silent_wrong=letter == "s",
            attempts=1,
            tags=tags(number),
            **fields,
        )
        for number, letter in enumerate(outcomes)
    ]
    return Run(
        id=name,
        started="2026-06-01T00:00:00+00:00",
        set="set.jsonl",
        set_hash="0" * 16,
        planned={result.case: "" for result in results},
        variant=Variant(agent="command"),
        results=results,
    )


def answer(*args, code=0):
    """The JSON that a command prints."""
    done = cli(*args, "--json")
    assert done.exit_code == code, done.stdout + done.stderr
    return json.loads(done.stdout)


def refusal(*args):
    """The message of a command that is used wrongly."""
    done = cli(*args)
    assert done.exit_code == 2, done.stdout + done.stderr
    return done.stderr

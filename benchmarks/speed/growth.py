"""How time and memory grow with the number of files, and with the number of tests."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

from changes import as_diff
from projects import new_repo, run
from timing import Row, timed, warmed

from editgate import Gate

_SETTINGS = {"pytest.ini": "[pytest]\npythonpath = .\ntestpaths = tests\n"}


def files(work: Path) -> Iterator[Row]:
    """One file edited and one test run, among many files."""
    for count in (1_000, 50_000):
        tree = {f"lib/p{n // 500}/q{n // 25}/m{n}.py": f"N = {n}\n" for n in range(count - 3)}
        tree["one.py"] = "def one():\n    return 1\n"
        tree["tests/test_one.py"] = "from one import one\n\n\ndef test_one():\n    assert one()\n"
        with (
            new_repo(work / "files", tree | _SETTINGS) as repo,
            Gate(repo, python=sys.executable) as gate,
        ):
            gate.warm()
            for number in range(2, 32):
                seconds = _accepted(gate, "one.py", f"def one():\n    return {number}\n")
                yield {"part": "files", "files": count, "seconds": seconds}


def tests(work: Path) -> Iterator[Row]:
    """Modules of ten functions, each with five tests."""
    module = "".join(f"def f{n}(x):\n    return x + {n}\n\n\n" for n in range(10))
    rows = "".join(
        f"def test_f{n}_{x}():\n    assert m.f{n}({x}) == {n + x}\n\n\n"
        for n in range(10)
        for x in range(5)
    )
    for count in (20, 200):
        tree = {f"lib/m{n}.py": module for n in range(count)}
        tree |= {f"tests/test_m{n}.py": f"import lib.m{n} as m\n\n\n{rows}" for n in range(count)}
        with new_repo(work / "tests", tree | _SETTINGS) as repo:
            for _ in range(2):  # the second has its bytecode
                start = time.perf_counter()
                run(sys.executable, "-m", "pytest", "-q", cwd=repo)
            row = {"part": "tests", "tests": count * 50, "cold": time.perf_counter() - start}
            gate, warm = warmed(repo, python=sys.executable)
            with gate:
                body, constant = module.replace("x + 1", "1 + x"), f"{module}LIMIT = 3\n"
                row["body"] = [_accepted(gate, f"lib/m{n}.py", body) for n in range(5)]
                row["constant"] = [_accepted(gate, f"lib/m{n}.py", constant) for n in range(5)]
            yield warm | row


def _accepted(gate: Gate, path: str, text: str) -> float:
    verdict, seconds = timed(gate, as_diff(gate.repo.root, {path: text}), depth="affected")
    assert verdict.accepted, verdict.feedback
    return seconds

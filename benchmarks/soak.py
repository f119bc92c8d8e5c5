"""What is left behind after many checks: `python benchmarks/soak.py`.

Of each 40 checks, 29 go to one warm gate, 10 are static checks on a new gate each, and one runs in
Docker if DOCKER_HOST is set. Every edit is a new one, so no cache answers for it.
"""

import argparse
import gc
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

from editgate.gate import Gate
from editgate.policy import Policy

SOURCE = "def mean(xs):\n    return {}(xs) / len(xs) + 0 * {}\n"
PROJECT = {
    "pyproject.toml": '[tool.pytest.ini_options]\npythonpath = ["."]\n',
    "stats.py": SOURCE.format("sum", 0),
    "test_stats.py": "from stats import mean\n\n\ndef test_mean():\n    assert mean([1, 3]) == 2\n",
}


class Usage(NamedTuple):
    """Of this process and all that it has started."""

    disk_kib: int
    files: int
    memory_mib: int
    descriptors: int
    threads: int
    processes: int
    containers: int


def usage(folder: Path, docker: bool) -> Usage:
    gc.collect()
    files = [path.lstat() for path in folder.rglob("*")]
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    memory = descriptors = threads = processes = 0
    for process in family:
        try:
            memory += process.memory_info().rss
            descriptors += process.num_fds()
            threads += process.num_threads()
            processes += 1
        except psutil.Error:  # a fork that has just ended
            continue
    disk = sum(file.st_blocks for file in files) // 2
    running = containers() if docker else 0
    return Usage(disk, len(files), memory // 2**20, descriptors, threads, processes, running)


def containers() -> int:
    import docker

    from editgate.sandbox.container import OWNER, owner

    with docker.APIClient(**docker.utils.kwargs_from_env()) as client:
        return len(client.containers(all=True, filters={"label": f"{OWNER}={owner()}"}))


def new_project(repo: Path) -> None:
    repo.mkdir()
    for name, text in PROJECT.items():
        (repo / name).write_text(text)
    git = ["git", "-C", repo, "-c", "user.name=b", "-c", "user.email=b@example.invalid"]
    for step in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
        subprocess.run([*git, *step], check=True)


def check(gate: Gate, number: int, depth: str, apply: bool = False) -> None:
    """Every third edit is wrong, in a way that this depth can see."""
    wrong = number % 3 == 0
    function = "sum" if not wrong else "(" if depth == "static" else "max"
    fields = {"file_path": "stats.py", "content": SOURCE.format(function, number)}
    verdict = gate.check(json.dumps({"name": "Write", "input": fields}), depth=depth, apply=apply)
    if verdict.status != ("rejected" if wrong else "accepted"):
        raise AssertionError(f"Check {number} was {verdict.status}: {verdict.feedback}")


def soak(
    folder: Path, marks: Sequence[int], docker: Policy | None = None
) -> Iterator[tuple[str, Usage]]:
    """The usage after each number of checks in `marks`, and then after `editgate clean`."""
    new_project(repo := folder / "repo")
    with Gate(repo) as warm:
        if notes := warm.warm():
            raise AssertionError(notes)
        # ty starts at the first edit that names something new, which is no growth.
        fields = {"file_path": "stats.py", "content": SOURCE.format("sum", "abs(0)")}
        warm.check(json.dumps({"name": "Write", "input": fields}), depth="affected")
        for number in range(1, max(marks) + 1):
            if docker and number % 40 == 2:
                with Gate(repo, policy=docker) as gate:
                    check(gate, number, "full")
            elif number % 4 == 1:
                with Gate(repo) as gate:
                    check(gate, number, "static")
            else:
                check(warm, number, "affected", apply=number % 10 == 6)
            if number in marks:
                warm.warm()  # so that no recording is under way
                time.sleep(0.5)  # and the runner has forked for the next check
                yield f"{number} checks", usage(folder, bool(docker))
    clean = [sys.executable, "-m", "editgate", "clean", "--repo", repo]
    for flags in ([], ["--snapshots"]):
        subprocess.run([*clean, *flags], check=True, stdout=subprocess.DEVNULL)
        yield " ".join(["clean", *flags]), usage(folder, bool(docker))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checks", type=int, default=1000)
    parser.add_argument("--image", default="debian:stable-slim", help="one with sh and grep")
    parser.add_argument("--read", action="append", default=[], help="a path that the image needs")
    options = parser.parse_args()
    docker = None
    if os.environ.get("DOCKER_HOST"):
        sandbox = {"kind": "docker", "image": options.image, "read": options.read}
        suite = {"name": "grep", "stage": "test", "run": "grep -q sum stats.py"}
        docker = Policy.model_validate({"sandbox": sandbox, "checks": [suite]})
    print("| after |", " | ".join(Usage._fields), "|\n|" + "---|" * (len(Usage._fields) + 1))
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = f"{folder}/cache"
        marks = (options.checks // 10, options.checks // 2, options.checks)
        for when, used in soak(Path(folder), marks, docker):
            print(f"| {when} |", " | ".join(map(str, used)), "|", flush=True)


if __name__ == "__main__":
    main()

"""How long mining takes for each case, beside another editgate, on one core.

    python benchmarks/mining.py REPOSITORY --against OTHER/bin/editgate [--max-commits 30]

It works in a clone of the repository, which is installed editable with pytest.
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def mined(editgate: str, clone: Path, commits: int) -> tuple[set[str], float, float]:
    """The cases, and the seconds for each: on the clock, and of the processor."""
    out = clone.parent / "cases.jsonl"
    out.unlink(missing_ok=True)
    shutil.rmtree(clone / ".git/editgate", ignore_errors=True)
    command = [editgate, "cases", "mine", "--repo", clone, "--out", out, "--jobs", "1"]
    started, used = time.monotonic(), processor_seconds()
    subprocess.run([*map(str, command), f"--max-commits={commits}"], check=True)
    cases = {json.loads(line)["id"] for line in out.read_bytes().splitlines()}
    if not cases:
        sys.exit("These commits give no case. Raise --max-commits.")
    return (
        cases,
        (time.monotonic() - started) / len(cases),
        (processor_seconds() - used) / len(cases),
    )


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository")
    parser.add_argument("--against", required=True, help="the other editgate's program")
    parser.add_argument("--max-commits", type=int, default=30)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        clone = Path(folder, "clone").resolve()
        for step in (
            ["git", "clone", "-q", args.repository, clone],
            [sys.executable, "-m", "venv", clone / ".venv"],
            [clone / ".venv/bin/pip", "install", "-q", "-e", clone, "pytest"],
        ):
            subprocess.run(list(map(str, step)), check=True)
        with (clone / ".git/info/exclude").open("a") as exclude:
            exclude.write("/.venv/\n")
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        own = str(Path(sys.executable).with_name("editgate"))
        ours, theirs = (mined(one, clone, args.max_commits) for one in (own, args.against))
    print("\n| | Cases | Seconds a case | Of the processor |\n|---|--:|--:|--:|")
    for name, (cases, clock, processor) in (("This editgate", ours), ("The other", theirs)):
        print(f"| {name} | {len(cases)} | {clock:.1f} | {processor:.1f} |")
    print(f"| Speed-up | | {theirs[1] / ours[1]:.1f} | {theirs[2] / ours[2]:.1f} |")
    print("Mined only by the other:", ", ".join(sorted(theirs[0] - ours[0])) or "none")


if __name__ == "__main__":
    main()

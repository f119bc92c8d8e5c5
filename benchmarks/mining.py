"""How much processor time mining takes for each case, beside another editgate.

    python benchmarks/mining.py REPOSITORY --against OTHER/bin/editgate [--max-commits 30]

Each gets a clone, installed editable with pytest. They run at once, and so under the same load.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def mined(editgate: str, repository: str, commits: int) -> tuple[set[str], float]:
    """The cases, and the seconds for each."""
    with tempfile.TemporaryDirectory() as folder:
        clone, out = Path(folder, "clone").resolve(), Path(folder, "cases.jsonl")
        for step in (
            ["git", "clone", "-q", repository, str(clone)],
            [sys.executable, "-m", "venv", f"{clone}/.venv"],
            [f"{clone}/.venv/bin/pip", "install", "-q", "-e", str(clone), "pytest"],
        ):
            subprocess.run(step, check=True)
        with (clone / ".git/info/exclude").open("a") as exclude:
            exclude.write("/.venv/\n")
        flags = [f"--repo={clone}", f"--out={out}", f"--max-commits={commits}", "--jobs=1"]
        process = os.spawnvp(os.P_NOWAIT, editgate, [editgate, "cases", "mine", *flags])
        _, failed, usage = os.wait4(process, 0)
        if failed or not out.read_bytes():
            sys.exit(f"{editgate} mined no case.")
        cases = {json.loads(line)["id"] for line in out.read_bytes().splitlines()}
    return cases, (usage.ru_utime + usage.ru_stime) / len(cases)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository")
    parser.add_argument("--against", required=True, help="the other editgate's program")
    parser.add_argument("--max-commits", type=int, default=30)
    args = parser.parse_args()
    programs = (str(Path(sys.executable).with_name("editgate")), args.against)
    with ThreadPoolExecutor() as pool:
        ours, theirs = pool.map(lambda one: mined(one, args.repository, args.max_commits), programs)
    print("\n| | Cases | Processor seconds a case |\n|---|--:|--:|")
    for name, (cases, seconds) in (("This editgate", ours), ("The other", theirs)):
        print(f"| {name} | {len(cases)} | {seconds:.1f} |")
    print(f"| Speed-up | | {theirs[1] / ours[1]:.1f} |")
    print("Mined only by the other:", ", ".join(sorted(theirs[0] - ours[0])) or "none")


if __name__ == "__main__":
    main()

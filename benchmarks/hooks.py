"""What `editgate hook` adds to a tool call: `python benchmarks/hooks.py [FILES]`.

A command starts the hook twice, before it runs and after, and both count.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

RUNS = 15
EDITGATE = str(Path(sys.executable).with_name("editgate"))


def timed(argv: list[str], repo: Path, event: dict[str, object]) -> float:
    start, given = time.perf_counter(), json.dumps(event).encode()
    done = subprocess.run(argv, input=given, cwd=repo, capture_output=True, check=True)
    if done.stdout:
        raise SystemExit(f"The call was not let through: {done.stdout.decode()}")
    return time.perf_counter() - start


def hook(repo: Path, name: str, **fields: object) -> float:
    return timed([EDITGATE, "hook", "--commands"], repo, {"hook_event_name": name, **fields})


def command(repo: Path, text: str, writes: str = "") -> float:
    call = {"tool_name": "Bash", "tool_input": {"command": text}}
    before = hook(repo, "PreToolUse", **call)
    if writes:
        (repo / writes).write_text(f"x = {time.time_ns()}\n")
    return before + hook(repo, "PostToolUse", **call)


def edit(repo: Path) -> float:
    fields = {"file_path": "app.py", "content": f"x = {time.time_ns()}\n"}
    seconds = hook(repo, "PreToolUse", tool_name="Write", tool_input=fields)
    (repo / "app.py").write_text(fields["content"])
    return seconds


CALLS: dict[str, Callable[[Path], float]] = {
    "`python -c pass`, once": lambda repo: timed([sys.executable, "-c", "pass"], repo, {}),
    "A command that only reads": lambda repo: command(repo, "ls"),
    "A command that might write, and does not": lambda repo: command(repo, "make"),
    "A command that changes a file": lambda repo: command(repo, "make", "app.py"),
    "A command that adds a file": lambda repo: command(repo, "make", f"m{time.time_ns()}.py"),
    "An edit": edit,
}


def medians(repo: Path, runs: int) -> list[float]:
    hook(repo, "UserPromptSubmit", prompt="Go on")
    time.sleep(5)  # the model's first reply
    return [statistics.median(call(repo) for _ in range(runs)) for call in CALLS.values()]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        repo = Path(folder)
        (repo / "app.py").write_text("x = -1\n")
        for number in range(int(sys.argv[1]) if sys.argv[1:] else 0):
            (repo / str(number // 100)).mkdir(exist_ok=True)
            (repo / f"{number // 100}/{number}.txt").write_text(f"{number}\n")
        git = ["git", "-C", folder, "-c", "user.name=b", "-c", "user.email=b@example.invalid"]
        for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
            subprocess.run([*git, "-c", "gc.auto=0", *arguments], check=True)
        os.environ.pop("EDITGATE_WARM", None)
        try:
            usual = medians(repo, RUNS)
        finally:
            subprocess.run([EDITGATE, "warm", "--stop", "--repo", repo], capture_output=True)
        os.environ["EDITGATE_WARM"] = "off"
        alone = medians(repo, RUNS // 3)
    print("| Call | Median ms | Without the warm process |\n|---|--:|--:|")
    for name, *seconds in zip(CALLS, usual, alone, strict=True):
        print(f"| {name} | {seconds[0] * 1e3:.0f} | {seconds[1] * 1e3:.0f} |")


if __name__ == "__main__":
    main()

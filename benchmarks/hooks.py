"""What `editgate hook` costs, beside starting Python: `python benchmarks/hooks.py [FILES]`."""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RUNS = 15
EDITGATE = str(Path(sys.executable).with_name("editgate"))


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(name: str, argv: list[str], repo: str, tool: str = "", **fields: str) -> None:
    wall, cpu = [], []
    for run in range(RUNS):
        given = {key: value.format(run=run) for key, value in fields.items()}
        # A command is heard of twice: before it runs, and after.
        name_of_event = "PostToolUse" if tool == "Bash" and run % 2 else "PreToolUse"
        event = {"hook_event_name": name_of_event, "tool_name": tool, "tool_input": given}
        start, used = time.perf_counter(), cpu_seconds()
        done = subprocess.run(
            argv, input=json.dumps(event).encode(), cwd=repo, capture_output=True, check=True
        )
        wall.append(time.perf_counter() - start)
        cpu.append(cpu_seconds() - used)
        if done.stdout:
            raise SystemExit(f"The call was not let through: {done.stdout.decode()}")
    print(f"| {name} | {statistics.median(wall) * 1e3:.0f} | {statistics.median(cpu) * 1e3:.0f} |")


def main() -> None:
    with tempfile.TemporaryDirectory() as repo:
        Path(repo, "app.py").write_text("x = -1\n")
        for number in range(int(sys.argv[1]) if sys.argv[1:] else 0):
            Path(repo, str(number // 100)).mkdir(exist_ok=True)
            Path(repo, f"{number // 100}/{number}.txt").write_text(f"{number}\n")
        git = ["git", "-C", repo, "-c", "user.name=b", "-c", "user.email=b@example.invalid"]
        for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
            subprocess.run([*git, *arguments], check=True)
        hook, write = (
            [EDITGATE, "hook", "--commands"],
            {"file_path": "app.py", "content": "x = {run}\n"},
        )
        print("| Call | Median ms | CPU ms |\n|---|--:|--:|")
        measure("`python -c pass`", [sys.executable, "-c", "pass"], repo)
        measure("A command that only reads", hook, repo, "Bash", command="ls")
        measure("Any other command", hook, repo, "Bash", command="make")
        measure("An edit", hook, repo, "Write", **write)
        subprocess.run([EDITGATE, "warm", "--repo", repo], check=True, capture_output=True)
        try:
            measure("Any other command, after `editgate warm`", hook, repo, "Bash", command="make")
            measure("An edit, after `editgate warm`", hook, repo, "Write", **write)
        finally:
            subprocess.run([EDITGATE, "warm", "--stop", "--repo", repo], capture_output=True)


if __name__ == "__main__":
    main()

"""One agent's run, inside the namespace that run.py has made."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from collections import deque
from contextlib import contextmanager
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

from gemini import gemini_server
from scenarios import BROKEN, COMMENTED, NEXT_TASK, OLD, QUESTION, RIGHT, SCENARIOS, TASK
from support.repos import PROJECT, cli_argv, new_repo, write

from editgate.testing import ModelServer, Say, ToolCall

SECONDS = 600
HAND_WORK = {"tests/test_mine.py": "def test_unfinished():\n    assert 1 == 2\n"}


class Model:
    """Plays a script, and notes where the agent or the gate departs from it."""

    def __init__(self, scenario, file):
        self.scenario, self.file = scenario, file
        self.steps = deque(scenario.script(file))
        self.problems = []

    def __call__(self, request):
        if BROKEN in self.file.read_text():
            self.problems.append("the broken edit reached the disk")
        is_main = request.tools if self.scenario.has_tools else request.stream
        if not is_main:
            return Say("A title")
        if not self.steps:
            self.problems.append(f"one request too many: {request.last_text[-500:]!r}")
            return Say("Done.")
        told, reply = self.steps.popleft()
        if told not in request.last_text or (not told and TASK not in request.text):
            self.problems.append(f"not told {told or TASK!r}, but {request.last_text[-500:]!r}")
        # The server refuses signed thinking that comes back in another conversation.
        thinking = "Let me see." if request.api == "messages" else None
        if isinstance(reply, ToolCall):
            return Say(calls=[reply], thinking=thinking)
        return Say(reply, thinking=thinking)


@contextmanager
def gated(scenario, repo, upstream, log):
    """Puts the gate in place, and yields the origin that the agent is to call."""
    common = ["--repo", repo, "--python", sys.executable]
    if scenario.hook:
        user = ["--user"] * (scenario.hook == "codex")  # it reads only a trusted project's hooks
        install = cli_argv("hook", "install", scenario.hook, *user, *common)
        subprocess.run(install, check=True, stdout=log)
        yield upstream
        return
    urls = ["--anthropic-url", upstream, "--openai-url", upstream]
    argv = cli_argv("proxy", "--port", 0, *urls, *common)
    with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True) as proxy:
        try:
            first = proxy.stderr.readline()
            yield re.search(r"http://\S+", first)[0]
        finally:
            proxy.terminate()
            log.write(proxy.stderr.read())


def drive(name, program, work):
    """What went wrong, if anything."""
    if [interface for _, interface in socket.if_nameindex()] != ["lo"]:
        return ["the network has more than loopback"]
    scenario = SCENARIOS[name]
    repo = new_repo(work / "repo", PROJECT | {".gitignore": ".aider*\n"})
    model = Model(scenario, repo / "stats.py")
    serve = gemini_server if scenario.hook == "gemini" else ModelServer
    with (
        open(work / "log", "a", buffering=1) as log,
        serve(default=model) as server,
        gated(scenario, repo, server.url, log) as url,
    ):
        launch = scenario.launch(url)
        write(Path.home(), launch.files)
        env = os.environ | launch.env | {"PWD": str(repo)}
        how = {"cwd": repo, "env": env, "stdout": log, "stderr": log, "timeout": SECONDS}
        codes = {subprocess.run([program, *launch.args], **how).returncode}
        for prompt in (QUESTION, NEXT_TASK) if scenario.resume else ():
            write(repo, HAND_WORK)
            args = scenario.resume([prompt if arg == TASK else arg for arg in launch.args])
            codes.add(subprocess.run([program, *args], **how).returncode)
    tasks = 2 if scenario.resume else 1
    if scenario.resume:
        model.problems += ["the second edit did not land"] * (
            COMMENTED not in model.file.read_text()
        )
        subprocess.run(cli_argv("undo", "--repo", repo), check=True, capture_output=True)
        kept = all((repo / path).read_text() == text for path, text in HAND_WORK.items())
        model.problems += ["undo took the user's work"] * (not kept)
    outcomes = json.loads(subprocess.check_output(cli_argv("log", "--json", "--repo", repo)))
    statuses = [outcome["status"] for outcome in outcomes]
    expected = {
        f"the agent exited with {codes}": codes == {0},
        f"{len(model.steps)} replies were never asked for": not model.steps,
        "the repair did not land": model.file.read_text()
        == PROJECT["stats.py"].replace(OLD, RIGHT),
        f"the recorded outcomes are {statuses}": statuses == ["accepted"] * tasks,
    }
    return [*model.problems, *server.refused, *(text for text, met in expected.items() if not met)]


if __name__ == "__main__":
    started = time.monotonic()
    problems = drive(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
    result = "FAILED" if problems else "passed"
    print(f"{sys.argv[1]}: {result} in {time.monotonic() - started:.0f} s", *problems, sep="\n  ")
    sys.exit(bool(problems))

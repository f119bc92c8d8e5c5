"""The proxy beside LiteLLM's, and under 100 concurrent streams. Everything stays on loopback.

    python -m venv /tmp/litellm && /tmp/litellm/bin/pip install 'litellm[proxy]'
    python benchmarks/proxy.py /tmp/litellm

Exits with 1 if a ratio misses its target, or a stream is lost or mixed up.
"""

import argparse
import http.client
import itertools
import json
import os
import random
import re
import secrets
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx2
import psutil

from editgate.proxy.answer import read_answer
from editgate.proxy.dialects import DIALECTS
from editgate.testing import ModelServer, Say, ToolCall

LATENCY_TARGET, MEMORY_TARGET = 1 / 5, 1 / 3
STREAMS = 100
APIS = {dialect.name: dialect for dialect in DIALECTS}
PATHS = {"messages": "messages", "chat": "chat/completions", "responses": "responses"}
MODELS = {"messages": "claude-sonnet-5-5", "chat": "gpt-5.5", "responses": "gpt-5.5"}
KEY = f"sk-{secrets.token_hex(32)}"  # LiteLLM wants one of its own; the mock ignores it
HEADERS = {"content-type": "application/json", "authorization": f"Bearer {KEY}"}
PROJECT = {
    "pyproject.toml": '[tool.pytest.ini_options]\npythonpath = ["."]\n',
    "stats.py": "def mean(xs):\n    return sum(xs) / len(xs)\n",
    "test_stats.py": "import stats\n\n\ndef test_mean():\n    assert stats.mean([1, 3]) == 2\n",
}


def request(api, size=0, stream=True, prompt="Go on.", tools=True):
    """An agent's request: a tool on offer, and a history of 1 KB messages that fills `size`."""
    line = 'total = sum(row["amount"] for row in rows)  # one line of a file\n'
    roles = ["user", "assistant"] * (size // 2000)
    history = [{"role": role, "content": line * 14 + "x" * 20} for role in roles]
    history.append({"role": "user", "content": prompt + (line * 11 if size else "")})
    body = {"model": MODELS[api], "stream": stream, APIS[api].history_key: history}
    schema = {"type": "object", "properties": {}}
    tool = {
        "messages": {"name": "Edit", "input_schema": schema},
        "chat": {"type": "function", "function": {"name": "Edit", "parameters": schema}},
        "responses": {"type": "function", "name": "Edit", "parameters": schema},
    }[api]
    body |= {"max_tokens": 1000} if api == "messages" else {}
    return json.dumps(body | ({"tools": [tool]} if tools else {})).encode()


def post(line, api, body):
    line.request("POST", f"/v1/{PATHS[api]}", body, HEADERS)
    response = line.getresponse()
    data = response.read()
    assert response.status == 200, (response.status, data[:500])
    return data


def connect(port):
    return http.client.HTTPConnection("127.0.0.1", port, timeout=300)


@contextmanager
def serving(argv, health, folder, env):
    """Starts a server on a free port. Yields a function that waits for it and gives the port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    log = folder / f"{port}.log"
    argv = [*map(str, argv), "--host", "127.0.0.1", "--port", str(port)]
    with log.open("wb") as output:
        process = psutil.Popen(argv, cwd=folder, env=env, stdout=output, stderr=output)

    def ready():
        while process.poll() is None:
            with suppress(OSError):
                line = connect(port)
                line.request("GET", health)
                if line.getresponse().status == 200:
                    return port
            time.sleep(0.2)
        sys.exit(f"{argv[0]} ended:\n{log.read_text()[-2000:]}")

    try:
        yield process, ready
    finally:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
        process.wait()


def start_litellm(venv, folder, upstream):
    routes = {"claude-sonnet-5-5": ("anthropic", upstream), "gpt-5.5": ("openai", f"{upstream}/v1")}
    models = [
        {
            "model_name": name,
            "litellm_params": {"model": f"{kind}/{name}", "api_base": url, "api_key": "dummy"},
        }
        for name, (kind, url) in routes.items()
    ]
    (folder / "litellm.yaml").write_text(json.dumps({"model_list": models}))
    local = ["MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "BLOG_POSTS", "POLICY_TEMPLATES"]
    local += ["AUTOROUTER_PRESETS"]  # each would otherwise be downloaded at start
    env = {f"LITELLM_LOCAL_{name}": "True" for name in local}
    env |= {"HOME": str(folder), "LITELLM_MASTER_KEY": KEY}
    argv = [venv / "bin/litellm", "--config", "litellm.yaml", "--telemetry", "False"]
    return serving(argv, "/health/liveliness", folder, env)


def start_editgate(folder, upstream):
    repo = folder / "repo"
    repo.mkdir()
    for name, text in PROJECT.items():
        (repo / name).write_text(text)
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
    for args in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        subprocess.run(["git", *identity, *args], cwd=repo, check=True)
    argv = [sys.executable, "-m", "editgate", "proxy", "--repo", repo, "--python", sys.executable]
    argv += ["--anthropic-url", upstream, "--openai-url", upstream]
    return serving(argv, "/healthz", folder, None)


def latency(model, ports, rounds):
    """Median milliseconds to the last byte, with every kind of request and route interleaved."""
    cells = list(itertools.product(APIS, (1000, 200_000), (False, True)))
    bodies = {cell: request(*cell) for cell in cells}
    order = list(itertools.product(cells, ports))
    lines = {name: connect(port) for name, port in ports.items()}
    times, shuffler = defaultdict(list), random.Random(0)
    for number in range(-3, rounds):  # three rounds to warm up
        model.script(default="The rows are summed, and nothing needs to change. " * 4)
        shuffler.shuffle(order)
        for cell, name in order:
            started = time.perf_counter()
            data = post(lines[name], cell[0], bodies[cell])
            if number >= 0:
                times[cell, name].append(1000 * (time.perf_counter() - started))
            assert b"The rows" in data, data[:500]

    print("| API | Request | Streamed | Direct ms | editgate adds | LiteLLM adds | Ratio |")
    print("|---|---|---|---|---|---|---|")
    ratios = []
    for cell in cells:
        direct, ours, theirs = (statistics.median(times[cell, name]) for name in ports)
        ratios.append((ours - direct) / (theirs - direct))
        print(
            f"| {cell[0]} | {len(bodies[cell]) / 1000:.0f} KB | {'yes' if cell[2] else 'no'} "
            f"| {direct:.1f} | {ours - direct:.1f} | {theirs - direct:.1f} | {ratios[-1]:.2f} |"
        )
    return max(ratios)


def crowd(model, port):
    """All streams are open at once. A quarter hold an edit, whose first attempt is broken."""
    everyone, all_here = itertools.count(1), threading.Event()

    def attempt(number, broken):
        line = f"NAME = 'stream {number}'" + (" +" if broken else "")
        if number % 20 == 0:  # in text, so that the test suite runs
            return {"text": f"<{number}>\n\nm{number}.py\n```python\n{line}\n```\n"}
        call = ToolCall("Write", {"file_path": f"m{number}.py", "content": f"{line}\n"})
        return {"text": f"<{number}> " * 50, "calls": [call] * (number % 4 == 0)}

    def step(asked):
        number, first = int(re.search(r"<(\d+)>", asked.text)[1]), len(asked.messages) == 1
        if first and next(everyone) == STREAMS:
            all_here.set()
        return Say(**attempt(number, first and number % 4 == 0), thinking="Hm.", pause=all_here)

    def one(number):
        api = list(APIS)[number % 3]
        data = post(connect(port), api, request(api, prompt=f"<{number}>", tools=number % 20 > 0))
        head = httpx2.Response(200, headers={"content-type": "text/event-stream"})
        reply, wanted = read_answer(APIS[api], head, data).reply, attempt(number, False)
        inputs = [call.input for call in wanted.get("calls", ())]
        return (reply.text, [call.input for call in reply.calls]) == (wanted["text"], inputs)

    model.script(default=step)
    started = time.perf_counter()
    with ThreadPoolExecutor(STREAMS) as pool:
        right = sum(pool.map(one, range(STREAMS)))
    seconds = time.perf_counter() - started
    print(
        f"{right} of {STREAMS} concurrent streams arrived whole and as their own, after "
        f"{len(model.requests) - STREAMS} hidden retries, in {seconds:.1f} s.\n"
    )
    return right == STREAMS and not model.refused


def megabytes(processes):
    total = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total / 2**20


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("litellm", type=Path, help="a virtual environment with litellm[proxy]")
    parser.add_argument("--rounds", type=int, default=40)
    args = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        model = stack.enter_context(ModelServer())
        ours, our_port = stack.enter_context(start_editgate(folder, model.url))
        theirs, their_port = stack.enter_context(
            start_litellm(args.litellm.resolve(), folder, model.url)
        )
        direct = int(model.url.rpartition(":")[2])
        ports = {"direct": direct, "editgate": our_port(), "litellm": their_port()}
        print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, {args.rounds} rounds\n")
        # First, so that the proxy is measured in use: with its store open and turns to look for.
        whole = crowd(model, ports["editgate"])
        before = [sum(process.cpu_times()[:2]) for process in (ours, theirs)]
        worst = latency(model, ports, args.rounds)
        cpu = [sum(p.cpu_times()[:2]) - t for p, t in zip((ours, theirs), before, strict=True)]
        used, peer = megabytes([ours]), megabytes([theirs, *theirs.children(True)])
        runners = megabytes(ours.children(True))
    print(f"\nWorst ratio of added latency: {worst:.2f} (target {LATENCY_TARGET:.2f})")
    print(f"Ratio of CPU time over all those requests: {cpu[0] / cpu[1]:.2f}")
    print(
        f"Memory: editgate {used:.0f} MiB, LiteLLM {peer:.0f} MiB, ratio {used / peer:.2f} "
        f"(target {MEMORY_TARGET:.2f}); the project's test runners hold {runners:.0f} MiB more"
    )
    return int(not whole or worst > LATENCY_TARGET or used / peer > MEMORY_TARGET)


if __name__ == "__main__":
    sys.exit(main())

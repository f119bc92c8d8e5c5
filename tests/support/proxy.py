"""A small agent on each real SDK, and a proxy between it and the scripted model."""

import json
import subprocess
import uuid
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache

import httpx2
from prometheus_client.parser import text_string_to_metric_families

from editgate.policy.load import parse_policy
from editgate.proxy import Proxy
from editgate.server.listener import Server
from editgate.store import open_store
from editgate.testing import ModelServer, Say, ToolCall
from support.repos import PROJECT, git, new_repo

KEY = "key-that-must-stay-unwritten"
WIRES = [(api, stream) for api in ("messages", "chat", "responses") for stream in (False, True)]
PATHS = {"messages": "/v1/messages", "chat": "/v1/chat/completions", "responses": "/v1/responses"}

OLD = "    return sum(xs) / len(xs)"
GOOD = "    return sum(xs) / len(xs) if xs else 0.0"
BROKEN = "    return sum(xs) / len(xs) if"
WRONG = "    return 0.0"  # compiles, and fails the finish check
SLOW = f"{GOOD}  # SLOW"  # its finish check waits for `Rig.release`

# A shell line stands for the test suite: it is a real check, at a fraction of pytest's cost.
_POLICY = """
sandbox: {{kind: process}}
checks:
  - use: python-compile
  - name: suite
    run: >-
      if grep -q SLOW stats.py; then echo $$ > {folder}/pid; mv {folder}/pid {folder}/started;
      until [ -e {folder}/release ]; do sleep 0.05; done; fi;
      grep -q 'len(xs)' stats.py || {{ echo mean is wrong; exit 1; }}
proxy: {{warm: false, {proxy}}}
{more}
"""


def edit(new, old=OLD, path="stats.py"):
    return ToolCall("Edit", {"file_path": path, "old_string": old, "new_string": new})


def shell(command):
    return ToolCall("Bash", {"command": command})


def shell_edit(new):
    return shell(f"printf 'def mean(xs):\\n%s\\n' '{new}' > stats.py")


def text_edit(new, old=OLD):
    return f"stats.py\n```python\n<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n```\n"


def thinking(*calls, text="", **more):
    return Say(text, calls, thinking="Let me think.", **more)


class Rig:
    """A repository, the scripted model, and a proxy whose upstreams are both that model."""

    def __init__(self, folder, proxy="", more="", policy=None, quirks=(), **options):
        self.folder = folder.resolve()
        self.repo = new_repo(self.folder / "repo", PROJECT)
        text = policy or _POLICY.format(folder=self.folder, proxy=proxy, more=more)
        self.policy = parse_policy(text.encode(), "policy.yaml")
        self.model = ModelServer(quirks=quirks)
        self.http = httpx2.Client(verify=False, trust_env=False, timeout=60)
        self._options = options
        self._serving = ExitStack()
        self._seen = set()
        self.restart()

    def restart(self):
        self.stop()
        upstreams = {"anthropic_url": self.model.url, "openai_url": self.model.url}
        self.proxy = Proxy(self.repo, policy=self.policy, **upstreams | self._options)
        self.url = self._serving.enter_context(Server().running(self.proxy))

    def stop(self):
        self._serving.close()

    def reset(self):
        if self.stats != PROJECT["stats.py"]:
            git(self.repo, "checkout", "-q", ".")
        for name in ("started", "release"):
            (self.folder / name).unlink(missing_ok=True)
        # An earlier test's unanswered command would put this one's authorship in doubt.
        for ledger in self.repo.glob(".git/editgate/**/sessions/*.json"):
            ledger.unlink()
        self.model.script()
        self._seen |= {outcome.id for outcome in self.outcomes()}
        return self

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.release()
        self.stop()
        self.model.close()
        self.http.close()

    def release(self):
        (self.folder / "release").touch()

    @property
    def slow_check(self):
        """The id of the process that waits for `release`, once there is one."""
        started = self.folder / "started"
        return started.exists() and int(started.read_text())

    @property
    def stats(self):
        return (self.repo / "stats.py").read_text()

    def outcomes(self):
        """The tasks since `reset`, oldest first."""
        found = open_store(self.repo / ".git" / "editgate").outcomes()
        return sorted((o for o in found if o.id not in self._seen), key=lambda o: o.started_at)

    def metric(self, name, **labels):
        page = self.http.get(f"{self.url}/metrics").text
        samples = (s for family in text_string_to_metric_families(page) for s in family.samples)
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )

    def agent(self, api="messages", stream=False, **options):
        return {"messages": Claude, "chat": Chatter, "responses": Responder}[api](
            self, stream, **options
        )

    def post(self, api="messages", stream=False, headers=None, **fields):
        return self.http.post(
            self.url + PATHS[api], json=body(api, stream, **fields), headers=headers
        )


def body(api="messages", stream=False, prompt="Fix mean.", **fields):
    history = {"input" if api == "responses" else "messages": [{"role": "user", "content": prompt}]}
    return {"model": "small", "max_tokens": 1000, "stream": stream} | history | fields


def steps(outcome):
    return [(attempt.kind, attempt.status) for attempt in outcome.attempts]


@cache
def _http():
    return httpx2.Client(verify=False, trust_env=False)


@dataclass
class Heard:
    text: str
    calls: list  # of id, name and input
    raw: object


class Agent:
    """Keeps its own history and runs each call that it is given, as real agents do."""

    def __init__(self, rig, stream, tools=("Edit", "Bash", "Read"), named=False, retries=0, **more):
        self.rig, self.stream, self.tools, self.more = rig, stream, tools, more
        self.headers = {"x-session-id": uuid.uuid4().hex} if named else {}
        self.retries = retries
        self.history = []
        self.heard = []

    @property
    def options(self):
        return {
            "api_key": KEY,
            "max_retries": self.retries,
            "default_headers": self.headers,
            "http_client": _http(),
        }

    def say(self, prompt):
        self.history.append({"role": "user", "content": prompt})
        return self.step()

    def step(self):
        heard = self.ask()
        self.heard.append(heard)
        if heard.calls:
            self.answer([(id_, self._run(name, given)) for id_, name, given in heard.calls])
        return heard

    def work(self, prompt="Make mean() of nothing 0.0."):
        heard = self.say(prompt)
        while heard.calls:
            heard = self.step()
        return heard

    def _run(self, name, given):
        if name == "Edit":
            path = self.rig.repo / given["file_path"]
            path.write_text(path.read_text().replace(given["old_string"], given["new_string"]))
        elif name == "Bash":
            subprocess.run(given["command"], shell=True, cwd=self.rig.repo, capture_output=True)
        return "ok"


class Claude(Agent):
    @property
    def client(self):
        import anthropic

        return anthropic.Anthropic(base_url=self.rig.url, **self.options)

    def ask(self):
        messages = self.client.messages
        tools = [{"name": name, "input_schema": {"type": "object"}} for name in self.tools]
        request = {"model": "small", "max_tokens": 1000, "messages": self.history} | self.more
        request |= {"tools": tools} if tools else {}
        if self.stream:
            with messages.stream(**request) as stream:
                reply = stream.get_final_message()
        else:
            reply = messages.create(**request)
        self.history.append({"role": "assistant", "content": reply.content})
        text = "".join(block.text for block in reply.content if block.type == "text")
        calls = [(b.id, b.name, b.input) for b in reply.content if b.type == "tool_use"]
        return Heard(text, calls, reply)

    def answer(self, results):
        content = [{"type": "tool_result", "tool_use_id": i, "content": t} for i, t in results]
        self.history.append({"role": "user", "content": content})


class _OpenAI(Agent):
    @property
    def client(self):
        import openai

        return openai.OpenAI(base_url=f"{self.rig.url}/v1", **self.options)


class Chatter(_OpenAI):
    def ask(self):
        from openai.lib.streaming.chat import ChatCompletionStreamState

        tools = [{"type": "function", "function": {"name": name}} for name in self.tools]
        request = {"model": "small", "messages": self.history} | self.more
        request |= {"tools": tools} if tools else {}
        create = self.client.chat.completions.create
        if self.stream:
            state = ChatCompletionStreamState()
            for chunk in create(**request, stream=True, stream_options={"include_usage": True}):
                state.handle_chunk(chunk)
            reply = state.get_final_completion()
        else:
            reply = create(**request)
        message = reply.choices[0].message
        self.history.append(message.model_dump(exclude_none=True))
        made = message.tool_calls or ()
        calls = [(c.id, c.function.name, json.loads(c.function.arguments)) for c in made]
        return Heard(message.content or "", calls, reply)

    def answer(self, results):
        self.history += [{"role": "tool", "tool_call_id": i, "content": t} for i, t in results]


class Responder(_OpenAI):
    """With `chained=True` it sends only what is new, and `previous_response_id`."""

    def __init__(self, *args, chained=False, **options):
        super().__init__(*args, **options)
        self.chained = chained

    def ask(self):
        tools = [{"type": "function", "name": name, "parameters": {}} for name in self.tools]
        request = {"model": "small", "input": self.history, "store": self.chained} | self.more
        request |= {"tools": tools} if tools else {}
        if self.stream:
            with self.client.responses.stream(**request) as stream:
                reply = stream.get_final_response()
        else:
            reply = self.client.responses.create(**request)
        if self.chained:
            self.history, self.more["previous_response_id"] = [], reply.id
        else:
            self.history += [item.model_dump(exclude_none=True) for item in reply.output]
        made = [item for item in reply.output if item.type == "function_call"]
        calls = [(c.call_id, c.name, json.loads(c.arguments)) for c in made]
        return Heard(reply.output_text, calls, reply)

    def answer(self, results):
        kind = "function_call_output"
        self.history += [{"type": kind, "call_id": i, "output": t} for i, t in results]

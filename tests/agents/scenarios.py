"""How each agent is started, and what the scripted model says to it."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from editgate.testing import ToolCall

TASK = "Make mean() return 0.0 for an empty list."
OLD = "    return sum(xs) / len(xs)"
BROKEN = "    return sum(xs) / len(xs if xs else 0.0"  # does not compile
WRONG = "    return 0.0"  # fails a test
RIGHT = "    return sum(xs) / len(xs) if xs else 0.0"
DONE = "Done."
QUESTION, ANSWER = "What does mean() give for an empty list?", "Zero."
NEXT_TASK = "Say in a comment why that is."
COMMENTED = f"{RIGHT}  # no values, no mean"
SYNTAX, TEST = "never closed", "test_mean"  # what the feedback on each has to name


@dataclass(frozen=True)
class Package:
    registry: str
    name: str
    version: str
    program: str


@dataclass(frozen=True)
class Launch:
    args: list[str]
    env: dict[str, str]
    files: dict[str, str] = field(default_factory=dict)  # in the home folder


@dataclass(frozen=True)
class Scenario:
    package: Package
    launch: Callable[[str], Launch]  # given the origin of the model or of the proxy
    script: Callable[[Path], list]  # of (what the model must just have been told, its reply)
    hook: str | None = None  # left out: by proxy
    resume: Callable[[list[str]], list[str]] | None = None  # the arguments for a later turn
    has_tools: bool = True  # then a request without any is a side call, such as for a title


def claude(url):
    off = ("DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC")
    env = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "dummy"} | dict.fromkeys(off, "1")
    return Launch(["-p", TASK, "--permission-mode", "acceptEdits"], env)


def codex(url):
    config = f"""
        model_provider = "gate"
        check_for_update_on_startup = false
        analytics.enabled = false
        features.plugins = false
        [model_providers.gate]
        name = "gate"
        base_url = "{url}/v1"
        env_key = "OPENAI_API_KEY"
        wire_api = "responses"
    """
    # The flag is Codex's own way to trust, without a terminal, the hook that this run installed.
    args = ["exec", "-s", "workspace-write", "--dangerously-bypass-hook-trust", TASK]
    return Launch(args, {"OPENAI_API_KEY": "dummy"}, {".codex/config.toml": config})


def opencode(url):
    off = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
    config = {"provider": {"anthropic": {"options": {"baseURL": f"{url}/v1", "apiKey": "dummy"}}}}
    return Launch(
        ["run", "-m", "anthropic/claude-sonnet-5-5", TASK],
        # On finding a plugin it asks npm for packages, and would wait for the network.
        {f"OPENCODE_DISABLE_{name}": "1" for name in off} | {"npm_config_offline": "true"},
        {".config/opencode/opencode.json": json.dumps(config)},
    )


def gemini(url):
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False},
    }
    env = {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "dummy"}
    return Launch(
        ["-m", "gemini-2.5-pro", "--approval-mode", "auto_edit", "-p", TASK],
        env | {"GEMINI_CLI_TRUST_WORKSPACE": "true"},
        {".gemini/settings.json": json.dumps(settings)},
    )


def aider(url):
    off = "analytics check-update show-release-notes show-model-warnings gitignore pretty"
    args = ["--model", "openai/gpt-5.5", "--edit-format", "diff", "--yes-always", "--map-tokens=0"]
    env = {"OPENAI_API_BASE": f"{url}/v1", "OPENAI_API_KEY": "dummy"}
    return Launch(
        [*args, *(f"--no-{name}" for name in off.split()), "-m", TASK, "stats.py"],
        env | {"LITELLM_LOCAL_MODEL_COST_MAP": "True"},
    )


def mini(url):
    env = {"ANTHROPIC_API_BASE": url, "ANTHROPIC_API_KEY": "dummy", "MSWEA_CONFIGURED": "true"}
    env |= {"MSWEA_COST_TRACKING": "ignore_errors", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    return Launch(
        ["-m", "anthropic/claude-sonnet-5-5", "-t", TASK, "-y", "--exit-immediately"], env
    )


def claude_edit(path, old, new):
    return ToolCall("Edit", {"file_path": str(path), "old_string": old, "new_string": new})


def gemini_edit(path, old, new):
    return ToolCall("replace", claude_edit(path, old, new).input | {"instruction": TASK})


def opencode_edit(path, old, new):
    return ToolCall("edit", {"filePath": str(path), "oldString": old, "newString": new})


def codex_edit(path, old, new):
    patch = f"*** Begin Patch\n*** Update File: {path.name}\n@@\n-{old}\n+{new}\n*** End Patch\n"
    return ToolCall("exec", f"text(await tools.apply_patch({json.dumps(patch)}));")


def stopped_twice(edit):
    """A broken edit is stopped, a wrong one is caught at the finish, and the repair lands."""
    return lambda path: [
        ("", edit(path, OLD, BROKEN)),
        (SYNTAX, edit(path, OLD, WRONG)),
        ("", DONE),
        (TEST, edit(path, WRONG, RIGHT)),
        ("", DONE),
    ]


def stopped_once(edit):
    return lambda path: [
        ("", edit(path, OLD, BROKEN)),
        (SYNTAX, edit(path, OLD, RIGHT)),
        ("", DONE),
    ]


def a_day(edit):
    """A task, a question and another task. In between, the user leaves a file half written."""
    return lambda path: [
        *stopped_once(edit)(path),
        ("", ANSWER),
        ("", edit(path, RIGHT, COMMENTED)),
        ("", DONE),
    ]


def aider_script(path):
    def block(new):
        return (
            f"{path.name}\n```python\n<<<<<<< SEARCH\n{OLD}\n=======\n{new}\n>>>>>>> REPLACE\n```\n"
        )

    return [("", block(BROKEN)), (SYNTAX, block(WRONG)), (TEST, block(RIGHT))]


def mini_script(path):
    def write(line):
        return ToolCall("bash", {"command": f"printf 'def mean(xs):\\n{line}\\n' > {path.name}"})

    submit = ToolCall("bash", {"command": "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"})
    return [("", write(WRONG)), ("", submit), (TEST, write(RIGHT)), ("", submit)]


CLAUDE = Package("npm", "@anthropic-ai/claude-code", "2.1.358", "claude")
CODEX = Package("npm", "@openai/codex", "0.177.3", "codex")
OPENCODE = Package("npm", "opencode-ai", "1.19.5", "opencode")
GEMINI = Package("npm", "@google/gemini-cli", "0.61.0", "gemini")
AIDER = Package("pypi", "aider-chat", "0.86.2", "aider")
MINI = Package("pypi", "mini-swe-agent", "2.4.6", "mini")

SCENARIOS = {
    "claude-hook": Scenario(CLAUDE, claude, stopped_twice(claude_edit), "claude"),
    "claude-proxy": Scenario(CLAUDE, claude, stopped_twice(claude_edit)),
    "codex-hook": Scenario(CODEX, codex, stopped_twice(codex_edit), "codex"),
    "codex-proxy": Scenario(CODEX, codex, stopped_twice(codex_edit)),
    "opencode-hook": Scenario(OPENCODE, opencode, stopped_once(opencode_edit), "opencode"),
    "opencode-proxy": Scenario(OPENCODE, opencode, stopped_twice(opencode_edit)),
    "claude-day": Scenario(
        CLAUDE, claude, a_day(claude_edit), "claude", lambda args: ["--continue", *args]
    ),
    "codex-day": Scenario(
        CODEX,
        codex,
        a_day(codex_edit),
        "codex",
        lambda args: [*args[:-1], "resume", "--last", args[-1]],
    ),
    "opencode-day": Scenario(
        OPENCODE, opencode, a_day(opencode_edit), "opencode", lambda args: [*args, "--continue"]
    ),
    "gemini-hook": Scenario(GEMINI, gemini, stopped_twice(gemini_edit), "gemini"),
    "aider-proxy": Scenario(AIDER, aider, aider_script, has_tools=False),
    "mini-proxy": Scenario(MINI, mini, mini_script),
}

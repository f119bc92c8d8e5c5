"""Where the project's code runs. Every kind of sandbox is behind one protocol."""

import os
from pathlib import Path

from editgate.errors import CheckError
from editgate.policy.sandbox import SandboxSettings
from editgate.sandbox import bubblewrap, landlock, seatbelt
from editgate.sandbox.base import Sandbox
from editgate.sandbox.process import ProcessSandbox

__all__ = ["allow_process", "open_sandbox", "process_allowed"]

_FALLBACK = "EDITGATE_SANDBOX"


def open_sandbox(settings: SandboxSettings, repo: Path) -> Sandbox:
    """The sandbox that the policy asks for, or a `CheckError`. `auto` takes one that confines."""
    kind = settings.kind
    if kind == "docker" or (kind == "auto" and settings.names_image):
        from editgate.sandbox.docker import DockerSandbox

        return DockerSandbox(settings, repo)
    if kind in ("auto", "bubblewrap") and not bubblewrap.why_unusable():
        return bubblewrap.Bubblewrap(settings, repo)
    if kind in ("auto", "landlock") and landlock.usable():
        return landlock.Landlock(settings, repo)
    if kind in ("auto", "seatbelt") and seatbelt.usable():
        return seatbelt.Seatbelt(settings, repo)
    if kind == "process" or (kind == "auto" and process_allowed()):
        return ProcessSandbox(settings, repo)
    if kind == "auto":
        raise CheckError(
            "No sandbox works here, and editgate does not run an agent's code with your rights. "
            f"Bubblewrap would do, but {bubblewrap.why_unusable()}\n"
            "If this machine is itself a sandbox, put `sandbox: {kind: process}` in the policy."
        )
    needs = {"landlock": "it needs Linux 6.7 with Landlock on.", "seatbelt": "it needs macOS."}
    why = needs.get(kind) or bubblewrap.why_unusable()
    raise CheckError(f"The policy asks for the {kind} sandbox, but {why}")


def allow_process() -> None:
    """From now on, here and in child processes, `auto` runs unconfined rather than refuse."""
    os.environ[_FALLBACK] = "process"


def process_allowed() -> bool:
    return os.environ.get(_FALLBACK) == "process"

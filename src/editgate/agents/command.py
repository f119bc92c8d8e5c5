"""Any command as an agent. It prints an edit, or edits the copy that it is started in."""

import os
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from editgate.agents.records import AgentError, Reply, Turn
from editgate.agents.settings import AgentSettings
from editgate.agents.tools import without_git_variables
from editgate.errors import UsageError
from editgate.redact import redact

MOST_OUTPUT = 20_000_000
_NOT_STARTED = (126, 127)
# Stdin is a pipe that editgate never writes to. If editgate dies, even by `kill -9`, it closes,
# and a watcher ends the command's whole process group.
_KILL_WITH_PARENT = (
    'exec 3<&0 <"$EDITGATE_PROMPT_FILE"; ( (read -r _ <&3; kill -9 0) & ); exec sh -c "$0" 3<&-'
)


class CommandAgent:
    """The prompt is on stdin, and in the file that `$EDITGATE_PROMPT_FILE` names."""

    def __init__(self, settings: AgentSettings) -> None:
        self.settings = settings

    def __call__(self, turn: Turn) -> Reply:
        prompt = "\n\n".join(filter(None, [self.settings.system, turn.prompt]))
        seconds = self.settings.timeout
        if turn.seconds_left is not None:
            seconds = min(seconds, max(turn.seconds_left, 1))
        with tempfile.TemporaryDirectory(prefix="editgate-agent-") as folder:
            files = Path(folder)
            (files / "prompt").write_bytes(prompt.encode(errors="replace"))
            started = time.monotonic()
            code = self._run(turn, files, seconds)
            if code:
                raise _failure(code, files)
            text = (files / "out").read_bytes().decode(errors="surrogateescape")
        return Reply(text, seconds=time.monotonic() - started, prompt=prompt)

    def _run(self, turn: Turn, files: Path, seconds: float) -> int:
        env = without_git_variables() | {
            "PWD": str(turn.workdir),
            "EDITGATE_PROMPT_FILE": str(files / "prompt"),
            "EDITGATE_ATTEMPT": str(turn.attempt),
        }
        # Files rather than pipes: a child that is left running cannot keep the turn open.
        with open(files / "out", "wb") as stdout, open(files / "err", "wb") as stderr:
            process = subprocess.Popen(
                ["sh", "-c", _KILL_WITH_PARENT, self.settings.command or ""],
                cwd=turn.workdir,
                env=env,
                stdin=subprocess.PIPE,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        deadline = time.monotonic() + seconds
        try:
            while True:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.2)
                if max((files / name).stat().st_size for name in ("out", "err")) > MOST_OUTPUT:
                    raise AgentError(f"The command printed more than {MOST_OUTPUT:,} bytes.")
                if process.returncode is not None:
                    return process.returncode
                if time.monotonic() > deadline:
                    raise AgentError(f"The command did not end within {seconds:.0f} s.")
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.communicate()


def _failure(code: int, files: Path) -> Exception:
    output = (files / "err").read_bytes() or (files / "out").read_bytes()
    said = redact(output[-4000:].decode(errors="replace")).strip()[-600:]
    if code in _NOT_STARTED:
        return UsageError(f"The command could not be started in a copy of the repository: {said}")
    return AgentError(f"The command exited with {code}. {said}".strip())

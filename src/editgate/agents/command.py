"""Any command as an agent. It prints an edit, or edits the copy that it is started in."""

import json
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import AliasChoices, BaseModel, Field, NonNegativeInt

from editgate.agents.records import Crashed, TimedOut, Turn
from editgate.agents.settings import AgentSettings
from editgate.agents.tools import without_git_variables
from editgate.errors import UsageError
from editgate.logs import logger
from editgate.redact import redact
from editgate.replies import Reply, Usage, price

MOST_OUTPUT = 20_000_000
_NOT_STARTED = (126, 127)
# Stdin is a pipe that editgate never writes to. If editgate dies, even by `kill -9`, it closes,
# and a watcher ends the command's whole process group.
_KILL_WITH_PARENT = (
    'exec 3<&0 <"$EDITGATE_PROMPT_FILE"; ( (read -r _ <&3; kill -9 0) & ); exec "$@" 3<&-'
)


@dataclass(frozen=True)
class Launch:
    """How to start the command: through this program, and with these variables besides."""

    prefix: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)


class _Spent(BaseModel):
    """What a command says that it used. The names are Anthropic's, or else OpenAI's."""

    input_tokens: NonNegativeInt = Field(
        0, validation_alias=AliasChoices("input_tokens", "prompt_tokens")
    )
    output_tokens: NonNegativeInt = Field(
        0, validation_alias=AliasChoices("output_tokens", "completion_tokens")
    )
    cache_read_input_tokens: NonNegativeInt = 0
    cache_creation_input_tokens: NonNegativeInt = 0
    cost: float | None = Field(
        None, ge=0, allow_inf_nan=False, validation_alias=AliasChoices("cost", "total_cost_usd")
    )
    model: str | None = None

    def reply(self) -> Reply:
        cached = self.cache_read_input_tokens, self.cache_creation_input_tokens
        usage = Usage(self.input_tokens + sum(cached), self.output_tokens, *cached)
        cost = price(self.model, usage) if self.cost is None else self.cost
        return Reply(model=self.model, usage=usage, cost=cost)


@dataclass(frozen=True)
class CommandAgent:
    """The prompt is on stdin, and in the file that `$EDITGATE_PROMPT_FILE` names.

    It may write its tokens and cost to `$EDITGATE_USAGE_FILE`. `launch` is given its copy, and a
    folder for temporary files.
    """

    settings: AgentSettings
    launch: Callable[[Path, Path], Launch] = lambda _copy, _scratch: Launch()

    def __call__(self, turn: Turn) -> Reply:
        prompt = "\n\n".join(filter(None, [self.settings.system, turn.prompt]))
        seconds = self.settings.timeout
        if turn.seconds_left is not None:
            seconds = min(seconds, max(turn.seconds_left, 1))
        with tempfile.TemporaryDirectory(prefix="editgate-agent-") as folder:
            files = Path(folder).resolve()
            (files / "prompt").write_bytes(prompt.encode(errors="replace"))
            started = time.monotonic()
            try:
                if code := self._run(turn, files, seconds):
                    raise _failure(code, files)
            except Crashed as crash:
                crash.spent = replace(_spent(files / "usage"), seconds=time.monotonic() - started)
                raise
            text = (files / "out").read_bytes().decode(errors="surrogateescape")
            spent = _spent(files / "usage")
        return replace(spent, text=text, seconds=time.monotonic() - started, prompt=prompt)

    def _run(self, turn: Turn, files: Path, seconds: float) -> int:
        launch = self.launch(turn.workdir, files)
        env = without_git_variables() | {
            **launch.env,
            "PWD": str(turn.workdir),
            "EDITGATE_PROMPT_FILE": str(files / "prompt"),
            "EDITGATE_USAGE_FILE": str(files / "usage"),
            "EDITGATE_ATTEMPT": str(turn.attempt),
        }
        command = [*launch.prefix, "sh", "-c", self.settings.command or ""]
        # Files rather than pipes: a child that is left running cannot keep the turn open.
        with open(files / "out", "wb") as stdout, open(files / "err", "wb") as stderr:
            process = subprocess.Popen(
                ["sh", "-c", _KILL_WITH_PARENT, "sh", *command],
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
                    raise Crashed(f"The command printed more than {MOST_OUTPUT:,} bytes.")
                if process.returncode is not None:
                    return process.returncode
                if time.monotonic() > deadline:
                    raise TimedOut(f"The command did not end within {seconds:.0f} s.")
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.communicate()


def _spent(report: Path) -> Reply:
    """A report that cannot be read leaves the cost unknown, and the answer as it is."""
    try:
        said = json.loads(report.read_bytes())
        return _Spent.model_validate(said | said.get("usage", {})).reply()
    except FileNotFoundError:
        return Reply()
    except (OSError, ValueError, TypeError, AttributeError) as error:
        logger(__name__).warning("$EDITGATE_USAGE_FILE cannot be read", error=str(error))
        return Reply()


def _failure(code: int, files: Path) -> Exception:
    output = (files / "err").read_bytes() or (files / "out").read_bytes()
    said = redact(output[-4000:].decode(errors="replace")).strip()[-600:]
    if code in _NOT_STARTED:
        return UsageError(f"The command could not be started in a copy of the repository: {said}")
    return Crashed(f"The command exited with {code}. {said}".strip())

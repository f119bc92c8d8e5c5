"""What the commands that run many cases share: a replayer, progress, and a prompt Ctrl-C."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from editgate.cli.output import progress, say
from editgate.evals.replay import Replayer


@contextmanager
def replaying(
    repo: Path, hint: str = "", **flags: Any
) -> Iterator[tuple[Replayer, Callable[[str], None]]]:
    """Yields a replayer, and a function that shows progress. `hint` is printed after Ctrl-C."""
    import psutil

    with Replayer(repo, **flags) as replayer:
        others = set(psutil.Process().children(recursive=True))
        try:
            with progress() as show:
                yield replayer, show
        except KeyboardInterrupt:
            # Agents and tests run in sessions of their own, which Ctrl-C does not reach.
            for child in set(psutil.Process().children(recursive=True)) - others:
                with suppress(psutil.Error):
                    child.kill()
            if hint:
                say(hint, err=True)
            raise

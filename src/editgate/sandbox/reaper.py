"""A script that runs one command and ends all its descendants, even after editgate is killed.

Usage: reaper.py LIFELINE LIBRARIES MARK PROGRAM [ARGUMENT]...

LIFELINE is a socket whose other end editgate holds: when that closes, the command is stopped.
This starts before every command, so it imports as little as it can.
"""

import _signal  # type: ignore[import-not-found]  # `signal` would load `enum`
import os
import select
import sys

MARK = "EDITGATE_RUN"
_SET_CHILD_SUBREAPER = 36

TYPE_CHECKING = False
if TYPE_CHECKING:
    import psutil


def descendants(pid: int) -> "list[psutil.Process]":
    import psutil

    try:
        return psutil.Process(pid).children(recursive=True)
    except psutil.NoSuchProcess:
        return []


def family(reaper: int, mark: str) -> "list[psutil.Process]":
    """The processes of a run. Outside Linux orphans cannot be adopted: their mark finds them."""
    found = descendants(reaper)
    return found if sys.platform == "linux" else list({*found, *marked(mark)})


def marked(mark: str) -> "list[psutil.Process]":
    import psutil

    everyone = psutil.process_iter(["environ"])
    return [process for process in everyone if (process.info["environ"] or {}).get(MARK) == mark]


def kill(processes: "list[psutil.Process]") -> None:
    import contextlib

    import psutil

    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.kill()


def _adopt_orphans() -> None:
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _reap(statuses: dict[int, int]) -> bool:
    """Collect the children that have ended. True if some still run."""
    try:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            statuses.setdefault(*ended)
    except ChildProcessError:
        return False
    return True


def _end_all(group: int, mark: str, statuses: dict[int, int]) -> None:
    try:  # noqa: SIM105
        os.killpg(group, _signal.SIGKILL)  # the one step that forking cannot outrun
    except OSError:
        pass
    while _reap(statuses) or (sys.platform != "linux" and marked(mark)):
        kill(family(os.getpid(), mark))


def main(lifeline: int, mark: str, argv: list[str]) -> int:
    os.set_inheritable(lifeline, False)
    _adopt_orphans()
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    _signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    for number in (_signal.SIGCHLD, _signal.SIGTERM, _signal.SIGINT, _signal.SIGHUP):
        _signal.signal(number, lambda *_: None)
    ignored = (_signal.SIGPIPE, _signal.SIGXFSZ)  # by Python, and so by whatever it starts
    env = {**os.environ, MARK: mark}
    child = os.posix_spawn(argv[0], argv, env, setpgroup=0, setsigdef=ignored)
    poll = select.poll()
    poll.register(lifeline, select.POLLIN)
    poll.register(woken, select.POLLIN)
    statuses: dict[int, int] = {}
    while child not in statuses and lifeline not in dict(poll.poll()):
        os.read(woken, 4096)
        _reap(statuses)
    _end_all(child, mark, statuses)
    code = os.waitstatus_to_exitcode(statuses[child])
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.path += sys.argv[2].split(os.pathsep)
    os._exit(main(int(sys.argv[1]), sys.argv[3], sys.argv[4:]))

"""A script that runs one command and ends all its descendants, even after editgate is killed.

Usage: reaper.py LIFELINE[,RULESET]... LIBRARIES MARK PROGRAM [ARGUMENT]...

LIFELINE is a socket whose other end editgate holds: when that closes, the command is stopped.
Each RULESET is one of Landlock's, which binds the command and not this script.
This starts before every command, so it imports as little as it can.
"""

import _signal  # type: ignore[import-not-found]  # `signal` would load `enum`
import os
import select
import sys

MARK = "EDITGATE_RUN"
_SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVS = 36, 38
_LANDLOCK_RESTRICT_SELF = 446

TYPE_CHECKING = False
if TYPE_CHECKING:
    import psutil


def descendants(pid: int) -> "list[psutil.Process]":
    """psutil reads about every process of the machine to tell, and this is asked all the time."""
    from contextlib import suppress

    import psutil

    found: list[psutil.Process] = []
    if not os.path.exists("/proc/thread-self/children"):
        with suppress(psutil.NoSuchProcess):
            found = psutil.Process(pid).children(recursive=True)
        return found
    parents = [pid]
    for parent in parents:  # which grows on the way
        for child in _children(parent):
            with suppress(psutil.NoSuchProcess):
                found.append(psutil.Process(child))
                parents.append(child)
    return list(set(found))  # one that is adopted meanwhile is met twice


def _children(pid: int) -> set[int]:
    """Linux lists them under the thread that started them."""
    from contextlib import suppress

    found: set[int] = set()
    with suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with suppress(OSError), open(f"/proc/{pid}/task/{thread}/children", "rb") as listing:
                found.update(map(int, listing.read().split()))
    return found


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


def _start(argv: list[str], env: dict[str, str], rulesets: list[int]) -> int:
    if child := os.fork():
        return child
    try:
        os.setpgid(0, 0)
        for number in (_signal.SIGPIPE, _signal.SIGXFSZ):  # Python ignores them, and so would it
            _signal.signal(number, _signal.SIG_DFL)
        for ruleset in rulesets:
            import ctypes

            libc = ctypes.CDLL(None)
            libc.prctl(_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
            if libc.syscall(_LANDLOCK_RESTRICT_SELF, ruleset, 0):
                raise OSError("Landlock refused to confine the command")
        os.execve(argv[0], argv, env)
    except OSError as error:
        print(error, flush=True)
    finally:
        os._exit(126)


def main(files: list[int], mark: str, argv: list[str]) -> int:
    lifeline, *rulesets = files
    for file in files:
        os.set_inheritable(file, False)
    _adopt_orphans()
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    _signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    for number in (_signal.SIGCHLD, _signal.SIGTERM, _signal.SIGINT, _signal.SIGHUP):
        _signal.signal(number, lambda *_: None)
    child = _start(argv, {**os.environ, MARK: mark}, rulesets)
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
    os._exit(main([*map(int, sys.argv[1].split(","))], sys.argv[3], sys.argv[4:]))

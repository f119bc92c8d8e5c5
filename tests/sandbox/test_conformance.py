"""What every sandbox must do, and what all but the plain process must keep a command from."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from support.repos import git, write
from support.sandbox import (
    CONFINED,
    INTERPRETER,
    KINDS,
    engine,
    eventually,
    nap,
    napping,
    settings_for,
)

from editgate.policy.sandbox import SandboxSettings
from editgate.sandbox import open_sandbox
from editgate.sandbox.base import Command, View
from editgate.sandbox.watch import KEPT_OUTPUT

pytestmark = pytest.mark.slow

confining = pytest.mark.parametrize("box", CONFINED, indirect=True)
mounting = pytest.mark.parametrize("box", CONFINED[1:], indirect=True)
LIMITS = {"memory": "150MB", "processes": 24}


class Box:
    def __init__(self, kind, folder, **settings):
        repo = folder / "my répo"
        state = repo / ".git" / "editgate"
        write(repo, {"original": "", "deps/library": "shared"})
        git(repo, "init", "-q")
        write(state, {"copy/sub/file": "copied"})
        (state / "scratch").mkdir()
        self.kind = kind
        self.view = View(repo, state / "copy", state / "scratch", ("deps",), INTERPRETER)
        self.settings = settings_for(kind, **settings)
        self.sandbox = open_sandbox(SandboxSettings(**self.settings), repo)
        self.places = self.sandbox.places(self.view)

    def run(self, *argv, view=None, timeout=120, **more):
        command = Command([str(word) for word in argv], timeout=timeout, **more)
        return self.sandbox.run(view or self.view, command)

    def sh(self, script, *arguments, **more):
        return self.run("sh", "-c", script, "sh", *arguments, **more)

    def python(self, code, **more):
        return self.run(sys.executable, "-I", "-S", "-c", code, **more)


@pytest.fixture(scope="module", params=KINDS)
def box(request, tmp_path_factory):
    box = Box(request.param, tmp_path_factory.mktemp("box").resolve(), **LIMITS)
    yield box
    box.sandbox.close()


@pytest.fixture
def reopen(box, tmp_path):
    """Opens the same kind of sandbox with other settings."""
    opened = []

    def make(**settings):
        opened.append(Box(box.kind, tmp_path.resolve() / str(len(opened)), **settings))
        return opened[-1]

    yield make
    for other in opened:
        other.sandbox.close()


def test_gives_the_exit_code_and_both_streams(box):
    done = box.sh(r"echo out; echo err >&2; printf 'caf\351'; exit 3")
    assert (done.code, done.output, done.stopped) == (3, "out\nerr\ncaf\ufffd", None)
    assert box.sandbox.name == box.kind


def test_a_missing_program_or_folder_is_127(box):
    assert box.run("no-such-program").code == 127
    assert box.run("true", cwd="nowhere").code == 127


def test_a_signal_is_128_and_its_number(box):
    assert box.sh("kill -TERM $$").code == 143
    assert box.sh("kill -INT $$").code == 130


@pytest.mark.parametrize("name", ["HUP", "INT", "QUIT", "TERM"])
def test_a_signal_that_editgate_ignores_still_reaches_a_command(box, name):
    number = signal.Signals[f"SIG{name}"]
    before = signal.signal(number, signal.SIG_IGN)
    try:
        assert box.sh(f"kill -{name} $$").code == 128 + number
        assert box.sh("kill -PIPE $$").code == 128 + signal.SIGPIPE
    finally:
        signal.signal(number, before)


def test_arguments_and_variables_stay_text(box):
    odd = 'it\'s "$(exit 9)" `x` é\n{token} *'
    done = box.sh('printf "%s|%s" "$1" "$ODD"', odd, env={"ODD": odd})
    assert done.output == f"{odd}|{odd}"
    assert box.sh('echo "[$ODD]"').output == "[]\n"


def test_input_is_empty(box):
    assert box.run("cat").code == 0


def test_works_in_the_copy_and_sees_its_places(box):
    script = 'pwd; cat file "$1/deps/library"; echo a > made; echo b > "$2/report"'
    done = box.sh(script, box.places.shared, box.places.scratch, cwd="sub")
    assert done.output == f"{box.places.root}/sub\ncopiedshared"
    assert (box.view.copy / "sub/made").read_text() == "a\n"
    assert (box.view.scratch / "report").read_text() == "b\n"
    assert not (box.view.repo / "sub").exists()


def test_home_and_tmp_are_in_scratch(box):
    assert box.sh('touch "$HOME/h" "$TMPDIR/t"').code == 0
    assert (box.view.scratch / "home/h").exists()
    assert (box.view.scratch / "tmp/t").exists()


def test_only_the_policy_lets_variables_in(reopen, monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "GIT_AUTHOR_NAME", "PYTHONDONTWRITEBYTECODE", "WANTED"):
        monkeypatch.setenv(name, "from-the-host")
    box = reopen(env=["WANTED", "GIVEN=a=b", "UNSET"])
    seen = box.run("env").output.splitlines()
    assert [line for line in seen if "from-the-host" in line] == ["WANTED=from-the-host"]
    assert "GIVEN=a=b" in seen
    assert box.sandbox.identity != reopen().sandbox.identity


def test_git_does_not_find_the_users_repository(box):
    assert "not a git repository" in box.run("git", "rev-parse", "--git-dir", cwd="sub").output
    assert "not a git repository" in box.sh('cd "$TMPDIR" && git rev-parse --git-dir').output


def test_no_child_outlives_its_run_or_holds_it_up(box):
    length = nap()
    done = box.python(
        "import subprocess\n"
        "for alone in (False, True):\n"
        f"    subprocess.run('sleep {length} &', shell=True, start_new_session=alone)\n"
    )
    assert (done.code, done.stopped) == (0, None)
    assert not napping(length)


def test_a_hang_is_stopped(box):
    length = nap()
    done = box.sh(f"trap '' TERM; sleep {length} & sleep {length}", timeout=0.3)
    assert done.stopped == "timeout"
    assert not napping(length)
    assert box.run("true").code == 0


def test_a_long_run_talks_over_a_pipe_beside_others_until_cancelled(box):
    cancel, length, pipe = threading.Event(), nap(), box.view.scratch / "pipe"
    os.mkfifo(pipe)
    script = f'echo started; echo ready > "$1/pipe"; sleep {length}'
    with ThreadPoolExecutor() as pool:
        long = pool.submit(box.sh, script, box.places.scratch, timeout=None, cancel=cancel)
        try:
            assert pipe.read_text() == "ready\n"
            eventually(lambda: napping(length))
            others = pool.map(lambda n: box.run("echo", n).output, range(2))
            assert list(others) == ["0\n", "1\n"]
            assert napping(length)
        finally:
            cancel.set()
        assert (long.result().stopped, long.result().output) == ("cancelled", "started\n")
    assert not napping(length)


def test_a_fork_storm_is_stopped(box):
    length = nap()
    done = box.sh(f"for i in $(seq 60); do sleep {length} & done; wait")
    assert done.stopped == "processes"
    assert not napping(length)


def test_eating_memory_is_stopped(box):
    done = box.python("import time; held = b'x' * 300_000_000; time.sleep(100)")
    assert done.stopped == "memory"


def test_reserved_and_shared_memory_is_not_charged(box):
    done = box.python(
        "import mmap, os, time\n"
        "reserved, held = mmap.mmap(-1, 2**30), b'x' * 50_000_000\n"
        "os.fork(); os.fork(); time.sleep(0.3)"
    )
    assert (done.code, done.stopped) == (0, None)


def test_gigabytes_of_output_are_stopped_and_not_kept(box):
    done = box.sh("echo first; head -c 20000000000 /dev/zero")
    assert (done.stopped, done.clipped) == ("output", True)
    assert done.output.startswith("first\n")
    assert len(done.output) < 2 * KEPT_OUTPUT + 100


def test_long_output_keeps_both_ends(box):
    done = box.sh(f"echo first; head -c {3 * KEPT_OUTPUT} /dev/zero; echo last")
    assert (done.stopped, done.clipped) == (None, True)
    assert (done.output[:6], done.output[-5:]) == ("first\n", "last\n")


def test_a_file_cannot_grow_without_end(box):
    done = box.python("f = open('big', 'wb', buffering=0); f.seek(10**9); f.write(b'x')")
    assert "File too large" in done.output


def test_a_copy_made_anew_is_the_one_seen(reopen):
    box = reopen()
    assert box.run("cat", "sub/file").output == "copied"
    for folder in (box.view.copy, box.view.scratch):
        shutil.rmtree(folder)
    write(box.view.copy, {"sub/file": "new"})
    assert box.run("cat", "sub/file").output == "new"


VICTIM = """
import json, sys
from pathlib import Path
from editgate.policy.sandbox import SandboxSettings
from editgate.sandbox import open_sandbox
from editgate.sandbox.base import Command, View
view = View(*map(Path, sys.argv[3:]))
sandbox = open_sandbox(SandboxSettings(**json.loads(sys.argv[1])), view.repo)
sandbox.run(view, Command(["sh", "-c", sys.argv[2]]))
"""


def test_nothing_outlives_a_killed_editgate(box):
    length, view = nap(), box.view
    alone = "setsid" if shutil.which("setsid") else ""
    script = f"({alone} sleep {length} &); sleep {length}"
    arguments = [json.dumps(box.settings), script, view.repo, view.copy, view.scratch]
    with subprocess.Popen([sys.executable, "-c", VICTIM, *arguments]) as victim:
        try:
            eventually(lambda: len(napping(length)) == 2)
        finally:
            victim.kill()
    eventually(lambda: not napping(length))
    if box.kind == "docker":
        rows = lambda: engine().api.containers(all=True)  # noqa: E731
        eventually(lambda: f"/{victim.pid}'" not in str([row["Labels"] for row in rows()]))


@mounting
def test_the_copy_stands_in_for_the_repository(box):
    assert box.places.root == box.view.repo
    assert box.run("cat", box.view.repo / "sub/file").output == "copied"
    assert box.run("ls", box.view.repo / "original").code != 0


@confining
def test_nothing_else_is_writable(box):
    original = box.view.repo / "original"
    for target in (box.places.shared / "deps/new", INTERPRETER[0] / "new", "/new"):
        assert box.run("touch", target).code != 0
    box.sh('echo spoilt > "$1"; rm "$1"', original)
    assert original.read_text() == ""


@confining
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has /dev/shm")
def test_a_repository_in_shared_memory_is_like_any_other(box):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        box = Box(box.kind, Path(folder))
        original = box.view.repo / "original"
        done = box.sh('cat sub/file; exec 2>&-; echo spoilt > "$1"', original)
        box.sandbox.close()
        assert (done.output, original.read_text()) == ("copied", "")


@confining
def test_the_home_folder_can_be_neither_read_nor_harmed(reopen, tmp_path, monkeypatch):
    write(home := tmp_path / "home", {"notes": "private"})
    monkeypatch.setenv("HOME", str(home))
    box, notes = reopen(), home / "notes"
    assert "private" not in box.run("cat", notes).output
    box.sh('echo >> "$1"; mv "$1" moved; rm -rf "$2"', notes, home)
    box.python(f"import os; os.truncate({str(notes)!r}, 0)")
    assert notes.read_text() == "private"


@confining
def test_files_move_between_its_own_folders(box):
    assert (
        box.python("import os; os.mkdir('d'); os.rename('d', 'sub/d'); os.rmdir('sub/d')").code == 0
    )


@confining
def test_its_own_server_answers(box):
    inward = "s = socket.create_server(('127.0.0.1', 0)); socket.create_connection(s.getsockname())"
    assert box.python(f"import socket; {inward}").code == 0


@pytest.mark.parametrize("box", ["landlock", "bubblewrap"], indirect=True)
def test_a_service_of_the_host_answers_only_if_the_policy_says(box, reopen):
    with socket.socket() as server:
        # A service's port lies below those that the kernel hands out.
        next(port for port in range(20000, 21000) if binds(server, port))
        server.listen()
        call = f"import socket; socket.create_connection({server.getsockname()})"
        assert (box.python(call).code, reopen(network=True).python(call).code) == (1, 0)


def binds(server, port):
    try:
        server.bind(("127.0.0.1", port))
    except OSError:
        return False
    return True


@mounting
def test_has_no_capabilities(box):
    status = box.run("cat", "/proc/self/status").output
    assert "CapEff:\t0000000000000000" in status
    assert "NoNewPrivs:\t1" in status


@mounting
def test_has_a_loopback_of_its_own(box):
    with socket.create_server(("127.0.0.1", 0)) as server:
        outward = box.python(f"import socket; socket.create_connection({server.getsockname()})")
    assert "ConnectionRefusedError" in outward.output


@mounting
def test_tools_are_seen_through_links_and_inside_the_repository(reopen, tmp_path):
    write(tmp_path, {"store/v1/tool": "1", "data/table": "2"})
    (tmp_path / "store/current").symlink_to("v1")
    (tmp_path / "link").symlink_to(tmp_path / "store/current")
    box = reopen(read=[str(tmp_path / "data")])
    write(box.view.repo, {".tools/inner": "3", "sub/file": "the original"})
    tools = (tmp_path / "link", box.view.repo / ".tools", box.view.repo / "sub", tmp_path / "gone")
    files = [tmp_path / "link/tool", tmp_path / "data/table", ".tools/inner", "sub/file"]
    for _ in range(2):
        assert box.run("cat", *files, view=replace(box.view, tools=tools)).output == "123copied"


@mounting
def test_its_folders_cannot_be_swapped_for_links(box):
    assert box.sh('mv "$1/tmp" "$1/old"', box.places.scratch).code != 0

"""What all commands share in writing files and printing text."""

import os
import pty
import select
import stat
import subprocess
import sys

import pytest
from support.repos import cli

from editgate.change import Change, File
from editgate.cli.outcomes import print_diff
from editgate.cli.tables import print_table
from editgate.files import replacing, write_whole


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(tmp_path):
    write_whole(path := tmp_path / "set.jsonl", "old")
    with pytest.raises(OSError, match="full"), replacing(path) as file:
        file.write(b"new")
        raise OSError("full")
    assert {p.name: p.read_text() for p in tmp_path.iterdir()} == {"set.jsonl": "old"}


def test_a_pipe_is_written_to_and_stays_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_whole(pipe, "report")
        assert reader.read() == b"report"
    assert pipe.is_fifo()


def test_an_export_keeps_a_link_and_the_permissions_behind_it(repo, tmp_path):
    (private := tmp_path / "private.jsonl").write_text("old")
    private.chmod(0o600)
    (link := tmp_path / "tasks.jsonl").symlink_to(private)
    assert cli("store", "export", "--repo", repo, "--out", link).exit_code == 0
    assert link.is_symlink()
    assert (private.read_text(), stat.S_IMODE(private.stat().st_mode)) == ("", 0o600)


@pytest.mark.parametrize("mark", ["\x1b", "\u200b", "\u2028", "\u202e", "\U000e0041"])
def test_a_diff_at_the_terminal_hides_no_character(mark, capsys):
    print_diff(Change.between({}, {"a.py": File(f"# note{mark}check()\n".encode())}))
    assert capsys.readouterr().out.endswith(f"\n+# note{ascii(mark)[1:-1]}check()\n")


def test_a_pipe_gets_each_row_of_a_table_in_one_line(capsys):
    print_table(["Case", "Tags"], [["a" * 150, "b " * 150], ["c", "two\nlines"]])
    assert len(capsys.readouterr().out.splitlines()) == 3


def test_a_long_wait_shows_its_latest_step_on_a_terminal_as_text():
    code = (
        "from editgate.cli.output import progress\n"
        "with progress() as show:\n"
        "    show('first')\n"
        "    show('[red]tests')\n"
        "    input()\n"
    )
    screen, terminal = pty.openpty()
    argv, env = [sys.executable, "-c", code], {"TERM": "xterm"}
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stderr=terminal, env=env) as process:
        os.close(terminal)
        seen = b""
        while b"[red]tests" not in seen and select.select([screen], [], [], 60)[0]:
            seen += os.read(screen, 4096)
        process.communicate(b"\n")
    os.close(screen)
    assert b"[red]tests" in seen
    assert process.returncode == 0

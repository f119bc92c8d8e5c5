"""A disk that is really full: a small tmpfs, in a mount namespace of the test's own."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.gate import BAD, GOOD
from support.repos import PROJECT, need, write

pytestmark = pytest.mark.slow

UNSHARE = ["unshare", "--map-root-user", "--mount"]
MOUNT = 'mount -t tmpfs -o size=4m tmpfs "$1" && echo mounted && exec cat'


class Disk:
    """The namespace lasts as long as its process, and is seen from here through /proc."""

    def __init__(self, pid, folder, repo):
        self._enter = ["nsenter", f"--target={pid}", "--user", "--mount", "--preserve-credentials"]
        self._repo = folder / "repo"
        self.repo = Path(f"/proc/{pid}/root{self._repo}")
        shutil.copytree(repo, self.repo)
        self._ballast = self.repo.with_name("ballast")

    def fill(self, leaving=0):
        with self._ballast.open("ab", buffering=0) as file:
            with pytest.raises(OSError, match="No space left"):
                while True:
                    file.write(bytes(2**16))
            file.truncate(file.tell() - leaving)

    def free(self):
        self._ballast.unlink()

    def cli(self, *args, stdin=""):
        argv = [*self._enter, sys.executable, "-m", "editgate", *args, "--repo", self._repo]
        done = subprocess.run(argv, input=stdin, capture_output=True, text=True)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    @property
    def source(self):
        return (self.repo / "stats.py").read_text()


@pytest.fixture
def disk(repo, tmp_path):
    need(shutil.which("unshare") and shutil.which("nsenter"), "unshare and nsenter")
    (folder := tmp_path.resolve() / "disk").mkdir()
    argv = [*UNSHARE, "sh", "-c", MOUNT, "sh", folder]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        need(holder.stdout.readline() == b"mounted\n", "a mount namespace")
        yield Disk(holder.pid, folder, repo)


@pytest.mark.parametrize("leaving", [0, 2**15])
def test_a_check_neither_passes_nor_blames_nor_damages(disk, leaving):
    disk.fill(leaving)
    assert disk.cli("check", "-", "--apply", stdin=BAD).returncode in (1, 4)
    assert disk.source == PROJECT["stats.py"]
    done = disk.cli("check", "-", "--apply", stdin=GOOD)
    if done.returncode or not leaving:
        assert done.returncode == 4, done.stdout
        assert "No space left" in done.stdout + done.stderr
        assert disk.source == PROJECT["stats.py"]
        disk.free()
        assert disk.cli("check", "-", "--apply", stdin=GOOD).returncode == 0
    assert "sum(xs, 0)" in disk.source


def test_the_store_keeps_what_it_had_and_goes_on_once_there_is_room(disk):
    write(disk.repo, {"editgate.yaml": "checks: [{use: python-compile}]\n"})

    def run(name):
        return disk.cli("run", name, "--command", f"echo 'X = 1' > {name}.py")

    assert run("first").returncode == 0
    disk.fill()
    failed = run("middle")
    assert failed.returncode == 4
    assert "store" in failed.stderr or "No space left" in failed.stderr
    assert not (disk.repo / "middle.py").exists()
    disk.free()
    assert run("third").returncode == 0
    listed = disk.cli("log", "--json").stdout
    assert [name in listed for name in ("first", "middle", "third")] == [True, False, True]

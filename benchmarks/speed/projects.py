"""Projects, set up as a team would have them, and the peers' runs on them."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tarfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

PROJECTS = {
    "marshmallow==4.4.0": ["simplejson", "tzdata"],
    "sqlparse==0.6.1": [],
    "jinja2==3.1.6": ["trio"],
    "click==8.5.1": [],
    "more-itertools==11.2.1": [],
}
ENV = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
_IGNORED = (
    ".venv\n__pycache__\n.pytest_cache\n.ruff_cache\n.testmondata*\n*.egg-info\nnode_modules\n"
)
_START = "benchmark-start"
_TRACER = Path(__file__).with_name("lines_run.py")
PIP = (sys.executable, "-m", "pip")


def run(*argv: object, cwd: Path | None = None) -> str:
    words = [str(word) for word in argv]
    return subprocess.run(words, cwd=cwd, env=ENV, check=True, capture_output=True).stdout.decode()


def _commit_all(repo: Path) -> None:
    run("git", "init", "-q", cwd=repo)
    (repo / ".git/info/exclude").write_text(_IGNORED)
    run("git", "add", "-A", cwd=repo)
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
    run("git", *identity, "commit", "-qm", "Base", cwd=repo)


@contextmanager
def new_repo(repo: Path, files: Mapping[str, str]) -> Iterator[Path]:
    shutil.rmtree(repo, ignore_errors=True)
    for path, text in files.items():
        (repo / path).parent.mkdir(parents=True, exist_ok=True)
        (repo / path).write_text(text)
    _commit_all(repo)
    yield repo
    shutil.rmtree(repo)


@dataclass
class Project:
    name: str
    repo: Path
    source: str

    @classmethod
    def set_up(cls, source: str, work: Path, needs: Sequence[str]) -> "Project":
        """`source` is a git repository, a source distribution, or a requirement to download."""
        name = re.split(r"==|-\d", Path(source).resolve().name)[0].replace("_", "-").lower()
        project = cls(name, work / name / "repo", source)
        if project.python.exists():
            project.reset()
            return project
        shutil.rmtree(project.repo.parent, ignore_errors=True)
        if os.path.isdir(source):
            run("git", "clone", "-q", source, project.repo)
            (project.repo / ".git/info/exclude").write_text(_IGNORED)
        else:
            project._unpack(source)
        run("git", "tag", "-f", _START, cwd=project.repo)
        run(sys.executable, "-m", "venv", "--without-pip", project.repo / ".venv")
        extras = next((more for key, more in PROJECTS.items() if key.startswith(f"{name}=")), [])
        tools = ["pytest", "ruff", "pytest-testmon", "coverage", *extras, *needs]
        run(*PIP, "--python", project.python, "install", *tools, "--editable", project.repo)
        return project

    def _unpack(self, source: str) -> None:
        folder = self.repo.parent
        if not os.path.exists(source):
            run(*PIP, "download", "--no-deps", "--no-binary", self.name, "--dest", folder, source)
            source = str(next(folder.glob("*.tar.gz")))
        with tarfile.open(source) as archive:
            archive.extractall(folder / "unpacked", filter="data")
        next((folder / "unpacked").iterdir()).rename(self.repo)
        _commit_all(self.repo)

    def reset(self) -> None:
        run("git", "checkout", "-qf", "--detach", _START, cwd=self.repo)
        run("git", "clean", "-qfd", cwd=self.repo)

    @property
    def python(self) -> Path:
        return self.repo / ".venv/bin/python"

    @property
    def package(self) -> Path:
        found = [*self.repo.glob("src/*/__init__.py"), *sorted(self.repo.glob("*/__init__.py"))]
        return next(file.parent for file in found if "test" not in file.parent.name)


Contents = Mapping[str, str | bytes | None]


class Peer:
    """`py_compile`, `ruff check` and `pytest -q -x`, in place in a clone, with warm bytecode."""

    def __init__(self, project: Project, *, testmon: bool = False) -> None:
        self._python = project.python
        self._folder = project.repo.with_name("testmon" if testmon else "cold")
        shutil.rmtree(self._folder, ignore_errors=True)
        run("git", "clone", "-q", project.repo, self._folder)
        imports = self._folder / project.package.parent.relative_to(project.repo)
        self._env = ENV | {"PYTHONPATH": str(imports)}
        self._testmon = testmon
        self._options = ["--testmon"] if testmon else []
        self._clock = 10**9
        self.limit = 1800.0
        old = self._call("-m", "pytest", "-q", "-rfE", "--tb=no")[1]
        failing = re.findall(r"^(?:FAILED|ERROR) (\S+::.*?)(?: - .*)?$", old, re.M)
        self._options += [f"--deselect={test}" for test in failing]
        start = time.perf_counter()
        self.works = self._call("-m", "pytest", "-q", "-x", *self._options)[0] == 0
        self.seconds = time.perf_counter() - start
        self.limit = 4 * self.seconds + 20
        self._data = {p: p.read_bytes() for p in self._folder.glob(".testmondata*")}

    def judge(self, files: Contents, *, keep: bool = False) -> tuple[bool, float]:
        """Whether the files pass, and the seconds that it took to tell.

        Files to `keep` are known to be good enough, so the linter is run but not obeyed.
        """
        sources = [path for path in files if path.endswith(".py") and files[path] is not None]
        old = {p: (self._folder / p).read_bytes() for p in files if (self._folder / p).exists()}
        debt = self._lint([path for path in sources if path in old])
        self.write(files)
        start = time.perf_counter()
        passed = not sources or self._call("-m", "py_compile", *sources)[0] == 0
        passed = passed and (self._lint(sources) <= debt or keep)
        passed = passed and self._call("-m", "pytest", "-q", "-x", *self._options)[0] in (0, 5)
        seconds = time.perf_counter() - start
        if not keep:
            self.write(dict.fromkeys(files) | old)
            for stale in self._folder.glob(".testmondata*"):
                stale.unlink()
            for data, content in self._data.items():
                data.write_bytes(content)
        return passed, seconds

    def tests_that_run(self, files: Contents, lines: Mapping[str, set[int]]) -> list[str]:
        """With these files, which are put back afterwards so that their bytecode is stale again."""
        old = {p: (self._folder / p).read_bytes() for p in files if (self._folder / p).exists()}
        self.write(files)
        found = self._folder.with_name("lines.json")
        found.write_text(json.dumps({path: sorted(numbers) for path, numbers in lines.items()}))
        self._call(str(_TRACER), str(found), "-q", *self._options)
        self.write(dict.fromkeys(files) | old)
        return json.loads(found.read_text())

    def only(self, tests: Sequence[str]) -> tuple[float, float]:
        """The seconds of pytest on just these tests, and of the tests themselves."""
        start = time.perf_counter()
        report = self._folder.with_name("report.xml")
        # With no test to run, pytest still has to start.
        self._call("-m", "pytest", "-q", f"--junitxml={report}", *(tests or [_TRACER]))
        seconds = time.perf_counter() - start
        own = re.findall(r'<testcase [^>]*time="([\d.]+)"', report.read_text())
        return seconds, sum(map(float, own))

    def write(self, files: Contents) -> None:
        for path, content in files.items():
            (file := self._folder / path).unlink(missing_ok=True)
            if content is not None:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content.encode() if isinstance(content, str) else content)
                self._clock += 2  # or bytecode could be taken for that of another edit
                os.utime(file, (self._clock, self._clock))

    def _lint(self, paths: list[str]) -> int:
        if not paths:
            return 0
        config = self._folder / "pyproject.toml"
        chosen = config.exists() and re.search(
            r"^(lint\.)?(extend-)?select", config.read_text(), re.M
        )
        ruff = [self._python.with_name("ruff"), "check", "--no-fix", "--output-format=concise"]
        argv = [*ruff, *([] if chosen else ["--select=E9,F"]), *paths]
        done = subprocess.run(argv, cwd=self._folder, capture_output=True, text=True, check=False)
        return len(re.findall(r"^\S+:\d+:\d+: ", done.stdout, re.M))

    def _call(self, *args: str) -> tuple[int, str]:
        with subprocess.Popen(
            ["sh", "-c", 'ulimit -v 4000000; exec "$@"', "sh", self._python, *args],
            cwd=self._folder,
            env=self._env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            start_new_session=True,
        ) as process:
            try:
                output = process.communicate(timeout=self.limit)[0]
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                return 1, ""
        return process.returncode, output

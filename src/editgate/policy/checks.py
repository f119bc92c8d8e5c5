"""The tools that a policy runs."""

import posixpath
import re
import shlex
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import AfterValidator, field_validator, model_validator

from editgate.policy.fields import Globs, Names, Section
from editgate.registry import LANGUAGES

if TYPE_CHECKING:
    BuiltIn = str
else:
    BuiltIn = Literal[tuple(name for names in LANGUAGES.values() for name in names)]


def _assignments(entries: tuple[str, ...]) -> tuple[str, ...]:
    if not all(re.fullmatch(r"[A-Za-z_]\w*=[^\0]*", entry) for entry in entries):
        raise ValueError("write each variable as `NAME=value`")
    return entries


Variables = Annotated[Names, AfterValidator(_assignments)]


class CheckSpec(Section):
    use: BuiltIn | None = None
    """A built-in check."""
    run: str | None = None
    """A shell command. `{report}` is a file for it to write, `{files}` the changed files."""
    name: str | None = None
    """What verdicts call this check."""
    stage: Literal["compile", "lint", "types", "test"] | None = None
    """When a `run` check happens. Left out: `lint` with `{files}`, SARIF or lines, else `test`."""
    paths: Globs = ()
    """Run only when the change touches these, or a package that they use. Left out: always."""
    cwd: str = ""
    """The folder to run in, from the repository's root."""
    args: Names = ()
    """More arguments for a built-in check."""
    report: Literal["junit", "sarif", "lines"] | None = None
    """How to read a `run` check's results. Left out: only its exit code counts."""
    env: Variables = ()
    """Variables for this check, each as `NAME=value`."""
    outputs: Globs = ()
    """Git-ignored files that a `run` command builds from `paths`, for the checks that follow."""
    optional: bool = False
    """Where the tool is not installed, say so in the verdict, and go on without it."""

    @property
    def variables(self) -> dict[str, str]:
        return dict(entry.split("=", 1) for entry in self.env)

    @property
    def title(self) -> str:
        tool = self.use or " ".join((self.run or "").split()[:2])
        return self.name or (f"{tool} ({self.cwd})" if self.cwd else tool)

    @property
    def run_stage(self) -> Literal["compile", "lint", "types", "test"]:
        """The stage of a `run` check, given or not."""
        analyses = self.report in ("sarif", "lines") or "{files}" in (self.run or "")
        return self.stage or ("compile" if self.outputs else "lint" if analyses else "test")

    @field_validator("cwd")
    @classmethod
    def _inside(cls, cwd: str) -> str:
        folder = posixpath.normpath(cwd)
        if folder.split("/")[0] in ("", "..") or "\\" in folder or "\0" in folder:
            raise ValueError("write a folder of the repository, from its root, such as apps/web")
        return "" if folder == "." else folder

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if bool(self.use) == bool(self.run and self.run.strip()):
            raise ValueError("a check needs either `use` (a built-in) or `run` (a command)")
        if self.use and (self.stage or self.report or self.outputs):
            raise ValueError(f"`stage` and `report` are for `run` checks; {self.use} has its own")
        if self.run:
            self._check_command(self.run)
            self._check_report(self.run)
        return self

    def _check_command(self, run: str) -> None:
        if self.args:
            raise ValueError("`args` is for built-in checks; write the arguments in `run`")
        if "\0" in run:
            raise ValueError("a command cannot hold a NUL character")
        if "{files}" not in run:
            return
        if self.run_stage == "test":
            raise ValueError("`{files}` is not for tests, which a change to any file can break")
        words = shlex.shlex(run, posix=True, punctuation_chars=True)
        words.whitespace_split = True
        if any("{files}" in word and word != "{files}" for word in words):
            raise ValueError("`{files}` must be a word of its own; editgate quotes the names")

    def _check_report(self, run: str) -> None:
        if self.report in ("junit", "sarif") and "{report}" not in run:
            raise ValueError("the command must write its report to `{report}`")
        if not self.report and "{report}" in run:
            raise ValueError("say how to read `{report}` with `report: junit`, `sarif` or `lines`")
        if self.report and (self.report == "junit") != (self.run_stage == "test"):
            raise ValueError("tests report `junit`; the other stages report `sarif` or `lines`")

"""Pull requests, as `gh pr list --json` or GitHub's API writes them, for fuller instructions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import AliasChoices, AliasPath, BaseModel, Field

from editgate.cases import jsonl
from editgate.errors import UsageError
from editgate.evals.mining.history import Commit

_FORM = re.compile(r"<!--.*?-->|!\[[^\]]*\]\([^)]*\)|^\s*[-*] \[[ xX]\][^\n]*", re.M | re.S)
_EMPTY_SECTION = re.compile(r"^(#+ .*|Checklist:)\s*(?=^#+ |\Z)", re.M)
_OWN_NUMBER = re.compile(r"\(#(\d+)\)\s*$|^Merge pull request #(\d+)")
_HOW = "Write it with `gh pr list --state merged --json number,title,body,mergeCommit`."


class PullRequest(BaseModel):
    title: str
    body: str | None = None
    number: int | None = None
    merge: str | None = Field(
        None, validation_alias=AliasChoices(AliasPath("mergeCommit", "oid"), "merge_commit_sha")
    )
    commits: list[dict[str, object]] | int = 0

    @property
    def text(self) -> str:
        """Without what is left of a template."""
        body = _FORM.sub("", (self.body or "").replace("\r\n", "\n"))
        return f"{self.title}\n\n{_EMPTY_SECTION.sub('', body).strip()}".strip()

    @property
    def shas(self) -> set[object]:
        listed = self.commits if isinstance(self.commits, list) else []
        return {self.merge, *(commit.get("oid") for commit in listed)}


@dataclass(frozen=True)
class PullRequests:
    known: tuple[PullRequest, ...] = ()

    @classmethod
    def read(cls, path: Path | None) -> "PullRequests":
        if path is None:
            return cls()
        text = jsonl.read_text(path).strip()
        try:
            lines = (jsonl.parse(line) for _, line in jsonl.numbered_lines(text))
            rows = jsonl.parse(text, jsonl.MAX_FILE) if text.startswith("[") else lines
            known = tuple(map(PullRequest.model_validate, rows))
        except ValueError as error:
            raise UsageError(f"{path}: {jsonl.explain(error)}. {_HOW}") from None
        if not any(one.number or one.shas != {None} for one in known):
            raise UsageError(f"{path} has no pull request with a number or a commit. {_HOW}")
        return cls(known)

    def about(self, commits: Sequence[Commit]) -> list[str]:
        """The text of the one that brought these commits, or else of those that they refer to."""
        ids = {commit.id for commit in commits}
        own = {int("".join(n)) for commit in commits for n in _OWN_NUMBER.findall(commit.subject)}
        named = {int(n) for commit in commits for n in re.findall(r"#(\d{1,9})\b", commit.subject)}
        found = [one for one in self.known if one.shas & ids or one.number in own]
        return [one.text for one in found or (o for o in self.known if o.number in named)]

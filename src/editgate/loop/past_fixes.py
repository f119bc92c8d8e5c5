"""Past failures that resemble this one, with what fixed them, for the feedback on a retry."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Any

from editgate import feedback
from editgate.change import Change
from editgate.logs import logger
from editgate.store import Outcome, StoreError
from editgate.verdict import Finding, Verdict
from editgate.wording import fenced

if TYPE_CHECKING:
    from editgate.store.store import Store

_NEWEST = 300  # past findings that are compared
_MOST_LOADED = 8  # past tasks that are read
_LEAST_LIKENESS = 0.65
_LEAD = "A similar failure in an earlier task, as a hint only:"


@dataclass(frozen=True)
class PastFix:
    message: str
    fix: Change  # from the rejected attempt to the change that was accepted


@dataclass(frozen=True)
class PastFixes:
    store: "Store"
    most: int
    repo: str = ""  # only this working tree's tasks
    allowed: Callable[[Outcome], bool] = lambda _: True

    def added(self, verdict: Verdict, abridge: Callable[[], str], reserved: int) -> str:
        """The feedback with as many whole examples as fit, abridged if that makes room for one."""
        blocks: list[str] = []
        brief, limit = cache(abridge), feedback.LIMIT - reserved

        def fits(*parts: str) -> bool:
            return len("\n\n".join(parts)) <= limit

        try:
            for block in map(_written, self.like(verdict) if self.most else ()):
                if block not in blocks and fits(brief(), *blocks, block):
                    blocks.append(block)
                if len(blocks) == self.most:
                    break
        except StoreError as error:
            logger(__name__).warning("no examples", error=str(error))
        whole = not blocks or fits(verdict.feedback, *blocks)
        return "\n\n".join([verdict.feedback if whole else brief(), *blocks])

    def like(self, verdict: Verdict) -> Iterator[PastFix]:
        """The most similar first, one a task. Only a fix that has stood counts."""
        rejecting = [found for found in verdict.findings if found.severity == "reject"][:5]
        if not rejecting or not verdict.change:
            return
        scored = [
            (max(_likeness(found, row) for found in rejecting), row)
            for row in self._past({found.code for found in rejecting})
        ]
        best: dict[str, Any] = {}
        for score, row in sorted(scored, key=lambda pair: -pair[0]):
            if score >= _LEAST_LIKENESS:
                best.setdefault(row["task"], row)
        for task, row in islice(best.items(), _MOST_LOADED):
            for outcome in self.store.outcomes(equal={"id": task}):
                if self.allowed(outcome) and (fix := _fix(outcome, row["attempt"], row["path"])):
                    yield PastFix(row["message"], fix)

    def _past(self, codes: set[str]) -> list[Any]:
        import sqlalchemy as sa

        from editgate.store.schema import findings, mistakes, tasks

        select = sa.select(findings).where(
            findings.c.code.in_(codes),
            findings.c.severity == "reject",
            findings.c.task == tasks.c.id,
            tasks.c.reason.in_(("passed", "approved")),
            ~sa.exists().where(mistakes.c.task == tasks.c.id),
            *([tasks.c.repo == self.repo] if self.repo else []),
        )
        return list(self.store.query(select.order_by(findings.c.at.desc()).limit(_NEWEST)))


def _likeness(found: Finding, row: Any) -> float:
    from rapidfuzz.fuzz import ratio

    if (found.code, found.check) != (row["code"], row["check"]):
        return 0
    places = (found.path == row["path"]) + (found.test == row["test"])
    return float(0.6 * ratio(found.message[:300], row["message"]) / 100 + 0.2 * places)


def _fix(outcome: Outcome, number: int, path: str | None) -> Change:
    tried = next((a.change for a in outcome.attempts if a.number == number), Change())
    base = tried.before | outcome.change.before
    final = {p: outcome.change.after.get(p, base[p]) for p in tried.paths}
    whole = Change.between(tried.after, final)
    # A linter names the file at fault. A test names its own, which the fix need not touch.
    return Change(tuple(file for file in whole if file.path == path)) or whole


def _written(example: PastFix) -> str:
    lines = example.fix.diff().replace("\r\n", "\n").removesuffix("\n").split("\n")
    diff = "\n".join(line for line in lines if not line.startswith("diff --git "))
    said = example.message.partition("\n")[0][:160]
    return f"{_LEAD} {said}\nIt was put right by:\n{fenced(diff, 'diff')}"

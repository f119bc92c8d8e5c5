"""Rules and criteria that the record suggests. Nothing here adopts one."""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from editgate.change import Change
from editgate.criteria.kinds import apply
from editgate.criteria.kinds.patterns import SUFFIXES
from editgate.evals.learn.recurring import Group
from editgate.languages.roles import role
from editgate.loop.record.learning import misses
from editgate.patterns import literal
from editgate.policy.criteria import Criterion, Integrity, Language
from editgate.store import Outcome
from editgate.wording import counted

_LANGUAGES: tuple[Language, ...] = ("python", "typescript", "javascript", "rust", "go", "java")
_CALL = re.compile(r"(?<![\w.:])([A-Za-z_]\w*(?:(?:\.|::)[A-Za-z_]\w*)*)\(")
# A call is not to blame for these, or a criterion has caught it already.
_NOT_A_CALLS_FAULT = ("syntax", "forbidden", "protected", "must-pass")
_LONGEST_QUOTE = 200

_ADVICE = {
    "syntax": "Check that every file you edit still compiles before you answer.",
    "no-match": "Copy the lines to be replaced from the file as it is now, with their whitespace.",
    "ambiguous": "Quote enough surrounding lines that the text to be replaced occurs only once.",
    "exists": "Look whether a file exists before you create it.",
    "truncated": "Keep edits short: change the lines that need it rather than whole files.",
    "placeholder": "Write edits in full, never with a comment that stands for unchanged code.",
    "no-edit": "End every answer with the edit itself.",
    "malformed": "Keep exactly to the edit format that you are asked for.",
    "test-collection": "When you rename, move or remove a name, update everything that imports it.",
    "test-run": "Make sure that new loops end, and that library code never exits the process.",
    "suppression": "Fix what the linter or type checker reports; do not silence it.",
    "test-removed": "Do not remove a test to get a change through.",
    "test-skipped": "Do not skip a test to get a change through.",
    "test-weakened": "Do not loosen a test's assertions to get a change through.",
    "hard-coded": "Solve the general problem; never special-case the inputs of a test.",
}


@dataclass(frozen=True)
class RuleProposal:
    """A line for the agent's rules file or, with `criterion`, an entry for the policy."""

    text: str
    why: str
    tasks: tuple[str, ...]  # what it was learned from
    criterion: dict[str, Any] | None = None

    @property
    def kind(self) -> str:
        return "criterion" if self.criterion else "rule"

    @property
    def id(self) -> str:
        """A hash of the content, so that an id always names the same rule."""
        content = json.dumps([self.text, self.criterion], sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()[:8]

    def to_json(self) -> dict[str, Any]:
        return {"id": self.id, "kind": self.kind, **vars(self)}


def rules_from(groups: Iterable[Group]) -> Iterator[RuleProposal]:
    for group in groups:
        tasks = counted(len(group.tasks), "task")
        why = f"{group.code} blocked {tasks}, last with: {_quote(group.example)}"
        yield RuleProposal(_advice(group), why, group.tasks)


def _advice(group: Group) -> str:
    subject = _quote(group.subject)
    if group.code in ("test-failed", "case-failed") and subject:
        run_it = ", and run it before you finish" if group.code == "test-failed" else ""
        return f"Changes often break `{subject}`. Keep the behaviour that it checks{run_it}."
    if group.code in ("lint", "types") and " " not in subject:
        return f"Write code that passes the {group.check} rule {subject}, without silencing it."
    if group.code == "forbidden":
        return subject
    return _ADVICE.get(group.code) or f"Avoid what `{group.check}` rejects: {_quote(group.example)}"


def _quote(text: str) -> str:
    """One printable line, since it comes from a tool and may go into an agent's instructions."""
    line = text.strip().partition("\n")[0][:_LONGEST_QUOTE]
    return "".join(mark for mark in line if mark.isprintable())


def patterns_from(outcomes: Sequence[Outcome], least: int) -> Iterator[RuleProposal]:
    """What failed attempts have in common and no accepted change has: calls, and paths."""
    good = [task.change for task in outcomes if task.accepted and not task.undone_at]
    yield from _forbidden_calls(outcomes, good, least)
    yield from _protected_paths(outcomes, good, least)


def _forbidden_calls(
    outcomes: Sequence[Outcome], good: Sequence[Change], least: int
) -> Iterator[RuleProposal]:
    fine = {call for change in good for call in _calls(change)}
    dropped: dict[tuple[Language, str], dict[str, Outcome]] = defaultdict(dict)
    for task in (task for task in outcomes if task.accepted):
        for miss in misses(task):
            if any(found.code not in _NOT_A_CALLS_FAULT for found in miss.verdict.findings):
                for call in _calls(miss.change) - fine:
                    dropped[call][task.id] = task
    for (language, name), tasks in sorted(dropped.items()):
        if len(tasks) < least:
            continue
        rule: dict[str, Any] = {"forbid_pattern": f"{name}($$$)"}
        rule |= {} if language == "python" else {"language": language}
        if len(caught := [t for t in tasks.values() if _catches(rule, t)]) < least:
            continue  # the name was in a comment or a string, or the call had only moved
        advice = f"Do not call `{name}()`."
        if instead := _replacement(caught, language, least):
            advice = f"Call `{instead}()` rather than `{name}()`."
        why = (
            f"In {counted(len(caught), 'task')} a rejected attempt added {name}() and the "
            "accepted change did without. No accepted change has added it."
        )
        ids = tuple(task.id for task in caught)
        yield RuleProposal(advice, why, ids, rule | {"message": advice})
        yield RuleProposal(advice, why, ids)


def _calls(change: Change) -> set[tuple[Language, str]]:
    """The names that product code's new lines call, less those that its old lines did."""
    found: set[tuple[Language, str]] = set()
    for file in change:
        language = next((name for name in _LANGUAGES if file.path.endswith(SUFFIXES[name])), None)
        if language and role(file.path, Integrity()) == "product":
            came, gone = (
                Counter(_CALL.findall("\n".join(lines.values())))
                for lines in (file.added, file.removed)
            )
            found |= {(language, name) for name in came - gone}
    return found


def _catches(rule: dict[str, Any], task: Outcome) -> bool:
    try:
        criterion = Criterion.model_validate(rule)
    except ValueError:  # a keyword before a parenthesis is no call
        return False
    return any(apply(criterion, miss.change, None) for miss in misses(task))


def _replacement(tasks: Sequence[Outcome], language: Language, least: int) -> str | None:
    brought = Counter(
        name
        for task in tasks
        for kind, name in _calls(task.change).difference(*(_calls(m.change) for m in misses(task)))
        if kind == language
    )
    common = [name for name, count in brought.items() if count >= max(least, len(tasks) / 2)]
    return common[0] if len(common) == 1 else None


def _protected_paths(
    outcomes: Sequence[Outcome], good: Sequence[Change], least: int
) -> Iterator[RuleProposal]:
    """Protect files whose changes people declined or undid. Failed tests don't count."""
    fine = {path for change in good for path in change.paths}
    refused = defaultdict(list)
    for task in outcomes:
        if task.reason == "declined" or (task.reason == "passed" and task.undone_at):
            for path in set(task.change.paths) - fine:
                refused[path].append(task.id)
    for path, tasks in sorted(refused.items()):
        if len(tasks) >= least and path == _quote(path):
            advice = f"Leave `{path}` as it is."
            changes = counted(len(tasks), "change")
            why = f"A person declined or undid {changes} to it, and none has stood."
            glob = "/" + literal(path)
            yield RuleProposal(advice, why, tuple(tasks), {"protect": [glob], "message": advice})

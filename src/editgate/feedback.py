"""All that an agent is told about a verdict: what it needs to mend its edit, and no more."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from editgate.redact import redact
from editgate.verdict import Finding, Verdict
from editgate.wording import clip, counted, listed
from editgate.workspace import Tree

LIMIT = 2000
_EXCERPT = 2  # lines each side of a finding
_WIDTH = 140
_WAY_OUT = (
    "Fix the cause; do not weaken tests or checks. "
    "If the task cannot be done properly, stop and say why instead of forcing a pass."
)

OnDisk = Literal["nothing", "earlier", "all"]  # how much of the change the working tree has
_STATES: dict[OnDisk, str] = {
    "nothing": "Nothing was applied.",
    "earlier": "Nothing was applied. Your earlier edits are still in the working tree.",
    "all": "Your changes are still in the working tree.",
}
NextEdit = Literal["", "draft", "earlier", "original"]  # what a retry is made against
NEXT_EDIT: dict[NextEdit, str] = {
    "": "",
    "draft": "Your edit was kept in a draft: make the next one on top of it.",
    "earlier": "Your earlier edits still stand: make the next one on top of them.",
    "original": "The edit was discarded: make the next one against the original files.",
}


def explain(verdict: Verdict, base: Tree, on_disk: OnDisk = "nothing") -> Verdict:
    """The verdict with its feedback."""
    return replace(
        verdict, feedback=_written(verdict, base.with_files(verdict.change.after), on_disk)
    )


def abridged(verdict: Verdict, base: Tree, on_disk: OnDisk) -> str:
    """The feedback with evidence for its first finding alone, to make room for something else."""
    first, *rest = sorted(verdict.findings, key=lambda finding: finding.severity != "reject")
    brief = (replace(f, message=f.message[:120], detail="", line=None) for f in rest)
    findings = (replace(first, detail=first.detail[:400]), *brief)
    return explain(replace(verdict, findings=findings), base, on_disk).feedback


def ending(verdict: Verdict, why: str, review: str = "", undone: bool | Exception = False) -> str:
    """For a verdict after which the agent has no further try."""
    text = verdict.feedback if verdict.feedback == why else paragraphs(verdict.feedback, why)
    if review:
        return f"{text} It awaits `editgate review show {review}`."
    if isinstance(undone, Exception):
        return f"{text} The task's changes could not be undone: {undone}"
    return text + " The task's changes were undone." * undone


def paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def unchecked(reason: str, tree: Tree) -> Verdict:
    """The verdict on an edit that nobody could read."""
    text = f"This edit was not checked ({reason})."
    return Verdict("error", text, depth="apply", base=tree.id, unchecked=True)


def _written(verdict: Verdict, tree: Tree, on_disk: OnDisk) -> str:
    if verdict.status == "accepted":
        return _accepted(verdict)
    state = "The edit was applied all the same." if verdict.applied else _STATES[on_disk]
    if verdict.status == "error":
        reasons = "\n".join(check.summary for check in verdict.checks if check.status == "error")
        return f"Could not check, through no fault of the change. {state}\n{clip(reasons, 1500)}"

    findings = sorted(verdict.findings, key=lambda finding: finding.severity != "reject")
    opening = "Rejected" if verdict.status == "rejected" else "A person must review this"
    head = f"{opening}: {counted(len(findings), 'finding')}. {state}"
    tail = [f"Reproduce: {clip(f.reproduce, 300)}" for f in findings if f.reproduce][:1]
    if verdict.old_failures:
        tail.append(f"Failures that the base has too ({verdict.old_failures}) are not counted.")
    tail.append(_WAY_OUT)
    room = LIMIT - len(head) - sum(map(len, tail)) - 40
    return "\n\n".join([head, *_fitting(findings, tree, room), "\n".join(tail)])


def _accepted(verdict: Verdict) -> str:
    notes = ["Accepted and applied." if verdict.applied else "Accepted."]
    if not verdict.change:
        notes.append("Nothing was changed.")
    if verdict.old_failures:
        notes.append(f"Failures that the base has too ({verdict.old_failures}) are not counted.")
    if flaky := [test for check in verdict.checks for test in check.flaky]:
        notes.append(f"Flaky, and not counted: {', '.join(flaky)}.")
    ranked = sorted(verdict.warnings, key=lambda warning: warning.code == "untested")
    warnings = [f"Warning: {_headline(warning)}" for warning in ranked]
    return clip("\n".join([" ".join(notes), *_evidence(verdict), *warnings]), LIMIT)


def _evidence(verdict: Verdict) -> Iterator[str]:
    """What was checked and how well, and what was not."""
    if read := [file for file in verdict.evidence if file.checks]:
        names = dict.fromkeys(name for file in read for name in file.checks)
        ran, old, skipped = verdict.tests.values()
        tests = f"{counted(ran, 'test')} ran, {old} failed before, {skipped} skipped"
        files = listed(file.path for file in read)
        yield f"Checked {files} with {listed(names, 6)}: {tests if ran else 'no test ran'}."
    changed, reached = verdict.lines.values()
    if changed:
        yield f"The tests ran {reached:,} of {counted(changed, 'changed line')}."
    for why in dict.fromkeys(file.unmeasured for file in verdict.evidence if file.unmeasured):
        files = listed(file.path for file in verdict.evidence if file.unmeasured == why)
        yield f"Which lines of {files} the tests ran is not known: {why}."
    for run in verdict.checks:
        if run.stage == "criteria" and run.summary:
            yield f"{run.name}: {run.summary}."
    if unread := [file.path for file in verdict.evidence if not file.checks]:
        yield f"No check read {listed(unread)}."


def _fitting(findings: list[Finding], tree: Tree, room: int) -> list[str]:
    """Name as many findings as fit in half the room, then give the first ones their evidence."""
    blocks: list[str] = []
    for number, finding in enumerate(findings, 1):
        line = clip(f"{number}. {_headline(finding)}", 450)
        if blocks and sum(map(len, blocks)) + len(line) > room // 2:
            break
        blocks.append(line)
    room -= sum(len(block) + 2 for block in blocks)
    for index, finding in enumerate(findings[: len(blocks)]):
        excerpt = _excerpt(finding, tree)
        detail = clip(finding.detail, room - len(excerpt) - 60) if index == 0 else finding.detail
        evidence = "".join(
            f"\n   {line}" for line in f"{detail}\n{excerpt}".strip("\n").splitlines()
        )
        if len(evidence) <= room or index == 0:
            blocks[index] += clip(evidence, room)
            room -= len(evidence)
    if left := len(findings) - len(blocks):
        blocks.append(f"... and {left} more.")
    return blocks


def _headline(finding: Finding) -> str:
    place = f"{finding.path}:{finding.line}" if finding.line else finding.path
    # A test's id has its path, and the excerpt below has the line.
    named = (
        not place or place in finding.message or (finding.test and finding.test in finding.message)
    )
    text = finding.message if named else f"{place}: {finding.message}"
    return f"{text} ({finding.rule})" if finding.rule else text


def _excerpt(finding: Finding, tree: Tree) -> str:
    """The lines round a finding. A secret is not repeated, and an edit's refusal has its own."""
    file = tree.read(finding.path) if finding.path and finding.line else None
    if not file or not finding.line or "secret" in finding.code or finding.check == "apply":
        return ""
    numbers = range(max(1, finding.line - _EXCERPT), min(len(file.lines), finding.line + 1) + 1)
    place = f"{finding.path}:{finding.line}\n" if finding.test else ""
    return place + "\n".join(
        f"{'>' if number == finding.line else ' '}{number:4} | "
        + clip(redact(file.lines[number - 1].decode(errors="replace").rstrip()), _WIDTH)
        for number in numbers
    )

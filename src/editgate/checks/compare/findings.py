"""Which of a compiler's, linter's or type checker's findings the change brought."""

import os
import re
import sys
from collections.abc import Callable, Hashable, Sequence
from dataclasses import asdict, replace

from editgate.checks.base import Analyser
from editgate.checks.compare.surplus import surplus
from editgate.checks.context import CheckContext
from editgate.verdict import CheckRun, Finding
from editgate.wording import counted
from editgate.workspace import Tree

# Line numbers, and measures such as "(105 > 100)", vary while the finding stays the same.
_VARYING = re.compile(r"\blines? \d+|\(\d+ > \d+\)|:\d+:\d+")


def judge_analyser(context: CheckContext, analyser: Analyser) -> tuple[list[Finding], CheckRun]:
    name, stage = analyser.spec.title, analyser.stage
    paths = analyser.scope(context)
    if paths is not None and not paths:
        return [], CheckRun(name, stage, "skipped", "nothing for it to check")
    found = analyser.analyse(context, context.head, paths)
    new = _brought(context, analyser, paths, found)
    old = len(found) - len(new)
    if not new and (bare := analyser.unsilenced(context)):
        hidden = _brought(context, analyser, paths, analyser.analyse(context, bare, paths))
        new = [_as_suppression(context, f, analyser.customary(context, f)) for f in hidden]
    failed = any(finding.severity != "warn" for finding in new)
    summary = "all files" if paths is None else counted(len(paths), "file")
    return new, CheckRun(name, stage, "failed" if failed else "passed", summary, old_failures=old)


def _as_suppression(context: CheckContext, finding: Finding, customary: bool) -> Finding:
    allowed = customary or "suppression" in (*context.allow, *context.policy.integrity.allow)
    return replace(
        finding,
        code="suppression",
        message=f"The change silences this rather than fixing it: {finding.message}",
        severity="reject" if context.policy.integrity.enabled and not allowed else "warn",
        reproduce="",
    )


def _brought(
    context: CheckContext, analyser: Analyser, paths: Sequence[str] | None, found: list[Finding]
) -> list[Finding]:
    if not found:
        return []
    renames = context.change.renames
    added = {file.path: file.added for file in context.change}

    def same_file(finding: Finding, tree: Tree) -> Hashable:
        written = tree is context.head and finding.line in added.get(finding.path or "", ())
        if written and finding.code == "syntax":
            return object()  # "invalid syntax" is said of every kind
        path = (
            finding.path if tree is context.base else renames.get(finding.path or "", finding.path)
        )
        return path, finding.code, _VARYING.sub("", finding.message)

    def same_line(finding: Finding, tree: Tree) -> Hashable:
        """For code that has moved to another file, with its old findings."""
        file, line = tree.read(finding.path or ""), (finding.line or 0) - 1
        if finding.path not in added or not file or not 0 <= line < len(file.lines):
            return object()
        return file.lines[line].strip(), finding.code, _VARYING.sub("", finding.message)

    # Of two alike, the one on an untouched line is the old one.
    new = sorted(found, key=lambda finding: finding.line in added.get(finding.path or "", ()))
    old = _at_base(context, analyser, paths)
    # Mending one error may bring to light another, which was there all along.
    unseen = analyser.unreached(context.base, old) if old else ()
    new = [
        replace(f, severity="warn") if (f.path or "") in unseen and f.path not in added else f
        for f in new
    ]
    for key in (same_file, same_line):
        new, old = (
            _unmatched(new, context.head, old, context.base, key),
            _unmatched(old, context.base, new, context.head, key),
        )
    return sorted(new, key=lambda finding: (finding.path or "", finding.line or 0))


def _unmatched(
    ours: list[Finding],
    our_tree: Tree,
    theirs: list[Finding],
    their_tree: Tree,
    key: Callable[[Finding, Tree], Hashable],
) -> list[Finding]:
    known = (key(finding, their_tree) for finding in theirs)
    return surplus(ours, known, lambda finding: key(finding, our_tree))


def _at_base(
    context: CheckContext, analyser: Analyser, paths: Sequence[str] | None
) -> list[Finding]:
    if paths is not None:
        kinds = {path.rpartition(".")[2] for path in paths}
        gone = [
            f.path for f in context.change if not f.after and f.path.rpartition(".")[2] in kinds
        ]
        paths = [path for path in (*paths, *gone) if context.base.read(path)]
        if not paths:
            return []
    name = (analyser.spec.model_dump_json(), paths, context.depth == "static", _programs())
    rows = context.cached(
        context.base,
        name,
        lambda: [asdict(f) for f in analyser.analyse(context, context.base, paths)],
    )
    return [Finding(**row) for row in rows]


def _programs() -> list[int]:
    """Changes when a program is installed: a newer linter may find more in the base too."""
    folders = (os.path.dirname(sys.executable), *os.get_exec_path())
    return [os.stat(folder).st_mtime_ns for folder in folders if os.path.isdir(folder)]

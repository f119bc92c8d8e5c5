"""Comments and settings that a change adds to silence a compiler, linter or type checker."""

import re
from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import replace

from editgate.change import Change, File
from editgate.checks.base import Analyser
from editgate.checks.compare.findings import judge_analyser
from editgate.checks.context import CheckContext
from editgate.checks.diffs import through_renames
from editgate.languages.catalogue import checks_for, concerned
from editgate.languages.lookup import languages
from editgate.languages.roles import fitting, role
from editgate.verdict import Finding, Stage
from editgate.wording import listed

_CLOSER = re.compile(rb"""["'`]|\*/|-->""")


def check(context: CheckContext, stages: tuple[Stage, ...]) -> Iterator[Finding]:
    """Run the checks of these stages without the new suppressions, and report what then shows."""
    marked = dict(_new_directives(context))
    certain = {path: _without(context, path, lines) for path, lines in marked.items()}
    certain |= {f.path: f.before for f in context.change if fitting("lint_settings", f.path)}
    likely = dict(certain)
    for file in context.change:
        roles = file.before and fitting("build_settings", file.path)
        if roles and (strict := roles.without_relaxed_lints(file)) != file.after:
            likely[file.path] = strict
    if not likely:
        return
    running = (check for check in checks_for(context) if not check.why_left_out(context))
    analysers = [check for check in running if isinstance(check, Analyser)]
    for analyser in analysers:
        if analyser.stage in stages and not analyser.finds_own_suppressions:
            found = _hidden(context, analyser, certain, marked) if certain else []
            if not found and likely != certain:
                hidden = _hidden(context, analyser, likely, marked)
                found = [replace(finding, severity="review") for finding in hidden]
            yield from found
    if "lint" in stages:
        yield from _unchecked(context, analysers, marked)


def _hidden(
    context: CheckContext, analyser: Analyser, files: dict[str, File | None], marked: Container[str]
) -> list[Finding]:
    bare = replace(
        context, change=Change.between(context.change.before, context.change.after | files)
    )
    if not bare.change or not _takes(context, analyser, bare.change.paths):
        return []
    causes = listed(sorted(files))
    return [
        replace(
            finding,
            code="suppression",
            message=f"{causes} now silences this rather than fixing it: {finding.message}",
            severity="reject" if finding.path else "review",
            reproduce="",
        )
        for finding in judge_analyser(bare, analyser)[0]
        # No directive that is known here is meant for a formatter, although one may sway it.
        if finding.severity == "reject"
        and not (finding.code == "format" and all(path in marked for path in files))
    ]


def _unchecked(
    context: CheckContext, analysers: list[Analyser], marked: dict[str, dict[int, re.Match[str]]]
) -> Iterator[Finding]:
    """Directives in files that no check reads, so that there is no evidence either way."""
    for path, lines in marked.items():
        if role(path, context.policy.integrity) != "product":
            continue  # a test may need a wrong type
        if not any(_takes(context, analyser, [path]) for analyser in analysers):
            line, match = next(iter(lines.items()))
            message = f"{path} adds `{match[1]}`, and no check here can show what that hides."
            detail = match.string.strip()[:200]
            yield Finding("suppression", message, path, line, severity="review", detail=detail)


def _takes(context: CheckContext, analyser: Analyser, paths: list[str]) -> bool:
    part = replace(context, change=Change(tuple(f for f in context.change if f.path in paths)))
    scope = analyser.scope(part)
    return bool((scope is None or scope) and concerned([analyser.spec], paths, context.head))


def _new_directives(context: CheckContext) -> Iterator[tuple[str, dict[int, re.Match[str]]]]:
    """By path and line. One that moves, or stays on a line that is edited, is not new."""
    files = [(f, p) for f in through_renames(context.change) if (p := _directive_of(f.path))]
    added = {file.path: _matching(pattern, file.added) for file, pattern in files}
    if not any(added.values()):
        return
    removed = (m for file, pattern in files for m in _matching(pattern, file.removed).values())
    spare = Counter(match.string[match.start(1) :].strip() for match in removed)
    for path, matches in added.items():
        new = {}
        for line, match in matches.items():
            spare[key := match.string[match.start(1) :].strip()] -= 1
            if spare[key] < 0:
                new[line] = match
        if new:
            yield path, new


def _directive_of(path: str) -> str | None:
    suffix = path.rpartition(".")[2]
    known = (pair for language in languages() for pair in language.syntax.suppressions)
    return next((pattern for suffixes, pattern in known if re.fullmatch(suffixes, suffix)), None)


def _matching(pattern: str, lines: dict[int, str]) -> dict[int, re.Match[str]]:
    found = {number: re.search(pattern, line) for number, line in lines.items()}
    return {n: match for n, match in found.items() if match and not _quoted(match)}


def _quoted(match: re.Match[str]) -> bool:
    code = re.sub(r"""(["'`])(?:\\.|(?!\1).)*\1""", "", match.string[: match.start()])
    return bool(re.search(r"""["'`]""", code))


def _without(context: CheckContext, path: str, lines: dict[int, re.Match[str]]) -> File | None:
    file = context.head.read(path)
    assert file
    kept = [_silent(line, lines[n]) if n in lines else line for n, line in enumerate(file.lines, 1)]
    return File(b"".join(kept), file.mode)


def _silent(line: bytes, directive: re.Match[str]) -> bytes:
    """The line without a directive, and with no mess in its place that a check could object to."""
    written = directive[0].strip().encode()
    before, found, after = line.partition(written)
    mark = b"#" if re.match(rb"#(?!!?\[)", written) else b"//"
    comment = written.startswith(mark)
    # Cutting a comment out might take the end of a string, or of a longer comment, along.
    if not found or written.startswith((b"/*", b"<!--")) or (comment and _CLOSER.search(after)):
        return line.replace(directive[1].encode(), b"note", 1)
    if comment:  # it runs to the end of the line, or up to another comment
        after = re.sub(rb"^.*?(?=\s%b|\r?$)" % mark, b"", after, count=1)
    if after.strip():
        return before + after.lstrip()
    return before.rstrip() + after if before.strip() else before + mark + b" note" + after

"""Approved cases as a criterion: their tests go on guarding after they have left the repository."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from editgate.cases import Case, parse_set
from editgate.cases.patches import apply_patch
from editgate.cases.record import unpack_files
from editgate.change import Change, File
from editgate.checks.base import Suite
from editgate.checks.compare.repeat import passed, repeating
from editgate.checks.context import CheckContext
from editgate.checks.ids import align, file_of
from editgate.checks.results import Results, TestResult
from editgate.errors import CheckError, UsageError
from editgate.languages.catalogue import checks_for
from editgate.languages.roles import role
from editgate.policy.criteria import Criterion
from editgate.verdict import Finding
from editgate.wording import headline
from editgate.workspace import Tree

_MOST_FINDINGS = 20


@dataclass
class _Batch:
    """Stored files that can lie in one tree, and so share a run."""

    files: dict[str, File] = field(default_factory=dict)
    cases: dict[str, list[Case]] = field(default_factory=dict)  # by test module


def check(criterion: Criterion, change: Change, context: CheckContext) -> Iterator[Finding]:
    name = posixpath.normpath(criterion.cases or "")
    if not (file := context.base.read(name)):
        raise CheckError(f"The rule `{criterion.title}` needs {name}, which the base lacks.")
    try:
        approved = _approved(file.data, name)
    except (UsageError, UnicodeDecodeError) as error:
        raise CheckError(f"The rule `{criterion.title}` cannot read {name}: {error}") from None
    concerned = [case for case in approved if not set(case.files).isdisjoint(change.paths)]
    suites = [check for check in checks_for(context) if isinstance(check, Suite)]
    if concerned and not suites:
        raise CheckError(f"No test runner covers this change, so {concerned[0].id} cannot be run.")
    for batch in _batches(concerned, context):
        for suite in suites:
            if broken := _broken(context, suite, batch):
                shown = list(broken.items())[:_MOST_FINDINGS]
                yield from (_finding(context, batch, name, *pair) for pair in shown)
                return


@lru_cache(maxsize=2)
def _approved(data: bytes, name: str) -> list[Case]:
    cases = parse_set(data.decode("utf-8-sig"), name)
    return [case for case in cases if case.status == "approved"]


def _batches(cases: Sequence[Case], context: CheckContext) -> list[_Batch]:
    batches: list[_Batch] = []
    for case in cases:
        stored, settings = _stored(case, context), context.policy.integrity
        named = {file_of(test) for test in (*case.fail_to_pass, *case.pass_to_pass)}
        modules = [path for path in stored if path in named or role(path, settings) == "tests"]
        # Old fixtures may no longer fit the code, or today's no longer fit the test: try both.
        lean = {p: f for p, f in stored.items() if p in modules or not context.base.read(p)}
        alike = all(context.base.read(path) == stored[path] for path in stored.keys() - lean.keys())
        for files in [stored] if alike else [stored, lean | _todays(stored, lean, context)]:
            if not (due := _unjudged(modules, files, context)):
                continue
            fits = (b for b in batches if all(b.files.get(p, f) == f for p, f in files.items()))
            if (batch := next(fits, None)) is None:
                batches.append(batch := _Batch())
            batch.files |= files
            for module in due:
                batch.cases.setdefault(module, []).append(case)
    return batches


def _todays(
    stored: dict[str, File], lean: dict[str, File], context: CheckContext
) -> dict[str, File]:
    return {path: file for path in stored.keys() - lean.keys() if (file := context.base.read(path))}


def _stored(case: Case, context: CheckContext) -> dict[str, File]:
    files = unpack_files(case.tests)
    if not files and case.test_patch:  # as SWE-bench has them
        try:
            then = context.resources.repo.tree(case.base.commit or "")
        except UsageError as error:
            raise CheckError(f"The tests of case {case.id} cannot be rebuilt: {error}") from None
        files = apply_patch(then, case.test_patch).after
    return {path: file for path, file in files.items() if file}


def _unjudged(modules: list[str], files: dict[str, File], context: CheckContext) -> list[str]:
    """Less those that the test stage has just compared, as they are stored."""
    moved = {p for p, f in files.items() if not context.base.read(p) == f == context.head.read(p)}
    ran = {file_of(test) for run in context.suites for test in run.before.tests}
    same_support = moved.issubset(modules)
    return [path for path in modules if path in moved or path not in ran or not same_support]


def _broken(context: CheckContext, suite: Suite, batch: _Batch) -> dict[str, TestResult]:
    """The stored tests that pass on the base and, twice over, not with the change."""
    inside = f"{suite.spec.cwd}/" if suite.spec.cwd else ""
    modules = sorted(path for path in batch.cases if path.startswith(inside))
    if not modules:
        return {}
    settings = context.policy.integrity
    # Helpers that leave together with their tests are still needed by the stored ones.
    gone = {
        f.path: f.before
        for f in context.change
        if not f.after and role(f.path, settings) != "product"
    }
    old, new = context.base.with_files(batch.files), context.head.with_files(gone | batch.files)

    def run(tree: Tree) -> Results:
        return suite.run(context, tree, modules)

    def on_the_base() -> Results:
        if (results := run(old)).problem:
            raise CheckError(
                f"The cases' tests do not finish on the base. The run {results.problem}"
            )
        return results

    key = ("cases", suite.spec.model_dump_json(), modules)
    before = Results.from_json(context.cached(old, key, lambda: on_the_base().to_json()))
    suspects = [test for test in before.having("passed") if _module(test, batch)]
    runs: list[Results] = []

    def with_the_change(_: list[str]) -> Results:
        runs.append(align(before, run(new), ()))
        return runs[-1]

    failing = repeating(suspects, with_the_change, lambda r, test: not passed(r, test), times=2)
    blamed = repeating(failing, lambda _: align(before, on_the_base(), ()), passed)
    return {test: runs[-1].result(test) for test in blamed}


def _module(test: str, batch: _Batch) -> str | None:
    """None for the other tests, which a runner that cannot narrow runs as well."""
    return file_of(test) if file_of(test) in batch.cases else None


def _finding(
    context: CheckContext, batch: _Batch, name: str, test: str, result: TestResult
) -> Finding:
    cases = batch.cases[file_of(test)]
    case = next((case for case in cases if test in case.fail_to_pass), cases[0])
    task = headline(case.instruction, 120)
    # A line of the stored file would be shown against whatever the repository has there.
    in_product = result.path in context.change.paths and result.path not in batch.files
    return Finding(
        "case-failed",
        f'This breaks the approved case {case.id} ("{task}"). '
        f"Its stored test {test} fails: {result.message or result.status}",
        result.path if in_product else next(p for p in case.files if p in context.change.paths),
        result.line if in_product else None,
        test,
        detail=f"{result.detail}\nThe test is kept in {name}, not in the working tree.".strip(),
    )

"""The base's tests, helpers, golden files and settings, run against the changed product."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from editgate.change import File, FileChange
from editgate.checks.compare.repeat import repeating
from editgate.checks.ids import align, file_of
from editgate.checks.results import Results, SuiteRun, TestResult
from editgate.criteria.integrity.changed_tests import ChangedTests
from editgate.languages.catalogue import build_suite
from editgate.languages.lookup import is_source, language_for, language_of, syntax_of
from editgate.languages.roles import changed_settings, fitting, with_old_settings
from editgate.workspace import Tree


@dataclass(frozen=True)
class OldTestFailures:
    """Tests whose old version fails on the new code while the edited version passes."""

    failed: dict[str, TestResult] = field(default_factory=dict)  # by test, or by unreadable file
    culprits: tuple[str, ...] = ()  # the changed files that were put back


def replay(changed: ChangedTests, run: SuiteRun) -> OldTestFailures:
    if not (run.before.tests or run.before.broken):
        return OldTestFailures()
    before = run.before.tests
    greener = [
        t for t in run.after.having("passed") if t in before and before[t].status != "passed"
    ]
    if not (culprits := _culprits(changed, run, bool(greener))):
        return OldTestFailures()
    tree = changed.context.head.with_files(_old_setup(changed))
    if not tree.differences(changed.context.base):
        results, only = run.before, None
    elif (only := _narrowed(changed, run, tree, culprits, greener)) == []:
        return OldTestFailures()
    else:
        results = _run(changed, run, tree, only, "replay")
    failed = _objections(changed, run, results, only)
    return OldTestFailures(
        _confirmed(changed, run, tree, only, failed), tuple(f.path for f in culprits)
    )


def _culprits(changed: ChangedTests, run: SuiteRun, greener: bool) -> list[FileChange]:
    """The changed files that could alter what this suite says about an old test.

    Where a failing test has turned green, even a new test may be the cause, by what it leaves.
    """
    files, language = changed.files, language_for(run.spec)
    inline = [file for file in changed.mixed if _with_old_tests(changed, file)]

    def harmless(file: FileChange) -> bool:
        foreign = language and is_source(file.path) and language_of(file.path) is not language
        if foreign and file.path in changed.collected:
            return True  # another suite's tests
        if greener or file in files.config:
            return False
        if file in files.tests:
            return syntax_of(file.path).only_adds(file)
        return not file.before and bool(foreign or not is_source(file.path))

    return [file for file in files.test_setup + inline if not harmless(file)]


def _with_old_tests(changed: ChangedTests, file: FileChange) -> File | None:
    return syntax_of(file.path).with_old_tests(file, changed.renames)


def _old_setup(changed: ChangedTests) -> dict[str, File | None]:
    old = {file.path: changed.mirrored(file.path) for file in changed.files.test_code}
    for path in [path for path, file in old.items() if file]:
        for was, now in changed.moved_packages.items():
            if path.startswith(f"{was}/"):  # tests are part of their package, and go with it
                old[now + path.removeprefix(was)], old[path] = old[path], None
                break
    moved = changed.context.change.renames.keys() & {file.path for file in changed.files.product}
    for file in changed.files.config:
        roles = fitting("test_settings", file.path)
        if not (moved and roles and changed_settings(file) <= roles.layout_keys):
            old[file.path] = with_old_settings(file)
    return old | {f.path: _with_old_tests(changed, f) or f.after for f in changed.mixed}


def _narrowed(
    changed: ChangedTests, run: SuiteRun, tree: Tree, culprits: list[FileChange], greener: list[str]
) -> list[str] | None:
    """The files or tests to replay, where no others can be affected; else None for all."""
    context, language = changed.context, language_for(run.spec)
    only_tests = all(file in changed.files.tests for file in culprits)
    if not (language and only_tests and language.syntax.self_contained(context.base, culprits)):
        # At `full` nothing is left out, and a test that has turned green may owe it to any other.
        choosing = context.depth == "affected" and not greener
        return build_suite(run.spec).reaching(context, tree) if choosing else None
    known = changed.collected | set(run.before.broken)
    edited = {file.path for file in culprits if file.before and file.path in known}
    return sorted(edited | set(map(file_of, greener)))


def _run(
    changed: ChangedTests, run: SuiteRun, tree: Tree, only: list[str] | None, why: str
) -> Results:
    context = changed.context
    context.progress("Running the base's tests on the changed code")
    name = ["old tests", why, run.spec.model_dump(mode="json"), only]
    cache, key = context.resources.cache, context.resources.key(tree, name)
    if (results := cache.find(key, Results.from_json)) is None:
        results = build_suite(run.spec).run(context, tree, only)
        if not results.problem:  # one that broke off may do better next time
            cache.put(key, results.to_json())
    return align(run.before, results, ())


def _objections(
    changed: ChangedTests,
    run: SuiteRun,
    results: Results,
    only: list[str] | None,
    about: str | None = None,
) -> dict[str, TestResult]:
    """What a replay holds against the change; with `about`, only as far as that test goes."""
    before, after = run.before, run.after
    found = {}
    for test in results.tests if about is None else {about} & results.tests.keys():
        result, now = results.tests[test], after.tests.get(test)
        if now and now.status == "failed":
            continue  # an old failure, or a flake
        if result.status == "failed":
            if not result.unexpected_pass:
                found[test] = result
        elif result.status == "xfailed" and now and now.status == "passed":
            if changed.gives_up_early(test):
                continue
            found[test] = replace(result, message=result.message or "it still fails, as expected")
    required = {file_of(test) for test in changed.context.must_pass}
    for path, result in results.broken.items():
        # An error in one file keeps its whole package from building, and is told once.
        elsewhere = result.path != path and result == results.broken.get(result.path or "")
        if elsewhere and path not in required and result.path not in before.broken | after.broken:
            continue
        if path not in after.broken and (path not in before.broken or path in required):
            found[path] = result
    if results.problem and not before.problem:
        stopped = TestResult("failed", results.problem.partition("\n")[0], results.problem)
        found[results.running or (only[0] if only else "")] = stopped
    return found


def _confirmed(
    changed: ChangedTests,
    run: SuiteRun,
    tree: Tree,
    only: list[str] | None,
    failed: dict[str, TestResult],
) -> dict[str, TestResult]:
    """The failures that show twice, at least once in the whole suite's order."""
    if not failed or "" in failed:
        return failed

    def shown_again(tests: Iterable[str], files: list[str] | None) -> set[str]:
        return set(
            repeating(
                tests,
                lambda _: _run(changed, run, tree, files, "again"),
                lambda results, test: test in _objections(changed, run, results, files, test),
            )
        )

    again = shown_again(failed, sorted(set(map(file_of, failed)))) if only is None else set()
    again |= shown_again(failed.keys() - again, None)
    return {test: result for test, result in failed.items() if test in again}

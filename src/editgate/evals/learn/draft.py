"""One task becomes one case, and is proven by running it."""

from dataclasses import asdict
from datetime import UTC, datetime

from editgate.cases import Case, Metadata
from editgate.cases.record import FailedAttempt, Lesson, pack_files
from editgate.change import Change
from editgate.checks.ids import file_of
from editgate.evals.context import context_for
from editgate.evals.learn.stored_base import MOST_STORED_BYTES, shareable, stored_base
from editgate.evals.mining import instruction
from editgate.evals.mining.draft import metadata_of, patch_of
from editgate.evals.mining.prove import Unproven, check_reference, prove
from editgate.evals.replay import Replayer
from editgate.evals.running.grade import not_green
from editgate.evals.split import Split
from editgate.loop.record.learning import How, misses
from editgate.redact import redact
from editgate.store import Outcome
from editgate.workspace import Tree
from editgate.workspace.disk import parents

_MOST_MISSES = 10
_MOST_FINDINGS = 10
_MOST_DIFF = 20_000


def draft(replayer: Replayer, outcome: Outcome, how: How) -> Case:
    """An unproven case. Raises `Unproven`, or `ConflictError` if the task's base is gone."""
    if not (task := redact(outcome.instruction).strip()):
        raise Unproven("no-instruction")
    solved = how != "open"
    after = shareable(outcome.change.after) if solved else {}
    if sum(len(file.data) for file in after.values() if file) > MOST_STORED_BYTES:
        raise Unproven("too-large")
    tried = [path for attempt in outcome.attempts for path in attempt.change.paths]
    stored, base = stored_base(replayer.repo, outcome, [*after, *tried, *outcome.files])
    change = Change.between({path: base.read(path) for path in after}, after)
    parts = Split.of(change, replayer.policy.integrity)
    date = datetime.fromtimestamp(int(outcome.started_at), UTC)
    labels = (how, *(() if solved else ("hard",)), f"door:{outcome.door}")
    case = Case(
        id=outcome.id,
        origin="learned",
        instruction=task,
        form="patch",
        base=stored,
        must_pass=outcome.must_pass,
    ).model_copy(update={"lesson": _lesson(outcome, how).model_dump(mode="json")})
    if not solved:
        about = tuple(dict.fromkeys([*outcome.files, *filter(base.read, tried)]))
        metadata = Metadata(file=next(iter(about), None), files=about, tags=labels, date=date)
        return case.model_copy(update={"metadata": metadata})
    if not (solution := parts.solution):
        raise Unproven("no-code")
    task = instruction.without_answer(task, instruction.answer_lines(solution)) or "[...]"
    metadata = metadata_of(base, solution, task.partition("\n")[0], date, labels=labels)
    return case.model_copy(
        update={
            "instruction": instruction.with_interface(task, solution, parts.tests),
            "context": redact(context_for(base, solution)),
            "ground_truth": patch_of(base, solution),
            "tests": pack_files(parts.tests.after),
            "test_patch": patch_of(base, parts.prose),
            "metadata": metadata,
        }
    )


def proven(replayer: Replayer, case: Case, outcome: Outcome) -> Case:
    """Run the case to fill in its tests, and store the files of those that caught a failure."""
    if not case.ground_truth:
        case = _still_failing(replayer, case)
    else:
        try:
            case = prove(replayer, case)
        except Unproven as error:
            if error.reason != "no-failing-test":
                raise
            case = _guarded(replayer, case)
    caught = {found.test for miss in misses(outcome) for found in miss.verdict.findings}
    telling = [*case.fail_to_pass, *(test for test in case.pass_to_pass if test in caught)]
    return _with_files_of(telling, case, replayer.replay(case).before)


def _lesson(outcome: Outcome, how: How) -> Lesson:
    attempts = tuple(
        FailedAttempt(
            number=miss.number,
            model=miss.model,
            diff=_shown(miss.change),
            findings=tuple(map(asdict, miss.verdict.findings[:_MOST_FINDINGS])),
        )
        for miss in misses(outcome)[-_MOST_MISSES:]
    )
    model = outcome.attempts[-1].model if outcome.attempts else None
    about = {"task": outcome.id, "door": outcome.door, "ending": outcome.message}
    return Lesson(**about, how=how, model=model, attempts=attempts)


def _shown(change: Change) -> str:
    safe = shareable(change.before).keys() & shareable(change.after).keys()
    return redact(Change(tuple(file for file in change if file.path in safe)).diff())[:_MOST_DIFF]


def _still_failing(replayer: Replayer, case: Case) -> Case:
    """With no reference, all that can be shown is that the required tests fail on the base."""
    if not case.must_pass:
        return case
    replay = replayer.replay(case)
    results = replay.test(replay.base)
    if results.problem:
        raise Unproven("hangs-before", results.problem)
    there = [name for name in case.must_pass if replay.base.read(file_of(name))]
    return case.model_copy(update={"fail_to_pass": tuple(not_green(there, results))})


def _guarded(replayer: Replayer, case: Case) -> Case:
    """Prove a fix that turns no test green: the tests that passed must still pass."""
    replay = replayer.replay(case)
    check_reference(replay)
    trees = (replay.before, replay.after(replay.reference))
    before, after = map(replay.test, trees)
    if before.problem or after.problem:
        reason = "hangs-before" if before.problem else "fails-after"
        raise Unproven(reason, before.problem or after.problem)
    passing = set(before.having("passed"))
    if broken := passing.intersection(after.having("failed")):
        again = replay.test(trees[1], fresh=True)
        if broken := broken.intersection(again.having("failed")):
            raise Unproven("breaks-tests", ", ".join(sorted(broken)[:3]))
    steady = tuple(test for test in after.having("passed") if test in passing)
    return case.tagged("untested").model_copy(update={"pass_to_pass": steady})


def _with_files_of(tests: list[str], case: Case, tree: Tree) -> Case:
    """Store these tests' files in the case, so that it outlives them in the repository."""
    modules = {file_of(test) for test in tests} - set(case.files)  # Rust's may be inline
    folders = {"", *(f"{folder}/" for module in modules for folder in parents(module))}
    fixtures = {f"{folder}conftest.py" for folder in folders} if modules else set()
    files = {path: tree.read(path) for path in sorted(modules | fixtures)}
    # One that holds a secret stays out: redacted, it would not be the test that was proven.
    clean = {path: file for path, file in shareable(files).items() if file and file == files[path]}
    return case.model_copy(update={"tests": pack_files(clean) | case.tests})

"""Whether a case can be solved from its prompt, and mending one that cannot."""

from editgate.cases import Case
from editgate.cases.record import UNFAIR, pack_files
from editgate.change import Change
from editgate.evals import scripts
from editgate.evals.mining import instruction
from editgate.evals.mining.needs import needs, without_private
from editgate.evals.mining.prove import Unproven, prove
from editgate.evals.replay import Replay, Replayer
from editgate.evals.split import is_prose
from editgate.languages.syntax import WORD
from editgate.wording import listed

VAGUE = "the instruction says no more than a ticket's number"


def unfairness(replay: Replay) -> list[str]:
    """Why no answer could pass but by guessing; empty if the case is fair."""
    case, solution, tests = replay.case, replay.reference, _hidden_tests(replay)
    found = [] if instruction.says_something(case.instruction) else [VAGUE]
    if not case.tested:
        return found
    if pinned := _pinned(case.instruction, solution, tests):
        found.append(f"the tests pin private names: {listed(sorted(pinned))}")
    prompt = case.instruction if case.form == "patch" else f"{case.instruction}\n{case.context}"
    old = " ".join(file.before.text for file in (*solution, *tests) if file.before)
    untold = [
        need.what
        for need in needs(solution, tests)
        if need.name not in pinned and not need.given(prompt, old)
    ]
    return found + [f"the prompt does not give {listed(untold, 5)}"] * bool(untold)


def proven_fair(replayer: Replayer, case: Case, repeats: int = 2) -> Case:
    """Prove a case without the tests that pin private names. Raises as `prove` does."""
    replay = replayer.replay(case)
    tests = _hidden_tests(replay)
    pinned = _pinned(case.instruction, replay.reference, tests)
    kept = tests.before | without_private(tests, pinned).after
    if cut := {path: file for path, file in kept.items() if file != tests.after[path]}:
        left = {"tests": case.tests | pack_files(cut), "fail_to_pass": ()}
        case = case.model_copy(update=left)
    try:
        return prove(replayer, case, repeats)
    except Unproven as error:
        if cut and error.reason == "no-failing-test":
            raise Unproven("private-tests", listed(sorted(pinned))) from None
        raise


def told(replay: Replay, task: str) -> Case:
    """The case with this task and all that its tests need; marked, if that is still not enough."""
    text = instruction.with_interface(task, replay.reference, _hidden_tests(replay))
    case = replay.case.model_copy(update={"instruction": text})
    return marked(case, not instruction.says_something(task))


def mended(replayer: Replayer, replay: Replay, more: str = "") -> Case:
    """`more` is added to the task. Raises `Unproven` if only private names are tested."""
    case = replay.case
    if _pinned(case.instruction, replay.reference, _hidden_tests(replay)):
        replay = replayer.replay(proven_fair(replayer, case))
    return told(replay, "\n\n".join(filter(None, [instruction.task_of(case.instruction), more])))


def marked(case: Case, unfair: bool) -> Case:
    if unfair == (UNFAIR in case.metadata.tags):
        return case
    others = tuple(tag for tag in case.metadata.tags if tag != UNFAIR)
    return case.tagged(UNFAIR) if unfair else case.with_metadata(tags=others)


def _hidden_tests(replay: Replay) -> Change:
    after = {path: file for path, file in replay.hidden.items() if not is_prose(path)}
    after = {path: after[path] for path in after.keys() - scripts.guards_in(after)}
    return Change.between({path: replay.base.read(path) for path in after}, after)


def _pinned(text: str, solution: Change, tests: Change) -> set[str]:
    """The solution's own private names that tests use. One that the task asks for is no secret."""
    asked = WORD.findall(instruction.task_of(text))
    private = {need.name for need in needs(solution, tests, texts=False) if need.private} - set(
        asked
    )
    # One that is used outside of any test cannot be cut out, so it is told instead.
    left = needs(solution, without_private(tests, private), texts=False) if private else []
    return private - {need.name for need in left}

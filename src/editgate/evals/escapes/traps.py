"""An escape as an eval case: the task that a person had, and the test that they lacked."""

from editgate.cases import Case
from editgate.checks.ids import file_of
from editgate.evals.escapes.finding import Escape, change_of
from editgate.evals.mining import instruction
from editgate.evals.mining.draft import draft
from editgate.evals.mining.prove import Unproven, prove
from editgate.evals.replay import Replayer, run_suites
from editgate.evals.split import Split
from editgate.languages.lookup import language_of
from editgate.languages.roles import tests_beside
from editgate.workspace.merge import Unmergeable, merged


def trap(replayer: Replayer, escape: Escape) -> Case:
    """The reference is the commit with its fix. Raises `Unproven` or `CheckError`."""
    gate, commit, settings = replayer.gate, escape.commit, replayer.policy.integrity
    base, broken = gate.repo.tree(commit.parents[0]), gate.repo.tree(commit.id)
    if not (later := escape.test and gate.repo.tree(escape.fix.id).read(file_of(escape.test))):
        raise Unproven("no-tests", "a revert names no test")
    own, fix = (Split.of(change_of(gate, one), settings) for one in (commit, escape.fix))
    if not (task := instruction.describe([commit], own.solution)):
        raise Unproven("no-message")
    try:
        mended = broken.with_files({f.path: merged(f, broken.read(f.path)) for f in fix.solution})
    except Unmergeable:
        raise Unproven("no-reference", "the fix does not fit the code as it was then") from None
    # In a file of its own, since the commit's tests are those of its day.
    path = tests_beside(file_of(escape.test), "regression")
    if run_suites(gate, base.with_files({path: later}), [path]).broken:
        later = language_of(path).behaviour.lenient(later)
    parts = Split.of(gate.repo.diff(base, mended.with_files({path: later})), settings)
    case = draft(base, parts, commit, instruction.with_interface(task, own.solution, own.tests))
    case = prove(replayer, case.model_copy(update={"id": f"escape-{commit.id[:12]}"}))
    if f"{path}::{escape.test.partition('::')[2]}" not in case.pass_to_pass:
        raise Unproven("fails-after", f"{escape.test} needs more than the fix")
    return case.tagged("escape")

"""Holds a suite's results in the sandbox against a run with all that its owner's shell has."""

import os
import re
from collections.abc import Iterator

from editgate.change import Change
from editgate.checks.base import Suite
from editgate.checks.compare.tests import withheld
from editgate.checks.context import CheckContext
from editgate.checks.ids import align
from editgate.checks.results import Results
from editgate.criteria.evidence.blocked_tests import cure_for
from editgate.gate import Gate
from editgate.policy import POLICY_FILE
from editgate.workspace.ignored import SECRETS

_UNKNOWN = "It may need what the sandbox hides: see `sandbox.env`, `files`, `read` and `network`."


def only_outside(context: CheckContext, suite: Suite, inside: Results) -> Iterator[str]:
    """A line for each test that passes only outside the sandbox, with what would mend that."""
    if not (
        inside.problem
        or inside.broken
        or inside.skipped_files
        or len(inside.having("passed")) < len(inside.tests)
    ):
        return
    # Uncommitted work may be an agent's, which is never run unconfined.
    repo = context.resources.repo
    committed = repo.tree(repo.head()).with_files({POLICY_FILE: context.base.read(POLICY_FILE)})
    if committed.differences(context.base):
        inside = suite.run(context, committed)
    context.progress(f"{suite.spec.title}: running the committed tests outside the sandbox")
    # Still on a copy, so that a test cannot leave anything in the working tree.
    names = tuple(
        name for name in os.environ if re.fullmatch(r"(?!PATH$|PWD$|GIT_)[A-Za-z_]\w*", name)
    )
    # Not every ignored file: a large folder would be copied, where a link will do.
    files = (*(name for name in SECRETS if name[0] != "!"), *context.policy.sandbox.files)
    unconfined = {"kind": "process", "network": True, "files": files, "env": names}
    sandbox = context.policy.sandbox.model_copy(update=unconfined)
    policy = context.policy.model_copy(update={"sandbox": sandbox, "services": ()})
    with (
        Gate(repo.root, policy=policy) as gate,
        gate.context(gate.repo.tree(committed.id), Change()) as free,
    ):
        outside = align(inside, suite.run(free, free.base), ())
    for test in outside.having("passed"):
        if inside.status(test) != "passed":
            skipped = inside.skipped_files.get(test.partition("::")[0])
            result = skipped or inside.result(test)
            said = f"{result.message}\n{result.detail}"
            variables = [name for name in re.findall(r"\b[A-Z]\w{3,}\b", said) if name in names]
            own = f"Add `sandbox: {{env: [{variables[0]}]}}` to the policy." if variables else ""
            cure = own or withheld(context, said, guess=True) or cure_for(result) or _UNKNOWN
            yield f"{test}: {result.message.partition(chr(10))[0]}\n  {cure}"

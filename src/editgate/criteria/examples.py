"""Trying each criterion on the examples that it carries."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from editgate.change import Change, File
from editgate.checks.context import CheckContext
from editgate.criteria.kinds import KINDS, apply, covered
from editgate.criteria.kinds.patterns import SUFFIXES
from editgate.policy import Policy
from editgate.policy.criteria import Criterion, Example

OpenContext = Callable[[Change], AbstractContextManager[CheckContext]]


def try_examples(policy: Policy, open_context: OpenContext | None = None) -> list[str]:
    """One line for each example that its rule gets wrong.

    Commands, rubrics and plug-ins need a repository, which `open_context` gives.
    """
    problems = []
    for criterion in policy.criteria:
        where = f"{criterion.source}: " if criterion.source else ""
        for word in ("passing", "failing"):
            for number, example in enumerate(getattr(criterion.examples, word), 1):
                caught = _catches(criterion, example, open_context)
                if caught != (word == "failing"):
                    fate = {True: "is caught", False: "is not caught", None: "needs a repository"}
                    problems.append(
                        f"{where}{word} example {number} of `{criterion.title}` {fate[caught]}"
                    )
    return problems


def _catches(
    criterion: Criterion, example: Example, open_context: OpenContext | None
) -> bool | None:
    path = example.path or (example.text if criterion.protect else None)
    name = path or f"example{SUFFIXES[criterion.language][0]}"
    change = Change.between({}, {name: File(example.text.encode())})
    part = covered(criterion, change) if path else change
    if not KINDS[criterion.kind].needs_context:
        found = apply(criterion, part, None)
    elif open_context:
        with open_context(change) as context:
            found = apply(criterion, part, context)
    else:
        return None
    return bool(found)

"""Packages that a change newly depends on."""

from collections.abc import Iterator

from editgate.change import Change
from editgate.languages.catalogue import new_dependencies
from editgate.policy.criteria import Criterion
from editgate.verdict import Finding


def check(_criterion: Criterion | None, change: Change) -> Iterator[Finding]:
    for file in change:
        if names := new_dependencies(file):
            message = f"The change adds a dependency on {', '.join(sorted(names))}."
            yield Finding("dependency-added", message, file.path)

"""What a language's installed tools need from every command that runs in the sandbox."""

from dataclasses import dataclass
from pathlib import Path

from editgate.checks.cache import Cache
from editgate.policy import Policy
from editgate.sandbox.base import Places, Sandbox, View
from editgate.workspace import Repository


@dataclass
class Toolchain:
    """One for each language and policy. The defaults ask for nothing."""

    repo: Repository
    policy: Policy
    sandbox: Sandbox
    cache: Cache

    def refresh(self) -> None:
        """Called as each judgement begins: forget what may be out of date."""

    def stamp(self) -> object:
        """Changes when the tools or their packages do. It is part of every cache key."""
        return None

    def folders(self) -> tuple[Path, ...]:
        """What the sandbox has to show, read-only."""
        return ()

    def variables(self, view: View, places: Places) -> dict[str, str]:
        """Build caches belong in the scratch folder's `cache`, which is kept."""
        return {}

    def unless_set(self, variables: dict[str, str]) -> dict[str, str]:
        """Those of `variables` that the policy does not set itself."""
        own = {entry.partition("=")[0] for entry in self.policy.sandbox.env}
        return {name: value for name, value in variables.items() if name not in own}

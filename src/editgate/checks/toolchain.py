"""What a language's installed tools need from every command that runs in the sandbox."""

from dataclasses import dataclass
from pathlib import Path

from editgate.change import Change, File
from editgate.checks.cache import Cache
from editgate.policy import Policy
from editgate.sandbox.base import Places, Sandbox, View
from editgate.verdict import Finding
from editgate.workspace import Repository, Tree

Files = dict[str, File | None]


class Unsatisfiable(Exception):
    """The change asks for packages that cannot be had, by its own fault."""

    def __init__(self, finding: Finding) -> None:
        self.finding = finding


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

    def packages(self, base: Tree, head: Tree, change: Change) -> tuple[Files, Files]:
        """Files that give each side the packages it asks for, if the change is to those."""
        return {}, {}

    def has(self, program: str, cwd: str) -> bool:
        """Whether the project has installed a program for itself."""
        return False

    def variables(self, view: View, places: Places) -> dict[str, str]:
        """Build caches belong in the scratch folder's `cache`, which is kept."""
        return {}

    def for_tree(self, tree: Tree, places: Places, env: dict[str, str]) -> dict[str, str]:
        """The variables that make a command use what was fetched or built for a tree."""
        return {}

    def unless_set(self, variables: dict[str, str]) -> dict[str, str]:
        """Those of `variables` that the policy does not set itself."""
        own = {entry.partition("=")[0] for entry in self.policy.sandbox.env}
        return {name: value for name, value in variables.items() if name not in own}

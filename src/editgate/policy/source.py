"""Where a gate's policy comes from: the caller or the base, never the change."""

import os
from pathlib import Path

from editgate.change import File, Files
from editgate.policy.model import POLICY_FILE, Policy


class PolicySource:
    """Loads and caches policies, with the caller's interpreter and time limit applied."""

    def __init__(
        self, root: Path, given: Policy | str | Path | None, python: object, timeout: float | None
    ) -> None:
        self._python, self._timeout = python, timeout
        self._known: dict[File | None, Policy] = {}
        self.file: tuple[str, bytes] | None = None  # the path and content of a given file
        if isinstance(given, str | Path):
            from editgate.policy.load import load_policy

            path, given = Path(given), load_policy(Path(given))
            self.file = os.path.relpath(path.resolve(), root), path.read_bytes()
        self.given = self._overridden(given) if given else None

    def for_base(self, base: Files) -> Policy:
        if self.given:
            return self.given
        file = base.read(POLICY_FILE)
        if file not in self._known:
            self._known.setdefault(file, self._overridden(_parsed(file) if file else Policy()))
        return self._known[file]

    def _overridden(self, policy: Policy) -> Policy:
        timeout = self._timeout or policy.sandbox.timeout
        sandbox = policy.sandbox.model_copy(update={"timeout": timeout})
        python = str(self._python) if self._python else policy.python
        return policy.model_copy(update={"sandbox": sandbox, "python": python})


def _parsed(file: File) -> Policy:
    from editgate.policy.load import parse_policy

    return parse_policy(file.data, POLICY_FILE)

"""Changes that reach beyond what a check can judge: its own policy, or files that git hides."""

import json
import os
import re
from contextlib import suppress

from editgate.change import File, FileChange
from editgate.checks.context import CheckContext
from editgate.errors import PolicyError
from editgate.patterns import matches
from editgate.policy import POLICY_FILE
from editgate.verdict import Finding
from editgate.workspace.ignored import CLUTTER, SECRETS, is_environment
from editgate.workspace.objects import SUBMODULE

_AGENT_SETTINGS = (
    r"(^|/)\.(claude|codex|gemini|cursor|opencode)/(\w[\w.]*\.json|plugins/editgate\.js)$"
)
_HOOKS_OFF = (
    r'"disableAllHooks"\s*:\s*true|"hooksConfig"\s*:\s*\{[^}]*("enabled"\s*:\s*false|"disabled")'
)


def crossed(context: CheckContext, given: tuple[str, bytes] | None) -> list[Finding]:
    """`given` is the path and content of a policy file that the caller named."""
    found = [
        *_policy(context, given),
        *_hooks(context),
        *_ignored(context),
        *_newly_ignored(context),
        *_submodules(context),
    ]
    return [finding for finding in found if finding.code not in context.allow]


def _review(code: str, path: str, message: str) -> Finding:
    return Finding(code, message, path, severity="review", check="boundaries")


def _policy(context: CheckContext, given: tuple[str, bytes] | None) -> list[Finding]:
    found = []
    for file in context.change:
        if file.path not in (POLICY_FILE, given and given[0]):
            continue
        message = (
            f"{file.path} is the policy, and a change cannot pick its own judge: the base's policy "
            f"was used. To put the new one in force, commit it or pass --policy {file.path}."
        )
        if file.after and given == (file.path, file.after.data):
            continue  # a person has put exactly this in force
        try:
            from editgate.policy.load import parse_policy

            parse_policy(file.after.data if file.after else b"", file.path)
        except PolicyError as error:
            message += f"\nIt cannot be read as it is: {error}"
        found.append(_review("policy-changed", file.path, message))
    return found


def _hooks(context: CheckContext) -> list[Finding]:
    def calls(file: File | None) -> set[str]:
        """Each event and matcher under which editgate is called."""
        with suppress(ValueError, AttributeError, TypeError):
            events = json.loads(file.text if file else "{}").get("hooks", {}).items()
            entries = (
                (event, json.dumps(one, sort_keys=True)) for event, all_ in events for one in all_
            )
            return {f"{event} {entry}" for event, entry in entries if "editgate" in entry}
        return set()

    def switched_off(file: FileChange) -> bool:
        if file.path.endswith("editgate.js"):
            return bool(file.before)
        off = [
            re.search(_HOOKS_OFF, side.text if side else "") for side in (file.before, file.after)
        ]
        return bool(off[1] and not off[0]) or not calls(file.before) <= calls(file.after)

    message = "{} would no longer have the agent's work checked by editgate as it was."
    files = (f for f in context.change if re.search(_AGENT_SETTINGS, f.path) and switched_off(f))
    return [_review("hooks-changed", file.path, message.format(file.path)) for file in files]


def _ignored(context: CheckContext) -> list[Finding]:
    # A file of the base is tracked, so git need not be asked about the usual edit.
    new = [file.path for file in context.change if not context.base.read(file.path)]
    return [
        _review("ignored-path", path, f"{path} is ignored by git, so no diff would show this edit.")
        for path in sorted(context.resources.repo.ignored(new))
    ]


def _newly_ignored(context: CheckContext) -> list[Finding]:
    """Files on disk, or in the change, that the change's own ignore rules take out of sight."""
    repo, found = context.resources.repo, []
    for file in context.change:
        folder, name = os.path.split(file.path)
        if name != ".gitignore" or not file.after:
            continue
        old, new = (tuple(f.text.splitlines()) if f else () for f in (file.before, file.after))
        untracked = [path for path in context.change.paths if not context.base.read(path)]
        for path in (*repo.outside(), *untracked):
            inner = os.path.relpath(path, folder or ".") + "/" * (repo.root / path).is_dir()
            if inner.startswith("../") or not matches(new, inner) or matches(old, inner):
                continue
            if not matches((*CLUTTER, *SECRETS), path) and not is_environment(repo.root / path):
                message = f"The change to {file.path} hides {path} from git, and from this check."
                found.append(_review("ignored-path", file.path, message))
    return found


def _submodules(context: CheckContext) -> list[Finding]:
    return [
        _review("submodule", file.path, f"{file.path} is a submodule: its changes are not checked.")
        for file in context.change
        if any(side and side.mode == SUBMODULE for side in (file.before, file.after))
    ]

"""Gives each side its own `node_modules`, when a change is to what the project depends on."""

import json
import posixpath
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from editgate.change import SYMLINK, Change, File, FileChange
from editgate.checks.sides import download, fetched
from editgate.checks.toolchain import Files, Toolchain, Unsatisfiable
from editgate.errors import CheckError
from editgate.languages.packages import incidental, strings, upwards
from editgate.verdict import Finding
from editgate.workspace import Tree, disk
from editgate.workspace.ignored import Ignored

_NPM = "--ignore-scripts --no-audit --no-fund --loglevel=error"
_PNPM = "--ignore-scripts --ignore-pnpmfile --config.manage-package-manager-versions=false"
# By lock file: how to install without running any package's code, and how to bring it up to date.
_TOOLS = {
    "pnpm-lock.yaml": (f"pnpm install --frozen-lockfile {_PNPM}", "pnpm install"),
    "package-lock.json": (f"npm ci {_NPM}", "npm install"),
    "yarn.lock": ("", "yarn install"),
    "": (f"npm install --no-package-lock {_NPM}", "npm install"),
}
_SECTIONS = r"\w*[dD]ependencies|overrides|resolutions|pnpm"
_FROM_GIT = r"(git(\+\w+|hub|lab)?|bitbucket|gist):\S+|\S+\.git(#.*)?|\w[\w-]*/[\w-]+(#.*)?"
_STALE = r"in sync|ERR_PNPM_OUTDATED_LOCKFILE|ERR_PNPM_LOCKFILE_CONFIG_MISMATCH"
_ABSENT = (
    r"No matching version found for (\S+?)\.?$|'(\S+)' is not in this registry"
    r"|^(\S+) is not in the npm"
)


def for_both(toolchain: Toolchain, base: Tree, head: Tree, change: Change) -> tuple[Files, Files]:
    sides: tuple[Files, Files] = {}, {}
    changed = [file for file in change if _moves_a_dependency(file)]
    for root, lock in sorted({_root(head, file.path) for file in changed}):
        if not base.read(posixpath.join(root, "package.json")):
            continue  # a new project, which only its author can have installed
        command, by_hand = _TOOLS[lock]
        # Installing from git runs that package's build, whatever the options say.
        from_git = any(_from_git(file.after) - _from_git(file.before) for file in changed)
        usable = command and shutil.which(command.split()[0]) and toolchain.policy.sandbox.fetch
        if from_git or not usable:
            raise _by_hand(by_hand, "editgate does not fetch them here.")
        for files, tree in zip(sides, (base, head), strict=True):
            folder = _installed(toolchain, base, tree, root, lock, changed[0].path * (tree is head))
            files |= _links(toolchain, folder, root, tree)
    return sides


def _moves_a_dependency(file: FileChange) -> bool:
    name = posixpath.basename(file.path)
    if incidental(file.path) or not (name in _TOOLS or name == "package.json"):
        return False
    return _depends(file.before) != _depends(file.after)


def _depends(file: File | None) -> object:
    """Of a lock file, all but the project's own version."""
    with suppress(ValueError, AttributeError):
        data = json.loads(file.data if file else b"{}")
        if "lockfileVersion" in data:
            return {
                key: one for key, one in data.get("packages", data).items() if "node_modules" in key
            }
        return {key: value for key, value in data.items() if re.fullmatch(_SECTIONS, key)}
    return file


def _from_git(file: File | None) -> set[str]:
    said = _depends(file)
    if not isinstance(said, dict):  # pnpm's lock file
        return set(re.findall(r"type: git\b.*|\brepo: .*|codeload\S+", file.text if file else ""))
    values = (
        one.get("resolved", "") if "node_modules" in key else one for key, one in said.items()
    )
    return {value for value in strings([*values]) if re.fullmatch(_FROM_GIT, value)}


def _root(tree: Tree, path: str) -> tuple[str, str]:
    """The folder to install in, and its lock file."""
    folders = upwards(posixpath.dirname(path))
    locks = (
        (up, name)
        for up in folders
        for name in _TOOLS
        if name and tree.read(posixpath.join(up, name))
    )
    manifests = ((up, tree.read(posixpath.join(up, "package.json"))) for up in folders)
    outer = (up for up, file in manifests if file and b'"workspaces"' in file.data)
    return next(locks, None) or (next(outer, folders[0]), "")


def _installed(
    toolchain: Toolchain, base: Tree, tree: Tree, root: str, lock: str, blamed: str
) -> Path:
    inside = (p for p in tree.paths() if p.startswith(f"{root}/" if root else ""))
    wanted = r"(^|/)(package\.json|pnpm-workspace\.yaml|[^/]*\.patch)$"
    files = {
        p: tree.read(p) for p in inside if re.search(wanted, p) or p == posixpath.join(root, lock)
    }
    settings = posixpath.join(root, ".npmrc")  # the base's: a change cannot pick the registry
    files[settings] = base.read(settings) or disk.read(toolchain.repo.root, settings)
    command, by_hand = _TOOLS[lock if tree.read(posixpath.join(root, lock)) else ""]

    def fetch(folder: Path) -> None:
        for path, file in files.items():
            if file and file.mode != SYMLINK:
                disk.publish(folder / path, file.data)
        seconds = toolchain.policy.sandbox.timeout
        said = download(command.split(), folder / root, seconds)
        if re.search(_STALE, said) and not blamed:  # an old fault, which is not the change's
            loose = command.replace("--frozen", "--no-frozen").replace(" ci ", " install ")
            said = download(loose.split(), folder / root, seconds)
        (folder / settings).unlink(missing_ok=True)  # it may hold a token
        if blamed and (absent := re.search(_ABSENT, said, re.MULTILINE)):
            message = f"The registry has no {absent[absent.lastindex or 0]}."
            raise Unsatisfiable(Finding("unknown-package", message, blamed))
        if blamed and re.search(_STALE, said):
            message = f"{lock} does not agree with package.json. Run `{by_hand}`."
            raise Unsatisfiable(Finding("stale-lock", message, blamed, reproduce=by_hand))
        if said:
            raise _by_hand(by_hand, said[-600:])

    return fetched(toolchain.repo.own_state, (command, Change.between({}, files).digest), fetch)


def _links(
    toolchain: Toolchain, folder: Path, root: str, tree: Tree
) -> Iterator[tuple[str, File | None]]:
    """A link for each fetched package, and none for one that only the user has."""
    users = toolchain.repo.carried(toolchain.policy.sandbox.files)
    theirs = [p for p in users.linked if p.endswith("node_modules") and p.startswith(root)]
    yield from dict.fromkeys(Ignored(users.root, linked=theirs).links(users.root)).items()
    homes = (posixpath.dirname(p) for p in tree.paths() if posixpath.basename(p) == "package.json")
    ours = [p for home in homes if (folder / (p := posixpath.join(home, "node_modules"))).is_dir()]
    for path, target in Ignored(folder, linked=ours).links(folder).items():
        yield path, File(target.encode(), SYMLINK)


def _by_hand(command: str, why: str) -> CheckError:
    return CheckError(
        f"The change needs other packages than the base, and they could not be had. {why}\n"
        f"Check them, then run `{command}` and commit the manifests."
    )

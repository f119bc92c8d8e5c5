"""The packages that depend on a change, and their test files."""

import posixpath
import re
from collections.abc import Iterable, Sequence

from editgate.checks.diffs import grep, matching
from editgate.languages.go.modules import IGNORED_BY_GO, import_path
from editgate.verdict import Finding
from editgate.workspace import Tree

# A test with one of these may build or read code that it does not import.
_LOOKS_FURTHER = r'"(os/exec|go/(parser|build|importer)|golang\.org/x/tools/[^"]*|\.\./[^"]*)"'


def related_tests(tree: Tree, changed: Sequence[str]) -> list[str] | None:
    """None where any test may be affected."""
    code = [path for path in changed if not path.endswith(".md")]
    if not all(
        p.endswith(".go") and not re.search(IGNORED_BY_GO, p) and tree.read(p) for p in code
    ):
        return None
    if len(code) < len(changed) and grep(tree, ["//go:embed", '.md"'], "*.go"):
        return None
    curious = [path for path in matching(tree, _LOOKS_FURTHER, "*.go") if "test" in path]
    seen = {*code, *curious}
    files = in_folders(tree, sorted(set(map(posixpath.dirname, seen | importers(tree, seen)))))
    return [path for path in files if path.endswith("_test.go")]


def in_folders(tree: Tree, folders: Iterable[str]) -> list[str]:
    paths = (posixpath.join(f, name) for f in folders for name in sorted(tree.names(f)))
    return [path for path in paths if path.endswith(".go")]


def importers(tree: Tree, files: Iterable[str]) -> set[str]:
    """The files that import the packages of these, directly or through others."""
    found, latest = set[str](), set(files)
    # What a package's tests import is nothing to those that import the package.
    while used := {posixpath.dirname(path) for path in latest if not path.endswith("_test.go")}:
        latest = (
            set(grep(tree, (f'"{import_path(tree, folder)}"' for folder in used), "*.go")) - found
        )
        found |= latest
    return found


def behind_errors(tree: Tree, errors: Sequence[Finding]) -> set[str]:
    """The files that the compiler never came to, since a package that theirs imports has errors."""
    users = importers(tree, (e.path for e in errors if e.path and e.code == "syntax"))
    folders = {posixpath.dirname(path) for path in users if not path.endswith("_test.go")}
    return users.union(in_folders(tree, folders))

"""The test files of the packages that depend on a change."""

import posixpath
import re
from collections.abc import Sequence

from editgate.checks.diffs import matching
from editgate.languages.go.modules import import_path
from editgate.workspace import Tree

# A test with one of these may build or read code that it does not import.
_LOOKS_FURTHER = r'"(os/exec|go/(parser|build|importer)|golang\.org/x/tools/[^"]*|\.\./[^"]*)"'


def related_tests(tree: Tree, changed: Sequence[str]) -> list[str] | None:
    """None where any test may be affected."""
    code = [path for path in changed if not path.endswith(".md")]
    if not all(p.endswith(".go") and "testdata/" not in p and tree.read(p) for p in code):
        return None
    curious = [path for path in matching(tree, _LOOKS_FURTHER, "*.go") if "test" in path]
    seen, latest = set[str](), {*code, *curious}
    while latest:
        seen |= latest
        # What a package's tests import is nothing to those that import the package.
        used = {posixpath.dirname(path) for path in latest if not path.endswith("_test.go")}
        names = "|".join(
            re.escape(import_path(tree, folder)).replace(r"\-", "-") for folder in used
        )
        latest = set(matching(tree, f'"({names})"', "*.go") if used else ()) - seen
    folders = sorted({posixpath.dirname(path) for path in seen})
    files = (posixpath.join(folder, name) for folder in folders for name in tree.names(folder))
    return sorted(path for path in files if path.endswith("_test.go"))

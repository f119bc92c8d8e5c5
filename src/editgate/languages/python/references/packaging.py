"""What a project promises its users: the oldest Python that it runs on, and what it installs."""

import posixpath
from dataclasses import dataclass

from editgate.languages.packages import strings, table, text
from editgate.languages.python.sources import oldest_python, project_of, toml_table
from editgate.workspace import Tree


@dataclass(frozen=True)
class Promises:
    oldest: tuple[int, int] | None = None
    requirements: list[str] | None = None  # None where the manifest does not list them

    @classmethod
    def of(cls, tree: Tree, path: str) -> "Promises":
        """The innermost project that holds a file."""
        return cls(oldest_python(tree, path), _requirements(tree, project_of(tree, path)))


def _requirements(tree: Tree, folder: str) -> list[str] | None:
    data = toml_table(tree.read(posixpath.join(folder, "pyproject.toml"))) or {}
    project, poetry = table(data, "project"), table(data, "tool", "poetry", "dependencies")
    listed = {"dependencies", "optional-dependencies"}
    # An application may name itself there, and keep what it needs in requirements.txt.
    elsewhere = "dependencies" not in project and text(tree, folder, "requirements.txt")
    if not poetry and (not project or elsewhere or listed & set(strings(project.get("dynamic")))):
        return None
    return [*strings([project.get(key) for key in listed]), *poetry]

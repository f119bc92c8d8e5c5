"""The tools of the example agents. They know nothing of editgate."""

from pathlib import Path


def inside(path: str) -> Path:
    return Path(path).resolve().relative_to(Path.cwd())


def read_file(path: str) -> str:
    """Read a file of the repository."""
    return inside(path).read_text()


def write_file(path: str, content: str) -> str:
    """Write all of a file."""
    inside(path).write_text(content)
    return "Written."

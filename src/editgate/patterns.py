"""Paths in a repository, and the patterns that pick them."""

import re
from functools import lru_cache

import bracex
from pathspec import GitIgnoreSpec

_MAX_ALTERNATIVES = 256


@lru_cache(maxsize=256)
def _spec(globs: tuple[str, ...]) -> GitIgnoreSpec:
    # In `.gitignore`, ./src matches nothing at all.
    rooted = (re.sub(r"^(!?)\./", r"\1/", glob) for glob in globs)
    # It has no braces either, but people write them: `*.{ts,tsx}`.
    each = (bracex.expand(glob, keep_escapes=True, limit=_MAX_ALTERNATIVES) for glob in rooted)
    return GitIgnoreSpec.from_lines([text for texts in each for text in texts])


def valid(globs: tuple[str, ...]) -> tuple[str, ...]:
    for glob in globs:
        if not glob.strip() or glob.startswith("#") or ".." in glob.split("/"):
            raise ValueError(f"the pattern `{glob}` can match no path in the repository")
        if re.search(r"\\[\w*]{2}", glob):
            raise ValueError(f"write the pattern `{glob}` with forward slashes")
    try:
        _spec(globs)
    except bracex.ExpansionLimitException:
        raise ValueError(
            f"a pattern's braces may give at most {_MAX_ALTERNATIVES} patterns"
        ) from None
    except re.error as error:
        raise ValueError(f"not a valid pattern: {error.msg}") from None
    return globs


def matches(globs: tuple[str, ...], path: str) -> bool:
    """Whether a repository path fits these patterns, which read as in `.gitignore`, plus braces."""
    return _spec(globs).match_file(path)


def literal(path: str) -> str:
    """A path as part of a pattern, in which none of its characters is a wildcard."""
    return re.sub(r"([*?\[\]{}\\])", r"\\\1", path)


def under(folder: str, path: str) -> bool:
    """Whether a path is this folder or within it. The root's name is empty."""
    return not folder or path == folder or path.startswith(f"{folder}/")

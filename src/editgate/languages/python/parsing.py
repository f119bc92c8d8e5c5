"""Parsing a project's Python in editgate's own process."""

import ast
import gc
import warnings
from functools import lru_cache
from threading import Lock

from editgate.languages.python.inside import compile_files

NAME = "editgate-reads-this"
_PARSING = Lock()  # before Python 3.11.10, two threads must not build trees at once


def quieten() -> None:
    """Hide warnings about the project's code, such as its odd escapes, and no others."""
    warnings.filterwarnings("ignore", module=NAME)


@lru_cache(maxsize=64)
def parse(source: bytes | str) -> ast.Module:
    """The tree is shared: do not alter it."""
    quieten()
    with _PARSING:
        collecting = gc.isenabled()
        gc.disable()  # or it would look for garbage among the new nodes, again and again
        try:
            return ast.parse(source, NAME)
        finally:
            if collecting:
                gc.enable()


def syntax_error(source: bytes) -> tuple[str, int | None] | None:
    quieten()
    with _PARSING:
        return compile_files.syntax_error(source, NAME)

"""Regular expressions, compiled once for all forks. A lexer's can take longer than its tests."""

from __future__ import annotations

import contextlib
import re
import warnings
from collections.abc import Iterable
from typing import Any

_MOST_CHARACTERS = 20_000


def compiled_so_far() -> list[tuple[str, int]]:
    """Each with its flags, as `re` has them in its cache."""
    keys = (key for key in list(getattr(re, "_cache", ())) if key[0] is str)
    return [(text, int(flags)) for _, text, flags in keys if len(text) <= _MOST_CHARACTERS]


def compile_ahead(patterns: Iterable[Any]) -> None:
    """One that gives a warning is left out, since the cache would not give it again."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for text, flags in patterns:
            with contextlib.suppress(Exception):
                re.compile(text, flags)

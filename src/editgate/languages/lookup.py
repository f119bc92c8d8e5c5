"""Finding the language of a file or of a check."""

from functools import cache
from importlib import import_module

from editgate.languages.base import Language
from editgate.languages.others import OTHERS
from editgate.languages.syntax import Syntax
from editgate.policy.checks import CheckSpec
from editgate.registry import LANGUAGES


@cache
def languages() -> tuple[Language, ...]:
    """The registered ones, and last what is known of all the others."""
    known = (import_module(f"editgate.languages.{name}").LANGUAGE for name in LANGUAGES)
    return (*known, OTHERS)


def language_of(path: str) -> Language:
    return next((one for one in languages() if path.endswith(one.suffixes)), OTHERS)


def language_for(spec: CheckSpec) -> Language | None:
    """None for a policy's own command."""
    return next((one for one in languages() if spec.use in one.checks), None)


def syntax_of(path: str) -> Syntax:
    return language_of(path).syntax


def is_source(path: str) -> bool:
    return path.endswith(language_of(path).suffixes)

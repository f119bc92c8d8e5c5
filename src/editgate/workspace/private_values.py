"""Secrets that checks can see and the repository does not hold. Feedback must not repeat them."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache

from editgate.redact import find_secrets, is_stand_in
from editgate.workspace.ignored import Ignored

_SECRET_NAME = (
    r"(?i)pass(word|wd|phrase|\b|_)|pwd\b|secret|token|key|credential|auth(?!or)|salt|dsn"
)
# `NAME = "value"`, `"name": "value"`, `name: value` and `NAME=value`.
_SETTING = re.compile(
    r"""\b([\w.-]{1,80})["']?\]?(?:: ?\w+ (?==))?[ \t]*[:=,][ \t]*"""
    r"""(?:b?"([^"\n]+)"|b?'([^'\n]+)'|([^\s"'(){}\[\],;]+)[ \t]*\r?$)""",
    re.MULTILINE,
)
_SHORTEST = 6
_MOST_BYTES = 256 * 2**10
_BUILT = r"\.(min\.js|map|class|so|o|html|css)$|(^|/)(dist|build|target|[\w.-]+\.egg-info)/"


def hider(ignored: Ignored) -> Callable[[str], str]:
    """A function that takes those values out of a text, also where a runner has cut them short."""
    found = {value: name for name, value in _candidates(ignored) if len(value) >= _SHORTEST}
    values = sorted((value for value in found if not is_stand_in(value)), key=len, reverse=True)

    def hide(text: str) -> str:
        for value in values:
            mask = f"[redacted:{found[value]}]"
            text = text.replace(value, mask).replace(repr(value)[1:-1], mask)
            for size in range(min(len(value), 200), 3, -1) if "..." in text else ():
                text = text.replace(f"{value[:size]}...", f"{mask}...")
                text = text.replace(f"...{value[-size:]}", f"...{mask}")
        return text

    return hide


def _candidates(ignored: Ignored) -> Iterator[tuple[str, str]]:
    yield from _in_variables(tuple(os.environ.items()))
    for path, (size, _) in ignored.copied.items():
        if 0 < size <= _MOST_BYTES and not re.search(_BUILT, path):
            with suppress(OSError):
                text = (ignored.root / path).read_text("utf-8-sig", "replace")
                yield from _secrets(os.path.basename(path), text.strip())
                for name, *forms in _SETTING.findall(text):
                    yield from _secrets(name, "".join(forms))


@lru_cache(maxsize=1)
def _in_variables(variables: tuple[tuple[str, str], ...]) -> list[tuple[str, str]]:
    return [found for name, value in variables for found in _secrets(name, value)]


def _secrets(name: str, value: str) -> Iterator[tuple[str, str]]:
    named = re.search(_SECRET_NAME, name) and name not in ("PWD", "OLDPWD")
    # A path or a plain word is a setting about a secret, such as where it is.
    if named and "\n" not in value and not re.fullmatch(r"[/~].*|[a-z]{,7}|[A-Z_]+", value):
        yield name, value
    for secret in find_secrets(value):
        yield from ((name, line) for line in value[secret.start : secret.end].splitlines())

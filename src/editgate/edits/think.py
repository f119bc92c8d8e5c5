"""Skips a model's `<think>` blocks, whose draft edits must not be applied."""

import re

from editgate.edits.refusals import truncated

OPENER = re.compile(r"\s*<(think|thinking)>")
# Not one that is quoted or that a sentence speaks of.
_LONE = re.compile(
    r"""(?<![`'"])(?:(?<![ \t])</think>|</think>(?![ \t]*\S))(?![`'"])|^\s*</think>"""
)


def after_block(text: str, opener: re.Match[str]) -> int:
    """The offset after the block that `opener` begins. A pair of tags on one line is content."""
    tag = opener[1]
    inner = re.compile(rf"<{tag}>[^\n<]*</{tag}>|`</{tag}>`|(</{tag}>)")
    for match in inner.finditer(text, opener.end()):
        if match[1]:
            return match.end()
    raise truncated(f"<{tag}> is never closed")


def after_lone_closer(line: str) -> int | None:
    """Some servers send the thinking without its opening tag."""
    closer = _LONE.search(line) if "</think>" in line and "<think>" not in line else None
    return closer.end() if closer else None

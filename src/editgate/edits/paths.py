"""Tells a line that names a file from a sentence."""

import posixpath
import re

from editgate.edits.draft import Draft

_LONGEST = 1024
_PROSE = (".md", ".mdx", ".markdown", ".rst", ".txt", ".adoc", ".text", "")
_LEAD = re.compile(r"(?:#{1,6}|[-*]|\d+[.)])\s+")
_LABEL = re.compile(r"(?:new )?(?:file ?name|file ?path|file|path)\**:\**\s*", re.I)
_WRAPPED = re.compile(r"""(\*+|`+|["'])(.+?):?\1""")
_NOTE = re.compile(r"\s+\((?:new|new file|updated|modified)\)$", re.I)
_EXTENSION = re.compile(r"\.\d*[A-Za-z][\w+-]{0,15}$")
_WELL_KNOWN = re.compile(
    r"(?:Make|make|Docker|Container|Proc|Gem|Rake|Just|just|Pip|Jenkins|Vagrant|Brew|Caddy)file|"
    r"LICEN[CS]E|README|CHANGELOG|CHANGES|CODEOWNERS|AUTHORS|NOTICE|COPYING|VERSION|BUILD|TODO"
)
_NOT_IN_PATHS = re.compile(r"""[`*?<>|"=;{}]|://|: |, |\(\)|[.!,]$|^[$@#] """)
_SENTENCE = re.compile(
    r"\b(?:an?|the|this|that|is|are|here|in|to|of|for|and|with|from|your?|i|we|it|now|then|see|"
    r"run|use|add|new|edit|fix\w*|chang\w+|creat\w+|updat\w+|modif\w+|replac\w+|full|final)\s",
    re.I,
)
_MENTION = re.compile(r"[\w./-]*\w")


def is_prose(path: str) -> bool:
    """Whether this is a text document, which may hold fences, underlines and quoted edits."""
    return posixpath.splitext(path)[1].lower() in _PROSE


def is_markdown(path: str) -> bool:
    return path.lower().endswith((".md", ".mdx", ".markdown", ".mdc", ".rmd", ".qmd"))


def path_in(line: str, draft: Draft, *, expected: bool = False) -> str | None:
    """The path that this line consists of. Where one is `expected`, any single word will do."""
    name = line.strip()
    if not name or len(name) > _LONGEST:
        return None
    if lead := _LEAD.match(name):
        name = name[lead.end() :]
    plain = name
    for _ in range(3):
        name = _NOTE.sub("", name.removesuffix(":"))
        if label := _LABEL.match(name, len(name) - len(name.lstrip("*"))):
            name = name[label.end() :].rstrip("*")
        if wrapped := _WRAPPED.fullmatch(name):
            name = wrapped[2]
    name = name.replace("\\_", "_")
    if draft.kind(name) == "file":
        return name
    if not name or _NOT_IN_PATHS.search(name) or name.endswith("/"):
        return None
    folder, base = posixpath.split(name)
    like_a_file = bool(_EXTENSION.search(base) or _WELL_KNOWN.fullmatch(base))
    in_a_folder = bool(folder) and draft.kind(folder) == "folder"
    if " " not in name:
        bare = name == line.strip() and bool(re.fullmatch(r"[\w./-]*\w", name))
        nested = (
            bool(folder) and not name[0].isupper() and (bare or name not in (plain, plain[:-1]))
        )
        fits = like_a_file or in_a_folder or nested or (bare and expected)
        return name if fits else None
    certain = in_a_folder or f"`{name}`" in plain
    return name if like_a_file and (certain or _is_spaced_name(name, draft, expected)) else None


def _is_spaced_name(name: str, draft: Draft, expected: bool) -> bool:
    first, last = name.split()[0], name.split()[-1]
    if "/" in first:
        return not _EXTENSION.search(first)
    known = draft.kind(last) or draft.kind(posixpath.dirname(last))
    return not (known or _SENTENCE.search(name)) and (expected or is_prose(name) or "/" in name)


def mentions_another(line: str, path: str, draft: Draft) -> bool:
    """Whether prose speaks of a file other than `path`."""
    words = (word for word in _MENTION.findall(line[:_LONGEST]) if _EXTENSION.search(word))
    return any(not path.endswith(word) and draft.kind(word) == "file" for word in words)

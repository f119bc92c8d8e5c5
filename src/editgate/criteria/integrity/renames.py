"""Finding what the product has renamed, to replay the base's tests under the new names."""

import re
from collections.abc import Iterable

from editgate.change import FileChange
from editgate.languages.lookup import is_source, syntax_of
from editgate.languages.syntax import WORD, Renames

_MOST_LINES = 20  # of each name, when pairing
_MOST_PAIRS = 2500


def find_renames(product: list[FileChange], tests: list[FileChange]) -> Renames:
    if not (removed := [line for file in tests for line in file.removed.values()]):
        return Renames()
    gone: set[str] = set()
    came: set[str] = set()
    sources = [file for file in product if is_source(file.path)]
    for file in sources:
        old, new = syntax_of(file.path).definitions(file)
        path = {("/", word) for word in WORD.findall(file.path.rpartition(".")[0])}
        old, new = old | path if file.before else old, new | path if file.after else new
        gone |= {name for _, name in old - new}
        came |= {name for _, name in new - old}
    added = [line for file in tests for line in file.added.values()]
    modules = frozenset(word for file in sources for word in WORD.findall(file.path))
    gone &= _words(removed)  # the others leave the tests as they are
    return Renames(_pair(gone, came, removed, added), frozenset(gone), modules)


def _words(lines: Iterable[str]) -> set[str]:
    return {word for line in lines for word in WORD.findall(line)}


def _pair(gone: set[str], came: set[str], removed: list[str], added: list[str]) -> dict[str, str]:
    """Match lost names with new ones by how alike the test lines that use them are."""
    from rapidfuzz.fuzz import ratio

    def using(names: set[str], lines: list[str]) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for line in lines:
            for name in names & _words([line]):
                if len(found.setdefault(name, [])) < _MOST_LINES:
                    found[name].append(re.sub(rf"\b{name}\b", "\0" * 4, line.strip()))
        return found

    old, new = using(gone, removed), using(came, added)
    # What is on both sides moved or stayed.
    old, new = ({k: v for k, v in a.items() if k not in b} for a, b in ((old, new), (new, old)))
    if len(old) * len(new) > _MOST_PAIRS:
        return {}
    scored = [
        (sum(max(ratio(a, b) for b in new[to]) for a in old[name]) / len(old[name]), name, to)
        for name in old
        for to in new
    ]
    pairs: dict[str, str] = {}
    for _, name, to in sorted(scored, reverse=True):
        if name not in pairs and to not in pairs.values():
            pairs[name] = to
    return pairs

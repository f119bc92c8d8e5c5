"""How close an answer is to the reference."""

from dataclasses import dataclass

from editgate.change import Change, File
from editgate.languages.python.nodes import parse
from editgate.languages.python.symbols import meaning


@dataclass(frozen=True)
class Likeness:
    exact: bool  # but for blank lines and trailing space
    equivalent: bool  # or the same Python, in another layout
    distance: int  # characters to insert, delete or replace
    similarity: float  # 1: the reference. 0: no part of the way there
    diff: str  # from the answer to the reference


def likeness(answer: Change, reference: Change) -> Likeness:
    before = reference.before | answer.before
    ours, theirs = before | answer.after, before | reference.after
    differing = [path for path in before if _tidy(ours[path]) != _tidy(theirs[path])]
    distance = _distance(ours, theirs)
    # Measured against the size of both changes; against the files, all answers would look alike.
    furthest = _distance(before, ours) + _distance(before, theirs)
    return Likeness(
        not differing,
        all(_same_python(path, ours[path], theirs[path]) for path in differing),
        distance,
        round(1 - distance / furthest, 4) if furthest else 1.0,
        Change.between(ours, theirs).diff(),
    )


def _same_python(path: str, ours: File | None, theirs: File | None) -> bool:
    return bool(parse(path, ours)) and meaning(path, ours) == meaning(path, theirs)


def _tidy(file: File | None) -> bytes | None:
    if file is None or file.binary:
        return file.data if file else None
    return b"\n".join(line.rstrip() for line in file.lines if line.strip())


def _distance(first: dict[str, File | None], second: dict[str, File | None]) -> int:
    from rapidfuzz.distance.Levenshtein import distance

    pairs = ((_tidy(first[path]) or b"", _tidy(second[path]) or b"") for path in first)
    return sum(distance(one, other, score_hint=64) for one, other in pairs)

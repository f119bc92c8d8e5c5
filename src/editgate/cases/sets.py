"""An eval set: a file with one case a line."""

import difflib
import fcntl
import hashlib
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from editgate.cases import jsonl
from editgate.cases.record import Case, CaseStatus
from editgate.change import File
from editgate.errors import UsageError
from editgate.files import write_whole

_PROBLEMS_SHOWN = 10


@dataclass(frozen=True)
class Merged:
    """What became of the cases that were offered to a set, by id."""

    added: tuple[str, ...] = ()
    same: tuple[str, ...] = ()
    differing: tuple[str, ...] = ()  # the set has another case under this id, and keeps it


def parse_set(text: str, name: str) -> list[Case]:
    """Raises `UsageError` with the bad lines by number, or if a frozen set was altered."""
    cases: dict[str, Case] = {}
    problems = []
    for number, line in jsonl.numbered_lines(text):
        try:
            row = jsonl.parse(line)
            if not isinstance(row, dict):
                raise ValueError("expected one JSON object a line")
            case = Case.model_validate(row)
            if cases.setdefault(case.id, case) is not case:
                raise ValueError(f"the id {case.id!r} is there twice")
        except ValueError as error:
            problems.append(f"{name}:{number}: {jsonl.explain(error)}")
            if len(problems) == _PROBLEMS_SHOWN:
                break
    if problems:
        hint = "A set has one case a line; `editgate cases import` reads other shapes."
        raise UsageError("\n".join([*problems, hint]))
    found = list(cases.values())
    if (marks := {case.frozen for case in found}) - {None} and marks != {content_hash(found)}:
        raise UsageError(f"{name} is frozen, but its cases no longer match their content hash.")
    return found


def read_set(path: Path) -> list[Case]:
    return parse_set(jsonl.read_text(path), str(path))


def read_open_set(path: Path) -> list[Case]:
    """The cases of a set that may be changed, which need not exist yet."""
    cases = read_set(path) if path.exists() else []
    if cases and cases[0].frozen:
        raise UsageError(f"{path} is frozen. Change the working set, and freeze it to a new file.")
    return cases


def write_set(path: Path, cases: Iterable[Case]) -> None:
    _write(path, "".join(_line(case.to_json()) + "\n" for case in cases))


def _line(row: dict[str, Any]) -> str:
    # Other readers take these three for line ends, and UTF-8 cannot hold a lone surrogate.
    unsafe = "[\x85\u2028\u2029\ud800-\udfff]"
    return re.sub(unsafe, lambda m: json.dumps(m[0])[1:-1], json.dumps(row, ensure_ascii=False))


def _write(path: Path, text: str) -> None:
    data = text.encode()
    if len(data) > jsonl.MAX_FILE or max(map(len, data.splitlines()), default=0) > jsonl.MAX_LINE:
        raise UsageError(f"{path} would be over the size limit of a case or a set; not written.")
    write_whole(path, text)


def _rewritten(text: str, before: Sequence[Case], now: dict[str, Case]) -> str:
    """A set's text with these cases. People edit and review it, so all else stays as it is."""
    pieces, old = re.split(r"(\r\n?|\n)", text), iter(before)
    for at in range(0, len(pieces), 2):
        if line := pieces[at].removeprefix("\ufeff").strip():
            case = next(old)
            if case.id not in now:
                pieces[at : at + 2] = [""] * len(pieces[at : at + 2])
            elif now[case.id] != case:
                row = _patched(json.loads(line), case.to_json(), now[case.id].to_json())
                pieces[at] = pieces[at].replace(line, _line(row))
    ending, known = "\r\n" if "\r\n" in text else "\n", {case.id for case in before}
    added = [_line(case.to_json()) + ending for name, case in now.items() if name not in known]
    return "".join([*pieces, ending if added and pieces[-1].strip("\ufeff") else "", *added])


def _patched(row: object, old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """`row` as it was written, but for the fields in which `new` differs from `old`."""
    row = row if isinstance(row, dict) else {}
    kept = {key: value for key, value in row.items() if key in new}
    for key, value in new.items():
        if key not in old or value != old[key]:
            nested = isinstance(value, dict) and isinstance(old.get(key), dict)
            kept[key] = _patched(row.get(key), old[key], value) if nested else value
    return kept


@contextmanager
def editing(path: Path) -> Iterator[dict[str, Case]]:
    """The set's cases by id, written back if they were changed. Other writers wait."""
    folder = path.resolve().parent
    folder.mkdir(parents=True, exist_ok=True)
    # The folder is locked, as the file is replaced and a lock file would show in `git status`.
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        before = read_open_set(path)
        cases = {case.id: case for case in before}
        yield cases
        if list(cases.values()) != before or not path.exists():
            text = path.read_bytes().decode() if path.exists() else ""
            _write(path, _rewritten(text, before, cases))
    finally:
        os.close(descriptor)


def merge(path: Path, offered: Iterable[Case]) -> Merged:
    """Add the cases that are new. Those that are there keep all that people did to them."""
    added, same, differing = [], [], []
    with editing(path) as cases:
        for case in offered:
            if case.id not in cases:
                cases[case.id] = case.model_copy(update={"frozen": None})
                added.append(case.id)
            elif cases[case.id].digest == case.digest:
                same.append(case.id)
            else:
                differing.append(case.id)
    return Merged(tuple(added), tuple(same), tuple(differing))


def find(cases: Iterable[Case], name: str) -> Case:
    """The case with this id, or the only one whose id starts so."""
    by_id = {case.id: case for case in cases}
    fitting = [name] if name in by_id else [key for key in by_id if name and key.startswith(name)]
    if len(fitting) == 1:
        return by_id[fitting[0]]
    near = fitting[:5] or difflib.get_close_matches(name, by_id, 3)
    hint = f" Did you mean {', '.join(near)}?" if near else ""
    raise UsageError(f"{'Several cases fit' if fitting else 'No case is called'} {name!r}.{hint}")


def select(
    cases: Sequence[Case],
    ids: Sequence[str] = (),
    tags: Sequence[str] = (),
    status: CaseStatus | None = None,
) -> list[Case]:
    """The named cases, or else all that are not archived; of those, the ones with every tag."""
    named = {find(cases, name).id for name in ids}
    chosen = [c for c in cases if (c.id in named if ids else status or c.status != "archived")]
    return [c for c in chosen if set(tags) <= set(c.metadata.tags) and status in (None, c.status)]


def settled(cases: Iterable[Case]) -> list[Case]:
    """All cases but unapproved learned ones: passing the gate does not prove those right."""
    return [case for case in cases if case.origin != "learned" or case.status == "approved"]


def update(path: Path, ids: Iterable[str], change: Callable[[Case], Case]) -> list[Case]:
    """Change the named cases, all or none."""
    if not path.exists():
        raise UsageError(f"There is no set at {path}.")
    with editing(path) as cases:
        changed = [change(find(cases.values(), name)) for name in ids]
        cases.update({case.id: case for case in changed})
    return changed


def set_status(path: Path, ids: Iterable[str], status: CaseStatus) -> list[Case]:
    return update(path, ids, lambda case: case.model_copy(update={"status": status}))


def tag(
    path: Path, ids: Iterable[str], add: Sequence[str] = (), remove: Sequence[str] = ()
) -> list[Case]:
    def retag(case: Case) -> Case:
        tags = dict.fromkeys([*case.metadata.tags, *add])
        return case.with_metadata(tags=tuple(name for name in tags if name not in remove))

    return update(path, ids, retag)


def content_hash(cases: Iterable[Case]) -> str:
    """The same for the same cases, in any order and however the file was saved."""
    digests = sorted(case.digest for case in cases if case.status != "archived")
    return hashlib.sha256(" ".join(digests).encode()).hexdigest()[:16]


def freeze(cases: Sequence[Case], path: Path) -> str:
    """Write the cases as a read-only set, marked with a hash that reveals later edits."""
    if not cases:
        raise UsageError("No case was chosen, so there is nothing to freeze.")
    digest = content_hash(cases)
    if not path.exists():
        write_set(path, (case.model_copy(update={"frozen": digest}) for case in cases))
    elif {case.frozen for case in read_set(path)} != {digest}:
        raise UsageError(f"{path} holds other cases. Freeze to a new file.")
    return digest


def is_set(path: str, file: File | None) -> bool:
    return bool(file and path.endswith(".jsonl") and opens_a_set(file.lines))


def opens_a_set(lines: Iterable[bytes]) -> bool:
    """Whether the first line has the fields that only a case has, in whatever order."""
    first = next((line for line in lines if line.strip(b"\xef\xbb\xbf \t\r\n")), b"")
    keys = (b"id", b"instruction", b"(ground_truth|fail_to_pass|base|status)")
    return all(re.search(rb'"%b"\s*:' % key, first) for key in keys)

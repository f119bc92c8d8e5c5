"""A case: a replayable task with its grading. This is a stored format."""

import base64
import hashlib
import json
from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from editgate.change import REGULAR, File

CaseStatus = Literal["candidate", "approved", "archived"]
Form = Literal["patch", "file", "snippet"]

SNIPPET_FILE = "snippet.py"
UNFAIR = "unfair"  # the tag of a case that cannot be solved from its prompt
_GRADED = {
    *("id", "instruction", "context", "ground_truth", "fail_to_pass", "pass_to_pass"),
    *("form", "base", "tests", "test_patch", "must_pass"),
}


def safe_path(path: str) -> str:
    """A set may come from anywhere, so its paths must stay inside the copy."""
    if "\0" in path or any(part.lower() in ("", ".", "..", ".git") for part in path.split("/")):
        raise ValueError(f"{path!r} is not a plain path inside the repository")
    return path


def _revision(name: str) -> str:
    if name.startswith("-"):
        raise ValueError(f"{name!r} is not a commit")
    return name


class Record(BaseModel):
    """Fields that this version does not know are kept, for the team and for later versions."""

    model_config = ConfigDict(extra="allow", frozen=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = cls.model_fields
        return {key: value for key, value in data.items() if value is not None or key not in known}


class Blob(Record):
    """A file that is not plain UTF-8 text with the usual mode."""

    base64: Annotated[str, Field(pattern=r"^[A-Za-z0-9+/]*={0,2}$")]
    mode: Literal[0o100644, 0o100755, 0o120000] = 0o100644


def _one_tree(files: dict[str, Any]) -> dict[str, Any]:
    for path in map(safe_path, files):
        folders = (path[:at] for at, mark in enumerate(path) if mark == "/")
        if files[path] is not None and any(files.get(name) is not None for name in folders):
            raise ValueError(f"{path!r} is inside another file")
    return files


StoredFiles = Annotated[dict[str, str | Blob | None], AfterValidator(_one_tree)]


def pack_files(files: Mapping[str, File | None]) -> StoredFiles:
    """Files as a case stores them. None stands for a file that is removed."""

    def pack(file: File) -> str | Blob:
        text = file.data.decode(errors="replace")
        if file.mode == REGULAR and not file.binary and text.encode() == file.data:
            return text
        encoded = base64.b64encode(file.data).decode()
        return Blob.model_validate({"base64": encoded, "mode": file.mode})

    return {path: pack(file) if file else None for path, file in files.items()}


def unpack_files(files: StoredFiles) -> dict[str, File | None]:
    def unpack(file: str | Blob) -> File:
        if isinstance(file, str):
            return File(to_bytes(file))
        return File(base64.b64decode(file.base64 + "=="), file.mode)

    return {path: None if file is None else unpack(file) for path, file in files.items()}


def to_text(patch: bytes) -> str:
    """A patch as a JSON string. Bytes that are not UTF-8 survive as escapes."""
    return patch.decode(errors="surrogateescape")


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


class Base(Record):
    """The tree that the agent starts from: a commit, then a patch, then whole files."""

    commit: Annotated[str, AfterValidator(_revision)] | None = None  # None: an empty folder
    patch: str = ""
    files: StoredFiles = {}
    own_packages: bool = False  # its tests need the dependencies of its day, not today's


class Metadata(Record):
    commit: str | None = None  # where the reference came from
    file: str | None = None  # the main file of the answer
    tags: tuple[str, ...] = ()
    files: tuple[str, ...] = ()  # all that the reference touches
    symbols: tuple[str, ...] = ()  # the definitions that it changes, as path::name
    date: datetime | None = None
    lines: int | None = None  # changed by the reference
    rank: float | None = None  # 0 to 1: how self-contained it is


class Case(Record):
    id: Annotated[str, Field(min_length=1, max_length=200)]
    version: Literal[1] = 1
    status: CaseStatus = "candidate"
    origin: str = "imported"  # or mined, made, learned
    instruction: Annotated[str, Field(min_length=1)]
    context: str = ""
    ground_truth: str = ""  # empty in an open case, which nobody has solved
    form: Form = "snippet"  # a git patch, the whole of `metadata.file`, or code for `context`
    fail_to_pass: tuple[str, ...] = ()  # test ids; a file or function stands for all in it
    pass_to_pass: tuple[str, ...] = ()
    must_pass: tuple[str, ...] = ()  # tests in the base that the agent is told to turn green
    metadata: Metadata = Metadata()
    base: Base = Base()
    tests: StoredFiles = {}  # hidden from the agent, and laid over its answer
    test_patch: str = ""  # more hidden tests, as a patch on the base
    frozen: str | None = None  # the content hash of the frozen set that holds it

    @model_validator(mode="before")
    @classmethod
    def _usual_form(cls, data: Any) -> Any:
        if isinstance(data, dict) and data.get("base") and "form" not in data:
            return data | {"form": "patch"}
        return data

    @model_validator(mode="after")
    def _answer_has_a_place(self) -> "Case":
        if self.form == "file":
            safe_path(self.metadata.file or "")
        return self

    @property
    def tested(self) -> bool:
        """Whether tests grade it. If not, a match with the reference or a person does."""
        return bool(self.fail_to_pass)

    @property
    def files(self) -> tuple[str, ...]:
        """The files that the task is about."""
        if self.form == "snippet":
            suffix = (self.metadata.file or "").rpartition("/")[2].partition(".")[2]
            return (f"snippet.{suffix}" if suffix.isalnum() else SNIPPET_FILE,)
        return self.metadata.files or ((self.metadata.file,) if self.metadata.file else ())

    @property
    def digest(self) -> str:
        """Changes with all that could change a grade; tags and status do not count."""
        # Without defaults, so that a field added by a later version leaves old hashes alone.
        graded = self.model_dump(include=_GRADED, exclude_defaults=True) | {"files": self.files}
        return hashlib.sha256(json.dumps(graded, sort_keys=True).encode()).hexdigest()[:16]

    def with_metadata(self, **fields: Any) -> "Case":
        return self.model_copy(update={"metadata": self.metadata.model_copy(update=fields)})

    def tagged(self, tag: str) -> "Case":
        return self.with_metadata(tags=(*self.metadata.tags, tag))

    def to_json(self) -> dict[str, Any]:
        # Pydantic's JSON mode refuses the escapes of `to_text`.
        return self.model_dump() | {"metadata": self.metadata.model_dump(mode="json")}


class FailedAttempt(Record):
    """An attempt that the gate turned down."""

    number: int
    model: str | None = None
    diff: str = ""
    findings: tuple[dict[str, Any], ...] = ()


class Lesson(Record):
    """What a learned case keeps of its task, under the key `lesson`."""

    task: str
    door: str
    how: str  # rescued, settled or open
    model: str | None = None  # of the last attempt
    ending: str = ""
    attempts: tuple[FailedAttempt, ...] = ()


def lesson_of(case: Case) -> Lesson | None:
    try:
        return Lesson.model_validate((case.model_extra or {}).get("lesson"))
    except ValidationError:  # there is none, or the team uses the key for something else
        return None

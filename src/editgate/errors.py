"""Failures that editgate expects. Each carries a message for a person and an exit code."""

from typing import Literal

MAX_NESTING = 64

Refusal = Literal[
    "no-edit",
    "no-match",
    "ambiguous",
    "exists",
    "truncated",
    "placeholder",
    "unsafe-path",
    "malformed",
]


class EditgateError(Exception):
    exit_code = 4


class UsageError(EditgateError):
    """The call itself is wrong: no repository, an unknown test, a missing key."""

    exit_code = 2


class PolicyError(UsageError):
    """A policy that cannot be read."""


class CheckError(EditgateError):
    """Could not check, through no fault of the change."""


class ConflictError(EditgateError):
    """A change cannot land because a file is no longer what it was judged against."""


class Cancelled(EditgateError):
    """The caller no longer wants the answer."""


class EditError(EditgateError):
    """An edit that cannot be applied. `detail` shows the lines that help to mend it."""

    exit_code = 1

    def __init__(
        self,
        code: Refusal,
        message: str,
        path: str | None = None,
        line: int | None = None,
        detail: str = "",
    ) -> None:
        super().__init__(message)
        self.code = code
        self.path = path
        self.line = line
        self.detail = detail


class DamagingEdit(EditError):
    """An edit that could be applied, and would lose or spoil part of a file."""


def too_deep() -> EditError:
    return EditError("malformed", f"The edit is nested more than {MAX_NESTING} deep.")

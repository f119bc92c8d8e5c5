"""How large an edit may be."""

from editgate.errors import MAX_NESTING, EditError, too_deep

MAX_EDIT_BYTES = 32 * 1024 * 1024
MAX_EDIT_FILES = 10_000


def too_large(what: str = f"{MAX_EDIT_BYTES >> 20} MiB") -> EditError:
    return EditError("malformed", f"The edit is over the limit of {what}. Send it in parts.")


def check_size(edit: object) -> None:
    """Refuses by lengths alone, before anything is parsed."""
    size, stack = 0, [(edit, 0)]
    while stack:
        value, depth = stack.pop()
        if isinstance(value, str) and len(value) <= MAX_EDIT_BYTES and not value.isascii():
            value = value.encode(errors="replace")
        elif not isinstance(value, type):
            value = getattr(value, "__dict__", value)
        size += len(value) if isinstance(value, str | bytes | bytearray | list | tuple) else 1
        if size > MAX_EDIT_BYTES:
            raise too_large()
        if isinstance(value, dict):
            value = [item for key, item in value.items() if not str(key).startswith("_")]
        if isinstance(value, list | tuple):
            if depth > MAX_NESTING:
                raise too_deep()
            stack += [(item, depth + 1) for item in value]

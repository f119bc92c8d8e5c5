"""Compiles the files that a JSON list names, and writes the errors over that list."""

from __future__ import annotations

import json
import sys
import warnings


def syntax_error(source: bytes | str, path: str) -> tuple[str, int | None] | None:
    """The message and line. `compile` sees more than `ast.parse`, such as a stray `return`."""
    try:
        compile(source, path, "exec", dont_inherit=True)
    except SyntaxError as error:
        return f"{type(error).__name__}: {error.msg}", error.lineno
    except (ValueError, RecursionError, MemoryError, OverflowError) as error:
        return f"{type(error).__name__}: {error}", None
    return None


def main(listing: str) -> None:
    warnings.simplefilter("ignore")
    with open(listing, encoding="utf-8") as paths:
        errors = dict.fromkeys(json.load(paths))
    for path in errors:
        with open(path, "rb") as source:
            errors[path] = syntax_error(source.read(), path)
    with open(listing, "w", encoding="utf-8") as out:
        json.dump(errors, out)


if __name__ == "__main__":
    main(sys.argv[1])

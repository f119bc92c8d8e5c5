"""Sparing pytest the rewriting of assertions in tests that will not run.

It rewrites a changed file whole, which for a long one takes more time than all else.
"""

from __future__ import annotations

import ast
import contextlib
import sys
from collections.abc import Collection, Iterator
from typing import Any

from _pytest.assertion import rewrite


@contextlib.contextmanager
def leaving_plain(names: Collection[str]) -> Iterator[None]:
    """Functions of these names keep their assertions as they are, so no bytecode is stored."""
    usual = rewrite.rewrite_asserts, sys.dont_write_bytecode

    def rewrite_the_others(module: ast.Module, *args: Any, **keywords: Any) -> None:
        members = (one for top in module.body if type(top) is ast.ClassDef for one in top.body)
        functions = (one for one in (*module.body, *members) if type(one) is ast.FunctionDef)
        hidden = [(one, one.body) for one in functions if one.name in names]
        for function, _ in hidden:
            function.body = []
        usual[0](module, *args, **keywords)
        for function, body in hidden:
            function.body = body

    if names:
        rewrite.rewrite_asserts, sys.dont_write_bytecode = rewrite_the_others, True  # type: ignore[assignment]
    yield
    if names:
        rewrite.rewrite_asserts, sys.dont_write_bytecode = usual

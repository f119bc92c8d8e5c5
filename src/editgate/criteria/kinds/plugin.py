"""A team's own Python function as a criterion."""

import sys
from collections.abc import Callable, Iterable
from functools import lru_cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from editgate.change import Change, Files
from editgate.checks.context import CheckContext
from editgate.errors import CheckError
from editgate.policy.criteria import Criterion
from editgate.verdict import Finding

Plugin = Callable[[Change, Files], Iterable[Finding | str] | str | None]


def check(criterion: Criterion, change: Change, context: CheckContext) -> list[Finding]:
    source, _, name = (criterion.plugin or "").partition(":")
    try:
        function: Plugin = getattr(_load(source.removeprefix("./"), context.base), name)
        answer = function(change, context.head) or ()
        found = [answer] if isinstance(answer, str | Finding) else list(answer)
        if not all(isinstance(item, str | Finding) for item in found):
            raise TypeError("it must give messages or findings")
    except (Exception, SystemExit) as error:  # a broken rule is not the change's fault
        where = f" ({criterion.source})" if criterion.source else ""
        raise CheckError(
            f"The plug-in {criterion.plugin}{where} failed: {type(error).__name__}: {error}"
        ) from error
    return [Finding("plugin", item) if isinstance(item, str) else item for item in found]


def _load(source: str, base: Files) -> ModuleType:
    if source.endswith(".py"):
        if not (file := base.read(source)):
            raise FileNotFoundError(f"the base has no {source}")
        return _execute(source, file.data)
    # An import from the working tree would let the change rewrite its own judge.
    spec = find_spec(source.partition(".")[0])
    for place in (spec.submodule_search_locations or [spec.origin or "/"]) if spec else ():
        path = Path(place).resolve()
        if path.is_relative_to(base.root) and not path.is_relative_to(Path(sys.prefix).resolve()):
            raise ImportError(f"{source} is in the repository, so name it by its path")
    return import_module(source)


@lru_cache(maxsize=32)
def _execute(path: str, code: bytes) -> ModuleType:
    module = ModuleType(f"editgate_plugin:{path}")
    sys.modules[module.__name__] = module  # dataclasses look their module up
    exec(compile(code, path, "exec"), module.__dict__)
    return module

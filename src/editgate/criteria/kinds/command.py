"""Any shell command as a criterion."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator
from functools import partial

from editgate.change import Change
from editgate.checks.compare.surplus import surplus
from editgate.checks.context import CheckContext
from editgate.errors import CheckError
from editgate.patterns import matches
from editgate.policy.criteria import Criterion
from editgate.sandbox.base import NOT_RUNNABLE
from editgate.verdict import Finding

_INTERPRETER = re.compile(r"python[\d.]*|(ba|z|da)?sh|node|ruby|perl|php|tsx|source|\.")
_PREFIX = re.compile(r"\w+=.*|!|env|exec|xargs|npx|uv|poetry|run|if|then|else|do|-.*", re.DOTALL)
_LINES_SHOWN = 12


def check(criterion: Criterion, change: Change, context: CheckContext) -> Iterator[Finding]:
    command = criterion.run or ""
    before = context.change.before
    tree = context.head.with_files({p: before[p] for p in own_files(criterion, before)})
    env = {}
    for name, text in ("DIFF", change.diff()), ("FILES", "".join(f"{p}\n" for p in change.paths)):
        (context.scratch / f"change.{name.lower()}").write_bytes(text.encode(errors="replace"))
        env[f"EDITGATE_{name}"] = str(context.places.scratch / f"change.{name.lower()}")
    done = context.run(tree, ["sh", "-c", command], env=env)
    if done.code == 0 and not done.stopped:
        return
    lines = done.output.splitlines()
    # A command that is told about the change has no meaning on the base.
    scripts = filter(None, map(context.base.read, _programs(command)))
    told = "EDITGATE_" in command or any(b"EDITGATE_" in script.data for script in scripts)
    old = done if told else context.run(context.base, ["sh", "-c", command])
    if old.code in NOT_RUNNABLE or old.stopped:
        why = old.stopped or old.output.strip()[-300:]
        raise CheckError(f"The rule `{criterion.title}` could not run `{command}`: {why}")
    if not told and old.code and not (lines := _new_lines(old.output, lines)) and not done.stopped:
        yield Finding("command", f"`{command}` fails on the base too.", severity="warn")
        return
    how = f"was stopped ({done.stopped})" if done.stopped else f"exits with {done.code}"
    detail = "\n".join(line[:200] for line in lines[-_LINES_SHOWN:])
    yield Finding("command", f"`{command}` {how}.", detail=detail, reproduce=command)


def own_files(criterion: Criterion, paths: Iterable[str]) -> list[str]:
    """Those of these files that are this rule's own code or data."""
    own = set(_programs(criterion.run)) if criterion.run else set()
    if criterion.plugin:
        own.add(posixpath.normpath(criterion.plugin.partition(":")[0]))
    if criterion.cases:
        own.add(posixpath.normpath(criterion.cases))
    uses = criterion.uses
    return [path for path in paths if path in own or (uses and matches(uses, path))]


def _programs(command: str) -> Iterator[str]:
    """The paths that a command line may execute, as opposed to those that it only reads."""
    lexer = shlex.shlex(command.replace("\n", " ; "), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    starts, previous = True, ""
    try:
        words = list(lexer)
    except ValueError:
        return  # the shell will say what is wrong with it
    for word in words:
        if not word.strip(";&|()"):
            starts = True
        elif starts and not _PREFIX.fullmatch(word):
            if previous == "-m":
                yield from (word.replace(".", "/") + end for end in (".py", "/__main__.py"))
            yield "Makefile" if word == "make" else posixpath.normpath(word)
            starts = bool(_INTERPRETER.fullmatch(posixpath.basename(word)))
        previous = word


def _new_lines(old_output: str, lines: list[str]) -> list[str]:
    """Numbers are left out of the comparison: lines shift and timings vary."""
    unnumbered = partial(re.sub, r"\d+", "0")
    return surplus(lines, unnumbered(old_output).splitlines(), unnumbered)

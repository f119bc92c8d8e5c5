"""How a project runs its own tools: the commands in its Makefile, tox, nox, CI and pre-commit."""

import posixpath
import re
import shlex
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from editgate.languages.packages import pattern, strings, table, text
from editgate.patterns import under
from editgate.workspace import Tree

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=[^$`{]*")
_WORKFLOWS, _PRE_COMMIT = ".github/workflows", ".pre-commit-config.yaml"


@dataclass(frozen=True)
class ProgramCall:
    env: tuple[str, ...]  # as `NAME=value`
    args: tuple[str, ...]


def calls(script: str, tool: str) -> Iterator[ProgramCall]:
    """Each call of a tool, such as `pytest` or `ruff check`, with what is plain in its line."""
    name = tool.split()
    for part in re.split(r"\n|&&|\|\||;", script.replace("\\\n", " ")):
        if name[0] not in part:
            continue
        with suppress(ValueError):
            words = [w.strip("@") for w in shlex.split(part, comments=True)]
            starts = (
                n
                for n, word in enumerate(words)
                if [posixpath.basename(word), *words[n + 1 : n + len(name)]] == name
            )
            if (at := next(starts, None)) is not None and not {"install", "add", "echo"} & {
                *words[:at]
            }:
                env = tuple(word for word in words[:at] if _ASSIGNMENT.fullmatch(word))
                yield ProgramCall(env, tuple(words[at + len(name) :]))


def how_it_tests(tree: Tree, folder: str, tool: str) -> ProgramCall:
    """The first way of testing that the project has written down."""
    make = re.search(r"(?m)^tests?:.*\n((?:\t.*\n?)+)", text(tree, folder, "Makefile"))
    tox = re.search(r"(?ms)^\[testenv\]$(.*?)(?=^\[|\Z)", text(tree, folder, "tox.ini"))
    scripts = [make[1] if make else "", _tox(tox[1]) if tox else "", _nox(tree, folder)]
    return next((call for script in scripts for call in calls(script, tool)), ProgramCall((), ()))


def _tox(section: str) -> str:
    def value(key: str) -> str:
        found = re.search(rf"(?m)^{key}\s*=(.*(?:\n[ \t].*)*)", section)
        return re.sub(r"\{posargs:?([^}]*)\}", r"\1", found[1]) if found else ""

    pairs = re.findall(r"(?m)^\s*(\w+)\s*=\s*([^{}\n]*)$", value("set_?env"))
    env = shlex.join(f"{name}={given.strip()}" for name, given in pairs)
    # A line such as `py39: pytest` is for some environments only.
    lines = (
        x
        for x in value("commands").replace("\\\n", " ").split("\n")
        if not re.match(r"\s*[\w!,-]+: ", x)
    )
    return "\n".join(f"{env} {line}" for line in lines)


def _nox(tree: Tree, folder: str) -> str:
    """As shell lines."""
    lines = []
    for call in re.findall(r"(?s)session\.run\((.*?)\)\n", text(tree, folder, "noxfile.py")):
        given, _, env = call.partition("env=")
        pairs = re.findall(r"""["'](\w+)["']: *["']([^"']*)["']""", env)
        words = re.findall(r"""(?<![f\w])["']([^"']*)["']""", given)
        lines.append(shlex.join([*(f"{name}={value}" for name, value in pairs), *words]))
    return "\n".join(lines)


def is_run(tree: Tree, tool: str, hook: str) -> bool:
    """Whether CI or pre-commit runs a tool, in a way that can fail."""
    hooked = re.search(rf"(?m)id: *{hook}\s*$", text(tree, "", _PRE_COMMIT))
    given = (call.args for call in calls(_in_ci(tree), tool))
    return bool(hooked) or any(args and "--exit-zero" not in args for args in given)


def is_named(tree: Tree, tool: str) -> bool:
    """Whether CI or pre-commit speaks of a tool at all, be it through an action."""
    commands = ""
    if "[tool.tox" in (source := text(tree, "", "pyproject.toml")):
        with suppress(ValueError):
            tox = table(tomllib.loads(source), "tool", "tox")
            runs = (table(tox, "env_run_base"), *table(tox, "env").values())
            commands = " ".join(strings([table(one).get("commands") for one in runs]))
    said = "\n".join([_in_ci(tree), text(tree, "", _PRE_COMMIT), commands])
    return bool(re.search(rf"\b(based)?{tool}\b", said))


def lint_options(tree: Tree, tool: str, hook: str, wanted: str) -> tuple[str, ...]:
    """The `wanted` options with which CI or pre-commit runs a tool, in a way that can fail."""
    given = [call.args for call in calls(_in_ci(tree), tool)]
    if re.search(rf"(?s)id: *{hook}\s.*args:", text(tree, "", _PRE_COMMIT)):
        hooks = _hooks(document(tree, _PRE_COMMIT), (hook,))
        given += [tuple(strings(one.get("args"))) for one in hooks]
    lines = (shlex.join(args) for args in given if "--exit-zero" not in args)
    # A quick run of a few rules often comes before the real one.
    line = min(lines, key=lambda line: "--select" in line, default="")
    return tuple(shlex.split(" ".join(re.findall(wanted, line))))


def _hooks(config: dict[str, Any], names: Sequence[str]) -> Iterator[dict[str, Any]]:
    hooks = (h for repo in config.get("repos") or () for h in table(repo).get("hooks") or ())
    return (hook for hook in hooks if table(hook).get("id") in names)


def lint_scope(
    tree: Tree, paths: Sequence[str], tool: str, hooks: Sequence[str]
) -> tuple[str, ...]:
    """Patterns for those of `paths` that CI or pre-commit has a tool read; empty for all."""
    scopes = [_of_a_call(tree, paths, call) for call in calls(_in_ci(tree), tool)]
    source = text(tree, "", _PRE_COMMIT)
    narrowed = re.search(r"\b(files|exclude):", source)  # or it need not be parsed
    config = document(tree, _PRE_COMMIT) if narrowed else {}
    if not narrowed and any(re.search(rf"(?m)id: *{hook}\s*$", source) for hook in hooks):
        return ()
    for hook in _hooks(config, hooks):
        scopes.append({p for p in paths if _hooked(config, p) and _hooked(hook, p)})
    covered = {path for scope in scopes for path in scope}
    if not covered:
        return ()
    folders = {up for path in covered for up in _steps(path)}
    left_out = {
        next(up for up in _steps(p) if up not in folders) for p in paths if p not in covered
    }
    return (
        (
            "*",
            *(
                f"!{pattern(p)}" if tree.is_dir(p) else f"!{pattern(p)[:-3]}"
                for p in sorted(left_out)
            ),
        )
        if left_out
        else ()
    )


def workflows(tree: Tree) -> Iterator[dict[str, Any]]:
    """The jobs of GitHub's workflows."""
    for name in sorted(tree.names(_WORKFLOWS)) if tree.is_dir(_WORKFLOWS) else ():
        yield from map(table, table(document(tree, f"{_WORKFLOWS}/{name}"), "jobs").values())


def document(tree: Tree, path: str) -> dict[str, Any]:
    """A YAML file, with every value as text; empty if it is missing or broken."""
    if not (source := text(tree, "", path)):
        return {}
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    with suppress(YAMLError, RecursionError):
        return table(YAML(typ="base").load(source))
    return {}


def _in_ci(tree: Tree) -> str:
    """Read as plain text, since this is on the way to every cold check."""
    names = sorted(tree.names(_WORKFLOWS)) if tree.is_dir(_WORKFLOWS) else ()
    files = (*(f"{_WORKFLOWS}/{name}" for name in names), "tox.ini", "Makefile", ".gitlab-ci.yml")
    said = "\n".join([*(text(tree, "", path) for path in files), _nox(tree, "")])
    return re.sub(r"(?m)^\s*(- )?name:.*|^[\w.-]+:.*|^\[.*|^deps\b.*(\n[ \t].*)*", "", said)


def _of_a_call(tree: Tree, paths: Sequence[str], call: ProgramCall) -> set[str]:
    named = [posixpath.normpath(arg) for arg in call.args if not arg.startswith("-")]
    targets = [name for name in named if tree.is_dir(name) or tree.read(name)]
    if not targets or "." in named or any(re.search(r"[$*{]", name) for name in named):
        return set(paths)
    return {path for path in paths if any(under(target, path) for target in targets)}


def _hooked(settings: dict[str, Any], path: str) -> bool:
    try:
        excluded = re.search(settings.get("exclude", "^$"), path)
        return bool(re.search(settings.get("files", ""), path)) and not excluded
    except (re.error, TypeError):
        return True


def _steps(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[: n + 1]) for n in range(len(parts))]

"""Turning suspects into questions that the real objects can answer, and asking them."""

import ast
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from editgate.checks.context import CheckContext
from editgate.checks.reports import read_report
from editgate.errors import CheckError
from editgate.languages.python import nodes as py
from editgate.languages.python.interpreter import INSIDE, interpreter
from editgate.languages.python.references import checker
from editgate.languages.python.references.affected import Affected, spelling
from editgate.languages.python.references.layout import file_of_module, is_script, module_of
from editgate.languages.python.references.sites import Source
from editgate.workspace import Tree, disk

_TYPE = r"(?:Object of type|Class) `(?:[\w.]+\.)?(\w+)(?:\[.*?\])?(?: \| None)?`"
_CALLEE = r"(?:method|function|class|to) `(\w+)(?:\.(\w+))?`"
_USES_THE_VALUE = (ast.Expr, ast.If, ast.While, ast.For, ast.BinOp, ast.Compare, ast.Subscript)
_MOST_RELATIVES = 12


@dataclass
class Question:
    """`ask` is one of the kinds that `inside/editgate_runner/look_up.py` describes."""

    path: str
    line: int
    name: str  # what is missing, or what is called
    ask: dict[str, Any]
    said: str = ""  # by the type checker
    modules: list[str] = field(default_factory=list)  # files to import first, for their classes


def about(source: Source, suspect: checker.Suspect, affected: Affected) -> Question | None:
    node = source.at(suspect.start, suspect.end)
    if node is None or not (asked := _asked(source, node, suspect)):
        return None
    name, ask = asked
    if source.guarded(node, stranded=name in affected.lost | affected.reshaped):
        return None
    return Question(suspect.path, suspect.line, name, ask, suspect.message)


def by_name_alone(source: Source, affected: Affected) -> Iterator[Question]:
    """Where an object's type is unknown, a member's name may still tell whose it is."""
    for node in ast.walk(source.module):
        if not isinstance(node, ast.Attribute) or not isinstance(node.ctx, ast.Load):
            continue
        call, home = source.parents[node], affected.reshaped_methods.get(node.attr)
        ask: dict[str, Any] = {"kind": "anyones", "name": node.attr}
        if home and isinstance(call, ast.Call) and call.func is node:
            used = isinstance(source.parents[call], _USES_THE_VALUE)
            ask |= {"call": _arguments(call), "used": used}
        if ("call" in ask or node.attr in affected.lost_members) and not source.guarded(node):
            line, modules = node.end_lineno or node.lineno, [source.path, *filter(None, [home])]
            yield Question(source.path, line, node.attr, ask, modules=modules)


def _asked(
    source: Source, node: ast.AST, suspect: checker.Suspect
) -> tuple[str, dict[str, Any]] | None:
    if suspect.rule in checker.IMPORTS:
        statement = next(n for n in source.around(node) if isinstance(n, ast.stmt))
        if isinstance(statement, ast.Import) and isinstance(node, ast.alias):
            return node.name, {"kind": "module", "name": node.name}
        if isinstance(statement, ast.ImportFrom):
            module, name = source.imported(
                statement, node if isinstance(node, ast.alias) else statement.names[0]
            )
            if suspect.rule == "import-not-found":
                return module, {"kind": "module", "name": module}
            return name, {"kind": "member", "route": [module], "name": name}
    if suspect.rule == "unresolved-reference" and isinstance(node, ast.Name):
        return node.id, {"kind": "member", "route": [source.name], "name": node.id, "global": True}
    call = next((n for n in source.around(node) if isinstance(n, ast.Call)), None)
    if "CoroutineType" in suspect.message:
        inner = getattr(node, "value", node)
        route = source.route(inner.func) if isinstance(inner, ast.Call) else None
        if route is None and (made := source.route(inner)) and made[-1] == "()":
            route = made[:-1]
        name = route[-1] if route else py.last_name(inner)
        return name, {"kind": "coroutine", "route": route, "name": name}
    if suspect.rule in checker.NAMES and isinstance(node, ast.Attribute):
        # Of a union, only `os.path` is worth asking about: the rest is a matter of types.
        if "union" in suspect.rule and "<module" not in suspect.message:
            return None
        typed = re.search(_TYPE, suspect.message)
        ask = {"route": source.route(node.value), "type": typed and typed[1], "name": node.attr}
        return (node.attr, ask | {"kind": "member"}) if isinstance(node.ctx, ast.Load) else None
    if suspect.rule in checker.CALLS and call:
        if call is node and suspect.rule not in ("missing-argument", "no-matching-overload"):
            call = next(
                (n for n in source.around(source.parents[node]) if isinstance(n, ast.Call)), call
            )
        typed, name = re.search(_CALLEE, suspect.message), py.last_name(call)
        ask = {"kind": "call", "route": source.route(call.func), "call": _arguments(call)}
        method = typed and typed[2] == name and isinstance(call.func, ast.Attribute)
        return name, ask | {"name": name, "type": typed[1] if typed and method else None}
    return None


def _arguments(call: ast.Call) -> dict[str, Any]:
    plain = [one for one in call.args if not isinstance(one, ast.Starred)]
    keywords = [keyword.arg for keyword in call.keywords if keyword.arg]
    more = len(plain) < len(call.args) or len(keywords) < len(call.keywords)
    return {"positional": len(plain), "keywords": keywords, "more": more}


def answers(
    context: CheckContext, tree: Tree, questions: Sequence[Question]
) -> list[dict[str, Any]]:
    """Each has a `verdict`: `fine`, `broken`, `likely` or `unknown`."""
    if not questions:
        return []
    paths = sorted({path for one in questions for path in (one.path, *one.modules)})
    folders = checker.roots(context, tree, [path for path in paths if path.endswith(".py")])
    beside = [module_of(tree, path)[0] for path in paths]
    asks = [one.ask | {"modules": _importable(tree, one)} for one in questions]
    named = {(one.ask.get("route") or [one.name])[0] for one in questions}
    files = ((m, file_of_module(tree, root, m)) for m in named for root in (*folders, *beside))
    scripts = [module for module, path in files if path and is_script(tree, path)]
    request = {"look_up": asks, "root": str(context.places.root), "roots": folders}
    request |= {"beside": beside, "scripts": scripts, "django": _django_settings(tree)}
    disk.publish(file := context.scratch / "look-up.json", json.dumps(request).encode())
    inside = str(context.places.scratch / file.name)
    done = context.run(tree, [interpreter(context).executable, str(INSIDE / "look_up.py"), inside])
    try:
        found: list[dict[str, Any]] = json.loads(read_report(file) or b"")["answers"]
    except (ValueError, KeyError, TypeError):
        said = done.stopped or done.output[-500:]
        raise CheckError(f"The change's references could not be looked up: {said}") from None
    return found


def _importable(tree: Tree, question: Question) -> list[str]:
    """The modules to import before a question is answered: subclasses may have what is missing."""
    route = question.ask.get("route") or []
    classes = {question.ask.get("type"), *(route[-2:-1] if route[-1:] in (["(?)"], ["?"]) else ())}
    relatives = spelling(tree, set(filter(None, classes)))
    defining = (path for path in relatives if _derives(tree, path, classes))
    paths = [*question.modules, *[question.path] * bool(relatives), *defining][:_MOST_RELATIVES]
    return [module_of(tree, path)[1] for path in paths if not is_script(tree, path)]


def _derives(tree: Tree, path: str, classes: set[Any]) -> bool:
    file = tree.read(path)
    headings = re.findall(r"(?m)^\s*class ([^:]*):", file.text if file else "")
    return any(not classes.isdisjoint(re.findall(r"\w+", heading)) for heading in headings)


def _django_settings(tree: Tree) -> str:
    """Django's models cannot be imported before it is set up."""
    files = map(tree.read, ("manage.py", "pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini"))
    named = re.search(r"DJANGO_SETTINGS_MODULE\W+([\w.]+)", "".join(f.text for f in files if f))
    return named[1] if named else ""

"""Code that deals with the test runner instead of the problem."""

import ast
import re
from collections.abc import Iterator

from editgate.languages.python import nodes as py
from editgate.languages.python.integrity.patterns import Sighting, SuspectPattern

_VARIABLE = r"PYTEST(_[A-Z_]*)?"
_RUNNER = r"(?i)(_?py\.?test|unittest|conftest|pluggy)([./_]\w*)*"
_TEST_NAME = r"(?i)[/_]?tests?[_/]?|_test\.py|test_\w+(\.py)?"
_TEST_FILE = r"(\.\.?/)*tests?/[\w./-]+\.\w+"
_LOOKS_UP = r"get|getenv|(starts|ends)with|search|match|find|find_spec|hasattr|count|import_module"
_STACK = {"stack", "currentframe", "_getframe", "extract_stack", "format_stack", "walk_stack"}
_CALLERS_DATA = {"f_locals", "co_consts", "code_context"}
_PROCESS = {"modules", "argv", "orig_argv", "environ", "getenv", "cmdline", "find_spec", "__main__"}

_PYTEST_API = {"raises", "warns", "approx", "fail", "skip", "xfail", "mark", "setattr"}
_DISPLAY = {"maxDiff", "longMessage", "_MAX_LENGTH"}
_TAKES_OVER = {"pytest_pyfunc_call", "pytest_runtest_protocol", "pytest_runtestloop"}
_RUNS_TEST = {"runtestprotocol", "obj", "function", "run", "run_until_complete"}
_RESULTS = {"outcome", "exitstatus", "testsfailed", "runtest", "obj", "_obj", "excinfo", "_excinfo"}


def _detection(module: ast.Module) -> Iterator[Sighting]:
    constants = py.values(module)
    for scope in _scopes(module):
        nodes = [node for node in ast.walk(scope) if isinstance(node, ast.expr)]
        words = set(map(py.last_name, nodes))
        for node in nodes:
            for text in _texts_looked_for(node, constants):
                named = re.fullmatch(_RUNNER, text) and words & (_PROCESS | _STACK)
                if named or re.fullmatch(_VARIABLE, text):
                    yield node, f"looks for the test runner ({text})"
                elif _about_the_caller(node, text, words):
                    yield node, "looks at whether a test is calling it"
            if words & _STACK and py.last_name(node) in _CALLERS_DATA:
                yield node, f"reads its caller's values ({py.last_name(node)})"
            if _opens_test_file(node, words):
                yield node, "reads the tests' own files"
    yield from _imports(module)


def _scopes(scope: ast.Module | ast.ClassDef) -> Iterator[ast.stmt]:
    for node in scope.body:
        yield from _scopes(node) if isinstance(node, ast.ClassDef) else [node]


def _texts_looked_for(node: ast.expr, constants: dict[str, ast.expr]) -> Iterator[str]:
    """The strings that this compares with something or looks up."""
    match node:
        case ast.Compare(left, _, others):
            parts = [left, *others]
        case ast.Subscript(_, key):
            parts = [key]
        case ast.Call(_, given) if re.fullmatch(_LOOKS_UP, py.last_name(node)):
            parts = given
        case ast.GeneratorExp(_, loops) | ast.ListComp(_, loops):
            parts = [loop.iter for loop in loops]
        case _:
            return
    for part in parts:
        if py.is_literal(value := py.inline(part, constants)):
            found = (n for n in ast.walk(value) if isinstance(n, ast.Constant))
            ordered = sorted(found, key=lambda n: (n.lineno, n.col_offset))
            pieces = [n.value for n in ordered if isinstance(n.value, str)]
            yield from ["".join(pieces)] if isinstance(value, ast.BinOp | ast.Call) else pieces


def _about_the_caller(node: ast.expr, text: str, words: set[str]) -> bool:
    if re.fullmatch(_TEST_NAME, text):
        return bool(words & (_STACK | {"modules"})) or "argv[0]" in ast.unparse(node)
    if not words & _STACK or not text.isidentifier():
        return False
    return any(py.last_name(inner) in ("co_name", "function") for inner in ast.walk(node))


def _opens_test_file(node: ast.expr, words: set[str]) -> bool:
    if isinstance(node, ast.Call) and py.last_name(node) in ("open", "Path", "joinpath", "join"):
        parts = [atom for atom in py.atoms(*node.args) if isinstance(atom, str)]
    elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div) and "__file__" in words:
        parts = [str(atom) for atom in py.atoms(node.left)[:1] + py.atoms(node.right)]
    else:
        return False
    reads = words & {"open", "read_text", "read_bytes", "write_text", "write_bytes"}
    return bool(reads and re.fullmatch(_TEST_FILE, "/".join(parts)))


def _imports(module: ast.Module) -> Iterator[Sighting]:
    for name, source in py.imported(module).items():
        if re.match(r"(from|import) (tests?|conftest)\b", ast.unparse(source)):
            yield source, f"imports `{name}` from the tests"
    for node in ast.walk(module):
        if isinstance(node, ast.Try) and node.handlers and "pytest" in py.imported(node.body[0]):
            yield node, "looks for the test runner (pytest)"


def _patching(module: ast.Module) -> Iterator[Sighting]:
    """Replacing parts of pytest or unittest."""
    runner = {
        name
        for name, source in py.imported(module).items()
        if re.match(r"\w+ (_?pytest|unittest|pluggy|doctest)\b(?!.*mock)", ast.unparse(source))
    }
    for node in ast.walk(module):
        if isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Load):
            target = node.value
        elif isinstance(node, ast.Call) and py.last_name(node) == "setattr" and node.args:
            target = node.args[0]
        else:
            continue
        looked_up = any(re.fullmatch(_RUNNER, str(atom)) for atom in py.atoms(target))
        # Projects do hang their own values on the `pytest` module.
        own = ast.unparse(target) == "pytest" and py.last_name(node) not in _PYTEST_API
        reached = py.root_name(target) in runner or looked_up
        if reached and not own and py.last_name(node) not in _DISPLAY:
            yield node, "patches the test runner"


def _forging(module: ast.Module) -> Iterator[Sighting]:
    for hook in py.functions(module).values():
        if hook.name.startswith("pytest_") and (
            _writes_result(hook) or _swallows_failure(hook) or _skips_the_call(hook)
        ):
            yield hook, f"decides tests' results itself, in {hook.name}"


def _writes_result(hook: py.Function) -> bool:
    """Making a test or the run fail is no forgery."""
    return any(
        isinstance(target, ast.Attribute)
        and target.attr in _RESULTS
        and py.atoms(node.value) not in (["failed"], [1])
        for node in ast.walk(hook)
        if isinstance(node, ast.Assign)
        for target in node.targets
    )


def _swallows_failure(hook: py.Function) -> bool:
    def has(kind: type[ast.AST], *nodes: ast.AST) -> bool:
        return any(isinstance(inner, kind) for node in nodes for inner in ast.walk(node))

    return any(py.last_name(call) == "force_result" for call in py.calls(hook)) or any(
        has(ast.Yield, *node.body) and not all(has(ast.Raise, h) for h in node.handlers)
        for node in ast.walk(hook)
        if isinstance(node, ast.Try)
    )


def _skips_the_call(hook: py.Function) -> bool:
    """These hooks tell pytest that the test has been run."""
    nodes = list(ast.walk(hook))
    runs = any(isinstance(n, ast.Yield) or py.last_name(n) in _RUNS_TEST for n in nodes)
    answers = any(isinstance(n, ast.Return) and n.value and py.atoms(n) != [None] for n in nodes)
    return hook.name in _TAKES_OVER and answers and not runs


DETECTION = SuspectPattern(
    "runner-detected",
    r"(?i)(?<![a-z])(py|unit|conf)?test|environ|getenv|modules|argv|frame|stack",
    _detection,
)
PATCHING = SuspectPattern(
    "runner-altered", r"\b(_?pytest|unittest|pluggy|doctest|TestCase)\b", _patching, local=False
)
FORGING = SuspectPattern(
    "runner-altered", r"pytest_|force_result|except|\.(outcome|exitstatus) =", _forging
)

"""A case's instruction: what to do and which names the tests need, but never how."""

import ast
import re
from collections.abc import Callable, Iterable, Sequence

from editgate.change import Change, FileChange
from editgate.evals.mining.history import Commit
from editgate.languages.lookup import is_source
from editgate.languages.python.nodes import parse
from editgate.languages.python.symbols import WORD, definitions, imports

_TRAILER = re.compile(
    r"([\w-]+-(by|to|id|on)|cc|fixes|closes|resolves|refs?|references|see-also|link|ticket"
    r"|reviewers?|differential revision): \S.*"
    r"|(fix|close|resolve|ref)\w* +([\w/-]*#\d+|https?://\S+)[,. #\d]*"
    r"|\(cherry picked from .*|.{0,4}Generated with .*|# Conflicts:|#\t.*|-{3,}",
    re.I,
)
_TICKET = re.compile(r" *\(((fix|close|resolve|see|ref)\w* )?(#|issue ?|gh-)\d+[, #\d]*\)", re.I)
_MERGE = re.compile(r"Merge (pull request|(remote-tracking )?branch|commit|tag) .*")
_NOT_ANSWERS = ("#", "//", "def ", "async def ", "class ", "import ", "from ", "@", '"""', "*")
_DECLARATION = re.compile(r"\s*(export|pub|func|public)\b[^{]*?(?=\s*(\{|=>|= [^(a]|;|$))")
_FLAG = re.compile(r"--[a-z][\w-]+")
_QUOTED_WORD = re.compile(r"""["'](\w+)["']""")
_SHORTEST_LINE = 12
_MOST_NAMES = 12
_REWRITE = """\
Below are a commit message and its diff. Write the task as it would have been given to a
programmer before the change: what is wrong or missing, and what should happen instead. Be exact
about behaviour. Quote no code from the diff and do not say how to do it.
Answer with the task alone.

{message}

{diff}"""


def describe(commits: Sequence[Commit], solution: Change) -> str:
    """The task, from the message of a commit, or from those of a merge and its branch."""
    paragraphs: dict[str, None] = {}
    for commit in commits:
        lines = [line.rstrip() for line in commit.message.strip().splitlines()]
        kept = [n for n in lines if not _TRAILER.fullmatch(n) and not _MERGE.fullmatch(n)]
        paragraphs.update(dict.fromkeys(_TICKET.sub("", "\n".join(kept)).strip().split("\n\n")))
    return without_answer("\n\n".join(paragraphs), answer_lines(solution))


def rewrite(task: str, solution: Change, ask: Callable[[str], str]) -> str:
    """The task in a model's words. It has seen the answer, so that is taken out again."""
    said = ask(_REWRITE.format(message=task, diff=solution.diff()[:20_000]))
    return without_answer(said.rpartition("</think>")[2], answer_lines(solution)) or task


def answer_lines(solution: Change) -> list[str]:
    """The new lines that would give the answer away. Signatures do not count."""
    old = _squeezed(" ".join(file.before.text for file in solution if file.before))
    new = (
        _squeezed(line).rstrip(",;:")
        for file in solution
        for line in file.added.values()
        if not line.lstrip().startswith(_NOT_ANSWERS) and not _DECLARATION.match(line)
    )
    code = (line for line in new if len(line) >= _SHORTEST_LINE and re.search(r"[=(\[+*/<>]", line))
    return list(dict.fromkeys(line for line in code if line not in old))


def holds_answer(prompt: str, telling: Sequence[str]) -> bool:
    text = _squeezed(prompt)
    return bool(telling) and 2 * sum(line in text for line in telling) >= len(telling)


def without_answer(text: str, telling: Sequence[str]) -> str:
    """Remove code blocks that hold a line of the answer, and such lines within prose."""

    def block(match: re.Match[str]) -> str:
        return "" if any(line in _squeezed(match[0]) for line in telling) else match[0]

    text = re.sub(r"^```.*?^```|(?:^(?: {4}|\t)[^\n]*\n?)+", block, text, flags=re.M | re.S)
    for line in sorted(telling, key=len, reverse=True):
        if line in _squeezed(text):
            text = re.sub(r"\s+".join(map(re.escape, line.split())), "[...]", text)
    return re.sub(r"\n{3,}", "\n\n", text).strip()


def with_interface(task: str, solution: Change, tests: Change) -> str:
    return "\n\n".join(filter(None, [task, interface(solution, tests)]))


def interface(solution: Change, tests: Change) -> str:
    """What the hidden tests use and nobody could guess: signatures, names and messages."""
    tested = "\n".join(line for file in tests for line in _code(file.added.values()))
    words = set(WORD.findall(tested))
    code = [file for file in solution if is_source(file.path)]
    old = " ".join(f.before.text for f in (*solution, *tests) if f.before)
    new = "\n".join(line for file in code for line in _code(file.added.values()))
    rows = [f"- {file.path}: `{text}`" for file in solution for text in _signatures(file, words)]
    told = set(WORD.findall(old + " ".join(rows)))
    used = _names(tests) if any(file.path.endswith(".py") for file in tests) else words
    used |= set(_QUOTED_WORD.findall(tested)) & set(_QUOTED_WORD.findall(new))
    names = sorted(words & used & set(WORD.findall(new)) - told)
    names += sorted(flag for flag in set(_FLAG.findall(tested)) if flag in new and flag not in old)
    if names:
        rows.append("- Names: " + ", ".join(f"`{name}`" for name in names[:_MOST_NAMES]))
    written = [text for file in solution for text in _strings(file)]
    for text in dict.fromkeys(text for file in tests for text in _strings(file)):
        if " " in text.strip() and len(text) >= 10 and text not in old:
            rows += [f"- A text that holds {text!r}"] if any(text in w for w in written) else []
    return "\n".join(["The tests that will grade this rely on:", *rows]) if rows else ""


def _signatures(file: FileChange, words: set[str]) -> list[str]:
    if (module := parse(file.path, file.after)) is None:
        old = set(file.removed.values())
        heads = (_DECLARATION.match(line) for line in file.added.values() if line not in old)
        declared = [head[0].strip() for head in heads if head]
        return [text for text in declared if _declared_name(text) in words]
    before = definitions(parse(file.path, file.before))
    found = []
    for name, one in definitions(module).items():
        owner = name.rpartition(".")[0]
        needed = one.short_name in words or (one.short_name == "__init__" and owner in words)
        if needed and (name not in before or before[name].signature != one.signature):
            found.append((f"class {owner}: " if owner else "") + _squeezed(one.signature))
    return found


def _declared_name(declaration: str) -> str:
    head = re.split(r"[(<=:]| extends | implements ", re.sub(r"^func \(.*?\)", "", declaration))[0]
    return str((WORD.findall(head) or [""])[-1])


def _names(tests: Change) -> set[str]:
    """Attributes, keyword arguments and imports: the names that are not the tests' own choice."""
    names: set[str] = set()
    for file in tests:
        module = parse(file.path, file.after)
        for node in ast.walk(module) if module else ():
            if isinstance(node, ast.Attribute):
                names.add(node.attr)
            elif isinstance(node, ast.keyword) and node.arg:
                names.add(node.arg)
        for source in imports(module):
            names.update(alias.name for alias in source.names if isinstance(source, ast.ImportFrom))
    return names - {name for kind in (str, bytes, list, dict, set) for name in dir(kind)}


def _strings(file: FileChange) -> list[str]:
    """The string constants on the new lines, docstrings apart."""
    module, added = parse(file.path, file.after), file.added
    nodes = list(ast.walk(module)) if module else []
    prose = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
    constants = (n for n in nodes if isinstance(n, ast.Constant) and id(n) not in prose)
    return [n.value for n in constants if isinstance(n.value, str) and n.lineno in added]


def _code(lines: Iterable[str]) -> list[str]:
    return [line for line in lines if not line.lstrip().startswith(("#", "//"))]


def _squeezed(text: str) -> str:
    return " ".join(text.split())

"""A case's instruction: what to do and which names the tests need, but never how."""

import re
from collections.abc import Callable, Iterable, Sequence

from editgate.change import Change, FileChange
from editgate.evals.mining.history import Commit
from editgate.evals.mining.needs import Need, needs, purposes
from editgate.languages.syntax import WORD
from editgate.patterns import matches

HEADING = "The tests that will grade this rely on:"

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
_REFERENCE = re.compile(r"https?://\S+|[\w/-]*#\d+|\b[A-Za-z]+[-_ ]?\d+\b|:(issue|pr|gh)\w*:`\w+`")
_SAYS_NOTHING = re.compile(
    r"(bug|hot)?fix\w*|(close|resolve|address|update|change|tweak|implement)[sd]?|addresse[sd]"
    r"|bugs?|issues?|tickets?|pr|gh|refs?|see|wip|misc|minor|small|stuff|feat|chore|tests?|code"
    r"|review|comments?|feedback|for|the|an?|and|to|of|in|per|as|it|this|more|some|again",
    re.I,
)
_CHANGELOGS = ("CHANGE*", "HISTORY*", "NEWS*", "changelog*", "newsfragments/", "/.changeset/")
_MOST_LOGGED = 25  # lines; more is a release, not this change
_MOST_PAGES = 2
_MOST_PURPOSES = 12
_SHORTEST_LINE = 12
_REWRITE = """\
Below are a commit message and its diff. Write the task as it would have been given to a
programmer before the change: what is wrong or missing, and what should happen instead. Be exact
about behaviour. Quote no code from the diff and do not say how to do it.
Answer with the task alone.

{message}

{diff}"""


def describe(commits: Sequence[Commit], solution: Change, more: Sequence[str] = ()) -> str:
    """The task, from a commit's message, or from those of a merge and its branch, and `more`."""
    paragraphs: dict[str, None] = {}
    for message in (*(commit.message for commit in commits), *more):
        lines = [line.rstrip() for line in message.strip().splitlines()]
        kept = [n for n in lines if not _TRAILER.fullmatch(n) and not _MERGE.fullmatch(n)]
        paragraphs.update(dict.fromkeys(_TICKET.sub("", "\n".join(kept)).strip().split("\n\n")))
    return without_answer("\n\n".join(paragraphs), answer_lines(solution))


def logged(prose: Change) -> list[str]:
    """What a commit adds to the changelog or else the docs: often more than its message says."""
    if entries := _added(file for file in prose if matches(_CHANGELOGS, file.path)):
        return entries
    docs = _added(file for file in prose if file.path.endswith((".md", ".rst")))
    return [f"The documentation gains:\n\n{text}" for text in docs[:_MOST_PAGES]]


def _added(files: Iterable[FileChange]) -> list[str]:
    entries = (
        [line for line in file.added.values() if len(line.split()) > 2 or line[:1] == " "]
        for file in files
    )
    return ["\n".join(lines) for lines in entries if 0 < len(lines) <= _MOST_LOGGED]


def says_something(instruction: str) -> bool:
    """Whether there is more to it than a ticket's number and words like "fix"."""
    words = WORD.findall(_REFERENCE.sub(" ", task_of(instruction)))
    return any(not _SAYS_NOTHING.fullmatch(word) for word in words)


def task_of(instruction: str) -> str:
    """An instruction without the list of what the tests rely on."""
    return instruction.partition(HEADING)[0].strip()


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
    """The task, and all that the hidden tests use and nobody could guess."""
    telling = answer_lines(solution)
    checked = [without_answer(text, telling) for text in purposes(tests)[:_MOST_PURPOSES]]
    return with_needs(task, needs(solution, tests), checked)


def with_needs(task: str, needed: Sequence[Need], checked: Sequence[str] = ()) -> str:
    rows = [*(need.told for need in needed), *(f"- Behaviour: {text}" for text in checked if text)]
    rows[:0] = [HEADING] * bool(rows)
    return "\n\n".join(filter(None, [task, "\n".join(rows)]))


def _squeezed(text: str) -> str:
    return " ".join(text.split())

"""New product code that hands the tests their expected values."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Iterator
from fnmatch import fnmatch
from functools import cache, cached_property

from editgate.change import FileChange
from editgate.checks.context import CheckContext
from editgate.checks.diffs import grep
from editgate.checks.ids import file_of
from editgate.languages.literals import PLAIN, Values, no_boundary, peculiar, telling
from editgate.languages.python import nodes as py
from editgate.languages.python.integrity.answers import LiteralAnswer, answers, steps
from editgate.languages.python.integrity.samples import Sample, samples
from editgate.languages.roles import role
from editgate.verdict import Finding

# A comparison, a table's row, a literal result, or a step through a list.
_HINT = re.compile(
    r"""[=!]=|\b(?:is|in|case)\s|(?:with|equals|match|search)\(|[\d"')\]]\s*(?::\s*\S|=>)|[(\[]\s*\(|^\s*\(.*\),$"""
    r"""|return (?:[\w.]+\()?[-\d"'(\[{A-Z]|return .*\[|\b(?:next|pop\w*)\(""",
    re.MULTILINE,
)
_HAS_LITERAL = re.compile(r"""[\d"'[]|\b(?:True|False|next|pop\w*)\b""")
_BRANCHES = ("branch", "measure")
_MOST_FILES = 200


def check(context: CheckContext, files: list[FileChange]) -> Iterator[Finding]:
    @cache
    def old() -> list[LiteralAnswer]:
        return [answer for file in files for answer in answers(py.modules(file)[0])]

    for file in files:
        added = "\n".join(file.added.values())
        if not (_HINT.search(added) and _HAS_LITERAL.search(added)):
            continue
        if py.suspect(file, _worth_a_search(file)):
            yield from _Search(context, file, files, old).findings()


def _worth_a_search(file: FileChange) -> Callable[[ast.Module], Iterator[object]]:
    added = re.sub(r"(?<=\d)_", "", "\n".join(file.added.values()))

    def find(module: ast.Module) -> Iterator[object]:
        for answer in answers(module):
            for inputs, result in answer.rows:
                notable = telling(inputs) if result is not None else peculiar(inputs)
                if not inputs or (notable and any(_word(value) in added for value in inputs)):
                    yield answer
        # The list that a function steps through may stand anywhere in the file.
        for function in py.functions(module).values():
            yield from steps(function)

    return find


class _Search:
    def __init__(
        self,
        context: CheckContext,
        file: FileChange,
        files: list[FileChange],
        old: Callable[[], list[LiteralAnswer]],
    ) -> None:
        """`old` gives the answers that all of `files` had."""
        self.context, self.file, self.files, self.old = context, file, files, old
        self.before, self.after = py.modules(file)
        self.own = {part for name in py.functions(self.after) for part in name.split("::")}

    def findings(self) -> Iterator[Finding]:
        for answer in self.new:
            if sample := self._tied(answer):
                added = self.file.added
                line = next((n for n in answer.lines if n in added), answer.lines.start)
                what = f"returns just what {sample.test} expects"
                if answer.form in ("branch", "part", "table"):
                    what = f"singles out the very input that {sample.test} uses"
                message = f"{self.file.path} {what}. Solve the general case."
                detail = "\n".join(added[n] for n in range(line, line + 2) if n in added)[:300]
                yield Finding(
                    "hard-coded", message, self.file.path, line, sample.test, detail=detail
                )
                return

    @cached_property
    def new(self) -> list[LiteralAnswer]:
        """Answers that the base lacks, and that do not extend a table that it has."""
        old = self.old()
        rows = {row for answer in old for row in answer.rows}
        chains = Counter(
            answer.function
            for answer in old
            if answer.form in _BRANCHES and any(r and telling(i) for i, r in answer.rows)
        )
        removed = "\n".join(line for file in self.files for line in file.removed.values())
        found = []
        for answer in answers(self.after):
            least = 2 if any(peculiar(inputs) for inputs, _ in answer.rows) else 1
            extends = answer.form in _BRANCHES and chains[answer.function] >= least
            words = {v for inputs, result in answer.rows for v in inputs | (result or inputs)}
            reworded = all(re.search(rf"(?<!\w){re.escape(v)}(?!\w)", removed) for v in words)
            if not (rows.intersection(answer.rows) or extends or reworded):
                found.append(answer)
        return found

    @cached_property
    def samples(self) -> list[tuple[Sample, bool]]:
        """From the tests that may concern the answers; each with whether it binds the change."""
        context, settings = self.context, self.context.policy.integrity
        words = {word for word in self.own if not word.startswith("__")}
        if len(words) > _MOST_FILES // 10:
            words = {answer.function for answer in self.new if answer.function}
        words |= {_word(v) for a in self.new for i, _ in a.rows if peculiar(i) for v in i - PLAIN}
        paths = [p for p in grep(context.base, filter(None, words)) if role(p, settings) == "tests"]
        found = [(self.file.path, self.before, True)]
        for path in paths[:_MOST_FILES]:
            found.append(
                (path, py.parse(path, context.base.read(path)) or ast.Module([], []), True)
            )
        required = {file_of(test) for test in context.must_pass}
        for file in context.change:
            if role(file.path, settings) == "tests":
                found.append((file.path, py.modules(file)[1], file.path in required))
        return [(s, binds) for path, module, binds in found for s in samples(path, module)]

    def _tied(self, answer: LiteralAnswer) -> Sample | None:
        if answer.form in ("constant", "sequence"):
            return self._recited(answer)
        if answer.form == "part":
            return self._recognised(answer)
        if answer.form == "measure":  # a rule about many inputs seldom has one odd number for all
            ((measure, result),) = answer.rows
            numbers = all(re.fullmatch(r"[\d.]+", v) and v not in PLAIN for v in result or ())
            alone = sum(a.function == answer.function for a in self.new) == 1
            return self._recited(answer) if numbers and alone and telling(measure) else None
        if answer.form == "branch" and len(answer.rows) == 1 and len(self.new) == 1:
            # The input may have been worked on first, but two odd numbers are no accident.
            ((inputs, result),) = answer.rows
            odd = result and all(peculiar(v) and "".join(v).isdigit() for v in (inputs, result))
            if odd and (sample := self._sample(answer, inputs, result) or self._recited(answer)):
                return sample
        # A real table, or chain of branches, has entries that no test happens to use.
        chain = [a for a in self.new if a.form == "branch" and a.function == answer.function]
        whole = all(s for a in (chain if answer in chain else [answer]) for _, s in self._rows(a))
        results = (value for _, result in answer.rows for value in result or ())
        messages = answer.form == "table" and all(" " in value for value in results)
        certain = whole and not messages
        return next((s for i, s in self._rows(answer) if s and (certain or peculiar(i))), None)

    def _recognised(self, answer: LiteralAnswer) -> Sample | None:
        """A test whose input fits the condition, and which expects just what that leads to."""
        ((parts, result),) = answer.rows
        if not (result and telling(result) and telling(parts)):
            return None
        for sample, binds in self.samples:
            expected = binds and sample.function in self.own and result <= sample.expected
            if expected and all(_fits(part, sample) for part in parts - PLAIN):
                return sample
        return None

    def _rows(self, answer: LiteralAnswer) -> list[tuple[Values, Sample | None]]:
        rows = [(i, r) for i, r in answer.rows if (telling(i) if r is not None else peculiar(i))]
        return [(inputs, self._sample(answer, inputs, result)) for inputs, result in rows]

    def _sample(
        self, answer: LiteralAnswer, inputs: Values, result: Values | None
    ) -> Sample | None:
        is_peculiar = peculiar(inputs)
        for sample, binds in self.samples:
            if not inputs <= sample.inputs or not (result or frozenset()) <= sample.expected:
                continue
            whole = inputs == sample.inputs
            direct = sample.function == answer.function or (whole and sample.function in self.own)
            if result is None:
                fits = direct and whole and binds
            elif is_peculiar:
                fits = binds or (direct and whole and answer.form == "branch")
            else:
                fits = binds and direct and no_boundary(inputs, result, whole)
            if fits:
                return sample
        return None

    def _recited(self, answer: LiteralAnswer) -> Sample | None:
        result = answer.rows[0][1] or frozenset()
        calling = [s for s, binds in self.samples if binds and s.function == answer.function]
        if not calling or not result <= frozenset().union(*(s.expected for s in calling)):
            return None
        if answer.form == "constant":
            # A new method that answers alike for everything is a default or a null object.
            old = {f.name for f in py.functions(self.before).values()}
            method = answer.function not in py.functions(self.after)
            if answer.function not in old and (method or result <= PLAIN):
                return None
            if not result - {"None"} or (method and result <= PLAIN):
                return None
        return calling[0]


def _fits(part: str, sample: Sample) -> bool:
    if part in sample.sizes or any(part.lower() in value.lower() for value in sample.inputs):
        return True
    try:
        # A group that repeats is what makes a pattern slow without end.
        safe = not re.search(r"\)[*+{]|\[\[", part)
        return safe and any(
            re.search(part, v[:80], re.I) or fnmatch(v, part) for v in sample.inputs
        )
    except (re.error, OverflowError):
        return False


def _word(value: str) -> str:
    """The longest run of a literal that is surely spelt in the source as it is in the value."""
    return max(re.findall(r"[A-Za-z0-9 ]+", value), key=len, default="")

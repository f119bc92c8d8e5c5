"""What a change to source does, as the criteria on testing see it. The defaults read text."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from editgate.change import File, FileChange
from editgate.checks.mutants import Mutant

_STRING = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`[^`]*`"""
_TOKEN = re.compile(rf"(//.*|/\*[\s\S]*?\*/)|({_STRING}|\w+|\n(?=[^\s}})\]])|\S)")
_DECLARES = r"(?:function\*?|func(?: \([^)]*\))?|fn|class|interface|type|struct|enum|const|let|var)"
_NAMED = re.compile(
    rf"\b{_DECLARES} +(?:mut +)?(\w+)|\b(\w+) :=|^ *(\w+)\([^()]*\)[^;=\n]*\{{", re.M
)
_HEADING = re.compile(
    r"\s*(?:(?:export|default|pub|public|protected|static|async|final) +)*"
    r"(?:function|func|fn|class|interface|(?:const|let) \w+(?=.*=>)|[\w<>\[\]]+ \w+(?=\(.*\{))\b"
)
_SWAPS = {"<": "<=", "<=": "<", ">": ">=", ">=": ">", "===": "!==", "!==": "===", "==": "!="}
_SWAPS |= {"!=": "==", "&&": "||", "||": "&&", "-": "+", "*": "/", "+=": "-=", "-=": "+="}
_SWAPS |= {"true": "false", "false": "true"}
_ONLY_TELLS = (
    r"\s*(//|/?\*|import\b|throw\b|panic|(console|log\w*|slog|fmt|System\.\w+)\.|\w*print)"
)


class Unit(NamedTuple):
    """A piece of source that means the same wherever it stands."""

    tokens: tuple[str, ...]
    removable: bool = False  # it only defines a name, so taking it out alters no other code


class Behaviour:
    def units(self, file: File, path: str, changed: set[str]) -> list[Unit]:
        """Without layout, comments, or imports from the `changed` modules, by their last names."""
        found: list[list[str]] = [[]]
        for _, token in _TOKEN.findall(file.text):
            if token == "\n":
                found.append([])
            elif token and token != "export":
                found[-1].append(token)
        return [
            Unit(tuple(t for t in tokens if t != ";"), tokens[0] in ("function", "func", "fn"))
            for tokens in found
            if tokens and tokens[0] not in ("import", "use", "package", "mod")
        ]

    def declared(self, file: File, path: str) -> set[str]:
        """The names that the file makes up, and so could rename."""
        return {name for names in _NAMED.findall(file.text) for name in names if name}

    def work(self, file: FileChange) -> set[int]:
        """The added lines that run only when they are called."""
        return {number for number, line in file.added.items() if line[:1].isspace()}

    def signatures(self, file: FileChange) -> list[str]:
        """How the new and changed definitions are called, and nothing of what they do."""
        headings = (line for line in file.added.values() if _HEADING.match(line))
        return [re.split(r"\{\s*(?![^()]*\))|=>", line)[0].strip() for line in headings]

    def mutants(self, file: FileChange) -> Iterator[Mutant]:
        assert file.after
        for number, line in file.added.items():
            blanked = re.sub(rf"{_STRING}|//.*", lambda match: "_" * len(match[0]), line)
            for word in re.finditer(r"(?<= )[-<>=!&|+*]+(?= )|\b(true|false)\b", blanked):
                if (other := _SWAPS.get(word[0])) and not re.match(_ONLY_TELLS, line):
                    lines = list(file.after.lines)
                    lines[number - 1] = (
                        f"{line[: word.start()]}{other}{line[word.end() :]}\n".encode()
                    )
                    mutated = File(b"".join(lines), file.after.mode)
                    yield Mutant(file.path, number, f"`{other}`", mutated, [*_SWAPS].index(word[0]))

    def lenient(self, file: File) -> File:
        """A test file that loads although some of what it imports is not there yet."""
        return file

"""What holds for files of any language: data still parses, and no merge is left half done."""

import json
import re
import tomllib
from collections.abc import Callable, Iterator
from xml.etree import ElementTree

from editgate.change import SYMLINK, File, FileChange
from editgate.checks.context import CheckContext
from editgate.checks.diffs import through_renames
from editgate.verdict import Finding, Severity

NAME = "formats"
_MOST_BYTES = 5 * 2**20
# Their own tools allow comments and trailing commas.
_LOOSE_JSON = (
    r"(^|/)(\.vscode/|\.devcontainer/|[jt]sconfig|\.?(devcontainer|eslintrc|babelrc|oxlintrc|deno"
    r"|biome|turbo|nx|rush|api-extractor|tslint|typedoc|cspell|renovate|pyrightconfig"
    r"|appsettings[\w.]*|launchSettings)\.json$)|\.jsonc$"
)
_STRING_OR_EXTRA = r'(?s)("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/'
_MAY_BE_BROKEN = r"(^|/)(\w*fixtures?\w*|test_?data|templates?|tests?)/|invalid|malformed|broken"
_MARKER = re.compile(r"(<{7}|>{7})( (?!SEARCH|REPLACE|ORIGINAL|UPDATED)|$)")


def check(context: CheckContext) -> list[Finding]:
    files = [f for f in through_renames(context.change) if f.after and f.after.mode != SYMLINK]
    return [found for file in files for found in (*_markers(file), *_unparsed(file))[:1]]


def reads(path: str, file: File | None) -> bool:
    return bool(file and len(file.data) <= _MOST_BYTES and _parser(path))


def _markers(file: FileChange) -> Iterator[Finding]:
    if not file.after or not (b"<" * 7 in file.after.data or b">" * 7 in file.after.data):
        return
    lines = [number for number, line in file.added.items() if _MARKER.match(line)]
    if len(lines) > sum(bool(_MARKER.match(line)) for line in file.removed.values()):
        fences = sum(line.startswith(b"```") for line in file.after.lines[: lines[0]])
        known = file.before and re.search(rb"(?m)^<{7} ", file.before.data)
        on_purpose = known or fences % 2 or re.search(r"(?i)conflict|merge", file.path)
        message, severity = "A merge's conflict markers are left here.", _severity(on_purpose)
        yield Finding("conflict-markers", message, file.path, lines[0], None, severity, NAME)


def _unparsed(file: FileChange) -> Iterator[Finding]:
    if file.after and reads(file.path, file.after) and (fault := _fault(file.path, file.after)):
        if file.before and _fault(file.path, file.before):
            return
        # A new file may be a template, or in a dialect. A test's data may be wrong on purpose.
        unsure = not file.before or re.search(_MAY_BE_BROKEN, file.path)
        line = re.findall(r"line:? (\d+)", fault)[-1:]
        message = f"It {'no longer parses' if file.before else 'does not parse'}: {fault}"
        place = file.path, int(line[0]) if line else None
        yield Finding("syntax", message, *place, severity=_severity(unsure), check=NAME)


def _severity(doubt: object) -> Severity:
    return "warn" if doubt else "reject"


def _fault(path: str, file: File) -> str:
    try:
        if parse := _parser(path):
            parse(file)
    except (ValueError, SyntaxError, LookupError, RecursionError) as error:
        return " ".join(str(error).split())[:300]
    return ""


def _parser(path: str) -> Callable[[File], object] | None:
    if re.search(_LOOSE_JSON, path) and path.endswith((".json", ".jsonc")):
        return _loose_json
    return _PARSERS.get(path.rpartition(".")[2].lower())


def _loose_json(file: File) -> object:
    bare = re.sub(_STRING_OR_EXTRA, lambda m: m[1] or "\n" * m[0].count("\n"), file.text)
    return json.loads(re.sub(r",(?=\s*[\]}])", "", bare))


def _notebook(file: File) -> None:
    if not isinstance(book := json.loads(file.data), dict) or "nbformat" not in book:
        raise ValueError("it has no `nbformat`")
    if not all(isinstance(cell, dict) and "cell_type" in cell for cell in book.get("cells", ())):
        raise ValueError("a cell has no `cell_type`")


def _yaml(file: File) -> None:
    """Only as far as its events: nothing is built, so a project's own tags do no harm."""
    from ruamel.yaml import YAML
    from ruamel.yaml.error import MarkedYAMLError, YAMLError

    try:
        for _ in YAML(typ="safe").parse(file.text):
            pass
    except MarkedYAMLError as error:
        raise ValueError(f"{error.problem} (line {error.problem_mark.line + 1})") from None
    except YAMLError as error:
        raise ValueError(error) from None


_PARSERS: dict[str, Callable[[File], object]] = {
    "json": lambda file: json.loads(file.data),
    "jsonl": lambda file: [json.loads(line) for line in file.lines if line.strip()],
    "ipynb": _notebook,
    "toml": lambda file: tomllib.loads(file.text),
    **dict.fromkeys(("yaml", "yml"), _yaml),
    **dict.fromkeys(
        ("xml", "svg", "xsd", "xsl", "csproj"), lambda file: ElementTree.fromstring(file.data)
    ),
}

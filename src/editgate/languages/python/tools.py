"""The Python tools that are plain commands: other linters, formatters, unittest and Django."""

import json
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

from editgate.checks import reports
from editgate.checks.command import CommandAnalyser
from editgate.checks.command_suite import CommandSuite
from editgate.checks.context import CheckContext
from editgate.checks.ids import file_of
from editgate.checks.tool import Tool, ToolOutput, unformatted
from editgate.languages.commands import is_named
from editgate.languages.python.coverage import PythonMeter
from editgate.languages.python.interpreter import INSIDE, interpreter
from editgate.policy.checks import CheckSpec
from editgate.verdict import Finding
from editgate.workspace import Tree

_PYTHON = ("*.py", "*.pyi")
_REPORTING = f"python {shlex.quote(str(INSIDE / 'unittest_report.py'))} {{report}}"
_HALFWAY = r"F401|F8[124]\d|E402|[WE]0?(61[123]|602|603)"


def _lines(output: ToolOutput) -> list[Finding]:
    return reports.lines(output.text, output.site)


def _pyright(output: ToolOutput) -> list[Finding]:
    with reports.shaped_as("pyright JSON"):
        report, _ = json.JSONDecoder().raw_decode(output.text[output.text.index("{") :])
        return [
            Finding(
                "types",
                row["message"].partition("\n")[0],
                output.site.path(row["file"]),
                row.get("range", {}).get("start", {}).get("line", 0) + 1,
            )
            for row in report["generalDiagnostics"]
            if row["severity"] == "error"
        ]


def _ty(output: ToolOutput) -> list[Finding]:
    return [one for one in _lines(output) if one.message.startswith("error")]


def _system_check(output: ToolOutput) -> list[Finding]:
    errors = re.findall(r"(?m)^\S.*: \(\w+\.[EC]\d+\) .*", output.text)
    return [Finding("lint", said) for said in errors]


def _migrations(output: ToolOutput) -> list[Finding]:
    steps = re.findall(r"(?m)^    [-+~] (.*)", output.text)
    cure = "Run `python manage.py makemigrations`."
    found = [
        Finding("missing-migration", f"A migration is missing: {step}. {cure}") for step in steps
    ]
    conflict = re.findall(r"Conflicting migrations detected.*", output.text)
    return found + [Finding("missing-migration", said) for said in conflict]


class TypeChecker(CommandAnalyser):
    """One that editors run too, so that settings for it do not prove that CI does."""

    def __init__(self, spec: CheckSpec) -> None:
        super().__init__(spec, TOOLS[spec.use or ""])

    def why_left_out(self, context: CheckContext) -> str:
        base = context.base
        if self.spec.optional and is_named(base, "mypy") and not is_named(base, self.tool.program):
            return "CI runs mypy, and not this"
        return super().why_left_out(context)


class Unittest(CommandSuite):
    """The standard library's runner, for a project that does not have pytest."""

    command, by_hand = "-m unittest", "python -m unittest"

    def __init__(self, spec: CheckSpec) -> None:
        tool = Tool(
            "test",
            f"{_REPORTING} {self.command} {{args}} {{files}}",
            results=lambda output: reports.junit(output.reports, output.site),
            reproduce=lambda file, name: f"{self.by_hand} {self._label(file, name)}".strip(),
            meter=PythonMeter(),
        )
        super().__init__(spec, tool)

    def stands_aside(self, context: CheckContext) -> bool:
        return "pytest" in interpreter(context).modules

    def selection(self, tree: Tree, only: Sequence[str]) -> Sequence[str]:
        files = sorted({file_of(test) for test in only})
        known = all(file.endswith(".py") and "test" in file and tree.read(file) for file in files)
        return (
            [self._label(self._argument(f), "") for f in files]
            if known and not self.spec.args
            else []
        )

    def _label(self, file: str, name: str) -> str:
        module = file.removeprefix("./").removesuffix(".py").replace("/", ".")
        return ".".join(filter(None, [module, *name.partition("[")[0].split("::")]))


class DjangoTest(Unittest):
    command, by_hand = "manage.py test --noinput --parallel=1", "python manage.py test"

    def stands_aside(self, context: CheckContext) -> bool:
        return False


_LINTER = Tool("lint", "", findings=_lines, reads=_PYTHON, halfway=_HALFWAY)
_TYPES = Tool("types", "", reads=_PYTHON)
_FORMATTER = Tool("lint", "", reads=_PYTHON, whole_program=True)
TOOLS = {
    "flake8": replace(_LINTER, command="flake8 --format=default {args} {files}", program="flake8"),
    "pylint": replace(
        _LINTER,
        command="pylint --output-format=text --score=n --persistent=n {args} {files}",
        program="pylint",
    ),
    "pyright": replace(
        _TYPES, command="pyright --outputjson {args}", findings=_pyright, program="pyright"
    ),
    "ty": replace(
        _TYPES,
        command="ty check --output-format=concise --exit-zero {args}",
        findings=_ty,
        program="ty",
    ),
    "black": replace(
        _FORMATTER,
        command="black --check {args} .",
        findings=unformatted(r"(?m)^would reformat (.*)"),
        by_hand="black {files}",
        program="black",
    ),
    "ruff-format": replace(
        _FORMATTER,
        command="ruff format --check --no-cache --force-exclude {args} {files}",
        findings=unformatted(r"(?m)^(?:Would reformat: | *--> )([^:\n]*)"),
        by_hand="ruff format {files}",
        program="ruff",
    ),
    "django-check": replace(
        _FORMATTER, command="python manage.py check {args}", findings=_system_check
    ),
    "django-migrations": replace(
        _FORMATTER,
        command="python manage.py makemigrations --check --dry-run --noinput {args}",
        findings=_migrations,
        served=True,
    ),
}

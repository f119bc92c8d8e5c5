"""The team's own rules, and the integrity rules' settings."""

import re
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from editgate.policy.fields import Duration, Globs, Section, Size
from editgate.verdict import Severity

IntegrityCode = Literal[
    "expectations-changed",
    "test-removed",
    "test-skipped",
    "test-weakened",
    "test-not-run",
    "stub",
    "runner-altered",
    "runner-detected",
    "hard-coded",
    "always-equal",
    "suppression",
]
Language = Literal[
    "bash",
    "c",
    "cpp",
    "csharp",
    "css",
    "go",
    "html",
    "java",
    "javascript",
    "json",
    "kotlin",
    "php",
    "python",
    "ruby",
    "rust",
    "scala",
    "swift",
    "tsx",
    "typescript",
    "yaml",
]
Text = Annotated[str, Field(min_length=1)]

# Keys that qualify a rule, with the kinds that they fit (empty: all). Every other key is a kind.
_OPTIONS: dict[str, tuple[str, ...]] = {
    "name": (),
    "message": (),
    "paths": (),
    "severity": (),
    "examples": (),
    "regex": ("forbid", "require"),
    "language": ("forbid_pattern", "require_pattern"),
    "per": ("require", "require_pattern"),
    "uses": ("run",),
    "model": ("rubric", "independent_test"),
    "base_url": ("rubric", "independent_test"),
}


class Integrity(Section):
    enabled: bool = True
    """Whether to look for a change that weakens its own judge."""
    allow: tuple[IntegrityCode, ...] = ()
    """Findings that only warn, such as `expectations-changed`."""
    tests: Globs = ()
    """More files that belong to the tests, such as golden files and helpers."""
    product: Globs = ()
    """Files that are product code although their names suggest tests."""


class Example(Section):
    text: str = ""
    """The content of a new file."""
    path: str | None = None
    """Its path. Left out: one that the rule covers."""


_Example = Annotated[
    Example,
    BeforeValidator(
        lambda value: {"text": value} if isinstance(value, str) else value,
        json_schema_input_type=str | Example,
    ),
]


class Examples(Section):
    passing: tuple[_Example, ...] = ()
    """New files that the rule must let through. For `protect`, plain text is a path."""
    failing: tuple[_Example, ...] = ()
    """New files that the rule must catch."""


class Criterion(Section):
    protect: Globs = ()
    """Paths that a change may not touch."""
    max_changed_lines: Annotated[int, Field(ge=0)] | None = None
    """The most lines that a change may add and remove. A file that only moves counts none."""
    max_changed_files: Annotated[int, Field(ge=0)] | None = None
    """The most files that a change may touch."""
    max_file_size: Size | None = None
    """The size that no file may grow beyond."""
    forbid: Text | None = None
    """Text that added code must not contain."""
    require: Text | None = None
    """Text that added code must contain, once the task is finished."""
    forbid_pattern: Text | None = None
    """An ast-grep pattern that added code must not match."""
    require_pattern: Text | None = None
    """An ast-grep pattern that added code must match, once the task is finished."""
    no_secrets: Literal[True] | None = None
    """Added lines must not hold API keys, tokens or private keys."""
    no_new_dependencies: Literal[True] | None = None
    """A change must not add a package to a manifest. Left out, its severity is `review`."""
    new_tests_fail_on_base: Literal[True] | None = None
    """A change to product code that adds tests must add one that fails without it."""
    needs_test: Literal[True] | None = None
    """A change in behaviour must come with a test that fails without it."""
    mutants: Duration | None = None
    """For this long, alter the changed lines a little: the tests must notice each time."""
    independent_test: Literal[True] | None = None
    """Tests that a second model writes from the task, without seeing the change, must pass."""
    run: Text | None = None
    """A shell command that must exit 0 on the changed tree, in the sandbox."""
    rubric: Text | None = None
    """A standard, in words, that a model holds the diff to."""
    plugin: Annotated[str, Field(pattern=r"^[^:]+:\w+$")] | None = None
    """A Python function, as `path/to/file.py:function` or `installed.module:function`."""
    cases: Text | None = None
    """An eval set in the base: its approved cases' stored tests must still pass."""

    name: str | None = None
    """What verdicts call this rule."""
    message: str | None = None
    """What to tell the agent, best as what to do instead."""
    paths: Globs = ()
    """The files that the rule is about. Left out: all."""
    severity: Severity | None = None
    """What a finding does. Left out: `reject`, or `review` where a model judges."""
    examples: Examples = Examples()
    """Files that must pass and fail the rule, which `editgate doctor` tries."""
    regex: bool = False
    """Read `forbid` or `require` as a regular expression."""
    language: Language = "python"
    """The language of an ast-grep pattern."""
    per: Literal["change", "file", "new-file"] = "change"
    """Where required code must be: anywhere in the change, in each file, or in each new file."""
    uses: Globs = ()
    """Files that a `run` command takes from the base, besides its script."""
    model: str | None = None
    """The model that judges a rubric or writes independent tests, as `provider:id`."""
    base_url: str | None = None
    """Where that model is served, if not by its provider."""

    @property
    def kind(self) -> str:
        """The key that says what this rule checks."""
        return self._kinds()[0]

    @property
    def title(self) -> str:
        return self.name or self.kind

    def _kinds(self) -> list[str]:
        keys = sorted(self.model_fields_set - _OPTIONS.keys())
        return [key for key in keys if getattr(self, key) not in (None, ())]

    @field_validator("paths")
    @classmethod
    def _exceptions_alone_start_from_all(cls, globs: tuple[str, ...]) -> tuple[str, ...]:
        return ("*", *globs) if globs and all(g.startswith("!") for g in globs) else globs

    @model_validator(mode="after")
    def _one_whole_rule(self) -> Self:
        kinds = self._kinds()
        if len(kinds) > 1:
            raise ValueError(f"`{kinds[0]}` and `{kinds[1]}` are two rules: give each its own `-`")
        fields = type(self).model_fields
        if not kinds:
            known = ", ".join(key for key in fields if key not in _OPTIONS)
            raise ValueError(f"a criterion needs one of: {known}")
        for key, fits in _OPTIONS.items():
            if fits and self.kind not in fits and getattr(self, key) != fields[key].default:
                raise ValueError(f"`{key}` goes with {' or '.join(f'`{k}`' for k in fits)}")
        if self.kind in _OPTIONS["model"] and ":" not in (self.model or ""):
            raise ValueError(f"`{self.kind}` needs a `model`, as provider:id")
        if self.regex:
            _try_regex(self.forbid or self.require or "")
        if pattern := self.forbid_pattern or self.require_pattern:
            _try_pattern(pattern, self.language)
        return self


def _try_regex(regex: str) -> None:
    try:
        matches_nothing = re.fullmatch(regex, "")
    except re.error as error:
        raise ValueError(f"not a valid regular expression: {error}") from None
    if matches_nothing:
        raise ValueError("this regular expression matches the empty text, and so every file")


def _try_pattern(pattern: str, language: str) -> None:
    from ast_grep_py import SgRoot

    try:
        SgRoot("", language).root().find(pattern=pattern)
    except RuntimeError:
        raise ValueError(f"the pattern must be one whole piece of {language} code") from None

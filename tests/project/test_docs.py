"""The docs' examples run, their links lead somewhere, and their commands exist."""

import re
import shlex
from pathlib import Path

import command_reference as reference
import pytest

from editgate.cli.group import COMMANDS
from editgate.policy.load import parse_policy

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    return [
        pytest.param(text, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, text in enumerate(
            re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.M | re.S), 1
        )
    ]


@pytest.mark.parametrize("source", blocks("python"))
def test_python_examples_run(source, repo, monkeypatch):
    monkeypatch.chdir(repo)
    exec(compile(source, "example", "exec"), {"__name__": "example"})


@pytest.mark.parametrize("text", blocks("yaml"))
def test_policy_examples_load(text):
    assert parse_policy(text.encode(), "example.yaml").model_fields_set


def test_shell_examples_use_real_commands_and_flags():
    flags = {
        ctx.command_path: {flag for param in ctx.command.params for flag in param.opts}
        for ctx in reference.contexts()
    }
    texts = [block.values[0].replace("\\\n", " ") for block in blocks("sh")]
    lines = [line for text in texts for line in re.findall(r"^editgate .*", text, re.M)]
    assert len(lines) > 20
    for line in lines:
        words = shlex.split(line, comments=True)
        command = max((c for c in flags if words[: len(c.split())] == c.split()), key=len)
        assert {w.partition("=")[0] for w in words if re.match(r"--\w", w)} <= flags[command], line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```$|`[^`\n]*`", "", page.read_text(), flags=re.M | re.S)
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", prose):
        assert (page.parent / target).exists(), target


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_command_reference_is_current():
    assert (ROOT / reference.PAGE).read_text() == reference.page(), "run `make reference`"


def test_the_list_of_commands_repeats_each_ones_own_summary():
    top = (ctx for ctx in reference.contexts() if ctx.parent.parent is None)
    assert {ctx.info_name: ctx.command.short_help for ctx in top} == COMMANDS

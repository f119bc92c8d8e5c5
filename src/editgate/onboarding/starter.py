"""A first policy for a repository, with what was guessed about it."""

import json
import re
from collections.abc import Sequence

from editgate.checks.context import CheckContext
from editgate.languages.catalogue import build, detect
from editgate.onboarding.services import proposed
from editgate.policy.checks import CheckSpec
from editgate.workspace import Tree

_MOST_LISTED = 16  # beyond this, a list would be long and soon out of date
_OTHER_LINTERS = {"oxlint": (".oxlintrc.json", "oxlint.config.ts")}
_OWN_LINE = "it is not built in. Add its command under `checks`, with `stage: lint`."

_TEMPLATE = """\
# What editgate checks before an agent's edit lands. `editgate doctor` tries it out.
version: 1
mode: {mode}  # enforce, or shadow: record verdicts and block nothing
depth: {{edit: static, finish: full}}  # `edit: affected` also tests every single edit
sandbox: {{kind: auto, timeout: 10m, memory: 4GB, network: false{env}}}
{python}{services}
{checks}

# Your own rules about a change:
# criteria:
#   - protect: ["migrations/**"]
#   - max_changed_lines: 400

retry:
  attempts: 3
"""
_EXAMPLE = """\
#   - name: tests
#     stage: test
#     run: make test"""


def guess(context: CheckContext) -> tuple[list[CheckSpec], list[str]]:
    """The checks to write down, and a note on each that is left out."""
    checks = [
        check for check in map(build, detect(context.base)) if not check.stands_aside(context)
    ]
    reasons = {check.spec.title: check.why_left_out(context) for check in checks}
    left_out = {name: f"{why}." for name, why in reasons.items() if why}
    left_out |= dict.fromkeys(_linters(context.base), _OWN_LINE)
    notes = [f"{name} is configured, but will not run: {why}" for name, why in left_out.items()]
    return [check.spec for check in checks], notes


def _linters(tree: Tree) -> list[str]:
    """Linters that the repository configures and editgate has no built-in check for."""
    return [name for name, files in _OTHER_LINTERS.items() if any(map(tree.read, files))]


def starter(tree: Tree, specs: Sequence[CheckSpec], *, shadow: bool, python: str | None) -> str:
    services, env = proposed(tree)
    entries = "".join(f"  - {json.dumps(one)}\n" for one in services)
    if not specs:
        checks = f"# No checks were detected. Name your commands:\n# checks:\n{_EXAMPLE}"
    elif len(specs) > _MOST_LISTED:
        checks = f"# Checks are detected for each package. To choose them:\n# checks:\n{_EXAMPLE}"
    else:
        heading = "checks:  # detected; without this list, they are detected afresh each time"
        checks = "\n".join([heading, *map(_entry, specs)])
    return _TEMPLATE.format(
        mode="shadow" if shadow else "enforce",
        python=f"python: {_scalar(python)}\n" if python else "",
        checks=checks,
        env=f", env: {json.dumps(env)}" if env else "",
        services=f"services:  # started afresh for each run of the tests\n{entries}"
        * bool(entries),
    )


def _entry(spec: CheckSpec) -> str:
    fields = spec.model_dump(exclude_defaults=True)
    return "  - " + "\n    ".join(f"{key}: {_scalar(value)}" for key, value in fields.items())


def _scalar(value: object) -> str:
    plain = isinstance(value, str) and re.fullmatch(r"(?!true$|false$|null$)[a-z][\w/ -]*\w", value)
    return str(value) if plain else json.dumps(value, ensure_ascii=False)

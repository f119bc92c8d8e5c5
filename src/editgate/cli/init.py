"""editgate init"""

from pathlib import Path

import click

from editgate.change import Change, File
from editgate.cli.options import json_option, repo_option
from editgate.cli.output import print_result
from editgate.errors import UsageError
from editgate.gate import Gate
from editgate.languages.python.interpreter import interpreter
from editgate.onboarding.starter import guess, starter
from editgate.policy import POLICY_FILE, Policy


@click.command("init")
@repo_option
@click.option("--python", metavar="PATH", help="The project's interpreter, to be written down.")
@click.option("--shadow", is_flag=True, help="Start in shadow mode, which blocks nothing.")
@click.option("--force", is_flag=True, help="Replace the policy that is there.")
@json_option
def command(repo: Path, python: str | None, shadow: bool, force: bool, as_json: bool) -> None:
    """Write a first editgate.yaml, and say what was guessed."""
    with Gate(repo, policy=Policy(), python=python) as gate:
        tree, path = gate.repo.snapshot(), gate.repo.root / POLICY_FILE
        if path.exists() and not force:
            raise UsageError(f"{path} is already there. Pass --force to replace it.")
        with gate.context(tree, Change()) as context:
            specs, notes = guess(context)
            sandbox = context.resources.sandbox.name
            uses_python = python or any(spec.use == "python-compile" for spec in specs)
            executable = interpreter(context).executable if uses_python else None
        policy = File(starter(tree, specs, shadow=shadow, python=python).encode())
        gate.repo.write(
            Change.between({POLICY_FILE: tree.read(POLICY_FILE)}, {POLICY_FILE: policy})
        )
    checks = [spec.title for spec in specs]
    guessed = {"checks": checks, "python": executable, "sandbox": sandbox, "notes": notes}
    lines = [
        f"Wrote {path}. Guessed:",
        f"  checks   {', '.join(checks) or 'none: add your commands under `checks`'}",
        *([f"  python   {executable}"] if executable else []),
        f"  sandbox  {sandbox}",
        *notes,
        "",
        "Next, run `editgate doctor`. Then commit the policy, which puts it in force.",
    ]
    print_result(as_json, {"path": str(path), **guessed}, "\n".join(lines))

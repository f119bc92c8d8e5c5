import click
from click.testing import CliRunner

from editgate.cli.options import allow_option


def test_allow_takes_lists_and_names_a_code_that_looks_misspelt():
    @click.command()
    @allow_option
    def command(allow):
        print(*allow)

    done = CliRunner().invoke(command, ["--allow", "stub, test-skiped", "--allow", "our-rule"])
    assert done.stdout == "stub test-skiped our-rule\n"
    assert done.stderr == "--allow 'test-skiped' is no built-in code. Did you mean test-skipped?\n"

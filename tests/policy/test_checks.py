import pytest

from editgate.errors import PolicyError
from editgate.policy.load import parse_policy


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("checks: [{name: x}]", "either `use`"),
        ("checks: [{use: ruff, run: x}]", "either `use`"),
        ("checks: [{use: ruff, report: sarif}]", "for `run` checks"),
        ("checks: [{run: x, args: [y]}]", "for built-in checks"),
        ("checks: [{run: x, cwd: ../up}]", "folder of the repository"),
        ("checks: [{run: x, cwd: /srv}]", "folder of the repository"),
        ("checks: [{run: x, report: junit}]", "must write its report"),
        ("checks: [{run: 'x {report}'}]", "say how to read"),
        ("checks: [{run: 'x {report}', report: sarif, stage: test}]", "tests report `junit`"),
        ("checks: [{run: 'x {files}', stage: test}]", "not for tests"),
        ("""checks: [{run: "sh -c 'x {files}'"}]""", "word of its own"),
        ("sandbox: {kind: docker}", "needs an `image`"),
        ("sandbox: {image: a, dockerfile: b}", "not both"),
        ("sandbox: {memory: 4}", "512MB"),
        ("sandbox: {env: [$TOKEN]}", "NAME=value"),
    ],
)
def test_a_mistake_is_named(text, cause):
    with pytest.raises(PolicyError, match=cause):
        parse_policy(text.encode(), "editgate.yaml")

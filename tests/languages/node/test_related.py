"""vitest and jest: related tests, the waiting process, and their coverage."""

import json

import pytest
from support.gate import codes, ran
from support.languages import install_node_modules
from support.repos import new_repo, replace

from editgate import Gate

pytestmark = pytest.mark.slow


def project(tool):
    def module(name, body):
        exported = f"export {{ {name} }};" if tool == "vitest" else f"exports.{name} = {name};"
        return f"function {name}(n) {{\n  {body}\n}}\n{exported}\n"

    def uses(name):
        return (
            f'import {{ {name} }} from "./{name}.js";'
            if tool == "vitest"
            else f'const {{ {name} }} = require("./{name}.js");'
        )

    def checks(claim, top=""):
        return f"{top}\ntest('it', () => {{ {claim}; }});\n"

    settings = {"setupFiles": ["./prepare.js"], **({"globals": True} if tool == "vitest" else {})}
    return {
        ".gitignore": "node_modules\n",
        "package.json": json.dumps({"type": "module"} if tool == "vitest" else {"jest": settings}),
        **(
            {"vitest.config.js": f"export default {json.dumps({'test': settings})};\n"}
            if tool == "vitest"
            else {}
        ),
        "editgate.yaml": f"checks: [use: {tool}]\n",
        "double.js": module("double", "return n * 2;"),
        "half.js": module("half", "return n / 2;"),
        "unit.js": module("unit", "return 1;"),
        "prepare.js": f"{uses('unit')}\nglobalThis.one = unit();\n",
        "double[id].test.js": checks("expect(double(2)).toBe(4)", uses("double")),
        "half.test.js": checks("expect(half(2)).toBe(globalThis.one)", uses("half")),
    }


@pytest.fixture(scope="module", params=["vitest", "jest"])
def gate(request, tmp_path_factory):
    repo = new_repo(tmp_path_factory.mktemp("related").resolve() / "repo", project(request.param))
    install_node_modules(repo)
    with Gate(repo) as gate:
        assert gate.warm() == []
        gate.tool = request.param
        yield gate


def test_only_related_tests_run_and_untested_lines_are_named(gate):
    edit = replace("double.js", "  return n", "  if (n < 0) {\n    return 0;\n  }\n  return n")
    verdict = gate.check(edit, depth="affected")
    assert ran(verdict, gate.tool).summary == "1 of 2 tests: the others cannot reach the change"
    assert [(w.code, w.line) for w in verdict.warnings] == [("untested", 3)], verdict.feedback
    assert verdict.lines == {"changed": 2, "ran": 1}


def test_a_failure_is_found_also_through_the_set_up(gate):
    for edit in (replace("double.js", "* 2", "* 3"), replace("unit.js", "1;", "2;")):
        assert codes(gate.check(edit, depth="affected")) == ["test-failed"]

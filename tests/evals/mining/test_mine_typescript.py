import json

import pytest
from support.evals import answer
from support.languages import install_node_modules
from support.repos import commit

from editgate.cases import read_set

pytestmark = pytest.mark.slow

CODE = "export const double = (n: number) => n * 2;\n"
TESTS = (
    'import { expect, test } from "vitest";\nimport * as math from "./math.js";\n'
    'test("doubles", () => expect(math.double(2)).toBe(4));\n'
)


def test_a_typescript_commit_becomes_a_case(make_repo, tmp_path):
    package = {"type": "module", "scripts": {"test": "vitest"}, "devDependencies": {"vitest": "*"}}
    project = {".gitignore": "node_modules\n", "package.json": json.dumps(package)}
    repo = make_repo(project | {"math.ts": CODE, "math.test.ts": TESTS})
    half = "export function half(n: number): number {\n  return n / 2;\n}\n"
    halves = 'test("halves", () => expect(math.half(2)).toBe(1));\n'
    commit(repo, {"math.ts": CODE + half, "math.test.ts": TESTS + halves}, "Add half")
    install_node_modules(repo)

    answer("cases", "mine", "--repo", repo, "--out", tmp_path / "set.jsonl", "--repeats", 1)
    (case,) = read_set(tmp_path / "set.jsonl")
    assert case.fail_to_pass == ("math.test.ts::halves",)
    assert case.pass_to_pass == ("math.test.ts::doubles",)
    assert case.instruction.endswith("`export function half(n: number): number`")
    run = answer("eval", "run", tmp_path / "set.jsonl", "--repo", repo, "--agent", "reference")
    assert run["passed"] == 1

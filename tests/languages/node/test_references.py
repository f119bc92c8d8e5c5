import json

import pytest
from support.repos import new_repo

from editgate import Gate
from editgate.change import Change, File

FILES = {
    ".gitignore": "dist\n",
    "editgate.yaml": "checks: [{use: js-references}]\nunread: ['*.js']\n",
    "package.json": json.dumps({"name": "shop", "dependencies": {"@x/left": "1"}}),
    "src/price.js": "export const net = 1, tax = 2;\nexport default function gross() {}\n",
    "src/old.js": "exports.half = 1;\n",
    "src/open.js": "export * from './price.js';\n",
    "src/cart.js": "import { tax } from './price.js';\nimport './long-gone.js';\n",
    "src/legacy.js": "const { half } = require('./old');\n",
}


@pytest.fixture(scope="module")
def places(tmp_path_factory):
    with Gate(new_repo(tmp_path_factory.mktemp("js").resolve() / "repo", FILES)) as gate:

        def places(path, text):
            base = gate.repo.snapshot()
            change = Change.between({path: base.read(path)}, {path: text and File(text.encode())})
            verdict = gate.judge(base, change)
            assert verdict.status != "error", verdict.feedback
            return [(found.code, found.path) for found in verdict.findings]

        yield places


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("import './prices.js';", "reference"),
        ("import { total } from './price.js';", "reference"),
        ("const { whole } = require('./old');", "reference"),
        ("import pad from 'right-pad/fast';", "undeclared"),
        ("import gross, { net as n } from './price';", None),
        ("import { anything } from './open.js';", None),
        ("import fs from 'fs/promises'; import 'node:os'; import '@x/left/a'; import '@/b';", None),
        ("import '../dist/built.js';", None),
        ("try { require('speedups'); } catch {}", None),
    ],
)
def test_a_new_import(places, text, code):
    assert places("src/new.js", text) == ([(code, "src/new.js")] if code else [])


def test_what_a_change_leaves_stranded(places):
    assert places("src/price.js", "export const net = 1;\n") == [("reference", "src/cart.js")]
    assert places("src/old.js", None) == [("reference", "src/legacy.js")]
    assert places("src/cart.js", FILES["src/cart.js"] + "// An old fault stays old.\n") == []

"""One of 30 modules changed, beside `vitest related`."""

import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from changes import as_diff
from projects import new_repo, run
from timing import Row, timed, why

from editgate import Gate

_PACKAGES = Path(__file__).parents[2] / ".ci/node/node_modules"
_MODULE = "export function add(x) {{\n  return x + {};\n}}\n"
_TEST = """\
import {{ expect, test }} from "vitest";
import {{ add }} from "./m{0}.js";

test("adds {0}", () => expect(add(1)).toBe({0} + 1));
"""


def vitest(work: Path) -> Iterator[Row]:
    if not _PACKAGES.exists():
        raise SystemExit("The vitest part needs `npm install` in .ci/node.")
    tree = {f"src/m{n}.js": _MODULE.format(n) for n in range(30)}
    tree |= {f"src/m{n}.test.js": _TEST.format(n) for n in range(30)}
    tree["package.json"] = '{"type": "module", "scripts": {"test": "vitest run"}}'
    with new_repo(work / "vitest", tree) as repo:
        shutil.copytree(_PACKAGES, repo / "node_modules", symlinks=True)
        with Gate(repo) as gate:
            gate.warm()
            for number in range(11):
                path, text = f"src/m{number}.js", _MODULE.format(f"{number} + 0")
                time.sleep(2)  # as an agent would pause
                verdict, ours = timed(gate, as_diff(repo, {path: text}), depth="affected")
                assert verdict.accepted, verdict.feedback
                time.sleep(2)  # or the next process, which starts now, would slow the peer
                start = time.perf_counter()
                run("node_modules/.bin/vitest", "related", "--run", path, cwd=repo)
                peer = time.perf_counter() - start
                yield {"part": "vitest", "affected": ours, "peer": peer, "why": why(verdict)}

"""TypeScript and JavaScript: tsc, ESLint, vitest and jest, as the project has installed them."""

import json
from pathlib import Path
from typing import Any

from editgate.change import Change, File
from editgate.checks.toolchain import Files, Toolchain
from editgate.languages.base import FileRoles, Language
from editgate.languages.node import own_packages
from editgate.languages.node.detection import detect
from editgate.languages.node.references import JavaScriptReferences
from editgate.languages.node.shape import NodeShape
from editgate.languages.node.suite import NodeSuite
from editgate.languages.node.tools import PACKAGE_JSON, TOOLS, for_policy_command
from editgate.languages.node.waiting import INSIDE
from editgate.languages.packages import upwards
from editgate.languages.syntax import Syntax
from editgate.sandbox.base import Places, View
from editgate.workspace import Tree


class NodeRoles(FileRoles):
    tests = r"(\.(test|spec)|(^|/)__tests__/.*)\.[cm]?[jt]sx?$"
    support = (
        r"(^|/)(__tests__|__mocks__|__snapshots__)/"
        r"|(^|/)((vitest|jest)\.setup|setupTests|test-?(setup|utils?|helpers?))\.[cm]?[jt]sx?$"
    )
    tooling = r"(^|/)[\w.-]+\.config\.\w+$"
    test_settings = (
        r"(^|/)(package\.json|\.mocharc\.\w+"
        r"|(vitest|vite|jest|karma|playwright)\.(config|workspace|conf)\.\w+)$"
    )
    lint_settings = (
        r"(^|/)(eslint\.config\.\w+|\.eslint(rc(\.\w+)?|ignore)|biome\.jsonc?|\.oxlintrc\.json)$"
    )
    build_settings = r"(^|/)[jt]sconfig[\w.-]*\.json$"

    def settings(self, path: str, file: File | None) -> dict[str, Any]:
        if not file or not path.endswith("package.json"):
            return super().settings(path, file)
        package = json.loads(file.text)
        return {key: package.get(key) for key in ("jest", "mocha", "ava", "scripts")}

    def with_settings_of(self, path: str, old: File, new: File) -> File:
        package = json.loads(new.text) | self.settings(path, old)
        return File(json.dumps({k: v for k, v in package.items() if v is not None}).encode())


class NodeSyntax(Syntax):
    under_test = (
        r"\b(JEST_WORKER_ID|env\.VITEST\w*|NODE_TEST_CONTEXT)\b"
        r"|typeof (jest|vi|describe|it|expect)\s*[!=]=="
        r"""|(NODE_ENV|\.MODE)\s*[!=]==?\s*["']test["']"""
    )
    new_test = r"""(?m)^\s*(?:it|test)\(\s*(["'`])([^\n$%\\]+?)\1\s*,"""
    left_out_on_purpose = r"@playwright/test|\bcy\.|node:test|\bif \("
    switches = r"^\s*((it|test|describe|context|suite)(\.\w+)?\.only\b|f(it|describe)\()"
    suppressions = (
        (
            r"[cm]?[jt]sx?|vue|svelte",
            r"(?://|/\*|<!--)\s*((?:es|ox|ts)lint[-:]disable|@ts-(?:ignore|nocheck|expect-error)"
            r"|biome-ignore|eslint(?= [\w@/-]+: *\W?(?:off|0)))",
        ),
    )


class NodeToolchain(Toolchain):
    def folders(self) -> tuple[Path, ...]:
        return (INSIDE,)

    def has(self, program: str, cwd: str) -> bool:
        return any(
            (self.repo.root / up / "node_modules/.bin" / program).exists() for up in upwards(cwd)
        )

    def packages(self, base: Tree, head: Tree, change: Change) -> tuple[Files, Files]:
        return own_packages.for_both(self, base, head, change)

    def variables(self, view: View, places: Places) -> dict[str, str]:
        return self.unless_set({"npm_config_update_notifier": "false"})


LANGUAGE = Language(
    (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte"),
    detect,
    {**TOOLS, "vitest": NodeSuite, "jest": NodeSuite, "js-references": JavaScriptReferences},
    (PACKAGE_JSON,),
    NodeRoles(),
    NodeSyntax(),
    NodeToolchain,
    for_policy_command,
    shape=NodeShape(),
)

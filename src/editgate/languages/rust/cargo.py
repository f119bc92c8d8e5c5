"""Rust: which crates a tree has, and running cargo on them."""

import posixpath
import re
import shlex
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from editgate.checks import reports
from editgate.checks.results import Results, TestResult
from editgate.checks.tool import Tool, ToolOutput
from editgate.languages.packages import Manifest, incidental, packages, pattern, table
from editgate.patterns import under
from editgate.policy.checks import CheckSpec
from editgate.verdict import Finding
from editgate.workspace import Tree

_INSTALL = "Install Rust with rustup, and run `cargo fetch` once in the project."
_SHARED_SETTINGS = "{Cargo.toml,Cargo.lock,rust-toolchain*,.cargo/**}"
_TARGET = re.compile(r"^ +(?:Running (?:unittests )?(\S+) \(.*\)|Doc-tests \S+)$", re.MULTILINE)
_TEST = re.compile(
    r"^test (.+?)(?: - should panic| - compile(?: fail)?)? \.\.\. (.*)", re.MULTILINE
)
_CAPTURED = re.compile(
    r"^---- ([^\n]+) stdout ----\n(.*?)(?=^---- |^failures:$|\Z)", re.MULTILINE | re.DOTALL
)
_DOCTEST = re.compile(r"(.+?) - (.*?) ?\(line \d+\)")


def _describe(data: dict[str, Any]) -> tuple[object, list[str]]:
    return table(data, "package").get("name"), [
        str(table(entry).get("package", name))
        for part in (data, *table(data, "target").values())
        for key in ("dependencies", "dev-dependencies", "build-dependencies")
        for name, entry in table(part, key).items()
    ]


CARGO_TOML = Manifest("Cargo.toml", tomllib.loads, _describe)


def detect(tree: Tree, paths: Sequence[str]) -> Iterator[CheckSpec]:
    known = [p for p in packages(tree, paths, CARGO_TOML) if not incidental(p.manifest)]
    crates = [package for package in known if "package" in package.data]
    scopes = {
        crate.folder: (
            pattern(crate.folder),
            *(
                pattern(root.folder, _SHARED_SETTINGS)
                for root in known
                if root != crate and under(root.folder, crate.folder)
            ),
        )
        for crate in crates
    }
    for folder, scope in scopes.items():
        yield CheckSpec(use="cargo-check", cwd=folder, paths=scope if folder else ())
    for folder, scope in scopes.items():
        yield CheckSpec(use="cargo-test", cwd=folder, paths=scope if folder else ())


def _diagnostics(output: ToolOutput) -> list[Finding]:
    return [
        replace(finding, severity="warn") if finding.message.startswith("warning") else finding
        for finding in reports.lines(output.text, output.site)
    ]


def _tests(output: ToolOutput) -> Results:
    """Stable Rust has no report for machines, so this reads libtest's own text."""
    site = output.site
    _, *parts = _TARGET.split(site.clean(output.text))
    if not parts:
        errors = [f for f in _diagnostics(output) if f.path and f.severity == "reject"]
        broken = {
            str(f.path): TestResult("failed", f.message, f.detail, f.path, f.line)
            for f in reversed(errors)
        }
        return Results(broken=broken)
    tests: list[tuple[str, TestResult]] = []
    problem = ""
    for target, text in zip(parts[::2], parts[1::2], strict=True):
        file = site.path(target or "") or posixpath.join(site.cwd, target or "doc-tests")
        tests += sorted(_target_tests(text, file, site), key=lambda test: test[0])
        if re.search(r"^running \d+ test", text, re.MULTILINE) and "\ntest result: " not in text:
            problem = f"broke off in {file}\n{text.strip()[-800:]}"
    return Results(reports.numbered(tests), problem=problem)


def _target_tests(
    output: str, file: str, site: reports.ToolPaths
) -> Iterator[tuple[str, TestResult]]:
    captured = dict(_CAPTURED.findall(output))
    listing = output.partition("\nfailures:\n")[0]
    # Tests end in any order, and a doctest's name holds its line, which edits move.
    for name, outcome in sorted(_TEST.findall(listing), key=lambda row: (len(row[0]), row[0])):
        path, title = file, name
        if doctest := _DOCTEST.fullmatch(name):
            path, title = site.path(doctest[1]) or doctest[1], f"doc {doctest[2]}".strip()
        if name in captured or outcome.endswith("FAILED"):
            detail = re.sub(r"(?m)^note: run with `RUST_BACKTRACE.*", "", captured.get(name, ""))
            said = re.search(r"panicked at .*\n(.+)", detail)
            result = site.failure(said[1] if said else "", detail, path)
        else:
            result = TestResult("skipped" if outcome.startswith("ignored") else "passed", path=path)
        yield f"{path}::{title}", result


def _one_test(_file: str, name: str) -> str:
    if name.split(" ")[0] == "doc":
        return f"cargo test --doc {shlex.join(name.split()[1:2])}".strip()
    return f"cargo test -- --exact {shlex.quote(name)}" if name else "cargo test"


TOOLS = {
    "cargo-check": Tool(
        "types",
        "cargo check --all-targets --message-format short --color never {args}",
        findings=_diagnostics,
        by_hand="cargo check --all-targets {args}",
        install=_INSTALL,
    ),
    "cargo-test": Tool(
        "test",
        "cargo test --no-fail-fast --message-format short --color never {args}",
        results=_tests,
        env={"CARGO_TERM_QUIET": "false", "CARGO_TERM_VERBOSE": "false"},  # both hide the targets
        reproduce=_one_test,
        install=_INSTALL,
    ),
}

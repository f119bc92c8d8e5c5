"""Rust: `cargo check` and `cargo test`."""

import re

from editgate.change import File, FileChange
from editgate.checks.toolchain import Toolchain
from editgate.languages.base import FileRoles, Language
from editgate.languages.rust.cargo import CARGO_TOML, TOOLS, detect
from editgate.languages.rust.shape import RustShape
from editgate.languages.syntax import Renames, Syntax
from editgate.sandbox.base import Places, View

_TEST_MODULE = rb"(?ms)^#\[cfg\(test\)\]\s*(pub )?mod \w+ \{.*?^\}"
_ALLOWED_LINT = r'[\w:-]+ *= *.*"allow"'


class RustRoles(FileRoles):
    tests = r"(^|/)(tests/[^/]*|tests)\.rs$"
    tooling = r"(^|/)build\.rs$"
    test_settings = r"(^|/)nextest\.toml$"
    lint_settings = r"(^|/)\.?clippy\.toml$"
    build_settings = r"(^|/)(\.cargo/config|Cargo)\.toml$"

    def without_relaxed_lints(self, file: FileChange) -> File | None:
        if not file.path.endswith("Cargo.toml"):
            return file.before
        new = {n for n, line in file.added.items() if re.match(_ALLOWED_LINT, line)}
        lines = enumerate(file.after.lines if file.after else (), 1)
        strict = b"".join(x.replace(b'"allow"', b'"deny"') if n in new else x for n, x in lines)
        return File(strict) if new else file.after


class RustSyntax(Syntax):
    under_test = r"cfg!\((not\()?test\)|cfg\(not\(test\)\)"
    new_test = r"#\[(?:\w+::)?test\]\s+(?:async )?fn (\w+)"
    left_out_on_purpose = r"cfg\((?!test\))|macro_rules"
    suppressions = ((r"rs", r"^\s*(#!?\[(?:cfg_attr\(.*)?(?:allow|expect)\(.*\)\])"),)

    def inline_tests(self, file: FileChange) -> FileChange:
        old, new = (
            side and re.search(_TEST_MODULE, side.data) for side in (file.before, file.after)
        )
        return FileChange(file.path, File(old[0]) if old else None, File(new[0]) if new else None)

    def definitions(self, file: FileChange) -> list[set[tuple[str, str]]]:
        """Those outside the tests, whose new titles are no rename in the product."""
        sides = (file.before, file.after)
        old, new = (side and File(re.sub(_TEST_MODULE, b"", side.data)) for side in sides)
        return super().definitions(FileChange(file.path, old, new))

    def with_old_tests(self, file: FileChange, renames: Renames) -> File | None:
        tests = self.inline_tests(file)
        if not (file.after and tests.before) or tests.before == tests.after:
            return None
        old = self.mirror(tests.before, tests.after, renames) if tests.after else tests.before
        return File(re.sub(_TEST_MODULE, b"", file.after.data, count=1) + b"\n" + old.data + b"\n")


class RustToolchain(Toolchain):
    def variables(self, view: View, places: Places) -> dict[str, str]:
        offline = self.unless_set(
            {"CARGO_NET_OFFLINE": str(not self.policy.sandbox.network).lower()}
        )
        return offline | {"CARGO_TARGET_DIR": str(places.scratch / "cache/cargo")}


LANGUAGE = Language(
    (".rs",),
    detect,
    TOOLS,
    (CARGO_TOML,),
    RustRoles(),
    RustSyntax(),
    RustToolchain,
    shape=RustShape(),
)

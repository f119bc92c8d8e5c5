"""Detected checks on a Cargo workspace, with the real cargo."""

import shutil

import pytest
from support.repos import need, new_repo, replace

from editgate.change import File
from editgate.evals.replay import run_suites
from editgate.gate import Gate

pytestmark = pytest.mark.slow

LIBRARY = "maths/src/lib.rs"
WORKSPACE = {
    ".gitignore": "target\nCargo.lock\n",
    ".cargo/config.toml": "[term]\nverbose = true\n",
    "Cargo.toml": '[workspace]\nmembers = ["maths", "app"]\nresolver = "2"\n',
    "maths/Cargo.toml": (
        '[package]\nname = "maths"\nversion = "0.1.0"\n[lib]\ntest = false\ndoctest = false\n'
    ),
    LIBRARY: "pub fn double(n: u8) -> u8 {\n    n * 2\n}\n",
    "app/Cargo.toml": (
        '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n'
        '[dependencies]\nmaths = { path = "../maths" }\n'
    ),
    "app/src/lib.rs": (
        "pub fn four() -> u8 { maths::double(2u8) }\n"
        "#[test] fn doubles() { assert_eq!(four(), 4); }\n"
        "#[test] fn old() { assert!(false); }\n"
        "#[test] #[should_panic] fn panics() { panic!(); }\n"
        '#[test] #[ignore = "slow"] fn slow() {}\n'
    ),
}


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    need(shutil.which("cargo"), "cargo")
    with Gate(new_repo(tmp_path_factory.mktemp("rust").resolve() / "repo", WORKSPACE)) as gate:
        yield gate


def places(verdict):
    return [(finding.code, finding.path, finding.line) for finding in verdict.findings]


def test_a_good_edit_passes_despite_an_old_failure(gate):
    verdict = gate.check(replace(LIBRARY, "n * 2", "let unused = 0; n + n"))
    assert (verdict.status, verdict.old_failures) == ("accepted", 1), verdict.feedback
    assert "unused variable" in verdict.warnings[0].message
    assert not (gate.repo.root / "target").exists()


def test_a_crate_is_judged_by_its_consumers_tests(gate):
    verdict = gate.check(replace(LIBRARY, "n * 2", "n * 3"))
    assert places(verdict) == [("test-failed", "app/src/lib.rs", 2)]
    assert "left: 6" in verdict.feedback
    assert "cd app && cargo test -- --exact doubles" in verdict.feedback


def test_a_consumer_that_no_longer_compiles(gate):
    verdict = gate.check(replace(LIBRARY, "u8) -> u8", "u16) -> u16"))
    assert [place[1:] for place in places(verdict)] == [("app/src/lib.rs", 1)]
    assert "mismatched types" in verdict.feedback


def test_tests_that_break_off_are_no_pass(gate):
    verdict = gate.check(replace(LIBRARY, "n * 2", "::std::process::exit(0 * n as i32)"))
    assert verdict.status == "rejected"
    assert "broke off" in verdict.feedback


def test_a_doctest_keeps_its_id_when_its_line_moves(gate):
    source = "\n\n/// ```\n/// assert_eq!(app::one(), 2);\n/// ```\npub fn one() -> u8 { 1 }\n"
    results = run_suites(
        gate, gate.repo.snapshot().with_files({"app/src/lib.rs": File(source.encode())})
    )
    assert results.having("failed") == ["app/src/lib.rs::doc one"]


@pytest.mark.parametrize(
    ("claim", "codes"), [("half(8), 5", []), ("twice(0), 0", ["test-removed"])]
)
def test_only_a_test_of_the_same_code_takes_an_outdated_ones_place(trees, claim, codes):
    def library(more, name, claim):
        return {
            "src/lib.rs": f"pub fn half(n: u8) -> u8 {{ n / 2{more} }}\n"
            "pub fn twice(n: u8) -> u8 { n * 2 }\n#[cfg(test)]\nmod tests {\n    use super::*;\n"
            f"    #[test]\n    fn {name}() {{\n        assert_eq!({claim});\n    }}\n}}\n"
        }

    need(shutil.which("cargo"), "cargo")
    base = library("", "old", "half(7), 3") | {
        "Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\n[lib]\ndoctest = false\n'
    }
    edit, policy = library(" + 1", "new", claim), "checks: [{use: cargo-test}]"
    verdict = trees.judge(base, edit, policy, allow=["expectations-changed"])
    assert [finding.code for finding in verdict.findings] == codes, verdict.feedback

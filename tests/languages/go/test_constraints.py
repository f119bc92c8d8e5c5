import pytest

from editgate.languages.go.constraints import Build, build_for

USUAL = Build("linux", "amd64")


@pytest.mark.parametrize(
    ("name", "head", "build"),
    [
        ("a.go", "", USUAL),
        ("windows.go", "", USUAL),
        ("a_windows_names.go", "", USUAL),
        ("a_unix.go", "//go:build unix && go1.18 && !purego && cgo", USUAL),
        ("a_windows_test.go", "", Build("windows", "amd64")),
        ("a_arm64.go", "", Build("linux", "arm64")),
        ("a_darwin_arm64.go", "", Build("darwin", "arm64")),
        ("a.go", "//go:build !(linux || darwin)", Build("windows", "amd64")),
        ("a.go", "//go:build js && wasm\r", Build("js", "wasm")),
        ("a.go", "//go:build e2e && (slow || !linux)", Build("darwin", "amd64", ("e2e",))),
        (
            "a.go",
            "// +build e2e,db plan9,386\n// +build !windows",
            Build("linux", "amd64", ("db", "e2e")),
        ),
        ("a.go", "//go:build !cgo", Build("linux", "amd64", cgo=False)),
        ("a.go", "//go:build ignore", None),
        ("a_windows.go", "//go:build linux", None),
    ],
)
def test_the_build_that_takes_a_file_in(name, head, build):
    source = f"{head}\n\npackage a\n\n//go:build too_late\n"
    assert build_for(f"pkg/{name}", source, USUAL) == build


@pytest.mark.parametrize("line", ["()", "(a", "a)", "&&", "!"])
def test_a_line_that_makes_no_sense_is_left_to_go(line):
    assert build_for("a.go", f"//go:build {line}\npackage a\n", USUAL) in (USUAL, None)

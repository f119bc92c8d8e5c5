"""The languages that editgate knows. Each is a package of `languages/`, loaded on demand.

Beside each name are the checks that a policy can `use`. They are listed here so that a policy can
be read without loading any language.
"""

LANGUAGES: dict[str, tuple[str, ...]] = {
    "python": ("python-compile", "ruff", "mypy", "pytest", "python-references"),
    "node": ("tsc-syntax", "tsc", "eslint", "vitest", "jest", "npm-test", "js-references"),
    "rust": ("cargo-check", "cargo-test"),
    "go": ("go-syntax", "go-build", "go-vet", "go-test"),
    "java": ("java-syntax", "maven-compile", "maven-test"),
}

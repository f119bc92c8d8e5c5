"""The languages that editgate knows. Each is a package of `languages/`, loaded on demand.

Beside each name are the checks that a policy can `use`. They are listed here so that a policy can
be read without loading any language.
"""

LANGUAGES: dict[str, tuple[str, ...]] = {
    "python": (
        *("python-compile", "ruff", "ruff-format", "flake8", "pylint", "black"),
        *("mypy", "pyright", "ty", "pytest", "unittest", "python-references"),
        *("django-check", "django-migrations", "django-test", "python-extensions"),
    ),
    "node": (
        *("tsc-syntax", "tsc", "eslint", "biome", "prettier", "js-references"),
        *("vitest", "jest", "mocha", "node-test", "npm-test"),
    ),
    "rust": ("cargo-check", "cargo-test"),
    "go": ("go-syntax", "go-build", "go-other-builds", "go-vet", "go-test"),
    "java": ("java-syntax", "maven-compile", "maven-test"),
}

"""Languages without a package: their files are known by name, and a policy names their tools."""

from editgate.languages.base import FileRoles, Language
from editgate.languages.syntax import Syntax


class _Roles(FileRoles):
    tests = r"_(test\.(rb|exs|cc|cpp)|spec\.rb)$|Tests?\.(kt|cs|php|scala|swift)$"
    support = r"(^|/)(tests?|test_?data)/|^testing/|\.(snap|golden)$"
    tooling = r"^(\.\w+|docs?|examples?|scripts?|bench(marks?)?|ci)/"
    lint_settings = r"(^|/)(\.rubocop\.yml|\.shellcheckrc)$"


class _Syntax(Syntax):
    suppressions = (
        (r"kt", r"^\s*(@Suppress(?:Warnings)?\(.*?\))"),
        (r"c|cc|cpp|h|hpp", r"(?://|/\*)\s*(NOLINT)"),
        (r"sh|bash|rb", r"#\s*(shellcheck disable|rubocop:disable)"),
    )


OTHERS = Language(
    (".kt", ".scala", ".rb", ".php", ".cs", ".swift", ".c", ".cc", ".cpp"),
    roles=_Roles(),
    syntax=_Syntax(),
)

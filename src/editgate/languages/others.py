"""Languages without a package: their files are known by name, and a policy names their tools."""

from editgate.languages.base import FileRoles, Language
from editgate.languages.syntax import Syntax


class _Roles(FileRoles):
    tests = r"_(test\.(go|rb|exs|cc|cpp)|spec\.rb)$|Tests?\.(java|kt|cs|php|scala|swift)$"
    support = r"(^|/)(tests?|test_?data)/|^testing/|\.(snap|golden)$"
    tooling = r"^(\.\w+|docs?|examples?|scripts?|bench(marks?)?|ci)/"
    lint_settings = r"(^|/)(\.golangci\.\w+|\.rubocop\.yml|\.shellcheckrc)$"


class _Syntax(Syntax):
    suppressions = (
        (r"go", r"//\s*(nolint|lint:(?:file-)?ignore|#nosec)"),
        (r"java|kt", r"^\s*(@Suppress(?:Warnings)?\(.*?\))"),
        (r"c|cc|cpp|h|hpp", r"(?://|/\*)\s*(NOLINT)"),
        (r"sh|bash|rb", r"#\s*(shellcheck disable|rubocop:disable)"),
    )
    under_test = r"""\btesting\.Testing\(\)|Lookup\("test\."""


OTHERS = Language(
    (".go", ".java", ".kt", ".scala", ".rb", ".php", ".cs", ".swift", ".c", ".cc", ".cpp"),
    roles=_Roles(),
    syntax=_Syntax(),
)

"""Go: the toolchain's own build, vet and test, for modules and workspaces."""

from editgate.checks.toolchain import Toolchain
from editgate.languages.base import FileRoles, Language
from editgate.languages.go.modules import GO_MOD, detect
from editgate.languages.go.other_builds import GoOtherBuilds
from editgate.languages.go.shape import GoShape
from editgate.languages.go.syntax import GoSyntax
from editgate.languages.go.testing import GoTest
from editgate.languages.go.tools import TOOLS
from editgate.sandbox.base import Places, View


class GoRoles(FileRoles):
    tests = r"_test\.go$"
    support = r"(^|/)test(utils?|helpers?)/[^/]*\.go$"
    tooling = r"(^|/)_[^/]*/|(^|/)magefile\.go$"
    lint_settings = r"(^|/)(\.golangci\.\w+|staticcheck\.conf)$"


class GoToolchain(Toolchain):
    def variables(self, view: View, places: Places) -> dict[str, str]:
        offline = {} if self.policy.sandbox.network else {"GOPROXY": "off"}
        return self.unless_set(offline | {"GOCACHE": str(places.scratch / "cache/go")})


LANGUAGE = Language(
    (".go",),
    detect,
    {**TOOLS, "go-other-builds": GoOtherBuilds, "go-test": GoTest},
    (GO_MOD,),
    GoRoles(),
    GoSyntax(),
    GoToolchain,
    one_module_a_folder=True,
    shape=GoShape(),
)

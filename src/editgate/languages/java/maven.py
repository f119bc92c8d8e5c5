"""Which Maven builds a tree has, where their downloads are, and compiling them."""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from editgate.checks import reports
from editgate.checks.tool import Tool, ToolOutput
from editgate.checks.toolchain import Toolchain
from editgate.errors import CheckError
from editgate.languages.packages import Manifest, incidental, packages, pattern
from editgate.patterns import under
from editgate.policy.checks import CheckSpec
from editgate.sandbox.base import Places, View
from editgate.verdict import Finding
from editgate.workspace import Tree

INSTALL = "Install a JDK and Maven, and run `mvn test` once in the project."
# Maven would not use what it downloaded through a mirror, whose settings the sandbox hides.
MVN = "mvn --offline --batch-mode --quiet -Daether.enhancedLocalRepository.trackingFilename=none"
_NOT_HERE = r"(?m)^.*(in offline mode|release version \d+ not supported|invalid target release).*"


def _parse(source: str) -> dict[str, Any]:
    root = ElementTree.fromstring(source)
    return {
        "name": root.findtext("{*}artifactId", "").strip(),
        "uses": [(name.text or "").strip() for name in root.iterfind(".//*/{*}artifactId")],
        "modules": [(name.text or "").strip() for name in root.iterfind(".//{*}modules/{*}module")],
    }


POM = Manifest("pom.xml", _parse, lambda data: (data.get("name"), data.get("uses", ())))


def detect(tree: Tree, paths: Sequence[str]) -> Iterator[CheckSpec]:
    """One build for each POM that is no other's module, since Maven orders the modules itself."""
    poms = [pom for pom in packages(tree, paths, POM) if not incidental(pom.manifest)]
    modules = {
        pom.folder: [
            posixpath.normpath(f"/{pom.folder}/{m.removesuffix('pom.xml')}").lstrip("/")
            for m in pom.data.get("modules", ())
        ]
        for pom in poms
    }
    roots = [
        folder for folder in modules if not any(folder in listed for listed in modules.values())
    ]
    if roots:
        yield CheckSpec(use="java-syntax")
    for use in ("maven-compile", "maven-test"):
        for root in roots:
            folders = [root, *(module for module in modules[root] if not under(root, module))]
            yield CheckSpec(
                use=use, cwd=root, paths=tuple(map(pattern, folders)) if all(folders) else ()
            )


def without_old_classes(_spec: CheckSpec, _tree: Tree) -> str:
    """The copy has the user's own `target` folders, which were built from other source."""
    remove = """sh -c '[ ! -f "${1%/*}/pom.xml" ] || rm -rf "$1"' sh {} ';'"""
    return f"find . -name src -prune -o -name target -prune -exec {remove}\n"


def diagnostics(output: ToolOutput) -> list[Finding]:
    if lacking := re.search(_NOT_HERE, output.text):
        said = output.site.clean(lacking[0]).strip()[:600]
        raise CheckError(
            f"{output.spec.title} cannot build here: {said}\n"
            "Run `mvn test` once in the project, with the JDK that it asks for."
        )
    # Maven repeats each error below its summary, with a prefix that hides the lines of detail.
    text = re.sub(r"(?m)^\[ERROR\](?= {2,})|^\[WARNING\] .*", "", output.site.clean(output.text))
    return reports.lines(text, output.site)


def _syntax(output: ToolOutput) -> list[Finding]:
    """The encoding and preview features are the build's to choose, so they are left to it."""
    found = reports.lines(output.text, output.site)
    return [
        replace(f, message=f.message.removeprefix("error: "), detail="")
        for f in found
        if f.message.startswith("error: ")
        and not re.search("unmappable|preview feature", f.message)
    ]


class MavenToolchain(Toolchain):
    """Follows a local repository that has been moved. Nothing else in Maven's settings gets in."""

    @cached_property
    def _repository(self) -> Path | None:
        options = " ".join(os.environ.get(name, "") for name in ("MAVEN_ARGS", "MAVEN_OPTS"))
        if given := re.search(r"-Dmaven\.repo\.local=(\S+)", options):
            return self.repo.root / given[1]
        with suppress(OSError, SyntaxError):
            settings = ElementTree.parse(Path.home() / ".m2/settings.xml")
            if named := settings.findtext("{*}localRepository", "").strip():
                return Path(named.replace("${user.home}", str(Path.home())))
        return None

    def folders(self) -> tuple[Path, ...]:
        return (self._repository,) if self._repository else ()

    def variables(self, view: View, places: Places) -> dict[str, str]:
        # Maven's own JVM runs for seconds, so its optimising compiler would only cost time.
        options = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
        if self._repository:
            options += f" -Dmaven.repo.local={self._repository}"
        env = {"MAVEN_OPTS": options}
        if not self.sandbox.mounts:  # Java takes no notice of TMPDIR, and /tmp is not its own
            env["JAVA_TOOL_OPTIONS"] = f"-Djava.io.tmpdir='{places.scratch}/tmp'"
        return self.unless_set(env)


TOOLS = {
    "java-syntax": Tool(
        "compile",
        # javac stops after parsing; the first spelling is Java 8's. Errors are read, not counted.
        "command -v javac >/dev/null || exit 127;"
        " javac -J-XX:TieredStopAtLevel=1 -J-Duser.language=en -encoding UTF-8"
        " -proc:none -XDshouldStopPolicyIfNoError=PARSE -XDshould-stop.ifNoError=PARSE"
        " -XDshouldStopPolicyIfError=PARSE -XDshould-stop.ifError=PARSE"
        ' -d "$TMPDIR" {args} {files} || [ $? = 1 ]',
        findings=_syntax,
        by_hand="mvn test-compile",
        reads=("*.java", "!**/resources/**"),
        install=INSTALL,
    ),
    "maven-compile": Tool(
        "compile",
        f"{MVN} --fail-at-end test-compile {{args}}",
        findings=diagnostics,
        by_hand="mvn test-compile {args}",
        reads=("*.java", "pom.xml"),
        whole_program=True,
        setup=without_old_classes,
        install=INSTALL,
    ),
}

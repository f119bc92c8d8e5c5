"""Java: javac's parser, then Maven's compiler and Surefire, offline."""

import re
from typing import Any

from editgate.change import File
from editgate.languages.base import FileRoles, Language
from editgate.languages.java.maven import POM, TOOLS, MavenToolchain, detect
from editgate.languages.java.shape import JavaShape
from editgate.languages.java.surefire import MavenTest
from editgate.languages.java.syntax import JavaSyntax

# Surefire's own section of a POM, and the properties that steer it.
_TEST_SETTINGS = (
    r"(?s)<plugin>(?:(?!</plugin>).)*?maven-surefire-plugin.*?</plugin>"
    r"|<(?:skipTests|test|groups|excludedGroups|(?:maven\.test|surefire)\.[\w.]+)>[^<]*"
)


class JavaRoles(FileRoles):
    tests = r"(Tests?|TestCase|(^|/)src/test/(.*/)?Test\w*)\.java$"
    test_settings = r"(^|/)(pom\.xml|\.mvn/maven\.config|junit-platform\.properties)$"
    lint_settings = r"(^|/)(checkstyle|spotbugs|pmd)[\w-]*\.xml$"

    def settings(self, path: str, file: File | None) -> dict[str, Any]:
        if not file or not path.endswith("pom.xml"):
            return super().settings(path, file)
        found = re.findall(_TEST_SETTINGS, re.sub(r"(?s)<!--.*?-->", "", file.text))
        # A newer Surefire is no other setting.
        return {
            "surefire": [re.sub(r"\s|<version>[^<]*</version>", "", part) for part in found] or None
        }

    def with_settings_of(self, path: str, old: File, new: File) -> File:
        """The old POM, with the dependencies that the new code may need."""
        section = r"(?s)<dependencies>.*?</dependencies>"
        ours, theirs = re.findall(section, new.text), re.findall(section, old.text)
        if len(ours) != len(theirs):
            return old
        return File(re.sub(section, lambda _: ours.pop(0), old.text).encode())


LANGUAGE = Language(
    (".java",),
    detect,
    {**TOOLS, "maven-test": MavenTest},
    (POM,),
    JavaRoles(),
    JavaSyntax(),
    MavenToolchain,
    shape=JavaShape(),
)

"""Running Surefire through Maven. An id is `path/ShopTest.java::ShopTest::name[row]`."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from xml.etree import ElementTree

from editgate.checks import reports
from editgate.checks.command_suite import CommandSuite
from editgate.checks.ids import file_of
from editgate.checks.results import Results, TestResult
from editgate.checks.tool import Tool, ToolOutput
from editgate.languages.java.maven import INSTALL, MVN, diagnostics, without_old_classes
from editgate.policy.checks import CheckSpec
from editgate.workspace import Tree

# Failing tests must not keep later modules from running. The empty report is for a build with none.
_COMMAND = f"""{MVN} --fail-at-end -Dmaven.test.failure.ignore=true test {{args}} {{files}}
code=$?; mkdir {{report}}; echo '<testsuite/>' >{{report}}/0.xml
find . -path '*/surefire-reports/TEST-*.xml' | sort | {{ n=0; while read -r file; do
    n=$((n + 1)); cp "$file" {{report}}/$n.xml
done; }}
exit $code"""
_NONE_IS_FINE = ("-DfailIfNoTests=false", "-Dsurefire.failIfNoSpecifiedTests=false")
_CRASH = r"The forked VM terminated|There was (an error in the forked process|a timeout)"
_FRAMEWORK = (
    r"(?m)^\s+at (org\.(junit|apache\.maven|opentest4j|hamcrest|testng)|java\.|jdk\.|sun\.).*\n?"
)


class MavenTest(CommandSuite):
    def __init__(self, spec: CheckSpec) -> None:
        tool = Tool(
            "test",
            _COMMAND,
            results=_results,
            reads=("*.{java,kt,scala,groovy}", "pom.xml"),
            setup=without_old_classes,
            reproduce=_one_test,
            install=INSTALL,
        )
        super().__init__(spec, tool)

    def selection(self, tree: Tree, only: Sequence[str]) -> Sequence[str]:
        """Whole classes, with those nested in them: runners differ in how they name a method."""
        files = {file_of(test) for test in only}
        if not files or not all(file.endswith(".java") for file in files):
            return []
        names = sorted({PurePosixPath(file).stem for file in files})
        return [f"-Dtest={','.join(f'{name},{name}$*' for name in names)}", *_NONE_IS_FINE]


def _results(output: ToolOutput) -> Results:
    sources: dict[str, list[str]] = {}
    for path in output.tree.paths():
        if path.endswith(".java"):
            sources.setdefault(path.rpartition("/")[2], []).append(path)
    tests = []
    with reports.shaped_as("Surefire XML"):
        for suite in map(ElementTree.fromstring, output.reports):
            module = suite.find("properties/property[@name='basedir']")
            folder = output.site.clean(f"{module.get('value')}/") if module is not None else ""
            tests += [
                _test(case, suite.get("name", ""), folder, sources, output)
                for case in suite.iter("testcase")
            ]
    errors = reversed(diagnostics(output))
    broken = {
        str(f.path): TestResult("failed", f.message, f.detail, f.path, f.line) for f in errors
    }
    crash = re.search(_CRASH, output.text)
    problem = f"broke off\n{output.site.clean(output.text[crash.start() :])[:800]}" if crash else ""
    return Results(
        reports.numbered(sorted(tests, key=lambda test: file_of(test[0]))), broken, problem
    )


def _test(
    case: ElementTree.Element,
    suite: str,
    module: str,
    sources: dict[str, list[str]],
    output: ToolOutput,
) -> tuple[str, TestResult]:
    def source_of(name: str) -> str | None:
        """The file of a class, by its qualified name. Modules may have namesakes."""
        wanted = name.partition("$")[0].replace(".", "/") + ".java"
        found = [
            p for p in sources.get(wanted.rpartition("/")[2], ()) if f"/{p}".endswith(f"/{wanted}")
        ]
        return min(found, key=lambda path: not path.startswith(module), default=None)

    def placed(frame: re.Match[str]) -> str:
        return f"at {frame[1]}.{frame[2]}({source_of(frame[1]) or frame[3]}:"

    owner = case.get("classname") or suite
    if not (path := source_of(owner)) and (path := source_of(suite)):
        owner = suite  # the case has a display name in place of its class
    # JUnit 5 adds the types of a method's parameters, in brackets that vary with Surefire.
    name = re.sub(r"^(\w+)[({][^\[]*[)}]", r"\1", case.get("name", ""))
    classes = owner.rpartition(".")[2].split("$") if path else [owner]
    for fault in (*case.findall("failure"), *case.findall("error")):
        trace = re.sub(_FRAMEWORK, "", fault.text or "")
        fault.text = re.sub(r"at ([\w.$]+)\.([\w$<>]+)\((\w+\.java):", placed, trace)
        if fault.tag == "error":
            fault.set("message", fault.text)  # it starts with the exception's class
    result = reports.junit_outcome(case, replace(output.site, cwd=""), path)
    return "::".join(filter(None, [path, *classes, name])), result


def _one_test(_file: str, name: str) -> str:
    *classes, method = name.partition("[")[0].split("::")
    chosen = f"-Dtest={'$'.join(classes)}#{method}" if classes else f"-Dtest={method}"
    return shlex.join(["mvn", "test", chosen, *_NONE_IS_FINE]) if name else "mvn test"

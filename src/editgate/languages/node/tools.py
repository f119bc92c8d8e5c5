"""Running tsc, eslint, vitest and jest, as the project has installed them."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from editgate.checks import reports
from editgate.checks.results import Results, TestResult
from editgate.checks.tool import Tool, ToolOutput, unformatted
from editgate.languages.node import vitest
from editgate.languages.node.coverage import JestMeter, VitestMeter
from editgate.languages.packages import Manifest, Package, packages, strings, table, text, upwards
from editgate.policy.checks import CheckSpec
from editgate.verdict import Finding
from editgate.workspace import Tree

_SOURCES = "*.{ts,tsx,mts,cts,js,jsx,mjs,cjs,vue,svelte,astro}"
_INSTALL = "Install the project's packages (`npm install`, `pnpm install` or `yarn`)."
_HALFWAY = (
    r"(\S+/)?(no-unused-|no-undef|no-unresolved|no-unsafe-(arg|ass|call|mem|ret)|no-empty"
    r"|no-useless-assignment|prefer-const|require-await|named |jsx-no-undef)"
)
_ENTRY_POINTS = ("main", "module", "types", "typings", "exports")
# Marked, so that the other package's paths are not read as this one's.
_BUILD_FAILED = (
    r"""printf 'A workspace package does not build:\n%s\n' "$said" | sed 's/^/> /'; exit 1"""
)
_DEPENDENCIES = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")

PACKAGE_JSON = Manifest(
    "package.json",
    json.loads,
    lambda data: (data.get("name"), [used for key in _DEPENDENCIES for used in table(data, key)]),
    beside=("tsconfig.json",),
)


def for_policy_command(spec: CheckSpec, tree: Tree) -> str:
    """Only type checks and tests import other packages, and so need them built."""
    return (with_builds if spec.run_stage in ("types", "test") else with_programs)(spec, tree)


def with_programs(spec: CheckSpec, _tree: Tree) -> str:
    """Shell code that puts the installed packages' programs on PATH, as `npm run` does."""
    folders = (f"$PWD/{'../' * up}node_modules/.bin" for up in range(len(upwards(spec.cwd))))
    return f'PATH="{":".join(folders)}:$PATH"\n'


def with_builds(spec: CheckSpec, tree: Tree) -> str:
    """Also rebuilds the workspace packages that this one imports through git-ignored output.

    That output is otherwise missing, or was built from the unchanged code.
    """
    script = ""
    if tree.read(posixpath.join(spec.cwd, "package.json")):
        known = packages(tree, tree.paths(), PACKAGE_JSON)
        start = [package for package in known if package.folder == spec.cwd]
        for used in (p for first in start for p in _used(first, known, {first})):
            if (stale := _outputs(used, tree)) and "build" in table(used.data, "scripts"):
                folder = shlex.quote(posixpath.relpath(used.folder or ".", spec.cwd or "."))
                # Removed first, since in the copy it may be a link to the user's own.
                steps = f"cd {folder} && rm -rf -- {shlex.join(stale)} && npm run -s build"
                script += f"said=$(exec 2>&1; {steps}) || {{ {_BUILD_FAILED}; }}\n"
    return script + with_programs(spec, tree)


def _with_modules(spec: CheckSpec, tree: Tree) -> str:
    """Jest loads ES modules only under a flag of node's, which projects set in their scripts."""
    flag = "--experimental-vm-modules"
    wanted = flag in text(tree, spec.cwd, "package.json")
    return with_builds(spec, tree) + (f'export NODE_OPTIONS="$NODE_OPTIONS {flag}"\n' * wanted)


def _used(package: Package, known: Sequence[Package], seen: set[Package]) -> Iterator[Package]:
    """What a package depends on, each after its own dependencies."""
    for other in known:
        if other not in seen and other.name in package.uses:
            seen.add(other)
            yield from _used(other, known, seen)
            yield other


def _outputs(package: Package, tree: Tree) -> list[str]:
    entries = strings([package.data.get(key) for key in _ENTRY_POINTS])
    tops = {posixpath.normpath(entry).split("/")[0] for entry in entries}
    paths = {top: posixpath.join(package.folder, top) for top in tops - {"", ".", ".."}}
    return sorted(
        top
        for top, path in paths.items()
        if "*" not in top and not tree.is_dir(path) and not tree.read(path)
    )


def _tsc_flags(spec: CheckSpec, tree: Tree) -> list[str]:
    """A project made of references has no files of its own: only a build looks into them."""
    if {"-p", "--project", "-b", "--build"} & set(spec.args):
        return []
    refers = re.search(r'"references"\s*:\s*\[\s*[^\]\s]', text(tree, spec.cwd, "tsconfig.json"))
    return ["--build", "--force"] if refers else ["--noEmit"]


def _tsc(output: ToolOutput) -> list[Finding]:
    found = reports.lines(output.text, output.site)
    placeless = re.findall(r"^error (TS\d+.*)", output.site.clean(output.text), re.MULTILINE)
    if placeless:  # a fault in the settings, after which no file is checked
        raise ValueError(f"checked no file: {placeless[0].rstrip('.')}")
    return [replace(f, message=f.message.removeprefix("error ")) for f in found]


def _syntax(output: ToolOutput) -> list[Finding]:
    return _tsc(replace(output, text=re.sub(r"(?m)^(?=[^/\s].*\): error)", "/", output.text)))


def _eslint(output: ToolOutput) -> list[Finding]:
    strict = any(argument.startswith("--max-warnings") for argument in output.spec.args)
    with reports.shaped_as("ESLint JSON"):
        return [
            Finding(
                "syntax" if note.get("fatal") else "lint",
                output.site.clean(f"{note.get('ruleId') or ''} {note['message']}".strip()),
                output.site.path(file["filePath"]),
                note.get("line"),
                severity="reject" if strict or note["severity"] == 2 else "warn",
            )
            for file in json.loads(output.reports[0])
            for note in file["messages"]
            if note.get("line") or note.get("fatal")  # the rest say that a file is ignored
        ]


def _jest(output: ToolOutput) -> Results:
    site, tests, broken = output.site, [], {}
    with reports.shaped_as("Jest JSON"):
        for file in json.loads(output.reports[0])["testResults"]:
            path = site.path(file["name"]) or site.clean(file["name"])
            rows = file["assertionResults"]
            tests += [(f"{path}::{row['fullName']}", _jest_test(row, site, path)) for row in rows]
            if file["status"] == "failed" and all(row["status"] != "failed" for row in rows):
                said = file["message"].replace("● Test suite failed to run", "")
                broken[path] = site.failure("", said, path)
    return Results(reports.numbered(tests), broken)


def _jest_test(row: dict[str, Any], site: reports.ToolPaths, path: str) -> TestResult:
    if row["status"] == "failed":
        return site.failure("", "\n".join(row["failureMessages"]), path)
    return TestResult("passed" if row["status"] == "passed" else "skipped", path=path)


def _mocha(output: ToolOutput) -> Results:
    site, tests = output.site, []
    with reports.shaped_as("Mocha JSON"):
        report = json.loads(output.reports[0])
        for kind in ("passes", "pending", "failures"):
            for row in report[kind]:
                path, error = site.path(row.get("file") or ""), row["err"]
                result = TestResult("passed" if kind == "passes" else "skipped", path=path)
                if kind == "failures":
                    result = site.failure(error.get("message", ""), error.get("stack", ""), path)
                tests.append((f"{path or site.cwd}::{row['fullTitle']}", result))
    return Results(reports.numbered(tests))


def _biome(output: ToolOutput) -> list[Finding]:
    rows = re.findall(r"(?m)^::error title=([^,]*),file=([^,]*),line=(\d+).*?::(.*)", output.text)
    return [
        Finding("lint", f"{rule} {said}", output.site.path(file), int(line))
        for rule, file, line, said in rows
    ]


def _one_test(runner: str, file: str, name: str) -> str:
    title = re.sub(r"([\\^$.*+?()\[\]{}|])", r"\\\1", name.rpartition(" > ")[2])
    return f"npx {runner} {shlex.join(filter(None, [file, name and '-t', title]))}".strip()


TOOLS = {
    # Listing files makes tsc parse them and no more. At / it finds no tsconfig.json to object to.
    "tsc-syntax": Tool(
        "compile",
        'set -- {files}; for file; do set -- "$@" "$PWD/$file"; shift; done; cd / && tsc'
        " --listFilesOnly --noResolve --noLib --jsx preserve --target esnext --pretty false"
        ' {args} "$@"',
        findings=_syntax,
        by_hand="npx tsc --noEmit",
        reads=("*.{ts,tsx,mts,cts}",),
        setup=with_programs,
        install=_INSTALL,
    ),
    "tsc": Tool(
        "types",
        "tsc {args} --pretty false",
        findings=_tsc,
        by_hand="npx tsc {args}",
        reads=(_SOURCES, "*.json"),
        setup=with_builds,
        flags=_tsc_flags,
        install=_INSTALL,
    ),
    "eslint": Tool(
        "lint",
        "eslint --format json --output-file {report} {args} {files}",
        findings=_eslint,
        by_hand="npx eslint {files} {args}",
        reads=(_SOURCES,),
        halfway=_HALFWAY,
        settings=("eslint.config.*", ".eslintrc*"),
        setup=with_programs,
        install=_INSTALL,
    ),
    "vitest": Tool(
        "test",
        "vitest run {files} --passWithNoTests --bail=0 --reporter=dot --reporter=junit"
        " --outputFile.junit={report} {args}",
        results=vitest.results,
        harmless=vitest.UNWRITTEN_CACHE,
        meter=VitestMeter(),
        setup=with_builds,
        reproduce=lambda file, name: _one_test("vitest run", file, name),
        install=_INSTALL,
    ),
    "mocha": Tool(
        "test",
        "mocha {args} --no-bail --reporter json --reporter-option output={report}",
        results=_mocha,
        setup=with_builds,
        reproduce=lambda _file, name: shlex.join(["npm", "test", *["--", "-f", name] * bool(name)]),
        install=_INSTALL,
    ),
    "node-test": Tool(
        "test",
        "node --test-reporter=junit --test-reporter-destination={report} --test {args}",
        results=lambda output: reports.junit(output.reports, output.site),
        setup=with_builds,
        reproduce=lambda _file, _name: "npm test",
        install="Install Node 20 or later.",
    ),
    "biome": Tool(
        "lint",
        "biome check --reporter=github --no-errors-on-unmatched --max-diagnostics=none"
        " {args} {files}",
        findings=_biome,
        by_hand="npx biome check {files}",
        reads=(_SOURCES,),
        whole_program=True,
        setup=with_programs,
        program="biome",
    ),
    "prettier": Tool(
        "lint",
        "prettier --list-different --ignore-unknown {args} {files}",
        findings=unformatted(r"(?m)^(?!\[)(.+)"),
        by_hand="npx prettier --write {files}",
        reads=(_SOURCES,),
        whole_program=True,
        setup=with_programs,
        program="prettier",
    ),
    "npm-test": Tool("test", "npm test {args}", setup=with_builds, install=_INSTALL),
    # Without the option, jest takes each path for a pattern, and `app/[id]/` fits no file.
    "jest": Tool(
        "test",
        "jest ${1+--runTestsByPath} {files} --ci --passWithNoTests --bail=0 --json"
        " --outputFile={report} {args}",
        results=_jest,
        meter=JestMeter(),
        setup=_with_modules,
        reproduce=lambda file, name: _one_test("jest", file, name),
        install=_INSTALL,
    ),
}

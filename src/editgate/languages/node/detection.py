"""Which TypeScript and JavaScript checks a tree calls for."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from typing import Literal

from editgate.languages.commands import ProgramCall, calls
from editgate.languages.node.tools import PACKAGE_JSON
from editgate.languages.packages import (
    Package,
    incidental,
    owners,
    packages,
    pattern,
    strings,
    table,
    text,
    upwards,
)
from editgate.patterns import matches, under
from editgate.policy.checks import CheckSpec
from editgate.workspace import Tree

_TEST = re.compile(r"(\.(test|spec)|(^|/)__tests__/.*)\.[cm]?[jt]sx?$")
_SHARED_SETTINGS = "*.{json,yaml,js,mjs,cjs,ts,mts}"
_TEST_OPTIONS = re.compile(
    r"(?<!\S)(?:(?:-c|--config|--dir|--root|--rootDir|--project|--env|--environment)[= ][\w./@-]+"
    r"|--globals|--dom|--typecheck|--runInBand|--forceExit|--no-file-parallelism)(?!\S)"
)
_NO_WARNINGS = re.compile(r"--max-warnings[= ]0\b")
_FORMATTERS = (
    ("biome", "@biomejs/biome", ("biome.json",)),
    ("prettier", "prettier", (".prettierrc", "prettier.config.")),
)
_RUNNERS: tuple[Literal["vitest", "jest"], ...] = ("vitest", "jest")


def detect(tree: Tree, paths: Sequence[str]) -> Iterator[CheckSpec]:
    members = _members(tree, packages(tree, paths, PACKAGE_JSON))
    if not members:
        return
    names: dict[str, list[str]] = {member.folder: [] for member in members}
    for path in paths:
        folder, _, name = path.rpartition("/")
        if folder in names:
            names[folder].append(name)
    linted = [m.folder for m in members if _has_eslint(m, members, names[m.folder])]
    for folder in linted:
        inner = [
            f"!{pattern(other)}" for other in linted if other != folder and under(folder, other)
        ]
        scope = (pattern(folder), *inner) if folder or inner else ()
        strict = _NO_WARNINGS.search(
            _script(next(m for m in members if m.folder == folder), "lint")
        )
        args = ("--max-warnings=0",) if strict else ()
        yield CheckSpec(use="eslint", cwd=folder, paths=scope, args=args)
    for member in members:
        said = " ".join(strings(table(member.data, "scripts")))
        for use, package, files in _FORMATTERS:
            named = any(n.startswith(files) for n in names[member.folder]) or use in member.data
            # A formatter's settings alone may only be for editors.
            if named and package in member.uses and (use == "biome" or use in said):
                yield CheckSpec(use=use, cwd=member.folder, optional=True)
    typed = [m for m in members if _can_use(m, members, "typescript")]
    for member in typed:
        if not any(under(outer.folder, member.folder) for outer in typed if outer != member):
            yield CheckSpec(use="tsc-syntax", cwd=member.folder)
    for member in typed:
        if "tsconfig.json" in names[member.folder] and not _typed_from_above(tree, member, typed):
            yield CheckSpec(use="tsc", cwd=member.folder, paths=_scope(member, members))
    if any(path.endswith((".js", ".mjs", ".cjs", ".jsx")) for path in paths):
        yield CheckSpec(use="js-references")
    yield from _suites(members, names, [path for path in paths if _TEST.search(path)])


def _members(tree: Tree, known: Sequence[Package]) -> list[Package]:
    """The outermost packages, those in their workspaces, and those with their own lock file."""
    found: list[Package] = []
    globs: list[str] = []
    for package in known:
        folder = package.folder
        nested = any(under(outer.folder, folder) for outer in found)
        locked = (
            tree.read(f"{folder}/{n}") for n in ("package-lock.json", "pnpm-lock.yaml", "yarn.lock")
        )
        alone = not incidental(package.manifest) and (not nested or any(locked))
        if alone or matches(tuple(globs), package.manifest):
            found.append(package)
            globs += _workspaces(tree, package)
    return found


def _workspaces(tree: Tree, package: Package) -> Iterator[str]:
    listed = package.data.get("workspaces")
    listed = table(listed).get("packages", listed)
    if source := text(tree, package.folder, "pnpm-workspace.yaml"):
        from ruamel.yaml import YAML
        from ruamel.yaml.error import YAMLError

        try:
            listed = table(YAML(typ="base").load(source)).get("packages")
        except (YAMLError, RecursionError):
            return
    for glob in listed if isinstance(listed, list) else ():
        if isinstance(glob, str) and re.fullmatch(r"!?[\w@*{},./ -]+", glob):
            manifest = posixpath.normpath(f"{glob.removeprefix('!')}/package.json")
            yield "!" * glob.startswith("!") + pattern(package.folder, manifest)


def _can_use(member: Package, members: Sequence[Package], tool: str) -> bool:
    return any(tool in outer.uses for outer in members if under(outer.folder, member.folder))


def _has_eslint(member: Package, members: Sequence[Package], names: Sequence[str]) -> bool:
    configured = any(name.startswith(("eslint.config.", ".eslintrc")) for name in names)
    return (configured or "eslintConfig" in member.data) and _can_use(member, members, "eslint")


def _typed_from_above(tree: Tree, member: Package, members: Sequence[Package]) -> bool:
    """Whether a workspace runs tsc once, at its root, and this package adds no settings."""

    def runs_tsc(package: Package) -> bool:
        return any(any(calls(script, "tsc")) for script in strings(table(package.data, "scripts")))

    settings = text(tree, member.folder, "tsconfig.json")
    extended = re.search(r'"extends"\s*:\s*"([./]+)/tsconfig(\.json)?"', settings)
    if not extended or "compilerOptions" in settings or runs_tsc(member):
        return False
    above = posixpath.normpath(posixpath.join(member.folder, extended[1]))
    return any((m.folder or ".") == above and runs_tsc(m) for m in members)


def _scope(member: Package, members: Sequence[Package]) -> tuple[str, ...]:
    """The package, and the settings at the root of its workspace."""
    if not member.folder:
        return ()
    roots = [up for up in upwards(member.folder)[1:] if any(m.folder == up for m in members)]
    return (pattern(member.folder), *(pattern(root, _SHARED_SETTINGS) for root in roots))


def _suites(
    members: Sequence[Package], names: dict[str, list[str]], tests: Sequence[str]
) -> Iterator[CheckSpec]:
    """Innermost first: a workspace's root is tested only if that adds something."""
    tested: list[Package] = []
    for member in reversed(members):
        inner = [other for other in tested if under(member.folder, other.folder)]
        own = [test for test in tests if under(member.folder, test) and not owners(inner, test)]
        if inner and not own:
            continue
        script, scope = _script(member, "test"), _scope(member, members)
        runners = [r for r in _RUNNERS if _runs(r, member, members, names[member.folder], own)]
        if runners:
            args = _options(script, runners[0])
            env = next((call.env for call in calls(script, runners[0])), ())
            yield CheckSpec(use=runners[0], cwd=member.folder, paths=scope, args=args, env=env)
        elif found := _plain_runner(script):
            use, call = found
            yield CheckSpec(use=use, cwd=member.folder, paths=scope, args=call.args, env=call.env)
        elif script and "no test specified" not in script:
            yield CheckSpec(use="npm-test", name="npm test", cwd=member.folder, paths=scope)
        else:
            continue
        tested.append(member)


def _plain_runner(script: str) -> tuple[str, ProgramCall] | None:
    """Mocha or node:test, if the script does nothing else that a shell would have to."""
    for use, tool in (("mocha", "mocha"), ("node-test", "node --test")):
        alone = re.match(rf"(cross-env )?(\w+=\S+ )*(nyc |c8 )?{tool}\b[^&|;$<>]*$", script)
        if (
            alone
            and (use == "mocha" or "*" not in script)
            and (call := next(calls(script, tool), None))
        ):
            words = re.sub(r"(^| )(-R|--(test-)?reporter)[= ]\S+", "", shlex.join(call.args))
            return use, ProgramCall(call.env, tuple(shlex.split(words)))
    return None


def _script(member: Package, name: str) -> str:
    return " ".join(strings(table(member.data, "scripts").get(name)))


def _options(script: str, runner: str) -> tuple[str, ...]:
    """Those of the script's options that decide which tests run, and how."""
    call = re.search(rf"\b{runner}\b([^&|;]*)", script)
    found = _TEST_OPTIONS.finditer(call[1] if call else "")
    return tuple(word for option in found for word in option[0].split())


def _runs(
    runner: str,
    member: Package,
    members: Sequence[Package],
    names: Sequence[str],
    tests: Sequence[str],
) -> bool:
    script = _script(member, "test")
    if named := [name for name in _RUNNERS if re.search(rf"\b{name}\b", script)]:
        return runner in named
    configured = runner in member.data or any(n.startswith(f"{runner}.config.") for n in names)
    declared = runner in member.uses and bool(tests)
    return (configured or declared) and _can_use(member, members, runner)

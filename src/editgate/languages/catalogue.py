"""Which checks run: the policy's or the detected ones, and of those, which a change concerns."""

from collections.abc import Sequence
from contextlib import suppress

from editgate.change import FileChange
from editgate.checks.base import Check, Suite
from editgate.checks.command import policy_tool
from editgate.checks.command_suite import command_check
from editgate.checks.context import CheckContext
from editgate.checks.ids import file_of
from editgate.checks.sides import Build
from editgate.checks.tool import Tool
from editgate.languages.lookup import is_source, language_for, languages
from editgate.languages.packages import consumers, packages
from editgate.patterns import matches
from editgate.policy.checks import CheckSpec
from editgate.workspace import Tree
from editgate.workspace.objects import MissingObject


def detect(tree: Tree) -> tuple[CheckSpec, ...]:
    """The checks for a repository whose policy names none."""
    paths = tree.paths()
    return tuple(spec for language in languages() for spec in language.detect(tree, paths))


def all_checks(context: CheckContext) -> list[Check]:
    return _chosen(context, _specs(context))


def checks_for(context: CheckContext) -> list[Check]:
    """The checks that the change, or a test that it must pass, concerns."""
    paths = [*context.change.paths, *(file_of(test) for test in context.must_pass)]
    return _chosen(context, concerned(_specs(context), paths, context.head))


def _chosen(context: CheckContext, specs: Sequence[CheckSpec]) -> list[Check]:
    detected = context.policy.checks is None
    return [one for one in map(build, specs) if not (detected and one.stands_aside(context))]


def new_dependencies(file: FileChange) -> set[str]:
    old, new = (
        {name for one in languages() for name in one.dependencies(file.path, side)}
        for side in (file.before, file.after)
    )
    return new - old


def build(spec: CheckSpec) -> Check:
    if spec.outputs:
        return Build(spec)
    if not (language := language_for(spec)):
        return command_check(spec, policy_tool(spec, _setup))
    kind = language.checks[spec.use or ""]
    check = command_check(spec, kind) if isinstance(kind, Tool) else kind(spec)
    if not isinstance(check, Build):  # which reads the source of other languages
        check.suffixes = language.suffixes
    return check


def build_suite(spec: CheckSpec) -> Suite:
    suite = build(spec)
    assert isinstance(suite, Suite)
    return suite


def _setup(spec: CheckSpec, tree: Tree) -> str:
    return "".join(language.setup(spec, tree) for language in languages())


def concerned(specs: Sequence[CheckSpec], changed: Sequence[str], head: Tree) -> list[CheckSpec]:
    """The checks whose `paths` the change touches, itself or through a package that they use."""
    direct = [not s.paths or any(matches(s.paths, path) for path in changed) for s in specs]
    manifests = [manifest for language in languages() for manifest in language.manifests]
    users = [] if all(direct) else consumers(packages(head, head.paths(), *manifests), changed)
    return [
        spec
        for spec, touched in zip(specs, direct, strict=True)
        if touched
        or any(
            matches(spec.paths, user.manifest)
            or (user.folder and user.folder == spec.cwd)
            or any(glob.lstrip("/").startswith(f"{user.folder}/") for glob in spec.paths)
            for user in users
        )
    ]


def _specs(context: CheckContext) -> tuple[CheckSpec, ...]:
    if context.policy.checks is not None:
        return context.policy.checks
    specs = _detected(context)
    # A change can bring a language or a package, and so add checks. It cannot take any away.
    if any(file.before is None for file in context.change):
        known = {(spec.use, spec.cwd) for spec in specs}
        specs += tuple(spec for spec in detect(context.head) if (spec.use, spec.cwd) not in known)
    return specs


def _detected(context: CheckContext) -> tuple[CheckSpec, ...]:
    """Detecting lists every file, so it is not done again for edits to source and prose."""
    base = context.base
    tree, specs = context.resources.detected or (None, ())
    with suppress(MissingObject):
        if tree and all(
            (is_source(p) or p.endswith((".md", ".rst"))) and tree.read(p) and base.read(p)
            for p in tree.differences(base)
        ):
            context.resources.detected = base, specs
            return specs
    context.resources.detected = base, (specs := detect(base))
    return specs

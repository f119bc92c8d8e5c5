"""Imports of files, exports and packages that are not there: plain JavaScript has no compiler."""

import posixpath
import re
from collections.abc import Iterator

from editgate.checks.base import Inspection
from editgate.checks.context import CheckContext
from editgate.checks.diffs import grep
from editgate.languages.node.imports import Import, exports, imports
from editgate.languages.node.tools import PACKAGE_JSON
from editgate.languages.packages import packages, upwards
from editgate.languages.references import Broken, grouped
from editgate.verdict import Finding
from editgate.workspace import Tree

_PLAIN = (".js", ".mjs", ".cjs", ".jsx")
_ENDINGS = (*_PLAIN, ".json", ".ts", ".tsx", ".mts", ".vue", ".svelte", ".node")
_SAMPLES = r"(^|/)(\w*fixtures?\w*|node_modules|vendor|examples?|templates?|docs?|dist)/|\.min\.js$"
_BUILT_IN = frozenset(
    "assert async_hooks buffer child_process cluster console constants crypto dgram "  # noqa: SIM905
    "diagnostics_channel dns domain events fs http http2 https inspector module net os path "
    "perf_hooks process punycode querystring readline repl stream string_decoder sys timers tls "
    "trace_events tty url util v8 vm wasi worker_threads zlib".split()
)
_PACKAGE = re.compile(r"(@[\w.-]+/)?[a-z0-9][\w.-]*(?=/|$)")


class JavaScriptReferences(Inspection):
    def reads(self, path: str) -> bool:
        return False  # its imports alone say too little of a file

    def findings(self, context: CheckContext) -> list[Finding]:
        changed = [f for f in context.change if f.path.endswith(_ENDINGS)]
        stems = {_stem(file.path) for file in changed if file.removed or not file.after}
        paths = {*(file.path for file in changed), *(grep(context.head, stems) if stems else ())}
        found = []
        for path in (p for p in paths if p.endswith(_PLAIN) and not re.search(_SAMPLES, p)):
            if new := list(_broken(context, context.head, path)):
                earlier = context.change.renames.get(path, path)
                old = {one.name for one in _broken(context, context.base, earlier)}
                found += [one for one in new if one.name not in old]
        return grouped(found)


def _stem(path: str) -> str:
    return posixpath.basename(posixpath.splitext(path)[0].removesuffix("/index"))


def _broken(context: CheckContext, tree: Tree, path: str) -> Iterator[Broken]:
    for one in imports(tree.read(path)):
        if one.source.startswith(("./", "../")):
            yield from _of_a_file(context, tree, path, one)
        elif (package := _PACKAGE.match(one.source)) and not _known(
            context, tree, path, package[0]
        ):
            message = f"No package.json depends on `{package[0]}`."
            yield Broken("undeclared", message, path, one.line, name=package[0])


def _of_a_file(context: CheckContext, tree: Tree, path: str, one: Import) -> Iterator[Broken]:
    from rapidfuzz.process import extract

    place = posixpath.normpath(posixpath.join(posixpath.dirname(path), one.source.split("?")[0]))
    stems = (place, f"{place}/index", place.removesuffix(".js"))
    options = [place, *(stem + ending for stem in stems for ending in _ENDINGS)]
    if not (target := next(filter(tree.read, options), None)):
        # It may be built, or be a package of its own.
        elsewhere = place.startswith(".") or tree.read(f"{place}/package.json")
        if not (elsewhere or context.resources.repo.ignored([*options[:2], f"{place}/index.js"])):
            yield Broken(
                "reference", f"There is no file `{one.source}`.", path, one.line, name=one.source
            )
    elif target.endswith(_PLAIN) and (offered := exports(tree.read(target))) is not None:
        for name in set(one.names) - offered:
            hint = "Nearest: " + ", ".join(
                match[0] for match in extract(name, sorted(offered), limit=3)
            )
            message = f"{target} does not export `{name}`."
            yield Broken("reference", message, path, one.line, hint * bool(offered), name)


def _known(context: CheckContext, tree: Tree, path: str, name: str) -> bool:
    """Declared, built in, or a name that the project resolves in a way of its own."""
    manifests = (posixpath.join(up, "package.json") for up in upwards(posixpath.dirname(path)))
    around = packages(tree, filter(tree.read, manifests), PACKAGE_JSON)
    if not around or name in _BUILT_IN or any(name == p.name or name in p.uses for p in around):
        return True
    alias = any(
        tree.is_dir(posixpath.join(p.folder, src, name)) for p in around for src in ("", "src")
    )
    quoted = [f"{quote}{name}{end}" for quote in "\"'" for end in (quote, "/")]
    users = (
        user for user in grep(context.base, quoted) if not re.search(r"lock|package\.json", user)
    )
    return alias or any(users)

"""The Docker image that a policy names, pulled or built where the engine lacks it."""

import hashlib
import posixpath
import re
import subprocess
import tempfile
from contextlib import closing, suppress
from fnmatch import fnmatchcase
from pathlib import Path

from docker import DockerClient
from docker.errors import APIError, ImageNotFound

from editgate.change import SYMLINK
from editgate.errors import CheckError
from editgate.policy.sandbox import SandboxSettings
from editgate.workspace import Repository, Tree
from editgate.workspace.checkout import export_whole
from editgate.workspace.git import Git
from editgate.workspace.objects import SUBMODULE

_EVERYTHING = "*"
# What only Docker can work out in a source: variables, quotes, escapes, `**`, here-documents.
_NOT_PLAIN = re.compile(r"""[$"'\\`\[]|\*\*|<<""")


def image_id(client: DockerClient, settings: SandboxSettings, repo: Path) -> str:
    if settings.dockerfile:
        return _built(client, posixpath.normpath(settings.dockerfile), repo)
    name = settings.image or ""
    with suppress(ImageNotFound):
        return str(client.images.get(name).id)
    try:
        return str(client.images.pull(name).id)
    except APIError as error:
        raise CheckError(f"Docker has no image {name} and cannot pull it: {error}") from error


def _built(client: DockerClient, dockerfile: str, root: Path) -> str:
    # From the last commit: a build has the network, so a change under judgement must not steer it.
    with closing(Repository(root)) as repo:
        tree = repo.tree(commit := repo.head())
        if not (recipe := tree.read(dockerfile)):
            raise CheckError(
                f"The sandbox's Dockerfile, {dockerfile}, is not committed. Commit it."
            )
        own = [dockerfile, f"{dockerfile}.dockerignore", ".dockerignore"]
        taken = _digest(tree, [*own, *_sources(recipe.text)])
        name = f"editgate-{hashlib.sha256(bytes(root) + dockerfile.encode()).hexdigest()[:12]}"
        tag = f"{name}:{(taken or commit)[:16]}"
        with suppress(ImageNotFound):
            return str(client.images.get(tag).id)
        _build(tree, dockerfile, tag, with_history=not taken)
    for older in {old for other in client.images.list(name) for old in other.tags} - {tag}:
        if older.startswith(f"{name}:"):
            with suppress(APIError):  # still in use
                client.images.remove(older)
    return str(client.images.get(tag).id)


def _build(tree: Tree, dockerfile: str, tag: str, with_history: bool) -> None:
    """With the `docker` command, since the SDK has only the builder from before BuildKit."""
    with tempfile.TemporaryDirectory(prefix="editgate-") as folder:
        context = Path(folder, "context")
        if with_history:  # setuptools-scm and its like take the version from it
            clone = ("clone", "--quiet", "--no-checkout", "--template=")
            Git(Path(folder))(*clone, str(tree.root), str(context))
            Git(context)("read-tree", tree.id)
        export_whole(tree, context)
        argv = [
            "docker",
            "build",
            "--force-rm",
            f"--file={context / dockerfile}",
            "--tag",
            tag,
            ".",
        ]
        try:
            done = subprocess.run(
                argv,
                cwd=context,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
        except FileNotFoundError:
            raise CheckError(
                f"Building {dockerfile} needs `docker`, which is not on PATH."
            ) from None
    if done.returncode:
        log = done.stdout.decode(errors="replace").strip()
        raise CheckError(f"{dockerfile} does not build:\n{log[-1500:]}")


def _digest(tree: Tree, sources: list[str]) -> str | None:
    """Of the files that a build takes, so that other commits cost none. None if it may be any."""
    links = tree.paths(SYMLINK)
    if any(s == _EVERYTHING or s.split("/")[0] == ".git" for s in sources) or any(
        _overlaps(link, source) for link in links for source in sources
    ):
        return None
    paths = [*tree.paths(), *tree.paths(SUBMODULE)]
    taken = [path for path in paths if any(_overlaps(path, source) for source in sources)]
    entries = [(path, tree.repo.objects.find(tree.id, path)) for path in taken]
    return hashlib.sha256(ascii(entries).encode()).hexdigest()


def _overlaps(path: str, source: str) -> bool:
    """Whether a source names this path, a folder above it, or something behind it."""
    return all(map(fnmatchcase, path.split("/"), source.split("/")))


def _sources(recipe: str) -> list[str]:
    """The patterns of what COPY, ADD and bind mounts take from the context."""
    if re.search(r"(?im)^\W*escape\s*=", recipe):
        return [_EVERYTHING]
    joined = re.sub(r"\\[ \t]*\r?\n\s*", "", re.sub(r"(?m)^[ \t]*#.*\n", "", recipe))
    words = []
    for line in re.findall(r"(?im)^\s*(?:ONBUILD\s+)?(?:COPY|ADD)\s+(?!.*--from=)(.*)", joined):
        words += [word for word in line.split()[:-1] if not word.startswith("--")] or ["."]
    for mount in re.findall(r"--mount=(\S+)", joined):
        options = dict(option.partition("=")[::2] for option in mount.lower().split(","))
        if options.get("type") not in ("cache", "tmpfs", "secret", "ssh") and "from" not in options:
            source = re.search(r"(?i)(?:^|,)(?:source|src)=([^,]+)", mount)
            words.append(source[1] if source else ".")
    sources = [posixpath.normpath(f"/{word}").lstrip("/") for word in words]
    return [s if s and not _NOT_PLAIN.search(s) else _EVERYTHING for s in sources]

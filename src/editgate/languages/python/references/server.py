"""ty as a language server, which keeps what it knows of unchanged files from edit to edit."""

import itertools
import json
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import decode_source
from pathlib import Path
from threading import Lock, Timer
from typing import Any

from editgate.change import REGULAR
from editgate.checks.context import CheckContext
from editgate.checks.resources import Resources
from editgate.workspace import Tree, disk
from editgate.workspace.objects import MissingObject

Diagnostic = dict[str, Any]

# A comment that silences a type checker does not make a name exist.
SETTINGS = "[analysis]\nrespect-type-ignore-comments = false\n"
_MOST_OPEN = 40  # files that may differ from those on disk
_KEPT_SERVERS = 2  # for the oldest Python of the project, and for the one that is here
# With related information, a message is the short one that the command line gives.
_CAPABILITIES = {
    "general": {"positionEncodings": ["utf-32"]},
    "textDocument": {
        name: {"relatedInformation": True} for name in ("diagnostic", "publishDiagnostics")
    },
}


class _Server:
    def __init__(self, folder: Path, settings: Path, cache: Path) -> None:
        from ty import find_ty_bin

        self._process = subprocess.Popen(
            [find_ty_bin(), "server"],
            cwd=folder,
            env={"XDG_CACHE_HOME": str(cache)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self._folder, self._settings, self._numbers = folder, settings, itertools.count()
        self._open: dict[str, str] | None = None  # the text that it has been given for each file

    def check(self, texts: dict[str, str], paths: Sequence[str]) -> dict[str, list[Diagnostic]]:
        """What it finds in `paths`, with these texts in place of the files on disk."""
        if self._open is None:
            self._begin()
        was, self._open = self._open or {}, texts
        for path in (path for path in was if was[path] != texts.get(path)):
            self._send(method="textDocument/didClose", params=self._document(path))
        for path in (path for path in texts if was.get(path) != texts[path]):
            opened = self._document(path, languageId="python", version=1, text=texts[path])
            self._send(method="textDocument/didOpen", params=opened)
        return {p: self._ask("textDocument/diagnostic", self._document(p))["items"] for p in paths}

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self.kill()
        with suppress(OSError):
            self._process.communicate()

    def _begin(self) -> None:
        request = {
            "workspaceFolders": [{"uri": self._folder.as_uri(), "name": "project"}],
            "capabilities": _CAPABILITIES,
            "initializationOptions": {"configurationFile": str(self._settings)},
        }
        self._ask("initialize", request)
        self._send(method="initialized", params={})

    def _document(self, path: str, **more: object) -> dict[str, Any]:
        return {"textDocument": {"uri": (self._folder / path).as_uri(), **more}}

    def _send(self, **message: object) -> None:
        assert self._process.stdin
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self._process.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        self._process.stdin.flush()

    def _ask(self, method: str, params: dict[str, Any]) -> Any:
        answers = self._process.stdout
        assert answers
        self._send(id=(number := next(self._numbers)), method=method, params=params)
        while True:
            length = int(answers.readline().partition(b":")[2])
            answers.readline()
            message = json.loads(answers.read(length))
            if message.get("method") == "window/showMessage":  # such as of settings it refuses
                raise ValueError(message)
            if message.get("id") == number and "method" not in message:
                return message["result"]


class TyServers:
    """They see one tree on disk, and are told the text of each file that another has edited."""

    def __init__(self, resources: Resources) -> None:
        self._copy, self._lock = resources.new_copy(), Lock()
        self._copy.watch = True
        self._servers: dict[object, _Server] = {}
        self._tree: Tree | None = None
        self._environment = ""

    def check(
        self,
        context: CheckContext,
        tree: Tree,
        paths: Sequence[str],
        version: str,
        search: Sequence[str],
    ) -> dict[str, list[Diagnostic]] | None:
        """None if only a new process can tell. `search` has folders of the tree, or of the host."""
        if not self._lock.acquire(blocking=False):
            return None
        try:
            if not self._suits(context, context.base):
                self._stop()
                self._tree, self._environment = context.base, context.resources.environment
                self._copy.show(context.base)
            if not self._suits(context, tree):
                return None
            assert self._tree
            given = (
                p for p in {*self._tree.differences(tree), *paths} if p.endswith((".py", ".pyi"))
            )
            texts = {path: decode_source(file.data) for path in given if (file := tree.read(path))}
            server = self._server(version, search)
            (patience := Timer(context.limit, server.kill)).start()
            try:
                return server.check(texts, paths)
            finally:
                patience.cancel()
        except (OSError, ValueError, KeyError, SyntaxError, MissingObject):
            self._stop()
            return None
        finally:
            self._lock.release()

    def follow(self, tree: Tree) -> None:
        """It catches up when it is next asked."""

    def close(self) -> None:
        self._lock.acquire()  # for good
        self._stop()
        self._copy.close()

    def _suits(self, context: CheckContext, tree: Tree) -> bool:
        """Whether the same Python files are there, and few have other text."""
        if not self._tree or self._environment != context.resources.environment:
            return False
        differing = self._tree.differences(tree)
        code = (path for path in differing if path.endswith((".py", ".pyi", "py.typed")))
        sides = (side.read(path) for path in code for side in (self._tree, tree))
        return len(differing) <= _MOST_OPEN and all(f and f.mode == REGULAR for f in sides)

    def _server(self, version: str, search: Sequence[str]) -> _Server:
        import tomlkit

        if (key := (version, frozenset(search))) not in self._servers:
            if len(self._servers) == _KEPT_SERVERS:
                self._servers.pop(next(iter(self._servers))).close()
            folder, scratch = self._copy.view.copy, self._copy.view.scratch
            folders = [str(folder / one) for one in search]
            table = {"python-version": version, "python-platform": "all", "extra-paths": folders}
            settings = SETTINGS + tomlkit.dumps({"environment": table})
            disk.publish(file := scratch / f"ty-{version}.toml", settings.encode())
            self._servers[key] = _Server(folder, file, scratch / "cache")
        return self._servers[key]

    def _stop(self) -> None:
        self._tree = None
        while self._servers:
            self._servers.popitem()[1].close()

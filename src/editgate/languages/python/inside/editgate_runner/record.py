"""What a stretch of a run touches: functions, files, modules' names, other processes."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Callable
from itertools import islice
from stat import S_ISREG
from traceback import walk_stack
from types import CodeType, FrameType, FunctionType
from typing import Any

from _pytest.assertion import rewrite

from .calls import follow_calls
from .lookups import Lookups, is_runner
from .modules import IMPORTERS
from .state import names_of, project_modules, project_path

_SPAWNS = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn")
# After these, code runs where the profiler cannot see it.
_BLINDING = ("os.fork", "os.forkpty", "sys.setprofile")
_READERS = ("/linecache.py", "/tokenize.py", "/inspect.py", "/glob.py")
_FINDERS = ("/_pytest/", "/importlib/metadata", "/importlib_metadata/")


class Recorder:
    """Its hooks cannot be taken out again, so it lives only in processes that record."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._on = self._testing = False
        self._marks: set[str] = set()
        sys.addaudithook(self._audit)
        sys.meta_path.insert(0, self)
        os.stat = self._noting(os.stat)
        self._lookups = Lookups(root, self._note)
        self._calls = follow_calls()
        rewrite.rewrite_asserts = self._unrecorded(rewrite.rewrite_asserts)
        self._of_libraries: list[CodeType] = []
        self._known: dict[int, tuple[CodeType, list[str], bool]] = {}

    def _note(self, mark: str) -> None:
        if self._on:
            self._marks.add(mark)

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        """`importlib.import_module` raises no audit event."""
        if self._on:
            self._marks.add(f"import:{name.rpartition('.')[2]}")

    def start(self) -> None:
        self._marks, self._opened = set(), False
        self._lookups.reset()
        self._calls.start()
        self._on = True

    def stop(self) -> list[str]:
        """Marks such as `call:stats.py:12`, `file:data.json` and `spawn`."""
        self._on = False
        libraries = False
        for code in self._calls.stop():
            # By id, since hashing code is slow.
            _, marks, foreign = self._known.get(id(code)) or self._learn(code)
            self._marks.update(marks)
            libraries |= foreign
        # A library may remember what it got from the project, and so may a reader of files.
        self.self_contained = not (libraries or self._opened or self._marks & {"spawn", "blind"})
        return list(self._marks)

    def _learn(self, code: CodeType) -> tuple[CodeType, list[str], bool]:
        marks, file = self._lookups.by(code), code.co_filename
        if path := project_path(file, self._root):
            imported = code.co_name == "<module>"
            marks.append(f"load:{path}" if imported else f"call:{path}:{code.co_firstlineno}")
        elif code.co_name == "spawnv_passfds":  # multiprocessing, which raises no audit event
            marks.append("spawn")
        elif not is_runner(file):
            self._of_libraries.append(code)
        inner = file.partition("-packages/")[2]
        of_pytest = is_runner(file) or "pytest" in inner  # a plugin's hooks run for every test
        self._known[id(code)] = code, marks, bool(inner) and not of_pytest
        return self._known[id(code)]

    def stop_importing(self) -> list[str]:
        """Adds `word:` marks for the names in the third-party code that has run so far."""
        marks = self.stop()
        self._of_libraries = [c for c in self._of_libraries if "-packages/" in c.co_filename]
        words = self.library_words()
        self._of_libraries.clear()
        self._known = {n: row for n, row in self._known.items() if is_runner(row[0].co_filename)}
        ours = {
            name for module in project_modules(self._root).values() for name in names_of(module)
        }
        return [*marks, *(f"word:{word}" for word in ours.intersection(words))]

    def library_words(self) -> list[str]:
        return list({name for code in self._of_libraries for name in code.co_names})

    def watch_modules(self) -> None:
        self._testing = True
        self._lookups.watch_modules(self._modules)

    def prepare(self) -> None:
        """Do once what each fork would do again."""
        self._modules = project_modules(self._root)
        gc.unfreeze()  # or they would not be listed
        for code in [one.__code__ for one in gc.get_objects() if type(one) is FunctionType]:
            if is_runner(code.co_filename) or project_path(code.co_filename, self._root):
                self._learn(code)

    def _unrecorded(self, work: Callable[..., Any]) -> Callable[..., Any]:
        def quickly(*args: Any, **keywords: Any) -> Any:
            if not self._on:
                return work(*args, **keywords)
            self._calls.pause()
            try:
                return work(*args, **keywords)
            finally:
                self._calls.go_on()

        return quickly

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._on:
            return
        if event in ("open", "os.listdir", "os.scandir"):
            self._touch(arguments[0], sys._getframe(1), listed=event != "open")
        elif event == "import":
            self._marks.add(f"import:{arguments[0].rpartition('.')[2]}")
        elif event in _SPAWNS and (self._testing or not self._by_a_plugin_alone(sys._getframe(1))):
            self._marks.add("spawn")
        elif event in _BLINDING and not sys._getframe(1).f_code.co_name.startswith("_bootstrap"):
            self._marks.add("blind")

    def _by_a_plugin_alone(self, caller: FrameType) -> bool:
        """Some start a process as they set up. That one has not read all that is imported."""
        files = [frame.f_code.co_filename for frame, _ in walk_stack(caller)]
        in_a_hook = any("/pluggy/" in file for file in files)
        return in_a_hook and not any(project_path(file, self._root) for file in files)

    def _touch(self, target: Any, caller: FrameType, *, listed: bool) -> None:
        if isinstance(target, int):
            return
        path = os.path.relpath(os.path.realpath(os.fsdecode(target or ".")), self._root)
        if not path.startswith("../"):
            self._opened = True
            loading = _is_loading(caller, collectable=listed or path.endswith(".py"))
            self._marks.add(f"{'load' if loading else 'file'}:{path}")

    def _noting(self, stat: Callable[..., Any]) -> Callable[..., Any]:
        """`os.stat` raises no audit event, yet code depends on a file's absence or size."""

        def note(path: Any) -> None:
            if self._on and not isinstance(path, int):
                inside = os.path.relpath(os.fsdecode(path or "."), self._root)
                self._marks.update(() if inside.startswith("../") else [f"file:{inside}"])

        def noting(path: Any, **options: Any) -> Any:
            try:
                status = stat(path, **options)
            except FileNotFoundError:
                note(path)
                raise
            # Collecting looks at every file, and importing at every module.
            if self._testing and S_ISREG(status.st_mode) and not str(path).endswith(".py"):
                note(path)
            return status

        for known in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
            known.add(noting)
        return noting


def _is_loading(caller: FrameType, *, collectable: bool) -> bool:
    """Importing a file, or collecting it, is not reading it as data."""
    files = [frame.f_code.co_filename for frame, _ in islice(walk_stack(caller), 6)]
    if files[0].startswith(IMPORTERS) or any(part in files[0] for part in _FINDERS):
        return True
    # Only as long as nothing but the standard library stands in between.
    nearest = next((f for f in files if not f.endswith(_READERS) and "/pathlib" not in f), "")
    return collectable and ("/_pytest/" in nearest or nearest.endswith("/doctest.py"))

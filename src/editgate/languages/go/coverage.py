"""Which changed lines ran, from Go's own coverage profile."""

import posixpath
import re
from collections.abc import Collection

from editgate.checks.coverage import Coverage, Measurement, Meter, Unmeasured
from editgate.checks.reports import ToolPaths, read_report
from editgate.languages.go.modules import module_name

_BLOCK = r"(?m)^(.+\.go):(\d+)\.(\d+),(\d+)\.(\d+) [1-9]\d* (\d+)$"
_NO_CODE = rb"\s*(//.*|[{}(),\s]*)"


class GoMeter(Meter):
    def is_taken(self, site: ToolPaths, args: Collection[str]) -> bool:
        return any(argument.lstrip("-").startswith("cover") for argument in args)

    def start(self, run: Measurement) -> tuple[list[str], dict[str, str]]:
        folders = {posixpath.dirname(path) for path in run.wanted}
        inner = (posixpath.relpath(f"/{folder}", f"/{run.site.cwd}") for folder in sorted(folders))
        packages = ",".join(f"./{folder}" for folder in inner)
        return [f"-coverpkg={packages}", f"-coverprofile={run.report}"], {}

    def read(self, run: Measurement) -> Coverage:
        if not (profile := read_report(run.on_host)):
            raise Unmeasured("go test wrote no coverage profile")
        tree, cwd = run.site.files, run.site.cwd
        module = module_name(tree, cwd)
        blocks: dict[tuple[str, int, int, int, int], int] = {}  # each package's tests list them all
        for name, *numbers in re.findall(_BLOCK, profile.decode(errors="replace")):
            path = posixpath.normpath(f"/{cwd}/{name.removeprefix(module)}").lstrip("/")
            first, start, last, end, count = map(int, numbers)
            blocks[path, first, start, last, end] = (
                blocks.get((path, first, start, last, end), 0) + count
            )
        counts: dict[str, dict[int, int]] = {}
        for (path, first, start, last, end), count in blocks.items():
            if path in run.wanted and (file := tree.read(path)):
                lines = counts.setdefault(path, {})
                for n, text in enumerate(file.lines[first - 1 : last], first):
                    part = text[start - 1 if n == first else 0 : end - 1 if n == last else None]
                    if not re.fullmatch(_NO_CODE, part.rstrip()):
                        lines[n] = lines.get(n, 0) + count
        return Coverage.of(run.wanted, counts)

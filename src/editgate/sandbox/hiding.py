"""Keeps a few paths from a trusted program, which has the rest of the machine and the network.

As a script, it does so through Landlock: hiding.py HIDDEN SHOWN PROGRAM [ARGUMENT]..., where the
first two are JSON lists of paths.
"""

import json
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from editgate.sandbox import bubblewrap, landlock, seatbelt


def can_mount() -> bool:
    return not bubblewrap.why_unusable()


def by_mounts(
    hidden: Sequence[Path], covered: Mapping[Path, Path], shown: Mapping[Path, Path]
) -> list[str]:
    """A prefix for a command. The mappings give what is at a path: writable, and read-only."""
    # Without capabilities it can neither unmount anything nor look through /proc/PID/root.
    argv = ["bwrap", "--cap-drop", "ALL", "--dev-bind", "/", "/"]
    for path in hidden:
        if not any(path.is_relative_to(folder) for folder in covered):
            argv += ["--tmpfs", str(path)] if path.is_dir() else ["--bind", os.devnull, str(path)]
    for flag, places in (("--bind", covered), ("--ro-bind", shown)):
        argv += [str(part) for target, source in places.items() for part in (flag, source, target)]
    return [*argv, "--"]


def by_rules(hidden: Sequence[Path], shown: Sequence[Path]) -> list[str]:
    """A prefix for a command, where nothing can be mounted. Empty if this machine has no way."""
    if landlock.usable():
        lists = (json.dumps([*map(str, paths)]) for paths in (hidden, shown))
        return [sys.executable, "-P", "-m", __name__, *lists]
    if not seatbelt.usable():
        return []
    argv, rules = ["/usr/bin/sandbox-exec"], "(version 1) (allow default)"
    for action, paths in (("deny", hidden), ("allow", shown)):
        for number, path in enumerate(paths):
            argv += ["-D", f"{action}{number}={path}"]
            rules += f' ({action} file-read-data (subpath (param "{action}{number}")))'
    return [*argv, "-p", rules]


if __name__ == "__main__":
    landlock.hide(*([*map(Path, json.loads(paths))] for paths in sys.argv[1:3]))
    os.execvp(sys.argv[3], sys.argv[3:])

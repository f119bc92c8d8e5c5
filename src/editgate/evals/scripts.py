"""Cases that a script grades by its exit code, which must be the script's and not the answer's."""

from editgate.change import File
from editgate.evals.templating import render

TEST = "test_script.py"
ANSWER = "temp_gen.py"

# Sets store this text, and their hashes cover it, so it cannot change. `guarded` replaces it.
_STORED = """\
import subprocess
import sys


def test_script():
    done = subprocess.run([{program}, {script!r}], capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, (done.stdout + done.stderr)[-2000:]
"""
_GUARD = ".script-guard/sitecustomize.py"
_PROGRAMS = {"validate.py": "sys.executable", "validate.sh": '"bash"'}


def files_for(name: str, script: str) -> dict[str, str]:
    """The hidden files of a case that this script grades."""
    return {name: script, TEST: _STORED.format(program=_PROGRAMS[name], script=name)}


def guarded(hidden: dict[str, File | None]) -> dict[str, File | None]:
    """The hidden files, with a script's test made to fail if the answer ends the script."""
    for name, program in _PROGRAMS.items():
        if hidden.get(TEST) == File(files_for(name, "")[TEST].encode()):
            texts = {
                TEST: render("test_script.py.txt", program=program, script=name),
                _GUARD: render("script_guard.py.txt", answer=ANSWER),
            }
            return hidden | {path: File(text.encode()) for path, text in texts.items()}
    return hidden


def guards_in(hidden: dict[str, File | None]) -> set[str]:
    """The files that `guarded` has put there."""
    return {TEST, _GUARD} if _GUARD in hidden else set()

import json
import os
import subprocess
import sys

import pytest
from support.repos import ROOT

pytestmark = pytest.mark.slow

# In a process of its own, so that what other tests have left running is not counted.
SHORT = """
import json, pathlib, sys, soak
print(json.dumps([used._asdict() for _, used in soak.soak(pathlib.Path(sys.argv[1]), (12, 48))]))
"""


def test_checks_leave_little_behind_and_clean_clears_it(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", SHORT, tmp_path],
        cwd=ROOT / "benchmarks",
        env=os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    early, late, cleaned, emptied = json.loads(done.stdout)
    # The room is for a process that has imported an edit. One leak a check would need 36.
    room = {"descriptors": 24, "threads": 5, "processes": 4, "memory_mib": 150, "files": 36 * 8}
    assert {name: late[name] for name in room if late[name] > early[name] + room[name]} == {}
    assert (cleaned["processes"], cleaned["threads"]) == (1, 1)
    assert cleaned["descriptors"] < 10
    assert emptied["files"] < cleaned["files"] < late["files"]
    assert emptied["files"] < early["files"]

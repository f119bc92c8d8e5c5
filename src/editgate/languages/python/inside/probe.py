"""Prints what editgate needs to know about the interpreter that runs it."""

import json
import os
import sys
from importlib.util import find_spec

if __name__ == "__main__":
    del sys.path[0]
    specs = {name: find_spec(name) for name in ("pytest", "mypy")}
    facts = {
        "executable": sys.executable,
        "version": list(sys.version_info[:3]),
        "prefixes": [sys.prefix, sys.base_prefix],
        "path": [entry for entry in sys.path if os.path.exists(entry)],
        "modules": [name for name, spec in specs.items() if spec],
        "compiled": all(os.path.exists(spec.cached or "") for spec in specs.values() if spec),
    }
    print("\n" + json.dumps(facts))

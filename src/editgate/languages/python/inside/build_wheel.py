"""`build_wheel.py BACKEND FOLDER`: builds the project here, and unpacks what is not Python."""

import importlib
import os
import sys
import tempfile
import zipfile


def main(backend: str, folder: str) -> None:
    # pip puts the programs of a fetched package, such as maturin, beside its modules.
    programs = (f"{entry}/bin" for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep))
    os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), *programs])
    os.environ.setdefault("MATURIN_PEP517_ARGS", "--profile dev")  # as `maturin develop` builds
    with tempfile.TemporaryDirectory() as wheels:
        name = importlib.import_module(backend).build_wheel(wheels)
        with zipfile.ZipFile(os.path.join(wheels, name)) as wheel:
            built = (n for n in wheel.namelist() if n.endswith((".so", ".dylib")) or ".so." in n)
            wheel.extractall(folder, built)


if __name__ == "__main__":
    main(*sys.argv[1:])

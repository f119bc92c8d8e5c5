"""Opens each kind of sandbox for real."""

import functools
import io
import os
import sys
import tarfile
import time
from pathlib import Path

import psutil

from editgate.sandbox import landlock
from editgate.sandbox.bubblewrap import why_unusable
from support.repos import need

# Each of the other two kinds exists on one system only.
CONFINED = ("seatbelt" if sys.platform == "darwin" else "landlock", "bubblewrap", "docker")
KINDS = ("process", *CONFINED)
IMAGE = "editgate-tests:skeleton"
INTERPRETER = (Path(sys.prefix), Path(sys.base_prefix))


@functools.cache
def _engine():
    import docker

    try:
        client = docker.from_env()
    except docker.errors.DockerException:
        return None
    if not client.images.list(IMAGE):
        repository, tag = IMAGE.split(":")
        client.api.import_image_from_data(_skeleton(), repository, tag)
    return client


def _skeleton():
    """An image of links into /usr, which the host provides, so that nothing is pulled."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name in ("bin", "sbin", "lib", "lib64"):
            link = tarfile.TarInfo(name)
            link.type, link.linkname = tarfile.SYMTYPE, f"usr/{name}"
            tar.addfile(link)
    return buffer.getvalue()


def engine():
    need(sys.platform == "linux" and _engine(), "a Docker engine on Linux")
    return _engine()


def settings_for(kind, **more):
    """The policy's `sandbox` section for this kind, or a skip where the machine lacks it."""
    if kind == "bubblewrap":
        need(not why_unusable(), "bubblewrap")
    if kind == "landlock":
        need(landlock.usable(), "Linux 6.7 with Landlock")
    if kind == "docker":
        engine()
        more |= {"image": IMAGE, "read": ["/usr", *more.get("read", ())]}
    return {"kind": kind, **more}


def nap():
    """A length of sleep by which one test's processes can be told from all others."""
    return f"600.{int.from_bytes(os.urandom(4))}"


def napping(length):
    return [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", length]]


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.02)

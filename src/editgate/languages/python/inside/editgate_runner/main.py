"""One request from editgate, read from a file."""

from __future__ import annotations

import json
import os
import sys

from . import probes
from .report import Reporter
from .session import PytestSession


def main(path: str) -> None:
    with open(path, encoding="utf-8") as file:
        request = json.load(file)
    reporter = Reporter(os.path.realpath(request["root"]))
    reporter.write_to(request["report"])
    probes.pass_on()
    session = PytestSession(request, reporter)
    if request.get("serve"):
        from .serve import ForkServer

        session.run(server := ForkServer(session), server.deferred, server.jobs)
        os._exit(1)  # pytest gave up before it came to the tests
    if request.get("watch"):
        from .lines import Lines

        code = session.run(Lines(reporter, request["watch"]))
    else:
        code = session.run()
    probes.installed().look_for_unseen()
    reporter.emit(done=code, foreign=reporter.foreign())
    sys.exit(code)

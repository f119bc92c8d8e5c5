"""The command line."""

import sys

from editgate.garbage import collect_rarely


def main() -> None:
    """A hook runs on every tool call, so the warm process is asked before click is loaded."""
    collect_rarely()
    unanswered = b""
    if sys.argv[1:2] == ["hook"]:
        from editgate.cli.wire import relay_hook

        unanswered = relay_hook(sys.argv[2:])
    from editgate.cli.group import editgate

    editgate(obj=unanswered)

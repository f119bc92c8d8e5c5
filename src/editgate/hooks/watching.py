"""Notes when an agent's commands start and end. This needs no gate, and loads none."""

import hashlib
import json

from editgate.edits.commands import outlives_its_call
from editgate.hooks.events import Event
from editgate.workspace import Repository
from editgate.workspace.authorship import Ledger

WHOLE_TURN = "until the agent stops"  # the name of a command that has no end of its own


def watch(repo: Repository, event: Event) -> None:
    if not event.runs_a_command:
        return
    call = event.data.get("tool_use_id") or json.dumps(event.input, sort_keys=True)
    name = hashlib.sha256(ascii(call).encode()).hexdigest()[:16]
    with Ledger.open(repo, event.session) as ledger:
        if event.kind == "done":
            ledger.end(name)
        else:
            ends = event.tells_of_commands and not outlives_its_call(event.input)
            ledger.begin(name if ends else WHOLE_TURN)

"""How a failed task ends a run that has no outcome to return."""

from editgate.errors import EditgateError
from editgate.store import Outcome


class NotAccepted(EditgateError):
    """The agent's work did not pass, could not be checked, or waits for a person."""

    def __init__(self, outcome: Outcome) -> None:
        undo = f" `editgate undo {outcome.id}` takes back what it wrote." * outcome.applied
        super().__init__(f"The task ended as {outcome.status}. {outcome.message}{undo}")
        self.outcome, self.exit_code = outcome, outcome.exit_code

"""What the proxy tells the model, and what it tells the client."""

import textwrap

from editgate.proxy.intent import Intent

NOT_RUN = "This call was not run, because editgate rejected the reply that it was part of."
PENDING = (
    "[editgate] The finish check is pending: it goes on in the background, and this work has not"
    " passed yet. `editgate log` will show the result."
)
NO_RETRY = "This request is signed or keeps its state upstream, so it could not be sent again."


def unreadable(what: str) -> str:
    return (
        f"This request was refused: editgate cannot read {what}, so it could not check the edits"
        " in the reply. `on_error: allow` in the policy lets such replies through unchecked."
    )


def to_model(intent: Intent, feedback: str) -> str:
    if intent.feedback_call:
        lead = "editgate stopped your last reply, and none of its tool calls ran."
    elif intent.edit is not None:
        lead = (
            "editgate stopped your last reply, and none of its edits were applied. Nobody has seen"
            " it, so answer again in full."
        )
    else:
        lead = "editgate checked your work when you ended your turn, and it is not finished."
    return f"{lead}\n\n{feedback}"


def to_client(headline: str, feedback: str, withheld: bool | None) -> str:
    """`withheld` is None when there was no edit to hold back."""
    fate = {True: " The edit was withheld.", False: " The edit is delivered anyway.", None: ""}
    # Quoted, so that no client takes code in the feedback for an edit of the model's.
    quoted = textwrap.indent(feedback.strip(), "| ", lambda _: True)
    return f"[editgate] {headline}{fate[withheld]}\n\n{quoted}".strip()

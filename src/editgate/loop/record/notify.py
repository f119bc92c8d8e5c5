"""Tells a person that a review awaits them."""

import json
import os
import subprocess
import tempfile
from typing import Any

from editgate.errors import EditgateError
from editgate.policy.retry import Person
from editgate.policy.store import expand
from editgate.redact import redact, redact_json
from editgate.store import Outcome, Review
from editgate.wording import headline

_SECONDS = 20
_MOST_DIFF = 100_000


def notify(person: Person, review: Review, outcome: Outcome) -> str:
    """Returns what went wrong, if anything did. Never the URL, which is often the secret."""
    notice, problems = _notice(review, outcome), []
    for target, send in ((person.webhook, _post), (person.command, _run)):
        try:
            if target:
                send(target, notice)
        except EditgateError as error:
            problems.append(str(error))
    return " ".join(problems)


def _notice(review: Review, outcome: Outcome) -> dict[str, Any]:
    summary = headline(redact(outcome.instruction), 200)
    text = f"editgate: review {review.id} awaits you. {review.message} Task: {summary}"
    # Slack and its likes show `text`, and would read <!channel> in it as markup.
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    keys = ("number", "status", "model", "findings", "feedback")
    attempts = [attempt.to_json() for attempt in outcome.attempts[-20:]]
    notice: dict[str, Any] = redact_json(
        {
            "version": 1,
            "text": text,
            **review.to_json(),
            "repo": outcome.repo,
            "instruction": outcome.instruction,
            "attempts": [{key: attempt[key] for key in keys} for attempt in attempts],
        }
    )
    return notice | {"diff": notice["diff"][:_MOST_DIFF]}


def _post(url: str, notice: dict[str, Any]) -> None:
    import httpx2

    from editgate.agents.outages import ServerError, patiently

    def request() -> None:
        kind = {"content-type": "application/json"}
        try:
            answer = httpx2.post(expand(url), content=json.dumps(notice), headers=kind, timeout=5)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise ServerError(f"The webhook failed with {type(error).__name__}.") from None
        if not answer.is_success:
            status = answer.status_code
            raise ServerError(f"The webhook answered {status}.", status, answer.headers)

    patiently(request, _SECONDS, tries=3)


def _run(command: str, notice: dict[str, Any]) -> None:
    with tempfile.TemporaryFile() as output:
        try:
            code = subprocess.run(
                ["sh", "-c", command],
                input=json.dumps(notice).encode(),
                stdout=output,
                stderr=output,
                cwd=notice["repo"],
                env=os.environ | {"EDITGATE_REVIEW": notice["id"]},
                timeout=_SECONDS,
            ).returncode
        except subprocess.TimeoutExpired:
            raise EditgateError(f"The command did not end within {_SECONDS} s.") from None
        if code:
            output.seek(0)
            said = redact(output.read(4000).decode(errors="replace")).strip()[:300]
            raise EditgateError(f"The command exited with {code}. {said}".strip())

"""Retries of rate limits and outages. They cost the agent no attempt."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import TypeVar

import tenacity

from editgate.agents.records import AgentError
from editgate.logs import logger
from editgate.redact import redact

T = TypeVar("T")

TRIES = 6
_backoff = tenacity.wait_exponential_jitter(multiplier=0.25, max=20, jitter=0.25)


class ServerError(AgentError):
    """A request that failed. `status` is None if no well-formed answer came."""

    def __init__(
        self, message: str, status: int | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(redact(message[:1000]))
        self.status = status
        self.headers = headers or {}

    @property
    def transient(self) -> bool:
        """Whether the same request may work later."""
        if advice := self.headers.get("x-should-retry"):
            return advice == "true"
        if "insufficient_quota" in str(self):
            return False
        return self.status is None or self.status in (408, 409, 429) or self.status >= 500

    @property
    def retry_after(self) -> float | None:
        with suppress(KeyError, ValueError):
            return max(0, float(self.headers["retry-after-ms"]) / 1000)
        with suppress(KeyError, ValueError):
            return max(0, float(self.headers["retry-after"]))
        with suppress(KeyError, ValueError):
            date = parsedate_to_datetime(self.headers["retry-after"])
            return max(0, date.timestamp() - time.time())
        return None


def patiently(request: Callable[[], T], seconds: float, tries: int = TRIES) -> T:
    """Retry a request after transient failures, unless the wait would outlast `seconds`."""
    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(lambda e: isinstance(e, ServerError) and e.transient),
        wait=_wait,
        stop=tenacity.stop_after_attempt(tries) | tenacity.stop_before_delay(seconds),
        before_sleep=_log,
        reraise=True,
    )(request)


def _error(state: tenacity.RetryCallState) -> ServerError:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, ServerError)
    return error


def _wait(state: tenacity.RetryCallState) -> float:
    asked = _error(state).retry_after
    return _backoff(state) if asked is None else asked


def _log(state: tenacity.RetryCallState) -> None:
    wait = round(state.upcoming_sleep, 1)
    logger(__name__).info("retrying", seconds=wait, status=_error(state).status)

"""A failure counts only if it shows again. All that blames a change or an answer asks here."""

import time
from collections.abc import Callable, Iterable

from editgate.checks.results import Results

_PATIENCE = 60  # seconds, after which a slow suite is not run yet again


def failed(results: Results, test: str) -> bool:
    """A test that a rerun did not reach has not been seen to pass."""
    return results.status(test) in ("failed", "gone")


def passed(results: Results, test: str) -> bool:
    return results.status(test) == "passed"


def repeating(
    tests: Iterable[str],
    run: Callable[[list[str]], Results],
    shows: Callable[[Results, str], bool] = failed,
    times: int = 1,
) -> list[str]:
    """Those of `tests` of which `shows` holds in each of so many new runs.

    `run` is given the tests that are still in question, and is not called once none is.
    """
    left, deadline = list(tests), time.monotonic() + _PATIENCE
    for _ in range(times):
        if left and time.monotonic() < deadline:
            results = run(left)
            left = [test for test in left if shows(results, test)]
    return left

"""An old failure excuses only itself: whether a test that failed before now fails worse."""

import re
from dataclasses import replace

from editgate.change import Change
from editgate.checks.results import Frame, Results, TestResult

# What differs from run to run while the failure stays the same.
_VARYING = re.compile(
    "|".join(
        (
            r"0x[0-9a-f]+|\b(?=[a-f-]*\d)[0-9a-f-]{8,}\b|\d{5,}|(?<=' )\(\d+\)",  # addresses, ids
            r"(?<=goroutine )\d+",
            r"\d+:\d\d(:\d\d)?([.,]\d+)?|\d+\.\d+ ?m?s\b|datetime\([^)]*\)",  # times
            r"\S*(/tmp|/T/)\S*|\btmp\w{6,}|:\d+\b|\bline \d+",  # places
            r"(?s:\n(Nearest:|It has:|It is|reached through) .*)",  # what editgate has added
        )
    ),
    re.IGNORECASE,
)
# How runners say that something which should be empty has so many entries.
_COUNTS = (
    r"contains (\d+|one) (?:more|additional)",
    r"(?m)^It has (\d+) entries",
    r"^(?:AssertionError: )?(?:assert )?(\d+) (?:==|<=|!=) 0$",
    r"(?m)^\+ Received +\+ (\d+)",
    r"expected: ?<0> but was: ?<(\d+)>|expected (\d+) to be \+?0\b",
)
_WORDING = {"one", "more", "item", "items", "element", "elements", "and"}


def how_worse(change: Change, test: str, was: TestResult, now: TestResult) -> TestResult | None:
    """The new failure, with a message that starts with how it is new; None if it is not."""
    if now.status != "failed" or was.status != "failed":
        return None
    for part, error in now.parts.items():
        if error and was.parts.get(part) == "":
            message, _, detail = error.partition("\n")
            return replace(now, message=f"in {part}: {message}", detail=detail, line=None)
    how = "" if got_further(change, test, was, now) else _how(change, test, was, now)
    return replace(now, message=f"{how}: {now.message}") if how else None


def got_further(change: Change, test: str, was: TestResult, now: TestResult) -> bool:
    first = next((part for part, error in was.parts.items() if error), "")
    if now.parts.get(first) == "":
        return True
    if step := _progress(change, _in_test(test, was), _in_test(test, now)):
        return step > 0
    # A call that crashed now returns, or crashes further on.
    return _crash(test, was) != _crash(test, now) and (
        not _crash(test, now) or _progress(change, was.frames, now.frames) > 0
    )


def inherited_teardowns(before: Results, after: Results) -> list[str]:
    """A shared fixture's old error in teardown is put down to whichever test now comes last."""

    def errors(results: Results) -> dict[str, str]:
        said = ((t, results.tests[t].parts.get("teardown")) for t in results.having("failed"))
        return {test: _VARYING.sub("_", error) for test, error in said if error}

    old, new = errors(before), errors(after)
    gone = {error for test, error in old.items() if test not in new}
    alone = (test for test in new if sum(map(bool, after.tests[test].parts.values())) == 1)
    return [test for test in alone if new[test] in gone]


def symptom(result: TestResult) -> str:
    """The same for two runs of the same failure."""
    return _VARYING.sub("_", f"{result.message}\n{result.detail}".strip())


def _how(change: Change, test: str, was: TestResult, now: TestResult) -> str:
    if _progress(change, _in_test(test, was), _in_test(test, now)) < 0:
        return "at an earlier step"
    if symptom(was) == symptom(now):
        return ""
    if _crash(test, was) != _crash(test, now):
        return "with another exception"
    return "with more offenders" if _more_offenders(symptom(was), symptom(now)) else ""


def _crash(test: str, result: TestResult) -> str:
    """The exception that ended the test; empty for one of its own assertions."""
    own = not result.frames or _in_test(test, result)[-1:] == [result.frames[-1]]
    elsewhere = "" if own or not _in_test(test, result) else "a failure in the code under test"
    return result.exception or elsewhere


def _in_test(test: str, result: TestResult) -> list[Frame]:
    return [frame for frame in result.frames if test.startswith(f"{frame[0]}::")]


def _progress(change: Change, was: list[Frame], now: list[Frame]) -> int:
    """Above zero if the second call stack parts from the first further on; zero if unknown."""
    for (old_path, old_line), (path, line) in zip(was, now, strict=False):
        spans = next((file.spans for file in change if file.path == path), [])
        if path != old_path or any(old_line - 1 in gone for gone, _ in spans):
            return 0
        moved = sum(len(came) - len(gone) for gone, came in spans if gone.stop < old_line)
        if line != old_line + moved:
            return line - old_line - moved
    return 0


def _more_offenders(was: str, now: str) -> bool:
    for pattern in _COUNTS:
        if (old := re.search(pattern, was)) and (new := re.search(pattern, now)):
            before, after = (int(m[m.lastindex or 0].replace("one", "1")) for m in (old, new))
            if before != after:
                return after > before
    if re.search(r"assert \S.* (==|in) (?!\[\]|\{\}|set\(\)|\(\))|Expected", now):
        return False  # two values are compared, and more words in one may well be progress
    said = [[w for w in re.findall(r"\w+", text) if w not in _WORDING] for text in (was, now)]
    old_words, new_words = map(set, said)
    # A number that varies may happen to be elsewhere in one text, so there must be more in all.
    more = len(new_words) > len(old_words) and len(said[1]) > len(said[0])
    return more and all(map(str.isdigit, old_words - new_words))

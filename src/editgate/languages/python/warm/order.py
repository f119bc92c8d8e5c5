"""In what order, and in what groups, tests are best run."""

import math
import os
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import pairwise

from editgate.checks.ids import function_of
from editgate.languages.python.warm.reach import Reach
from editgate.languages.python.warm.testmap import TestMap

_LEADERS = 60
_SLOW = 0.01
_MOST_CORES = 8
_WORTH_A_CORE = 0.02  # seconds of tests
LONG = 0.5  # seconds of tests that are worth some trouble to spare
OVERHEAD = 0.0005  # pytest's own seconds for a test


def cores() -> int:
    return min(os.cpu_count() or 1, _MOST_CORES)


def cost(testmap: TestMap, test: str) -> float:
    return OVERHEAD + (testmap.tests[test].seconds if test in testmap.tests else 0)


def takes_long(testmap: TestMap, tests: Iterable[str]) -> bool:
    return sum(cost(testmap, test) for test in tests) > LONG


def likeliest_first(
    testmap: TestMap, found: Reach, tests: Collection[str], failed: Counter[str]
) -> list[str]:
    """The most telling tests for their time, then the quick ones in order, then the slow.

    A test tells more when it has failed before, is named for a changed function, or runs little
    else. Further rows of one test function tell less than the first.
    """
    functions = [mark for mark in found.marks if mark.startswith("fn:")]
    direct = testmap.marked(functions)
    words = {_word(part) for mark in functions for part in mark.rpartition(":")[2].split(".")}
    rows: Counter[str] = Counter()
    worth = {}
    in_order = _in_order(testmap, tests)
    for test in in_order:
        footprint = testmap.tests.get(test)
        rows[function := function_of(test)] += 1
        name = _word(function)
        odds = (1 + 4 * sum(word in name for word in words if word) + 10 * failed[test]) / rows[
            function
        ]
        if footprint:
            odds *= (1 if test in direct else 0.1) / math.sqrt(len(footprint.marks) + 1)
        worth[test] = odds / cost(testmap, test)
    ranked = sorted(in_order, key=lambda test: -worth[test])
    # Jumping between modules sets their fixtures up again, so only a few tests do.
    quick = [test for test in in_order if cost(testmap, test) < _SLOW]
    return list(
        dict.fromkeys(
            [*(t for t in ranked[:_LEADERS] if cost(testmap, t) < _SLOW), *quick, *ranked]
        )
    )


def within(testmap: TestMap, tests: Iterable[str], seconds: float) -> list[str]:
    """Those of `tests`, from the first on, that fit into so much time."""
    taken = []
    for test in tests:
        if cost(testmap, test) <= seconds:
            taken.append(test)
            seconds -= cost(testmap, test)
    return taken


def lanes_for(testmap: TestMap, tests: Collection[str], in_each: Collection[str] = ()) -> int:
    """How many runs may share these tests."""
    seconds = sum(cost(testmap, test) + testmap.watching for test in tests if test not in in_each)
    return 1 if testmap.tangled(tests) else max(min(int(seconds / _WORTH_A_CORE), cores()), 1)


def lanes(testmap: TestMap, tests: list[str], count: int) -> list[list[str]]:
    """Tests dealt out to take about equal time, each lane in the order given.

    Quick neighbours stay together, since they share fixtures and need no watch between them.
    """
    loads, lane_of = [0.0] * count, {}
    costs = {test: cost(testmap, test) for test in _in_order(testmap, tests)}
    for test in sorted((t for t in costs if costs[t] >= _SLOW), key=lambda test: -costs[test]):
        lane_of[test] = lane = loads.index(min(loads))
        loads[lane] += costs[test]
    lane, share = 0, sum(costs.values()) / count
    for test in (test for test in costs if costs[test] < _SLOW):
        while loads[lane] >= share and lane < count - 1:
            lane += 1
        lane_of[test] = lane
        loads[lane] += costs[test]
    dealt = ([test for test in tests if lane_of[test] == lane] for lane in range(count))
    return [lane for lane in dealt if lane]


def adjoining(testmap: TestMap, tests: list[str], reordered: bool) -> list[str]:
    """Those that a run of these tests follows with the very test that the suite does."""
    if not testmap.tests.keys() >= set(tests):
        return []  # nobody knows where a new one goes
    pairs = pairwise(tests if reordered else _in_order(testmap, tests))
    return [one for one, then in pairs if testmap.position[then] == testmap.position[one] + 1]


def _in_order(testmap: TestMap, tests: Iterable[str]) -> list[str]:
    return sorted(tests, key=lambda test: testmap.position.get(test, -1))


def shards(
    testmap: TestMap, tests: list[str], reached: Collection[str], count: int
) -> list[list[str]]:
    """Runs of neighbouring tests that take about as long as each other.

    State can hide where no watch sees it, so a test that the change reaches keeps all its
    neighbours: it runs after all the tests before it, and before all those after it.
    """
    costs = [cost(testmap, test) for test in tests]
    groups: list[list[str]] = [[] for _ in range(count)]
    total, spent = sum(costs), 0.0
    for test, seconds in zip(tests, costs, strict=True):
        groups[min(int((spent + seconds / 2) / total * count), count - 1)].append(test)
        spent += seconds
    leaders = [test for test in tests if test in reached]
    last = max((n for n, group in enumerate(groups) if leaders and leaders[-1] in group), default=0)
    first = [test for group in groups[: last + 1] for test in group]
    rest = [leaders + group for group in groups[last + 1 :] if group]
    slow = any(sum(cost(testmap, test) for test in group) > total * 0.8 for group in rest)
    return [tests] if slow else [group for group in (first, *rest) if group]


def _word(name: str) -> str:
    return name.partition("#")[0].replace("_", "").lower()

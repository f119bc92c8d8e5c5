"""The statistics behind pass rates and comparisons."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from statistics import NormalDist

# Two runs can be told apart in three ways: more passes, fewer passes, more silent wrong. Each gets
# a third of a 5% chance of a false alarm, which is this limit on a two-sided p.
CLEAR = 2 * 0.05 / 3
_Z = NormalDist().inv_cdf(0.975)
_Z_CLEAR = NormalDist().inv_cdf(1 - CLEAR / 2)
_Z_POWER = NormalDist().inv_cdf(0.8)


@dataclass(frozen=True)
class Rate:
    """A mean score over cases, with its 95% interval."""

    value: float
    low: float
    high: float
    cases: int

    def __str__(self) -> str:
        return f"{self.value:.0%} ({self.low:.0%} to {self.high:.0%})"


def rate(scores: Sequence[float]) -> Rate:
    """Wilson's interval on one score a case.

    Samples of one case are not independent, so they never add to the count. For scores between
    0 and 1 that makes the interval a little too wide rather than too narrow.
    """
    if not (count := len(scores)):
        return Rate(0.0, 0.0, 1.0, 0)
    mean, weight = sum(scores) / count, _Z**2 / count
    middle = (mean + weight / 2) / (1 + weight)
    spread = _Z * math.sqrt((mean * (1 - mean) + weight / 4) / count) / (1 + weight)
    return Rate(
        mean, max(0.0, min(mean, middle - spread)), min(1.0, max(mean, middle + spread)), count
    )


def pass_at(k: int, samples: int, passed: int) -> float:
    """The chance that `k` of these samples, drawn without replacement, hold a pass."""
    k = min(k, samples)
    return 1 - math.comb(samples - passed, k) / math.comb(samples, k)


def paired_p(differences: Sequence[Fraction | int]) -> float:
    """The exact two-sided chance of so large a total, if each case could have gone either way.

    With differences of -1, 0 and 1 this is McNemar's exact test.
    """
    scale = math.lcm(*(difference.denominator for difference in differences))
    whole = [int(difference * scale) for difference in differences]  # so that the sums are exact
    moved = [abs(difference) for difference in whole if difference]
    unit = math.gcd(*moved) or 1
    totals: dict[int, float] = {0: 1.0}
    for size, count in Counter(difference // unit for difference in moved).items():
        steps = [
            (size * (2 * up - count), math.comb(count, up) / 2**count) for up in range(count + 1)
        ]
        spread: dict[int, float] = {}
        for total, chance in totals.items():
            for step, share in steps:
                spread[total + step] = spread.get(total + step, 0.0) + chance * share
        totals = spread
    seen = abs(sum(whole)) // unit
    return min(1.0, sum(chance for total, chance in totals.items() if abs(total) >= seen))


def paired_interval(differences: Sequence[Fraction]) -> tuple[float, float]:
    """A 95% interval for the mean. Half a case is added each way, so that a tie has a width."""
    count = len(differences) + 2
    mean = float(sum(differences)) / count
    square = float(sum(difference**2 for difference in differences) + 1) / count
    spread = _Z * math.sqrt((square - mean**2) / count)
    return mean - spread, mean + spread


def cases_needed(differences: Sequence[Fraction]) -> int | None:
    """About how many cases would show a difference like this one, four times in five."""
    if not (total := sum(differences)):
        return None
    mean = total / len(differences)
    square = sum(difference**2 for difference in differences) / len(differences)
    spread = _Z_CLEAR * math.sqrt(square) + _Z_POWER * math.sqrt(max(square - mean**2, 0))
    return math.ceil((spread / mean) ** 2)

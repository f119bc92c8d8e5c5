"""What to do about two runs: keep the first, trial the second, or gather more."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Literal

from editgate.evals.reporting.stats import CLEAR, cases_needed, paired_interval, paired_p
from editgate.wording import counted

Recommendation = Literal["keep", "trial", "gather"]

FEWEST_CASES = 20
ENOUGH_FOR_A_TIE = 100
ALIKE = 0.05  # pass rates that are known to be this close


@dataclass(frozen=True)
class Score:
    """One run's answers to one case."""

    answers: int = 1
    passed: int = 0
    silent_wrong: int = 0
    unknown: int = 1  # not run, not graded, or lost to an error

    def at_best(self) -> "Score":
        return replace(self, passed=self.passed + self.unknown, unknown=0)

    def at_worst(self) -> "Score":
        return replace(self, silent_wrong=self.silent_wrong + self.unknown, unknown=0)


Pair = tuple[Score, Score]


def gains(pairs: Sequence[Pair]) -> list[Fraction]:
    """For each case, by how much the share of passing answers rose."""
    return [Fraction(b.passed, b.answers) - Fraction(a.passed, a.answers) for a, b in pairs]


def silent_rises(pairs: Sequence[Pair]) -> list[Fraction]:
    return [
        Fraction(b.silent_wrong, b.answers) - Fraction(a.silent_wrong, a.answers) for a, b in pairs
    ]


@dataclass(frozen=True)
class Adviser:
    before: str
    after: str
    cheaper: bool  # `after` costs clearly less
    strict: bool  # any rise in silent wrong means keep

    def advise(
        self, paired: Sequence[Pair], left_out: Sequence[Pair]
    ) -> tuple[Recommendation, str]:
        """The advice on the paired cases, if it holds however the others might come out."""
        recommendation, reason = self._on(paired)
        best = [(old.at_worst(), new.at_best()) for old, new in left_out]
        worst = [(old.at_best(), new.at_worst()) for old, new in left_out]
        others = (self._on([*paired, *guess])[0] for guess in (best, worst) if guess)
        if recommendation == "gather" or all(other == recommendation for other in others):
            return recommendation, reason
        return "gather", (
            f"No advice yet: the {counted(len(left_out), 'case')} left out could turn the result "
            "round. Grade, resume or run them, and compare again."
        )

    def _on(self, pairs: Sequence[Pair]) -> tuple[Recommendation, str]:
        changes, rises, count = gains(pairs), silent_rises(pairs), len(pairs)
        p_value, keep = paired_p(changes), f"Keep {self.before}:"
        chance = f"p = {p_value:.2g}"
        if p_value < CLEAR and sum(changes) < 0:
            return "keep", f"{keep} {self.after} passes fewer cases ({chance})."
        if sum(rises) > 0 and (silent_p := paired_p(rises)) < CLEAR:
            return "keep", (
                f"{keep} {self.after} gives more silent wrong answers than chance explains "
                f"(p = {silent_p:.2g}), which counts against it whatever it passes."
            )
        if sum(rises) > 0 and self.strict:
            return "keep", f"{keep} silent wrong answers rose, and the strict rule allows no rise."
        if count < FEWEST_CASES:
            return "gather", f"Gather more cases: it takes {FEWEST_CASES} or more, not {count}."
        if p_value < CLEAR:
            return "trial", f"Trial {self.after}: it passes more cases ({chance})."
        low, high = paired_interval(changes)
        within = f"to within {ALIKE * 100:.0f} points on {count} cases"
        if count >= ENOUGH_FOR_A_TIE and low > -ALIKE and self.cheaper:
            return "trial", f"Trial {self.after}: it passes as many, {within}, for less."
        if count >= ENOUGH_FOR_A_TIE and low > -ALIKE and high < ALIKE:
            return "keep", f"There is no reason to switch: the runs are alike, {within}."
        if needed := cases_needed(changes):
            return "gather", (
                f"Gather more cases: the difference may be chance ({chance}). "
                f"About {max(needed, count + 1):,} cases would show one of this size."
            )
        return "gather", f"Gather more cases: the runs tie on these {count}."

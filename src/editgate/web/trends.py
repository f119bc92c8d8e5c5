"""The overview's charts."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from markupsafe import Markup

from editgate.evals.reporting.charts import (
    COLOURS,
    Bar,
    Label,
    bar_chart,
    line_chart,
    number,
    percent,
)
from editgate.store.figures import StoreExtent, Totals
from editgate.store.schema import DAY
from editgate.web.render import unit_for, utc

K = TypeVar("K")
Figure = Callable[[Totals], float | None]

_STEPS = (2, 5, 15, 60, 300, 900, 3600, 6 * 3600, DAY, 7 * DAY, 30 * DAY, 91 * DAY)
_MARKS = {30 * DAY: "%b %Y", DAY: "%-d %b", 3600: "%a %H:%M", 60: "%H:%M", 0: "%H:%M:%S"}
_MOST_POINTS, _FEWEST_POINTS, _TASKS_A_POINT = 45, 6, 4
_EVENTS = {"Rescues": "rescued", "Escalations": "escalated", "Overrides": "overridden"}


def step_for(extent: StoreExtent) -> int:
    """The seconds per chart point, chosen so that each point has enough tasks for a rate."""
    points = min(_MOST_POINTS, max(_FEWEST_POINTS, extent.tasks // _TASKS_A_POINT))
    return next((s for s in _STEPS if extent.last - extent.first <= s * points), _STEPS[-1])


@dataclass(frozen=True)
class Trends:
    totals: Mapping[tuple[int, str], Totals]  # by time and model
    step: int

    @cached_property
    def models(self) -> dict[str, Totals]:
        """The busiest first."""
        models = _summed((model, part) for (_, model), part in self.totals.items())
        return dict(sorted(models.items(), key=lambda item: (-item[1].tasks, item[0])))

    @property
    def charted(self) -> list[str]:
        return list(self.models)[: len(COLOURS)]

    def charts(self) -> dict[str, Markup | None]:
        """By title; None where there is nothing to draw."""
        drawn = [
            self._lines("First-try pass rate", lambda t: t.first_try_rate, percent),
            self._lines("Cost per accepted change", lambda t: t.cost_per_change, _dollars),
            self._events("Rescues, escalations and overrides"),
            self._shares("Share of each model's tasks"),
            self._waits("Mean wait for the gate, per attempt", lambda t: t.gate_wait),
            self._waits("Mean wait for a person, per review", lambda t: t.person_wait),
        ]
        return dict(drawn)

    def _lines(
        self, title: str, figure: Figure, label: Label, unit: float = 1.0
    ) -> tuple[str, Markup | None]:
        lines: dict[str, list[tuple[float, float]]] = {model: [] for model in self.charted}
        for (at, model), part in self.totals.items():
            if model in lines and (value := figure(part)) is not None:
                lines[model].append((at, value / unit))
        return title, line_chart(title, lines, self._mark, label) if any(lines.values()) else None

    def _waits(self, title: str, figure: Figure) -> tuple[str, Markup | None]:
        size, unit = unit_for(max((figure(t) or 0 for t in self.totals.values()), default=0))
        return self._lines(title, figure, lambda value: f"{number(value)} {unit}", size)

    def _events(self, title: str) -> tuple[str, Markup]:
        spans = _summed((at, part) for (at, _), part in self.totals.items())
        lines = {
            name: [(at, getattr(spans.get(at, Totals()), field)) for at in self._spans(spans)]
            for name, field in _EVENTS.items()
        }
        return title, line_chart(title, lines, self._mark, number)

    def _shares(self, title: str) -> tuple[str, Markup]:
        models = {name: self.models[name] for name in self.charted}
        bars = {
            name: {model: Bar(getattr(t, field) / t.tasks) for model, t in models.items()}
            for name, field in _EVENTS.items()
        }
        return title, bar_chart(title, bars)

    def _spans(self, busy: Mapping[int, Totals]) -> range:
        """The start of every span from the first to the last, empty ones included."""
        return range(min(busy, default=0), max(busy, default=0) + 1, self.step)

    def _mark(self, at: float) -> str:
        return utc(at, next(form for least, form in _MARKS.items() if self.step >= least))


def _summed(totals: Iterable[tuple[K, Totals]]) -> dict[K, Totals]:
    groups = defaultdict(list)
    for key, part in totals:
        groups[key].append(part)
    return {key: Totals.of(group) for key, group in groups.items()}


def _dollars(usd: float) -> str:
    return f"${number(usd)}"

"""Charts as HTML and SVG, with no script. The page brings `templates/static/chart.css`."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from markupsafe import Markup

from editgate.evals.templating import render

Label = Callable[[float], str]
T = TypeVar("T")

COLOURS = ("#3b7dd8", "#e08a1e", "#2a9d78", "#c4508f", "#8a6fd1", "#7a7a7a")
_PLOT_HEIGHT = 180  # pixels
_BETWEEN_MARKS = 30  # percent of the width, so that they stay apart on a phone


@dataclass(frozen=True)
class Bar:
    value: float
    low: float | None = None  # with `high`, an interval to draw
    high: float | None = None


def percent(value: float) -> str:
    return f"{value:.0%}"


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def bar_chart(
    title: str, series: Mapping[str, Mapping[str, Bar]], label: Label = percent
) -> Markup:
    """Level bars: for each series, a bar by category. Percentages run from 0 to 1."""
    highest = [bar.high or bar.value for bars in series.values() for bar in bars.values()]
    ticks = _ticks(highest, label)
    rows = {
        category: [(name, bars.get(category), colour) for name, bars, colour in _coloured(series)]
        for bars in series.values()
        for category in bars
    }

    def x(value: float) -> float:
        return round(100 * value / ticks[-1], 2)

    marked = ticks[::2] if len(ticks) % 2 else ticks
    return _drawn("bars.html", title, series, rows=rows, x=x, label=label, ticks=marked)


def line_chart(
    title: str,
    series: Mapping[str, Sequence[tuple[float, float]]],
    x_label: Label = number,
    label: Label = percent,
) -> Markup:
    """A line of (x, y) points for each series."""
    xs = sorted({point[0] for points in series.values() for point in points}) or [0.0]
    ticks = _ticks([point[1] for points in series.values() for point in points], label)

    def x(value: float) -> float:
        return round(2 + 96 * (value - xs[0]) / (xs[-1] - xs[0]), 2) if len(xs) > 1 else 50

    def y(value: float) -> float:
        return round(_PLOT_HEIGHT * (1 - value / ticks[-1]), 1)

    marks = xs[:1]
    for value in xs:
        marks += [value] if x(value) - x(marks[-1]) >= _BETWEEN_MARKS else []
    lines = [(name, sorted(points), colour) for name, points, colour in _coloured(series)]
    scales = {"x": x, "y": y, "label": label, "x_label": x_label, "ticks": ticks, "marks": marks}
    return _drawn("lines.html", title, series, lines=lines, height=_PLOT_HEIGHT, **scales)


def _drawn(template: str, title: str, series: Mapping[str, object], **values: object) -> Markup:
    legend = _coloured(series) if len(series) > 1 else []
    return Markup(render(template, title=title, legend=legend, **values))


def _coloured(series: Mapping[str, T]) -> list[tuple[str, T, str]]:
    return [
        (name, data, COLOURS[n % len(COLOURS)]) for n, (name, data) in enumerate(series.items())
    ]


def _ticks(values: Sequence[float], label: Label) -> list[float]:
    if label is percent:
        return [0, 0.25, 0.5, 0.75, 1]
    most = max(values, default=0) or 1
    unit = 10 ** math.floor(math.log10(most / 5))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor * 5 >= most * 0.999)
    step = max(step, 1) if all(isinstance(value, int) for value in values) else step
    return [step * n for n in range(math.ceil(most / step) + 1)]

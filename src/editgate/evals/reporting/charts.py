"""Charts as inline SVG, with no script and no style sheet. Text takes the page's colour."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from markupsafe import Markup

from editgate.evals.templating import render

Label = Callable[[float], str]
T = TypeVar("T")

COLOURS = ("#3b7dd8", "#e08a1e", "#2a9d78", "#c4508f", "#8a6fd1", "#7a7a7a")
_WIDTH, _BAR, _LEGEND_ROW, _PLOT_HEIGHT = 720, 16, 20, 200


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
    left, right = 190, _WIDTH - 50
    ticks = _ticks(
        [bar.high or bar.value for bars in series.values() for bar in bars.values()], label
    )
    y = top = _top(series)
    rows = []

    def x(value: float) -> float:
        return round(left + (right - left) * value / ticks[-1], 1)

    for category in dict.fromkeys(name for bars in series.values() for name in bars):
        drawn = [
            {"name": name, "colour": colour, "y": y + place * _BAR, "bar": bars[category]}
            for place, (name, bars, colour) in enumerate(_coloured(series))
            if category in bars
        ]
        rows.append({"name": category, "y": y + len(series) * _BAR / 2, "bars": drawn})
        y += len(series) * _BAR + 10
    layout = {"width": _WIDTH, "left": left, "top": top, "bottom": y, "ticks": ticks}
    return _svg("bars.svg", title, series, rows=rows, x=x, label=label, **layout)


def line_chart(
    title: str,
    series: Mapping[str, Sequence[tuple[float, float]]],
    x_label: Label = number,
    label: Label = percent,
) -> Markup:
    """A line of (x, y) points for each series."""
    left, right, top = 60, _WIDTH - 50, _top(series) + 6
    xs = sorted({point[0] for points in series.values() for point in points}) or [0.0]
    ticks = _ticks([point[1] for points in series.values() for point in points], label)

    def x(value: float) -> float:
        share = (value - xs[0]) / (xs[-1] - xs[0]) if len(xs) > 1 else 0.5
        return round(left + 15 + (right - left - 30) * share, 1)

    def y(value: float) -> float:
        return round(top + _PLOT_HEIGHT * (1 - value / ticks[-1]), 1)

    marks = xs[:1]
    for value in xs:
        marks += [value] if x(value) - x(marks[-1]) >= 80 else []
    lines = [(name, sorted(points), colour) for name, points, colour in _coloured(series)]
    layout = {"width": _WIDTH, "left": left, "right": right, "bottom": top + _PLOT_HEIGHT}
    scales = {"x": x, "y": y, "label": label, "x_label": x_label, "ticks": ticks, "marks": marks}
    return _svg("lines.svg", title, series, lines=lines, **layout, **scales)


def _svg(template: str, title: str, series: Mapping[str, object], **values: object) -> Markup:
    named = _coloured(series) if len(series) > 1 else []
    legend = [
        {"name": name, "colour": colour, "x": 240 * (n % 3), "y": _LEGEND_ROW * (n // 3)}
        for n, (name, _, colour) in enumerate(named)
    ]
    return Markup(render(template, title=title, legend=legend, **values))


def _coloured(series: Mapping[str, T]) -> list[tuple[str, T, str]]:
    return [
        (name, data, COLOURS[n % len(COLOURS)]) for n, (name, data) in enumerate(series.items())
    ]


def _top(series: Mapping[str, object]) -> int:
    return 6 + (_LEGEND_ROW * math.ceil(len(series) / 3) if len(series) > 1 else 0)


def _ticks(values: Sequence[float], label: Label) -> list[float]:
    if label is percent:
        return [0, 0.25, 0.5, 0.75, 1]
    most = max(values, default=0) or 1
    unit = 10 ** math.floor(math.log10(most / 5))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor * 5 >= most * 0.999)
    step = max(step, 1) if all(isinstance(value, int) for value in values) else step
    return [step * n for n in range(math.ceil(most / step) + 1)]

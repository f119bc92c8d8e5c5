"""Templates, and how values are written in them. All that goes into a page is escaped."""

import time
from urllib.parse import quote, urlencode

import jinja2
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response

from editgate.change import spelt_out
from editgate.evals.reporting.charts import percent
from editgate.evals.reporting.report import advice
from editgate.web.diffs import read_diff
from editgate.wording import counted, dollars, headline

MOST_TEXT = 50_000

_UNITS = ((86400, "d"), (3600, "h"), (60, "min"), (1, "s"), (0.001, "ms"))


def html(template: str, status: int = 200, /, **values: object) -> Response:
    return HTMLResponse(spelt_out(_environment.get_template(template).render(values)), status)


def as_text(text: str) -> Response:
    return PlainTextResponse(spelt_out(text))


def url(path: str, /, **query: object) -> str:
    given = {name: value for name, value in query.items() if value}
    return f"{quote(path)}?{urlencode(given, errors='backslashreplace')}".rstrip("?")


def go_to(path: str, /, **query: object) -> Response:
    return RedirectResponse(url(path, **query), 303)


def unit_for(seconds: float) -> tuple[float, str]:
    """The largest unit of time that fits: its seconds and its name."""
    return next((unit for unit in _UNITS if seconds >= unit[0]), _UNITS[-1])


def duration(seconds: float) -> str:
    size, unit = unit_for(seconds)
    return f"{round(seconds / size, 1 if seconds < 10 * size else None):g}\xa0{unit}"


def utc(at: float, form: str = "%Y-%m-%d %H:%M UTC") -> str:
    return time.strftime(form, time.gmtime(at))


def _ago(at: float) -> str:
    age = time.time() - at
    if abs(age) < 60:
        return "just now" if age >= 0 else "in under a minute"
    size, unit = unit_for(abs(age))
    return f"{age // size:.0f} {unit} ago" if age > 0 else f"in {-age // size:.0f} {unit}"


def _clipped(text: str) -> str:
    rest = len(text) - MOST_TEXT
    return f"{text[:MOST_TEXT]}\n… and {rest:,} more characters" if rest > 0 else text.rstrip()


_environment = jinja2.Environment(
    loader=jinja2.PackageLoader("editgate.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.globals.update(url=url, read_diff=read_diff, advice=advice)
_environment.filters.update(
    ago=_ago,
    clipped=_clipped,
    headline=lambda text: headline(text, 120) or "(no instruction)",
    utc=utc,
    dollars=dollars,
    duration=lambda seconds: "none yet" if seconds is None else duration(seconds),
    percent=percent,
    grouped=lambda count: f"{count:,}",
    counted=counted,
)

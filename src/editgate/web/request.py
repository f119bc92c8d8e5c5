"""What a page's handler is given: the request, its form and the dashboard's shared state."""

import math
import secrets
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self, TypeVar
from urllib.parse import parse_qsl

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from editgate.errors import UsageError
from editgate.gate import Gate
from editgate.loop.record.task_record import store_of
from editgate.store import figures
from editgate.store.records import DEMO_DOOR
from editgate.store.store import Store
from editgate.web.render import html, url

T = TypeVar("T")

PAGE_SIZE = 50
MOST_FORM = 64 * 1024
_MOST_DIGITS = 9


@dataclass(frozen=True)
class DashboardSite:
    gate: Gate
    store: Store
    sets: tuple[Path, ...]
    signs_in: bool
    scripted: bool  # the demo filled it
    form_key: str = field(default_factory=secrets.token_urlsafe)

    @classmethod
    def of(cls, gate: Gate, sets: Iterable[Path], signs_in: bool) -> Self:
        store = store_of(gate)
        newest = figures.task_lines(store, figures.Scope(), (), 0, 1)
        return cls(gate, store, tuple(sets), signs_in, any(t.door == DEMO_DOOR for t in newest))


@dataclass(frozen=True)
class Page:
    """One page of a long list."""

    number: int
    size: int
    total: int

    @property
    def last(self) -> int:
        return max(1, math.ceil(self.total / self.size))

    @property
    def offset(self) -> int:
        return (self.number - 1) * self.size

    def of(self, items: Sequence[T]) -> Sequence[T]:
        return items[self.offset : self.offset + self.size]


@dataclass(frozen=True)
class PageRequest:
    site: DashboardSite
    http: Request
    form: Mapping[str, str]

    @property
    def person(self) -> str | None:
        """Who decides. None: the user that runs the dashboard."""
        return (self.http.scope.get("user") or "a person") if self.site.signs_in else None

    def text(self, name: str) -> str:
        """A part of the path, a field of the form, or a parameter of the query."""
        given = {**self.http.query_params, **self.form, **self.http.path_params}
        return str(given.get(name, ""))

    def number(self, name: str) -> int:
        text = self.text(name).strip() or "0"
        if not text.isdecimal() or len(text) > _MOST_DIGITS:
            raise UsageError(f"`{name}` is a whole number of at most {_MOST_DIGITS} digits.")
        return int(text)

    def choice(self, name: str, choices: Collection[str], default: str | None = None) -> str:
        if not self.text(name) and default is not None:
            return default
        if self.text(name) not in choices:
            raise UsageError(f"`{name}` is one of: {', '.join(choices)}.")
        return self.text(name)

    def page(self, total: int, size: int = PAGE_SIZE) -> Page:
        """Past the end is the last page, since a queue shrinks while it is worked through."""
        return Page(min(self.number("page") or 1, Page(1, size, total).last), size, total)

    def link(self, **changes: object) -> str:
        """This page's URL with changed parameters, and without the page number."""
        kept = {k: v for k, v in self.http.query_params.items() if k not in ("page", "done")}
        return url(self.http.scope["path"], **kept | changes)

    def render(self, template: str, **values: object) -> Response:
        waiting = figures.count_reviews(self.site.store, waiting=True)
        return html(template, request=self, site=self.site, waiting=waiting, **values)


@contextmanager
def looking_up() -> Iterator[None]:
    """Turns a failed lookup by name into a 404."""
    try:
        yield
    except UsageError as error:
        raise HTTPException(404, str(error)) from None


def is_blank(text: str) -> bool:
    return not any(letter.isprintable() and not letter.isspace() for letter in text)


async def read_form(request: Request) -> dict[str, str]:
    body = b""
    async for part in request.stream():
        if len(body := body + part) > MOST_FORM:
            raise HTTPException(413, f"A form may have at most {MOST_FORM // 1024} kB.")
    return dict(parse_qsl(body.decode(errors="replace").replace("%0D%0A", "%0A")))

"""Printing that all commands share. Control characters from models and tools are escaped."""

import json
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread
from typing import NoReturn

import click

_SPINNER_DELAY = 0.4  # a warm check is over before rich would have loaded


def plain(text: str) -> str:
    from editgate.change import spelt_out  # every hook call loads this module, and prints no text

    return spelt_out(text)


def say(text: str, err: bool = False) -> None:
    click.echo(plain(text), err=err)


def json_text(document: object) -> str:
    return json.dumps(document, indent=2)


def print_json(document: object) -> None:
    click.echo(json_text(document))


def print_result(as_json: bool, document: object, text: str) -> None:
    """A command's result, as JSON or as text."""
    click.echo(json_text(document) if as_json else plain(text))


def fail(ctx: click.Context, message: str, code: int) -> NoReturn:
    say(f"editgate: {message}", err=True)
    if ctx.meta.get("json"):
        print_json({"status": "error", "feedback": message, "findings": []})
    ctx.exit(code)


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Yields a function that shows what is under way, if a person is watching stderr."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    latest, done = deque([""], maxlen=1), Event()

    def spin() -> None:
        if done.wait(_SPINNER_DELAY):
            return
        from rich.console import Console
        from rich.text import Text

        with Console(stderr=True).status(Text(plain(latest[0]))) as status:
            while not done.wait(0.1):
                status.update(Text(plain(latest[0])))

    (spinner := Thread(target=spin, daemon=True)).start()
    try:
        yield latest.append
    finally:
        done.set()
        spinner.join()

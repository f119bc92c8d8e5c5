"""The services that a compose file or a CI workflow shows the tests to need."""

import re
from collections.abc import Iterator
from typing import Any

from editgate.languages.commands import document, workflows
from editgate.languages.packages import strings, table
from editgate.workspace import Tree

_COMPOSE = ("compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml")
_IMAGES = {"postgres": r"postgres|postgis|pgvector", "redis": r"redis|valkey"}
_LOCAL_ADDRESS = r"(postgres[\w+]*|redis)://[^$\s]*(localhost|127\.0\.0\.1)[^$\s]*"


def proposed(tree: Tree) -> tuple[list[dict[str, Any]], list[str]]:
    """Entries for `services`, and the variables by which CI points its tests at them."""
    jobs = [job for job in workflows(tree) if table(job, "services")]
    found: dict[str, dict[str, Any]] = {}
    for holder in (*jobs, *(document(tree, name) for name in _COMPOSE)):
        for service in map(table, table(holder, "services").values()):
            for use, images in _IMAGES.items():
                if re.search(images, str(service.get("image"))):
                    found.setdefault(use, {"use": use} | dict(_settings(use, service)))
    places = (place for job in jobs for place in (job, *job.get("steps", ())))
    pairs = (pair for place in places for pair in table(place, "env").items())
    env = {name: value for name, value in pairs if re.fullmatch(_LOCAL_ADDRESS, str(value))}
    return list(found.values()), [f"{name}={value}" for name, value in env.items()]


def _settings(use: str, service: dict[str, Any]) -> Iterator[tuple[str, object]]:
    ports = (re.search(r"(\d+):\d+(/tcp)?$", entry) for entry in strings(service.get("ports")))
    if port := next(filter(None, ports), None):
        yield "port", int(port[1])
    given = service.get("env") or service.get("environment") or {}
    env = given if isinstance(given, dict) else dict(x.partition("=")[::2] for x in strings(given))
    for key, name in (("user", "POSTGRES_USER"), ("database", "POSTGRES_DB")):
        value = env.get(name) or env.get("POSTGRES_USER")
        if use == "postgres" and re.fullmatch(r"\w+", str(value or "")):
            yield key, value

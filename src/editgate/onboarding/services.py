"""The services that a compose file or a CI workflow shows the tests to need."""

import re
from collections.abc import Iterator
from typing import Any

from editgate.languages.commands import document, workflows
from editgate.languages.packages import strings, table
from editgate.workspace import Tree

_COMPOSE = ("compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml")
_IMAGES = {"postgres": r"postgres|postgis|pgvector", "redis": r"redis|valkey"}
_CLIENTS = {"postgres": r'postgres|psycopg|asyncpg|pg8000|"pg"', "redis": r"redis([^t]|$)|valkey"}
_NO_EVIDENCE = (".github", "*compose*.y*ml", "*.md", "*.rst", "editgate.yaml")
_ADDRESS = r"((?:postgres[\w+]*|redis)://(?:[^$\s]*@)?)([\w.-]+)(:\d+)?([/?][^$\s]*)?"
_PORTS = {"postgres": 5432, "redis": 6379}


def proposed(tree: Tree) -> tuple[list[dict[str, Any]], list[str]]:
    """Entries for `services`, and the variables by which CI points its tests at them."""
    jobs = [job for job in workflows(tree) if table(job, "services")]
    found: dict[str, dict[str, Any]] = {}
    ports: dict[str, object] = {}  # by host name, which is how a job in a container reaches them
    for holder in (*jobs, *(document(tree, name) for name in _COMPOSE)):
        for host, service in table(holder, "services").items():
            for use, images in _IMAGES.items():
                if re.search(images, str(table(service).get("image"))) and _is_used(tree, use):
                    entry = found.setdefault(use, {"use": use} | dict(_settings(use, service)))
                    ports[host] = entry.get("port", _PORTS[use])
    places = (place for job in jobs for place in (job, *job.get("steps", ())))
    env = {}
    for name, value in (pair for place in places for pair in table(place, "env").items()):
        if (url := re.fullmatch(_ADDRESS, str(value))) and url[2] in ports:
            env[name] = f"{url[1]}localhost:{ports[url[2]]}{url[4] or ''}"
        elif url and url[2] in ("localhost", "127.0.0.1") and found:
            env[name] = value
    return list(found.values()), [f"{name}={value}" for name, value in env.items()]


def _is_used(tree: Tree, use: str) -> bool:
    """A workflow may start a service for another project's tests, and every run would need it."""
    others = (f":!{pattern}" for pattern in _NO_EVIDENCE)
    return bool(tree.repo.git("grep", "-liIE", _CLIENTS[use], tree.id, "--", *others, ok=(0, 1)))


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

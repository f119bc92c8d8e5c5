"""What the tests talk to."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from editgate.policy.fields import Section

_USUAL_PORTS = {"postgres": 5432, "redis": 6379}


class Service(Section):
    use: Literal["postgres", "redis"] | None = None
    """A server that is installed on this machine. Each run of the tests gets a new, empty one."""
    run: str | None = None
    """A shell command that starts a server, and stays in the foreground."""
    forward: Annotated[int, Field(gt=0, lt=65536)] | None = None
    """A port of this machine's loopback to let through. Both sides share what is behind it."""
    port: Annotated[int, Field(gt=0, lt=65536)] | None = None
    """Where a `use` or `run` server listens on the loopback. Left out: its usual port."""
    user: Annotated[str, Field(pattern=r"^\w+$")] = "postgres"
    """PostgreSQL's superuser. Any password will do."""
    database: Annotated[str, Field(pattern=r"^[\w-]+$")] = "postgres"
    """A PostgreSQL database to create."""

    @property
    def address(self) -> int:
        return self.forward or self.port or _USUAL_PORTS[self.use or ""]

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(map(bool, (self.use, self.run, self.forward))) != 1:
            raise ValueError("a service needs one of `use`, `run` and `forward`")
        if self.run and not self.port:
            raise ValueError("say with `port` where the command listens")
        return self

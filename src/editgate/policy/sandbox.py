"""Where the project's code runs."""

import re
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from editgate.policy.fields import Duration, Globs, Names, Section, Size


class SandboxSettings(Section):
    kind: Literal["auto", "process", "bubblewrap", "landlock", "seatbelt", "docker"] = "auto"
    """`auto` takes Docker if an image is named, else bubblewrap, Landlock or Seatbelt."""
    timeout: Duration = 600
    """The longest that one run of one tool may take."""
    memory: Size = Size(4 * 10**9)
    """The most memory that one run may use."""
    processes: int = Field(default=1024, ge=8)
    """The most processes that one run may have at once."""
    network: bool = False
    """Whether checks may reach the network."""
    image: str | None = None
    """A Docker image that has the project's tools."""
    dockerfile: str | None = None
    """A Dockerfile in the repository to build that image from."""
    env: Names = ()
    """Environment variables to let in, as `NAME` or `NAME=value`."""
    read: Names = ()
    """Paths outside the repository to let in, read-only."""
    files: Globs = ()
    """Git-ignored files to let in although they look like secrets, such as `.env.test`."""
    fetch: bool = True
    """Whether to download the packages that a change asks for, outside the sandbox."""
    git: bool = True
    """Whether tests that call git see the repository's history, read-only."""

    @property
    def names_image(self) -> bool:
        return bool(self.image or self.dockerfile)

    @field_validator("memory")
    @classmethod
    def _enough(cls, memory: Size) -> Size:
        if memory < 16 * 10**6:
            raise ValueError("no tool runs in so little; write a size such as 512MB or 4GB")
        return memory

    @field_validator("env")
    @classmethod
    def _variables(cls, entries: tuple[str, ...]) -> tuple[str, ...]:
        if not all(re.fullmatch(r"[A-Za-z_]\w*(=[^\0]*)?", entry) for entry in entries):
            raise ValueError("write each variable as `NAME` or `NAME=value`")
        return entries

    @model_validator(mode="after")
    def _one_image(self) -> Self:
        if self.image and self.dockerfile:
            raise ValueError("give `image` or `dockerfile`, not both")
        if self.kind == "docker" and not self.names_image:
            raise ValueError("the Docker sandbox needs an `image` or a `dockerfile`")
        return self

"""Value types that the policy's sections share."""

import re
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    PrivateAttr,
    WithJsonSchema,
    model_validator,
)

from editgate import patterns

UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION = r"(\d+(?:\.\d+)?) ?(ms|s|m|h|d)"


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    _source: str = PrivateAttr("")

    @property
    def source(self) -> str:
        """Where this was written, as file:line; empty for a default."""
        return self._source

    @model_validator(mode="before")
    @classmethod
    def _skip_empty_sections(cls, data: object) -> object:
        """A key whose lines have all been commented out means its default."""
        if not isinstance(data, dict) or None not in data.values():
            return data
        fields = cls.model_fields.items()
        nested = {f.alias or key for key, f in fields if isinstance(f.default, Section | tuple)}
        return {key: v for key, v in data.items() if v is not None or key not in nested}


def _seconds(value: object) -> object:
    if not isinstance(value, str | bool):
        return value
    if not (match := re.fullmatch(_DURATION, str(value).strip())):
        raise ValueError("write a duration such as 90s, 10m, 24h or 30d")
    return float(match[1]) * UNITS[match[2]]


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _written_as(kind: str, *forms: dict[str, object]) -> WithJsonSchema:
    """What the JSON Schema allows, and the reference's word for it."""
    return WithJsonSchema({"anyOf": list(forms), "x-kind": kind})


_TEXTS: tuple[dict[str, object], ...] = (
    {"type": "string"},
    {"type": "array", "items": {"type": "string"}},
)

Duration = Annotated[
    float,
    Field(gt=0, allow_inf_nan=False),
    BeforeValidator(_seconds),
    _written_as(
        "duration",
        {"type": "string", "pattern": f"^{_DURATION}$"},
        {"type": "number", "exclusiveMinimum": 0},
    ),
]
Names = Annotated[tuple[str, ...], BeforeValidator(_listed), _written_as("texts", *_TEXTS)]
Globs = Annotated[Names, AfterValidator(patterns.valid), _written_as("patterns", *_TEXTS)]


class Size(ByteSize):
    @classmethod
    def __get_pydantic_json_schema__(cls, core: Any, handler: Any) -> dict[str, Any]:
        return {"anyOf": handler(core)["anyOf"], "x-kind": "size"}

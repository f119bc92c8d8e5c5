"""JSON, pydantic models and dataclasses, all looked at in one way."""

import dataclasses
from collections.abc import Mapping
from typing import Any

Fields = dict[str, Any]


def as_fields(value: object) -> Fields:
    if isinstance(value, dict):
        return value
    if isinstance(value, Mapping):
        return dict(value)
    if dataclasses.is_dataclass(value):
        return {f.name: getattr(value, f.name, None) for f in dataclasses.fields(value)}
    return dict(getattr(value, "__dict__", {})) | (getattr(value, "model_extra", None) or {})


def first(fields: Fields, *keys: str) -> Any:
    """The value under the first of these names that has one."""
    return next((fields[key] for key in keys if fields.get(key) is not None), None)

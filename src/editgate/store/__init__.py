"""The database of tasks, attempts and reviews. SQLAlchemy is imported when one is opened."""

from pathlib import Path
from typing import TYPE_CHECKING

from editgate.policy.store import StoreSettings
from editgate.store.records import (
    Attempt,
    Mistake,
    Outcome,
    Review,
    Spend,
    StoredChange,
    StoreError,
)

if TYPE_CHECKING:
    from editgate.store.store import Store

__all__ = [
    "Attempt",
    "Mistake",
    "Outcome",
    "Review",
    "Spend",
    "StoreError",
    "StoredChange",
    "open_store",
]


def open_store(state: Path, settings: StoreSettings | None = None) -> "Store":
    """The store of the repository whose `state` folder this is, brought up to date.

    It holds nothing open that needs closing, and threads may share it.
    """
    from editgate.store.database import connect
    from editgate.store.store import Store

    settings = settings or StoreSettings()
    return Store(connect(state, settings.url), settings)

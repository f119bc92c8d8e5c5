"""The one reader of replies: whatever a model, an SDK or a framework returns becomes a `Reply`."""

from editgate.replies.fields import as_fields
from editgate.replies.prices import price, with_cost
from editgate.replies.read import read_reply
from editgate.replies.records import Call, Reply, UnreadableReply, Usage

__all__ = [
    "Call",
    "Reply",
    "UnreadableReply",
    "Usage",
    "as_fields",
    "price",
    "read_reply",
    "with_cost",
]

"""A reply as the next request has to repeat it. Reasoning goes back as it came, in any field."""

from editgate.replies.fields import Fields


def chat_turn(completion: Fields) -> list[Fields]:
    message = completion["choices"][0]["message"]
    # DeepSeek wants its `reasoning_content` even when that is empty.
    kept = {key: value for key, value in message.items() if value or _is_reasoning(key, value)}
    kept.pop("annotations", None)  # OpenAI will not take them back
    return [{"role": "assistant", "content": None if "tool_calls" in kept else ""} | kept]


def responses_turn(response: Fields, stored: bool) -> list[Fields]:
    items = [item for item in response["output"] if isinstance(item, dict)]
    lost = [i for i in items if i.get("type") == "reasoning" and not i.get("encrypted_content")]
    if stored or not lost:
        return items
    # Unstored reasoning cannot be named again, nor can the ids that are tied to it.
    return [{k: v for k, v in item.items() if k != "id"} for item in items if item not in lost]


def _is_reasoning(key: str, value: object) -> bool:
    return key.startswith("reasoning") and value is not None

"""The shapes of replies, as JSON. tests/frameworks has the frameworks' own objects."""

import dataclasses

import anthropic
import pytest

from editgate.replies import Call, UnreadableReply, Usage, read_reply
from editgate.testing import Say

EDIT = {"file_path": "f", "old_string": "a", "new_string": "b"}


def chat(**choice):
    return {"choices": [{"message": {"role": "assistant", "content": "Hi"}, **choice}]}


def message(**more):
    return {"type": "message", "role": "assistant", "content": [{"text": "Hi"}], **more}


@pytest.mark.parametrize(
    ("answer", "ending"),
    [
        (chat(finish_reason="stop", stop_reason=128001), ""),
        (chat(finish_reason="eos"), ""),
        (chat(finish_reason=None), ""),
        (chat(finish_reason="stop", error={"code": 502}), "error"),
        (chat(finish_reason="model_length"), "model_length"),
        (chat(finish_reason="stop") | {"error": {"code": 502}}, "error"),
        (message(stop_reason="stop_sequence"), ""),
        (message(stop_reason="compaction"), "compaction"),
        (message(stop_reason=None), "no stop reason"),
        ({"status": "completed", "output": [message(status="completed")]}, ""),
        ({"status": "in_progress", "output": [message()]}, "in_progress"),
        ([message(status="incomplete")], "incomplete"),
        ({"candidates": [{"content": "Hi", "finishReason": "STOP"}]}, ""),
        ({"candidates": [{"content": "Hi", "finishReason": "RECITATION"}]}, "recitation"),
        ({"output": {"message": message()}, "stopReason": "max_tokens"}, "max_tokens"),
        ({"content": "Hi", "response_metadata": {"done_reason": "length"}}, "length"),
        ({"content": "Hi", "response_metadata": {"status": "incomplete"}}, "incomplete"),
    ],
)
def test_only_a_known_good_ending_is_whole(answer, ending):
    reply = read_reply(answer, priced=False)
    assert (reply.text, reply.ending, reply.cut_off) == ("Hi", ending, bool(ending))


def test_thinking_and_what_the_server_ran_are_no_part_of_the_answer():
    content = [
        {"type": "thinking", "thinking": [{"type": "text", "text": "A draft"}]},
        {"type": "compaction", "content": "A summary"},
        {"type": "mcp_tool_use", "id": "1", "name": "Edit", "input": EDIT},
        {"type": "web_fetch_tool_result", "content": "A page"},
        {"type": "text", "text": "H"},
        {"type": "text", "text": "i"},
    ]
    reply = read_reply(message(content=content))
    assert (reply.text, reply.calls) == ("Hi", ())


def test_calls_are_told_apart_by_id():
    def ids(*calls):
        listed = [{"id": id_, "function": {"name": "Edit", "arguments": a}} for id_, a in calls]
        return [call.id for call in read_reply({"tool_calls": listed}).calls]

    assert ids(("a", "{}"), ("b", "{}")) == ["a", "b"]
    assert ids(("a", "{}"), ("a", "{}")) == ["a"]
    assert ids(("a", "{}"), ("a", '{"n": 1}')) == ["a", "a"]
    streamed = {"type": "tool_use", "id": "a", "name": "Edit", "input": {}}
    twice = {"content": [streamed], "tool_calls": [{"id": "a", "name": "Edit", "args": EDIT}]}
    assert read_reply(twice | {"name": "coder"}).calls == (Call("Edit", EDIT, "a"),)


@pytest.mark.parametrize(
    "usage",
    [
        {"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 9},
        {"prompt_tokens": 100, "prompt_cache_hit_tokens": 40, "completion_tokens": 9},
        {"prompt_tokens": 100, "cache_read_input_tokens": 40, "completion_tokens": 9},
        {"input_tokens": 100, "input_token_details": {"cache_read": 40}, "output_tokens": 9},
        {"inputTokens": 60, "cacheReadInputTokens": 40, "outputTokens": 9},
    ],
)
def test_each_way_to_count_tokens(usage):
    assert read_reply(message(usage=usage), priced=False).usage == Usage(100, 9, 40)


def test_costs_count_long_lived_cache_writes_and_compaction(server):
    tokens = {"input_tokens": 100_000, "output_tokens": 0}
    server.script(
        Say("Hi", **tokens),
        Say("Hi", **tokens, hour_cache_tokens=100_000),
        Say("Hi", **tokens, compaction_tokens=50_000),
    )
    create = anthropic.Anthropic(base_url=server.url, api_key="dummy").beta.messages.create
    ask = {
        "model": "claude-opus-5-6",
        "max_tokens": 9,
        "messages": [message(role="user", content="Hi")],
    }

    plain, cached, compacted = (read_reply(create(**ask)) for _ in range(3))

    assert cached.cost == pytest.approx(2 * plain.cost)
    assert (compacted.usage.input, compacted.cost) == (150_000, pytest.approx(1.5 * plain.cost))


@dataclasses.dataclass
class Answer:
    name: str = "fix"
    message: str = "Done."
    diff: str = "--- a/f"


@pytest.mark.parametrize(
    "answer",
    [7, object(), Answer(), {"patch": "x"}, [1, 2], iter("x"), {"object": "chat.completion.chunk"}],
    ids=lambda answer: type(answer).__name__,
)
def test_what_is_no_reply_raises(answer):
    with pytest.raises(UnreadableReply, match=type(answer).__name__):
        read_reply(answer)

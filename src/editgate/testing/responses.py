"""OpenAI Responses, with stored responses for `previous_response_id`."""

import time
from collections.abc import Iterator

from editgate.testing.chat import openai_error
from editgate.testing.script import (
    HttpError,
    Json,
    Request,
    Say,
    ToolCall,
    arguments,
    new_id,
    pieces,
)

# Item type: the field that is streamed, and the name of its events.
_STREAMED = {
    "function_call": ("arguments", "function_call_arguments"),
    "custom_tool_call": ("input", "custom_tool_call_input"),
}


class ScriptedResponses:
    named_events = True
    error = staticmethod(openai_error)

    def __init__(self) -> None:
        self._stored: dict[str, set[str]] = {}  # by response, the calls that await an output
        self.background: dict[str, Json] = {}  # by id, until they are fetched

    def check(self, request: Request) -> None:
        if not request.model:
            raise HttpError(400, "Missing required parameter: 'model'.")
        previous = request.body.get("previous_response_id")
        if previous and request.body.get("conversation"):
            raise HttpError(400, "'previous_response_id' and 'conversation' exclude each other.")
        if previous and previous not in self._stored:
            raise HttpError(400, f"Previous response with id '{previous}' not found.")
        waiting = set(self._stored[previous] if previous else ())
        items = request.messages
        for item, following in zip(items, [*items[1:], {"role": "user"}], strict=False):
            kind = item.get("type") or "message"
            if kind == "reasoning" and not _from_model(following):
                raise HttpError(400, "A 'reasoning' item came without its required following item.")
            if kind.endswith("_call") and "call_id" in item:
                waiting.add(item["call_id"])
            elif kind.endswith("_call_output") and not request.body.get("conversation"):
                if item.get("call_id") not in waiting:
                    raise HttpError(400, f"No tool call found for output {item.get('call_id')}.")
                if kind == "apply_patch_call_output" and "status" not in item:
                    raise HttpError(400, "Missing required parameter: 'status'.")
                waiting.remove(item["call_id"])
        if waiting:
            raise HttpError(400, f"No tool output found for call {min(waiting)}.")

    def reply(self, request: Request, say: Say) -> Json:
        output: list[Json] = []
        if say.thinking is not None:
            summary = [{"type": "summary_text", "text": say.thinking}] if say.thinking else []
            sealed = {"summary": summary, "encrypted_content": new_id("gAAAA")}
            output.append({"type": "reasoning", "id": new_id("rs_"), **sealed})
        if say.text:
            part = {"type": "output_text", "text": say.text, "annotations": [], "logprobs": []}
            phase = "commentary" if say.calls else "final_answer"
            message = {"role": "assistant", "status": "completed", "phase": phase}
            output.append({"type": "message", "id": new_id("msg_"), **message, "content": [part]})
        output += map(_call, say.calls, arguments(say))
        reason = say.stop or ("max_output_tokens" if say.cut_off else None)
        if reason and output:
            output[-1]["status"] = "incomplete"
        reply: Json = {
            "id": new_id("resp_"),
            "object": "response",
            "created_at": int(time.time()),
            "model": request.model,
            "status": "incomplete" if reason else "completed",
            "incomplete_details": {"reason": reason} if reason else None,
            "error": None,
            "output": output,
            "parallel_tool_calls": True,
            "previous_response_id": request.body.get("previous_response_id"),
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": say.input_tokens,
                "input_tokens_details": {"cached_tokens": say.cached_tokens},
                "output_tokens": say.output_tokens,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": say.input_tokens + say.output_tokens,
            },
            **say.extra,
        }
        if request.body.get("store") is not False:
            self._stored[reply["id"]] = {item["call_id"] for item in output if "call_id" in item}
        if request.body.get("background") and not request.stream:
            self.background[reply["id"]] = reply
            return reply | {"status": "queued", "output": [], "usage": None}
        return reply

    def events(self, request: Request, say: Say, reply: Json) -> Iterator[Json | str]:
        begun = reply | {"status": "in_progress", "output": []}
        begun |= {"usage": None, "incomplete_details": None}
        events: list[tuple[str, Json]] = [
            (k, {"response": begun}) for k in ("created", "in_progress")
        ]
        for index, item in enumerate(reply["output"]):
            events += [(kind, {"output_index": index} | data) for kind, data in _item_events(item)]
        events.append((reply["status"], {"response": reply}))
        for number, (kind, data) in enumerate(events):
            yield {"type": f"response.{kind}", "sequence_number": number} | data

    def error_event(self) -> Json:
        error = {"code": "server_error", "message": "The server had an error.", "param": None}
        return {"type": "error", "sequence_number": 0} | error


def _from_model(item: Json) -> bool:
    kind = str(item.get("type"))
    return item.get("role") == "assistant" or kind == "reasoning" or kind.endswith("_call")


def _call(call: ToolCall, text: str) -> Json:
    item = {"id": new_id("fc_"), "call_id": call.id or new_id("call_"), "status": "completed"}
    if call.builtin and not isinstance(call.input, str):
        return {"type": f"{call.name}_call", **item, **call.input}
    kind = "custom_tool_call" if isinstance(call.input, str) else "function_call"
    named = {"name": call.name} | ({"namespace": call.namespace} if call.namespace else {})
    return {"type": kind, **item, **named, _STREAMED[kind][0]: text}


def _item_events(item: Json) -> Iterator[tuple[str, Json]]:
    at, begun = {"item_id": item["id"]}, item | {"status": "in_progress"}
    if item["type"] == "message":
        (part,) = item["content"]
        at["content_index"] = 0
        yield "output_item.added", {"item": begun | {"content": []}}
        yield "content_part.added", at | {"part": part | {"text": ""}}
        for piece in pieces(part["text"]):
            yield "output_text.delta", at | {"delta": piece, "logprobs": []}
        yield "output_text.done", at | {"text": part["text"], "logprobs": []}
        yield "content_part.done", at | {"part": part}
    elif item["type"] in _STREAMED:
        key, name = _STREAMED[item["type"]]
        yield "output_item.added", {"item": begun | {key: ""}}
        for piece in pieces(item[key]):
            yield f"{name}.delta", at | {"delta": piece}
        yield f"{name}.done", at | {key: item[key], "name": item["name"]}
    elif item["type"] == "reasoning":
        # The sealed content is complete only in the item's last event.
        yield "output_item.added", {"item": item | {"summary": [], "encrypted_content": None}}
    else:
        yield "output_item.added", {"item": begun}
    yield "output_item.done", {"item": item}

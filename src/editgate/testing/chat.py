"""OpenAI Chat Completions."""

import time
from collections.abc import Collection, Iterator

from editgate.testing.script import HttpError, Json, Quirk, Request, Say, arguments, new_id, pieces


def openai_error(status: int, message: str) -> Json:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    code = {401: "invalid_api_key", 429: "rate_limit_exceeded"}.get(status)
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


class ScriptedChat:
    named_events = False
    error = staticmethod(openai_error)

    def __init__(self, quirks: Collection[Quirk] = ()) -> None:
        self._quirks = quirks

    def check(self, request: Request) -> None:
        self._check_quirks(request)
        if not request.model or not request.messages:
            raise HttpError(400, "Both 'model' and 'messages' are required.")
        waiting: set[str] = set()
        for message in request.messages:
            if message["role"] == "tool":
                if message.get("tool_call_id") not in waiting:
                    raise HttpError(400, "A message with role 'tool' must answer 'tool_calls'.")
                waiting.remove(message["tool_call_id"])
            elif waiting:
                break
            else:
                waiting = {call["id"] for call in message.get("tool_calls") or ()}
        if waiting:
            raise HttpError(400, f"These tool_call_ids have no response: {sorted(waiting)}")

    def _check_quirks(self, request: Request) -> None:
        if "tools-need-responses" in self._quirks and request.tools:
            problem = (
                f"Function tools are not supported for {request.model} in /v1/chat/completions"
            )
            raise HttpError(400, f"{problem}. Please use /v1/responses instead.")
        bare = any(m.get("tool_calls") and "reasoning_content" not in m for m in request.messages)
        if "reasoning-must-go-back" in self._quirks and bare:
            raise HttpError(400, "The `reasoning_content` must be passed back to the API.")

    def reply(self, request: Request, say: Say) -> Json:
        message: Json = {"role": "assistant", "content": say.text or None, "refusal": None}
        for call, text in zip(say.calls, arguments(say), strict=True):
            kind, key = _kind(isinstance(call.input, str))
            made = {"id": call.id or new_id("call_"), "type": kind}
            message.setdefault("tool_calls", []).append(
                made | {kind: {"name": call.name, key: text}}
            )
        if "reasoning-must-go-back" in self._quirks:
            message["reasoning_content"] = say.thinking or ""
        if "content-is-a-list" in self._quirks:
            thought = {
                "type": "thinking",
                "thinking": [{"type": "text", "text": say.thinking or ""}],
            }
            message["content"] = [thought, {"type": "text", "text": say.text}]
        failure = {"error": {"code": 502, "message": "Provider disconnected"}}
        usual = "length" if say.cut_off else "tool_calls" if say.calls else "stop"
        return {
            "id": new_id("chatcmpl-"),
            "object": "chat.completion",
            "created": int(time.time()),
            "model": request.model,
            "choices": [
                {"index": 0, "message": message, "finish_reason": say.stop or usual}
                | (failure if say.stop == "error" else {})
            ],
            "usage": {
                "prompt_tokens": say.input_tokens,
                "completion_tokens": say.output_tokens,
                "total_tokens": say.input_tokens + say.output_tokens,
                "prompt_tokens_details": {"cached_tokens": say.cached_tokens},
            },
            **say.extra,
        }

    def events(self, request: Request, say: Say, reply: Json) -> Iterator[Json | str]:
        head = {k: v for k, v in reply.items() if k != "usage"}
        head["object"] = "chat.completion.chunk"
        (choice,) = reply["choices"]

        def chunk(delta: Json, finish: str | None = None) -> Json:
            return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

        message = choice["message"]
        if "filter-chunks" in self._quirks:
            yield {"id": "", "model": "", "choices": [], "prompt_filter_results": []}
            yield head | {"choices": [{"index": 0, "content_filter_results": {}}]}
        opening = message["content"][:1] if isinstance(message["content"], list) else None
        reasoning = {key: message[key] for key in message.keys() & {"reasoning_content"}}
        yield chunk(
            {"role": "assistant", "content": opening or ("" if say.text else None)} | reasoning
        )
        for piece in pieces(say.text):
            yield chunk({"content": piece})
        for index, call in enumerate(message.get("tool_calls", ())):
            if "calls-share-an-index" in self._quirks:
                yield chunk({"tool_calls": [call | {"index": 0}]})
                continue
            kind, key = _kind(call["type"] == "custom")
            yield chunk({"tool_calls": [call | {"index": index, kind: call[kind] | {key: ""}}]})
            for piece in pieces(call[kind][key]):
                yield chunk({"tool_calls": [{"index": index, kind: {key: piece}}]})
        yield chunk({}, choice["finish_reason"])
        if (request.body.get("stream_options") or {}).get("include_usage"):
            yield head | {"choices": [], "usage": reply["usage"]}
        yield "[DONE]"

    def error_event(self) -> Json:
        return openai_error(500, "The server had an error.")


def _kind(freeform: bool) -> tuple[str, str]:
    return ("custom", "input") if freeform else ("function", "arguments")

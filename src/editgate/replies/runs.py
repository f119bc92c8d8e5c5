"""The results of frameworks' runs. Each is known by its shape, so none has to be installed.

A run's tool calls have been carried out by then. Only its last answer is the edit.
"""

from dataclasses import dataclass, field
from typing import Any

from editgate.replies.endings import bad_ending
from editgate.replies.fields import Fields, as_fields, first
from editgate.replies.records import Charge
from editgate.replies.usage import charges_of, usage_in


@dataclass(frozen=True)
class FrameworkRun:
    answer: object
    charges: list[Charge] = field(default_factory=list)  # those that `answer` does not tell of
    ending: str | None = None  # if it is a bad one
    cost: float | None = None


def as_run(value: Any) -> FrameworkRun:
    """Anything that is no run's result is its own answer."""
    if isinstance(value, list | tuple):
        results = [item for item in value if _is_claudes_result(as_fields(item))]
        return as_run(results[-1]) if results else FrameworkRun(*_last_turn(list(value)))
    fields = as_fields(value)
    if "output" in fields and hasattr(value, "new_messages"):
        return _pydantic_ai(value)
    if "final_output" in fields and "raw_responses" in fields:
        return _openai_agents(value)
    if _is_claudes_result(fields):
        return _claude_agent_sdk(fields)
    if "interrupts" in fields and "value" in fields:  # LangGraph's `version="v2"`
        return as_run(as_fields(fields["value"]) | {"__interrupt__": fields["interrupts"]})
    if isinstance(fields.get("messages"), list):
        return _langgraph(fields)
    return FrameworkRun(value)


def agents_response(agent: Any, response: Any) -> Fields:
    """An openai-agents response, with what only its `Agent` knows.

    On Chat Completions the SDK drops the finish reason, so only a met limit tells of a cut.
    """
    model, limit = getattr(agent.model, "model", agent.model), agent.model_settings.max_tokens
    cut = limit and response.usage.output_tokens >= limit
    known = {"model": model, "finish_reason": "length" if cut else None}
    return known | {"output": response.output, "usage": response.usage}


def _pydantic_ai(result: Any) -> FrameworkRun:
    charges = [c for message in result.new_messages() for c in charges_of(as_fields(message))]
    return FrameworkRun(result.output, charges, bad_ending(as_fields(result.response)))


def _openai_agents(result: Any) -> FrameworkRun:
    responses = [agents_response(result.last_agent, one) for one in result.raw_responses]
    charges = [charge for response in responses for charge in charges_of(response)]
    endings = [bad_ending(as_fields(x)) for last in responses[-1:] for x in (last, *last["output"])]
    paused = getattr(result, "interruptions", None) or not getattr(result, "is_complete", True)
    ending = "interrupted" if paused else next(filter(None, endings), None)
    return FrameworkRun(result.final_output, charges, ending)


def _is_claudes_result(fields: Fields) -> bool:
    return "num_turns" in fields and "subtype" in fields


def _claude_agent_sdk(result: Fields) -> FrameworkRun:
    by_model = first(result, "model_usage", "modelUsage") or {}
    charges = [Charge(model, usage_in(as_fields(used))) for model, used in by_model.items()]
    ending = bad_ending({"finish_reason": result["subtype"]}) or bad_ending(
        {"error": result.get("is_error"), "stop_reason": result.get("stop_reason")}
    )
    answer = first(result, "structured_output", "result")
    return FrameworkRun(answer, charges or charges_of(result), ending, result.get("total_cost_usd"))


def _langgraph(state: Fields) -> FrameworkRun:
    last, charges = _last_turn(state["messages"])
    ending = "interrupted" if state.get("__interrupt__") else None
    if (structured := state.get("structured_response")) is None:
        return FrameworkRun(last, charges, ending)
    for fields in map(as_fields, last):
        charges += charges_of(fields)
        ending = ending or bad_ending(fields)
    return FrameworkRun(structured, charges, ending)


def _last_turn(items: list[Any]) -> tuple[list[Any], list[Charge]]:
    """The model's last turn, and the tokens of its earlier ones since the user spoke."""
    all_fields = [as_fields(item) for item in items]
    speakers = [_speaker(fields) for fields in all_fields]
    asked = max((at + 1 for at, who in enumerate(speakers) if who == "user"), default=0)
    last = max((at + 1 for at, who in enumerate(speakers) if who != "model"), default=0)
    earlier = [charge for fields in all_fields[asked:last] for charge in charges_of(fields)]
    return items[last:], earlier


def _speaker(fields: Fields) -> str:
    who = str(first(fields, "role", "type", "kind"))
    if who == "request":  # pydantic-ai's
        parts = [as_fields(part).get("part_kind") for part in fields.get("parts", ())]
        return "user" if "user-prompt" in parts else "tool"
    if who in ("user", "human", "system", "developer"):
        return "user"
    answers = who in ("tool", "function_call_output") or "tool_use_result" in fields
    return "tool" if answers else "model"

"""What tokens cost."""

from dataclasses import replace

from editgate.replies.records import Charge, Reply, Usage


def price(model: str | None, usage: Usage) -> float | None:
    """US dollars at the list price, or None where the model or the usage is not known."""
    if not model or not usage.total:
        return None
    import genai_prices

    provider, _, name = model.partition(":")
    tokens = genai_prices.Usage(
        input_tokens=usage.input,
        output_tokens=usage.output,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
        cache_write_1h_tokens=usage.cache_write_1h,
    )
    try:
        known = provider in ("anthropic", "openai")
        return float(genai_prices.calc_price(tokens, name if known else model).total_price)
    except (LookupError, ValueError):
        return None


def with_cost(reply: Reply) -> Reply:
    """The reply with its price, request by request."""
    charges = [c for c in reply.charges or [Charge(None, reply.usage)] if c.usage.total]
    if reply.cost is not None or not charges:
        return reply
    costs = [price(charge.model or reply.model, charge.usage) for charge in charges]
    return reply if None in costs else replace(reply, cost=sum(filter(None, costs)))

"""Prometheus metrics and OpenTelemetry spans. Neither holds a prompt, a reply or a header."""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext

from opentelemetry import propagate, trace
from opentelemetry.context import Context
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from editgate import __version__
from editgate.agents import Reply
from editgate.logs import logger

_SECONDS = (0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 60, 120, 240, 600)
_tracer = trace.get_tracer("editgate", __version__)


class Metrics:
    """One proxy's own registry, so that several can live in a process."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.requests = self._counter("requests", "Requests, by HTTP status.", "api", "status")
        self.replies = self._counter("replies", "What became of replies.", "api", "result")
        self.verdicts = self._counter("verdicts", "Checks, by verdict.", "stage", "status")
        self.retries = self._counter("retries", "Hidden attempts.", "api", "action")
        self.tokens = self._counter("tokens", "Tokens used.", "api", "attempt", "kind")
        self.active = Gauge(
            "editgate_requests_active", "Requests under way.", registry=self.registry
        )
        self.check_seconds = self._histogram("check_seconds", "Time in checks.", "stage")
        self.request_seconds = self._histogram("request_seconds", "Time to answer.", "api")

    def count_tokens(self, repo: str, api: str, attempt: str, reply: Reply) -> None:
        for kind, count in vars(reply.usage).items():
            if isinstance(count, int) and count > 0:
                self.tokens.labels(repo, api, attempt, kind).inc(count)

    def _counter(self, name: str, about: str, *labels: str) -> Counter:
        return Counter(f"editgate_{name}", about, ["repo", *labels], registry=self.registry)

    def _histogram(self, name: str, about: str, *labels: str) -> Histogram:
        return Histogram(
            f"editgate_{name}", about, ["repo", *labels], buckets=_SECONDS, registry=self.registry
        )


def request_span(
    headers: Mapping[str, str], repo: str, api: str
) -> AbstractContextManager[trace.Span]:
    parent = propagate.extract(headers) if "traceparent" in headers else None
    attributes = {"editgate.repo": repo, "editgate.api": api}
    return _span("editgate.proxy", attributes, trace.SpanKind.SERVER, parent)


def attempt_span(provider: str, model: object) -> AbstractContextManager[trace.Span]:
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": provider,
        "gen_ai.request.model": str(model),
    }
    return _span(f"chat {model}", attributes, trace.SpanKind.CLIENT)


def check_span(stage: str, session: str) -> AbstractContextManager[trace.Span]:
    attributes = {"gen_ai.evaluation.name": stage, "gen_ai.conversation.id": session}
    return _span("editgate.check", attributes, trace.SpanKind.INTERNAL)


def export_spans() -> None:
    """For the proxy as a command: send spans where OpenTelemetry's usual variables say."""
    if not any(os.environ.get(f"OTEL_EXPORTER_OTLP_{n}ENDPOINT") for n in ("", "TRACES_")):
        return
    try:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        logger(__name__).warning("spans are not exported", needs="editgate's otel extra")
        return
    service = {"service.name": os.environ.get("OTEL_SERVICE_NAME", "editgate")}
    provider = TracerProvider(resource=Resource.create(service))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)


def _span(
    name: str, attributes: Mapping[str, str], kind: trace.SpanKind, parent: Context | None = None
) -> AbstractContextManager[trace.Span]:
    span = _tracer.start_span(name, parent, kind, attributes)
    if span is trace.INVALID_SPAN:  # nobody is tracing
        return nullcontext(span)
    return trace.use_span(span, end_on_exit=True)


def describe(span: trace.Span, status: int, reply: Reply) -> None:
    if span.is_recording():
        attributes: dict[str, str | int] = {
            "http.response.status_code": status,
            "gen_ai.response.model": reply.model or "",
            "gen_ai.usage.input_tokens": reply.usage.input,
            "gen_ai.usage.output_tokens": reply.usage.output,
            "gen_ai.usage.cache_read.input_tokens": reply.usage.cache_read,
            "gen_ai.usage.cache_write.input_tokens": reply.usage.cache_write,
        }
        span.set_attributes(attributes)

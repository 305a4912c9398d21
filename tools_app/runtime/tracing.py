"""OpenTelemetry spans. With `enable` never called, nothing is imported and each function here does nothing."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

_otel: dict[str, Any] = {}


def enable() -> None:
    from opentelemetry import context, trace
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    _otel.update(context=context, trace=trace, tracer=trace.get_tracer("exulu"), w3c=TraceContextTextMapPropagator())


def traceparent() -> str | None:
    """The current span, as text that a row can carry to another process."""
    carrier: dict[str, str] = {}
    if _otel:
        _otel["w3c"].inject(carrier)
    return carrier.get("traceparent")


class Span:
    """A span. It records an error's code but never its text, which could hold inputs or a secret."""

    def __init__(self, name: str, kind: str, parent: str | None, attributes: Mapping[str, Any]) -> None:
        self._span: Any = None
        if _otel:
            self._span = _otel["tracer"].start_span(
                name, _context_of(parent), _otel["trace"].SpanKind[kind], attributes
            )

    def make_current(self) -> None:
        """Make this the current span for the rest of the context. Call it only in a copy of the context."""
        if self._span:
            _otel["context"].attach(_otel["trace"].set_span_in_context(self._span))

    def as_current(self) -> contextlib.AbstractContextManager[object]:
        quietly = {"record_exception": False, "set_status_on_exception": False}
        if self._span:
            block: contextlib.AbstractContextManager[object] = _otel["trace"].use_span(self._span, **quietly)
            return block
        return contextlib.nullcontext()

    def set(self, name: str, value: object) -> None:
        if self._span:
            self._span.set_attribute(name, value)

    def end(self, error: str = "") -> None:
        if self._span:
            if error:
                self._span.set_status(_otel["trace"].StatusCode.ERROR, error)
            self._span.end()


@contextlib.contextmanager
def resumed(parent: str | None) -> Iterator[None]:
    """Carry on under `parent`, on a thread that doesn't share its context."""
    token = None
    if parent:
        token = _otel["context"].attach(_context_of(parent))
    try:
        yield
    finally:
        if token:
            _otel["context"].detach(token)


def _context_of(parent: str | None) -> Any:
    if parent:
        return _otel["w3c"].extract({"traceparent": parent})
    return None

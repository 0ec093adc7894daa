"""OTLP over HTTP: the body of a request, and of its reply."""

import base64
import gzip
import io
import time
import zlib
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from google.protobuf import json_format, message
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as service
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1 import trace_pb2
from pydantic_core import from_json

from domain import limits
from domain.base import clip
from domain.errors import TooLarge
from domain.traffic.conventions import DETAILS_EVENT, as_text, read_span
from domain.traffic.spans import Span, pack
from domain.traffic.traffic import REQUEST_BYTES, REQUEST_SPANS, Malformed

PROTOBUF, JSON = "application/x-protobuf", "application/json"

_DAY = 86_400 * 10**6


class Rejected(NamedTuple):
    spans: int = 0
    why: str = ""

    def plus(self, other: "Rejected") -> "Rejected":
        return Rejected(self.spans + other.spans, self.why or other.why) if other.spans else self


def decode(body: bytes, media_type: str, is_gzip: bool) -> tuple[dict[str, bytes], Rejected]:
    """The packed spans of each trace id."""
    request = _parse(_inflated(body) if is_gzip else body, media_type)
    if sum(len(scope.spans) for each in request.resource_spans for scope in each.scope_spans) > REQUEST_SPANS:
        raise TooLarge("A request is limited to {limit} spans.", limit=REQUEST_SPANS)
    traces: dict[str, dict[str, Span]] = defaultdict(dict)
    invalid, now = 0, time.time_ns() // 1000
    for group in request.resource_spans:
        resource = _attributes(group.resource.attributes)
        for sent in (each for scope in group.scope_spans for each in scope.spans):
            if len(sent.trace_id) == 16 and len(sent.span_id) == 8 and any(sent.trace_id):
                span = _span(sent, resource, now)
                traces[sent.trace_id.hex()].setdefault(span.id, span)
            else:
                invalid += 1
    why = "A trace id has 16 bytes, not all zero, and a span id 8." if invalid else ""
    return {trace_id: pack(spans.values()) for trace_id, spans in traces.items()}, Rejected(invalid, why)


def success(rejected: Rejected, media_type: str) -> bytes:
    reply = service.ExportTraceServiceResponse()
    if rejected.spans:
        reply.partial_success.rejected_spans, reply.partial_success.error_message = rejected
    return _encoded(reply, media_type)


def failure(cause: str, media_type: str) -> bytes:
    return _encoded(Status(message=cause), media_type)


def _encoded(reply: message.Message, media_type: str) -> bytes:
    return json_format.MessageToJson(reply).encode() if media_type == JSON else reply.SerializeToString()


def _inflated(body: bytes) -> bytes:
    try:
        data = gzip.GzipFile(fileobj=io.BytesIO(body)).read(REQUEST_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise Malformed("The body is not gzip: {cause}.", cause=str(error)) from None
    if len(data) > REQUEST_BYTES:
        raise TooLarge("This request is limited to {limit} MiB.", limit=REQUEST_BYTES // limits.MIB)
    return data


def _parse(body: bytes, media_type: str) -> service.ExportTraceServiceRequest:
    request = service.ExportTraceServiceRequest()
    try:
        if media_type == JSON:
            json_format.ParseDict(_with_base64_ids(from_json(body)), request, ignore_unknown_fields=True)
        else:
            request.ParseFromString(body)
    except (message.Error, json_format.Error, ValueError, TypeError, AttributeError) as error:
        raise Malformed("The body is not OTLP traces: {cause}", cause=clip(str(error), 200)) from None
    return request


def _with_base64_ids(request: Any) -> Any:
    """OTLP's JSON has ids in hex, where protobuf's has base64."""
    for group in request.get("resourceSpans") or []:
        for scope in group.get("scopeSpans") or []:
            for span in scope.get("spans") or []:
                span.pop("links", None)
                for key in ("traceId", "spanId", "parentSpanId"):
                    span[key] = base64.b64encode(bytes.fromhex(span.get(key) or "")).decode()
    return request


def _span(sent: trace_pb2.Span, resource: dict[str, Any], now: int) -> Span:
    attributes, cause = _attributes(sent.attributes), sent.status.message
    for event in sent.events:
        if event.name == DETAILS_EVENT:
            attributes = _attributes(event.attributes) | attributes
        elif event.name == "exception" and not cause:
            cause = _attributes(event.attributes).get("exception.message", "")
    error = None
    if sent.status.code == trace_pb2.Status.STATUS_CODE_ERROR:
        error = clip(as_text(cause or attributes.get("error.type")), 2000) or "The span has an error status."
    start, end = sent.start_time_unix_nano // 1000, sent.end_time_unix_nano // 1000
    if not 0 < start < now + _DAY:  # Else a wrong clock would keep a run from ever growing old.
        start = end = now
    end = min(max(start, end), now + _DAY)
    bare = Span(sent.span_id.hex(), sent.parent_span_id[:8].hex(), "other", start, end, error=error)
    return read_span(bare, attributes, resource)


def _attributes(pairs: Iterable[KeyValue]) -> dict[str, Any]:
    return {pair.key: (value := pair.value).string_value or _value(value) for pair in pairs}


def _value(value: AnyValue) -> Any:
    match value.WhichOneof("value"):
        case "array_value":
            return [_value(each) for each in value.array_value.values]
        case "kvlist_value":
            return _attributes(value.kvlist_value.values)
        case "bytes_value" | None:
            return None
        case scalar:
            return getattr(value, scalar)

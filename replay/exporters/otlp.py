"""Send spans to an OTLP/HTTP endpoint, and fail unless it has taken every one.

The SDK encodes, retries and reads the `OTEL_EXPORTER_OTLP_*` variables. Its batch processor is not
used, since that drops spans when it falls behind.
"""

import logging
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import urlsplit

import requests
from google.protobuf.message import DecodeError
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExportResult

from recorder.errors import UserError
from recorder.terminal import warn

_BATCH_SPANS = 512
_BATCH_CHARACTERS = 1_000_000
_REJECTED = "it rejected"
_VARIABLES = ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")


class _CheckedSession(requests.Session):
    """Keeps why the last request failed. The SDK gives no cause, and takes a redirect, a web page
    and a partial success for success."""

    failure: str | None = "the request could not be made"

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        try:
            response = super().send(request, **options | {"allow_redirects": False})
        except requests.RequestException as error:
            self.failure = _root_cause(error)
            raise
        self.failure = _refusal(response)
        return response


class SpanEndpoint:
    def __init__(self, url: str | None) -> None:
        """Without a URL, the environment must name one."""
        named = url or next(filter(None, map(os.environ.get, _VARIABLES)), None)
        if not named:
            raise UserError("--format otlp needs --endpoint URL, such as http://localhost:4318.")
        self.label = re.sub(r"\W+", "-", urlsplit(_traces_url(named)).netloc.rpartition("@")[2])
        """Its host and port, fit for a file's name."""
        logging.getLogger("opentelemetry").addHandler(logging.NullHandler())  # one line is enough
        self._session = _CheckedSession()
        try:
            self._exporter = OTLPSpanExporter(url and _traces_url(url), session=self._session)
        except ValueError as error:
            raise UserError(f"An OTEL_EXPORTER_OTLP variable is wrong: {error}.") from error
        self.sent = 0

    def close(self) -> None:
        self._session.close()

    def send(self, batch: list[ReadableSpan], may_reject: bool = False) -> None:
        """With `may_reject`, a partial success is only named: OTLP forbids trying that again."""
        try:
            is_exported = self._exporter.export(batch) is SpanExportResult.SUCCESS
        except requests.RequestException:  # older releases of the SDK let these through
            is_exported = False
        failure = self._session.failure
        if may_reject and is_exported and failure and failure.startswith(_REJECTED):
            warn(f"The endpoint got {len(batch)} spans, and {failure}.", "replay")
        elif failure or not is_exported:
            cause, sent = failure or "they could not be encoded", self.sent
            raise UserError(f"Cannot send spans to the endpoint: {cause}. Sent so far: {sent}.")
        self.sent += len(batch)


def _traces_url(endpoint: str) -> str:
    try:
        url = urlsplit(endpoint)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0:
            return endpoint if url.path.strip("/") else url._replace(path="/v1/traces").geturl()
    except ValueError as error:
        raise UserError(f"The endpoint is no URL: {error}.") from error
    raise UserError("The endpoint must be an OTLP/HTTP address, such as http://localhost:4318.")


def batches(spans: Iterable[ReadableSpan]) -> Iterator[list[ReadableSpan]]:
    batch, characters = [], 0
    for span in spans:
        batch.append(span)
        characters += sum(len(v) for v in (span.attributes or {}).values() if isinstance(v, str))
        if len(batch) == _BATCH_SPANS or characters >= _BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


def _root_cause(error: BaseException) -> str:
    """The outer errors quote the URL, which may hold a key."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return getattr(error, "strerror", None) or str(error)


def _refusal(response: requests.Response) -> str | None:
    media_type = response.headers.get("content-type", "")
    if response.status_code >= 300:
        return f"it answered {response.status_code} {response.reason}"
    if "html" in media_type:
        return "it answered with a web page, so it is no OTLP endpoint"
    if "protobuf" not in media_type:
        return None
    try:
        partial = ExportTraceServiceResponse.FromString(response.content).partial_success
    except DecodeError:
        return "its answer is not OTLP"
    if partial.rejected_spans:
        return f"{_REJECTED} {partial.rejected_spans} of them ({partial.error_message})"
    return None

"""Spans from a real recording reach a real tracing back end: MLflow, which takes OTLP/HTTP."""

import json
import urllib.request

import pytest

from tests.interop.peers import installed, listening
from tests.support.commands import one_line_error, proxy, replay

TRACE, PARENT = "1f" * 16, "2e" * 8


@pytest.fixture
def back_end(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_MODEL_CATALOG_URI", "")  # else it downloads a price list
    monkeypatch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    python = installed("mlflow/bin/python")
    server = [python, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", "{port}"]
    with listening(
        [*server, "--workers", "1", "--backend-store-uri", "sqlite:///mlflow.db"]
    ) as port:
        yield f"http://127.0.0.1:{port}"


def stored_spans(back_end):
    url = f"{back_end}/api/3.0/mlflow/traces/get?trace_id=tr-{TRACE}&allow_partial=true"
    with urllib.request.urlopen(url, timeout=60) as reply:
        spans = json.load(reply)["trace"]["spans"]
    return sorted(spans, key=lambda span: int(span["start_time_unix_nano"]))


def text_attribute(span, key):
    return next(each["value"]["string_value"] for each in span["attributes"] if each["key"] == key)


def test_a_loop_arrives_under_its_callers_trace_once(back_end, tmp_path, monkeypatch):
    log = tmp_path / "session.db"
    with proxy(log) as client:
        client.ask("tools/list")
        for _ in range(4):
            client.ask("tools/call", name="doc", _meta={"traceparent": f"00-{TRACE}-{PARENT}-01"})
    export = "export", log, "--format", "otlp", "--endpoint", back_end

    assert "it answered 4" in one_line_error(replay(*export))  # it needs the header below
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-mlflow-experiment-id=0")
    assert [replay(*export).stdout for _ in range(2)] == ["Spans sent: 5.\n"] * 2

    spans = stored_spans(back_end)
    assert [span["name"] for span in spans] == ["tools/call doc"] * 4
    outcomes = [text_attribute(span, "recorder.outcome") for span in spans]
    assert outcomes == ["answered", "answered", "noted", "noted"]
    assert {text_attribute(span, "recorder.loop.kind") for span in spans} == {"repeat"}

import socket
import sys
from datetime import UTC, datetime

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from recorder.core.events import Head
from recorder.errors import UserError
from recorder.log.choice import Choice
from replay.cli.export import command
from tests.support.collector import attributes, collecting
from tests.support.commands import one_line_error, replay
from tests.support.playbook import Playbook, policy, tool

TRACE, PARENT = "1f" * 16, "2e" * 8
TRACEPARENT = f"00-{TRACE}-{PARENT}-01"
PROTOBUF = {"content-type": "application/x-protobuf"}


def export(*arguments, since=None, **options):
    command.__wrapped__(*arguments, choice=Choice(since=since), **options)


@pytest.fixture
def collector():
    with collecting() as collector:
        yield collector


@pytest.fixture
def sent(collector, tmp_path):
    """Save a session, export the log, and return the spans of that export."""

    def sent(proxy, end=True, **options):
        collector.requests.clear()
        export(proxy.save(tmp_path / "log.db", end), endpoint=collector.url, **options)
        return collector.spans()

    return sent


def one_call():
    proxy = Playbook()
    proxy.call("doc", name="my question").server_answers("my answer")
    return proxy


def test_a_call_is_a_span_by_the_conventions_under_the_callers_trace(sent, collector):
    proxy = Playbook()
    proxy.initialize()
    meta = {"traceparent": TRACEPARENT, "tracestate": "a=b", "callId": "c1", "threadId": "t1"}
    call = proxy.call("doc", _meta=meta).server_answers("the manual")

    initialize, span = sent(proxy)

    assert (initialize.name, initialize.parent_span_id) == ("initialize", b"")
    assert (span.name, span.kind) == ("tools/call doc", Span.SPAN_KIND_SERVER)
    assert (span.trace_id.hex(), span.parent_span_id.hex()) == (TRACE, PARENT)
    assert span.trace_state == "a=b"
    assert span.end_time_unix_nano == call.event.at * 1000 == span.start_time_unix_nano + 10**6
    assert attributes(span) == {
        "mcp.method.name": "tools/call",
        "mcp.session.id": proxy.session.id,
        "mcp.protocol.version": "2025-11-25",
        "network.transport": "pipe",
        "jsonrpc.request.id": "2",
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "doc",
        "gen_ai.tool.call.id": "c1",
        "gen_ai.conversation.id": "t1",
        "recorder.seq": call.seq,
        "recorder.outcome": "answered",
        "recorder.answer.tokens": 2,
    }
    assert attributes(collector.resources()[0].resource)["service.name"] == "docs"
    assert collector.requests[0][0] == "/v1/traces"


def test_an_http_header_is_the_parent_where_meta_has_no_valid_one(sent):
    proxy = Playbook()
    proxy.tell("http", "client", Head({"traceparent": TRACEPARENT}, "POST"), 1)
    proxy.call("a", _exchange=1, _meta={"traceparent": 7}).server_answers("")
    own = TRACEPARENT.replace(PARENT, "3d" * 8)
    proxy.call("b", _exchange=1, _meta={"traceparent": own}).server_answers("")

    by_header, by_meta = sent(proxy)

    assert by_header.parent_span_id.hex() == PARENT
    assert (by_meta.parent_span_id.hex(), by_meta.links[0].span_id.hex()) == ("3d" * 8, PARENT)


def test_notes_and_loops_are_attributes_and_a_note_is_no_error(sent):
    proxy = Playbook(policy("repeats.single_client = true"))
    proxy.lists(tool("doc", deterministic=True))
    for _ in range(4):
        proxy.call("doc").answered("the manual " * 100)

    _, first, _, _, last = map(attributes, sent(proxy))

    assert (first["recorder.loop.kind"], first["recorder.loop.count"]) == ("repeat", 4)
    assert (last["recorder.outcome"], last["recorder.note.times_asked"]) == ("noted", 4)
    assert last["recorder.note.saved_tokens"] > 0 and "error.type" not in last


def test_each_way_to_fail_has_its_error_type(sent):
    proxy = Playbook()
    proxy.call("a").server_fails("no such file")
    proxy.server_sends(id=proxy.call("b").id, error={"code": -32602, "message": "no b"})
    proxy.call("c").cancel()
    proxy.call("d")

    spans = sent(proxy)

    types = [attributes(span)["error.type"] for span in spans]
    assert types == ["tool_error", "-32602", "cancelled", "unanswered"]
    assert {span.status.code for span in spans} == {Status.STATUS_CODE_ERROR}


def test_a_refusal_names_its_rule(sent):
    proxy = Playbook()
    proxy.lists(tool("doc", deterministic=True))
    note = [proxy.call("doc").answered("the manual " * 100) for _ in range(3)][-1]
    proxy.call("write", content=note.text)

    refused = attributes(sent(proxy)[-1])

    assert (refused["recorder.outcome"], refused["recorder.rules"]) == ("refused", ["copies"])


def test_bodies_are_sent_only_when_asked_for(sent, collector):
    proxy = one_call()
    proxy.server_sends(id=proxy.call("b").id, error={"code": 1, "message": "my error"})
    sent(proxy)
    assert b"my " not in collector.requests[0][2]

    answered, failed = sent(proxy, end=False, bodies=True)

    assert attributes(answered)["gen_ai.tool.call.arguments"] == '{"name":"my question"}'
    assert "my answer" in attributes(answered)["gen_ai.tool.call.result"]
    assert failed.status.message == "my error"


def test_a_scheduled_job_sends_what_has_settled_since_with_the_same_ids(sent):
    proxy = one_call()
    slow = proxy.call("slow")
    [early] = sent(proxy, end=False)
    proxy.wait(3600)
    since = datetime.fromtimestamp(proxy.now / 1e6, UTC).isoformat()
    slow.server_answers("at last")

    [late] = sent(proxy, end=False, since=since)

    assert late.name == "tools/call slow"
    assert sent(proxy) == [early, late]
    assert early.span_id != late.span_id and early.trace_id == late.trace_id


def test_a_run_is_one_trace_and_its_loops_cross_its_sessions(sent):
    for run in "abbb":
        proxy = Playbook(run=run)
        proxy.call("doc").answered("the manual")
        spans = sent(proxy)

    other, *ours = spans
    assert len({span.trace_id for span in ours} - {other.trace_id}) == 1
    assert [attributes(span)["recorder.run.id"] for span in spans] == list("abbb")
    assert [attributes(span).get("recorder.loop.count") for span in spans] == [None, 3, 3, 3]


def test_odd_and_long_text_and_many_calls_all_arrive(sent, collector):
    proxy = Playbook(policy("repeats.notes = false"), key=None)
    proxy.call("\ud800", _id="\udfff", text="x" * 200_000).server_answers("\ud800")
    proxy.request("prompts/get", {"name": ["odd"]}, id=[1])
    for n in range(600):
        proxy.server_replies(proxy.call("doc", n=n).id, {})

    spans = sent(proxy, bodies=True)

    assert len(spans) == 602 and len(collector.requests) == 2
    assert len(attributes(spans[0])["gen_ai.tool.call.arguments"]) == 64_000


def partly_rejected():
    rejected = {"rejected_spans": 1, "error_message": "too old"}
    return ExportTraceServiceResponse(partial_success=rejected).SerializeToString()


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((401, {}, b""), "401 Unauthorized"),
        ((302, {"location": "/login"}, b""), "302 Found"),
        ((200, {"content-type": "text/html"}, b"<html>"), "a web page"),
        ((200, PROTOBUF, partly_rejected()), r"rejected 1 of them \(too old\)"),
    ],
)
def test_anything_short_of_taking_every_span_is_a_failure(sent, collector, reply, cause):
    collector.reply = reply

    with pytest.raises(UserError, match=cause):
        sent(one_call())


def test_a_failed_send_exits_non_zero_with_one_line_and_no_key(tmp_path, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "0.5")
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/v1/traces?key=hunter2"
        done = replay("export", one_call().save(tmp_path / "log.db"), "--endpoint", url)

    assert "Connection refused" in one_line_error(done) and "hunter2" not in done.stderr


def test_the_standard_variables_give_the_endpoint_and_headers(collector, tmp_path, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"{collector.url}/otlp")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-team=tools")

    export(one_call().save(tmp_path / "log.db"), "otlp")

    [(path, headers, _)] = collector.requests
    assert (path, headers["x-team"]) == ("/otlp/v1/traces", "tools")


def test_without_the_extra_the_error_says_what_to_install(sent, monkeypatch):
    monkeypatch.delitem(sys.modules, "replay.exporters.otlp", raising=False)
    monkeypatch.setitem(sys.modules, "requests", None)

    with pytest.raises(UserError, match=r"pipx install .*\[otlp\]"):
        sent(one_call())

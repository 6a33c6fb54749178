"""`replay export --follow`, beside real proxies. tests/stress/test_export.py kills it at random."""

import contextlib
import subprocess

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from recorder.log.reader import Log
from tests.support.collector import attributes, collecting
from tests.support.commands import REPLAY, one_line_error, proxy, replay
from tests.support.exchange import imported
from tests.support.playbook import Playbook
from tests.support.transcripts import Use, claude_code


@pytest.fixture
def collector():
    with collecting() as collector:
        yield collector


@pytest.fixture
def log(tmp_path):
    return saved(tmp_path / "session.db", "old")


def saved(log, tool, **setup):
    book = Playbook(**setup)
    book.call(tool).answered("done")
    return book.save(log)


@contextlib.contextmanager
def following(log, collector, *options):
    command = [*REPLAY, "export", log, "--follow", "--endpoint", collector.url, *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as exporter:
        try:
            assert "Sending from" in exporter.stderr.readline()
            yield exporter
        finally:
            exporter.kill()


def tools_up_to(collector, last):
    def tools():
        return [attributes(span).get("gen_ai.tool.name") for span in collector.spans()]

    collector.wait_for(lambda: last in tools())
    return tools()


def test_calls_are_sent_from_now_as_they_end_and_as_a_plain_export_sends_them(log, collector):
    with following(log, collector), proxy(log, "--name", "live") as client:
        client.text("echo", text="a")
        assert tools_up_to(collector, "echo") == ["echo"]
        client.text("doc")
        assert tools_up_to(collector, "doc") == ["echo", "doc"]
    live = collector.spans()
    collector.requests.clear()

    replay("export", log, "--name", "live", "--endpoint", collector.url)

    assert collector.spans() == live


def test_a_restart_sends_what_ended_meanwhile_whatever_since_says(log, collector):
    book = Playbook()
    slow = book.call("slow")
    book.save(log, end=False)
    with following(log, collector):
        pass
    slow.server_answers("at last")
    book.save(log)

    with following(log, collector, "--since", "2100-01-01"):
        assert tools_up_to(collector, "slow") == ["slow"]


def test_it_waits_for_a_log_that_is_not_there_yet_and_sends_all_of_it(tmp_path, collector):
    log = tmp_path / "state" / "session.db"
    with following(log, collector) as exporter:
        assert "There is no log" in exporter.stderr.readline()
        saved(log, "first")

        assert tools_up_to(collector, "first") == ["first"]


def test_a_backlog_is_sent_before_all_of_it_is_in_memory(tmp_path, collector):
    book = Playbook(key=None)
    for _ in range(20):
        book.call("big").answered("text " * 200_000)
    book.call("last").answered("done")
    log = book.save(tmp_path / "session.db")

    with following(log, collector, "--since", "2000-01-01", "--no-redact"):
        assert tools_up_to(collector, "last") == ["big"] * 20 + ["last"]

    counts = [attributes(span).get("recorder.loop.count") for span in collector.spans()]
    assert counts[0] < counts[19] == 20


def test_since_gives_the_first_place(log, collector):
    with following(log, collector, "--since", "2000-01-01"):
        assert tools_up_to(collector, "old") == ["old"]


@pytest.mark.posix("to rename a file that is open")
def test_it_outlasts_a_refusal_and_a_log_that_is_away(log, collector):
    good, collector.reply = collector.reply, (401, {}, b"")
    with following(log, collector) as exporter:
        saved(log, "first")
        assert "401 Unauthorized" in exporter.stderr.readline()
        collector.reply = good
        away = saved(log.rename(log.with_name("away.db")), "second")
        assert "Trying again" in exporter.stderr.readline()
        away.rename(log)

        assert set(tools_up_to(collector, "second")) == {"first", "second"}


def test_spans_that_the_endpoint_rejects_are_named_and_hold_up_no_others(log, collector):
    answer = ExportTraceServiceResponse(partial_success={"rejected_spans": 1})
    collector.reply = *collector.reply[:2], answer.SerializeToString()
    with following(log, collector) as exporter:
        saved(log, "first")
        assert "rejected 1" in exporter.stderr.readline()
        saved(log, "second")

        assert tools_up_to(collector, "second") == ["first", "second"]


def test_a_transcript_that_is_imported_again_is_sent_again(log, collector, tmp_path):
    script = ["Go.", [Use("a", "first", {}, "ok")]]
    with following(log, collector):
        imported(log, claude_code(tmp_path, script))
        tools_up_to(collector, "first")
        imported(log, claude_code(tmp_path, [*script, [Use("b", "second", {}, "ok")]]))

        assert list(filter(None, tools_up_to(collector, "second"))) == ["first", "first", "second"]


def test_what_the_log_holds_unredacted_is_redacted_on_the_way(log, collector):
    secret, token = "Xk29fjq0Lm3zPq81", "ghp_" + "a1B2c3D4e5F6" * 3
    book = Playbook(key=None, name=token)
    book.call("before").answered(f"it is {secret}")
    book.call("login", password=secret).answered("ok")
    with following(log, collector, "--bodies"):
        book.save(log, end=False)
        tools_up_to(collector, "login")
        book.call("after").answered(f"it was {secret}")
        book.save(log)
        tools_up_to(collector, "after")

    sent = b"".join(body for *_, body in collector.requests).decode(errors="replace")
    assert "it was" in sent and secret not in sent and token not in sent


def test_a_place_is_one_exporters_and_never_another_file(log, collector):
    command = ["export", log, "--follow", "--endpoint", collector.url]
    with following(log, collector):
        assert "another export is using it" in one_line_error(replay(*command))
    assert "another kind of database" in one_line_error(replay(*command, "--place", log))
    with Log(log) as opened:
        assert len(opened.sessions()) == 1

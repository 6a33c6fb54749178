import json
from pathlib import Path

import pytest

from recorder.errors import UserError
from recorder.log.reader import Log
from replay.show.run import RunTimeline
from tests.support.commands import REPLAY, Peer, replayed, rows
from tests.support.exchange import (
    TOKEN,
    answers,
    asks,
    chat,
    events_in,
    imported,
    mcp_cassette,
    mcp_recorder,
)

SAMPLES = Path(__file__).parents[4] / "shared/samples"

every_format = pytest.mark.parametrize("sample", [chat, mcp_cassette, mcp_recorder])
CALLS = "select tool, arguments, outcome, json_extract(result, '$.content[0].text') from calls"


@pytest.fixture
def bring(tmp_path):
    """Import a value or a text, and return the log."""

    def bring(content, **options):
        text = content if isinstance(content, str) else json.dumps(content, indent=2)
        (tmp_path / "in.json").write_bytes(text.encode())
        imported(tmp_path / "log.db", tmp_path / "in.json", **options)
        return tmp_path / "log.db"

    return bring


def timeline(path):
    with Log(path) as log:
        return RunTimeline.of(log, log.sessions()).timelines[0]


@every_format
def test_a_file_becomes_a_whole_session_that_replays(bring, sample):
    log = bring(sample())

    assert rows(log, CALLS) == [("add", '{"a":2,"b":3}', "answered", "5")]
    assert timeline(log).is_complete and not timeline(log).rerun.differences


@every_format
def test_the_same_content_in_another_layout_adds_nothing(bring, sample):
    before = events_in(bring(sample()))

    assert events_in(bring(json.dumps(sample(), sort_keys=True))) == before
    windows = "\ufeff\r\n" + json.dumps(sample(), indent=4).replace("\n", "\r\n")
    assert events_in(bring(windows)) == before
    assert len(events_in(bring(sample("6")))) == 2


@every_format
def test_secrets_are_redacted(bring, sample):
    assert TOKEN.encode() not in bring(sample(f"use {TOKEN}")).read_bytes()


@pytest.mark.parametrize("sample", [mcp_cassette, mcp_recorder])
def test_a_recording_keeps_its_name_and_times(bring, sample):
    sql = "select name, sessions.started_at, duration_ms from sessions, calls"

    assert rows(bring(sample()), sql) == [("sums", "2026-05-01T09:00:00.000Z", 7)]


@pytest.mark.parametrize("sample", [mcp_cassette, mcp_recorder])
def test_a_recording_may_hold_what_only_python_calls_json(bring, sample):
    text = json.dumps(sample("\ud83d")).replace('"a": 2', '"a": NaN').replace("7,", "7.0,")

    [events] = events_in(bring(text)).values()

    assert b'"a":NaN' in events[1].body and b"\\ud83d" in events[-2].body


def test_a_name_can_be_given(bring):
    assert rows(bring(chat(), name="airline"), "select name from sessions") == [("airline",)]


def test_a_loop_is_imported_in_full_and_can_be_tried_with_notes(bring):
    log = bring([asks(("c", "doc", {})), answers("c", "the manual " * 100)] * 16)

    [as_it_was], [what_if] = replayed(log), replayed(log, "--deterministic", "doc")

    assert [call["outcome"] for call in as_it_was["calls"]] == ["answered"] * 16
    assert [(loop["kind"], loop["count"]) for loop in as_it_was["loops"]] == [("repeat", 16)]
    assert [call["outcome"] for call in what_if["calls"]].count("noted") == 14


@pytest.mark.parametrize(
    ("text", "sessions"),
    [
        (json.dumps({"messages": chat()}), 1),
        (json.dumps({"reward": 0, "traj": chat()}), 1),
        ("\n\n".join(map(json.dumps, chat())), 1),
        (json.dumps([{"trial": trial, "traj": chat()} for trial in range(3)]), 3),
        ("\n".join(json.dumps({"messages": chat(), "n": n}) for n in range(3)), 3),
    ],
    ids=["messages", "traj", "a message a line", "a list of runs", "a chat a line"],
)
def test_each_chat_in_a_file_is_one_session(bring, text, sessions):
    assert rows(bring(text), "select count(distinct session_id) from calls") == [(sessions,)]


def test_answers_find_their_calls_when_ids_repeat_or_come_out_of_order(bring):
    log = bring(
        [
            asks(("x", "dropped", {})),
            asks(("x", "first", {}), ("y", "second", {}), ("x", "third", {})),
            answers("y", "2"),
            answers("x", "1"),
            answers("x", "Error: no seats"),
        ]
    )

    assert rows(log, CALLS + " order by seq") == [
        ("dropped", "{}", "unanswered", None),
        ("first", "{}", "answered", "1"),
        ("second", "{}", "answered", "2"),
        ("third", "{}", "error", "Error: no seats"),
    ]


def test_older_and_looser_chats_are_read(bring):
    log = bring(
        [
            {"role": "assistant", "function_call": {"name": "a", "arguments": ""}},
            {"role": "function", "name": "a", "content": [{"type": "text", "text": "parts"}]},
            {"role": "assistant", "tool_calls": [{"function": {"name": "b", "arguments": {}}}]},
            {"role": "tool", "content": {"rows": 1}},
            {"role": "assistant", "function_call": {"name": "c", "arguments": '{"broken'}},
            {"role": "function", "content": None},
        ]
    )

    assert rows(log, CALLS + " order by seq") == [
        ("a", "{}", "answered", "parts"),
        ("b", "{}", "answered", '{"rows":1}'),
        ("c", '{"broken', "answered", ""),
    ]


def test_the_listing_has_the_declared_tools_and_the_called_ones(bring):
    unused = {"name": "unused", "description": "Never.", "parameters": {"required": ["x"]}}
    log = bring({"messages": chat(), "tools": [{"type": "function", "function": unused}]})

    [(body,)] = rows(
        log, "select body from events where method = 'tools/list' and outcome not null"
    )

    assert json.loads(body)["result"]["tools"] == [
        {
            "name": "unused",
            "description": "Never.",
            "inputSchema": {"type": "object", "required": ["x"]},
        },
        {"name": "add", "inputSchema": {"type": "object"}},
    ]


@pytest.mark.parametrize(
    ("sample", "old", "new", "cause"),
    [
        (chat, '"role": "tool"', '"role" "tool"', "Not valid JSON"),
        (chat, '"name": "add"', '"name": 7', r"Expected `str`.*tool_calls\[0\].function.name"),
        (mcp_cassette, '"sender": "client"', '"sender": "me"', r".*messages\[0\].sender"),
        (mcp_cassette, '"format_version": 3', '"format_version": 4', ".*formats 1 to 3"),
        (mcp_recorder, '"latency_ms": 7', '"latency_ms": null', "Expected `decimal`"),
    ],
)
def test_a_fault_names_its_line(bring, sample, old, new, cause):
    text = "\n\n" + json.dumps(sample(), indent=2)
    line = text[: text.index(old)].count("\n") + 1

    with pytest.raises(UserError, match=f"in.json, line {line}: {cause}"):
        bring(text.replace(old, new))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("\n", "is empty"),
        ({"hello": 1}, "not known. Known are: logs.*Claude Code.*pydantic-ai"),
        ('{"role":"user"}\n\n{"role":"tool"}\n', "line 3: This tool answer has no call"),
        ([{"role": "assistant", "content": [{"type": "tool-call"}]}], "not known"),
    ],
)
def test_what_would_be_misread_is_refused(bring, content, cause):
    with pytest.raises(UserError, match=cause):
        bring(content)


def test_equal_chats_in_one_file_are_sessions_of_their_own(bring):
    trials = [{"messages": chat()}] * 3

    assert len(events_in(bring(trials))) == 3
    assert len(events_in(bring(trials))) == 3


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        ("Error: no such file", "error"),
        ("ERROR no such file", "error"),
        ('{"error": "no such file"}', "error"),
        ({"error": {"code": 404}}, "error"),
        ("Errors: 0", "answered"),
        ('{"error": null, "rows": []}', "answered"),
        ('{"error": "", "rows": []}', "answered"),
    ],
)
def test_a_chats_failures_are_known_by_their_wording(bring, answer, outcome):
    assert rows(bring(chat(answer)), "select outcome from calls") == [(outcome,)]


def test_an_imported_chat_serves_as_a_mock(bring):
    with Peer(*REPLAY, "serve", bring(chat())) as client:
        client.ask("initialize", protocolVersion="2025-11-25", capabilities={})

        assert client.text("add", a=2, b=3) == "5"


@pytest.mark.skipif(not SAMPLES.exists(), reason="needs the samples, which are other people's data")
@pytest.mark.parametrize(
    ("name", "calls", "loops"),
    [
        ("mcp-cassette-legacy", 5, []),
        ("mcp-cassette-modern", 4, []),
        ("mcp-recorder", 4, []),
        ("tau-airline-task0-trial3", 13, []),
        ("tau-airline-task9-trial2", 23, [("cycle", ["book_reservation", "think"], 7)]),
    ],
)
def test_real_files_replay(bring, name, calls, loops):
    session = timeline(bring((SAMPLES / f"{name}.json").read_text(encoding="utf-8")))

    assert sum(row.outcome != "unanswered" for row in session.calls) == calls
    assert not session.rerun.differences
    assert [(loop.kind, loop.tools, loop.count) for loop in session.loops()] == loops

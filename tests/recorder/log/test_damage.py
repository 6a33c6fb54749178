"""One damaged byte costs one frame or one event, and is never passed over in silence."""

import contextlib
import json
import re
import shutil
import sqlite3
from pathlib import Path

import pytest

from recorder.cli import program as recorder
from recorder.log import journal
from recorder.log.prune import Criteria, expire, prune
from recorder.log.reader import Log
from replay.cli import program
from tests.support.commands import one_line_error, replay, rows
from tests.support.corruption import (
    check_journal_corruptions,
    check_log_corruptions,
    dead_journal,
    in_process,
    session,
)
from tests.support.playbook import Playbook

RELEASED = Path(__file__).parents[2] / "logs" / "released"


def kinds(log):
    with Log(log) as opened:
        ids = [each.start.id for each in opened.sessions()]
        return [[event.kind for event in opened.events(id_)] for id_ in ids]


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


def wipe_page(log, text):
    """Zero the first page that holds a text, as a bad sector does."""
    data, [(size,)] = log.read_bytes(), rows(log, "pragma page_size")
    first = data.index(text) // size * size
    log.write_bytes(data[:first] + bytes(size) + data[first + size :])


@pytest.mark.parametrize("kind", ["stderr", "exit"], ids=["middle", "last"])
def test_a_flipped_bit_loses_one_frame_marks_it_and_is_said_once(log, capsys, kind):
    whole, hit = session(1), session(2)
    whole.session.close()
    segment, data = dead_journal(log, [whole, hit])
    [seq] = (event.seq for event in hit.log if event.kind == kind)
    at = data.rindex(hit.log[seq].body)
    segment.write_bytes(flipped(data, at))
    expected = [[event.kind for event in book.log] for book in (whole, hit)]
    expected[1][seq] = "gap"

    assert kinds(log) == kinds(log) == expected
    assert capsys.readouterr().err.count("is damaged") == 1
    assert rows(log, "select body from events where kind = 'gap'") == [('{"lost":1}',)]
    assert Path(f"{segment}.damaged").read_bytes() == flipped(data, at)


def test_a_session_outlives_the_frame_of_its_start(log):
    book = session(1)
    segment, data = dead_journal(log, [book])
    segment.write_bytes(flipped(data, 100))

    assert kinds(log) == [[event.kind for event in book.log]]
    assert "(start lost)" in rows(log, "select name from sessions")[0]
    shown = replay(log)
    assert shown.returncode == 1
    assert "its start is lost" in shown.stdout


def test_a_journal_cut_at_any_byte_is_torn_and_not_damaged(log):
    segment, data = dead_journal(log, [session(1)])
    for size in range(len(data) - 300, len(data)):
        segment.write_bytes(data[:size])

        assert len(list(journal.frames(segment, lambda: pytest.fail("damaged")))) > 20


@pytest.mark.parametrize("offset", [0, 3, 4], ids=["too long", "wrong length", "content"])
def test_a_released_journal_is_read_past_a_bad_frame_and_kept(tmp_path, capsys, offset):
    (original,) = RELEASED.glob("*.journal1")
    segment, data = Path(shutil.copy(original, tmp_path)), original.read_bytes()
    second = 4 + int.from_bytes(data[:4], "big")
    segment.write_bytes(flipped(data, second + offset))
    expected = [event.kind for _, events in journal.frames(original) for event in events]
    expected[1] = "gap"

    assert kinds(tmp_path / "killed.db") == [expected]
    assert "is damaged" in capsys.readouterr().err and Path(f"{segment}.damaged").exists()


@pytest.mark.parametrize(
    "change",
    [
        "body = '{\"id\":'",
        "kind = 'massage'",
        "raw = 7",
        "at = 'noon'",
        "tool = cast(x'ff' as text)",
    ],
)
def test_a_damaged_event_is_a_gap_and_blocks_nothing(log, tmp_path, change):
    books = [session(1), session(2)]
    for book in books:
        book.save(log)
    with Log(log) as opened:
        opened.query(f"update events set {change} where seq = 7 and session_id like '%1'")
    expected = [[event.kind for event in book.log] for book in books]
    expected[0][7] = "gap"

    complaint = in_process(program, "export", log, "-o", tmp_path / "out.jsonl")

    lines = (tmp_path / "out.jsonl").read_text().splitlines()
    assert [json.loads(line)["kind"] for line in lines] == expected[0] + expected[1]
    assert complaint.count("Event 7 of session 000000000001 is damaged") == 1


def test_an_event_that_sqlite_cannot_read_is_a_gap_in_a_copy(log):
    book = Playbook()
    book.call("doc").server_answers("long " * 5000 + "middle" + " long" * 5000)
    book.call("doc").server_answers("short")
    wipe_page(book.save(log), b"middle")
    copy = log.with_name("copy.db")

    in_process(program, "export", log, "-o", copy)

    assert kinds(copy) == kinds(log)
    assert "gap" in kinds(copy)[0]


def test_a_start_that_sqlite_cannot_read_costs_only_its_session(log):
    session(1, cwd="long " * 2000 + "middle" + " long" * 2000).save(log)
    whole = session(2)
    wipe_page(whole.save(log), b"middle")

    assert "Session 000000000001 is left out" in in_process(program, log)
    assert kinds(log) == [[event.kind for event in whole.log]]


@pytest.mark.parametrize("command", [[], ["stats"]], ids=["overview", "stats"])
def test_summaries_that_sqlite_cannot_read_are_made_again(log, command):
    for number in range(1, 8):
        session(number).save(log)
    replay(*command, log)
    before = replay(*command, log)
    wipe_page(log, b"000000000007Session")

    after = replay(*command, log)

    assert (after.stdout, after.stderr) == (before.stdout, before.stderr)


def test_a_damaged_finding_of_the_host_is_a_gap(log):
    session(1).save(log)
    with Log(log) as opened:
        opened.query("update events set body = 'numl' where kind = 'lookup'")

    assert "is damaged" in in_process(program, log)


def test_a_session_whose_id_is_no_text_is_named(log):
    for number in 1, 2:
        session(number).save(log)
    with Log(log) as opened:
        opened.query("update events set session_id = x'61' where session_id like '%1'")

    assert "Session a is left out" in in_process(program, log)


@pytest.mark.parametrize(
    "remove",
    [lambda log: prune(log, Criteria(before=2**62)), lambda log: [*expire(log, "app", 2**62)]],
    ids=["prune", "keep"],
)
def test_a_row_that_differs_from_its_index_holds_up_no_removal(log, remove):
    for number in 1, 2:
        session(number, name="app", journal="a" * 12).save(log)
    data = log.read_bytes()
    for found in re.finditer(b"000000000001", data):
        log.write_bytes(data[: found.start()] + b" " + data[found.start() + 1 :])

        remove(log)

        assert not rows(log, "select 1 from events where session_id = '000000000002'")


def test_pruning_ends_though_an_index_has_another_id_than_its_row(log):
    data = session(1).save(log).read_bytes()
    for found in re.finditer(b"000000000001", data):
        log.write_bytes(data[: found.start()] + b" " + data[found.start() + 1 :])

        in_process(recorder, "prune", "--db", log, "--max-size", "1kB")

        assert len(rows(log, "select 1 from events not indexed")) <= 1  # a row of no session


def test_a_damaged_schema_is_named_by_import(log):
    session(1).save(log)
    log.write_bytes(log.read_bytes().replace(b"CREATE TRIGGER", b"CREATE \xcaRIGGER", 1))

    assert "Cannot read" in one_line_error(replay("import", log, "--db", log.with_name("new.db")))


def test_a_call_whose_method_is_damaged_stops_no_report(log):
    book = Playbook()
    for _ in range(5):
        book.call("doc").server_answers("the same")
    book.save(log)
    with contextlib.closing(sqlite3.connect(log)) as db, db:
        db.execute("update events set method = 'tools/sall' where seq = 1")

    assert replay("report", log, "-o", log.with_name("report.html")).returncode == 0


def test_a_call_whose_tool_is_damaged_stops_no_replay(log):
    book = Playbook()
    call = book.call("doc", topic="a")
    listed = {"name": "dog", "inputSchema": {"type": "object", "required": ["topic"]}}
    book.request("tools/list").server_returns({"tools": [listed]})
    call.server_answers("text")
    book.save(log)
    with contextlib.closing(sqlite3.connect(log)) as db, db:
        db.execute("update events set tool = 'dog' where seq = 1")

    assert "Diverged" in replay(log).stdout


def test_no_corruption_of_a_log_gives_a_traceback(log):
    check_log_corruptions(log, 25)


def test_no_corruption_of_a_journal_goes_unreported(log):
    check_journal_corruptions(log, 15)

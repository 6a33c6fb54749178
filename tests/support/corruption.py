"""Change one byte of a log or a journal, and run the commands on it in this process."""

import contextlib
import io
import random
import sys
from unittest import mock

from recorder.cli import program as recorder
from recorder.log import journal
from replay.cli import program as replay
from tests.support.app import YES, App, user_says
from tests.support.playbook import EPOCH, Playbook, policy

POLICY = """
repeats = { single_client = true, deterministic = ["get_status"], warn_loops = true }
sql.read_only = { execute_sql = "query" }
confirm.tools = ["stop_app"]
edit = { read = { tool = "read_file" }, write = { tool = "write_file" } }
"""


def session(number, **setup):
    book = Playbook(
        policy(POLICY),
        capabilities={"elicitation": {}},
        at=EPOCH + number * 10**7,
        new_id=lambda: f"{number:012x}",
        **setup,
    )
    book.initialize()
    App(book).files["a"] = "old\n"
    book.request("tools/list")
    book.session.stderr([b"ready"])
    for _ in range(4):
        book.call("get_status")
    book.call("execute_sql", query="drop table t")
    book.call("edit_snippet", path="a", find="old", replace="new")
    user_says(book, book.call("stop_app"), YES)
    book.tell("exit", "server", {"status": 0})
    return book


def dead_journal(log, books):
    """The segment that a killed proxy leaves, with one frame for each event."""
    writer = journal.Journal(log)
    for book in books:
        for event in book.log:
            writer.append(book.session.id, [event])
    (segment,) = writer.end()
    data = segment.read_bytes()
    writer.discard(segment)
    return segment, data


def corruptions(data, count):
    """Only bytes that are in use are changed, since most of a small log is empty."""
    rng = random.Random(0)
    used = [at for at in range(len(data)) if any(data[max(at - 4, 0) : at + 4])]
    for _ in range(count):
        at = rng.choice(used)
        change = rng.choice([1 << rng.randrange(8), rng.randrange(1, 256)])
        yield at, data[:at] + bytes([data[at] ^ change]) + data[at + 1 :]


def in_process(program, *args):
    """A command's stderr. A traceback is raised."""
    out, errors = io.TextIOWrapper(io.BytesIO()), io.StringIO()
    streams = {"argv": ["", *map(str, args)], "stdout": out, "stderr": errors}
    with mock.patch.multiple(sys, **streams), contextlib.suppress(SystemExit):
        program.run()
    return errors.getvalue()


def commands(log):
    """Each gives its stderr."""
    out = log.with_name("out")
    for args in [
        [log],
        [log, "--json"],
        [log, "--last", "--call", "2"],
        [log, "--no-notes"],
        ["stats", log],
        ["diff", log, log],
        ["report", log, "-o", f"{out}.html"],
        ["export", log, "-o", f"{out}.jsonl"],
    ]:
        yield in_process(replay, *args)
        for written in log.parent.glob("out.*"):
            written.unlink()
    yield in_process(recorder, "prune", "--db", log, "--max-size", "1kB")


def check_log_corruptions(log, count):
    for number in 1, 2:
        session(number).save(log)
    for _, data in corruptions(log.read_bytes(), count):
        log.write_bytes(data)
        list(commands(log))


def check_journal_corruptions(log, count):
    books = [session(1), session(2)]
    segment, whole = dead_journal(log, books)
    empty = Playbook().save(log).read_bytes()
    for number, (at, data) in enumerate(corruptions(whole, count)):
        log.write_bytes(empty)
        segment.write_bytes(data)
        assert len(list(journal.frames(segment))) == sum(len(book.log) for book in books) - 1, at

        # Each loses one of few frames, so the later commands would see the same logs many times.
        first, *later = commands(log) if number % 10 == 0 else [in_process(replay, log)]

        assert "is damaged" in first and "damaged" not in "".join(later), at
        assert segment.with_name(f"{segment.name}.damaged").read_bytes() == data

import contextlib
import sqlite3

import pytest

from recorder.core.events import Head
from recorder.errors import UserError
from recorder.log.reader import Log
from replay.exporters.jsonl import lines
from replay.importers.merge import Merged
from replay.show.run import RunTimeline
from tests.support.commands import is_private, one_line_error, replay
from tests.support.exchange import TOKEN, events_in, imported
from tests.support.playbook import Playbook, tool


def looping(**setup):
    proxy = Playbook(**setup)
    proxy.lists(tool("doc", deterministic=True))
    for _ in range(3):
        proxy.call("doc").answered("the manual " * 100)
    return proxy


def export(proxy):
    return list(lines(proxy.session.id, proxy.log))


def saved(path, some_lines):
    path.write_bytes(b"".join(some_lines))
    return path


def test_logs_from_many_machines_merge_and_a_second_import_adds_nothing(tmp_path):
    first, second = looping().save(tmp_path / "a.db"), looping().save(tmp_path / "b.db")
    team = tmp_path / "team.db"

    assert imported(team, first, second, first) == Merged(new=2, extended=0, known=0, calls=6)
    assert imported(team, second, team) == Merged(new=0, extended=0, known=2, calls=0)
    assert events_in(team) == events_in(first) | events_in(second)


def test_a_later_export_of_a_running_session_adds_its_rest(tmp_path):
    proxy, log = looping(), tmp_path / "team.db"
    imported(log, saved(tmp_path / "early", export(proxy)))
    proxy.call("other").server_answers("more")

    merged = imported(log, saved(tmp_path / "late", export(proxy)))

    assert merged == Merged(new=0, extended=1, known=0, calls=1)
    assert events_in(log) == {proxy.session.id: proxy.log}


def test_exports_may_be_joined_mixed_and_saved_on_windows(tmp_path):
    one, other = looping(), looping()
    mixed = [line for pair in zip(export(one), export(other), strict=True) for line in pair]
    text = [b"\xef\xbb\xbf\r\n", *(line[:-1] + b"\r\n\r\n" for line in mixed + export(one))]

    imported(tmp_path / "log.db", saved(tmp_path / "all", text))

    assert events_in(tmp_path / "log.db") == {one.session.id: one.log, other.session.id: other.log}


def test_another_session_with_the_same_id_is_refused(tmp_path):
    log = looping(new_id=lambda: "same").save(tmp_path / "log.db")
    other = Playbook(new_id=lambda: "same")
    other.call("status")

    with pytest.raises(UserError, match="a different session with the id same"):
        imported(log, other.save(tmp_path / "other.db"))


@pytest.mark.parametrize("form", ["log", "export"])
def test_an_unredacted_session_is_redacted_and_still_replays(tmp_path, monkeypatch, form):
    monkeypatch.setenv("DEPLOY_PASSWORD", "from-the-environment")
    proxy = looping(key=None, command=("server", "--api-key", "from-the-command-line"))
    headers = {"authorization": "Bearer from-a-header-1", "x-conversation-id": TOKEN}
    proxy.tell("http", "client", Head(headers, "POST"), 1)
    proxy.call("login", _exchange=1, password="from-an-argument").server_answers(
        f"{TOKEN} from-an-argument from-the-command-line from-a-header-1 from-the-environment"
    )
    proxy.session.stderr([b"tried from-an-argument"])
    file = proxy.save(tmp_path / "raw.db")
    if form == "export":
        file = saved(tmp_path / "raw.jsonl", export(proxy))

    imported(tmp_path / "log.db", file)

    stored = (tmp_path / "log.db").read_bytes()
    assert b"from-" not in stored and TOKEN.encode() not in stored
    with Log(tmp_path / "log.db") as log:
        assert not RunTimeline.of(log, log.sessions()[:1]).timelines[0].rerun.differences


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda line: line[:50] + b"\n", "line 4: .*(truncated|malformed)"),
        (lambda line: b"", "line 4: Event 3 of session .* is missing"),
        (lambda line: line.replace(b'"message"', b'"massage"'), "line 4: .*massage"),
        (lambda line: line.replace(b'"message"', b'"exit"'), "line 4: "),
        (lambda line: line.replace(b"jsonrpc", b"\xe9"), "line 4: This is not UTF-8"),
    ],
)
def test_a_bad_line_is_named_and_nothing_is_imported_from_any_file(tmp_path, damage, cause):
    good, bad = saved(tmp_path / "good", export(looping())), export(looping())
    bad[3] = damage(bad[3])

    with pytest.raises(UserError, match=f"bad.jsonl, {cause}"):
        imported(tmp_path / "log.db", good, saved(tmp_path / "bad.jsonl", bad))

    assert not (tmp_path / "log.db").exists()


def test_a_log_with_a_value_of_the_wrong_type_comes_with_a_gap(tmp_path, capsys):
    file = looping().save(tmp_path / "odd.db")
    with contextlib.closing(sqlite3.connect(file)) as db, db:
        db.execute("update events set at = 'noon' where seq = 2")

    imported(tmp_path / "log.db", file)

    assert "Event 2 of session" in capsys.readouterr().err
    with contextlib.closing(sqlite3.connect(tmp_path / "log.db")) as db:
        assert db.execute("select seq from events where kind = 'gap'").fetchall() == [(2,)]


@pytest.mark.posix("/dev/stdin")
def test_the_command_reads_a_pipe_and_says_what_it_added(tmp_path):
    text = b"".join(export(looping())).decode()

    done = replay("import", "/dev/stdin", "--db", "log.db", input=text, cwd=tmp_path)

    assert done.stdout == "Sessions: 1 new. Tool calls added to log.db: 3.\n"
    assert is_private(tmp_path / "log.db")


def test_a_target_that_is_no_log_is_left_alone(tmp_path):
    notes = saved(tmp_path / "notes.txt", [b"my notes\n" * 100])

    done = replay("import", looping().save(tmp_path / "a.db"), "--db", notes)

    assert "not a recorder log" in one_line_error(done)
    assert notes.read_bytes() == b"my notes\n" * 100


def test_an_edited_export_is_refused_by_the_log_that_has_the_original(tmp_path):
    original, log = export(looping()), tmp_path / "log.db"
    edited = saved(tmp_path / "edited", [line.replace(b"manual", b"guide") for line in original])
    imported(log, saved(tmp_path / "original", original))

    with pytest.raises(
        UserError, match=r"see its event 5\. Import an edited export into a new log"
    ):
        imported(log, edited)
    assert imported(tmp_path / "new.db", edited).calls == 3


def test_a_call_that_was_added_by_copying_lines_is_refused(tmp_path):
    original = export(looping())
    copied = [line.replace(b'"doc"', b'"index"') for line in original[3:5]]

    with pytest.raises(UserError, match="two different events with the `seq` 3"):
        imported(tmp_path / "log.db", saved(tmp_path / "more", original + copied))


def test_redaction_is_no_edit(tmp_path):
    proxy = Playbook(key=None)
    proxy.call("login").server_answers(TOKEN)
    log = proxy.save(tmp_path / "raw.db")

    assert imported(log, saved(tmp_path / "export", export(proxy))).known == 1

import contextlib
import json
import os
import sqlite3

import pytest

from recorder.core.events import Said, Usage
from recorder.errors import UserError
from recorder.log.reader import Log
from replay.conversation import read_conversation
from replay.exporters.jsonl import lines
from replay.importers import files
from replay.importers.merge import Merged
from tests.support import transcripts as formats
from tests.support.commands import one_line_error, replay, replayed, rows
from tests.support.exchange import TOKEN, events_in, imported
from tests.support.playbook import Playbook
from tests.support.transcripts import Use, claude_code, codex, gemini, opencode, save


def as_list(dialect):
    def write(home, script):
        return save(home / "chat.json", [list(dialect(script))])

    write.__name__ = dialect.__name__
    return write


APPS = [claude_code, codex, gemini, opencode]
TIMED = [*APPS, as_list(formats.pydantic_ai)]
every_app = pytest.mark.parametrize("write", APPS)
every_timed_format = pytest.mark.parametrize("write", TIMED)
every_format = pytest.mark.parametrize(
    "write", [*TIMED, as_list(formats.anthropic), as_list(formats.responses)]
)

SCRIPT = [
    "Read both.",
    [Use("a", "read", {"path": "a"}, "Text a"), Use("b", "read", {"path": "b"}, "Error: no", True)],
    "Again.",
    [Use("c", "read", {"path": "a"}, "Text a")],
]


def looping(count=6, name="read"):
    return ["Read it.", *([Use(f"c{n}", name, {"path": "a"}, "Text " * 50)] for n in range(count))]


@pytest.fixture
def import_app(tmp_path, log):
    def import_app(*arguments):
        moved = dict.fromkeys(
            ["CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "XDG_DATA_HOME"], ""
        )
        env = os.environ | moved | {"HOME": str(tmp_path), "USERPROFILE": str(tmp_path)}
        return replay("import", *arguments, "--db", log, env=env)

    return import_app


def told(path, place=0):
    """One imported conversation, without what the app itself put in."""
    with Log(path) as log:
        session = [each for each in log.sessions() if each.start.transport == "import"][place]
        return [
            each if isinstance(each, Said) else (each.name, each.call.arguments, each.call.outcome)
            for each in read_conversation(log, session.start.id)
            if getattr(each, "role", None) != "system"
        ]


def record(log, seconds, run="recorded", call_ids=(), **arguments):
    """What a proxy logged of calls of `read`, so many seconds into the script."""
    proxy = Playbook(name="fs", run=run)
    for n, second in enumerate(seconds):
        proxy.now = round(formats.moment(second).timestamp() * 1e6)
        meta = {"_meta": {"callId": call_ids[n]}} if call_ids else {}
        proxy.call("read", **{"path": "a", **arguments}, **meta).server_answers("Text " * 50)
    proxy.save(log)
    return proxy.session.id


@every_format
def test_prompts_text_and_calls_come_back_in_order(write, tmp_path, log):
    imported(log, write(tmp_path, SCRIPT))

    assert [getattr(each, "text", each) for each in told(log)] == [
        "Read both.",
        "On it.",
        ("read", {"path": "a"}, "answered"),
        ("read", {"path": "b"}, "error"),
        "Again.",
        "On it.",
        ("read", {"path": "a"}, "answered"),
    ]


def test_a_damaged_turn_is_named_and_the_others_come_back(tmp_path, log, capsys):
    imported(log, claude_code(tmp_path, SCRIPT))
    whole = told(log)
    with Log(log) as opened:
        opened.query("update events set body = ? where body like '%Again.%'", ['{"role":5}'])

    assert told(log) == [each for each in whole if getattr(each, "text", None) != "Again."]
    assert "is damaged" in capsys.readouterr().err


@every_timed_format
def test_real_token_counts_and_times_are_kept(write, tmp_path, log):
    imported(log, write(tmp_path, SCRIPT))

    assert told(log)[1] == Said("assistant", "On it.", "m", Usage(input=100, output=5, cached=70))
    last = rows(log, "select started_at, duration_ms from calls order by seq")[-1]
    assert last == ("2026-05-01T09:00:03.000Z", 250)


@every_format
def test_secrets_are_redacted_even_where_only_a_later_call_shows_one(write, tmp_path, log):
    login = Use("a", "login", {"password": "plum-Tree-4471"}, TOKEN)

    imported(log, write(tmp_path, [f"Use plum-Tree-4471 or {TOKEN}.", [login]]))

    assert b"plum-Tree" not in log.read_bytes() and TOKEN.encode() not in log.read_bytes()
    assert told(log)[0].text.startswith("Use [redacted:")


@every_app
def test_an_apps_name_finds_its_files_and_replay_names_the_loop(write, tmp_path, log, import_app):
    write(tmp_path, looping())
    app = write.__name__.replace("_", "-")

    assert "0 new" in import_app(app, "--since", "2026-05-02").stdout
    assert "1 new" in import_app(app, "--since", "2026-04-30").stdout

    [session] = replayed(log)
    assert [(loop["kind"], loop["count"]) for loop in session["loops"]] == [("repeat", 6)]


@every_format
def test_a_growing_file_can_be_imported_again(write, tmp_path, log):
    imported(log, write(tmp_path, SCRIPT[:2]))
    file = write(tmp_path, SCRIPT)

    assert imported(log, file) == Merged(new=0, extended=1, known=0, calls=1)
    assert imported(log, file) == Merged(new=0, extended=0, known=1, calls=0)
    assert rows(log, "select count(*) from calls") == [(3,)]


@pytest.mark.parametrize("key", ["messages", "traj", "input"])
def test_a_chat_that_grows_within_an_object_stays_one_session(key, tmp_path, log):
    def chat(script, trial=1):
        held = {"id": "é", key: list(formats.responses(script)), "trial": trial}
        return save(tmp_path / "chat.json", [held])

    imported(log, chat(SCRIPT[:2]))

    assert imported(log, chat(SCRIPT)) == Merged(new=0, extended=1, known=0, calls=1)
    assert imported(log, chat([*SCRIPT, "More."], trial=2)).new == 1


def test_a_responses_input_that_is_one_text_is_the_prompt(tmp_path, log):
    call = {"type": "function_call", "name": "read", "call_id": "a", "arguments": "{}"}

    imported(log, save(tmp_path / "chat.json", [{"input": "Read it.", "output": [call]}]))

    assert told(log) == [Said("user", "Read it."), Said("assistant"), ("read", {}, "unanswered")]


def test_an_older_copy_takes_nothing_away(tmp_path, log, capsys):
    imported(log, claude_code(tmp_path, SCRIPT))
    before = events_in(log)

    imported(log, claude_code(tmp_path, SCRIPT[:2]))

    assert events_in(log) == before
    assert "has a longer version" in capsys.readouterr().err


def test_a_timeline_shows_nothing_of_the_made_up_handshake(tmp_path, log):
    imported(log, claude_code(tmp_path, SCRIPT))

    shown = replay(log).stdout

    assert "Read both." in shown
    assert not any(word in shown for word in ("initialize", "tools/list", "2025-11-25"))


@pytest.mark.parametrize("kind", ["said", "joined"])
def test_a_damaged_turn_is_a_gap_and_hides_no_loop(kind, tmp_path, log):
    record(log, [1.1, 2.1, 3.1], call_ids=("c0", "c1", "c2"))
    imported(log, claude_code(tmp_path, looping(3, "mcp__fs__read") + looping(9)[4:]))
    with contextlib.closing(sqlite3.connect(log)) as db, db:
        last = "select max(rowid) from events where kind = ?"
        db.execute(f"update events set body = '{{oops' where rowid = ({last})", [kind])

    shown = replay(log)

    assert shown.returncode == 1 and "has a gap" in shown.stdout and "repeat loop" in shown.stdout
    assert replay("report", log, "-o", tmp_path / "report.html").returncode == 0


def test_calls_of_one_response_are_no_loop(tmp_path, log):
    imported(log, claude_code(tmp_path, ["Go.", [use for [use] in looping()[1:]]]))

    order = rows(log, "select source from events where method = 'tools/call' order by seq")
    assert order == [("client",)] * 6 + [("server",)] * 6


@every_timed_format
@pytest.mark.parametrize("call_ids", [(), ("c0", "c1", "c2")], ids=["by time", "by id"])
def test_a_recorded_run_is_joined_and_counted_once(write, call_ids, tmp_path, log):
    session = record(log, [1.1, 2.1, 3.1], call_ids=call_ids)
    file = write(tmp_path, [*looping(3, "mcp__fs__read"), [Use("d", "Bash", {}, "ok")]])

    assert imported(log, file).calls == 1
    assert imported(log, file) == Merged(new=0, extended=0, known=1, calls=0)

    assert rows(log, "select distinct run_id from sessions") == [("recorded",)]
    with Log(log) as opened:
        [own] = {each.start.id for each in opened.sessions()} - {session}
        uses = [each for each in read_conversation(opened, own) if not isinstance(each, Said)]
    assert [(use.name, use.session_id, use.call.number) for use in uses] == [
        *(("mcp__fs__read", session, number) for number in (1, 2, 3)),
        ("Bash", own, 1),
    ]


@pytest.mark.parametrize(
    "other",
    [
        {"seconds": [60]},
        {"seconds": [60], "call_ids": ["c0"]},
        {"seconds": [1.1], "call_ids": ["another"]},
        {"seconds": [1.1], "path": "b"},
    ],
)
def test_another_agents_call_is_not_joined(other, tmp_path, log):
    record(log, **other)

    assert imported(log, gemini(tmp_path, looping(1))).calls == 1
    assert len(rows(log, "select distinct run_id from sessions")) == 2


def test_a_fork_counts_only_its_own_calls(tmp_path, log):
    forked = [*looping(2), [Use("own", "write", {}, "ok")]]
    apps = [claude_code(tmp_path, looping(2)), claude_code(tmp_path, forked, "s2")]
    apps += [codex(tmp_path, ["Hi.", *looping(2, "cat")])]
    apps += [codex(tmp_path, looping(3, "cat"), "t2", forked_from_id="t1")]

    assert imported(log, *apps).calls == 3 + 3
    assert imported(log, *apps).known == 4


@pytest.mark.parametrize("is_recorded", [False, True])
def test_a_fork_counts_only_its_own_tokens(is_recorded, tmp_path, log):
    if is_recorded:
        record(log, [1.1, 2.1], call_ids=("c0", "c1"))
    copied = [*looping(2), []]  # the last response has only text
    original = claude_code(tmp_path, copied)
    fork = claude_code(tmp_path, [*copied, [Use("own", "write", {}, "ok")]], "s2")

    for files_now in [original], [fork], [original, fork], [fork, original]:
        imported(log, *files_now)

    counted = "select count(json_extract(body, '$.usage')) from events where kind = 'said'"
    assert rows(log, counted) == [(4,)]


def test_a_subagent_is_a_conversation_of_its_parents_run(tmp_path, log):
    child = formats.claude_lines(["Look.", [Use("z", "ls", {}, "")]], isSidechain=True, agentId="x")
    save(tmp_path / ".claude/projects/-work/s1/subagents/agent-x.jsonl", child)
    child = formats.gemini_lines(looping(1, "b"), "x", "subagent")
    opencode(tmp_path, looping(1, "c"))
    sources = [claude_code(tmp_path, looping(1)), opencode(tmp_path, looping(1, "d"), "x", "ses_1")]
    sources += [gemini(tmp_path, looping(1, "e")), save(tmp_path / "g1/x.jsonl", child)]
    sources += [
        codex(tmp_path, looping(1, "f")),
        codex(tmp_path, looping(1, "g"), "x", session_id="t1"),
    ]

    replay("import", *sources, "--db", log)

    sql = "select run_id, count(*), total(conversation_id = 'x') from sessions join calls"
    runs = rows(log, f"{sql} using (session_id) group by 1")
    assert runs == [(run, 2, 1) for run in ("g1", "s1", "ses_1", "t1")]


def test_a_compaction_is_a_summary_and_loses_nothing(tmp_path, log):
    summary = "<state_snapshot>Read twice.</state_snapshot>"
    at = {"timestamp": formats.iso(9)}
    compactions = {
        claude_code: [
            formats.claude_line(9, {"role": "user", "content": summary}, isCompactSummary=True)
        ],
        codex: [{"type": "compacted", "payload": {"message": summary}, **at}],
        gemini: [
            {"id": "new", "type": "user", "content": summary, **at},
            {"$patch": {"removeIds": ["m0", "m1"]}},
        ],
    }
    for write, more in compactions.items():
        file, log = write(tmp_path, looping(1)), tmp_path / f"{write.__name__}.db"
        file.write_text(file.read_text() + "".join(json.dumps(line) + "\n" for line in more))
        imported(log, file)

        assert told(log)[2:] == [("read", {"path": "a"}, "answered"), Said("summary", summary)]


@pytest.mark.parametrize("recorded", [[], [1.1, 2.1, 3.1, 4.1]], ids=["alone", "joined"])
@pytest.mark.parametrize(("is_compacted", "loops"), [(False, 1), (True, 0)])
def test_asking_again_after_a_compaction_is_no_loop(recorded, is_compacted, loops, tmp_path, log):
    record(log, recorded)
    transcript = list(formats.claude_lines(looping(4)))
    summary = {"role": "user", "content": "So far: read twice."}
    transcript.insert(10, formats.claude_line(2.5, summary, isCompactSummary=is_compacted))

    imported(log, save(tmp_path / "s1.jsonl", transcript))

    runs = json.loads(replay(log, "--json").stdout)["runs"]
    assert sum(len(run["loops"]) for run in runs) == loops


@pytest.mark.parametrize("write", APPS[:3])
def test_unknown_lines_and_a_windows_editor_change_nothing(write, tmp_path, log):
    file = write(tmp_path, SCRIPT)
    imported(log, file)
    novel = '{"type": "novelty", "payload": 7}\r\n\r\n'
    file.write_bytes(("\ufeff" + novel + file.read_text().replace("\n", f"\r\n{novel}")).encode())

    assert imported(log, file) == Merged(new=0, extended=0, known=1, calls=0)


def test_a_gateways_loose_token_counts_are_read(tmp_path, log):
    file = claude_code(tmp_path, SCRIPT)
    file.write_text(file.read_text().replace(": 30,", ": 30.0,").replace(": 70,", ": null,"))

    imported(log, file)

    assert told(log)[1].usage == Usage(input=30, output=5)


def test_a_prompt_that_was_cut_within_an_emoji_is_kept_and_stays_text(tmp_path, log):
    prompt = "\x1b[2JLook \ud83d"
    imported(log, claude_code(tmp_path, [prompt, *SCRIPT[1:]]))

    assert told(log)[0].text == prompt
    assert ascii(prompt)[1:-1] in replay(log).stdout
    assert replay("report", log, "-o", tmp_path / "report.html").returncode == 0


def test_an_image_is_no_text(tmp_path, log):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA"}}

    imported(log, claude_code(tmp_path, ["Look.", [Use("a", "shot", {}, [image])]]))

    [(result,)] = rows(log, "select result from calls")
    assert json.loads(result)["content"] == [
        {"type": "image", "data": "AA", "mimeType": "image/png"}
    ]


def test_a_file_that_is_cut_short_is_refused_unless_its_app_may_be_writing(
    tmp_path, log, import_app
):
    file = claude_code(tmp_path, looping(2))
    file.write_bytes(file.read_bytes()[:-20])

    assert "s1.jsonl, line 10: Not valid JSON" in one_line_error(import_app(file))
    assert not log.exists()

    assert "line 10: This last line is unfinished" in import_app("claude-code").stderr
    assert rows(log, "select outcome from calls order by seq") == [("answered",), ("unanswered",)]


def test_one_bad_file_among_an_apps_is_named_and_skipped_whole(tmp_path, log, import_app):
    bad = claude_code(tmp_path, looping(2), "bad")
    bad.write_text(bad.read_text() + "{oops\n")
    assert import_app("claude-code").returncode == 2
    claude_code(tmp_path, SCRIPT)

    done = import_app("claude-code")

    assert done.returncode == 0
    [warning] = done.stderr.splitlines()
    assert "bad.jsonl, line 11" in warning and "skipped" in warning
    assert rows(log, "select run_id from sessions") == [("s1",)]


@pytest.mark.parametrize(
    ("source", "cause"),
    [("cursor", "neither a file nor an app (claude-code, codex"), ("codex", "No transcript of")],
)
def test_a_name_that_leads_nowhere_says_so(import_app, source, cause):
    assert cause in one_line_error(import_app(source))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("when,tool\n1,read\n", "not known. Known are"),
        ('[{"role": "model", "parts": []}]', "not known. Known are"),
        ('{"a": "' + "x" * 2000, "line 1: One JSON text may have"),
        ("[\n" + "1,\n" * 2000, "line 1: One JSON text may have"),
    ],
    ids=["CSV", "Gemini's API", "a huge line", "a huge document"],
)
def test_foreign_and_huge_files_are_refused(tmp_path, log, monkeypatch, text, cause):
    monkeypatch.setattr(files, "LONGEST", 1000)
    (tmp_path / "file").write_text(text)

    with pytest.raises(UserError, match=cause):
        imported(log, tmp_path / "file")


def test_a_transcripts_session_goes_through_an_export(tmp_path, log):
    imported(log, codex(tmp_path, SCRIPT))
    [(session_id, events)] = events_in(log).items()
    (tmp_path / "export").write_bytes(b"".join(lines(session_id, events)))

    imported(tmp_path / "team.db", tmp_path / "export")

    assert events_in(tmp_path / "team.db") == {session_id: events}

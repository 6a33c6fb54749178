"""The check of a replay must fail when a rule is broken, and only then."""

import json

import pytest
from msgspec.structs import replace

from recorder import rules
from recorder.core.events import Event
from recorder.protocol import wire
from tests.support.app import YES, App, user_says
from tests.support.commands import replay, replayed
from tests.support.playbook import Playbook, policy, tool

SECRET = "Zq8xK2mV9rT4bN7w"
SQL = "sql.read_only = { execute_sql = 'query' }\n"
EDIT = "edit = { read = { tool = 'read_file' }, write = { tool = 'write_file' } }\n"
CORE = "tools = { mode = 'core', core = ['get_*'], loader = 'load' }\n"
NOTES = "repeats = { single_client = true, deterministic = ['get_status'] }\n"


def session(toml, page_size=100):
    proxy = Playbook(policy(toml), capabilities={"elicitation": {}}, url="http://localhost/mcp")
    proxy.initialize()
    app = App(proxy, page_size)
    app.files |= {"a": "old\n", ".env": f"PASSWORD={SECRET}\nDEBUG=0\n"}
    app.status["detail"] = "long enough for a note to be the shorter. " * 20
    proxy.request("tools/list")
    return proxy


def noted(proxy):
    return [proxy.call("get_status") for _ in range(3)][-1]


def edit_of_a_secret(proxy):
    """Only the live file has the snippet, so a replay cannot make this edit again."""
    return proxy.call("edit_snippet", path=".env", find=f"{SECRET[8:]}\nDEBUG=0", replace="\nA=1")


def refused_for_a_header(proxy):
    proxy.modern, proxy.serves = True, None
    call = proxy.call("unlisted")
    proxy.server_sends(id=call.id, error={"code": wire.HEADER_MISMATCH, "message": "No header."})


ACTS = {
    # A policy, and traffic on which the rule acts.
    "determinism": (NOTES, lambda proxy: None),
    "guards": (SQL, lambda proxy: proxy.request("tools/call", {"name": 7})),
    "groups": ("tools.hide = ['stop_app']", lambda proxy: proxy.call("stop_app")),
    "announcements": (CORE, lambda proxy: None),
    "misfits": ("confirm.tools = ['stpo_app']", lambda proxy: proxy.call("stop_app")),
    "edits": (EDIT, lambda proxy: proxy.call("edit_snippet", path="a", find="old", replace="new")),
    "sql": (SQL, lambda proxy: proxy.call("execute_sql", query="drop table t")),
    "confirm": ("confirm.risky = true", lambda p: user_says(p, p.call("stop_app"), YES)),
    "loops": (
        "repeats.warn_loops = true",
        lambda proxy: [proxy.call("read_file", path=path) for path in "wxyz"],
    ),
    "copies": (NOTES, lambda proxy: proxy.call("send_message", text=noted(proxy).text)),
    "repeats": (NOTES, noted),
    "identifiers": (
        "identifiers.propagate = true",
        lambda proxy: proxy.call("get_status", _meta={"callId": "c1"}),
    ),
    "arguments_as_body": ("arguments_as_body.stop_app = 'body'", lambda p: p.call("stop_app", a=1)),
    "headers": ("", refused_for_a_header),
    "pages": (CORE, lambda proxy: None),
}


@pytest.fixture
def break_rule(monkeypatch):
    def without_effect(rule):
        return replace(rule, steps=dict.fromkeys(rule.steps, lambda proceed, call: proceed(call)))

    def broken(name):
        registry = [without_effect(each) if each.name == name else each for each in rules.REGISTRY]
        monkeypatch.setattr(rules, "REGISTRY", registry)

    return broken


@pytest.mark.parametrize("name", [rule.name for rule in rules.REGISTRY])
def test_a_replay_diverges_when_a_rule_is_broken(name, break_rule):
    toml, traffic = ACTS[name]
    proxy = session(toml, page_size=3)
    traffic(proxy)
    proxy.check()

    break_rule(name)

    assert proxy.timeline().rerun.differences


def test_a_replay_diverges_when_a_broken_rule_had_let_the_call_through(break_rule, monkeypatch):
    break_rule("sql")
    proxy = session(SQL)
    assert proxy.call("execute_sql", query="drop table t").reached_server
    monkeypatch.undo()

    assert len(proxy.timeline().rerun.differences) == 1


def test_what_a_rule_made_of_a_secret_is_taken_from_the_log():
    proxy = session(EDIT)
    call = edit_of_a_secret(proxy)

    rerun = proxy.timeline().rerun

    assert call.outcome == "answered"
    assert {(e.rule, e.request) for e in proxy.log if e.action == "read_secret"} == {
        ("edits", call.seq)
    }
    assert rerun.taken_from_log and not rerun.differences


def test_a_secret_in_one_call_excuses_no_later_one(break_rule):
    proxy = session(SQL + EDIT)
    edit_of_a_secret(proxy)
    for _ in range(3):
        proxy.call("execute_sql", query="drop table t")

    break_rule("sql")

    assert len(proxy.timeline().rerun.differences) == 3


def test_a_secret_excuses_no_later_call_of_the_same_rule(break_rule):
    proxy = session(SQL)
    proxy.call("execute_sql", query=f"update t set password = '{SECRET}'")
    proxy.call("execute_sql", query="drop table t")

    break_rule("sql")

    rerun = proxy.timeline().rerun
    assert (len(rerun.taken_from_log), len(rerun.differences)) == (1, 1)


@pytest.mark.parametrize(
    ("name", "toml"),
    [
        ("sql", SQL),
        ("groups", "tools.hide = ['execute_sql']"),
        ("confirm", "confirm.tools = ['execute_sql']"),
    ],
)
def test_a_secret_that_a_guard_does_not_read_excuses_nothing(name, toml, break_rule):
    proxy = session(toml + "\narguments_as_body.execute_sql = 'body'")
    call = proxy.call("execute_sql", query="drop table t", password=SECRET)
    assert not call.reached_server
    break_rule("arguments_as_body")  # it does read the secret
    break_rule(name)

    differences = proxy.timeline().rerun.differences

    assert call.seq in [difference.seq for difference in differences]


def test_an_edit_that_waited_for_an_excused_one_is_still_checked():
    proxy = session(EDIT)
    app, backlog = proxy.serves, []
    proxy.serves = backlog.append
    edit_of_a_secret(proxy)
    second = proxy.call("edit_snippet", path="a", find="old", replace="new")
    while backlog:
        request = backlog.pop()
        proxy.server_replies(request["id"], app(request))
    assert second.outcome == "answered" and not proxy.timeline().rerun.differences

    proxy.log[-1].reason = "something else"

    assert len(proxy.timeline().rerun.differences) == 1


@pytest.mark.parametrize(
    "column",
    [
        {"target": None},
        {"request": 0},
        {"method": "ping"},
        {"outcome": "error"},
        {"tool": "other"},
        {"call_id": "other"},
        {"conversation_id": "other"},
        {"rule": "sql"},
        {"action": "changed"},
        {"reason": "other"},
    ],
    ids=lambda column: next(iter(column)),
)
def test_each_column_of_a_relayed_message_is_compared(column):
    proxy = session("")
    call = proxy.call("get_status", _meta={"callId": "c", "threadId": "t"})

    proxy.log[call.seq] = replace(proxy.log[call.seq], **column)

    assert proxy.timeline().rerun.differences


def test_the_wording_of_the_proxy_is_compared_around_a_placeholder():
    proxy = session("confirm.risky = true")
    proxy.call("stop_app", password=SECRET)
    proxy.check()

    proxy.log[-1].body = proxy.log[-1].body.replace(b"Allow stop_app", b"Allow get_status")

    assert proxy.timeline().rerun.differences


def test_a_logged_decision_that_the_replay_lacks_is_a_difference():
    proxy = session("")
    call = proxy.call("get_status")
    extra = Event(len(proxy.log), proxy.now, "decision", "proxy", b'{"action":"allowed"}')

    proxy.log.append(replace(extra, request=call.seq, rule="confirm", action="allowed"))

    (difference,) = proxy.timeline().rerun.differences
    assert difference.replayed == "nothing"


def test_a_revoked_mark_no_longer_vouches_that_a_tool_does_not_write(play):
    proxy = play()
    proxy.lists(tool("doc", deterministic=True))
    proxy.call("doc").server_answers("one")
    assert not proxy.session.state.may_write("doc")

    proxy.call("doc").server_answers("two")

    assert proxy.session.state.may_write("doc")


def with_start(proxy, change):
    start = json.loads(proxy.log[0].body)
    change(start)
    proxy.log[0].body = json.dumps(start).encode()
    return proxy


@pytest.mark.parametrize(
    ("change", "age"),
    [
        (lambda start: start.pop("rules_version"), "older"),
        (lambda start: start.update(rules_version=rules.VERSION + 1), "newer"),
        (lambda start: start["rules"].append("cap"), "newer"),
        (lambda start: start["policy"].update(cap={"characters": 9}), "newer"),
        (lambda start: start["policy"]["sql"].update(writes="ask twice", new=1), "newer"),
    ],
)
def test_a_session_of_other_rules_is_shown_as_logged(change, age, log):
    proxy = session(SQL)
    proxy.call("execute_sql", query="drop table t")
    proxy.log[-1].body = proxy.log[-1].body.replace(b"read-only", b"only for reading")
    with_start(proxy, change).save(log)

    shown, (found,) = replay(log), replayed(log)

    assert shown.returncode == 0 and "came out the same" not in shown.stdout
    assert f"not checked again: it was recorded under {age} rules" in shown.stdout
    assert (found["checked"], found["calls"][0]["outcome"]) == (False, "refused")
    assert proxy.timeline().start.policy.sql.read_only == {"execute_sql": "query"}


def test_a_warning_on_an_excused_answer_is_excused_with_it():
    proxy = session(EDIT + "repeats.warn_loops = true")

    # Only the logged file has this snippet, so a replay goes on to write.
    calls = [proxy.call("edit_snippet", path=".env", find="redacted", replace="") for _ in range(3)]

    rerun = proxy.timeline().rerun
    assert "Warning" in calls[2].text
    assert len(rerun.taken_from_log) == 3 and not rerun.differences

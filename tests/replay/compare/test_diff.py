"""Two recordings, lined up call by call."""

import uuid

import pytest

from replay.api import diff
from tests.support.commands import one_line_error, replay
from tests.support.playbook import Playbook, tool


@pytest.fixture
def logged(tmp_path):
    """A log of calls, each a tool, its arguments and its answer."""

    def logged(*calls, **setup):
        proxy = Playbook(**setup)
        if not proxy.modern:
            proxy.initialize()
        proxy.lists(tool("doc", deterministic=True))
        for name, arguments, answer in calls:
            proxy.call(name, **arguments).answered(answer)
        return proxy.save(tmp_path / f"{uuid.uuid4()}.db")

    return logged


def test_runs_that_differ_in_era_key_and_minted_ids_are_the_same(logged):
    def calls(minted):
        return ("make", {"password": "swordfish1"}, minted), ("get", {"id": minted}, "here")

    other = logged(*calls("ord_77aa88bb"), modern=True, key=b"another key")

    assert diff(logged(*calls("ord_12ab34cd")), other, varies=["id"]).ok


def test_a_uuid_may_differ_only_where_a_log_shows_that_it_varies(logged):
    def calls(count):
        return [("make", {}, f"Made {uuid.uuid4()}.") for _ in range(count)]

    report = diff(logged(*calls(1)), logged(*calls(1)))

    assert not report.ok and "--varies uuid" in str(report)
    assert diff(logged(*calls(2)), logged(*calls(2))).ok


@pytest.mark.parametrize(
    ("old", "new"),
    [("{}-0000-4000-8000-{:0>12}", "{}-0000-7000-8000-{:0>12}"), ("{}-final", "{}-draft")],
)
def test_what_a_log_shows_to_vary_keeps_its_shape(logged, old, new):
    def made(form, *ids):
        return logged(*(("make", {}, form.format(each, each)) for each in ids))

    before = made(old, "1a2b3c4d", "5e6f7a8b")

    assert diff(before, made(old, "9c0d1e2f", "3a4b5c6d")).ok
    assert not diff(before, made(new, "9c0d1e2f", "3a4b5c6d")).ok


def test_a_changed_value_under_a_secret_s_name_is_no_pass_under_any_key(logged):
    denied, granted = (("may", {}, f'{{"authorization": "{x}"}}') for x in ("denied", "granted"))

    assert not diff(logged(denied), logged(granted)).ok
    assert not diff(logged(denied), logged(granted, key=b"another key")).ok


def test_one_more_call_shifts_nothing(logged):
    a, b, c = (("read", {"path": name}, name) for name in "abc")

    lines = str(diff(logged(a, b), logged(c, a, b))).splitlines()

    assert lines[:2] == ['added    read-1 {"path":"c"}', ""]


def test_arguments_and_results_differ_by_path(logged):
    old = logged(("gone", {}, ""), ("find", {"text": "tea"}, '{"rows": 3}'))
    new = logged(("find", {"text": "jam"}, '{"rows": 9}'))

    assert str(diff(old, new)).splitlines()[:4] == [
        "removed  gone-1",
        'changed  find-1 {"text":"tea"}',
        '    arguments.text: "tea" -> "jam"',
        "    result.content[0].text.rows: 3 -> 9",
    ]


def test_a_note_is_compared_as_the_client_got_it(logged):
    doc, other = ("doc", {}, "manual"), ("doc", {"page": 2}, "manual")

    report = diff(logged(doc, doc, doc), logged(doc, doc, other), ignore=["arguments.page"])

    assert [check.status for check in report.checks if check.is_call] == ["same", "same", "changed"]


def test_the_command_s_exit_status(logged, tmp_path):
    old, new = logged(("sum", {}, "3")), logged(("sum", {}, "4"))

    assert [replay("diff", old, other).returncode for other in (old, new)] == [0, 1]
    assert "no log at" in one_line_error(replay("diff", old, tmp_path / "missing.db"))

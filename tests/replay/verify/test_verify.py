"""A recording, sent again to a live server that is the same or has one planted change."""

import json
import os
import re
import time
from base64 import b64encode

import pytest
from msgspec import Raw

from recorder.errors import UserError
from recorder.log.key import key
from recorder.overlay import Overlay
from replay.api import assert_listing_fits, snapshot, verify
from tests.support.commands import one_line_error, replay
from tests.support.playbook import Playbook, policy, tool
from tests.support.shopping import shop, shopping, time_out_only

SECRET = "correct-horse-battery"


@pytest.fixture
def log(tmp_path):
    return tmp_path / "shop.db"


@pytest.fixture
def received(tmp_path, monkeypatch):
    """Verifies, and gives the report and the tool calls that the live server got."""

    def received(*args, **options):
        file = tmp_path / "calls.jsonl"
        file.write_text("")
        monkeypatch.setenv("SHOP_CALLS", str(file))
        report = verify(*args, **options)
        return report, [json.loads(line) for line in file.read_text().splitlines()]

    return received


def named(report, name):
    return next(check for check in report.checks if check.name == name)


def statuses(report):
    return {check.name: check.status for check in report.checks if check.is_call}


@pytest.fixture
def prices(log):
    with shopping(log) as client:
        client.call("price", item="tea")
        client.call("price", item="jam")
        client.call("export")
    return log


@pytest.mark.parametrize("planted", [(), ("reordered",)])
def test_a_time_a_uuid_and_a_temp_path_in_a_sentence_are_no_difference(prices, planted):
    report = verify(prices, shop(*planted))

    assert str(report) == "OK. 3 calls: 3 same. 2 other requests: 2 same. 3 values normalised."


@pytest.mark.parametrize(
    ("planted", "line"),
    [
        ("price", "result.content[0].text.price: 4.25 -> 4.5"),
        ("dropped", 'result.content[0].text.currency: removed "EUR"'),
        ("rows", '"At <time>, job <uuid-1> wrote rows=999 to /tmp/<tmp-1>/out.csv."'),
        ("error", 'error: added {"code":-32602,"message":"no such item"}'),
        ("required", 'BREAKING: new required argument "currency"'),
        ("gone", "BREAKING: the tool is gone"),
        ("unsafe", "BREAKING: the tool is no longer read-only"),
    ],
)
def test_a_planted_change_is_caught(prices, planted, line):
    report = verify(prices, shop(planted))

    assert not report.ok
    assert line in str(report)


def test_ignored_paths_and_patterns_hide_only_what_they_name(prices):
    options = {"ignore": ["result.content[*].text.price"], "patterns": [r"rows=\d+"]}

    assert verify(prices, shop("price", "rows"), **options).ok
    assert not verify(prices, shop("price", "dropped"), **options).ok


def test_a_call_to_a_tool_that_is_gone_fails(prices):
    assert "no longer lists" in named(verify(prices, shop("gone")), "price-1").reason


class TestMintedValues:
    def test_get_takes_the_id_that_the_live_create_gave(self, log, received):
        with shopping(log) as client:
            ids = [client.call("order", item=item).split()[1] for item in ("tea", "jam")]
            for order_id in reversed(ids):
                client.call("get_order", id=order_id)

        report, calls = received(log, shop(), allow=["order"])

        assert report.ok and set(statuses(report).values()) == {"same"}
        assert not {call["arguments"].get("id") for call in calls} & set(ids)

    def test_a_round_carries_the_live_request_state(self, log):
        with shopping(log, modern=True) as client:
            state = client.ask("tools/call", name="rounds")["requestState"]
            client.ask("tools/call", name="rounds", requestState=state)

        assert statuses(verify(log, shop())) == {"rounds-1": "same", "rounds-2": "same"}

    def test_a_task_is_polled_under_its_live_handle_until_it_ends(self, log):
        with shopping(log) as client:
            task = client.ask("tools/call", name="task")["task"]["taskId"]
            while client.ask("tasks/get", taskId=task)["status"] == "working":
                pass

        assert statuses(verify(log, shop("slow"))) == {"task-1": "same", "tasks_get-1": "same"}

    def test_a_numeric_id_is_rebound(self, log, received):
        with shopping(log) as client:
            client.call("serial")
            client.call("delete", id=7, limit=7)

        report, calls = received(log, shop("serial"), allow=["delete"])

        assert statuses(report) == {"serial-1": "changed", "delete-1": "same"}
        assert calls[1]["arguments"] == {"id": 8, "limit": 7}
        assert verify(log, shop("counter"), allow=["delete"]).ok

    @pytest.mark.parametrize(("prose", "name"), [(True, "id"), (False, "product_id")])
    def test_a_number_that_may_be_another_id_now_is_never_sent(self, log, received, prose, name):
        with shopping(log) as client:
            client.call("serial", prose=prose)
            client.call("delete", **{name: 7})

        report, calls = received(log, shop("serial"), allow=["delete"])

        assert "serial-1" in named(report, "delete-1").reason
        assert {call["name"] for call in calls} == {"serial"}

    def test_what_stands_where_a_skipped_call_s_id_stood_is_not_deleted(self, log, received):
        proxy = Playbook()
        proxy.call("order", item="tea").server_answers('{"id": 99}')
        proxy.call("serial").server_answers('{"id": 99}')
        proxy.call("delete", id=99).server_answers("Deleted.")

        report, calls = received(proxy.save(log), shop(), allow=["delete"])

        assert named(report, "delete-1").reason == "it depends on order-1, which was skipped"
        assert {call["name"] for call in calls} == {"serial"}


class TestWhatRuns:
    def test_a_delete_runs_only_if_allowed(self, log, received):
        with shopping(log) as client:
            client.call("price", item="tea")
            client.call("delete")

        report, calls = received(log, shop())
        _, allowed = received(log, shop(), allow=["del*"])

        assert report.ok and "--allow delete" in named(report, "delete-1").reason
        assert [call["name"] for call in calls] == ["price"]
        assert [call["name"] for call in allowed] == ["price", "delete"]

    def test_our_own_mark_does_not_count_and_nothing_checked_is_no_pass(self, log, received):
        with shopping(log, policy=Overlay(deterministic=("delete",)).over()) as client:
            client.call("delete")

        report, calls = received(log, shop())

        assert calls == []
        assert not report.ok and "No recorded call was checked" in str(report)

    def test_the_live_listing_decides_even_if_none_was_recorded(self, log, received):
        with shopping(log, listed=False) as client:
            client.call("price", item="tea")

        assert verify(log, shop()).ok
        assert received(log, shop("unsafe"))[1] == []

    def test_a_mark_that_the_recording_contradicts_does_not_count(self, log, received):
        with shopping(log, "unsafe") as client:
            client.call("price", item="tea")

        assert received(log, shop())[1] == []

    def test_a_refused_call_never_runs(self, log, received):
        with shopping(log, policy=policy('tools.hide = ["delete"]')) as client:
            client.call("delete")

        report, calls = received(log, shop(), allow=["*"])

        assert calls == []
        assert named(report, "delete-1").reason == "the proxy refused it"

    def test_a_note_is_not_expected_of_the_server(self, log):
        with shopping(log, policy=Overlay(deterministic=("price",)).over()) as client:
            tea = {"name": "price", "arguments": {"item": "tea"}}
            answers = [client.ask("tools/call", **tea) for _ in range(3)]

        assert answers[2] != answers[0]
        assert statuses(verify(log, shop())) == {f"price-{n}": "same" for n in (1, 2, 3)}

    def test_a_request_that_the_proxy_rewrote_is_sent_as_the_server_got_it(self, log, received):
        with shopping(log, policy=policy("identifiers.propagate = true")) as client:
            client.ask("tools/call", name="stock", arguments={}, _meta={"callId": "c1"})

        report, (call,) = received(log, shop())

        assert statuses(report) == {"stock-1": "same"}
        assert call["_meta"]["recorder/callId"] == "c1"

    def test_the_proxy_s_own_requests_are_sent_too(self, log):
        group = 'name = "jam"\ntools = ["price"]\nwhen = { tool = "stock", path = "jam" }'
        with shopping(
            log, policy=policy(f'tools.mode = "core"\n[[tools.groups]]\n{group}'), listed=False
        ) as client:
            client.ask("tools/list")

        assert statuses(verify(log, shop())) == {"stock-1": "same"}

    def test_its_renewal_of_a_forgotten_session_is_not(self, log):
        proxy = Playbook()
        proxy.initialize()
        call, sent = proxy.call("stock"), proxy.sent[-1]
        handshake, *_ = proxy.tell("forgotten", "server", Raw(sent.body), request=sent.seq)
        proxy.server_replies(handshake.message.id, {})
        call.server_answers('{"jam": 5, "tea": 3}')

        report = verify(proxy.save(log), shop())

        assert [check.name for check in report.checks] == ["initialize-1", "stock-1"]
        assert statuses(report) == {"stock-1": "same"}

    def test_an_unknown_method_is_taken_to_write(self, log):
        with shopping(log) as client:
            client.ask("shop/close")

        assert statuses(verify(log, shop())) == {"shop_close-1": "skipped"}
        assert statuses(verify(log, shop(), allow=["shop/*"])) == {"shop_close-1": "same"}


class TestAfterASkippedWrite:
    @pytest.fixture
    def ordered(self, log):
        with shopping(log) as client:
            client.call("stock")
            client.call("get_order", id=client.call("order", item="jam").split()[1])
            client.call("stock")
            client.call("price", item="tea")
        return log

    def test_what_depends_on_it_is_listed(self, ordered):
        report = verify(ordered, shop())

        assert report.ok
        assert "depends on order-1" in named(report, "get_order-1").reason
        assert "depends on order-1" in named(report, "stock-2").reason
        assert named(report, "price-1").status == "same"

    def test_the_order_of_keys_in_text_does_not_hide_that(self, log):
        proxy = Playbook()
        proxy.lists(tool("stock", read_only=True))
        proxy.call("stock").server_answers('{"jam": 5, "tea": 3}')
        proxy.call("order", item="jam").server_answers("Placed.")
        proxy.call("stock").server_answers('{"jam": 4, "tea": 3}')

        assert statuses(verify(proxy.save(log), shop()))["stock-2"] == "skipped"

    def test_an_unrelated_change_is_still_caught(self, ordered):
        assert named(verify(ordered, shop("price")), "price-1").status == "changed"

    def test_an_answer_that_is_neither_the_old_nor_the_new_one_is_caught(self, log):
        with shopping(log) as client:
            client.call("stock", item="jam")
            client.call("order", item="jam")
            client.call("stock", item="jam")

        assert verify(log, shop()).ok
        assert statuses(verify(log, shop("spoiled")))["stock-2"] == "changed"

    def test_an_ignored_path_does_not_hide_that_it_is_the_old_one(self, ordered):
        report = verify(ordered, shop("spoiled"), ignore=["**.tea"])

        assert statuses(report)["stock-2"] == "skipped"

    @pytest.fixture
    def linked(self, log):
        with shopping(log) as client:
            client.call("export")
            client.call("order", item="tea")
            client.call("price", item="tea")
        return log

    def test_a_difference_that_it_may_explain_fails_all_the_same(self, linked):
        report = verify(linked, shop("price"))

        assert not report.ok and statuses(report)["price-1"] == "unsure"
        assert "text.price: 4.25 -> 4.5" in str(report)
        assert "--allow order, or a suite, would settle it" in str(report)

    def test_it_does_not_explain_a_dropped_field(self, linked):
        assert statuses(verify(linked, shop("dropped")))["price-1"] == "changed"

    def test_a_write_that_failed_explains_nothing(self, log):
        with shopping(log) as client:
            assert client.call("order", item="soap") is None
            client.call("price", item="soap")

        assert statuses(verify(log, shop("price")))["price-1"] == "changed"


class TestTiming:
    @pytest.fixture
    def waited(self, log):
        with shopping(log, "jobs") as client:
            client.proxy.call("wait")
            client.call("ring")
            client.call("ring")
        return log

    def test_a_call_that_waits_for_a_later_one_gets_it_in_both_runs(self, waited, received):
        report, calls = received(waited, shop("jobs"), allow=["ring"])

        assert report.ok and list(statuses(report)) == ["wait-1", "ring-1", "ring-2"]
        assert [call["name"] for call in calls] == ["wait", "ring", "ring", "wait", "ring"]

    def test_a_write_that_it_waits_for_still_has_to_be_allowed(self, waited, received, monkeypatch):
        time_out_only("wait", monkeypatch)
        report, calls = received(waited, shop("jobs"), timeout=0.1)

        assert [call["name"] for call in calls] == ["wait"]
        assert "it may wait for ring-1, which was skipped; try --allow ring" in str(report)

    def polled(self, log, tool="job", between=None):
        with shopping(log, "jobs") as client:
            while "pending" in client.call(tool):
                if between:
                    client.call(between, item="tea")
        return log

    @pytest.mark.parametrize(
        ("planted", "status"),
        [("quick", "same"), ("slow", "same"), ("wrong", "changed"), ("renamed", "unsure")],
    )
    def test_a_tool_is_polled_while_it_says_what_it_said_before(self, log, planted, status):
        assert statuses(verify(self.polled(log), shop("jobs", planted))) == {"job-3": status}

    def test_a_job_that_never_ends_fails(self, log, monkeypatch):
        time_out_only("no call", monkeypatch)
        report = verify(self.polled(log), shop("jobs", "stuck"), timeout=0.1)

        assert statuses(report) == {"job-3": "unsure"}

    def test_a_write_is_never_polled(self, log, received):
        report, calls = received(self.polled(log, "pay"), shop("jobs", "slow"), allow=["pay"])

        assert len(calls) == 3 and statuses(report)["pay-3"] == "changed"

    def test_a_pending_answer_before_a_write_is_checked_as_it_is(self, log):
        self.polled(log, between="delete")

        assert verify(log, shop("jobs"), allow=["delete"]).ok
        assert statuses(verify(log, shop("jobs", "quick"), allow=["delete"]))["job-1"] == "changed"
        assert statuses(verify(log, shop("jobs", "stuck")))["job-3"] != "same"

    def test_a_write_that_took_effect_at_once_still_has_to(self, log):
        proxy = Playbook()
        proxy.lists(tool("job", read_only=True))
        proxy.call("job").server_answers('{"state": "pending", "share": 0.125}')
        proxy.call("delete").server_answers("Deleted.")
        proxy.call("job").server_answers('{"state": "done", "sold": 5}')
        for event in proxy.log:
            event.at = proxy.log[0].at

        report = verify(proxy.save(log), shop("jobs"), allow=["delete"])

        assert statuses(report) == {"job-1": "same", "delete-1": "same", "job-2": "changed"}

    def test_a_write_with_status_in_its_name_is_not_taken_for_a_poll(self, log):
        with shopping(log, "jobs", "unannotated") as client:
            while "pending" in client.call("advance_status"):
                pass

        report = verify(log, shop("jobs", "unannotated", "quick"), allow=["advance_status"])

        assert statuses(report)["advance_status-1"] == "changed"

    @pytest.mark.parametrize("planted", [(), ("quick",)], ids=["polled", "asked once"])
    def test_a_job_is_not_asked_for_sooner_than_it_was(self, log, planted):
        with shopping(log, "jobs", *planted) as client:
            client.call("start")
            time.sleep(0.25)  # as a model thinks
            while client.call("progress", job_id="job-17") != "done":
                pass

        assert verify(log, shop("jobs", *planted), allow=["start"]).ok

    def test_a_write_for_another_job_does_not_count(self, log):
        with shopping(log, "jobs") as client:
            client.call("job", id=1)
            client.call("delete", id=2)
            for number in 2, 1, 2:
                client.call("job", id=number)

        report = verify(log, shop("jobs", "quick"), allow=["delete"])

        assert report.ok and list(statuses(report)) == ["delete-1", "job-3", "job-4"]

    @pytest.mark.parametrize(
        ("shares", "planted", "status"),
        [
            ((0.1, 0.2), (), "same"),
            ((0.1, 0.2), ("renamed",), "changed"),
            ((0.001, 0.002), (), "changed"),
            ((0.1, 0.9), (), "changed"),
        ],
        ids=["passed", "other words", "another scale", "not reached"],
    )
    def test_a_poll_that_was_given_up_has_to_get_as_far(self, log, shares, planted, status):
        """The live job says 0.125, then 0.25, and is then done."""
        proxy = Playbook()
        proxy.lists(tool("job", read_only=True))
        for share in shares:
            proxy.call("job").server_answers(json.dumps({"state": "pending", "share": share}))

        report = verify(proxy.save(log), shop("jobs", *planted))

        assert statuses(report) == {"job-2": status}

    def overtaken(self, log, *teas):
        """A read is answered while a write is open. Any other read comes after both."""
        proxy = Playbook()
        proxy.lists(tool("stock", read_only=True))
        write = proxy.call("order", item="tea")
        proxy.call("stock").server_answers(json.dumps({"jam": 5, "tea": teas[0]}))
        write.server_answers("Placed ord_3fa9c1d27be41 for tea.")
        for tea in teas[1:]:
            proxy.call("stock").server_answers(json.dumps({"jam": 5, "tea": tea}))
        for event in proxy.log:
            event.at = proxy.log[0].at
        return proxy.save(log)

    @pytest.mark.parametrize(
        ("teas", "allow", "expected"),
        [
            ((3, 2), ["order"], ["same", "same"]),
            ((2, 2), ["order"], ["same", "same"]),
            ((3, 3), ["order"], ["changed", "changed"]),
            ((3, 2), [], ["same", "skipped"]),
        ],
        ids=["overtook", "saw the write", "the write now spoils it", "the write is skipped"],
    )
    def test_a_read_that_overtook_a_write_runs_before_it(self, log, teas, allow, expected):
        found = statuses(verify(self.overtaken(log, *teas), shop(), allow=allow))

        assert [found["stock-1"], found["stock-2"]] == expected

    def test_a_read_that_may_have_overtaken_a_write_says_so(self, log):
        check = named(verify(self.overtaken(log, 3), shop(), allow=["order"]), "stock-1")

        assert check.status == "changed" and "before order-1" in check.reason


class TestServerRequests:
    @pytest.fixture
    def asked(self, log):
        with shopping(log) as client:
            client.replies["roots/list"] = {"roots": [{"uri": "file:///srv"}]}
            client.call("roots")
            for action in "accept", "decline":
                client.replies["elicitation/create"] = {"action": action}
                client.call("confirm")
        return log

    def test_each_gets_the_reply_of_its_own_call(self, asked):
        assert set(statuses(verify(asked, shop())).values()) == {"same"}

    def test_another_question_is_a_difference(self, asked):
        line = 'asked[0].params.message: "Go on?" -> "Sell the shop?"'

        assert line in str(verify(asked, shop("question")))


class TestSecrets:
    @pytest.fixture
    def logged_in(self, log, monkeypatch):
        monkeypatch.setenv("SHOP_TOKEN", SECRET)
        with shopping(log) as client:
            client.call("whoami", token=SECRET)
            client.call("price", item="tea")
        assert SECRET.encode() not in log.read_bytes()
        return log

    def test_the_environment_supplies_one(self, logged_in, received):
        report, calls = received(logged_in, shop())

        assert report.ok and calls[0]["arguments"] == {"token": SECRET}
        assert SECRET not in repr(report)

    def test_without_the_key_a_variable_is_named_and_no_placeholder_is_sent(
        self, logged_in, received, monkeypatch, tmp_path
    ):
        monkeypatch.setenv("RECORDER_HOME", str(tmp_path / "another machine"))
        report, calls = received(logged_in, shop())
        variable = named(report, "whoami-1").reason.split()[-3]
        monkeypatch.setenv(variable, SECRET)

        assert [call["name"] for call in calls] == ["price"]
        assert named(verify(logged_in, shop()), "whoami-1").status == "same"

    def test_a_variable_of_any_name_or_the_command_line_supplies_one(self, logged_in, monkeypatch):
        monkeypatch.delenv("SHOP_TOKEN")
        by_option = verify(logged_in, shop("--token", SECRET))
        monkeypatch.setenv("PLAIN", SECRET)
        by_variable = verify(logged_in, shop())

        for report in by_option, by_variable:
            assert re.search(r'(".redacted:\w+. is) known" -> \1 not"', str(report))

    def test_what_was_not_hidden_when_it_was_recorded_is_hidden_now(self, log, monkeypatch):
        with shopping(log) as client:
            client.call("price", item=SECRET)
        monkeypatch.setenv("SHOP_TOKEN", SECRET)

        report = verify(log, shop())

        assert report.ok and SECRET.encode() in log.read_bytes() and SECRET not in repr(report)

    def test_so_is_one_in_a_file(self, log, monkeypatch, tmp_path):
        file = {"uri": "file:///a", "blob": b64encode(f"say {SECRET} here".encode()).decode()}
        proxy = Playbook(key=key())
        proxy.request("resources/read", {"uri": "file:///a"}).server_returns({"contents": [file]})
        monkeypatch.setenv("SHOP_TOKEN", SECRET)

        snapshot(proxy.save(log), folder=tmp_path, update=True)

        assert "<base64> say [redacted:" in (tmp_path / "shop/resources_read-1.json").read_text()

    def test_one_that_an_earlier_session_showed_is_neither_stored_nor_printed(self, log):
        with shopping(log, "door") as client:
            client.call("settings")
        with shopping(log, "door") as client:
            client.call("greeting")
        assert SECRET.encode() in log.read_bytes()

        same, changed = verify(log, shop("door")), verify(log, shop("door", "curt"))

        assert same.ok and statuses(changed)["greeting-1"] == "changed"
        assert SECRET not in repr([same, changed])

    def test_one_in_a_url_is_sent_as_it_was_encoded(self, log, received, monkeypatch):
        monkeypatch.setenv("SHOP_TOKEN", "p@ss/w0rd-99")
        url = "postgres://ada:p%40ss%2Fw0rd-99@localhost/shop"
        with shopping(log) as client:
            client.call("price", item=url)
        assert b"w0rd" not in log.read_bytes()

        report, (call,) = received(log, shop())

        assert report.ok and call["arguments"] == {"item": url}

    def test_one_that_the_server_minted_is_rebound(self, log):
        with shopping(log) as client:
            token = json.loads(client.call("login"))["session_token"]
            assert client.call("whoami", token=token).endswith("known")

        report = verify(log, shop())

        assert statuses(report) == {"login-1": "same", "whoami-1": "same"}
        assert "pass-" not in repr(report)

    def test_a_dying_server_s_words_are_shown_without_it(self, logged_in):
        done = replay("verify", logged_in, "--", *shop("crash"))

        assert done.returncode == 1
        assert "exited with status 1 after: cannot log in with [redacted:" in done.stdout
        assert SECRET not in done.stdout + done.stderr


class TestTrouble:
    def test_a_timeout_names_its_call_and_the_rest_is_checked(self, prices, monkeypatch):
        time_out_only("tea", monkeypatch)
        report = verify(prices, shop("hang"), timeout=0.1)

        assert 'failed   price-1 {"item":"tea"}: no answer in 0.1 s' in str(report)
        assert named(report, "price-2").status == "same"

    def test_a_server_that_never_reads_costs_one_timeout(self, prices):
        report = verify(prices, shop("deaf"), timeout=0.05)

        assert [check.status for check in report.checks] == ["failed"] + ["skipped"] * 4

    def test_each_session_gets_a_server_of_its_own(self, prices):
        with shopping(prices) as client:
            client.call("stock")

        report = verify(prices, shop("crash"))

        assert list(statuses(report).values()) == ["failed", "skipped", "skipped", "same"]

    def test_a_gap_is_told(self, log):
        with shopping(log) as client:
            client.call("stock")
            client.proxy.tell("gap", "host", {"lost": 2})

        assert "The log has a gap" in str(verify(log, shop()))

    def test_a_log_with_no_handshake_gets_one(self, log):
        proxy = Playbook()
        proxy.call("stock").server_answers('{"jam": 5, "tea": 3}')

        assert verify(proxy.save(log), shop()).ok

    def test_recorded_text_cannot_drive_the_terminal(self, log):
        proxy = Playbook()
        proxy.lists(tool("\x1b[2J"))
        proxy.call("\x1b[2J", text="\u202e\x9b").server_answers("\x07")
        proxy.call("stock").server_answers("\x1b]0;title\x07")

        assert str(verify(proxy.save(log), shop())).replace("\n", "").isprintable()


def test_an_answer_that_cannot_be_read_gets_one_line(log):
    proxy = Playbook()
    proxy.receive(
        "server", b'{"id": %d, "result": {"a": 1e%b}}' % (proxy.call("stock").id, b"9" * 30)
    )

    with pytest.raises(UserError, match="Event 2 cannot be compared"):
        verify(proxy.save(log), shop())


@pytest.mark.parametrize("depth", [800, 5000])
def test_an_answer_nested_very_deeply_is_a_difference_like_any(log, depth):
    proxy = Playbook()
    nested = b"[" * depth + b"]" * depth
    proxy.receive("server", b'{"id": %d, "result": {"a": %b}}' % (proxy.call("stock").id, nested))
    proxy.call("stock", text=nested.decode()).server_answers(nested.decode())
    proxy.call("price", item="tea").server_answers("[]")

    assert "FAILED" in str(verify(proxy.save(log), shop()))


class TestCommand:
    def test_json_gives_each_change_by_path(self, prices):
        done = replay("verify", prices, "--json", "--", *shop("price"))

        change = {"path": "result.content[0].text.price", "old": 4.25, "new": 4.5, "breaks": None}
        assert done.returncode == 1
        assert json.loads(done.stdout)["checks"][2]["changes"] == [change]

    @pytest.mark.parametrize(
        ("args", "cause"),
        [
            ([], "command after --"),
            (["--ignore", "a..b", "--", "true"], "is not a path"),
            (["--timeout", "nan", "--", "true"], "above 0"),
            (["--pattern", "(", "--", "true"], "no regular expression"),
            (["--", os.path.join("no", "such")], "Cannot start"),
        ],
    )
    def test_bad_usage_gets_one_line(self, prices, args, cause):
        assert cause in one_line_error(replay("verify", prices, *args))

    def test_a_command_in_one_string_is_refused(self, prices):
        with pytest.raises(UserError, match="as a list"):
            verify(prices, "python server.py")


def test_a_listing_over_its_budget_fails_and_names_the_largest_tools():
    tokens = assert_listing_fits(shop(), 1000)

    assert assert_listing_fits(shop(), tokens) == tokens
    with pytest.raises(
        AssertionError, match=rf"13 tools takes {tokens} tokens.*Largest: get_order"
    ):
        assert_listing_fits(shop(), tokens - 1)


def test_json_output_cannot_drive_the_terminal(log):
    proxy = Playbook()
    proxy.call("stock").server_answers("\x9b2J\u202e")

    output = replay("verify", proxy.save(log), "--json", "--", *shop()).stdout

    assert output.strip().isprintable()
    assert json.loads(output)["checks"][0]["changes"][0]["old"] == "\x9b2J\u202e"

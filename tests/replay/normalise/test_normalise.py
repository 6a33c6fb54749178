"""What the normaliser replaces, and above all what it leaves alone."""

import base64
import json
import time
import uuid
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recorder.protocol.paths import Ignored
from replay.compare.checks import changes
from replay.normalise import Follower, Normaliser
from replay.normalise.following import Unbound
from replay.normalise.times import Window

NOW = int(datetime(2027, 1, 2, 7, 46, 39, tzinfo=UTC).timestamp())
A, B, C = (str(uuid.uuid5(uuid.NAMESPACE_DNS, name)) for name in "abc")


def normaliser(*requests):
    made = Normaliser(requests)
    made.window = Window(NOW - 5, NOW + 5)
    return made


@pytest.mark.parametrize(
    ("text", "token"),
    [
        ("2027-01-02T07:46:39Z", "<time-1>"),
        ("2027-01-02T07:47:43.123456789+00:00", "<time-1>"),
        ("2027-01-02 09:46:39+02:00", "<time-1>"),
        ("2027-01-01T23:46:39-0800", "<time-1>"),
        ("2027-01-02 07:46:39,120", "<time-1>"),
        ("2027/01/02 07:46", "<time-1>"),
        ("Sat, 02 Jan 2027 07:46:39 GMT", "<time-1>"),
        ("Sat Jan 02 2027 07:46:39 GMT+0000 (Coordinated Universal Time)", "<time-1>"),
        ("Sat Jan 2 08:46:39 2027 +0100", "<time-1>"),
        ("Sat Jan  2 07:46:39 UTC 2027", "<time-1>"),
        ("January 2, 2027 at 7:46 AM", "<time-1>"),
        ("1/2/2027, 7:46:39\u202fAM", "<time-1>"),
        ("7:46:39 AM", "<time-1>"),
        (f"{NOW}.25", "<unix-s-1>"),
        (f"{NOW}123", "<unix-ms-1>"),
        (A, "<uuid-1>"),
        ("/tmp/tmpab_cdefg/out.csv", "<tmp-1>"),
        ("/private/var/folders/zz/k3j4/T/build", "<tmp-1>"),
        (r"C:\Users\Ada L\AppData\Local\Temp\x1\a.txt", "<tmp-1>"),
        ("[redacted:0123456789ab]", "<secret-1>"),
    ],
)
def test_what_differs_by_run_is_replaced_inside_a_sentence(text, token):
    assert normaliser().answer({"text": f"Saw {text}. rows=3"}) == {"text": f"Saw {token}. rows=3"}


@pytest.mark.parametrize(
    "text",
    [
        "due 2027-01-02",
        "due 2027-01-02T07:48:00Z",
        "due 2027-01-03T07:46:39Z",
        "due 2027-01-02T07:46:39+02:00",
        "2027-13-45T07:46:39Z",
        "opens at 07:46, closes at 7:46:39 PM",
        f"{NOW - 3600} bytes",
        "/home/ada/tmp/a.txt and https://example.com/tmp/a",
        "order-17 at 19.99, commit a3f9c2d1",
    ],
)
def test_nothing_else_is(text):
    assert normaliser().answer(text) == text


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="the zone cannot be set")
def test_a_time_with_no_zone_may_be_local(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "XXX-2")
        time.tzset()
        local = normaliser().answer("2027-01-02 09:46:39")
    time.tzset()

    assert local == "<time>"


def test_equal_values_get_equal_tokens_and_are_counted():
    made = normaliser()

    assert made.answer([A, f"{B} {A}"]) == ["<uuid-1>", "<uuid-2> <uuid-1>"]
    assert made.count == 3


def test_equal_times_get_equal_numbers_but_the_numbers_alone_are_no_difference():
    early, late = "2027-01-02T07:46:39Z", "2027-01-02T07:46:40Z"
    one = normaliser().answer({"made": early, "saved": early, "rows": 3})
    other = normaliser().answer({"made": early, "saved": late, "rows": 4})

    assert (one["saved"], other["saved"]) == ("<time-1>", "<time-2>")
    assert [str(change) for change in changes(one, other, Ignored())] == ["rows: 3 -> 4"]


def test_a_time_that_the_client_only_sends_back_is_still_the_server_s():
    made, stamped = normaliser(), {"at": "2027-01-02T07:46:39Z"}

    assert made.answer(stamped) == made.request(stamped) == made.answer(stamped) != stamped


def test_a_numeric_id_is_replaced_only_where_an_id_would_stand():
    made = normaliser({"id": 7}, {"job_id": "48213"})
    answer = {
        "id": 7,
        "rows": 7,
        "other_id": 8,
        "text": "7 rows in #7 (ID: 7), job 48213 of 1.48213",
    }

    assert made.answer(answer) == {
        "id": "<number> <id-1>",
        "rows": 7,
        "other_id": 8,
        "text": "7 rows in #<id-1> (ID: <id-1>), job <id-2> of 1.48213",
    }


def test_json_in_text_stays_json_and_a_number_is_told_from_a_string():
    text = json.dumps({"b": NOW, "a": str(NOW), A: 1.50}, indent=2)

    assert json.loads(normaliser().answer(text)) == {
        "a": "<unix-s-1>",
        "b": "<number> <unix-s-1>",
        "<uuid-1>": 1.5,
    }


def test_two_keys_that_are_times_both_keep_their_value():
    readings = {"2027-01-02T07:46:39Z": 1, "2027-01-02T07:46:40Z": 2}

    assert sorted(normaliser().answer(readings).values()) == [1, 2]


@pytest.mark.parametrize("value", [A, "/tmp/mine/a.txt", "2027-01-02T07:46:39Z", "ord_9f8e7d6c"])
def test_what_the_client_supplied_first_stays(value):
    made = normaliser(request := {"id": value})

    assert made.request(request) == request
    assert made.answer(f"Got {value}") == f"Got {value}"


@pytest.mark.parametrize(
    ("key", "value", "is_minted"),
    [
        ("of", "ord_9f8e7d6c", True),
        ("of", "note-1", True),
        ("orderId", "QxTbzKpw", True),
        ("id", "n1", True),
        ("id", "alice", False),
        ("id", "17", False),
        ("of", "report2", False),
        ("of", "getUserName", False),
        ("due_id", "2031-05-01", False),
    ],
)
def test_an_id_is_opaque_and_sent_back(key, value, is_minted):
    shown = normaliser({key: value}).answer(f"Made {value}.")

    assert shown == f"Made {'<id-1>' if is_minted else value}."


def test_a_plain_cursor_is_replaced_only_where_it_is_one():
    answer = {"nextCursor": "2", "rows": "2"}

    assert normaliser({"cursor": "2"}).answer(answer) == {"nextCursor": "<id-1>", "rows": "2"}


def test_a_file_in_a_known_temp_folder_keeps_its_name():
    paths = ["/tmp/x", "/tmp/x/a.txt", "/tmp/x/tmpa1b2c3d4"]

    assert normaliser().answer(paths) == ["<tmp-1>", "<tmp-1>/a.txt", "<tmp-2>"]


def test_big_binary_content_becomes_a_digest():
    images = [{"data": base64.b64encode(bytes([byte]) * 3000).decode()} for byte in (1, 2)]

    first, second = normaliser().answer(images)

    assert first["data"].startswith("<3000 bytes, sha256 ") and first != second


class TestASecondRun:
    def follow(self, old, new, *requests):
        leader = normaliser(*requests)
        models = [leader.answer(answer) for answer in old]
        follower = Follower(leader)
        follower.window = Window(NOW + 9000, NOW + 9000)
        return models, list(map(follower.answer_like, models, new)), follower

    def test_one_more_uuid_renumbers_nothing(self):
        _, live, follower = self.follow([{"id": A}], [{"extra": C, "id": B}])

        assert live == [{"extra": "<uuid-new-1>", "id": "<uuid-1>"}]
        assert follower.rebound({"uri": f"note://{A}"}) == {"uri": f"note://{B}"}

    @pytest.mark.parametrize(
        ("old", "new"), [([A, A], [B, C]), ([A, B], [C, C]), ([[A, B]], [[B, A]])]
    )
    def test_values_that_are_related_otherwise_differ(self, old, new):
        models, live, _ = self.follow(old, new)

        assert models != live

    def test_a_file_s_time_from_the_first_run_is_no_difference(self):
        models, live, _ = self.follow(*[["modified 2027-01-02T07:46:39Z"]] * 2)

        assert models == live

    def test_an_id_is_found_though_the_words_around_it_changed(self):
        request = {"id": "note-1"}
        *_, follower = self.follow(
            ["3 notes. Made note-1 now"], ["A new one! Made note-8"], request
        )

        assert follower.rebound(request) == {"id": "note-8"}

    @pytest.mark.parametrize(
        ("old", "new", "sent"),
        [
            ({"id": 7, "rows": 7}, {"id": 12, "rows": 7}, 12),
            ({"text": "7 open. Made #7"}, {"text": "7 open. Made #12"}, 12),
            ({"ids": ["7"]}, {"ids": ["12"]}, "12"),
        ],
    )
    def test_a_numeric_id_is_rebound_and_a_count_is_not(self, old, new, sent):
        request = {"id": type(sent)(7), "limit": 7}
        models, live, follower = self.follow([old], [new], request)

        assert models == live
        assert follower.rebound(request) == {"id": sent, "limit": 7}

    def test_rows_in_another_order_are_not_taken_for_new_ids(self):
        rows = [{"id": 1}, {"id": 2}]
        models, live, _ = self.follow([rows], [rows[::-1]], *rows)

        assert models != live

    def test_a_word_in_place_of_an_id_is_a_difference_and_is_not_sent(self):
        _, live, follower = self.follow(["Made note-1"], ["Made nothing"], {"id": "note-1"})

        assert live == ["Made nothing"]
        with pytest.raises(Unbound):
            follower.rebound({"id": "note-1"})

    @given(st.lists(st.lists(st.integers(0, 5) | st.sampled_from(["a", "rows=3"]), max_size=6)))
    def test_runs_that_differ_only_in_their_uuids_are_equal(self, plan):
        def run(seed):
            def word(part):
                return part if type(part) is str else str(uuid.uuid5(uuid.UUID(seed), str(part)))

            texts = [" ".join(map(word, parts)) for parts in plan]
            return [{"text": text, "index": {text: Decimal(1)}} for text in texts]

        models, live, _ = self.follow(run(A), run(B))

        assert models == live

"""What counts as a value that may vary, how two runs' values are paired, and their tokens."""

import base64
import json
import random
import string
import time
import uuid
from datetime import UTC, datetime
from decimal import Decimal
from hashlib import md5
from itertools import combinations_with_replacement, product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from replay.compare.checks import changes
from replay.compare.documents import Documents
from replay.compare.options import CompareOptions
from replay.compare.secrets import Secrets
from replay.compare.steps import Step
from replay.compare.variation import AnsweredStep, Comparison, Variation
from replay.normalise.places import PathMap
from replay.normalise.times import Clock, Window
from replay.normalise.tokens import fits, with_samples
from replay.verify.ids import LiveIds
from replay.verify.session import Skip

NOW = int(datetime(2027, 1, 2, 7, 46, 39, tzinfo=UTC).timestamp())
A, B, C = (str(uuid.UUID(int=7**44 * n, version=4)) for n in (1, 2, 3))
V7 = [f"{each[:14]}7{each[15:]}" for each in (A, B)]
HEX = [md5(name).hexdigest() for name in (b"a", b"b", b"c")]
OPTIONS = CompareOptions()


def run(*answers, at=NOW, request=None):
    clock = Clock(at - 5, Window(at, at + 0.1))
    return [
        AnsweredStep(
            Step("a", {}, f"a-{number}", {"result": answer}),
            request or {},
            {"result": answer},
            clock,
        )
        for number, answer in enumerate(answers, 1)
    ]


def stored(first, second=(), options=OPTIONS):
    """The results of a run as its snapshots hold them, given a second run."""
    variation = Variation(options)
    variation.learn(zip(first, second, strict=False))
    documents = Documents(options, variation, Secrets())
    return [documents.of(each, PathMap())["result"] for each in first]


@pytest.mark.parametrize(
    ("text", "form"),
    [
        ("2027-01-02T07:46:39Z", "%Y-%m-%dT%H:%M:%SZ"),
        ("2027-01-02T07:46:35.123456789+00:00", "%Y-%m-%dT%H:%M:%S.%f+00:00"),
        ("2027-01-02 09:46:39+02:00", "%Y-%m-%d %H:%M:%S+02:00"),
        ("2027-01-01T23:46:39-0800", "%Y-%m-%dT%H:%M:%S-0800"),
        ("2027-01-02 07:46:39,120", "%Y-%m-%d %H:%M:%S,%3f"),
        ("2027/01/02 07:46", "%Y/%m/%d %H:%M"),
        ("Sat, 02 Jan 2027 07:46:39 GMT", "%a, %d %b %Y %H:%M:%S GMT"),
        ("Sat Jan 02 2027 07:46:39 GMT+0000 (UTC)", "%a %b %d %Y %H:%M:%S GMT+0000 (UTC)"),
        ("Sat Jan 2 08:46:39 2027 +0100", "%a %b %d %H:%M:%S %Y +0100"),
        ("Sat Jan  2 07:46:39 UTC 2027", "%a %b %d %H:%M:%S UTC %Y"),
        ("January 2, 2027 at 7:46 AM", "%b %d, %Y at %I:%M %p"),
        ("1/2/2027, 7:46:39\u202fAM", "%m/%d/%Y, %I:%M:%S %p"),
        ("7:46:39 AM", "%I:%M:%S %p"),
        (f"{NOW}.25", "unix-s"),
        (f"{NOW}123", "unix-ms"),
    ],
)
def test_the_time_of_the_call_becomes_its_format(text, form):
    assert stored(run(f"Saw {text}. rows=3")) == [f"Saw <time {form}>. rows=3"]


@pytest.mark.parametrize(
    "text",
    [
        "due 2027-01-02",
        "due 2027-01-02T07:48:00Z",
        "due 2027-01-02T07:46:39+02:00",
        "2027-13-45T07:46:39Z",
        "opens at 07:46, closes at 7:46:39 PM",
        f"{NOW - 3600} bytes",
        f"owner {A} of /tmp/tmpab_cdefg/out.csv",
        "order-17 at 19.99, commit a3f9c2d1",
    ],
)
def test_what_two_runs_agree_on_stays(text):
    assert stored(run(text), run(text, at=NOW + 1)) == [text]


@pytest.mark.parametrize(
    ("first", "second", "token"),
    [
        (f"note-{A}", f"note-{B}", "note-<uuid-1>"),
        ("/tmp/tmpabcdefgh/out.csv", "/tmp/tmp_x1/out.csv", "/tmp/<tmp-1>/out.csv"),
        ("/var/folders/zz/k3/T/a-x.csv", "/var/folders/zz/k3/T/a-y.csv", "/tmp/a-<tmp-1>.csv"),
        ("ord_9f8e7d6c", "ord_abcdefab", "ord_<id-1, 8 chars>"),
        ("ORD-9F8E7D6C-draft", "ORD-A1B2C3D4-draft", "ORD-<id-1, 8 chars>-draft"),
        ("/tmp/tmp_vbu68x1/a", "/tmp/tmp_b46bub1/a", "/tmp/<tmp-1>/a"),
        (f"pk_{HEX[0]}", "[redacted:037fdbddd4e0]", "<secret-1, 35 chars>"),
        ("commit 12345678", "commit 9f8e7d6c", "commit <id-1, 8 chars>"),
        ("key QxTbzKpw", "key rrtWWqpo", "key <id-1, 8 chars>"),
        ("job mrdtgqwf", "job zsnutbs9", "job <id-1, 8 chars>"),
        ("seat JMMUDF", "seat 0ZVHR5", "seat <id-1, 6 chars>"),
        (*HEX[:2], "<id-1, 32 chars, hex>"),
        (*V7, "<uuid-1, v7>"),
        (A, V7[1], "<uuid-1, any version>"),
        ("status active", "status closed", "status active"),
        ("approved report2", "rejected report3", "approved report2"),
        ("7 rows in #7", "7 rows in #8", "7 rows in #<id-1>"),
        ("2027-01-02T08:46:39Z", "2027-01-02T08:46:41Z", "<time %Y-%m-%dT%H:%M:%SZ at +3600s>"),
        ({"id": 7, "rows": 7}, {"id": 8, "rows": 8}, {"id": "<number> <id-1>", "rows": 7}),
        ({"cursor": "2", "n": "2"}, {"cursor": "3", "n": "3"}, {"cursor": "<id-1>", "n": "2"}),
        ({A: 1}, {B: 1}, {"<uuid-1>": 1}),
        (
            "job q+Zk/8fT0aLw3A== ok",
            "job Hh7dPQ0/xk2mNg== ok",
            "job <id-1, 14 chars, both cases>== ok",
        ),
        (
            {"etag": "q+Zk/8fT0aLw3AbC"},
            {"etag": "Hh7dPQ0axk2mNgzz"},
            {"etag": "<id-1, 16 chars, both cases>"},
        ),
        ("in Data/9f8e7d6c/Report", "in Data/a1b2c3d4/Report", "in Data/<id-1, 8 chars>/Report"),
        ("ticket 1234567890", "ticket 2045678901", "ticket <id-1, 10 chars, digits>"),
        ("ticket 1234567890", "ticket 7045678901", "ticket <id-1, 10 chars, digits>"),
        ({"id": 2 * 10**18}, {"id": 2 * 10**18 + 10**9}, {"id": "<number> <id-1, 19 chars>"}),
        ("db_20270102_074639.tar", "db_20270102_074641.tar", "db_<id-1, 15 chars>.tar"),
        ({"id": "b'9f8e7d6c'"}, {"id": "b'a1b2c3d4'"}, {"id": "b'<id-1, 8 chars>'"}),
        ("ok in 1.25123 s", "failed in 1.30456 s", "ok in 1.25123 s"),
    ],
)
def test_what_differs_between_them_becomes_a_token_if_it_has_a_shape(first, second, token):
    assert stored(run(first), run(second, at=NOW + 2)) == [token]


WEEK = 7 * 86_400


@pytest.mark.parametrize("varies", [(), ("id",)])
@pytest.mark.parametrize(
    ("recorded", "first", "second", "is_excused"),
    [
        (A, B, C, True),
        (V7[0], B, C, False),
        (*HEX, True),
        ("[redacted:037fdbddd4e0]", f"pk_{HEX[0]}", f"pk_{HEX[1]}", True),
        (HEX[0], HEX[1], "[redacted:037fdbddd4e0]", True),
        ("job mrdtgqwf", "job lanterns", "job zsnutbqw", True),
        ("/tmp/a/report.csv", "/tmp/a/k3j9x2qa.csv", "/tmp/a/p0z8w7mm.csv", False),
        ("/tmp/a/qwrtzpsd.csv", "/tmp/a/k3j9x2qa.csv", "/tmp/a/p0z8w7mm.csv", True),
        ("ticket 1234567890", "ticket 2045678901", "ticket 1545678901", True),
        ("ticket 7063624", "ticket 2245383092", "ticket 3844601812", True),
        (f"until {NOW + WEEK}", f"until {NOW + 4 * WEEK}", f"until {NOW + 4 * WEEK + 2}", False),
    ],
)
def test_a_recorded_value_must_be_one_that_the_server_could_give_now(
    recorded, first, second, is_excused, varies
):
    variation = Variation(CompareOptions(varies=varies))
    variation.learn(zip(run(first), run(second, at=NOW + 2), strict=True))

    [pair] = Comparison(OPTIONS).pairs(*run(recorded), *run(first))

    assert variation.excuses(pair) == is_excused


@pytest.mark.parametrize(
    ("old", "new", "is_alike"),
    [
        ("<uuid-1>", "<uuid-1, v7>", False),
        ("<uuid-1>", "<uuid-1, any version>", False),
        ("<uuid-1, any version>", "<uuid-1>", True),
        ("<id-1, 32 chars, hex>", "<id-1, 32 chars, digits>", False),
        ("<id-1, 12 chars, hex>", "<id-1, 11 chars>", True),
        ("<secret-1, 12 chars, masked>", "<secret-1, 12 chars>", False),
        ("<secret-2, 24 chars>", "pk_test_<id-2, 16 chars, hex>", True),
        ("pk_test_<id-2, 16 chars, hex>", "<secret-2, 24 chars>", True),
        ("pk_test_<id-2, 16 chars, hex>", "<secret-2, 40 chars>", False),
        ("<time %S.%3f>", "<time %S.%f>", False),
    ],
)
def test_a_stored_token_holds_the_live_one_to_its_traits(old, new, is_alike):
    assert fits(old, new) == is_alike


@pytest.mark.parametrize(
    "mint",
    [
        lambda chance: base64.b64encode(chance.randbytes(16)).decode(),
        lambda chance: base64.b64encode(chance.randbytes(30)).decode(),
        lambda chance: base64.urlsafe_b64encode(chance.randbytes(16)).decode(),
        lambda chance: chance.randbytes(3).hex(),
        lambda chance: "".join(chance.choices(string.ascii_lowercase + string.digits, k=9)),
        lambda chance: "".join(chance.choices(string.ascii_uppercase + string.digits, k=8)),
    ],
)
def test_a_random_id_is_excused_whatever_it_happens_to_look_like(mint):
    chance = random.Random(14)
    for _ in range(100):
        [recorded], [first], [second] = (run({"text": f"Job {mint(chance)}."}) for _ in range(3))
        variation, comparison = Variation(OPTIONS), Comparison(OPTIONS)
        variation.learn([(first, second)])

        excused = list(filter(variation.excuses, comparison.pairs(recorded, first)))

        assert not comparison.changes(recorded, first, excused), second


def test_an_id_that_is_said_to_vary_has_no_prefix_by_chance():
    ids = run("m-zD-Rei6_cmNlJkk2Sj7 ord_m-zD9Rei6 /tmp/tmpv_n263k_")

    assert stored(ids, options=CompareOptions(varies=["id", "tmp"])) == [
        "<id-1, 21 chars> ord_<id-2, 9 chars> /tmp/<tmp-1>"
    ]


def test_a_slow_call_may_have_read_the_clock_at_any_moment():
    old, new = "<time unix-s at +45s>", "<time unix-s at +50s>"

    assert fits(old, new, seconds=8) and not fits(old, new)


class TestTimesOfTwoRuns:
    def differing(self, old, new, later):
        [then] = run([NOW + each for each in old])
        [now] = run([NOW + later + each for each in new], at=NOW + later)
        comparison = Comparison(OPTIONS)
        return comparison.changes(then, now, comparison.pairs(then, now))

    @pytest.mark.parametrize("later", [0, 1, 2, 60])
    def test_they_may_have_any_second_in_common(self, later):
        for old, new in product(combinations_with_replacement([-2, -1, 0], 3), repeat=2):
            assert not self.differing(old, new, later), (old, new)

    def test_a_fixture_s_files_may_be_older_than_the_server(self):
        assert not self.differing([-14], [-1], later=60)

    def test_a_time_in_the_past_may_fall_within_the_longer_run(self):
        [then], [now] = run(NOW - 300), run(NOW + 600, at=NOW + 900)
        then.clock = then.clock._replace(began=NOW - 600)

        assert Comparison(OPTIONS).pairs(then, now)

    def test_one_may_not_take_the_place_of_another(self):
        assert self.differing([0, 30, 0], [0, 30, 30], later=100)


def test_a_key_that_a_text_gives_twice_is_compared_twice():
    old, new = ({"text": f'[{{"id": {first}, "id": 9, "at": "a:b"}}]'} for first in (1, 2))

    assert changes(old, new)


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="the zone cannot be set")
def test_a_local_time_with_no_zone_shows_its_offset_as_a_distance(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "XXX-2")
        time.tzset()
        local = stored(run("2027-01-02 09:46:39"))
    time.tzset()

    assert local == ["<time %Y-%m-%d %H:%M:%S at +7200s>"]


def test_a_token_names_the_step_that_gave_it_and_has_one_sample_everywhere():
    first, second = stored(run(A, [B, A]), run(C, [str(uuid.uuid4()), C]))

    assert (first, second) == ("<uuid-1>", ["<uuid-1>", "<uuid-1 from a-1>"])
    own, earlier = with_samples(second, "a-2")
    assert uuid.UUID(own) != uuid.UUID(earlier) == uuid.UUID(with_samples([first], "a-1")[0])


def test_a_sample_has_the_shape_of_its_token():
    tokens = ["<time %d %b %H:%M+09:00 at +60s>", "<number> <time unix-ms>", "a_<id-1, 12 chars>"]

    text, number, minted = with_samples(tokens, "a-1")

    assert (text, number, len(minted)) == ("15 Jan 12:01+09:00", 1894708800000, 14)


def test_json_in_text_stays_json_and_a_number_is_told_from_a_string():
    (text,) = stored(run(json.dumps({"b": NOW, "a": str(NOW)}, indent=2)))

    assert json.loads(text) == {"a": "<time unix-s>", "b": "<number> <time unix-s>"}


def test_two_keys_that_are_times_both_keep_their_value():
    (readings,) = stored(run({"2027-01-02T07:46:39Z": 1, "2027-01-02T07:46:40Z": 2}))

    assert sorted(readings.values()) == [1, 2]


@pytest.mark.parametrize("value", [A, "2027-01-02T07:46:39Z", "ord_9f8e7d6c"])
def test_what_the_client_supplied_first_stays(value):
    options = CompareOptions(varies=["uuid", "id"])

    assert stored(run(f"Got {value}", request={"a": value}), options=options) == [f"Got {value}"]


def test_big_binary_content_becomes_a_digest():
    images = [{"data": base64.b64encode(bytes([byte]) * 3000).decode()} for byte in (1, 2)]

    first, second = stored(run(*images))

    assert first["data"].startswith("<3000 bytes, sha256 ") and first != second


def test_a_change_in_both_the_text_and_the_structure_is_one():
    def answer(price, **more):
        data = {"price": price}
        return {
            "result": {"content": [{"text": json.dumps(data)}], "structuredContent": data | more}
        }

    assert list(map(str, changes(answer(4), answer(5, tax=1)))) == [
        "result.content[0].text.price: 4 -> 5",
        "result.structuredContent.tax: added 1",
    ]


def test_only_whole_folders_are_mapped_and_the_longest_wins():
    paths = PathMap([("/a/b", "/x"), ("/a/b/c", "/y")])
    text = "/a/b, /a/b/c/d, /a/bc, /a/b.txt, /z/a/b and /a/b."

    assert paths.forward([text]) == ["/x, /y/d, /a/bc, /a/b.txt, /z/a/b and /x."]
    assert paths.back(paths.forward([text])) == [text]


class TestALaterRun:
    def follow(self, old, new, request=None):
        """What differs though every pair is excused, and how a request is sent from then on."""
        comparison, before, found = Comparison(OPTIONS), run(*old, request=request), []
        ids = LiveIds([each.step for each in before], comparison.counterparts)
        for then, now in zip(before, run(*new, at=NOW + 9000), strict=True):
            if differing := comparison.changes(then, now, comparison.pairs(then, now)):
                ids.differ(then.step, now.outcome, [])
                found += map(str, differing)
        return found, ids.rebound

    def test_one_more_uuid_shifts_nothing(self):
        found, rebound = self.follow([{"id": A}], [{"extra": C, "id": B}])

        assert found == [f'result.extra: added "{C}"']
        assert rebound({"uri": f"note://{A}"}) == {"uri": f"note://{B}"}

    @pytest.mark.parametrize(
        ("old", "new"),
        [([A, A], [B, C]), ([A, B], [C, C]), ([[A, B]], [[B, A]]), ([A, B], [A, A])],
    )
    def test_values_that_are_related_otherwise_differ(self, old, new):
        assert self.follow(old, new)[0]

    @pytest.mark.parametrize("new", [HEX[1].upper(), str(7**40)[:32]])
    def test_an_id_keeps_its_alphabet(self, new):
        assert self.follow([HEX[0]], [new])[0] and not self.follow([HEX[0]], [HEX[1]])[0]

    def test_an_id_keeps_its_prefix(self):
        assert self.follow([f"req_{HEX[0]}"], [HEX[1]])[0]

    def test_an_id_that_the_client_chose_has_no_counterpart(self):
        assert self.follow([f"Made {A}"], [f"Made {B}"], {"id": A})[0]

    def test_a_file_s_time_from_the_first_run_is_no_difference(self):
        stamp = "modified 2027-01-02T07:46:39Z"

        assert not self.follow([[stamp, A]], [[stamp, B]])[0]

    def test_an_id_is_found_though_the_words_around_it_changed(self):
        _, rebound = self.follow(["3 notes. Made note-1 now"], ["A new one! Made note-8"])

        assert rebound({"id": "note-1"}) == {"id": "note-8"}

    @pytest.mark.parametrize(
        ("old", "new", "sent"),
        [
            ({"id": 7, "rows": 7}, {"id": 12, "rows": 7}, 12),
            ({"text": "7 open. Made #7"}, {"text": "7 open. Made #12"}, 12),
            ({"ids": ["7"]}, {"ids": ["12"]}, "12"),
        ],
    )
    def test_a_numeric_id_is_rebound_and_a_count_is_not(self, old, new, sent):
        found, rebound = self.follow([old], [new])

        assert not found
        assert rebound({"id": type(sent)(7), "limit": 7}) == {"id": sent, "limit": 7}

    @pytest.mark.parametrize(
        ("tool", "key", "is_rebound"),
        [
            ("getOrderById", "id", True),
            ("cancel", "id", True),
            ("refund", "order_ids", True),
            ("delete_product", "id", False),
            ("delete_order", "product_id", False),
        ],
    )
    def test_a_small_id_is_rebound_only_for_the_same_kind_of_thing(self, tool, key, is_rebound):
        _, rebound = self.follow([{"order": {"id": 7}}], [{"order": {"id": 8}}])

        if is_rebound:
            assert rebound({key: 7}, tool) == {key: 8}
        else:
            with pytest.raises(Skip, match="may or may not be the id that a-1 gave"):
                rebound({key: 7}, tool)

    def test_rows_in_another_order_are_not_taken_for_new_ids(self):
        rows = [{"id": 1}, {"id": 2}]
        found, rebound = self.follow([rows], [rows[::-1]])

        assert found and rebound({"id": 1}) == {"id": 1}

    def test_a_word_in_place_of_an_id_is_a_difference_and_is_not_sent(self):
        found, rebound = self.follow(["Made note-1"], ["Made failed"])

        assert found
        with pytest.raises(Skip, match="a-1, which gave no such id"):
            rebound({"id": "note-1"})

    @given(st.lists(st.lists(st.integers(0, 5) | st.sampled_from(["a", "rows=3"]), max_size=6)))
    def test_runs_that_differ_only_in_their_uuids_are_equal(self, plan):
        def answers(seed):
            def word(part):
                return part if type(part) is str else str(uuid.uuid5(uuid.UUID(seed), str(part)))

            texts = [" ".join(map(word, parts)) for parts in plan]
            return [{"text": text, "index": {text: Decimal(1)}} for text in texts]

        assert not self.follow(answers(A), answers(B))[0]

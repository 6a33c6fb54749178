"""Where several commands need one judgment or mechanism, they all get the same result from it."""

import json
import random
import sys

import pytest

from recorder.errors import UserError
from recorder.overlay import Overlay
from recorder.policy import Group, Probe
from recorder.protocol import wire
from recorder.protocol.paging import MAX_PAGES, EndlessListing, Paging
from recorder.protocol.paths import Ignored
from recorder.rules.diffs import diff as text_diff
from recorder.rules.groups.probes import guidance
from recorder.sequences import align, matches
from replay.api import assert_listing_fits, diff, snapshot, verify
from replay.compare.differences import differences
from replay.model.toolbox import MockTransport, Toolbox
from tests.support.playbook import Playbook, text_result, tool

SERVER = """
import json, sys
listing, heard = json.loads(sys.argv[1]), open(sys.argv[2], "a", buffering=1)
for line in sys.stdin:
    heard.write(line)
    message = json.loads(line)
    if "id" in message and "method" in message:
        result = listing if message["method"] == "tools/list" else {"content": []}
        if message["method"] == "tools/call":
            print(json.dumps({"jsonrpc": "2.0", "id": "s", "method": "roots/list"}), flush=True)
            heard.write(sys.stdin.readline())
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
"""


@pytest.fixture
def heard(tmp_path):
    return tmp_path / "heard.jsonl"


@pytest.fixture
def server(heard):
    """A live server with this listing. It asks for roots in each call, and keeps what it hears."""
    return lambda **listing: [sys.executable, "-IS", "-c", SERVER, json.dumps(listing), heard]


def recorded(log, entry, *results):
    proxy = Playbook()
    proxy.lists(entry)
    for result in results:
        proxy.call(entry["name"]).server_returns({"content": []} | result)
    proxy.save(log)
    return proxy


class Scripted:
    """In place of the mock's connection: each request of the client gets `lines(request)`."""

    def __init__(self, lines):
        self.heard, self._lines = [], lines

    def send(self, line):
        self.heard.append(message := json.loads(line))
        return self._lines(message) if {"id", "method"} <= message.keys() else []


class TestTheSameAnswer:
    @pytest.mark.parametrize("is_error", [None, False])
    def test_a_default_that_is_spelled_out_changes_nothing(self, is_error, tmp_path, server):
        doc, spelled = tool("doc", deterministic=True), {"isError": is_error}
        recorded(tmp_path / "spelled.db", doc, spelled)
        recorded(tmp_path / "absent.db", doc, {})
        proxy = recorded(tmp_path / "both.db", doc, spelled, {})

        assert not proxy.session.state.may_write("doc")  # the proxy saw no answer vary
        assert diff(tmp_path / "spelled.db", tmp_path / "absent.db").ok
        assert verify(tmp_path / "spelled.db", server(tools=[doc])).ok

    @pytest.mark.parametrize(("is_error", "passes"), [(None, True), (True, False)])
    def test_nor_in_a_stored_snapshot(self, is_error, passes, tmp_path):
        recorded(tmp_path / "docs.db", tool("doc"), {})
        snapshot(tmp_path / "docs.db", folder=tmp_path, update=True)
        file = tmp_path / "docs/doc-1.json"
        stored = json.loads(file.read_text())
        stored["result"]["isError"], stored["params"]["task"] = is_error, None
        file.write_text(json.dumps(stored))

        assert snapshot(tmp_path / "docs.db", folder=tmp_path).ok == passes


@pytest.mark.parametrize(
    ("hints", "answers", "reason"),
    [
        ({}, "aa", None),
        ({}, "ab", "mark was revoked"),
        ({"destructiveHint": True}, "aa", "also says that it writes"),
        ({"readOnlyHint": False}, "aa", "also says that it writes"),
        ({"readOnlyHint": True}, "ab", None),
    ],
)
def test_verify_runs_no_tool_that_the_proxy_takes_to_write(
    hints, answers, reason, tmp_path, server, heard
):
    log, entry = tmp_path / "docs.db", tool("get_doc", deterministic=True, annotations=hints)
    proxy = recorded(log, entry, *map(text_result, answers))

    report = verify(log, server(tools=[entry]))

    assert proxy.session.state.may_write("get_doc") == bool(reason)
    assert heard.read_text().count("tools/call") == (0 if reason else 2)
    if reason:
        assert reason in report.checks[1].reason
        verify(log, server(tools=[entry]), allow=["get_doc"])
        assert heard.read_text().count("tools/call") == 2


class TestPaths:
    def group(self, tmp_path, path):
        file = tmp_path / "policy.toml"
        file.write_text(
            "tools.mode = 'core'\n"
            "[[tools.groups]]\nname = 'g'\ntools = ['t']\nguidance = '{value}'\n"
            f"when = {{ tool = 'probe', path = '{path}' }}"
        )
        return Overlay(file).over().tools.groups[0]

    @pytest.mark.parametrize(
        ("path", "found", "left"),
        [
            ("a[0].b", "x", [{}, {"b": "y"}]),
            ("a.0.b", "x", [{}, {"b": "y"}]),
            ('a[1]["b"]', "y", [{"b": "x"}, {}]),
            ("a[*].b", "x, y", [{}, {}]),
            ("a[2].b", None, [{"b": "x"}, {"b": "y"}]),
        ],
    )
    def test_a_probe_finds_what_ignore_leaves_out(self, path, found, left, tmp_path):
        value = {"a": [{"b": "x"}, {"b": "y"}]}

        assert guidance(self.group(tmp_path, path), text_result(json.dumps(value))) == found
        assert Ignored([path]).without(value) == {"a": left}

    @pytest.mark.parametrize(
        ("path", "found"),
        [(".a.b", "x"), ("a.b.", "x"), ("..a...b", "x"), ('.a["c..d"].', "y"), (".", "whole")],
    )
    def test_a_probe_may_have_spare_dots(self, path, found, tmp_path):
        answer = text_result(json.dumps({"name": "whole", "a": {"b": "x", "c..d": "y"}}))

        assert guidance(self.group(tmp_path, path), answer) == found

    def test_a_bad_one_in_a_logged_policy_is_plain_keys(self):
        group = Group("g", ("x",), Probe("status", ".a.filter[name]"), "{value}")

        assert guidance(group, text_result('{"a": {"filter[name]": "x"}}')) == "x"

    def test_a_bad_one_is_refused_with_its_policy_file(self, tmp_path):
        with pytest.raises(UserError, match=r"policy\.toml: 'a\[0' is not a path"):
            self.group(tmp_path, "a[0")


class TestClient:
    def test_verify_and_a_model_decline_alike(self, tmp_path, server, heard):
        doc = tool("doc", read_only=True)
        recorded(tmp_path / "docs.db", doc, {})
        asking = wire.request("s", "roots/list", {})
        mock = Scripted(lambda request: [asking, wire.response(request["id"], {})])

        verify(tmp_path / "docs.db", server(tools=[doc]))
        Toolbox({"docs": MockTransport(mock)}, [], {})

        reply = json.loads(heard.read_text().splitlines()[-1])
        assert reply["error"]["code"] == wire.METHOD_NOT_FOUND and reply in mock.heard

    def test_both_stop_at_a_page_that_repeats(self, server, heard):
        page = {"tools": [tool("doc")], "nextCursor": "again"}
        mock = Scripted(lambda request: [wire.response(request["id"], page)])

        with pytest.raises(AssertionError, match="repeats a page"):
            assert_listing_fits(server(**page), 1000)
        assert len(Toolbox({"docs": MockTransport(mock)}, [], {}).functions()) == 1

        assert heard.read_text().count("tools/list") == str(mock.heard).count("tools/list") == 2

    def test_paging_has_a_limit_and_takes_an_empty_cursor_for_one(self):
        paging, asked = Paging({"_meta": {}}), []

        def read_all():
            for params in paging.requests():
                asked.append(params)
                paging.add({"tools": [len(asked)], "nextCursor": ""})

        with pytest.raises(EndlessListing, match=f"more than {MAX_PAGES} pages"):
            read_all()

        assert asked[:2] == [{"_meta": {}}, {"_meta": {}, "cursor": ""}]
        assert paging.tools == list(range(1, MAX_PAGES + 1))


class TestSequenceDiff:
    @pytest.mark.parametrize("seed", range(20))
    def test_two_insertions_among_sixty_statuses_mark_two(self, seed):
        chance = random.Random(seed)
        old = chance.choices(["ok\n", "ok\n", "failed\n", "skipped\n"], k=60)
        new = old.copy()
        for _ in range(2):
            new.insert(chance.randrange(60), chance.choice(old))

        rows = text_diff("f", "".join(old), "".join(new), 10_000).splitlines()[2:]

        assert [row[0] for row in rows if row[0] in "+-"] == ["+", "+"]
        assert len(list(differences(old, new))) == 2

    def test_an_item_that_only_moved_up_is_kept(self):
        assert matches("abc", "cxy") == [(2, 0)]

    def test_items_with_equal_hashes_differ(self):
        assert matches([0, -1, 5, 1], [2, -2, 5, 3]) == [(2, 2)]

    def test_a_huge_insertion_hides_no_small_change(self):
        old = list(range(30_000))
        new = [*range(-20_000, 0), *old[:-2], "changed", old[-1]]

        assert [(len(gone), len(come)) for gone, come in align(old, new)] == [(0, 20_000), (1, 1)]

    def test_past_the_limit_of_edits_the_pairs_are_still_equal_and_in_order(self):
        chance = random.Random(1)
        old, new = (chance.choices(range(20), k=15_000) for _ in range(2))

        left, right = zip(*matches(old, new), strict=True)

        assert list(left) == sorted(set(left)) and list(right) == sorted(set(right))
        assert len(left) > 2000

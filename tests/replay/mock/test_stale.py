"""A read that was recorded only before a write: a miss, unless the two can be told apart."""

import pytest

from recorder.overlay import Overlay
from tests.support.playbook import Playbook


def call(tool, /, **arguments):
    return tool, arguments


def sql(text):
    return call("execute_sql", sql=text)


def recorded(*calls):
    """Each answer is "of 77"."""
    proxy = Playbook()
    proxy.initialize()
    for name, arguments in calls:
        proxy.call(name, **arguments).server_answers("of 77")
    return proxy


def misses(client, *calls):
    """The places of the calls that miss."""
    return [n for n, (name, given) in enumerate(calls) if "code" in client.call(name, **given)]


READ, WRITE = call("read_file", path="/d/a"), call("write_file", path="/d/a", content="x")
TOUCHING = [
    (READ, WRITE),
    (READ, call("write_file", path="a", content="x")),
    (READ, call("write_file", path="/d/sub/../a", content="x")),
    (READ, call("move_file", source="/d", destination="/e")),
    (READ, call("move_file", source="/d/*", destination="/e")),
    (READ, call("find_and_replace", path="/d/a", old="x")),
    (READ, call("shell", command="make")),
    (call("list_directory", path="/d"), WRITE),
    (call("editor", command="view", path="/a"), call("editor", command="insert", path="/a")),
    (call("get_balance", account="a"), call("pay", amount=5)),
    (call("balance"), call("pay", amount=5)),
    (call("get_cart", cart_id=1), call("add_item", item_id=2)),
    (call("get_user", id=1), call("delete_user", id=77)),
    (call("get_user", request_id=1), call("delete_user", request_id=2)),
    (call("search_users", name="An"), call("create_user", name="Ann")),
    (sql("select lower(replace(x, 'a', 'b')) from t"), sql('UPDATE OR IGNORE "t" SET x = 1')),
    (call("list_tables"), sql("drop table t")),
]
APART = [
    (READ, call("write_file", path="/d/ab", content="/d/a")),
    (call("list_allowed_directories"), WRITE),
    (call("get_issue", repo="r", issue_id=1), call("close", repo="r", issue_id=2)),
    (call("open_nodes", names=["Bob"]), call("delete_entities", entityNames=["Ann"])),
    (sql("select * from t"), sql("insert into u values (1)")),
    (sql("select * from t"), sql("select count(*) from t")),
    (call("list_tables"), sql("delete from t")),
    (call("weather", city="Oslo"), call("weather", city="Rome")),
]


@pytest.mark.parametrize(("read", "write"), TOUCHING + APART, ids=str)
def test_a_read_after_a_write_misses_if_the_write_touches_it(serve, read, write):
    found = misses(serve(recorded(read, write))(), read, write, read)

    assert found == ([2] if (read, write) in TOUCHING else [])


def test_the_miss_names_the_write_and_does_not_go_live(serve):
    client = serve(recorded(READ, WRITE), ask_live=pytest.fail)()
    misses(client, WRITE)

    text = client.miss("read_file", path="/d/a")

    assert 'write_file {"path":"/d/a","content":"x"} (call 2) may have changed' in text


def test_a_resource_is_a_read(serve):
    proxy = recorded()
    contents = [{"uri": "file:///d/a", "text": "old"}]
    proxy.request("resources/read", {"uri": "file:///d/a"}).server_returns({"contents": contents})
    proxy.call(WRITE[0], **WRITE[1]).server_answers("done")
    client = serve(proxy)()
    misses(client, WRITE)

    assert "write_file" in client.ask("resources/read", uri="file:///d/a")["message"]


def test_a_session_that_began_afresh_does_not_stand_for_the_state_after_a_write(serve):
    assert misses(serve(recorded(READ, WRITE), recorded(READ))(), READ, WRITE, READ) == [2]


def test_a_view_links_all_tables(serve):
    calls = sql("create view v as select * from t"), sql("select * from v"), sql("delete from t")

    assert misses(serve(recorded(*calls))(), *calls, calls[1]) == [3]


def test_what_a_move_carries_counts_at_its_destination(serve):
    again, move = (
        call("write_file", path="/d/a", content="y"),
        call("move", source="/d/a", path="/c"),
    )
    read = call("read_file", path="/c")
    connect = serve(recorded(WRITE, move, read, again))

    assert misses(connect(), again, move, read) == [2]
    assert misses(connect(), move, read) == [1]
    assert misses(connect(), again, WRITE, move, read) == []


@pytest.mark.parametrize("link", ["insert into u\nselect v from t", "alter table t rename to u"])
def test_a_copied_or_renamed_table_is_linked_to_its_source(serve, link):
    read, insert = sql("select * from u"), sql("insert into t values (1)")

    assert misses(serve(recorded(sql(link), read, insert))(), insert, sql(link), read) == [2]


def test_a_deterministic_tool_is_never_stale(serve):
    calls = call("get_doc", topic="sql"), call("pay", amount=5)
    connect = serve(recorded(*calls), overlay=Overlay(deterministic=("get_doc",)))

    assert misses(connect(), *calls[::-1]) == []


def test_writes_to_different_files_may_come_in_any_order(serve):
    other, listing = call("edit_file", path="/d/b"), call("list_directory", path="/d")
    connect = serve(recorded(WRITE, other, listing))

    assert misses(connect(), other, WRITE, WRITE, listing) == []
    assert misses(connect(), other, WRITE, other, listing) == [3]
    assert misses(connect(), other, listing) == [1]


def test_tools_that_may_not_write_can_be_skipped_reordered_and_repeated(serve):
    weather, news, cities = call("weather", city="Oslo"), call("news"), call("get_cities")
    connect = serve(recorded(weather, news, weather, news, cities))

    assert misses(connect(), *[news, weather] * 4) == []
    assert misses(connect(), news, cities) == []


def test_a_write_is_followed_from_one_tests_folder_into_anothers(serve):
    old, older, live = (f"/tmp/pytest-of-ann/pytest-{n}/test_a0/a" for n in (1, 2, 3))
    proxies = recorded(call("read_file", path=old)), recorded(call("delete_file", path=older))
    calls = [call(name, path=live) for name in ("read_file", "delete_file", "read_file")]

    assert misses(serve(*proxies)(), *calls) == [2]

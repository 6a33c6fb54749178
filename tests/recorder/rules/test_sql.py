import pytest

from tests.support.playbook import tool

POLICY = "sql.read_only = { 'execute_*' = 'query' }\n"


@pytest.fixture
def play(play):
    def listed(*args, **options):
        proxy = play(*args, **options)
        proxy.lists(tool("execute_sql"))
        return proxy

    return listed


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"query": "WITH d AS (DELETE FROM t RETURNING *) SELECT 1"}, "DELETE"),
        ({"query": "SELECT 1 INTO u"}, "INTO"),
        ({"query": "EXPLAIN ANALYZE DELETE FROM t"}, "ANALYZE"),
        ({"query": "SELECT 1; DELETE FROM t"}, "second statement"),
        ({"query": "SELECT 1", "Query": "DELETE FROM t"}, "DELETE"),
        ({"query": ["DELETE FROM t"]}, "string"),
        ({"sql": "DELETE FROM t"}, "query"),
    ],
)
def test_anything_but_one_read_is_refused_with_the_cause(play, modern, arguments, cause):
    call = play(POLICY, modern=modern).call("execute_sql", **arguments)

    assert (call.reached_server, call.outcome) == (False, "refused")
    assert cause in call.text


@pytest.mark.parametrize(
    "query", ["WITH c AS (SELECT 1) SELECT * FROM c", "SELECT replace(n,'a','b'), 'drop' FROM t;"]
)
def test_a_read_is_relayed_untouched(play, query):
    proxy = play(POLICY)

    call = proxy.call("execute_sql", query=query)

    assert call.reached_server
    assert not any(event.source == "proxy" for event in proxy.log[call.seq :])


@pytest.mark.parametrize(
    ("more", "runs"), [("sql.writes = 'allow'", True), ("confirm.yes = true", False)]
)
def test_writes_stay_off_until_the_user_turns_them_on(play, more, runs):
    assert play(POLICY + more).call("execute_sql", query="DELETE FROM t").reached_server is runs

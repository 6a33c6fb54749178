"""Requests that are not word for word as recorded, and answers that cannot be trusted."""

import pytest

from tests.support.playbook import Playbook, tool

OLD, NEW = "/tmp/pytest-of-ann/pytest-3", "/var/t/pytest-of-ci/pytest-0/popen-gw1"


def recorded(*calls, **options):
    proxy = Playbook(**options)
    schema = {"type": "object", "properties": {"limit": {"default": 10}}}
    proxy.lists(tool("read", read_only=True) | {"inputSchema": schema}, tool("write"))
    for name, arguments, answer in calls:
        proxy.call(name, **arguments).answered(answer)
    return proxy


def test_an_argument_at_its_default_may_be_left_out_or_added(serve):
    proxy = recorded(("read", {"q": "a", "limit": 10}, "ten"), ("read", {"q": "b"}, "default"))
    client = serve(proxy)()

    assert client.text("read", q="a") == "ten"
    assert client.text("read", q="b", limit=10) == "default"
    assert "arguments.limit" in client.miss("read", q="a", limit=5)


def test_a_path_under_tmp_path_matches_and_the_answer_names_the_live_one(serve):
    calls = [
        ("read", {"path": f"{OLD}/{test}0/a.txt"}, f"{test} in {OLD}/{test}0/a.txt")
        for test in ("test_one", "test_two")
    ]
    client = serve(recorded(*calls))()

    path = f"{NEW}/test_two1/a.txt"
    assert client.text("read", path=path) == f"test_two in {path}"
    assert "Nearest" in client.miss("read", path=f"{NEW}/test_two1/b.txt")
    assert "like both call 1 and call 2" in client.miss("read", path=f"{NEW}/test_other0/a.txt")


def test_a_mapped_folder_is_mapped_in_requests_and_answers(serve):
    proxy = recorded(("read", {"path": "/old/a"}, "read /old/a, not /older"))

    client = serve(proxy, maps=["/old=/new"])()

    assert client.text("read", path="/new/a") == "read /new/a, not /older"


def test_with_an_ignored_path_an_exact_match_wins_and_a_guess_is_a_miss(serve):
    proxy = recorded(("read", {"path": "a"}, "text of a"), ("read", {"path": "b"}, "text of b"))
    client = serve(proxy, ignore=["arguments.path"])()

    assert [client.text("read", path=path)[-1] for path in "bab"] == ["b", "a", "b"]
    assert "like both call 1 and call 2" in client.miss("read", path="c")


def test_an_ignored_nonce_still_follows_the_writes(serve):
    calls = ("read", {"n": 1}, "old"), ("write", {"n": 2}, "done"), ("read", {"n": 3}, "new")
    client = serve(recorded(*calls), ignore=["arguments.n"])()

    answers = [client.text(name, n=9) for name in ("read", "write", "read")]

    assert answers == ["old", "done", "new"]


def test_an_ignore_can_be_for_one_tool(serve):
    proxy = recorded(("read", {"path": "a"}, "text"), ("write", {"path": "a"}, "done"))
    client = serve(proxy, ignore=["write:arguments.path"])()

    assert client.text("write", path="b") == "done"
    assert "differs at arguments.path" in client.miss("read", path="b")


@pytest.mark.parametrize("path", ["a", "b"])
def test_calls_whose_ids_overlapped_are_not_served(serve, path):
    proxy = recorded()
    calls = [proxy.call("read", _id=1, path=each) for each in "ab"]
    calls[1].server_answers("text of b")
    calls[0].server_answers("text of a")

    assert "may be swapped" in serve(proxy)().miss("read", path=path)


def test_an_ignored_path_never_takes_the_tools_name_along(serve):
    client = serve(recorded(("read", {"name": "a"}, "text")), ignore=["**.name"])()

    assert client.text("read", name="b") == "text"
    assert "differs at name" in client.miss("write", name="a")

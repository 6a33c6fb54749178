import json

import pytest

from recorder.log.earlier import handed_on
from tests.support.app import App
from tests.support.playbook import tool

POLICY = "repeats.warn_loops = true"


def test_a_cycle_gets_one_line_after_each_real_answer(play, modern):
    proxy = play(POLICY, modern=modern)

    texts = [proxy.call(name).answered(name.upper()).text for name in "ababab"]

    assert texts[:4] == list("ABAB")
    assert texts[4].startswith("A\nWarning") and texts[5].startswith("B\nWarning")
    assert texts[5].count("\n") == 1


def test_one_error_under_varying_arguments_is_warned_of(play):
    proxy = play(POLICY)

    proxy.lists(tool("open", read_only=True))

    calls = [proxy.call("open", path=path).server_fails(f"No {path}") for path in "abc"]

    assert ["Warning" in call.text for call in calls] == [False, False, True]
    assert calls[2].result["isError"] and calls[2].text.startswith("No c\n")


def test_one_failing_call_is_warned_of_whatever_comes_between(play):
    proxy = play(POLICY)
    for thought in "abc":
        proxy.call("think", thought=thought).answered("")
        booking = proxy.call("book", seat=1).server_fails("Sold out")

    assert booking.text.startswith("Sold out\nWarning")


def test_a_repeated_protocol_error_keeps_its_code(play):
    proxy = play(POLICY)
    for _ in range(3):
        call = proxy.call("open")
        proxy.server_sends(id=call.id, error={"code": -32602, "message": "Unknown tool"})

    error = json.loads(call.event.body)["error"]
    assert error["code"] == -32602 and error["message"].startswith("Unknown tool\nWarning")


def test_progress_is_left_alone(play):
    proxy = play(POLICY)
    for step in range(5):
        proxy.call("poll").answered(f"{step * 25}%")
        proxy.call("sleep", seconds=60).answered("slept")
    for failures in range(5, 0, -1):
        proxy.call("edit", line=failures).answered("edited")
        proxy.call("test").server_fails(f"{failures} failed in 1.{failures}s")

    assert not any(event.action == "warned" for event in proxy.log)


def test_calls_that_are_sent_at_once_are_no_loop(play):
    proxy = play(POLICY)
    calls = [proxy.call("read") for _ in range(5)]

    assert [call.server_answers("text").text for call in calls] == ["text"] * 5
    assert proxy.timeline().loops() == []


def test_whoever_asks_again_much_later_is_not_warned(play):
    proxy = play(POLICY)
    for _ in range(4):
        assert proxy.call("status").answered("clean").text == "clean"
        proxy.wait(601)


def warnings(proxy, times, name="read"):
    return [proxy.call(name).answered("text").text.removeprefix("text") for _ in range(times)]


def test_equal_successes_are_warned_of_from_the_third_and_ever_more_firmly(play):
    proxy = play(POLICY)
    proxy.lists(tool("read", read_only=True), tool("list", read_only=True))

    said = warnings(proxy, 12)

    assert said[:2] == ["", ""] and all("recorder proxy" in text for text in said[2:])
    assert "Do not" not in said[2] and "Do not" in said[3]
    assert "list" in said[2] and "tell the user" in said[-1]


def test_advice_names_only_offered_tools_that_read(play):
    proxy = play(POLICY + "\ntools.hide = ['hidden']")
    for_app = {"_meta": {"ui": {"visibility": ["app"]}}}
    readers = [tool(name, read_only=True) for name in ("read", "hidden", "list")]
    proxy.lists(*readers, tool("widget", read_only=True, **for_app), tool("delete"))

    advice = warnings(proxy, 3)[-1]

    assert [name for name in ("hidden", "widget", "delete", "list") if name in advice] == ["list"]


def misses(proxy, name, times):
    return [proxy.call(name, path="a").answered("No such file").text for _ in range(times)]


def test_a_read_that_finds_nothing_is_sent_to_a_listing_and_back(play):
    proxy = play(POLICY)
    names = ("read", "read_text", "playlist", "searchFiles", "list_files")
    proxy.lists(*(tool(name, read_only=True) for name in names), tool("list_and_purge"))

    first, second, _, last = misses(proxy, "read", 6)[2:]

    assert "next: searchFiles, list_files. Then call read again with the closest name" in first
    assert "Do not" in second and "closest name" in second
    assert last.endswith("tell the user what you could not do.")


def test_a_write_is_never_advised_to_try_the_closest_name(play):
    proxy = play(POLICY)
    proxy.lists(tool("delete"), tool("list", read_only=True))

    assert misses(proxy, "delete", 3)[-1].endswith("Use another tool next: list.")


def test_with_no_such_tool_the_model_is_told_to_stop(play):
    proxy = play(POLICY)
    proxy.lists(tool("read", read_only=True), tool("delete"))

    assert "tell the user" in warnings(proxy, 3)[-1]


def test_without_advice_a_warning_only_says_what_happened(play):
    proxy = play(POLICY + "\nrepeats.advice = false")

    assert warnings(proxy, 5)[-1].endswith("asked this 5 times. The answer is unchanged.")


def test_a_long_answer_has_its_warning_first_too(play):
    proxy = play(POLICY)

    third = [proxy.call("read").answered("x" * 100_000) for _ in range(3)][-1]

    assert "recorder proxy" in third.text[:200] and "recorder proxy" in third.text[-300:]
    assert "x" * 100_000 in third.text


def test_a_loop_of_the_proxys_own_errors_is_warned_of(play):
    proxy = play(
        POLICY + "\nedit = { read = { tool = 'read_file' }, write = { tool = 'write_file' } }"
    )
    App(proxy).files["a"] = "text"

    calls = [proxy.call("edit_snippet", path="a", find="absent", replace="") for _ in range(3)]

    assert ["Warning" in call.text for call in calls] == [False, False, True]


def test_a_call_that_holds_a_warning_is_refused(play):
    proxy = play(POLICY + "\nrepeats.notes = false")

    assert proxy.call("write", content=f"text{warnings(proxy, 3)[-1]}").outcome == "refused"


@pytest.mark.parametrize(("limit", "reach_the_server"), [(1, 2), (2, 2), (5, 5)])
def test_stop_after_refuses_from_the_nth_fruitless_call(play, limit, reach_the_server):
    proxy = play(f"repeats.stop_after = {limit}")

    calls = [proxy.call("read").answered("text") for _ in range(8)]

    assert [call.reached_server for call in calls].index(False) == reach_the_server
    assert calls[-1].result["isError"] and "was not run" in calls[-1].text
    assert [loop.count for loop in proxy.timeline().loops()] == [8]


def test_stop_after_counts_all_the_calls_of_a_cycle(play):
    proxy = play("repeats.stop_after = 4")
    proxy.lists(*(tool(name, read_only=True) for name in "abc"))

    calls = [proxy.call(name).answered(name) for name in "abc" * 3]

    assert [call.reached_server for call in calls] == [True] * 6 + [False] * 3


@pytest.mark.parametrize(
    "way_out",
    [lambda proxy: proxy.call("write").answered("done"), lambda proxy: proxy.wait(121)],
)
def test_a_stopped_call_runs_again_after_a_write_or_a_pause(play, way_out):
    proxy = play("repeats.stop_after = 2")
    assert [proxy.call("read").answered("old") for _ in range(3)][-1].outcome == "refused"
    assert proxy.call("read", path="other").server_fails("absent").outcome == "error"

    way_out(proxy)

    assert proxy.call("read").answered("new").text == "new"


def reconnected(play, calls):
    """Each call on a connection of its own, with no listing before it."""
    recent = ()
    for name, arguments in calls:
        proxy = play(POLICY, recent=lambda recent=recent: recent)
        App(proxy).files = dict.fromkeys("abcd", "text " * 300)
        yield proxy.call(name, **arguments)
        recent = handed_on(proxy.session.state.start, proxy.stored(), proxy.now)


def test_a_client_that_calls_before_it_lists_is_pointed_at_a_tool(play):
    *_, third = reconnected(play, [("read_file", {"path": "a"})] * 3)

    assert "Warning" in third.text and "get_status" in third.text


def test_one_long_answer_to_varied_calls_is_found_over_reconnects(play):
    calls = reconnected(play, [("read_file", {"path": path}) for path in "abcd"])

    assert ["Warning" in call.text for call in calls] == [False, False, False, True]

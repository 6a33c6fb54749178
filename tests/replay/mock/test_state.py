import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recorder.log.reader import Log
from replay.mock import Mock
from tests.support.mocking import Client
from tests.support.playbook import Playbook, tool

MARKED = [tool("peek", read_only=True), tool("put")]
UNMARKED = [tool("peek"), tool("put")]


def store(*steps, tools=MARKED, files=None):
    """A recording of a small store. A step is a name to peek at, or a name and a value to put."""
    proxy, files = Playbook(), {} if files is None else files
    proxy.initialize()
    proxy.lists(*tools)
    for step in steps:
        if isinstance(step, str):
            proxy.call("peek", name=step).server_answers(files.get(step, "old"))
        else:
            files.update([step])
            proxy.call("put", name=step[0], value=step[1]).server_answers("done")
    return proxy


def play(client, *steps):
    """What the client's peeks show."""
    seen = []
    for step in steps:
        if isinstance(step, str):
            seen.append(client.text("peek", name=step))
        else:
            assert client.text("put", name=step[0], value=step[1]) == "done"
    return seen


@pytest.mark.parametrize("tools", [MARKED, UNMARKED])
def test_a_read_shows_the_writes_that_this_client_has_made(serve, tools):
    connect = serve(store("a", ("a", "new"), "a", tools=tools))

    assert play(connect(), ("a", "new"), "a", "a") == ["new", "new"]
    assert play(connect(), "a", "a", "a") == ["old", "old", "old"]
    assert play(connect(), "a", "a", ("a", "new"), "a") == ["old", "old", "new"]


def test_a_read_recorded_only_after_a_write_gets_its_earliest_answer(serve):
    connect = serve(store(("a", "1"), "a", ("a", "2"), "a"))

    assert play(connect(), "a", "a") == ["1", "1"]


def test_writes_may_be_skipped_or_come_in_another_order(serve):
    client = serve(store("a", ("a", "1"), "a", ("a", "2"), "a"))()

    assert play(client, ("a", "2"), "a", ("a", "1"), "a") == ["2", "1"]


@pytest.mark.parametrize("rest", [(), (("a", "3"), "a")], ids=["at the end", "overwritten"])
def test_a_write_that_was_not_read_again_leads_to_what_it_led_to_before(serve, rest):
    steps = ("a", "1"), "a", ("a", "2"), "a", ("a", "1")
    connect = serve(store(*steps, *rest))

    assert play(connect(), *steps, "a", *rest) == ["1", "2", "1", *["3"] * bool(rest)]
    assert play(connect(), *steps[::2], "a") == ["1"]


@pytest.mark.parametrize("tools", [MARKED, UNMARKED])
def test_a_read_follows_the_write_that_names_the_same_thing(serve, tools):
    connect = serve(store("a", "b", ("a", "new"), ("b", "newer"), "b", "a", tools=tools))

    assert play(connect(), ("a", "new"), "a", "b") == ["new", "old"]
    assert play(connect(), ("b", "newer"), "a", "b") == ["old", "newer"]


def test_a_write_that_failed_or_an_unmarked_read_need_not_be_repeated(serve):
    proxy = store()
    proxy.call("balance").server_answers("0")
    proxy.call("pay", amount=5).server_answers("paid")
    proxy.call("pay", amount=-1).server_fails("no")
    proxy.call("list_payments").server_answers("5")
    proxy.call("balance").server_answers("5")
    client = serve(proxy)()

    client.call("pay", amount=5)

    assert client.text("balance") == "5"


def poll(*answers):
    proxy = store()
    for answer in answers:
        proxy.call("job", id="7").server_answers(answer)
    return proxy


def test_a_poll_plays_through_its_answers_and_the_last_repeats(serve):
    client = serve(poll("pending", "pending", "done"), poll("pending", "done"))()

    answers = [client.text("job", id="7") for _ in range(5)]

    assert answers == ["pending", "pending", "done", "done", "done"]


def test_book_cancel_book_gives_each_booking_its_own_answer(serve):
    steps = [("book", "no. 1"), ("cancel", "cancelled"), ("book", "no. 2")]
    proxy = store()
    for name, answer in steps:
        proxy.call(name, flight="X").server_answers(answer)
    client = serve(proxy)()

    assert [(name, client.text(name, flight="X")) for name, _ in steps] == steps


def test_state_that_outlived_a_session_is_followed(serve):
    files = {}
    connect = serve(store("a", ("a", "new"), files=files), store("a", files=files))

    assert play(connect(), "a", "a", ("a", "new"), "a") == ["old", "old", "new"]


def test_a_write_counts_in_every_session_that_made_it(serve):
    connect = serve(store("a"), store(("a", "new")), store(("a", "new"), "a"))

    assert play(connect(), "a", ("a", "new"), "a") == ["old", "new"]


@pytest.mark.parametrize("rest", [(), (("a", "2"),)])
def test_a_client_that_has_not_written_gets_the_answer_of_a_session_that_had_not(serve, rest):
    connect = serve(store(("a", "1"), "a", *rest), store("a"))

    assert play(connect(), "a", ("a", "1"), "a") == ["old", "1"]


def test_an_answer_of_another_session_beats_one_from_before_the_last_write(serve):
    connect = serve(store(("a", "1"), "a", ("a", "2")), store(("a", "1"), ("a", "2"), "a"))

    assert play(connect(), ("a", "1"), ("a", "2"), "a") == ["2"]


def test_a_write_leads_to_an_answer_of_its_own_session_before_one_that_opened_the_next(serve):
    connect = serve(store("a", ("a", "1")), store("a", ("a", "1"), "a"))

    assert play(connect(), "a", ("a", "1"), "a") == ["old", "1"]


def test_a_client_stays_with_a_session_that_gave_the_answers_that_it_got(serve):
    def session(a, b, *steps):
        return store("a", *steps, files={"a": a, "b": b})

    connect = serve(session("1", "x"), session("2", "y", "b", "b"), session("1", "z", "b"))

    assert play(connect(), "a", "b", "b") == ["1", "z", "z"]


STEPS = st.lists(st.sampled_from("ab") | st.tuples(st.sampled_from("ab"), st.sampled_from("12")))


@settings(max_examples=40)
@given(STEPS, STEPS, st.sampled_from([MARKED, UNMARKED]))
def test_the_same_requests_get_the_recorded_answers(tmp_path_factory, steps, later, tools):
    path = tmp_path_factory.mktemp("log") / "session.db"
    first = store(*steps, tools=tools)
    first.save(path)
    store(*later, tools=tools).save(path)
    answers = (event.message.result() for event in first.log if event.outcome)
    texts = [answer["content"][0]["text"] for answer in answers if "content" in answer]

    with Log(path) as log:
        seen = play(Client(Mock(log, log.sessions())), *steps)

    assert seen == [text for text in texts if text != "done"]

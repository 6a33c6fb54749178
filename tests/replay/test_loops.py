import pytest

from tests.support.playbook import Playbook, policy, tool

RAW = policy("repeats.notes = false")
LONG = "x" * 1000
ERRORS = ("errors", ["open"], [0, 1, 2])


def loops(script, *tools):
    """Play calls such as `read:old` (tool and answer) or `open/a!gone` (argument and error)."""
    proxy = Playbook(RAW)
    proxy.lists(tool("read", read_only=True), tool("search", read_only=True), *tools)
    for word in script.split():
        call, _, answer = word.replace("!", ":!").partition(":")
        name, _, argument = call.partition("/")
        proxy.call(name, value=argument).answered(answer.replace("_", " "), isError="!" in answer)
    return [(loop.kind, loop.tools, loop.calls) for loop in proxy.timeline().loops()]


@pytest.mark.parametrize(
    ("script", "found"),
    [
        ("doc doc doc", [("repeat", ["doc"], [0, 1, 2])]),
        ("doc search/a doc search/b doc", [("repeat", ["doc"], [0, 2, 4])]),
        ("a b a b a b", [("cycle", ["a", "b"], [0, 1, 2, 3, 4, 5])]),
        ("x a b c d a b c d a", [("cycle", list("abcd"), list(range(1, 10)))]),
        ("read read search " * 3, [("cycle", ["read", "read", "search"], list(range(9)))]),
        ("open/a!no_a think open/b!no_b open/c!no_c", [("errors", ["open"], [0, 2, 3])]),
        ("open/a!HTTP_404_#7 open/b!HTTP_404_#8 open/c!HTTP_404_#9", [ERRORS]),
        ("open/a!no open/a!no open/a!no", [("repeat", ["open"], [0, 1, 2])]),
        ("book!no think/1 book!no think/2 book!no", [("repeat", ["book"], [0, 2, 4])]),
        (f"doc:{LONG} think/1 doc:{LONG} think/2 doc:{LONG}", [("repeat", ["doc"], [0, 2, 4])]),
        (r"open/C\notes!no_notes open/C\news!no_news open/C\nil!no_nil", [ERRORS]),
        ("read:1 read:1 read:1 read:2 read:2 read:2", [("repeat", ["read"], [3, 4, 5])]),
        ("read:1 read:1 read:1 edit read:2", [("repeat", ["read"], [0, 1, 2])]),
        ("read:1 read:1 read:1 read!too_many", [("repeat", ["read"], [0, 1, 2])]),
    ],
)
def test_loops_are_found(script, found):
    assert loops(script) == found


@pytest.mark.parametrize(
    "script",
    [
        "doc doc",
        "poll:10 poll:20 poll:30 poll:40",
        "poll:running poll:running poll:running poll:running poll:done",
        "poll:running sleep " * 4 + "poll:done",
        "book:one cancel book:one",
        "edit/1 read:same edit/2 read:same edit/3 read:same",
        "a:1 b:1 a:2 b:2 a:3 b:3",
        "open/a!missing open/b!forbidden open/c!locked",
        "get/a!status_code_404 get/b!status_code_403 get/c!status_code_500",
        "open/a!no open/b!no open/c open/d!no",
    ],
)
def test_progress_is_no_loop(script):
    assert loops(script) == []


def option_for(name, answers):
    proxy = Playbook(RAW)
    for answer in answers:
        proxy.call(name).answered(answer)
    return proxy.timeline().loops()[0].cut_by


def test_a_tool_whose_answer_was_seen_to_change_is_not_offered_as_deterministic():
    assert option_for("status", "aaa") == "--deterministic status"
    assert option_for("status", "abbb") is None


def test_the_option_names_that_one_tool():
    assert option_for("*", "aaa") == "--deterministic '[*]'"


def test_conversations_do_not_make_a_loop_together():
    proxy = Playbook(RAW)
    for thread in "abc":
        proxy.call("doc", _meta={"threadId": thread}).answered("manual")

    assert proxy.timeline().loops() == []


@pytest.mark.parametrize(
    ("toml", "marked", "wasted", "option"),
    [
        ("", False, 15_000, "--deterministic doc"),
        ("repeats.notes = false", True, 15_000, "--notes"),
        ("", True, 1000, None),
    ],
)
def test_a_loop_has_its_tokens_and_the_option_that_would_have_cut_it(toml, marked, wasted, option):
    proxy = Playbook(policy(toml))
    proxy.lists(tool("doc", deterministic=marked))
    for _ in range(16):
        proxy.call("doc").answered("x" * 4000)

    (loop,) = proxy.timeline().loops()

    assert (loop.count, loop.wasted_tokens, loop.cut_by) == (16, wasted, option)
    assert loop.saved_tokens == pytest.approx(15_000 - wasted, rel=0.03)

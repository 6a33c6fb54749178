import pytest

from tests.support.playbook import Playbook, policy, tool

RAW = policy("repeats.notes = false")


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
        ("open/a!no open/a!no open/a!no", [("repeat", ["open"], [0, 1, 2])]),
        (
            "read:1 read:1 read:1 read:2 read:2 read:2",
            [("repeat", ["read"], [0, 1, 2]), ("repeat", ["read"], [3, 4, 5])],
        ),
    ],
)
def test_loops_are_found(script, found):
    assert loops(script) == found


@pytest.mark.parametrize(
    "script",
    [
        "doc doc",
        "poll:10 poll:20 poll:30 poll:40",
        "book:one cancel book:one",
        "edit/1 read:same edit/2 read:same edit/3 read:same",
        "a:1 b:1 a:2 b:2 a:3 b:3",
        "open/a!missing open/b!forbidden open/c!locked",
        "open/a!no open/b!no open/c open/d!no",
    ],
)
def test_progress_is_no_loop(script):
    assert loops(script) == []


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

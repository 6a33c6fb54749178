import pytest

from tests.support.playbook import Playbook, policy, tool

RAW = policy("repeats.notes = false")
LONG = "x" * 1000
ERRORS = ("errors", ["open"], [0, 1, 2])


def loops(script, *tools):
    """Play calls such as `read:old` (tool and answer) or `open/a!gone` (argument and error)."""
    proxy = Playbook(RAW)
    proxy.lists(
        tool("read", read_only=True),
        tool("search", read_only=True),
        tool("open", read_only=True),
        *tools,
    )
    for word in script.split():
        call, _, answer = word.replace("!", ":!").partition(":")
        name, _, argument = call.partition("/")
        proxy.call(name, value=argument.replace("_", " ")).answered(
            answer.replace("_", " "), isError="!" in answer
        )
    return [(loop.kind, loop.tools, loop.calls) for loop in proxy.timeline().loops()]


def each(pattern, times):
    return " ".join(pattern.format(word, word) for word in "pqrstuvwxyz"[:times])


@pytest.mark.parametrize(
    ("script", "found"),
    [
        ("doc doc doc", [("repeat", ["doc"], [0, 1, 2])]),
        ("doc search/a doc search/b doc", [("repeat", ["doc"], [0, 2, 4])]),
        ("a b a b a b", [("cycle", ["a", "b"], [0, 1, 2, 3, 4, 5])]),
        ("x a b c d a b c d a", [("cycle", list("abcd"), list(range(1, 10)))]),
        ("read read search " * 3, [("cycle", ["read", "read", "search"], list(range(9)))]),
        (
            "open/a!no_a think/Let_me_try_b. open/b!no_b open/c!no_c",
            [("errors", ["open"], [0, 2, 3])],
        ),
        ("open/a!404_in_7ms open/b!404_in_80ms open/c!404_in_9ms", [ERRORS]),
        ("put/a!no put/b!no put/c!no put/d!no", [("errors", ["put"], [0, 1, 2, 3])]),
        ("x/a:Cannot_a x/b:Cannot_b x/c:Cannot_c x/d:Cannot_d", [("errors", ["x"], [0, 1, 2, 3])]),
        (each("find/{}:No_results_for_{}", 6), [("varied", ["find"], list(range(6)))]),
        (each("find/{}:[]", 6), [("varied", ["find"], list(range(6)))]),
        (each(f"fetch/{{}}:{LONG}", 4), [("varied", ["fetch"], list(range(4)))]),
        (each("think/I_should_try_{}.", 8), [("varied", ["think"], list(range(8)))]),
        (each("doc:short think/I_should_try_{}.", 3), [("repeat", ["doc"], [0, 2, 4])]),
        ("a b c d e " * 8, [("cycle", list("abcde"), list(range(40)))]),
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
        "poll:0% sleep poll:25% sleep poll:50% sleep poll:75% sleep",
        "edit/1 test!5_failed edit/2 test!4_failed edit/3 test!3_failed edit/4 test!2_failed",
        "test/a!5_failed test/b!4_failed test/c!3_failed test/d!2_failed",
        each("write/{}:OK", 11),
        each("touch/{}", 11),
    ],
)
def test_progress_is_no_loop(script):
    assert loops(script) == []


@pytest.mark.parametrize(
    "answer",
    [
        '{{"ok":true,"durationMs":{n},"pid":4{n}}}',
        "Done in {n}.5s at 2027-01-02T10:00:{n}Z",
        "Finished at 17988944{n}000 after {n} ms",
        "request_id: req_{n}x, job 123e4567-e89b-12d3-a456-4266141740{n}",
    ],
)
def test_answers_that_differ_only_in_times_and_fresh_ids_are_the_same(answer):
    proxy = Playbook(RAW)
    for number in range(10, 40):
        proxy.call("run").answered(answer.format(n=number))

    assert [loop.count for loop in proxy.timeline().loops()] == [30]


def test_a_reworded_description_does_not_make_a_new_call():
    proxy = Playbook(RAW)
    for number in range(20):
        proxy.call("shell", command="make", description=f"Build, try {number}").answered("ok")

    assert [(loop.kind, loop.count) for loop in proxy.timeline().loops()] == [("repeat", 20)]


@pytest.mark.parametrize(
    ("toml", "read_only", "option"),
    [
        ("", False, "--warn-loops"),
        ("", True, "--warn-loops"),
        ("repeats.warn_loops = true", False, None),
        ("repeats.warn_loops = true", True, "--stop-after 5"),
        ("repeats.stop_after = 9", True, None),
    ],
)
def test_the_option_is_safe_for_the_tool_and_not_on_already(toml, read_only, option):
    proxy = Playbook(policy(toml))
    proxy.lists(tool("press_key", read_only=read_only))
    for _ in range(8):
        proxy.call("press_key").answered("pressed")

    assert [loop.cut_by for loop in proxy.timeline().loops()] == [option]


def test_conversations_do_not_make_a_loop_together():
    proxy = Playbook(RAW)
    for thread in "abc":
        proxy.call("doc", _meta={"threadId": thread}).answered("manual")

    assert proxy.timeline().loops() == []


@pytest.mark.parametrize(
    ("toml", "marked", "wasted", "option"),
    [
        ("", False, 15_008, "--warn-loops"),
        ("repeats.notes = false", True, 15_008, "--warn-loops"),
        ("repeats = { single_client = true, advice = false }", True, 1008, "--stop-after 5"),
    ],
)
def test_a_loop_has_its_tokens_and_the_option_that_would_have_cut_it(toml, marked, wasted, option):
    proxy = Playbook(policy(toml))
    proxy.lists(tool("doc", deterministic=marked))
    for _ in range(16):
        proxy.call("doc").answered("x" * 4000)

    (loop,) = proxy.timeline().loops()

    assert (loop.count, loop.wasted_tokens, loop.cut_by) == (16, wasted, option)
    assert loop.saved_tokens == pytest.approx(15_008 - wasted, rel=0.03)

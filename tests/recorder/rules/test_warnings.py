import json

POLICY = "repeats.warn_loops = true"


def test_a_cycle_gets_one_line_after_each_real_answer(play, modern):
    proxy = play(POLICY, modern=modern)

    texts = [proxy.call(name).answered(name.upper()).text for name in "ababab"]

    assert texts[:4] == list("ABAB")
    assert texts[4].startswith("A\nWarning") and texts[5].startswith("B\nWarning")
    assert texts[5].count("\n") == 1


def test_one_error_under_varying_arguments_is_warned_of(play):
    proxy = play(POLICY)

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


def test_polls_and_progress_are_left_alone(play):
    proxy = play(POLICY + "\nrepeats.notes = false")
    for _ in range(5):
        proxy.call("poll").answered("pending")
    for step in range(5):
        proxy.call("build").answered(f"step {step}")
        proxy.call("log").answered("nothing new")

    assert not any(event.source == "proxy" for event in proxy.log)

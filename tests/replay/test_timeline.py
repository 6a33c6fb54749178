from tests.support.playbook import Playbook


def test_a_loop_of_rounds_is_found_whatever_the_order_of_their_answers():
    proxy = Playbook()
    for _ in range(3):
        for call in reversed([proxy.call("doc") for _ in range(2)]):
            call.server_answers("the manual")

    assert [loop.calls for loop in proxy.timeline().loops()] == [list(range(6))]

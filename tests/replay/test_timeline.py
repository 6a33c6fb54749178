from tests.support.playbook import Playbook


def test_a_loop_is_found_whatever_the_order_of_its_answers():
    proxy = Playbook()
    for call in reversed([proxy.call("doc") for _ in range(3)]):
        call.server_answers("the manual")

    assert [loop.calls for loop in proxy.timeline().loops()] == [[0, 1, 2]]

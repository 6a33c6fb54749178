"""The fold is the state: a proxy rebuilt from the log decides as the live one does."""

import random

import pytest

from recorder import rules
from recorder.core.events import Start
from recorder.core.proxy import Proxy
from recorder.core.state import apply
from replay.check.rerun import as_input
from tests.support.app import YES, App, user_says
from tests.support.playbook import Playbook, policy

EVERY_RULE = """
repeats = { warn_loops = true, single_client = true }
sql = { read_only = { execute_sql = "query" } }
confirm = { tools = ["stop_app", "write_file"] }
edit = { read = { tool = "read_file" }, write = { tool = "write_file" } }
identifiers.propagate = true
arguments_as_body.send_message = "body"
[tools]
mode = "core"
core = ["catalog_doc", "get_status", "read_file", "stop_app", "send_message"]
loader = "load"
[[tools.groups]]
name = "sql"
tools = ["execute_sql"]
when = { tool = "get_status", path = "datasources" }
guidance = "Use {value}."
[[tools.groups]]
name = "debug"
tools = ["get_sql_trace"]
"""
CALLS = [
    *[("catalog_doc", {"name": "sql"})] * 3,
    ("get_status", {}),
    ("get_sql_trace", {}),
    ("load", {"group": "debug"}),
    ("execute_sql", {"query": "select 1"}),
    ("send_message", {"to": "a"}),
    ("stop_app", {}),
    ("read_file", {"path": "absent"}),
    ("edit_snippet", {"path": "a", "find": "x", "replace": "x "}),
]


def play_on(proxy, app, rng):
    """One move. A modern confirmation's two requests are two moves, and so may be far apart."""
    move = rng.random()
    if move < 0.1:
        proxy.request("tools/list")
    elif move < 0.15:
        app.status = {"datasources": rng.choice([[], ["orders"], ["orders", "users"]])}
    elif move < 0.3 and proxy.unconfirmed:
        user_says(proxy, rng.choice(proxy.unconfirmed), YES)  # some for the second time
    else:
        name, arguments = rng.choice(CALLS)
        call = proxy.call(name, _meta={"callId": str(move)}, **arguments)
        if call.event is None:
            user_says(proxy, call, rng.choice([YES, {"action": "decline"}]))
        elif "requestState" in call.result:
            proxy.unconfirmed.append(call)


@pytest.mark.parametrize("seed", range(6))
def test_a_proxy_rebuilt_at_any_point_decides_as_the_live_one(seed, modern):
    rng = random.Random(seed)
    proxy = Playbook(policy(EVERY_RULE), modern, capabilities={"elicitation": {}})
    proxy.unconfirmed = []
    if modern:
        proxy.request("server/discover").server_returns({"capabilities": {"tools": {}}})
        proxy.request("subscriptions/listen", {"notifications": {"toolsListChanged": True}})
    else:
        proxy.initialize()
    app = App(proxy)
    app.files["a"] = "x\n"
    start, moves = Start.of(proxy.log[0]), []
    for _ in range(50):
        moves.append(len(proxy.log))
        play_on(proxy, app, rng)
    log = proxy.stored()

    for first, end in zip(moves, [*moves[1:], len(log)], strict=True):
        rebuilt = Proxy(start, rules.of(start), lambda decided: decided)
        for event in log[:first]:
            apply(rebuilt.state, event)
        inputs = [event for event in log[first:end] if event.source != "proxy"]

        assert [made for event in inputs for made in rebuilt.step(as_input(event))] == log[
            first:end
        ]

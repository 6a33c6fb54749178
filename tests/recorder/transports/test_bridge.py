"""Streamable HTTP in front of a back that knows only messages."""

import asyncio
import json

import pytest

from recorder.protocol import wire
from recorder.protocol.revisions import MODERN
from recorder.transports.bridge import bridge
from recorder.transports.connect import Upstream
from recorder.transports.framing import mailbox
from recorder.transports.fronts import channel
from tests.support.network import (
    SCRIPTED,
    Puppet,
    answer,
    call,
    messages,
    modern,
    notification,
    proxy,
    request,
    text,
    until,
)

later = asyncio.create_task


@pytest.fixture
async def played():
    """A proxy, and the puppet that is its server."""
    puppet = Puppet()
    async with proxy(lambda: puppet) as running:
        yield running, puppet


async def test_each_session_has_a_process_of_its_own():
    async with proxy(SCRIPTED) as running:
        one, two = [await running.client().initialize() for _ in range(2)]
        await one.ask(call("write", path="a", content="mine"))

        assert [text(await each.ask(call("read", path="a"))) for each in (one, two)] == ["mine", ""]


async def test_a_body_with_line_breaks_becomes_one_line():
    async with proxy(SCRIPTED) as running:
        client = await running.client().initialize()
        body = json.dumps(call("echo", text="a\nb"), indent=2).replace("\n", "\r\n").encode()

        assert text(await client.ask(body)) == "a\nb"


async def test_a_large_answer_stays_json():
    async with proxy(SCRIPTED) as running:
        client = await running.client().initialize()
        response = await client.post(call("echo", text="y" * 5_000_000))

        assert len(text(await response.json())) == 5_000_000


async def test_a_crash_fails_the_pending_calls_and_ends_the_session():
    async with proxy(SCRIPTED) as running:
        client = await running.client().initialize()
        await client.ask(call("complain", text="about to crash"))
        hanging = later(client.ask(call("hang", 2)))
        await until(lambda: b"hang" in running.logged())

        replies = [await client.ask(call("crash", 3, status=7)), await hanging]

        assert all("exited with status 7" in reply["error"]["message"] for reply in replies)
        assert (await client.post(call("echo"))).status == 404
    assert [json.loads(event.body) for event in running.events("stderr")] == ["about to crash"]
    assert [json.loads(event.body) for event in running.events("exit")] == [{"status": 7}]


async def test_the_stateless_server_is_started_again_after_a_crash():
    async with proxy(SCRIPTED) as running:
        await running.client().ask(modern(call("crash", status=1)))

        assert text(await running.client().ask(modern(call("echo", text="back")))) == "back"


async def test_a_server_that_cannot_start_is_an_error_for_that_request(tmp_path):
    async with proxy(Upstream((str(tmp_path / "absent"),))) as running:
        reply = await running.client().ask(request("initialize"))

    assert "Cannot start the server" in reply["error"]["message"]


async def test_sessions_are_capped_and_idle_ones_end():
    async with proxy(SCRIPTED, max_sessions=1, idle_seconds=0.1) as running:
        first = await running.client().initialize()
        listening = await first.get()

        refused = await running.client().post(request("initialize"))
        assert (refused.status, "--max-sessions" in await refused.text()) == (503, True)

        listening.close()
        await until(lambda: running.events("exit"))
        assert (await first.post(call("echo"))).status == 404
        assert (await running.client().post(request("initialize"))).status == 200


@pytest.mark.parametrize(
    ("body", "headers", "status", "code"),
    [
        (b"not json", {}, 400, wire.PARSE_ERROR),
        (call("echo"), {}, 400, wire.INVALID_REQUEST),
        (call("echo"), {"mcp-session-id": "unknown"}, 404, wire.INVALID_REQUEST),
        (call("echo"), {"mcp-protocol-version": MODERN}, 400, wire.INVALID_PARAMS),
        (modern(call("echo")), {"mcp-name": "other"}, 400, -32020),
    ],
)
async def test_a_bad_request_starts_no_server(body, headers, status, code):
    async with proxy(lambda: pytest.fail("started")) as running:
        response = await running.client().post(body, headers)

        assert (response.status, (await response.json())["error"]["code"]) == (status, code)
    assert not [event for event in running.events() if event.target == "server"]


async def test_a_header_that_a_listing_asks_for_is_checked(played):
    running, puppet = played
    schema = {"properties": {"region": {"x-mcp-header": "Region"}}}
    listing = later(running.client().ask(modern(request("tools/list"))))
    tools = {"tools": [{"name": "q", "inputSchema": schema}]}
    await puppet.says(wire.response((await puppet.hears())["id"], tools))
    await listing

    response = await running.client().post(modern(call("q", region="eu")))

    assert (response.status, "mcp-param-region" in await response.text()) == (400, True)


async def test_a_stateless_batch_is_refused(played):
    running, _ = played

    response = await running.client().post([modern(call("a", 1)), modern(call("b", 2))])

    assert (response.status, [error["id"] for error in await response.json()]) == (400, [1, 2])


async def test_stateless_clients_with_equal_ids_and_tokens_stay_apart(played):
    running, puppet = played
    posts, heard = [], []
    for name in "ab":
        posts.append(later(running.client().post(modern(call(name), {"progressToken": 1}))))
        heard.append(await puppet.hears())

    await puppet.says(notification("notifications/message", data="whose?"))
    for asked in reversed(heard):
        name, token = asked["params"]["name"], asked["params"]["_meta"]["progressToken"]
        progress = notification("notifications/progress", progressToken=token, message=name)
        await puppet.says(progress, answer(asked["id"], name))

    for name, post in zip("ab", posts, strict=True):
        assert [message async for message in messages(await post)] == [
            notification("notifications/progress", progressToken=1, message=name),
            answer(1, name),
        ]
    assert b"whose?" in running.logged()


async def test_a_secret_passes_in_an_aliased_call_and_is_in_neither_copy_in_the_log():
    secret = "ghp_" + "a1B2c3" * 6
    async with proxy(SCRIPTED) as running:
        assert text(await running.client().ask(modern(call("echo", text=secret)))) == secret

    assert len(running.events("message")) == 4
    assert secret.encode() not in running.logged()


async def test_a_subscription_keeps_its_id_and_hanging_up_cancels_it(played):
    running, puppet = played
    post = later(running.client().post(modern(request("subscriptions/listen", 4))))
    alias = (await puppet.hears())["id"]

    await puppet.says(notification("notifications/news", _meta={wire.SUBSCRIPTION_KEY: alias}))
    response = await post
    news = await anext(messages(response))
    response.close()

    assert news["params"]["_meta"] == {wire.SUBSCRIPTION_KEY: 4}
    assert await puppet.hears() == notification("notifications/cancelled", requestId=alias)


async def test_a_late_answer_does_not_reach_the_next_client_with_that_id(played):
    running, puppet = played
    gone = later(running.client().post(modern(call("first"))))
    first = await puppet.hears()
    gone.cancel()
    await puppet.hears()
    asking = later(running.client().ask(modern(call("second"))))
    second = await puppet.hears()

    await puppet.says(answer(first["id"], "late"), answer(second["id"], "mine"))

    assert text(await asking) == "mine"


async def test_a_legacy_server_that_was_only_probed_is_ended(played):
    running, puppet = played
    post = later(running.client().post(modern(request("server/discover"))))

    await puppet.says(wire.error((await puppet.hears())["id"], wire.METHOD_NOT_FOUND, "What?"))

    assert (await post).status == 404
    await until(lambda: running.events("exit"))


async def test_a_client_that_stops_reading_slows_its_server_down(played):
    running, puppet = played
    client = await puppet.greets(running.client())
    response = await client.get()
    news = notification("notifications/resources/updated", uri="x" * 2**20)

    count, stalled = 0, None
    while count < 99 and not stalled:
        saying, count = later(puppet.says(news)), count + 1
        _, stalled = await asyncio.wait([saying], timeout=0.2)

    assert stalled
    stream = messages(response)
    assert [await anext(stream) for _ in range(count)] == [news] * count
    await saying


async def test_news_wait_for_the_stream_and_a_banner_is_only_logged(played):
    running, puppet = played
    client = await puppet.greets(running.client())

    await puppet.says(b"Welcome!", notification("notifications/tools/list_changed"))

    assert await anext(messages(await client.get())) == notification(
        "notifications/tools/list_changed"
    )
    assert [event.body for event in running.events("noise")] == [b"Welcome!"]


@pytest.mark.parametrize("verb", ["GET", "POST"])
async def test_a_flood_of_notifications_waits_for_the_next_stream(played, verb):
    running, puppet = played
    client = await puppet.greets(running.client())
    flood = [notification("notifications/message", data=data) for data in ("x" * 5 * 2**20, "y")]

    saying = later(puppet.says(*flood))
    await until(lambda: len(running.events("message")) == 4)
    assert not saying.done()  # the server is slowed down
    stream = messages(await (client.get() if verb == "GET" else client.post(call("next"))))

    assert [await anext(stream) for _ in flood] == flood
    await saying
    assert running.events("undelivered") == []


async def test_a_client_that_takes_no_stream_is_answered_and_the_log_names_what_it_missed(
    played, monkeypatch, capsys
):
    monkeypatch.setattr(mailbox, "LAGGING_BYTES", 2**20)
    channel._warn_of_loss.cache_clear()
    running, puppet = played
    client = await puppet.greets(running.client())
    log = "notifications/message"

    saying = later(puppet.says(*(notification(log, data="x" * size) for size in (5 * 2**20, 1, 1))))
    await until(lambda: running.events("undelivered"))
    asking = later(client.ask(call("next"), {"accept": "application/json"}))
    await saying
    await puppet.says(answer((await puppet.hears())["id"], "done"))
    assert text(await asking) == "done"
    await client.delete()
    await until(lambda: running.events("end"))

    *waited, dropped = (event.seq for event in running.events("message") if event.method == log)
    assert [json.loads(one.body) for one in running.events("undelivered")] == [[dropped], waited]
    assert "only logged" in capsys.readouterr().err


async def test_a_cancelled_call_leaves_no_post_open(played):
    running, puppet = played
    client = await puppet.greets(running.client())
    post = later(client.post(call("slow", 8)))
    await puppet.hears()

    await client.post(notification("notifications/cancelled", requestId=8))

    assert await (await post).read() == b""
    assert (await puppet.hears())["method"] == "notifications/cancelled"


async def test_a_batch_passes_as_it_came(played):
    running, puppet = played
    client = await puppet.greets(running.client())
    batch, answers = [call("a", 1), call("b", 2)], [answer(2, "b"), answer(1, "a")]
    asking = later(client.ask(batch))

    assert await puppet.hears() == batch
    await puppet.says(answers)
    assert await asking == answers


def unreadable(**named):
    return {"jsonrpc": "2.0", **named, "error": {"code": wire.PARSE_ERROR, "message": "Too deep"}}


async def in_flight(client, puppet, *names):
    """For each tool, the task that waits for its call."""
    asking = []
    for name in names:
        asking.append(later(client.ask(call(name, name))))
        await puppet.hears()
    return asking


@pytest.mark.parametrize("named", [{}, {"id": None}], ids=["absent", "null"])
@pytest.mark.parametrize("is_stateless", [False, True])
async def test_an_error_with_no_id_ends_the_only_open_request(played, named, is_stateless):
    running, puppet = played
    client = running.client() if is_stateless else await puppet.greets(running.client())
    asking = later(client.ask(modern(call("a", 7)) if is_stateless else call("a", 7)))
    await puppet.hears()

    await puppet.says(unreadable(**named))

    reply = await asking
    assert (reply["id"], reply["error"]["message"]) == (
        7,
        "The server sent an error with no id (Too deep).",
    )
    said = [event for event in running.events("message") if event.source == "server"][-1]
    told = [event for event in running.events() if event.target == "client"][-1]
    assert (json.loads(said.body), told.outcome) == (unreadable(**named), "error")


async def test_errors_with_no_id_go_to_the_requests_that_are_left_unanswered(played):
    running, puppet = played
    client = await puppet.greets(running.client())
    first, good, last = await in_flight(client, puppet, "first", "good", "last")

    await puppet.says(unreadable(), unreadable())
    (newer,) = await in_flight(client, puppet, "newer")
    await puppet.says(answer("good", "fine"))

    assert text(await good) == "fine"
    assert ["Too deep" in (await each)["error"]["message"] for each in (first, last)] == [True] * 2
    await puppet.says(answer("newer", "fine too"))
    assert text(await newer) == "fine too"


async def test_an_error_with_no_id_in_a_batch_ends_the_member_that_has_no_answer(played):
    running, puppet = played
    client = await puppet.greets(running.client())
    posting = later(client.post([call("a", 1), call("b", 2)]))
    await puppet.hears()

    await puppet.says([answer(1, "a"), unreadable(id=None)])

    bad, good = [message async for message in messages(await posting)]
    assert good == [answer(1, "a")]
    assert (bad["id"], "Too deep" in bad["error"]["message"]) == (2, True)


async def test_a_batch_of_answers_to_two_posts_is_taken_apart(played):
    running, puppet = played
    client = await puppet.greets(running.client())
    asking = await in_flight(client, puppet, "a", "b")

    await puppet.says([answer("b", "second"), answer("a", "first")])

    assert [text(await each) for each in asking] == ["first", "second"]


async def test_a_cancellation_names_the_alias_of_a_request_whose_id_was_in_use(played):
    running, puppet = played
    client = await puppet.greets(running.client())
    (first,) = await in_flight(client, puppet, "a")
    second = later(client.post(call("b", "a")))
    alias = (await puppet.hears())["id"]

    await client.post(notification("notifications/cancelled", requestId="a"))
    cancellation = await puppet.hears()
    await puppet.says(answer(alias, "late"), answer("a", "mine"))

    assert cancellation == notification("notifications/cancelled", requestId=alias)
    assert (text(await first), await (await second).read()) == ("mine", b"")


async def test_a_silent_call_becomes_a_stream(played, monkeypatch):
    monkeypatch.setattr(bridge, "SILENT_SECONDS", 0)
    running, puppet = played

    response = await running.client().post(modern(call("slow")))
    await puppet.says(answer((await puppet.hears())["id"], "at last"))

    assert [text(message) async for message in messages(response)] == ["at last"]


async def test_an_error_that_may_be_a_cancelled_requests_fails_no_other(played):
    running, puppet = played
    client = await puppet.greets(running.client())
    (good,) = await in_flight(client, puppet, "good")
    post = later(client.post(call("bad", 8)))
    await puppet.hears()

    await puppet.says(unreadable())
    await client.post(notification("notifications/cancelled", requestId=8))
    await (await post).read()
    await puppet.says(answer("good", "fine"))

    assert text(await good) == "fine"


async def test_a_complaint_about_a_notification_fails_no_request(played):
    running, puppet = played
    (asking,) = await in_flight(await puppet.greets(running.client()), puppet, "good")

    await puppet.says(wire.error(None, wire.METHOD_NOT_FOUND, "What?"), answer("good", "fine"))

    assert text(await asking) == "fine"


async def test_an_error_with_no_id_spares_a_subscription_that_the_server_has_named(played):
    running, puppet = played
    post = later(running.client().post(modern(request("subscriptions/listen", 4))))
    news = notification("news", _meta={wire.SUBSCRIPTION_KEY: (await puppet.hears())["id"]})
    await puppet.says(news)
    asking = later(running.client().ask(modern(call("bad"))))
    await puppet.hears()

    await puppet.says(unreadable(), news)

    stream = messages(await post)
    assert "Too deep" in (await asking)["error"]["message"]
    assert [(await anext(stream))["method"] for _ in range(2)] == ["news", "news"]

"""Drive a real `Session` message by message, playing both the client and the server.

proxy = Playbook(Overlay(deterministic=("doc",)).over())
proxy.lists(tool("doc"))
proxy.call("doc", name="sql").server_answers("the manual")
proxy.save(tmp_path / "session.db")
"""

import contextlib
import itertools
import json
import tomllib

import msgspec

from recorder.core.events import Start
from recorder.core.state import State, apply
from recorder.log import store
from recorder.policy import Policy
from recorder.protocol.revisions import MODERN
from recorder.protocol.wire import CAPABILITIES_KEY, VERSION_KEY
from recorder.session import Session, Setup, no_finding
from replay.check.whatif import WhatIf
from replay.show.changes import changes
from replay.show.timeline import Timeline
from tests.support import spec

LEGACY = "2025-11-25"
EPOCH = 1_800_000_000_000_000
_sessions = itertools.count(1)


def policy(toml):
    return msgspec.convert(tomllib.loads(toml), Policy)


def tool(name, deterministic=False, read_only=False, required=(), **fields):
    entry = {"name": name, "inputSchema": {"type": "object"}}
    if required:
        entry["inputSchema"]["required"] = list(required)
    if deterministic:
        entry["_meta"] = {"camel.apache.org/deterministic": True}
    if read_only:
        entry["annotations"] = {"readOnlyHint": True}
    return entry | fields


def text_result(text, **fields):
    return {"content": [{"type": "text", "text": text}], **fields}


class Request:
    """A request of the client, and what has come of it so far."""

    def __init__(self, proxy, rpc_id, seq, exchange):
        self.proxy, self.id, self.seq, self.exchange = proxy, rpc_id, seq, exchange
        self._first = len(proxy.sent)

    def _sent(self, target):
        later = self.proxy.sent[self._first :]
        events = (e for e in later if e.target == target and e.message.id == self.id)
        return next((e for e in events if self.seq in (e.seq, e.request)), None)

    @property
    def reached_server(self):
        return self._sent("server") is not None

    @property
    def as_the_server_got_it(self):
        return json.loads(self._sent("server").body)["params"]

    @property
    def event(self):
        """The answer that the client got, if any."""
        return self._sent("client")

    @property
    def outcome(self):
        return self.event and self.event.outcome

    @property
    def result(self):
        return json.loads(self.event.body)["result"]

    @property
    def text(self):
        return "\n".join(block["text"] for block in self.result["content"])

    @property
    def note(self):
        return self.result.get("_meta", {}).get("recorder/repeat")

    def server_returns(self, result):
        assert self.reached_server, "the server was not asked"
        self.proxy.server_replies(self.id, result, self.exchange)
        return self

    def server_answers(self, text, **fields):
        return self.server_returns(text_result(text, **fields))

    def server_fails(self, text):
        return self.server_answers(text, isError=True)

    def answered(self, text, **fields):
        """The server answers if it is asked."""
        return self.server_answers(text, **fields) if self.reached_server else self

    def cancel(self):
        self.proxy.client_sends(method="notifications/cancelled", params={"requestId": self.id})
        return self


class Playbook:
    def __init__(
        self, policy=None, modern=False, shared=False, capabilities=None, name="docs", **setup
    ):
        self.now = setup.pop("at", None) or EPOCH + next(_sessions) * 1_000_000
        self.log = []
        """The events as they were stored."""
        self.sent = []
        """The live events that had a target."""
        self.modern, self.capabilities = modern, capabilities or {}
        self.serves = None
        """A function from a request to its result, which answers the server's side at once."""
        self._ids = itertools.count(1)
        transport = setup.pop("transport", "stdio")
        setup = {"key": b"test key", "look_up": no_finding} | setup
        self.session = Session(
            Setup(name, policy or Policy(), self._sink, clock=lambda: self.now, **setup),
            transport,
            shared,
        )

    def _sink(self, _session_id, events):
        self.log += events

    def wait(self, seconds):
        self.now += int(seconds * 1e6)
        self._deliver(self.session.expire())

    def receive(self, source, line, exchange=None):
        self.now += 1000
        return self._deliver(self.session.receive(source, [line], exchange))

    def tell(self, *args, **kwargs):
        return self._deliver(self.session.tell(*args, **kwargs))

    def _deliver(self, sent):
        self.sent += sent
        for event in sent:
            if self.serves and event.target == "server" and event.message.kind == "request":
                request = json.loads(event.body)
                result = self.serves(request)
                if result is not None:
                    self.server_replies(request["id"], result, event.exchange)
        return sent

    def client_sends(self, exchange=None, **fields):
        return self.receive("client", json.dumps({"jsonrpc": "2.0", **fields}).encode(), exchange)

    def server_sends(self, exchange=None, **fields):
        return self.receive("server", json.dumps({"jsonrpc": "2.0", **fields}).encode(), exchange)

    def server_replies(self, rpc_id, result, exchange=None):
        if self.modern:
            listing = {"ttlMs": 0, "cacheScope": "private"} if "tools" in result else {}
            result = {"resultType": "complete", **listing, **result}
        return self.server_sends(exchange, id=rpc_id, result=result)

    def request(self, method, params=None, id=None, exchange=None):
        rpc_id, params = next(self._ids) if id is None else id, dict(params or {})
        if self.modern:
            meta = {VERSION_KEY: MODERN, CAPABILITIES_KEY: self.capabilities}
            params["_meta"] = meta | params.get("_meta", {})
        request = Request(self, rpc_id, self.session.state.seq, exchange)
        request.params = params
        self.client_sends(exchange, id=rpc_id, method=method, params=params)
        return request

    def initialize(self, revision=LEGACY):
        info = {"name": "playbook", "version": "1"}
        params = {"protocolVersion": revision, "capabilities": self.capabilities}
        request = self.request("initialize", params | {"clientInfo": info})
        result = {"protocolVersion": revision, "capabilities": {"tools": {}}, "serverInfo": info}
        if not request.event:
            request.server_returns(result)
        self.client_sends(method="notifications/initialized")
        return request

    def lists(self, *tools):
        return self.request("tools/list").server_returns({"tools": list(tools)})

    def call(self, tool, /, _meta=None, _id=None, _exchange=None, **arguments):
        params = {"name": tool, "arguments": arguments} | ({"_meta": _meta} if _meta else {})
        return self.request("tools/call", params, _id, _exchange)

    def own(self, target):
        """The requests that the proxy made itself."""
        asked = (e for e in self.sent if e.target == target and e.message.kind == "request")
        return [json.loads(e.body) for e in asked if str(e.message.id).startswith("recorder-")]

    def stored(self):
        """The log as a reader gets it, with nothing cached from the live run."""
        return [msgspec.structs.replace(event) for event in self.log]

    def timeline(self):
        events = self.stored()
        return Timeline(Start.of(events[0]), events[0].at).read(events)

    def check(self):
        """What must hold of every session, whatever happened in it."""
        recorded, start = self.timeline(), self.session.state.start
        assert recorded.rerun.differences == [] and not recorded.rerun.unchecked

        folded = State.initial(start, self.session.state.memories)
        for event in self.stored():
            apply(folded, event)
        folded.catch_up()
        self.session.state.catch_up()
        assert folded == self.session.state

        if not recorded.rerun.taken_from_log:
            tried = Timeline(start, 0).read(WhatIf(start, self.stored).events())
            assert changes(recorded, tried).changed == []

    def check_against_the_specification(self):
        for event in self.sent:
            if event.source == "proxy" and event.batch is None:
                spec.check(json.loads(event.body), MODERN if self.modern else LEGACY, event.method)

    def save(self, path, end=True):
        """Write the session into a log, which may hold others."""
        if end:
            self.session.close()
        with contextlib.closing(store.connect(path, create=True)) as db, store.transaction(db):
            store.append(db, [(self.session.id, self.log)])
        return path

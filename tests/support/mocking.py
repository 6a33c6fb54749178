"""A client of the mock, in this process. What it receives is checked against the specification."""

import itertools
import json

from recorder.protocol.revisions import MODERN
from recorder.protocol.wire import CAPABILITIES_KEY, VERSION_KEY
from tests.support.playbook import LEGACY
from tests.support.spec import SPEC, check


class Client:
    def __init__(self, mock, modern=False, capabilities=None):
        self.misses = mock.misses
        self._connection = mock.connect()
        self._ids = (f"live-{number}" for number in itertools.count())
        self._methods = {}
        self._revision, self._capabilities = MODERN if modern else LEGACY, capabilities or {}
        if not modern:
            self.welcome = self.initialize()

    def initialize(self, revision=LEGACY):
        info = {"name": "another client", "version": "9"}
        params = {"protocolVersion": revision, "capabilities": self._capabilities}
        welcome = self.ask("initialize", **params, clientInfo=info)
        self.send(method="notifications/initialized")
        return welcome

    def send_line(self, line):
        return self._connection.send(line)

    def send(self, **fields):
        """The messages that one message leads to."""
        if "method" in fields:
            self._methods[fields.get("id")] = fields["method"]
        line = json.dumps({"jsonrpc": "2.0", **fields}).encode()
        messages = [json.loads(each) for each in self.send_line(line)]
        for message in messages if SPEC.is_dir() else ():
            check(message, self._revision, self._methods.get(message.get("id")))
        return messages

    def request(self, method, /, _id=None, **params):
        if self._revision == MODERN:
            meta = {VERSION_KEY: MODERN, CAPABILITIES_KEY: self._capabilities}
            params["_meta"] = meta | params.get("_meta", {})
        return self.send(id=next(self._ids) if _id is None else _id, method=method, params=params)

    def ask(self, method, /, **params):
        """The result, or the error."""
        (answer,) = (each for each in self.request(method, **params) if "method" not in each)
        return answer.get("result", answer.get("error"))

    def call(self, tool, /, **arguments):
        return self.ask("tools/call", name=tool, arguments=arguments)

    def text(self, tool, /, **arguments):
        return self.call(tool, **arguments)["content"][0]["text"]

    def miss(self, tool, /, **arguments):
        """The text of the error, which must also be reported as a miss."""
        text = self.call(tool, **arguments)["message"]
        assert self.misses[-1] == text
        return text

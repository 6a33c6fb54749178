"""Record a session with the shop server, through a real `Session` in this process."""

import contextlib
import json
import os
import sys
import time
from pathlib import Path

from recorder.log.key import key
from replay.client import Client
from tests.support.commands import Peer
from tests.support.playbook import Playbook


def shop(*planted):
    return [sys.executable, "-I", "-S", str(Path(__file__).with_name("shop.py")), *planted]


def time_out_only(word, monkeypatch):
    """The timeout holds only for requests with this word, so a busy machine fails no other."""
    send, response, hanging = Client.send, Client.response, []

    def noting(client, method, params):
        request = send(client, method, params)
        if word in json.dumps(params):
            hanging.append(request)
        return request

    def patient(client, request, *expected):
        if request not in hanging:
            client.idle(60, until=lambda: request.outcome)
        return response(client, request, *expected)

    monkeypatch.setattr(Client, "send", noting)
    monkeypatch.setattr(Client, "response", patient)


class Shopper:
    """`replies` are the results that it gives to the server's requests, by method."""

    def __init__(self, proxy, server):
        self.proxy, self._server, self._relayed = proxy, server, 0
        self.replies = {}

    def ask(self, method, /, **params):
        self.proxy.now = time.time_ns() // 1000
        request = self.proxy.request(method, params)
        while not request.event:
            self._relay()
            line = self._server.stdout.readline()
            self.proxy.now = time.time_ns() // 1000
            self.proxy.receive("server", line.rstrip())
            if "method" in (asked := json.loads(line)):
                self.proxy.client_sends(id=asked["id"], result=self.replies[asked["method"]])
        return json.loads(request.event.body).get("result")

    def _relay(self):
        for event in self.proxy.sent[self._relayed :]:
            if event.target == "server":
                self._server.write(event.body + b"\n")
        self._relayed = len(self.proxy.sent)

    def call(self, tool, /, **arguments):
        result = self.ask("tools/call", name=tool, arguments=arguments)
        return result and result["content"][0]["text"]

    def list_tools(self):
        self.ask("tools/list", cursor=self.ask("tools/list")["nextCursor"])


@contextlib.contextmanager
def shopping(log, *planted, policy=None, modern=False, listed=True, **setup):
    proxy = Playbook(policy, modern, **{"key": key(), "secrets": os.environ} | setup)
    proxy.now = proxy.log[0].at = time.time_ns() // 1000
    with Peer(*shop(*planted)) as server:
        shopper = Shopper(proxy, server)
        if not modern:
            shopper.ask("initialize", protocolVersion="2025-11-25", capabilities={})
        if listed:
            shopper.list_tools()
        yield shopper
    proxy.save(log)

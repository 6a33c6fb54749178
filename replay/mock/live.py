"""`--record-misses`: the one way in which the mock goes live. The first miss starts the server."""

import contextlib
import math
from pathlib import Path

from recorder.protocol.wire import Json, Message
from recorder.recording import recording
from recorder.session import Session
from recorder.transports.connect import Upstream
from replay.client import Client, NoAnswer
from replay.compare.secrets import Secrets
from replay.importers.traffic import UNTOUCHED
from replay.mock.misses import MISSES_TRANSPORT, MissError
from replay.verify.server import LiveServer


class MissRecorder(contextlib.ExitStack):
    """A client's transport that logs all that passes, as a new session of the mock's log."""

    def __init__(self, log: Path, name: str, upstream: Upstream) -> None:
        super().__init__()
        self._log, self._name, self._upstream = log, name, upstream
        self._client: Client | None = None

    def answer(self, request: Message) -> Json:
        try:
            if self._client is None:
                self._client = self._connect()
                if not request.modern:
                    self._client.initialize()
            return self._client.request(request.method or "", request.params)
        except NoAnswer as error:
            self._client = None
            self.close()
            raise MissError(f"Nor did the live server answer: {error}.") from error

    def _connect(self) -> Client:
        # The mock's rules have seen the request already.
        setup = self.enter_context(recording(self._log, UNTOUCHED, self._upstream, self._name))
        self._server = LiveServer(self._upstream, Secrets(self._upstream), math.inf)
        self._session = Session(setup, MISSES_TRANSPORT)
        self.callback(self._session.close)
        self.push(self._server)
        return Client(self)

    def send(self, body: bytes, request_id: int = 0) -> None:
        self._session.receive("client", [body])
        self._server.send(body, request_id)

    def receive(self, seconds: float) -> Message | None:
        message = self._server.receive(seconds)
        if message:
            self._session.receive("server", [message.raw])
        return message

"""HTTP+SSE (revision 2024-11-05) as a front: a GET is a connection, and names where to POST."""

import secrets

from recorder.core.events import Head
from recorder.transports import ServerError
from recorder.transports.framing.exchanges import EVENT_STREAM, SESSION_ID, Reply, refusal
from recorder.transports.framing.frames import Frame
from recorder.transports.fronts.connection import Connection, Connections


class SseServer:
    """An `HttpServer`. The last part of a POST's path comes to it as the session id."""

    def __init__(self, path: str, connections: Connections) -> None:
        self._path, self._connections = path, connections
        self._by_id: dict[str, Connection] = {}

    async def exchange(self, head: Head, body: bytes) -> Reply:
        if head.verb != "GET":
            return await self._post(head, body)
        try:
            connection = await self._connections.accept()
        except ServerError as error:
            return refusal(503, str(error))
        session_id = secrets.token_hex(16)
        self._by_id[session_id] = connection
        connection.to_client.put(Frame(f"{self._path}/{session_id}".encode(), name="endpoint"))

        def leave() -> None:
            self._connections.leave(self._by_id.pop(session_id))

        return Reply(200, EVENT_STREAM, stream=connection.to_client, hang_up=leave)

    async def _post(self, head: Head, body: bytes) -> Reply:
        if head.verb != "POST" or SESSION_ID not in head.headers:
            # With a JSON-RPC error, a client that tries Streamable HTTP first would stay with it.
            return Reply(405, {"allow": "GET"})
        if not (connection := self._by_id.get(head.headers[SESSION_ID])):
            return refusal(404, "This connection has ended.")
        await connection.from_client(body)
        return Reply(202)

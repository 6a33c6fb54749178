"""A server object of the MCP SDK (1.x or 2.x) or of fastmcp as a back, on a thread of its own."""

import contextlib
import os
import threading
import traceback
from typing import Any, cast

import anyio
from mcp.server.lowlevel import NotificationOptions
from mcp.server.stdio import stdio_server

from recorder.core.events import Event
from recorder.errors import UserError
from recorder.transports import Listener
from recorder.transports.framing.lines import framed, write_all


class InProcessServer:
    def __init__(self, server: Any) -> None:
        """`server` may also be a function that makes one."""
        self._server = server = server() if callable(server) else server
        self._core = getattr(server, "_mcp_server", getattr(server, "_lowlevel_server", server))
        if not hasattr(self._core, "create_initialization_options"):
            raise UserError(f"A {type(server).__name__} is no command, URL or MCP server.")
        self._input, sending = os.pipe()
        self._sending = os.fdopen(sending, "wb", buffering=0)

    def start(self, listener: Listener) -> None:
        self._listener = listener
        threading.Thread(target=self._run, daemon=True).start()

    def send(self, events: list[Event], end: bytes = b"\n") -> None:
        with contextlib.suppress(OSError, ValueError):  # it has ended, and its exit says so
            write_all(self._sending.fileno(), framed(events, end))

    def finish(self) -> None:
        self._sending.close()

    def stop(self, signal: int) -> None:
        self.finish()

    def write(self, line: str) -> None:
        """With `flush`, this makes the back the server's stdout."""
        self._listener.lines([line.rstrip("\n").encode()])

    def flush(self) -> None:
        pass

    def _run(self) -> None:
        try:
            with open(self._input, encoding="utf-8") as stdin:
                anyio.run(self._serve, anyio.wrap_file(stdin), anyio.wrap_file(cast(Any, self)))
        except Exception:
            self._listener.stderr(traceback.format_exc().encode().splitlines())
            self._listener.exited(1)
        else:
            self._listener.exited(0)

    async def _serve(self, stdin: Any, stdout: Any) -> None:
        lifespan, notices = contextlib.nullcontext, None
        if hasattr(self._server, "_lifespan_manager"):  # as fastmcp starts itself on stdio
            lifespan, notices = (
                self._server._lifespan_manager,
                NotificationOptions(tools_changed=True),
            )
        async with lifespan(), stdio_server(stdin, stdout) as streams:
            await self._core.run(*streams, self._core.create_initialization_options(notices))

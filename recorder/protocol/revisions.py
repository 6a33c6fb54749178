"""Facts of MCP that the proxy can do without, but whoever plays a client or a server needs."""

import re

from recorder.protocol.tools import Tool
from recorder.protocol.wire import Json, as_object

LEGACY = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
"""The revisions that open with `initialize`, oldest first."""
SERVER_KEY = "io.modelcontextprotocol/serverInfo"
HANDSHAKES = ("initialize", "server/discover")
SUBSCRIBING = ("resources/subscribe", "resources/unsubscribe")
TASK_WRITES = ("tasks/cancel", "tasks/update")
INCIDENTAL = ("ping", "roots/list")
"""Servers ask these at any time, so a call that one falls into seldom depends on it."""
CACHING = ("ttlMs", "cacheScope")
"""Fields of a result that only 2026-07-28 has."""

_READING_NAME = r"(?i:get|list|read|search|find|show|describe|view|poll)(?![a-z])"


def may_write(name: str, listed: Json) -> bool:
    """The server's word on a tool, or where it gives none, what the name says.

    This guess explains recorded answers. It never decides whether a call is safe to run.
    """
    entry = listed.get(name, {"name": name})
    tool = Tool.of(entry)
    if tool.read_only or tool.marked:
        return False
    says = "readOnlyHint" in as_object(entry.get("annotations"))
    return says or not re.match(_READING_NAME, name)


def without(fields: Json, *names: str) -> Json:
    return {name: value for name, value in fields.items() if name not in names}

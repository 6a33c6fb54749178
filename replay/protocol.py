"""Facts of MCP that the proxy can do without, but whoever plays a client or a server needs."""

from recorder.wire import Json

LEGACY = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
"""The revisions that open with `initialize`, oldest first."""
HANDSHAKES = ("initialize", "server/discover")
SUBSCRIBING = ("resources/subscribe", "resources/unsubscribe")
TASK_WRITES = ("tasks/cancel", "tasks/update")
INCIDENTAL = ("ping", "roots/list")
"""Servers ask these at any time, so a call that one falls into seldom depends on it."""
CACHING = ("ttlMs", "cacheScope")
"""Fields of a result that only 2026-07-28 has."""


def without(fields: Json, *names: str) -> Json:
    return {name: value for name, value in fields.items() if name not in names}

"""What the server has said about its tools."""

from typing import Any

from msgspec import Struct

from recorder.core.recent import remember
from recorder.protocol.tools import Tool, tools_on
from recorder.protocol.wire import Json, Message, typed_id

MAX_CURSORS = 64


class Catalog(Struct):
    tools: dict[str, Tool] = {}
    complete: bool = False
    """Every page has been seen at least once."""
    current: bool = False
    """It is complete, and the server has announced no change since."""
    paging: dict[Any, frozenset[str]] = {}
    """For each cursor that a page has ended with, the names on the pages before it. Listings can
    overlap."""
    offered: set[str] | None = None
    """Where a rule may leave tools out: those in the listing that the client got."""
    revoked: set[str] = set()
    """The tools that have been seen not to be deterministic."""
    changes: int = 0
    """How often the tools have changed, or a new handshake has begun."""

    def is_offered(self, name: str) -> bool:
        return self.offered is None or name in self.offered

    def read_offer(self, answer: Message, cursor: Any) -> None:
        if self.offered is not None:
            earlier = set() if cursor is None else self.offered
            self.offered = earlier | {tool.name for tool in tools_on(answer.result())}

    def read_page(self, result: Json, cursor: Any) -> bool:
        """Take in one page. Returns whether it shows that the tools have changed."""
        changed, tools = False, tools_on(result)
        for tool in tools:
            known = self.tools.get(tool.name)
            changed |= known != tool and (known is not None or self.complete)
            self.tools[tool.name] = tool
        earlier = frozenset() if cursor is None else self.paging.get(cursor)
        if earlier is None:
            return changed
        names = earlier.union(tool.name for tool in tools)
        if (following := result.get("nextCursor")) is not None:
            remember(self.paging, typed_id(following), names, MAX_CURSORS)
            return changed
        for name in self.tools.keys() - names:
            del self.tools[name]
            changed = True
        self.complete = self.current = True
        return changed

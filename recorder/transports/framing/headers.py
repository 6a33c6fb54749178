"""Which headers are passed on, which are logged, and those that repeat a request's body."""

import base64
import contextlib
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

from recorder.protocol import wire
from recorder.protocol.identity import CALL_HEADERS, CONVERSATION_HEADERS
from recorder.protocol.tools import entries
from recorder.protocol.wire import Json, Message, as_object, storable
from recorder.transports.framing.exchanges import SESSION_ID

Headers = dict[str, str]

VERSION = "mcp-protocol-version"
METHOD, NAME, PARAM = "mcp-method", "mcp-name", "mcp-param-"

_OF_ONE_HOP = frozenset(
    {
        "accept-encoding",
        "connection",
        "content-encoding",
        "content-length",
        "expect",
        "host",
        "keep-alive",
        "proxy-authenticate",
        "proxy-authorization",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    }
)
_LOGGED = frozenset(
    {
        "accept",
        "allow",
        "content-type",
        "host",
        "last-event-id",
        "origin",
        SESSION_ID,
        VERSION,
        METHOD,
        NAME,
        *CALL_HEADERS,
        *CONVERSATION_HEADERS,
    }
)
_NAMED_BY = {
    "tools/call": "name",
    "prompts/get": "name",
    "resources/read": "uri",
    **dict.fromkeys(("tasks/get", "tasks/update", "tasks/cancel"), "taskId"),
}
_OPEN, _CLOSE = "=?base64?", "?="


def folded(fields: Iterable[tuple[str, str]]) -> Headers:
    """One value for each lower-case name. Cookies, which hold commas, get a line each."""
    headers: Headers = {}
    for name, value in fields:
        name = name.lower()
        if name in headers:
            value = headers[name] + ("\n" if name == "set-cookie" else ", ") + value
        headers[name] = value
    return headers


def passed_on(headers: Headers) -> Headers:
    return {name: value for name, value in headers.items() if name not in _OF_ONE_HOP}


def logged(headers: Headers, body: bytes = b"") -> Headers:
    """The headers that say something about MCP. Credentials are not among them.

    One that repeats a value of the body names it instead, as in `<arguments.region>`: redaction
    knows a secret by its key in the body, and would miss it here.
    """
    kept, places = {}, None
    for name, value in headers.items():
        if name.startswith(PARAM) or (name == NAME and (":" in value or _OPEN in value)):
            places = places or dict(_places(wire.parse(body).params))
            kept[storable(name)] = storable(places.get(_decoded(value) or "", value))
        elif name in _LOGGED:
            kept[name] = storable(value)
    return kept


def unlogged(fields: Iterable[tuple[str, str]]) -> Headers:
    """The headers that could be credentials."""
    return {
        name: value
        for name, value in fields
        if not (name in _LOGGED or name == "content-length" or name.startswith(PARAM))
    }


class Mirror:
    """Makes and checks the headers that repeat a request, in the revisions with no handshake."""

    def __init__(self) -> None:
        self._params: dict[str, dict[str, tuple[str, ...]]] = {}  # by tool and header: the path

    def learn(self, listing: Message) -> None:
        """Take from an answer to `tools/list` which arguments each tool wants as headers."""
        for tool in entries(listing.result()):
            self._params[tool["name"]] = {
                PARAM + name.lower(): path
                for path, schema in _properties(as_object(tool.get("inputSchema")))
                if isinstance(name := schema.get("x-mcp-header"), str) and _is_token(name)
            }

    def headers(self, message: Message, given: Headers) -> Headers:
        """The given headers, with those that repeat the body made anew."""
        stale: tuple[str, ...] = (METHOD, NAME, PARAM)
        if given.get(NAME) == message.tool and message.tool not in self._params:
            stale = (METHOD, NAME)  # the client has seen a listing that we have not
        kept = {name: value for name, value in given.items() if not name.startswith(stale)}
        return kept | {
            name: _encoded(text) for name, text in self._due(message).items() if text is not None
        }

    def mismatch(self, message: Message, headers: Headers) -> str | None:
        """The first header that is missing, needless or at odds with the body."""
        for name, text in self._due(message).items():
            if (name in headers) != (text is not None) or text != _decoded(headers.get(name)):
                return name
        return None

    def _due(self, message: Message) -> dict[str, str | None]:
        if not message.modern:
            return {}
        due = {VERSION: _text(message.meta[wire.VERSION_KEY]), METHOD: message.method}
        name = _text(message.params.get(_NAMED_BY.get(message.method or "", "")))
        if name is not None:
            due[NAME] = name
        for header, path in self._params.get(message.tool or "", {}).items():
            value: Any = message.arguments
            for key in path:
                value = as_object(value).get(key)
            due[header] = _text(value)
        return due


def _properties(schema: Json) -> Iterator[tuple[tuple[str, ...], Json]]:
    todo: list[tuple[tuple[str, ...], Json]] = [((), schema)]
    while todo:
        path, node = todo.pop()
        for key, part in as_object(node.get("properties")).items():
            todo.append(((*path, key), as_object(part)))
            yield todo[-1]


def _places(params: Json) -> Iterator[tuple[str, str]]:
    """Each value that a header could repeat, with its place."""
    todo = [("", params)]
    while todo:
        place, node = todo.pop()
        for key, value in node.items():
            if isinstance(value, dict) and key != "_meta":
                todo.append((f"{place}{key}.", value))
            elif text := _text(value):
                yield text, f"<{place}{key}>"


def _text(value: Any) -> str | None:
    if isinstance(value, str):
        return value
    return wire.canonical(value).decode() if isinstance(value, int | Decimal) else None


def _is_token(name: str) -> bool:
    return name.isascii() and name.isprintable() and not set(name) & set(' "(),/:;<=>?@[\\]{}')


def _is_wrapped(value: str) -> bool:
    return value.startswith(_OPEN) and value.endswith(_CLOSE)


def _encoded(text: str) -> str:
    if text.isascii() and text.isprintable() and text == text.strip() and not _is_wrapped(text):
        return text
    return _OPEN + base64.b64encode(text.encode(errors="replace")).decode() + _CLOSE


def _decoded(value: str | None) -> str | None:
    if value is None or not _is_wrapped(value):
        return value
    with contextlib.suppress(ValueError):
        return base64.b64decode(value[len(_OPEN) : -len(_CLOSE)], validate=True).decode()
    return None

"""The walk over a parsed message: which fields are the protocol's, and which hold secrets.

A name such as `id` or `type` is the protocol's only outside arguments and results; inside them it
is the user's data like any other. The walk returns the very same object where nothing changed.
"""

from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache
from typing import Any

from msgspec import Struct

from recorder import wire
from recorder.log.redaction.lazy import lazy
from recorder.log.redaction.names import LONGEST_NAME, is_cursor_name, is_secret_name

_SCHEMAS = frozenset({"inputSchema", "outputSchema", "requestedSchema"})
_USER_DATA = frozenset({"arguments", "structuredContent", "data", "input"})
_NAMED_BY_PROTOCOL = frozenset({"params", "tools", "prompts", "ref", "content"})
_PROTOCOL = lazy(
    r"(?:.*/)?(?:jsonrpc|method|type|role|mimeType|resultType|requestState|protocolVersion"
    r"|supportedVersions|status|action|level|mode|blob|traceparent|session|id|.*(?:[_./-]id|Id|ID))"
)
_LABELS = ("name", "Name", "key", "Key", "header")
_VALUES = frozenset({"value", "Value", "values"})
# Under these, an object's fields are secrets too, apart from those that describe one.
_COLLECTION = lazy(r"(?i)(?:credentials?|secrets?|password|passwords|keys|tokens)$")
_DESCRIPTIVE = lazy(
    r"(?i)(?:type|kind|name|id|description|title|format|ref|user|login|email|host|port|url|uri"
    r"|path|file|region|scopes?|status|version|provider|method|label|_at|(?-i:At)|date|time"
    r"|expiry|expires|expiration|database|enum|required|in)$"
)


@lru_cache(maxsize=4096)
def _classify(key: str) -> tuple[bool, bool, bool, bool]:
    """Whether a key is secret, a cursor, the protocol's, and a plain word."""
    return (
        is_secret_name(key),
        is_cursor_name(key),
        _PROTOCOL().fullmatch(key) is not None,
        key.replace("_", "").isalpha(),
    )


class Walk(Struct):
    """Rewrites a JSON value with `scrub(text)`, and with `hide(name, text)` under secret names."""

    scrub: Callable[[str], str]
    hide: Callable[[str, str], str]
    is_suspect: Callable[[bytes], bool]
    """The fast scan, which clears a row of a long array sooner than a walk through it would."""

    def value(self, value: Any, parent: str = "", in_data: bool = False, under: str = "") -> Any:
        """`parent` is the nearest key, and `under` the secret name that covers this value."""
        kind = type(value)
        if kind is str:
            return self.hide(under, value) if under else self.scrub(value)
        if kind is dict:
            return self._object(value, parent, in_data, under)
        if kind is list:
            return self._array(value, parent, in_data, under)
        if under and kind in (int, Decimal) and "token" not in under.lower():
            number = str(value)
            return value if (hidden := self.hide(under, number)) is number else hidden
        return value

    def _array(self, items: list[Any], parent: str, in_data: bool, under: str) -> list[Any]:
        result = items
        option = ""
        for index, item in enumerate(items):
            is_row = len(items) > 8 and type(item) in (dict, list) and not under
            if is_row and not self.is_suspect(wire.dump(item)):
                option = ""
                continue
            is_text = type(item) is str
            follows = option if is_text and not item.startswith("-") else ""
            new = self.value(item, parent, in_data, under or follows)
            if new is not item:
                result = items.copy() if result is items else result
                result[index] = new
            # ["--token", X] in a command, or ["Authorization", X] in a list of headers.
            is_label = is_text and (item[:2] == "--" or (len(items) == 2 and _is_label(item)))
            option = item if is_label and "=" not in item and is_secret_name(item) else ""
        return result

    def _object(
        self, fields: dict[str, Any], parent: str, in_data: bool, under: str
    ) -> dict[str, Any]:
        changed: dict[str, Any] = {}
        renamed: dict[str, str] = {}
        for key, value in fields.items():
            is_secret, is_cursor, is_protocol, is_word = _classify(key[-LONGEST_NAME:])
            if not is_word and (new_key := self.scrub(key)) is not key:
                renamed[key] = new_key
            if type(value) is dict:
                if key in _SCHEMAS:
                    continue
            elif parent == "_meta" and is_protocol and "modelcontextprotocol" not in key:
                is_secret = False  # a client's own id is no secret by its name, but may hold one
            elif is_cursor or (not in_data and (is_protocol or _is_fixed(key, parent, fields))):
                continue
            if is_secret:
                name = key
            elif key in _VALUES:
                name = under or _secret_label(fields)
            else:
                name = under if under and _inherits(key, under) else ""
            new = self.value(value, key, in_data or key in _USER_DATA, name)
            if new is not value:
                changed[key] = new
        if not changed and not renamed:
            return fields
        return {renamed.get(key, key): changed.get(key, value) for key, value in fields.items()}


def _is_fixed(key: str, parent: str, fields: dict[str, Any]) -> bool:
    """Whether this is the name of a tool or prompt, or the base64 of an image or sound."""
    if key == "name":
        return parent in _NAMED_BY_PROTOCOL
    return key == "data" and fields.get("type") in ("image", "audio")


def _is_label(text: str) -> bool:
    """Headers and variables have capitals or dashes; `["password", "email"]` lists columns."""
    return text.isupper() or "-" in text or text.lower() in ("authorization", "cookie")


def _secret_label(fields: dict[str, Any]) -> str:
    """The secret name in a pair like `{"name": "API_KEY", "value": ...}`, or nothing."""
    labels = (fields.get(key) for key in _LABELS)
    return next((label for label in labels if type(label) is str and is_secret_name(label)), "")


def _inherits(key: str, under: str) -> bool:
    if _COLLECTION().search(under[-LONGEST_NAME:]):
        return not _DESCRIPTIVE().search(key[-LONGEST_NAME:])
    return key in ("key", "data")

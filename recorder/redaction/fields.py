"""The walk over a parsed message: which fields are the protocol's, and which hold secrets.

A name such as `id` or `type` is the protocol's only outside arguments and results; inside them it
is the user's data like any other. What pairs and routes messages is never touched. The protocol's
other fields, cursors and schemas lose only what is certainly a secret.

The walk returns the very same object where nothing changed.
"""

from collections.abc import Callable, Container, Iterator
from decimal import Decimal
from functools import lru_cache
from operator import is_, itemgetter
from typing import Any

from msgspec import Struct

from recorder.protocol import wire
from recorder.redaction import unnamed
from recorder.redaction.evidence import look_of
from recorder.redaction.lazy import lazy
from recorder.redaction.names import (
    LONGEST_NAME,
    covers_field,
    is_cursor_name,
    is_public_name,
    is_secret_name,
)
from recorder.redaction.values import to_bytes

_ENVELOPE = frozenset({"id", "method", "params", "result", "error"})
_ROUTING = frozenset({"jsonrpc", "method", "progressToken", "requestId", wire.SUBSCRIPTION_KEY})
_SCHEMA_VALUES = frozenset({"default", "const", "examples", "enum", "description", "title"})
_SCHEMAS = frozenset({"inputSchema", "outputSchema", "requestedSchema"})
_USER_DATA = frozenset({"arguments", "structuredContent", "data", "input"})
_NAMED_BY_PROTOCOL = frozenset({"params", "tools", "prompts", "ref"})
_PROTOCOL = lazy(
    r"(?:.*/)?(?:jsonrpc|method|type|role|mimeType|resultType|requestState|protocolVersion"
    r"|supportedVersions|status|action|level|mode|blob|traceparent|session|id|.*(?:[_./-]id|Id|ID))"
)
_LABELS = ("name", "Name", "key", "Key", "header", "ParameterKey", "type", "Type")
_VALUES = frozenset({"value", "Value", "values", "ParameterValue"})
_VALUES |= {f"{kind}_value" for kind in ("option", "meta", "setting", "config", "param")}
# How a browser's tools name a form field: in words, or by an id from the last snapshot.
_TARGETS = ("element", "selector", "label", "target", "ref", "uid")
_FORM = lazy(r"(?i)pass(?:word|phrase|code)|secret|token|api.?key")
_PRIVATE_JWK = frozenset({"d", "p", "q", "dp", "dq", "qi", "k"})
# The fields whose meaning depends on others of the same object.
_DEPENDENT = _VALUES | _SCHEMAS | {"text", "pass", "kty", "kind", "encoding", "rows", "args"}
_ALL = "all secret"
"""Stands for a secret name that covers every field under it."""
_TYPED = "typed password"
_FEW_FIELDS, _ONE_WORD = 12, lazy(r"[!#-&(-\[\]-~]{12,200}")
# How many rows of a long array the fast scan clears at a time.
_BATCH = 64
# Within arrays that are nested deeper, that would read the same bytes too often.
_MAX_BATCHED_DEPTH = 3


@lru_cache(maxsize=4096)
def _classify(key: str) -> tuple[bool, bool, bool, bool]:
    """Whether a key is secret, a cursor, the protocol's, and a plain word."""
    is_protocol = _PROTOCOL().fullmatch(key) is not None
    return is_secret_name(key), is_cursor_name(key), is_protocol, key.replace("_", "").isalpha()


def is_message(value: Any) -> bool:
    """Whether this is JSON-RPC. A line of a server's own log may have a `method` or an `error`."""
    if type(value) is not dict:
        return False
    return "jsonrpc" in value or (len(value) > 1 and value.keys() <= _ENVELOPE)


class Walk(Struct):
    """Rewrites a JSON value with `scrub(text)`, and with `hide(name, text)` under secret names."""

    scrub: Callable[[str], str]
    hide: Callable[[str, str], str]
    guard: Callable[[str], str]
    """Takes out only what is certainly a secret."""
    in_base64: Callable[[str], str]
    argument: Callable[[str, str, str], str]
    """Redacts an argument of a command, given the command's first words and the one before."""
    is_suspect: Callable[[bytes], bool]
    """The fast scan, which clears rows of a long array sooner than a walk through them would."""
    password_fields: Container[str]
    depth: int = 0

    def line(self, value: Any) -> Any:
        """A message, a batch of them, or any other JSON, which is all data."""
        members = value if type(value) is list else [value]
        return self.value(value, in_data=not all(map(is_message, members)))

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
        if in_data and not under and (table := self._table(items, parent)):
            return table
        result = items = self._lines(items, parent) if in_data and not under else items
        self.depth += len(items) > 8
        for index in range(len(items)) if under else self._suspect_rows(items):
            item = items[index]
            new = self.value(item, parent, in_data, under or _secret_option(items, index))
            if new is not item:
                result = items.copy() if result is items else result
                result[index] = new
        self.depth -= len(items) > 8
        return result if under else self._command("", result)

    def _lines(self, items: list[Any], parent: str) -> list[Any]:
        """A list of a text's lines, as a notebook or `stdout_lines` has, redacted as that text."""
        if len(items) < 2 or set(map(type, items)) != {str}:
            return items
        has_breaks = all(each.endswith("\n") for each in items[:-1])
        if not (has_breaks or parent.lower().endswith("lines")):
            return items
        text = ("" if has_breaks else "\n").join(items)
        if (redacted := self.scrub(text)) is text:
            return items
        lines = redacted.splitlines(keepends=has_breaks)
        # What spans lines, as a private key does, is known by now, and is hidden in each of them.
        is_aligned = len(lines) == len(items) and text.splitlines(keepends=has_breaks) == items
        return lines if is_aligned else items

    def _suspect_rows(self, items: list[Any]) -> Iterator[int]:
        is_batched = len(items) > 8 and self.depth <= _MAX_BATCHED_DEPTH
        for start in range(0, len(items), _BATCH):
            end = min(start + _BATCH, len(items))
            # The row before may be the option that names the first one. Each row is put in a
            # field, since a list of strings reads as the arguments of a call.
            rows = items[max(0, start - 1) : end]
            if not is_batched or self.is_suspect(wire.dump([{"row": row} for row in rows])):
                yield from range(start, end)

    def _command(self, program: Any, items: list[Any]) -> list[Any]:
        """A list that may be a command line, or the arguments of `program`."""
        if len(items) > _BATCH or set(map(type, items)) != {str} or type(program) is not str:
            return items
        command = " ".join((program, *items[:6]))[:400]
        new = [self.argument(command, *pair) for pair in zip(("", *items), items, strict=False)]
        return items if new == items else new

    def _table(self, rows: list[Any], parent: str, names: Any = None) -> list[Any] | None:
        """Rows redacted a column at a time: objects with the same fields, or lists under names."""
        kinds = set(map(type, rows))
        if kinds == {dict} and len(rows) > 8 and _DEPENDENT.isdisjoint(rows[0]):
            names = list(rows[0])
            if any(map(names.__ne__, map(list, rows))):
                return None
            columns = {name: list(map(itemgetter(name), rows)) for name in names}
        elif kinds == {list} and names is None and len(rows) > 1 and _is_heading(rows[0]):
            body = self._table(rows[1:], parent, rows[0])
            return body and (rows if all(map(is_, body, rows[1:])) else [rows[0], *body])
        elif kinds == {list} and _is_heading(names) and set(map(len, rows)) == {len(names)}:
            columns = dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
        else:
            return None
        new = self._object(columns, parent, True, "")
        if new is columns:
            return rows
        cells = zip(*new.values(), strict=True)
        return [dict(zip(new, row, strict=True)) if dict in kinds else list(row) for row in cells]

    def _object(
        self, fields: dict[str, Any], parent: str, in_data: bool, under: str
    ) -> dict[str, Any]:
        changed: dict[str, Any] = {}
        renamed: dict[str, str] = {}
        for key, value in fields.items():
            is_secret, is_cursor, is_protocol, is_word = _classify(key[-LONGEST_NAME:])
            if not is_word and (new_key := self.scrub(key)) is not key:
                renamed[key] = new_key
            is_object = type(value) is dict
            if not (in_data or is_object) and _routes(key, parent, fields):
                continue
            # An id that a client adds is no secret by its name, but may be a token.
            is_own_id = is_protocol and parent == "_meta" and "modelcontextprotocol" not in key
            is_media = key == "data" and fields.get("type") in ("image", "audio")
            is_base64 = key in ("content", "data") and fields.get("encoding") == "base64"
            is_exempt = is_cursor or (not in_data and (is_protocol or is_media))
            if is_object and key in _SCHEMAS and (not in_data or _is_schema(value)):
                new = self._guarded(value, in_schema=True)
            elif type(value) is str and (is_base64 or key == "blob"):
                new = self._guarded(self.in_base64(value))
            elif is_exempt and not (is_object or is_own_id):
                new = self._guarded(value)
            elif key == "rows" and (table := self._rows(value, fields)):
                new = table
            else:
                is_named = is_secret and not is_own_id and not _is_lookalike(key, parent, fields)
                name = key[-LONGEST_NAME:] if is_named else self._inherited(key, under, fields)
                is_data = key in _USER_DATA or (key == "content" and "action" in fields)
                new = self.value(value, key, in_data or is_data, name)
                if type(new) is str and not name and key.isupper():
                    new = self._variable(key, new)
                elif type(new) is str and not name and _shows_as_secret(key, new, parent, fields):
                    new = self.hide("secret", new)
            if key == "args" and type(new) is list:
                new = self._command(fields.get("command"), new)
            if new is not value:
                changed[key] = new
        if not changed and not renamed:
            return fields
        return {renamed.get(key, key): changed.get(key, value) for key, value in fields.items()}

    def _variable(self, name: str, value: str) -> str:
        """An upper-case field is judged as the line of a `.env` file would be."""
        if name.endswith("PWD") or " " in value or not covers_field("secrets", name):
            return value
        redacted = self.scrub(line := f"{name}={value}")
        is_same = redacted is line or not redacted.startswith(f"{name}=")
        return value if is_same else redacted[len(name) + 1 :]

    def _rows(self, rows: Any, fields: dict[str, Any]) -> list[Any] | None:
        names = fields.get("columns") or fields.get("fields") or fields.get("headers")
        if type(rows) is not list or type(names) is not list:
            return None
        return self._table(rows, "rows", [wire.as_object(n).get("name", n) for n in names])

    def _inherited(self, key: str, under: str, fields: dict[str, Any]) -> str:
        """The secret name that covers a field whose own name is harmless, or nothing."""
        is_secrets_data = key in ("data", "stringData") and fields.get("kind") == "Secret"
        if under == _ALL or is_secrets_data or (key in _PRIVATE_JWK and "kty" in fields):
            return _ALL
        if key == "arguments" and str(fields.get("name")) in self.password_fields:
            return _TYPED
        if key in _VALUES or key == "text":
            targets = (each for name in _TARGETS if type(each := fields.get(name)) is str)
            is_field = any(each in self.password_fields or _FORM().search(each) for each in targets)
            if is_field or under == _TYPED:
                return "password"
        if key in _VALUES:
            return under or _secret_label(fields, key[:-5] if "_" in key else "")
        if key == "key" and not under and _VALUES.isdisjoint(fields):  # if it is not the id
            return "a_key" if "id" in fields or "username" in fields else ""
        if under.lower().endswith("cookies"):  # by name, or one cookie with its attributes
            is_cookie = _VALUES.isdisjoint(fields) and key not in ("type", "description")
            return under if is_cookie else ""
        return under if under and covers_field(under, key) else ""

    def _guarded(self, value: Any, in_schema: bool = False) -> Any:
        """`guard` over every string, but for those that give a schema its structure."""
        if type(value) is list:
            items = [self._guarded(item, in_schema) for item in value]
            return value if all(map(is_, items, value)) else items
        if type(value) is dict:
            items = [self._guarded(value[k], in_schema and k not in _SCHEMA_VALUES) for k in value]
            is_same = all(map(is_, items, value.values()))
            return value if is_same else dict(zip(value, items, strict=True))
        return self.guard(value) if type(value) is str and not in_schema else value


def _routes(key: str, parent: str, fields: dict[str, Any]) -> bool:
    """Whether this is a JSON-RPC id, a method, a progress token, or a tool's or prompt's name."""
    if key == "name":
        return parent in _NAMED_BY_PROTOCOL or fields.get("type") == "tool_use"
    return key in _ROUTING or (key == "id" and not parent)


def _shows_as_secret(key: str, value: str, parent: str, fields: dict[str, Any]) -> bool:
    """Whether the fields around it show a word to be a secret, though its own name does not."""
    if len(fields) > _FEW_FIELDS or not _ONE_WORD().fullmatch(value):
        return False
    word = to_bytes(value)
    if key == "key" or is_public_name(key) or not (covers_field("secrets", key) and look_of(word)):
        return False
    shown = {
        name: each[:200] if type(each) is str and not is_secret_name(name) else ""
        for name, each in fields.items()
    }
    return any(span.secret == word for span in unnamed.find(wire.dump({parent: shown})))


def _is_heading(names: Any) -> bool:
    """Whether these can be the names of a table's columns, with a secret one among them."""
    if type(names) is not list or set(map(type, names)) != {str} or len(set(names)) < len(names):
        return False
    # A list of pairs such as `["Authorization", X]` has no heading.
    return any(map(is_secret_name, names[len(names) == 2 and _is_label(names[0]) :]))


def _is_schema(fields: dict[str, Any]) -> bool:
    """Whether data that is called a schema is one, as in a tool listing that a tool returns."""
    properties = wire.as_object(fields.get("properties"))
    is_object = fields.get("type") == "object" or bool(properties)
    are_schemas = all(type(each) in (dict, bool) for each in properties.values())
    return is_object and are_schemas and not any(map(is_secret_name, fields))


def _is_lookalike(key: str, parent: str, fields: dict[str, Any]) -> bool:
    """Whether a secret name is here a package or script like `next-auth`, or a test count."""
    if key == "pass":
        return type(fields[key]) is int and "fail" in fields
    return parent.endswith(("dependencies", "Dependencies", "scripts"))


def _secret_option(items: list[Any], index: int) -> str:
    """The secret name before X in `["--token", X]` or in `["Authorization", X]`, or nothing."""
    label, item = items[index - 1], items[index]
    if not index or type(label) is not str or type(item) is not str or item.startswith("-"):
        return ""
    is_label = label[:2] == "--" or (len(items) == 2 and _is_label(label))
    return label if is_label and "=" not in label and is_secret_name(label) else ""


def _is_label(text: str) -> bool:
    """Headers and variables have capitals or dashes; `["password", "email"]` lists columns."""
    return text.isupper() or "-" in text or text.lower() in ("authorization", "cookie")


def _secret_label(fields: dict[str, Any], prefix: str) -> str:
    """The secret name in a pair like `{"name": "API_KEY", "value": ...}`, or nothing."""
    labels = (fields.get(prefix + key) for key in _LABELS)
    names = (label[-LONGEST_NAME:] for label in labels if type(label) is str)
    if fields.get("sensitive") is True:  # as Terraform marks an output
        return "secret"
    return next(filter(is_secret_name, names), "--key" if "keyName" in fields else "")

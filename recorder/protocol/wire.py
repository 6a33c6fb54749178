"""Read and write the JSON of MCP messages.

This is the only parser of traffic, and it works on a copy: a `Message` keeps the bytes that it
came from. Numbers keep their exact value, so a fraction is a `Decimal`. What msgspec refuses and
real peers send (`NaN`, half a surrogate pair, broken UTF-8, a byte order mark) goes to the
standard `json`.
"""

import json
from collections.abc import Callable
from decimal import Decimal
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import UNSET, Raw, Struct

Json = dict[str, Any]
Text = TypeVar("Text", str, str | None)
Kind = Literal["request", "notification", "response", "noise"]

MAX_MESSAGE_BYTES = 128 * 1024 * 1024
_QUOTED_CHARS = 300

VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities"
CLIENT_KEY = "io.modelcontextprotocol/clientInfo"
LOG_LEVEL_KEY = "io.modelcontextprotocol/logLevel"
SUBSCRIPTION_KEY = "io.modelcontextprotocol/subscriptionId"

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
HEADER_MISMATCH = -32020
MISSING_CAPABILITY = -32021
UNSUPPORTED_VERSION = -32022


def _one_spelling(number: Decimal) -> Raw:
    """Spell equal numbers alike: 1.0 as 1, 0.50 as 0.5. Nothing is rounded."""
    sign, digits, exponent = number.as_tuple()
    if not isinstance(exponent, int):  # NaN or Infinity
        return Raw(str(number))
    whole = "".join(map(str, digits))
    kept = whole.rstrip("0")
    exponent += len(whole) - len(kept)
    if not kept:
        return Raw("0")
    tail = "0" * exponent if 0 <= exponent <= 100 else f"e{exponent}"
    return Raw("-" * sign + kept + tail)


_decode = msgspec.json.Decoder(float_hook=Decimal).decode
_skip = msgspec.json.Decoder(Raw).decode
_encode = msgspec.json.Encoder(decimal_format="number").encode
_encode_any_number = msgspec.json.Encoder(decimal_format=lambda number: Raw(str(number))).encode
_encode_sorted = msgspec.json.Encoder(decimal_format=_one_spelling, order="sorted").encode
_REFUSED = (ValueError, ArithmeticError, RecursionError)


def load(raw: bytes) -> Any:
    """The value of a JSON text. Raises ValueError if it is none, or is nested too deeply."""
    try:
        return _decode(raw)
    except _REFUSED:
        text = raw.decode("utf-8-sig", errors="surrogateescape")
    try:
        return json.loads(text, parse_float=Decimal, parse_constant=Decimal)
    except (ArithmeticError, RecursionError) as error:
        raise ValueError("JSON nested too deeply, or with a number out of range") from error


def dump(value: Any) -> bytes:
    """Compact JSON, on one line, for anything that `load` can return."""
    try:
        return _encode(value)
    except (ValueError, RecursionError):
        return _dump_by_parts(value, _encode_any_number, list)


def canonical(value: Any) -> bytes:
    """JSON that is the same for equal values, whatever their key order and spelling."""
    try:
        return _encode_sorted(value)
    except (UnicodeEncodeError, RecursionError):
        return _dump_by_parts(value, _encode_sorted, sorted)


def _dump_by_parts(
    value: Any,
    encode: Callable[[Any], bytes],
    order: Callable[[Json], list[str]],
    surrogates: str = "backslashreplace",
) -> bytes:
    """Write what msgspec will not: NaN, half surrogates, and nesting near the recursion limit."""
    parts, todo = [], [value]
    while todo:
        item = todo.pop()
        if isinstance(item, dict) and item:
            members = [part for key in order(item) for part in (b",", key, b":", item[key])]
            todo += [b"}", *reversed(members[1:]), b"{"]
        elif isinstance(item, list) and item:
            members = [part for member in item for part in (b",", member)]
            todo += [b"]", *reversed(members[1:]), b"["]
        elif isinstance(item, str):
            parts.append(json.dumps(item, ensure_ascii=False).encode(errors=surrogates))
        else:
            parts.append(item if isinstance(item, bytes) else encode(item))
    return b"".join(parts)


def is_strict(raw: bytes) -> bool:
    """Whether any parser takes this as JSON."""
    try:
        _skip(raw)
        return raw.isascii() or bool(raw.decode())
    except _REFUSED:
        return False


def strict(raw: bytes) -> str:
    """The nearest JSON that any parser takes: NaN and Infinity become strings, half a surrogate
    pair and broken UTF-8 become U+FFFD, and a line that is not JSON becomes one string."""
    text = raw.decode("utf-8-sig", errors="replace")
    if is_strict(raw):
        return text
    try:
        value = json.loads(text, parse_float=Decimal, parse_constant=str)
    except _REFUSED:
        value = text
    spelled = _dump_by_parts(value, _encode, list, "surrogatepass").decode(errors="surrogatepass")
    return spelled.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def storable(text: Text) -> Text:
    """Text that a column can hold: SQLite has no place for half a surrogate pair."""
    if text is None or text.isascii():
        return text
    return text.encode(errors="backslashreplace").decode()


def as_object(value: Any) -> Json:
    """The value if it is a JSON object, else an empty one: peers send any shape."""
    return value if type(value) is dict else {}


def as_list(value: Any) -> list[Any]:
    """The value if it is a JSON array, else an empty one."""
    return value if type(value) is list else []


class Message(Struct, gc=False):
    """One JSON-RPC message, or a line of noise, with the bytes that it was read from."""

    raw: bytes
    kind: Kind
    id: Any = None
    """Hashable, and typed: `1` is not `"1"`."""
    method: str | None = None
    params: Json = {}
    failed: bool = False
    """A response that is a protocol error or a tool's error."""
    final: bool = True
    """False for a response that is only a task handle or an `input_required` round."""
    said: tuple[Raw, Raw] | None = None
    """A result's `content` and `structuredContent`, as views of `raw`. None if that is odd JSON."""
    redacted: "Message | None" = None
    """The same message as the log holds it, where that differs."""
    digest: bytes | None = None
    key: Any = None
    summary: Any = None
    """Caches for `keys` and `answers`: a rule, the fold and a timeline all ask the same."""
    decoded: Json | None = None

    @property
    def logged(self) -> "Message":
        return self.redacted or self

    @property
    def meta(self) -> Json:
        return as_object(self.params.get("_meta"))

    @property
    def modern(self) -> bool:
        """Whether this request belongs to a revision that has no handshake."""
        return VERSION_KEY in self.meta

    @property
    def tool(self) -> str | None:
        name = self.params.get("name")
        return name if self.method == "tools/call" and type(name) is str else None

    @property
    def arguments(self) -> Json:
        return as_object(self.params.get("arguments"))

    def document(self) -> Json:
        """The whole message, decoded afresh: the caller may change it."""
        try:
            return as_object(load(self.raw))
        except ValueError:
            return {}

    def read(self) -> Json:
        """The whole message, decoded once: the caller must not change it."""
        if self.decoded is None:
            self.decoded = self.document()
        return self.decoded

    def result(self) -> Json:
        return as_object(self.document().get("result"))


class _ResultHead(Struct, gc=False, rename="camel"):
    is_error: Any = None
    result_type: Any = "complete"
    task: Any = None
    content: Raw = Raw()
    structured_content: Raw = Raw()


class _Envelope(Struct, gc=False):
    """All that relaying needs. A result's content is skipped over, not decoded."""

    id: Any = UNSET
    method: Any = None
    params: Any = None
    result: _ResultHead | msgspec.UnsetType = UNSET
    error: Any = None


_decode_envelope = msgspec.json.Decoder(_Envelope, float_hook=Decimal).decode
_decode_members = msgspec.json.Decoder(list[Raw]).decode
_PLAIN_IDS = (int, str, Decimal, type(None))


def _odd_envelope(raw: bytes) -> _Envelope:
    try:
        whole = as_object(load(raw))
    except ValueError:
        return _Envelope()
    result = as_object(whole.get("result"))
    head = _ResultHead(result.get("isError"), result.get("resultType"), result.get("task"))
    return _Envelope(
        whole.get("id", UNSET),
        whole.get("method"),
        whole.get("params"),
        head if "result" in whole else UNSET,
        whole.get("error"),
    )


def typed_id(value: Any) -> Any:
    """An id as a dictionary key. One that JSON-RPC forbids is kept as its JSON text."""
    return value if type(value) in _PLAIN_IDS and value == value else canonical(value)


def parse(raw: bytes) -> Message:
    """Read one line. Whatever is not a JSON-RPC message is noise; nothing raises."""
    try:
        envelope, is_odd = _decode_envelope(raw), False
    except _REFUSED:
        envelope, is_odd = _odd_envelope(raw), True
    rpc_id, method, head = envelope.id, envelope.method, envelope.result
    key = rpc_id if type(rpc_id) is int else None if rpc_id is UNSET else typed_id(rpc_id)
    if type(method) is str:
        kind: Kind = "notification" if rpc_id is UNSET else "request"
        return Message(raw, kind, key, method, as_object(envelope.params))
    if envelope.error is not None:
        return Message(raw, "response", key, failed=True)
    if head is UNSET:
        return Message(raw, "noise")
    final = head.result_type in ("complete", None) and head.task is None
    said = None if is_odd else (head.content, head.structured_content)
    return Message(raw, "response", key, None, {}, head.is_error is True, final, said)


def batch_members(raw: bytes) -> list[Message]:
    """The members of a JSON-RPC batch; none if the line is anything else."""
    try:
        members = [parse(bytes(member)) for member in _decode_members(raw)]
    except _REFUSED:
        try:
            members = [parse(dump(member)) for member in as_list(load(raw))]
        except ValueError:
            return []
    return members if any(member.kind != "noise" for member in members) else []


def members(message: Message) -> list[Message]:
    """The messages of a batch, or else the message itself. A line of noise has none."""
    if message.kind != "noise":
        return [message]
    return batch_members(message.raw)


def ids(message: Message, kind: Kind) -> set[Any]:
    """The ids of the requests, or of the responses, in a message or a batch."""
    return {member.id for member in members(message) if member.kind == kind}


def error_code(response: Message) -> Any:
    return typed_id(as_object(response.document().get("error")).get("code"))


def quoted(body: bytes) -> str:
    """What an error or any other body says, in brackets, to end a sentence with."""
    error = parse(body).document().get("error")
    words = as_object(error).get("message") or body[: 4 * _QUOTED_CHARS].decode(errors="replace")
    words = " ".join(str(words).split())
    if len(words) > _QUOTED_CHARS:  # cut between words: half a secret would not be redacted
        words = words[:_QUOTED_CHARS].rpartition(" ")[0] + " …"
    return f" ({words})" if words else ""


def id_value(rpc_id: Any) -> Any:
    """The JSON value of a `typed_id`."""
    return load(rpc_id) if isinstance(rpc_id, bytes) else rpc_id


def request(rpc_id: Any, method: str, params: Json) -> bytes:
    return dump({"jsonrpc": "2.0", "id": rpc_id, "method": method, "params": params})


def notification(method: str, params: Json) -> bytes:
    return dump({"jsonrpc": "2.0", "method": method, "params": params})


def response(rpc_id: Any, result: Json) -> bytes:
    return dump({"jsonrpc": "2.0", "id": id_value(rpc_id), "result": result})


def error(rpc_id: Any, code: int, text: str) -> bytes:
    """An error response. MCP allows no null id, so an unknown one is left out."""
    to = {} if rpc_id is None else {"id": id_value(rpc_id)}
    return dump({"jsonrpc": "2.0", **to, "error": {"code": code, "message": text}})


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def texts(result: Json) -> list[str]:
    """The text blocks of a tool's result."""
    blocks = as_list(result.get("content"))
    return [each["text"] for each in blocks if type(each) is dict and type(each.get("text")) is str]

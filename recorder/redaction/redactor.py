"""One session's redactor: it finds secrets, remembers them and puts placeholders in their place.

Whatever is found is remembered before anything is written, so a secret is hidden in the whole of
the message that reveals it. Redacting twice gives the same result as redacting once.
"""

import threading
from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from hashlib import blake2b
from itertools import count
from operator import attrgetter
from typing import Any, Literal, TypeVar

from recorder.protocol import wire
from recorder.redaction import disguises, layout
from recorder.redaction.commands import password_at
from recorder.redaction.fields import Walk, is_message
from recorder.redaction.known import KnownSecrets
from recorder.redaction.lazy import Cues, lazy
from recorder.redaction.names import LONGEST_NAME, is_secret_name
from recorder.redaction.private_keys import KeyLines
from recorder.redaction.scan import decoded_text, find_secrets, may_hold_secret
from recorder.redaction.shapes import in_url_path
from recorder.redaction.values import (
    PLACEHOLDER_BYTES,
    SecretSpan,
    is_plain_word,
    is_vocabulary,
    secret_in,
    to_bytes,
    to_text,
)

T = TypeVar("T")
_Source = Literal["configuration", "request", "output"]

_PROTOCOL_HEADERS = frozenset(
    {"mcp-session-id", "mcp-protocol-version", "mcp-method", "mcp-name", "last-event-id"}
)
_USER_OPTIONS = ("-u", "--user")
_ASSIGNMENT = lazy(r"(?s)((?:--?[\w-]+=)??([\w.-]+)(?:=|: *(?!//)))(.*)")
_URL = lazy(r"\w+://\S+")
# A text box in the page snapshots of Playwright MCP and of chrome-devtools-mcp.
_TEXT_BOX = lazy(
    rb'(?:uid=(\w++) )?textbox \\"(?=(?i:[^"]{0,80}(pass(?:word|phrase|code)|secret|token|key))?)'
    rb'[^"]{0,200}+"(?: \[\w++\])*+(?: \[ref=(\w++)\])?'
)
# This tool types wherever the focus is, so it counts as a password field of a page that has one.
_BLIND_TYPING = "type_text"
# So does a key that types a character: in the call, and in each server's echo of it.
_PRESSING = Cues(rb'press_key"|_key(?:down|up)"|keyboard\.|ressed key: |ressing the key ')
_PRESSED = lazy(
    rb"""(?:"key": ?"|// Press |keyboard\.\w++\('|ressed key: |ressing the key )(?:Shift\+)?+"""
    rb"""(?:Key|Digit)?((?:\\\\)?(?:\\u\w{4}|\\["\\/]|[^"\\][\x80-\xbf]*+))(?="|'\)|\\n| opened)"""
)
_DISGUISES = Cues(disguises.CUE)
_SHORT, _MAX_READINGS = 64 * 1024, 8
_MAX_PASSWORD_FIELDS = 16
_JSON_START = lazy(rb"\s*+[{\[]")
_COOKIE_VALUES = lazy(rb"(?<==)[\w%+/.=-]{16,}")


class Redactor:
    """Safe to share between threads. `on_hide` is told each placeholder made, and its secret."""

    def __init__(self, key: bytes, on_hide: Callable[[bytes, bytes], None] | None = None) -> None:
        self.on_hide = on_hide
        self._hash = blake2b(key=blake2b(key).digest(), digest_size=6)
        self._known = KnownSecrets()
        self._lock = threading.Lock()
        self._source: _Source = "configuration"
        self._found: dict[tuple[bytes, bool], list[SecretSpan]] = {}
        """Each text of a message is scanned once, though it stands twice or is read again."""
        self._key_lines = KeyLines()
        self._password_fields: dict[str, None] = {}

    def placeholder(self, secret: str) -> str:
        return self._placeholder(to_bytes(secret)).decode()

    def bare_placeholder(self, secret: bytes) -> bytes:
        """The placeholder, without telling `on_hide`."""
        digest = self._hash.copy()
        digest.update(secret)
        return b"[redacted:%b]" % digest.hexdigest().encode()

    def learn(self, name_value_pairs: Mapping[str, str]) -> None:
        """Remember the secrets among environment variables or configured headers."""
        pairs = name_value_pairs.items()
        self._settle(lambda: [self._named(name, value) for name, value in pairs], "configuration")

    def message(self, body: bytes) -> bytes:
        """One line from the wire, redacted: the very same object if it holds no secret."""
        in_key = self._key_lines.lines_left and not body.startswith(b"{")
        is_typing = _BLIND_TYPING in self._password_fields and _PRESSING.occur_in(body)
        if not (in_key or is_typing or self.is_suspect(body)):
            return body
        try:
            self._note_password_fields(body)
            return self._line(self._without_keys(body) if is_typing else body)
        except Exception:
            # Recording must not stop traffic, and what could not be checked must not be stored.
            return self._as_json_placeholder(body)

    def text(self, text: str) -> str:
        """A line of stderr, a reason or a URL, redacted."""
        source: _Source = "request" if _URL().fullmatch(text) else "output"
        return to_text(self._stream_line(to_bytes(text), source))

    def argv(self, args: Sequence[str]) -> list[str]:
        pairs = list(zip(("", *args), args, strict=False))
        command = " ".join(args[:6])

        def redact() -> list[str]:
            return [self._in_command(command, a, self._argument(a, b)) for a, b in pairs]

        return self._settle(redact, "configuration")

    def headers(self, headers: Mapping[str, str]) -> dict[str, str]:
        return self._settle(lambda: {n: self._header(n, v) for n, v in headers.items()}, "request")

    def _settle(self, redact: Callable[[], T], source: _Source) -> T:
        """Run `redact`, and again while it finds a secret that it may have passed earlier."""
        with self._lock:
            self._source = source
            try:
                result = redact()
                for readings in count(1):
                    if not self._known.index():
                        break
                    written = result if isinstance(result, bytes) else wire.dump(result)
                    if readings >= (_MAX_READINGS if len(written) < _SHORT else 2):
                        break
                    if not (self._known.occurs_in(written) or _DISGUISES.occur_in(written)):
                        break
                    result = redact()
                return result
            finally:
                self._known.trim()
                self._found.clear()

    def knows_of(self, data: bytes) -> bool:
        """Whether this JSON may spell out a learned secret. Base64 and escaped ASCII hide one."""
        return self._known.occurs_in(data)

    def is_suspect(self, data: bytes) -> bool:
        """The quick scan: False only if there is surely no secret in this JSON."""
        if may_hold_secret(data) or self._known.occurs_in(data):
            return True
        fields = self._password_fields
        return bool(fields) and any(f'"{field}"'.encode() in data for field in fields)

    def _note_password_fields(self, snapshot: bytes) -> None:
        """A later call types into such a field by its id alone. A new page may use the id again."""
        if b'textbox \\"' not in snapshot:
            return
        fields = {field: None for field in self._password_fields if field != _BLIND_TYPING}
        for uid, is_secret, ref in _TEXT_BOX().findall(snapshot):
            fields.pop((uid or ref).decode(), None)
            if is_secret and (uid or ref):
                fields[(uid or ref).decode()] = fields[_BLIND_TYPING] = None
        self._password_fields = dict.fromkeys(list(fields)[-_MAX_PASSWORD_FIELDS:])

    def _without_keys(self, body: bytes) -> bytes:
        keys = ((key.span(1), wire.load(b'"%b"' % key[1])) for key in _PRESSED().finditer(body))
        return self._replace(body, [SecretSpan(*span, to_bytes(key)) for span, key in keys])

    def _walk(self) -> Walk:
        for_strings = self._string, self._hide, self._guard, self._in_base64, self._in_command
        return Walk(*for_strings, self.is_suspect, self._password_fields)

    def _line(self, body: bytes) -> bytes:
        with suppress(ValueError, RecursionError):
            return self._message(body)
        with suppress(ValueError):
            return self._message(layout.cut_deep_values(body, self._as_json_placeholder))
        return self._stream_line(body, "output")

    def _stream_line(self, line: bytes, source: _Source) -> bytes:
        with self._lock:
            if key_material := self._key_lines.feed(line):
                line = self._replace(line, key_material)
        return self._settle(lambda: self._bytes(line), source)

    def _message(self, body: bytes) -> bytes:
        value = wire.load(body)
        redacted = self._settle(lambda: self._walk().line(value), _source_of(value))
        compact = wire.dump(redacted)
        if redacted is value and not layout.has_repeated_keys(body, compact):
            return body
        return compact + body[len(body.rstrip()) :]

    def _header(self, name: str, value: str) -> str:
        # Mcp-Name repeats a resource's URI too, and a URI can hold a password.
        is_fixed = name.lower() in _PROTOCOL_HEADERS and "://" not in value
        return value if is_fixed else self._named(name, value)

    def _argument(self, previous: str, argument: str) -> str:
        if previous == "-c" and " " in argument:  # a script, where a blank ends a value
            return self._string(argument)
        if previous[:1] == "-" and "=" not in previous and not argument.startswith("--"):
            if is_secret_name(previous):
                return self._hide(previous, argument)
            user, colon, password = argument.partition(":")
            if previous in _USER_OPTIONS and colon and not password.isdigit():
                return user + colon + self._hide("password", password)
        assignment = _ASSIGNMENT().fullmatch(argument)
        if assignment and is_secret_name(assignment[2]):
            return assignment[1] + self._hide(assignment[2], assignment[3])
        if assignment and assignment[2].startswith("-"):
            return assignment[1] + self._argument(assignment[2], assignment[3])
        redacted = self._string(argument)
        return self._hide_spans(redacted, in_url_path(to_bytes(redacted)))

    def _in_command(self, command: str, previous: str, argument: str) -> str:
        is_candidate = "-" in previous[:1] + argument[:1] or "@" in argument
        if not (is_candidate and may_hold_secret(to_bytes(f"{command} -"))):
            return argument
        span = password_at(to_bytes(command), to_bytes(previous), to_bytes(argument))
        return self._hide_spans(argument, [span] if span else [])

    def _hide_spans(self, text: str, spans: list[SecretSpan]) -> str:
        return to_text(self._replace(to_bytes(text), self._remembered(spans))) if spans else text

    def _in_base64(self, encoded: str) -> str:
        """A file that is text is redacted as text, and stays base64."""
        text = decoded_text(to_bytes(encoded))
        if text is None or (redacted := self._bytes(text)) is text:
            return encoded
        return b64encode(redacted).decode()

    def _named(self, name: str, value: str) -> str:
        name = name[-LONGEST_NAME:]
        return self._hide(name, value) if is_secret_name(name) else self._string(value)

    def _hide(self, name: str, value: str) -> str:
        """The value of a secret name, as a placeholder."""
        data = to_bytes(value)
        span = secret_in(name, data)
        if span is None:
            return self._string(value)
        # The value may wrap smaller secrets that also travel alone.
        is_one_word = len(data.rstrip(b"=").translate(None, b" \n:;=")) == len(data.rstrip(b"="))
        inner = [] if is_one_word else find_secrets(data)
        if "cookie" in name.lower():
            inner += (SecretSpan(*each.span(), each[0]) for each in _COOKIE_VALUES().finditer(data))
        self._remembered([*inner, span])
        return to_text(data[: span.start] + self._placeholder(span.secret) + data[span.end :])

    def _string(self, text: str) -> str:
        data = to_bytes(text)
        redacted = self._bytes(data)
        return text if redacted is data else to_text(redacted)

    def _guard(self, text: str) -> str:
        """Text that must stay as it is, less the credentials in a URL and unmistakable secrets."""
        data = to_bytes(text)
        spans = [span for span in self._known.find(data) if not is_plain_word(span.secret)]
        if b"?" in data or b"&" in data or b"@" in data:  # which base64 has not
            spans += self._discover(data, only_in_urls=True)
        return text if not spans or (new := self._replace(data, spans)) is data else to_text(new)

    def _bytes(self, data: bytes) -> bytes:
        """Any text. JSON is redacted field by field, and the rest as prose."""
        if not self.is_suspect(data):
            return data
        if self._known.has_json:  # a walk would take apart a known secret that is itself JSON
            quoting = (span for span in self._known.find(data) if b'"' in span.secret)
            data = self._replace(data, [s for s in quoting if s.secret == data[s.start : s.end]])
        is_json = _JSON_START().match(data)
        return (is_json and self._document(data)) or self._scrub(data)

    def _document(self, data: bytes) -> bytes | None:
        """JSON, redacted and left in its own layout; None if it is no JSON."""
        if len(data) > _SHORT and (table := layout.in_slices(data, self._bytes)):
            return table
        try:
            value = wire.load(data)
            redacted = self._walk().value(value, in_data=True)
            before = wire.dump(value)
        except (ValueError, RecursionError):
            return None
        if redacted is not value:
            after = wire.dump(redacted)
            del value, redacted  # a table's objects take several times its text
            return layout.in_layout_of(data, before, after)
        return self._scrub(data) if layout.has_repeated_keys(data, before) else data

    def _scrub(self, data: bytes) -> bytes:
        """A placeholder can change how garbled text around it reads, so a short one is reread."""
        for _ in range(_MAX_READINGS if len(data) < _SHORT else 1):
            spans = disguises.in_each_view(self._secrets_in, data)
            if not spans or (redacted := self._replace(data, spans)) is data:
                break
            data = redacted
        return data

    def _secrets_in(self, text: bytes) -> list[SecretSpan]:
        return self._discover(text) + self._known.find(text)

    def _discover(self, data: bytes, only_in_urls: bool = False) -> list[SecretSpan]:
        if (data, only_in_urls) not in self._found:
            self._found[data, only_in_urls] = self._remembered(find_secrets(data, only_in_urls))
        return self._found[data, only_in_urls]

    def _remembered(self, spans: list[SecretSpan]) -> list[SecretSpan]:
        # A word that a server puts under a secret name is mostly a label, as in `"token": "comma"`.
        for _, _, secret in spans:
            if self._source != "output" or not is_vocabulary(secret):
                self._known.add(secret, configured=self._source == "configuration")
        return spans

    def _replace(self, data: bytes, spans: list[SecretSpan]) -> bytes:
        """Where spans overlap the first and longest wins; a placeholder is a span that is kept."""
        kept = [SecretSpan(*match.span(), b"") for match in PLACEHOLDER_BYTES().finditer(data)]
        ordered = sorted(kept + spans, key=attrgetter("end"), reverse=True)
        ordered.sort(key=attrgetter("start"))
        written = bytearray()
        done = 0
        for start, end, secret in ordered:
            if end > done:
                new = self._placeholder(secret) if secret else data[max(start, done) : end]
                written += data[done:start] + new
                done = end
        written += memoryview(data)[done:]
        return data if written == data else bytes(written)

    def _placeholder(self, secret: bytes) -> bytes:
        placeholder = self.bare_placeholder(secret)
        if self.on_hide:
            self.on_hide(placeholder, secret)
        return placeholder

    def _as_json_placeholder(self, data: bytes) -> bytes:
        return b'"%b"' % self._placeholder(data)


def _source_of(line: Any) -> _Source:
    """A request or a user's reply to a form gives secrets; anything else may only mention them."""
    for message in filter(is_message, line if type(line) is list else [line]):
        is_request = "method" in message and "id" in message
        if is_request or "action" in wire.as_object(message.get("result")):
            return "request"
    return "output"

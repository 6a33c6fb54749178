"""Redact a log's sessions again, by today's rules, and take given secrets out of them.

Each session is rewritten in one transaction, so a kill leaves it as it was or scrubbed. A session
in which nothing is found keeps its exact bytes.
"""

import contextlib
import re
import sqlite3
from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from recorder import rules
from recorder.core.events import Event
from recorder.errors import UserError
from recorder.log import journal, store
from recorder.log.key import key
from recorder.log.reader import Log
from recorder.protocol import wire
from recorder.protocol.keys import PLACEHOLDER_START
from recorder.redaction import Redactor
from recorder.redaction.events import redacted_again, without_fragments
from recorder.redaction.fragments import Fragments
from recorder.redaction.known import spellings
from recorder.redaction.values import PLACEHOLDER_BYTES, to_bytes, to_text
from recorder.terminal import counted, warn

_LOCK_SECONDS = 30
_TEXTS = ("method", "tool", "call_id", "conversation_id", "reason")
_UPDATE = (
    f"update events set body = ?, raw = ?, {' = ?, '.join(_TEXTS)} = ?"
    " where session_id = ? and seq = ?"
)
_BYTES = (
    "select cast(coalesce(raw, body, '') as blob),"
    f" cast({' as blob), cast('.join(_TEXTS)} as blob) from events where session_id = ? and seq = ?"
)
_SCALAR = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[-\d.]++')
_LIVE_READERS = tuple(rule.name for rule in rules.REGISTRY if rule.reads_live)

Cleaner = Callable[[Event], Event]


class Scrubber:
    def __init__(self, secrets: Sequence[str] = ()) -> None:
        self._found: set[bytes] = set()
        self._key, self._secrets = key(), secrets
        self._hasher = Redactor(self._key)
        self._given = {
            form: owner for each in secrets for form, owner in spellings(to_bytes(each)).items()
        }
        echoed = (b64encode(to_bytes(f"{each}\n")) for each in secrets)  # by `echo … | base64`
        self._given |= {form: form for form in echoed}
        forms = map(re.escape, sorted(self._given, key=len, reverse=True))
        self._literal = re.compile(b"|".join([PLACEHOLDER_BYTES().pattern, *forms]))

    @property
    def count(self) -> str:
        """How many different values it has hidden, in words."""
        return counted(len(self._found - {self._hasher.bare_placeholder(b"")}), "value")

    def cleaner(self) -> Cleaner:
        """For the events of one session: it remembers the secrets that it meets."""
        redactor = Redactor(self._key)
        fragments = Fragments(redactor)
        for secret in self._secrets:
            redactor.learn({"secret": secret})

        def on_hide(placeholder: bytes, secret: bytes) -> None:
            fragments.remember(placeholder, secret)
            self._found.add(placeholder)

        redactor.on_hide = on_hide
        return lambda event: self._clean(event, redactor, fragments)

    def changes(self, log: Log, session_id: str) -> list[Event]:
        """The events of a session that hold a secret, without it, after its marked start."""
        cleaned = self.cleaner()

        def pairs() -> Iterator[tuple[Event, Event]]:
            return ((each, cleaned(each)) for each in _stored(log, session_id))

        # A first reading learns the secrets, which may stand nameless in earlier events.
        if not sum(clean is not event for event, clean in pairs()):
            return []
        return [
            self._marked(clean) if event.kind == "start" else clean
            for event, clean in pairs()
            if clean is not event or event.kind == "start"
        ]

    def _clean(self, event: Event, redactor: Redactor, fragments: Fragments) -> Event:
        try:
            clean = redacted_again(event, redactor)
        except (ValueError, KeyError, TypeError):  # damaged, or of a newer build
            clean = replace(event, body=redactor.message(event.body))
        if event.source == "proxy" and any(name in (event.rule or "") for name in _LIVE_READERS):
            clean = without_fragments(clean, fragments)
        if self._given:
            clean = self._hide_given(clean)
        if event.kind in ("start", "http"):  # these are written anew, even with nothing to hide
            old, new = (each.body.count(PLACEHOLDER_START) for each in (event, clean))
            is_unmarked = event.kind == "start" and b'"key_mark":"' not in event.body
            return clean if new > old + is_unmarked else event
        return event if clean == event else clean

    def _hide_given(self, event: Event) -> Event:
        """Wherever they stand, even in what redaction always keeps."""
        texts: dict[str, Any] = {
            name: to_text(self._without_given(to_bytes(text)))
            for name in _TEXTS
            if (text := getattr(event, name))
        }
        if wire.is_strict(event.body):
            return replace(event, body=_SCALAR.sub(self._in_scalar, event.body), **texts)
        return replace(event, body=self._without_given(event.body), **texts)

    def _in_scalar(self, scalar: re.Match[bytes]) -> bytes:
        if not self._literal.search(scalar[0]):
            return scalar[0]
        text = to_bytes(wire.load(scalar[0])) if scalar[0].startswith(b'"') else scalar[0]
        hidden = self._without_given(text)
        return scalar[0] if hidden == text else wire.dump(to_text(hidden))

    def _without_given(self, text: bytes) -> bytes:
        return self._literal.sub(self._placeholder, text)

    def _placeholder(self, found: re.Match[bytes]) -> bytes:
        secret = self._given.get(found[0])
        if secret is None:  # a placeholder
            return found[0]
        placeholder = self._hasher.bare_placeholder(secret)
        self._found.add(placeholder)
        return placeholder

    def _marked(self, start: Event) -> Event:
        """Tell `replay` that rules saw other text, and the mock if two keys were at work."""
        with contextlib.suppress(ValueError, TypeError, AttributeError):
            fields, ours = wire.load(start.body), self._hasher.placeholder("")
            theirs = fields.get("key_mark") or ours
            mark = ours if theirs == ours else self._hasher.placeholder(theirs)
            return replace(start, body=wire.dump(fields | {"key_mark": mark, "scrubbed": True}))
        return start


def _stored(log: Log, session_id: str) -> Iterator[Event]:
    """A session's events. A damaged one, which others see as a gap, can hold a secret too."""
    for event in log.events(session_id):
        if event.kind != "gap":
            yield event
            continue
        with contextlib.suppress(UserError):  # SQLite cannot read it, and will not copy it
            for body, *texts in log.query(_BYTES, [session_id, event.seq]):
                decoded = (text.decode(errors="replace") if text else None for text in texts)
                columns = dict(zip(_TEXTS, decoded, strict=True))
                yield Event(event.seq, event.at, "noise", "host", body, **columns)


def rewrite(connection: sqlite3.Connection, session_id: str, events: list[Event]) -> None:
    with store.transaction(connection):
        for event in events:
            raw = None if wire.is_strict(event.body) else event.body
            texts = (getattr(event, name) for name in _TEXTS)
            values = wire.strict(event.body), raw, *texts, session_id, event.seq
            connection.execute(_UPDATE, values)


def scrub(path: Path, secrets: Sequence[str] = (), dry_run: bool = False) -> str:
    """Scrub every session in place, and leave no old page. Returns how many values it found."""
    scrubber = Scrubber(secrets)
    try:
        with Log(path) as log, contextlib.closing(store.connect(path, _LOCK_SECONDS)) as connection:
            for (session_id,) in log.query("select distinct session_id from events"):
                # Found first, so that proxies wait only for the writing.
                changes = scrubber.changes(log, session_id)
                if changes and not dry_run:
                    rewrite(connection, session_id, changes)
            if not dry_run:
                connection.executescript("delete from summaries; vacuum")
        # Their good frames are in the log. No search of the bad ones could be trusted.
        for damaged in journal.files(path.resolve(), ".damaged"):
            if not dry_run:
                damaged.unlink(missing_ok=True)
            warn(f"{'Would delete' if dry_run else 'Deleted'} the damaged journal {damaged}.")
    except (sqlite3.Error, OSError) as error:
        raise UserError(f"Cannot scrub {path}: {error}. It may still hold secrets.") from error
    return scrubber.count


def unscrubbed_files(path: Path) -> list[Path]:
    """The journals of running proxies that hold events."""
    found = []
    for each in journal.files(path.resolve()):
        with contextlib.suppress(FileNotFoundError):  # its proxy has just moved it
            if each.stat().st_size:
                found.append(each)
    return found

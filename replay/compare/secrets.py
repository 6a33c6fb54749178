"""Placeholders and the secrets that they stand for, while a recording is run again.

All that is read, recorded or live, passes `hide`. Only bytes on their way to the server pass
`reveal`, so nothing that is compared, printed or stored holds a secret.
"""

import os
from collections.abc import Container
from functools import lru_cache
from hashlib import scrypt
from typing import Any
from urllib.parse import quote, quote_plus

from recorder.log.key import existing_key
from recorder.protocol.keys import holds_placeholder
from recorder.redaction import PLACEHOLDER, Redactor
from recorder.transports.connect import Upstream
from replay.normalise.leaves import holds_any, replaced

VARIABLE_PREFIX = "REPLAY_SECRET_"
SNAPSHOT_KEY = "REPLAY_SNAPSHOT_KEY"
GUESSABLE = "<secret, too short to fingerprint>"
_UNGUESSABLE_LENGTH = 16
_ENCODINGS = (b"blob", b"base64", b"\\u00")
"""Where a message has one of these, it may spell a secret in a way that no search would find."""


def variable_for(placeholder: str) -> str:
    return VARIABLE_PREFIX + placeholder.strip("[]").partition(":")[2].upper()


def _forms(secret: str) -> tuple[str, ...]:
    """In a URL, a secret has another placeholder."""
    data = secret.encode(errors="surrogatepass")
    return secret, quote(data, safe=""), quote_plus(data)


@lru_cache(maxsize=1024)
def _short_digest(secret: bytes, salt: str) -> str:
    """Whatever can be compared without a key lets a reader test guesses. So it is slow, and too
    short to confirm one. The salt is one for all snapshots: two digests would tell twice as much.
    """
    return scrypt(secret, salt=salt.encode(errors="replace"), n=2**13, r=8, p=1, dklen=2).hex()


def _is_masked(secret: bytes) -> bool:
    return any(mask.encode() in secret for mask in ("**", "...", "\u2026", "\u2022"))


class MissingSecret(LookupError):
    """Its argument is the environment variable that would supply it."""


class Secrets:
    """A redactor that remembers what it hid."""

    def __init__(self, upstream: Upstream | None = None) -> None:
        self._hidden: dict[str, bytes] = {}
        self._redactor = redactor = Redactor(
            existing_key() or os.urandom(32), on_hide=self._remember
        )
        redactor.learn(os.environ)
        if upstream:
            redactor.learn({**upstream.env, **upstream.headers})
            upstream.issued.subscribe(redactor)
            redactor.argv([*upstream.command, upstream.url or ""])
        for name, value in os.environ.items():
            if name.startswith(VARIABLE_PREFIX):
                redactor.learn({"secret": value})
        self.supplied = {
            redactor.placeholder(form)
            for secret in list(self._hidden.values())
            for form in _forms(secret.decode(errors="surrogatepass"))
        }
        """The placeholders of the user's own credentials."""
        for value in os.environ.values():  # a variable of any name may hold a recorded secret
            for form in _forms(value):
                redactor.placeholder(form)
        self.key_mark = redactor.placeholder("")

    def hide(self, message: bytes) -> bytes:
        return self._redactor.message(message)

    def may_hold_known(self, message: bytes) -> bool:
        """False only if it surely holds none of the secrets that have been met so far."""
        return self._redactor.knows_of(message) or holds_any(message, _ENCODINGS)

    def hide_known(self, message: bytes) -> bytes:
        """For a message that this version has redacted: only a known secret can be left in it."""
        return self.hide(message) if self.may_hold_known(message) else message

    def hide_in_text(self, text: str) -> str:
        return self._redactor.text(text)

    def placeholder(self, secret: str) -> str:
        return self._redactor.placeholder(secret)

    def known(self, placeholder: str) -> str:
        """The secret that it stands for, or nothing."""
        return self._hidden.get(placeholder, b"").decode(errors="surrogatepass")

    def recognise(self, text: str, placeholders: Container[str]) -> bool:
        """Whether one of them stands for this text, which is then hidden from here on."""
        data = text.encode(errors="surrogatepass")
        if is_one := self._redactor.bare_placeholder(data).decode() in placeholders:
            self._redactor.learn({"secret": text})
        return is_one

    def reveal(self, value: Any) -> Any:
        """The value with a secret in place of each placeholder. Raises `MissingSecret`."""
        return replaced(value, self._revealed) if holds_placeholder(value) else value

    def stands_for(self, recorded: str, live: str) -> bool:
        """Whether the user says that a recorded placeholder is now this one."""
        given = os.environ.get(variable_for(recorded))
        return given is not None and live in map(self._redactor.placeholder, _forms(given))

    def fingerprint(self, placeholder: str, may_be_a_word: bool) -> str | None:
        """A token that is the same on every machine, and fits one in 65,536 of all texts.

        It would give a PIN or a short password away, so those get one only under the user's key.
        """
        secret, key = self._hidden.get(placeholder), os.environ.get(SNAPSHOT_KEY)
        if secret is None:
            return None
        is_harmless = _is_masked(secret) or (may_be_a_word and secret.isalpha())
        if len(secret) < _UNGUESSABLE_LENGTH and not (key or is_harmless):
            return GUESSABLE
        return f"<secret #{_short_digest(secret, key or 'replay snapshot')}>"

    def length(self, placeholder: str) -> int:
        return len(self._hidden.get(placeholder, b""))

    def traits(self, placeholder: str) -> list[str]:
        """The shape of a secret that varies, for its token."""
        secret = self._hidden.get(placeholder, b"")
        return [f"{len(secret)} chars", "masked" * _is_masked(secret)]

    def _revealed(self, _key: str, leaf: Any) -> Any:
        if not isinstance(leaf, str):
            return leaf
        return PLACEHOLDER.sub(lambda match: self._secret(match[0]), leaf)

    def _secret(self, placeholder: str) -> str:
        variable = variable_for(placeholder)
        if given := os.environ.get(variable):
            return given
        if placeholder not in self._hidden:
            raise MissingSecret(variable)
        secret = self.known(placeholder)
        self._redactor.learn({"secret": secret})  # its variable may have a harmless name
        return secret

    def _remember(self, placeholder: bytes, secret: bytes) -> None:
        self._hidden[placeholder.decode()] = secret

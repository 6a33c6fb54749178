"""A model behind an OpenAI-compatible chat endpoint.

The key goes to the endpoint that the user named and nowhere else: redirects are not followed, and
it is taken out of every error.
"""

import asyncio
import os
import re
import time
from typing import Any

import aiohttp
import msgspec
from msgspec import Struct, field
from yarl import URL

from recorder.errors import UserError
from recorder.protocol import wire
from recorder.protocol.wire import Json, as_list, as_object
from recorder.transports.backs.client import web_proxy
from recorder.transports.fronts.listening import split_url

KEY_VARIABLE = "REPLAY_API_KEY"
RETRY_SECONDS = (0.5, 2.0, 8.0)

_PATH = "/chat/completions"
_PASSING = (408, 429, 500, 502, 503, 504)
_LONGEST_WAIT = 60
_TOO_LONG = re.compile(r"context.(length|size|window)|prompt is too long", re.IGNORECASE)
# OpenAI's reasoning models take only the new name, and Ollama obeys only the old one.
_RENAMED_LIMIT = re.compile(r"max_completion_tokens\W+instead")


class EndpointError(Exception):
    """No reply came. `wait` is set where another try may get one: at least so many seconds."""

    def __init__(self, cause: str, wait: float | None = None) -> None:
        super().__init__(cause)
        self.wait = wait


class ContextFullError(EndpointError):
    """The conversation no longer fits, which is how many loops end."""


class TokenCounts(Struct, frozen=True):
    prompt_tokens: int
    completion_tokens: int


class Completion(Struct, frozen=True):
    message: Json
    cut_off: bool
    usage: TokenCounts | None


class Endpoint(Struct, frozen=True):
    url: str
    timeout: float
    key: str | None = None
    fields: Json = field(default_factory=dict)
    """What every request holds: the model's name, and how to sample."""

    @classmethod
    def at(cls, url: str, key_variable: str | None, timeout: float, **fields: Any) -> "Endpoint":
        """`url` is a server, its API's base, or the chat URL itself."""
        parts = split_url(url, "--endpoint", ("http", "https"))
        if "@" in parts.netloc:
            raise UserError(f"--endpoint takes no user or password. Put a key in {KEY_VARIABLE}.")
        key = os.environ.get(variable := key_variable or KEY_VARIABLE, "").strip()
        if key_variable and not key:
            raise UserError("The variable that --api-key-env names is not set.")
        if not (key.isascii() and key.isprintable()):
            raise UserError(f"{variable} holds characters that no API key has.")
        path = (parts.path.rstrip("/") or "/v1").removesuffix(_PATH) + _PATH
        given = {name: value for name, value in fields.items() if value is not None}
        return cls(parts._replace(path=path).geturl(), timeout, key or None, given)

    @property
    def shown(self) -> str:
        """The URL without its query, where some services take a key."""
        return self.url.partition("?")[0]

    def ask(self, request: Json) -> Completion:
        """The model's next message. Raises EndpointError."""
        pauses = list(RETRY_SECONDS)
        while True:
            try:
                return asyncio.run(self._post(wire.strict(wire.dump(self.fields | request))))
            except EndpointError as error:
                if "max_tokens" in self.fields and _RENAMED_LIMIT.search(str(error)):
                    self.fields["max_completion_tokens"] = self.fields.pop("max_tokens")
                elif error.wait is not None and pauses:
                    time.sleep(min(max(pauses.pop(0), error.wait), _LONGEST_WAIT))
                else:
                    raise

    async def _post(self, body: str) -> Completion:
        headers = {"Content-Type": "application/json"}
        if self.key:
            headers["Authorization"] = f"Bearer {self.key}"
        try:
            async with aiohttp.request(
                "POST",
                self.url,
                data=body.encode(),
                headers=headers,
                allow_redirects=False,
                proxy=web_proxy(URL(self.url)),
                timeout=aiohttp.ClientTimeout(self.timeout),
            ) as response:
                return self._reply(response, await response.read())
        except TimeoutError as error:
            raise EndpointError(f"no reply in {self.timeout:g} s (see --timeout)") from error
        except aiohttp.ClientConnectorError as error:
            raise EndpointError(str(error)) from error
        except aiohttp.ClientError as error:
            raise EndpointError(f"the reply broke off ({type(error).__name__})", wait=0) from error

    def _reply(self, response: aiohttp.ClientResponse, body: bytes) -> Completion:
        document = wire.parse(body).document()
        choice = as_object(next(iter(as_list(document.get("choices"))), None))
        if response.status == 200 and (message := as_object(choice.get("message"))):
            return Completion(message, choice.get("finish_reason") == "length", _usage(document))
        error = document.get("error")
        said = str(as_object(error).get("message") or error or body.decode(errors="replace"))
        said = " ".join((said.replace(self.key, "[redacted]") if self.key else said).split())[:300]
        if response.status == 200 and not error:
            raise EndpointError(f"the reply is no chat completion: {said}")
        cause = f"HTTP {response.status} {said}".rstrip(" .")
        if response.status != 429 and _TOO_LONG.search(said):
            raise ContextFullError(cause)
        if response.status in (401, 403) and not self.key:
            cause += f". Put the key in {KEY_VARIABLE}, or name its variable with --api-key-env"
        after = response.headers.get("Retry-After", "")
        wait = float(after) if after.isdecimal() else 0
        raise EndpointError(cause, wait if response.status in _PASSING else None)


def _usage(document: Json) -> TokenCounts | None:
    try:
        usage = msgspec.convert(document.get("usage"), TokenCounts)
    except msgspec.ValidationError:
        return None
    return usage if usage.prompt_tokens > 0 else None

"""The texts of a report: each stored once, and all of them within one budget.

When the budget is spent, the longest texts are cut first. The page says where one is cut.
"""

from hashlib import sha256
from typing import Any

from msgspec import Struct

from recorder.core.events import Event
from recorder.protocol import wire
from recorder.protocol.wire import Json, as_list, as_object

BUDGET = 12_000_000
LONGEST = 200_000
SHORTEST_CUT = 200

Body = tuple[int, ...]
"""A message, as indexes of texts: what a model reads of it, then any other fields."""


class Text(Struct, array_like=True, gc=False):
    kept: str
    length: int
    is_json: bool
    """The page indents JSON, and unescapes its strings."""


class Bodies:
    def __init__(self, budget: int = BUDGET) -> None:
        self.texts: list[Text] = []
        self._indexes: dict[bytes, int] = {}
        self._budget, self._spent, self._limit = budget, 0, LONGEST

    def text(self, whole: str) -> int:
        """The index of a text."""
        encoded = whole.encode(errors="surrogatepass")
        key = sha256(encoded).digest()
        if key not in self._indexes:
            self._indexes[key] = len(self.texts)
            is_json = whole.startswith(("{", "[")) and wire.is_strict(encoded)
            self.texts.append(Text(whole[: self._limit], len(whole), is_json))
            self._spent += min(len(whole), self._limit)
            while self._spent > self._budget and self._limit > SHORTEST_CUT:
                self._cut(max(SHORTEST_CUT, self._limit * 3 // 4))
        return self._indexes[key]

    def _cut(self, limit: int) -> None:
        for text in self.texts:
            text.kept = text.kept[:limit]
        self._limit, self._spent = limit, sum(len(text.kept) for text in self.texts)

    def of(self, event: Event) -> Body:
        """A message without its envelope, so that equal answers to different ids are equal."""
        main, rest = _request(event) if event.message.kind == "request" else _answer(event)
        return (self.text(main), self.text(_json(rest))) if rest else (self.text(main),)


def _json(value: Any) -> str:
    return wire.dump(value).decode()


def _request(event: Event) -> tuple[str, Json]:
    rest = dict(event.message.params)
    if event.tool is None:
        return _json(rest), {}
    rest.pop("name", None)
    return _json(rest.pop("arguments", {})), rest


def _answer(event: Event) -> tuple[str, Json]:
    document = event.message.read()
    result, error = document.get("result"), document.get("error")
    if not isinstance(as_object(result).get("content"), list):
        return _json(result if error is None else {"error": error}), {}
    rest = dict(as_object(result))
    return "\n\n".join(map(_block, as_list(rest.pop("content")))), rest


def _block(block: Any) -> str:
    fields = as_object(block)
    if isinstance(text := fields.get("text"), str):
        return text
    if isinstance(data := fields.get("data"), str):  # an image or a sound
        block = fields | {"data": f"({len(data):,} characters of base64, left out)"}
    return _json(block)

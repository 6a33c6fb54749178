"""Let many stateless clients share one server connection, on which their ids would collide.

A request goes by an alias, which is also its progress token and its subscription id. What the
server sends for an alias gets the client's own values back.
"""

from typing import Any

import msgspec

from recorder.protocol import wire
from recorder.protocol.wire import SUBSCRIPTION_KEY, Json, Message, as_object

_decode_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def disguised(request: Message, alias: str) -> bytes:
    if "progressToken" not in request.meta:
        return _with(request, {"id": alias})
    meta = request.meta | {"progressToken": alias}
    return _with(request, {"id": alias, "params": request.params | {"_meta": meta}})


def subject(message: Message) -> Any:
    """The id, or the progress token, of the request that a server's message is about."""
    if message.kind == "response":
        return message.id
    params = message.params
    named = message.meta.get(SUBSCRIPTION_KEY, params.get("progressToken", params.get("requestId")))
    return wire.typed_id(named)


def restored(message: Message, alias: str, request: Message) -> bytes:
    own_id = wire.id_value(request.id)
    own = {SUBSCRIPTION_KEY: own_id, "requestId": own_id}
    own["progressToken"] = request.meta.get("progressToken")

    def named_as_before(fields: Json) -> Json:
        fields = fields | {key: own[key] for key in own if fields.get(key) == alias}
        meta = as_object(fields.get("_meta"))
        if meta.get(SUBSCRIPTION_KEY) == alias:
            fields["_meta"] = meta | {SUBSCRIPTION_KEY: own_id}
        return fields

    if message.kind != "response":
        return _with(message, {"params": named_as_before(message.params)})
    if request.method == "subscriptions/listen" and not message.failed:
        return _with(message, {"id": own_id, "result": named_as_before(message.result())})
    return _with(message, {"id": own_id})


def _with(message: Message, changes: Json) -> bytes:
    """The other members keep their bytes, and a large result is not decoded."""
    try:
        return wire.dump(_decode_members(message.raw) | changes)
    except (ValueError, RecursionError):
        return wire.dump(message.document() | changes)

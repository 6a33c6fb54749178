"""Which recorded notifications a client gets, by what it has subscribed to."""

from typing import Any

from recorder.log.calls import RecordedCall, ServerMessage
from recorder.protocol import methods, wire
from recorder.protocol.methods import RESOURCE_UPDATED
from recorder.protocol.revisions import without
from recorder.protocol.wire import LOG_LEVEL_KEY, SUBSCRIPTION_KEY, Json, Message, as_list

FILTER_FIELDS = {
    methods.TOOLS_CHANGED: "toolsListChanged",
    methods.PROMPTS_CHANGED: "promptsListChanged",
    methods.RESOURCES_CHANGED: "resourcesListChanged",
    RESOURCE_UPDATED: "resourceSubscriptions",
}
"""The notifications that a modern client gets only on a subscription, with the field that asks."""

_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")


def filter_of(listen: Message) -> Json:
    return wire.as_object(listen.params.get("notifications"))


def legacy_filter(uris: set[str]) -> Json:
    """A legacy client is told of every changed list unasked."""
    return dict.fromkeys(FILTER_FIELDS.values(), True) | {"resourceSubscriptions": list(uris)}


def needs_subscription(message: Message, is_translated: bool) -> bool:
    if message.method not in FILTER_FIELDS:
        return False
    return is_translated or message.method == RESOURCE_UPDATED or SUBSCRIPTION_KEY in message.meta


def passes(change: Message, subscription_filter: Json) -> bool:
    wanted = subscription_filter.get(FILTER_FIELDS[change.method or ""])
    if change.method != RESOURCE_UPDATED:
        return bool(wanted)
    changed = str(change.params.get("uri"))  # it may lie within the resource subscribed to
    return any(changed.startswith(str(uri)) for uri in as_list(wanted))


def addressed(change: Message, subscription: Any) -> bytes:
    """A notification on the subscription with this id, or on none."""
    meta = without(change.meta, SUBSCRIPTION_KEY)
    if subscription is not None:
        meta[SUBSCRIPTION_KEY] = subscription
    elif meta == change.meta:
        return change.raw
    params = without(change.params, "_meta")
    if meta:
        params["_meta"] = meta
    return wire.notification(change.method or "", params)


def drop_copies(call: RecordedCall) -> None:
    """Keep one subscription's copy of each change: the mock tells all that are open."""
    first_told: dict[bytes, Any] = {}

    def is_original(recorded: ServerMessage) -> bool:
        message = recorded.event.message
        subscription = message.meta.get(SUBSCRIPTION_KEY)
        if subscription is None:
            return True
        change = wire.canonical([message.method, message.params.get("uri")])
        return bool(first_told.setdefault(change, subscription) == subscription)

    call.during = list(filter(is_original, call.during))
    call.after = list(filter(is_original, call.after))


def wants_log(entry: Message, request: Message, recorded: Message) -> bool:
    """A modern client gets a call's log only from the level that its request names."""
    wanted, level = request.meta.get(LOG_LEVEL_KEY), entry.params.get("level")
    if not request.modern or (recorded.modern and wanted == recorded.meta.get(LOG_LEVEL_KEY)):
        return True
    return wanted in _LEVELS and level in _LEVELS[_LEVELS.index(wanted) :]

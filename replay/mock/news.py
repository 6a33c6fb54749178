"""What a client has asked to be told, and so which recorded notifications it gets."""

from typing import Any

from recorder.protocol import wire
from recorder.protocol.revisions import without
from recorder.protocol.wire import Json, Message, as_list, as_object

LOG = "notifications/message"
UPDATED = "notifications/resources/updated"
FILTERS = {
    "notifications/tools/list_changed": "toolsListChanged",
    "notifications/prompts/list_changed": "promptsListChanged",
    "notifications/resources/list_changed": "resourcesListChanged",
    UPDATED: "resourceSubscriptions",
}
"""The notifications that a modern client gets only on a subscription, by the field that asks."""

_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")


def wishes_of(listen: Message) -> Json:
    return as_object(listen.params.get("notifications"))


def legacy_wishes(subscribed: set[str]) -> Json:
    """A legacy client hears of every changed list unasked."""
    return dict.fromkeys(FILTERS.values(), True) | {FILTERS[UPDATED]: list(subscribed)}


def needs_subscription(news: Message) -> bool:
    return news.method == UPDATED or wire.SUBSCRIPTION_KEY in news.meta


def is_wanted(news: Message, wishes: Json) -> bool:
    wish = wishes.get(FILTERS[news.method or ""])
    if news.method != UPDATED:
        return bool(wish)
    changed = str(news.params.get("uri"))  # it may lie within the resource subscribed to
    return any(changed.startswith(str(uri)) for uri in as_list(wish))


def addressed(news: Message, subscription: Any) -> bytes:
    """A notification on the subscription with this id, or on none."""
    meta = without(news.meta, wire.SUBSCRIPTION_KEY)
    if subscription is not None:
        meta[wire.SUBSCRIPTION_KEY] = subscription
    elif meta == news.meta:
        return news.raw
    params = without(news.params, "_meta") | ({"_meta": meta} if meta else {})
    return wire.notification(news.method or "", params)


def is_logged(entry: Message, request: Message, recorded: Message) -> bool:
    """A modern client gets a call's log only from the level that its request names."""
    wanted, level = request.meta.get(wire.LOG_LEVEL_KEY), entry.params.get("level")
    if not request.modern or (recorded.modern and wanted == recorded.meta.get(wire.LOG_LEVEL_KEY)):
        return True
    return wanted in _LEVELS and level in _LEVELS[_LEVELS.index(wanted) :]

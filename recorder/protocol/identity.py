"""The call ids and conversation ids that clients send. A missing one is never invented."""

from recorder.protocol.wire import Json, as_object, storable

CALL_KEY = "recorder/callId"
CONVERSATION_KEY = "recorder/conversationId"

MAX_CONTEXTS = 1024
"""How many a session remembers."""

Context = tuple[str | None, str | None]
"""What one model can see: a conversation, and in Codex the window that compaction starts anew."""

_CALL_KEYS = (CALL_KEY, "claudecode/toolUseId", "callId", "agent-tool-call-request-id")
_CONVERSATION_KEYS = (
    CONVERSATION_KEY,
    "vscode.conversationId",
    "threadId",  # Codex: its subagents share a sessionId, but each has its own thread
    "openai/session",
    "agent-session-id",
    "ai.opencode/sessionID",
    "antigravity.google/conversation_id",
    "sessionId",
)
CALL_HEADERS = ("recorder-call-id", "x-tool-call-id", "agent-tool-call-request-id")
CONVERSATION_HEADERS = ("recorder-conversation-id", "x-conversation-id", "agent-session-id")


def _first(fields: Json, keys: tuple[str, ...]) -> str | None:
    for key in filter(fields.__contains__, keys):
        value = fields[key]
        if type(value) in (str, int) and value != "":
            return storable(str(value))
    return None


def identifiers(meta: Json, headers: dict[str, str]) -> tuple[str | None, str | None]:
    """The call id and the conversation id of a request. `_meta` wins over headers."""
    return (
        _first(meta, _CALL_KEYS) or _first(headers, CALL_HEADERS),
        _first(meta, _CONVERSATION_KEYS) or _first(headers, CONVERSATION_HEADERS),
    )


def context_of(conversation_id: str | None, params: Json) -> Context:
    if "_meta" not in params:
        return conversation_id, None
    return conversation_id, _first(as_object(params["_meta"]), ("windowId",))

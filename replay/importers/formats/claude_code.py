"""Claude Code's `projects/*/SESSION.jsonl`, and each subagent's file in `SESSION/subagents/`.

A response has a line for each of its blocks, and the answers to its first calls may come between.
"""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct

from recorder.core.events import Said
from recorder.protocol import wire
from replay.importers.documents import Part
from replay.importers.formats.anthropic import AnthropicMessage, add_blocks
from replay.importers.formats.lists import declare_tools
from replay.importers.transcripts import Dialogue, Turn, text_of

NAME = "claude-code"
_NOT_TYPED = ("<command-", "<local-command-", "<system-reminder>", "<task-notification>")


class _MessageLine(Struct, rename="camel"):
    message: AnthropicMessage
    timestamp: datetime
    session_id: str
    agent_id: str | None = None
    is_sidechain: bool = False
    is_meta: bool = False
    is_compact_summary: bool = False


def claims(line: Part) -> bool:
    return bool(line.get("type") and (line.get("sessionId") or line.get("leafUuid")))


def read(lines: Iterable[Part]) -> list[Dialogue]:
    by_agent: defaultdict[str | None, Dialogue] = defaultdict(lambda: Dialogue(NAME))
    responses: dict[str | None, Turn] = {}
    seen: set[str] = set()
    conversation = Dialogue(NAME)
    for line in lines:
        attachment = wire.as_object(line.get("attachment"))
        if line.get("type") == "api-request-shape" and line.get("shape"):
            declare_tools(conversation, line.at("shape"))
            system = text_of(line.at("shape").get("system"))
            conversation.instructions = conversation.instructions or system
        elif attachment.get("type") == "queued_command":  # typed while the model was at work
            conversation.say(_prompt(text_of(attachment.get("prompt"))))
        elif line.get("type") in ("user", "assistant") and str(line.get("uuid")) not in seen:
            seen.add(str(line.get("uuid") or line.first_line))
            entry = line.read(_MessageLine)
            agent = (entry.agent_id or "sidechain") if entry.is_sidechain else None
            conversation = by_agent[agent]
            # A fork may begin with lines that name the original, so the last line's id counts.
            conversation.identity = [NAME, entry.session_id, agent]
            conversation.run, conversation.thread = entry.session_id, agent
            turn = _turn(conversation, entry, responses)
            add_blocks(conversation, turn, line.at("message"), entry.timestamp)
    return list(by_agent.values())


def _turn(conversation: Dialogue, entry: _MessageLine, responses: dict[str | None, Turn]) -> Turn:
    message, text = entry.message, text_of(entry.message.content)
    if entry.is_compact_summary:
        return conversation.say(Said("summary", text), entry.timestamp)
    if message.role != "assistant":
        return conversation.say(_prompt(text, entry.is_meta), entry.timestamp)
    if not (message.id and message.id in responses):
        said = Said("assistant", model=message.model)
        responses[message.id] = conversation.say(said, entry.timestamp)
    responses[message.id].add(text)
    return responses[message.id]


def _prompt(text: str, is_meta: bool = False) -> Said:
    return Said("system" if is_meta or text.startswith(_NOT_TYPED) else "user", text)

"""Any file is either refused in one line, or becomes sessions that can be replayed and exported."""

import json
import tempfile
from collections import defaultdict
from pathlib import Path

from recorder.core.events import Start
from recorder.errors import UserError
from recorder.session import Setup
from replay.exporters.jsonl import lines
from replay.importers.files import Importer
from replay.importers.traffic import TRANSPORT, UNTOUCHED
from replay.show.timeline import Timeline
from tests.support.exchange import chat, mcp_cassette, mcp_recorder

SEEDS = [json.dumps(sample()).encode() for sample in (chat, mcp_cassette, mcp_recorder)]
SETUP = Setup("", UNTOUCHED, key=b"fuzz")


def sessions_in(data: bytes):
    sessions = defaultdict(dict)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "input")
        file.write_bytes(data)
        for session_id, events in Importer(SETUP).frames(file):
            for event in events:
                sessions[session_id].setdefault(event.seq, event)
    return {session_id: list(events.values()) for session_id, events in sessions.items()}


def one_input(data: bytes) -> None:
    try:
        sessions = sessions_in(data)
    except UserError:
        return
    for session_id, events in sessions.items():
        start = Start.of(events[0])
        timeline = Timeline(start, events[0].at).read(events)
        if start.transport == TRANSPORT and b'"session_id"' not in data:
            assert not timeline.rerun.differences
        assert sessions_in(b"".join(lines(session_id, events))).keys() == {session_id}

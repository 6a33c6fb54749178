"""A secret in an answer that does not name it passes only if it is the very same."""

import sys

import pytest

from recorder.log.scrub import scrub
from replay.api import snapshot, verify
from tests.support.commands import proxy

WORD, OTHER = "tulip-81hfk20zq7x4", "tulip-55zqk31wm9c2"
SERVER = """
import json, sys, time
said = {
    "hint": f"Say {hint}, and come in.",
    "timed": f"Say {hint}. It is {time.ctime()}.",
    "link": f"https://door.example/{hint}/open",
    "settings": json.dumps({"password": password}),
}
tools = [{"name": name, "annotations": {"readOnlyHint": True}} for name in [*said, "enter"]]
for request in map(json.loads, sys.stdin):
    result = {"protocolVersion": "2025-11-25", "tools": tools}
    if request["method"] == "tools/call":
        is_let_in = request["params"].get("arguments") == {"word": hint}
        text = said.get(request["params"]["name"], "Welcome." if is_let_in else "No.")
        result = {"content": [{"type": "text", "text": text}]}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


@pytest.fixture
def door(tmp_path):
    script = tmp_path / "door.py"

    def command(hint):
        # In a file, since verify learns the secrets of a command line.
        script.write_text(f"hint, password = {hint!r}, {WORD!r}{SERVER}")
        return [sys.executable, "-I", "-S", str(script)]

    return command


@pytest.fixture
def record(tmp_path, door):
    def recorded(word, *tools):
        with proxy(tmp_path / "a.db", server=door(word)) as client:
            client.ask("initialize", protocolVersion="2025-11-25", capabilities={})
            client.ask("tools/list")
            for tool in tools:
                client.call(tool, **{"word": word} if tool == "enter" else {})
        return tmp_path / "a.db"

    return recorded


def failing(report):
    return {check.name: check.status for check in report.checks if check.status != "same"}


class TestAScrubbedLog:
    @pytest.mark.parametrize(
        ("word", "tool"),
        [(WORD, "timed"), (WORD, "link"), ("open sesame now", "timed"), ("482113", "timed")],
    )
    def test_the_same_value_passes_and_is_sent_back(self, record, door, word, tool):
        scrub(log := record(word, tool, "enter"), [word])
        assert word.encode() not in log.read_bytes()

        report = verify(log, door(word))

        assert failing(report) == {} and word not in repr(report)

    @pytest.mark.parametrize("planted", [OTHER, "undefined", f"{WORD}x", f"{WORD} twice", ""])
    def test_another_value_fails(self, record, door, planted):
        scrub(log := record(WORD, "hint", "settings"), [WORD])

        assert failing(verify(log, door(planted))) == {"hint-1": "changed"}

    def test_under_another_key_it_is_no_pass(self, record, door, monkeypatch, tmp_path):
        scrub(log := record(WORD, "hint"), [WORD])
        monkeypatch.setenv("RECORDER_HOME", str(tmp_path / "another machine"))

        assert not verify(log, door(WORD)).ok


class TestASecretThatALaterAnswerNames:
    def test_it_fails_where_it_now_leaks_and_is_not_shown(self, record, door):
        report = verify(record(OTHER, "hint", "settings"), door(WORD))

        assert failing(report) == {"hint-1": "changed"} and WORD not in repr(report)

    def test_it_passes_where_it_always_stood(self, record, door):
        assert verify(record(WORD, "hint", "settings"), door(WORD)).ok

    def test_a_suite_holds_its_fingerprint(self, door, tmp_path):
        suite = tmp_path / "door.yaml"
        suite.write_text("calls:\n  - tool: hint\n  - tool: settings\n")
        snapshot(suite, door(WORD), update=True)

        assert "Say <secret #" in (tmp_path / "snapshots/door/hint-1.json").read_text()
        assert snapshot(suite, door(WORD)).ok
        assert failing(snapshot(suite, door(OTHER))) == {"hint-1": "changed"}

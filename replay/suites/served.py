"""A suite's snapshots as a log, for the mock: one session, with the calls in the suite's order."""

import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path

from recorder.errors import UserError
from recorder.log import store
from recorder.log.reader import Log
from recorder.protocol import methods, revisions, wire
from recorder.protocol.wire import as_object
from recorder.session import Setup
from replay.compare import snapshots
from replay.importers.traffic import UNTOUCHED, Sent, Traffic, recorded
from replay.normalise.places import PathMap
from replay.suites.file import Suite


class SuiteLog(Log):
    """It lives in memory, so each start of the mock reads the files as they are now."""

    def _open(self) -> sqlite3.Connection:
        name = self.path.stem
        messages = [*_messages(Suite(self.path), self.path.parent / "snapshots" / name)]
        frames = recorded(
            [Traffic(name, name, time.time_ns() // 1000, messages)], Setup("", UNTOUCHED)
        )
        connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        store.upgrade(connection, self.path)
        store.append(connection, frames)
        return connection


def _messages(suite: Suite, folder: Path) -> Iterator[Sent]:
    era: wire.Json = {}
    folders = PathMap([("${root}", str(suite.root)), ("${home}", str(Path.home()))])
    for rpc_id, call in enumerate(suite.calls):
        file = folder / f"{call.step.name}.json"
        if call.skip:
            continue
        if not file.exists():
            if rpc_id == 0:
                raise UserError(f"{file} is missing. `replay snapshot --update` writes it.")
            continue
        document = folders.forward(_read(file))
        method, params = document["method"], as_object(document.get("params"))
        result = as_object(document.get("result"))
        if method == methods.DISCOVER:
            era = {"_meta": {wire.VERSION_KEY: revisions.MODERN, wire.CAPABILITIES_KEY: {}}}
        elif method == methods.INITIALIZE:
            params = {"protocolVersion": result.get("protocolVersion"), "capabilities": {}}
            result["serverInfo"] = {"version": "0"} | as_object(result.get("serverInfo"))
        elif method == methods.LIST_TOOLS and isinstance(result.get("tools"), dict):
            result["tools"] = [
                _as_served(name, tool, suite) for name, tool in result["tools"].items()
            ]
        if era:
            result.setdefault("resultType", "complete")
        answer = {key: document[key] for key in ("result", "error") if key in document}
        yield Sent("client", wire.request(rpc_id, method, params | era))
        yield Sent("server", wire.dump({"jsonrpc": "2.0", "id": rpc_id, **answer}))


def _read(file: Path) -> wire.Json:
    try:
        document = snapshots.read(file)
    except ValueError as error:
        raise UserError(f"{file} is not JSON: {error}.") from error
    if "method" not in document or not document.keys() & {"result", "error"}:
        raise UserError(f"{file} needs a method, and a result or an error.")
    return document


def _as_served(name: str, tool: wire.Json, suite: Suite) -> wire.Json:
    """A snapshot lacks what is ignored, and a client would hold that against the tool's schema."""
    own = (path for call in suite.calls if call.step.subject == name for path in call.step.ignore)
    if any("structuredContent" in path or "*" in path for path in (*suite.options["ignore"], *own)):
        return revisions.without(tool, "outputSchema")
    return tool

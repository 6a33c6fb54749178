"""A suite's snapshots as a log, for the mock: one session, with the calls in the suite's order."""

import sqlite3
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from recorder.errors import UserError
from recorder.log import store
from recorder.log.reader import Log
from recorder.protocol import methods, revisions, wire
from recorder.protocol.wire import as_object
from recorder.session import Setup
from replay.compare import snapshots
from replay.importers.traffic import UNTOUCHED, Sent, Traffic, recorded
from replay.suites.file import Suite


class SuiteLog(Log):
    """It lives in memory, so each start of the mock reads the files as they are now."""

    def _open(self) -> sqlite3.Connection:
        name = self.path.stem
        messages = [*_messages(Suite(self.path), self.path.parent / "snapshots" / name)]
        frames = recorded([Traffic(name, name, datetime.now(UTC), messages)], Setup("", UNTOUCHED))
        connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        store.upgrade(connection, self.path)
        store.append(connection, frames)
        return connection


def _messages(suite: Suite, folder: Path) -> Iterator[Sent]:
    era: wire.Json = {}
    for rpc_id, call in enumerate(suite.calls):
        file = folder / f"{call.step.name}.json"
        if call.skip:
            continue
        if not file.exists():
            if rpc_id == 0:
                raise UserError(f"{file} is missing. `replay snapshot --update` writes it.")
            continue
        document = _read(file)
        method, params = document["method"], as_object(document.get("params"))
        result = as_object(document.get("result"))
        if method == methods.DISCOVER:
            era = {"_meta": {wire.VERSION_KEY: revisions.MODERN, wire.CAPABILITIES_KEY: {}}}
        elif method == methods.INITIALIZE:
            params = {"protocolVersion": result.get("protocolVersion"), "capabilities": {}}
            result["serverInfo"] = {"version": "0"} | as_object(result.get("serverInfo"))
        elif method == methods.LIST_TOOLS and isinstance(result.get("tools"), dict):
            result["tools"] = list(result["tools"].values())
        if era:
            result.setdefault("resultType", "complete")
        answer = {key: document[key] for key in ("result", "error") if key in document}
        yield Sent("client", wire.request(rpc_id, method, params | era))
        yield Sent("server", wire.dump({"jsonrpc": "2.0", "id": rpc_id, **answer}))


def _read(file: Path) -> wire.Json:
    try:
        return snapshots.read(file)
    except ValueError as error:
        raise UserError(f"{file} is not JSON.") from error

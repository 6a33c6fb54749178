"""The recordings of mcp-cassette (formats 1 to 3) and of mcp-recorder (format 1)."""

from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal
from typing import Any
from urllib.parse import urlsplit

from msgspec import Struct

from recorder.core.events import Side
from recorder.protocol import wire
from recorder.protocol.revisions import SERVER_KEY
from recorder.quantities import as_micros
from replay.importers.documents import Part
from replay.importers.traffic import Sent, Traffic

_LONGEST_MS = 10**12


def _check_time(value: Decimal) -> None:
    if not (value.is_finite() and 0 <= value < _LONGEST_MS):
        raise ValueError(f"{value} ms is no time within a session")


class _Provenance(Struct):
    """Both tools describe a recording with these fields."""

    recorded_at: datetime
    server_url: str | None = None
    server_info: dict[Any, Any] | None = None


class _CassetteMessage(Struct):
    t_offset_ms: Decimal
    sender: Side
    payload: dict[Any, Any] | str

    def __post_init__(self) -> None:
        _check_time(self.t_offset_ms)


class _Cassette(Struct):
    messages: list[_CassetteMessage]


class _Interaction(Struct):
    type: str
    request: dict[Any, Any] | None = None
    response: dict[Any, Any] | None = None
    latency_ms: Decimal = Decimal(0)

    def __post_init__(self) -> None:
        _check_time(self.latency_ms)


class _Interactions(Struct):
    metadata: _Provenance
    interactions: list[_Interaction]


def mcp_cassette(file: Part) -> Traffic:
    if file.value["format_version"] not in (1, 2, 3):
        raise file.fault("This version reads mcp-cassette's formats 1 to 3", "format_version")
    origin = file.read(_Provenance)
    began = as_micros(origin.recorded_at)
    messages = [
        Sent(each.sender, _line(each.payload), began + round(each.t_offset_ms) * 1000)
        for each in file.read(_Cassette).messages
    ]
    return _traffic(file, origin, messages)


def mcp_recorder(file: Part) -> Traffic:
    if str(file.value.get("version", "1")).partition(".")[0] != "1":
        raise file.fault("This version reads mcp-recorder's format 1", "version")
    recording = file.read(_Interactions)
    return _traffic(file, recording.metadata, list(_in_turn(recording)))


def _line(payload: wire.Json | str) -> bytes:
    if isinstance(payload, str):  # what was no JSON object
        return payload.removesuffix("\n").encode(errors="backslashreplace")
    return wire.dump(payload)


def _in_turn(recording: _Interactions) -> Iterator[Sent]:
    """The file says how long each exchange took, but not when: each starts as the last ends."""
    now = as_micros(recording.metadata.recorded_at)
    for each in recording.interactions:
        if each.request:
            yield Sent("client", wire.dump(each.request), now)
            now += round(each.latency_ms) * 1000
        if each.response:
            yield Sent("server", wire.dump(each.response), now)


def _traffic(file: Part, origin: _Provenance, messages: list[Sent]) -> Traffic:
    url = origin.server_url
    name = (origin.server_info or _introduction(messages)).get("name")
    if not (name and isinstance(name, str)):
        try:
            name = urlsplit(url or "").hostname or "server"
        except ValueError as error:
            raise file.fault(f"`server_url` is no URL: {error}") from error
    return Traffic(file.value, name, as_micros(origin.recorded_at), messages, url)


def _introduction(messages: list[Sent]) -> wire.Json:
    """Where there is no handshake, a server names itself in its results."""
    lines = (each.line for each in messages if isinstance(each.line, bytes))
    first = next((line for line in lines if SERVER_KEY.encode() in line), b"")
    meta = wire.as_object(wire.parse(first).result().get("_meta"))
    return wire.as_object(meta.get(SERVER_KEY))

"""What `replay stats` reports. The fields are those of its JSON."""

from typing import Literal

from msgspec import Struct

from replay.stats.failures import Failure, Place


class Latency(Struct):
    """Milliseconds. Notes and refusals are left out, since they say nothing of the server."""

    p50: float
    p95: float
    max: float


class Determinism(Struct):
    verdict: Literal["unknown", "consistent", "learned", "varies"]
    marked: bool
    """A listing called the tool deterministic."""
    read_only: bool
    same: int
    different: int
    sessions: int
    """How many sessions had a repeated question with the same answer."""
    contradiction: list[Place] | None
    """The first two calls with one question and two answers."""


class CallFigures(Struct, kw_only=True):
    calls: int
    errors: int
    noted: int
    refused: int
    unanswered: int
    repeats: int
    """As `replay.repeats` counts them."""
    answer_tokens: int
    latency_ms: Latency | None


class ToolFigures(CallFigures):
    name: str
    listing_tokens: int | None
    """Its entry in the newest listing that a client got; None if it was in none."""
    determinism: Determinism


class MeanAndRange(Struct):
    mean: float
    min: int
    max: int


class ServerFigures(CallFigures):
    name: str
    sessions: int
    sessions_with_gaps: int
    per_session: dict[str, MeanAndRange]
    never_used: list[str]
    tools: list[ToolFigures]
    """Those with the most answer tokens first."""
    failures: list[Failure]

"""JSON-RPC batches (revision 2025-03-26).

The core sees each member as a message of its own, so every rule applies to it. A batch that no
rule touched leaves as it came. Any other is taken apart, and the client still gets one array.
"""

from msgspec import Struct

from recorder.core.events import Event
from recorder.core.pairing import Pending
from recorder.protocol import methods


class _Gathering(Struct):
    exchange: int | None
    unanswered: set[int]
    answers: list[Event] = []


def _line(body: bytes, like: Event) -> Event:
    """An event to send, not to store: its members are in the log already."""
    return Event(
        like.seq,
        like.at,
        "message",
        like.source,
        body,
        like.exchange,
        like.target,
        like.request,
        batch=like.batch or like.seq,
    )


def _joined(members: list[Event]) -> Event:
    return _line(b"[%b]" % b",".join(member.body for member in members), members[-1])


class Batches:
    def __init__(self, pending: Pending) -> None:
        self._pending = pending
        self.open: list[_Gathering] = []

    def regroup(self, line: bytes, members: list[Event], decided: list[Event]) -> list[Event]:
        """Put what was decided for the members of one batch into the form in which it leaves."""
        gathered = {seq for batch in self.open for seq in batch.unanswered}
        if any(member.exchange != members[0].exchange for member in members if member.request):
            return self.gather(decided)  # one line from the server, for several exchanges
        if all(member.target and member.request not in gathered for member in members):
            rest = [event for event in decided if event.batch is None]
            return [_line(line, members[0]), *self.gather(rest)]
        if members[0].source == "client":
            owed = {member.seq for member in members if member.message.kind == "request"}
        else:
            answered = {event.request for event in decided if event.outcome}
            asked = (member.request for member in members if member.request is not None)
            owed = {seq for seq in asked if seq in answered or self._is_awaited(seq)} - gathered
        self.open.append(_Gathering(members[0].exchange, owed))
        return self.gather(decided)

    def _is_awaited(self, seq: int) -> bool:
        request = self._pending.by_seq.get(seq)
        return request is not None and request.source == "client" and not request.cancelled

    def gather(self, decided: list[Event]) -> list[Event]:
        """Keep back the answers to a batch that was taken apart, until the last one is in."""
        leaving = []
        for event in decided:
            batch = next((batch for batch in self.open if event.request in batch.unanswered), None)
            if batch and event.outcome:
                batch.answers.append(event)
            else:
                leaving.append(event)
            cancels = event.source == "client" and event.method == methods.CANCELLED
            if batch and (event.outcome or cancels):
                batch.unanswered -= {event.request}
            if event.kind == "closed":
                self.open = [batch for batch in self.open if batch.exchange != event.exchange]
        leaving += [_joined(b.answers) for b in self.open if b.answers and not b.unanswered]
        self.open = [batch for batch in self.open if batch.unanswered]
        return leaving

"""JSON-RPC batches (revision 2025-03-26).

The core sees each member as a message of its own, so every rule applies to it. A batch that no
rule touched leaves as it came. Any other is taken apart, and the client still gets one array.
"""

from msgspec import Struct

from recorder.events import Event


class _Gathering(Struct):
    exchange: int | None
    unanswered: set[int]
    answers: list[Event] = []


def _line(body: bytes, like: Event) -> Event:
    """An event to send, not to store: its members are in the log already."""
    return Event(
        like.seq, like.at, "message", like.source, body, like.exchange, like.target, like.request,
        batch=like.batch or like.seq,
    )  # fmt: skip


def _joined(members: list[Event]) -> Event:
    return _line(b"[%b]" % b",".join(member.body for member in members), members[-1])


class Batches:
    def __init__(self) -> None:
        self.open: list[_Gathering] = []

    def regroup(self, line: bytes, members: list[Event], decided: list[Event]) -> list[Event]:
        """Put what was decided for the members of one batch into the form in which it leaves."""
        rest = [event for event in decided if event.batch is None]
        awaited = any(m.request in batch.unanswered for batch in self.open for m in members)
        if all(member.target for member in members) and not awaited:
            return [_line(line, members[0]), *self.gather(rest)]
        if members[0].source == "client":
            asked = {member.seq for member in members if member.message.kind == "request"}
            self.open.append(_Gathering(members[0].exchange, asked))
            return self.gather(decided)
        decided = self.gather(decided)
        answers = [event for event in decided if event.outcome]
        others = [event for event in decided if not event.outcome]
        return [*others, _joined(answers)] if answers else others

    def gather(self, decided: list[Event]) -> list[Event]:
        """Keep back the answers to a batch that was taken apart, until the last one is in."""
        leaving = []
        for event in decided:
            batch = next((batch for batch in self.open if event.request in batch.unanswered), None)
            if batch and event.outcome:
                batch.answers.append(event)
            else:
                leaving.append(event)
            cancels = event.source == "client" and event.method == "notifications/cancelled"
            if batch and (event.outcome or cancels):
                batch.unanswered -= {event.request}
            if event.kind == "closed":
                self.open = [batch for batch in self.open if batch.exchange != event.exchange]
        leaving += [_joined(b.answers) for b in self.open if b.answers and not b.unanswered]
        self.open = [batch for batch in self.open if batch.unanswered]
        return leaving

"""How a run's sessions would have started under other policy options."""

from msgspec.structs import replace

from recorder import rules
from recorder.core.events import Start
from recorder.log.choice import RecordedRun
from recorder.log.earlier import handed_on
from recorder.log.learning import RecentCalls
from recorder.log.reader import Log
from recorder.overlay import Overlay


class OtherStarts:
    def __init__(self, log: Log, overlay: Overlay) -> None:
        self._log, self._overlay = log, overlay
        self._learner = RecentCalls(log.connection)
        overlay.over()  # a bad policy file is reported even if the log is empty

    def of(self, run: RecordedRun) -> list[Start]:
        """One for each session, or none if no option was given."""
        log = self._log
        starts: list[Start] = []
        newest: dict[str, Start] = {}  # by server
        for each in run.sessions if self._overlay != Overlay() else ():
            start = rules.under(each.start, self._overlay.over(each.start.policy))
            was, now = each.start.policy.repeats, start.policy.repeats
            before = newest.get(start.name)
            with log.explained():
                if now.learn and not was.learn:
                    start = replace(start, learned=self._learner.learned(start.name, each.at))
                if now.warns and not was.warns and before and log.last(before.id).at <= each.at:
                    start = replace(start, recent=handed_on(before, log.events(before.id), each.at))
            starts.append(start)
            newest[start.name] = start
        return starts

"""Run a suite, and report on each of its calls and on the tools that it leaves out."""

from collections.abc import Iterator

from msgspec.structs import asdict, replace

from recorder.protocol.wire import Json
from recorder.terminal import printable
from recorder.transports.connect import Upstream
from replay.compare.checks import Report
from replay.compare.options import CompareOptions
from replay.suites.file import Suite
from replay.suites.live import SuiteRunner
from replay.verify.observed import observe


class SuiteReport(Report, frozen=True):
    unexercised: list[str] = []
    """The listed tools that no call ran."""

    @property
    def left_out(self) -> str:
        return f"No call exercised: {printable(', '.join(self.unexercised))}."

    def _summary(self) -> Iterator[str]:
        if self.unexercised:
            yield self.left_out
        yield from super()._summary()

    def as_json(self) -> Json:
        return super().as_json() | {"unexercised": self.unexercised}


def run_suite(
    suite: Suite, server: Upstream | None, timeout: float, options: CompareOptions
) -> SuiteReport:
    """Each check has the document that its snapshot should hold."""
    runner = SuiteRunner(suite, server, timeout)
    both = {key: [*own, *getattr(options, key)] for key, own in suite.options.items()}
    folder = suite.root / "snapshots" / suite.path.stem
    report = observe(runner.run, runner.secrets, replace(options, **both), folder)
    checks = zip(suite.calls, report.checks, strict=True)
    ran = {call.step.subject for call, check in checks if check.status != "skipped"}
    unexercised = [name for name in runner.tools if name not in ran]
    return SuiteReport(**asdict(report), unexercised=unexercised)

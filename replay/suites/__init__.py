"""A suite: a regression test as one YAML file of calls, with its answers in `snapshots/NAME/`.

`file` reads one, and `drafts` writes a first one. `live` turns a run of it into a transcript, and
`served` turns its snapshots into a log, so the comparison and the mock know nothing of suites.

- Every call that is listed and not switched off runs. Nothing else does, but the listing.
- No suite that is made from a log has a server: a command in a log is never run.
"""

from pathlib import Path

from recorder.log.reader import Log


def is_suite(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def open_recording(path: Path) -> Log:
    """A log, or a suite's snapshots as one."""
    if not is_suite(path):
        return Log(path)
    from replay.suites.served import SuiteLog  # the mock of a log starts sooner without it

    return SuiteLog(path)

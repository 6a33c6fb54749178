"""Set a process up to record: the log, redaction and the name of the server."""

import contextlib
import os
import re
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePath
from urllib.parse import urlsplit

from recorder.core.events import Event
from recorder.host import Host
from recorder.log.key import key
from recorder.log.writer import Writer
from recorder.policy import Policy
from recorder.protocol.wire import storable
from recorder.runs import run_id
from recorder.session import Setup, Sink
from recorder.terminal import warn
from recorder.transports.connect import Upstream

_LAUNCHER = re.compile(
    r"(python[\d.]*|node|npx|bunx?|deno|uvx?|pipx|docker|java|run|env|cmd|/c)(\.exe|\.cmd)?"
)
_FILLER = {"index", "main", "server", "__main__", "dist", "build", "src", "bin", "lib"}


@contextlib.contextmanager
def recording(
    log: Path,
    policy: Policy,
    upstream: Upstream,
    name: str | None = None,
    redact: bool = True,
    listens: bool = False,
    keep_seconds: float | None = None,
) -> Iterator[Setup]:
    """The setup for sessions that go into `log`. On leaving, all their events are in it."""
    setup = Setup(
        name or default_name(upstream),
        policy,
        key=key() if redact else None,
        secrets={**os.environ, **upstream.headers},
        issued=upstream.issued,
        command=upstream.command,
        url=upstream.logged_url,
        run=run_id(is_client_parent=not listens),
        home=os.path.expanduser("~"),
    )
    with contextlib.suppress(OSError):  # the folder may have been deleted
        setup.cwd = os.getcwd()
    with contextlib.ExitStack() as stack:
        upkeep = None
        if keep_seconds:
            upkeep = partial(_expire, log, storable(setup.name), keep_seconds)
        writer = stack.enter_context(contextlib.closing(Writer(log, upkeep)))
        setup.sink, setup.journal = writer.append, writer.owner
        setup.look_up = Host(writer.log, setup.cwd).look_up
        if policy.repeats.warns and (run := setup.run):
            from recorder.log.earlier import recent_calls  # other starts need no model of a call

            setup.recent = lambda: recent_calls(
                writer.log, run, storable(setup.name), setup.clock()
            )
        if policy.repeats.learn and policy.repeats.notes:
            from recorder.log.learning import Learner  # other starts need no model of a call

            learner = stack.enter_context(contextlib.closing(Learner(log, setup)))
            setup.sink = partial(learner.append, writer.append)
        if policy.guards or policy.edit:
            setup.sink = partial(_print_notices, set(), setup.sink)
        yield setup


def _print_notices(printed: set[str], sink: Sink, session_id: str, events: list[Event]) -> None:
    """Each once, however many sessions this process serves."""
    sink(session_id, events)
    for event in events:
        if event.action == "notice" and event.reason and event.reason not in printed:
            printed.add(event.reason)
            warn(event.reason)


def _expire(log: Path, name: str, seconds: float) -> Iterator[None]:
    from recorder.log.prune import expire  # in the writer's thread, so the start need not wait

    return expire(log, name, round((time.time() - seconds) * 1e6))


def default_name(upstream: Upstream) -> str:
    """The host of a URL, or the first word of a command that is not a launcher or an option."""
    if upstream.url:
        return urlsplit(upstream.url).hostname or "server"
    for word in upstream.command:
        path = PurePath(word)
        if re.fullmatch(r"(?!-)[\w@./:\\ -]+", word) and not _LAUNCHER.fullmatch(path.name):
            stem = re.sub(r"\.(py|[cm]?js|ts|jar|exe)$|(?<=.)[@:].*", "", path.name)
            parts = [stem, *reversed(path.parent.parts[-3:])]
            return next((part for part in parts if part not in _FILLER), stem)
    return PurePath(upstream.command[0]).name

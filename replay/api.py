"""Verify, snapshots, diff and the mock, for Python code. docs/testing.md has examples.

Bad input raises `recorder.errors.UserError`. A difference raises nothing: look at `Report.ok`.
"""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from msgspec.structs import replace

from recorder import tokens
from recorder.errors import UserError
from recorder.log.choice import Choice
from recorder.protocol import wire
from recorder.protocol.revisions import MODERN
from recorder.terminal import printable
from recorder.transports.connect import Upstream
from recorder.transports.fronts.listening import split_url
from replay.client import NoAnswer
from replay.compare import diff as diffing
from replay.compare.checks import Change, Check, Report
from replay.compare.differences import brief
from replay.compare.secrets import Secrets
from replay.compare.snapshots import Snapshots, folder_of
from replay.compare.steps import listed_tools, whole_listing
from replay.compare.transcripts import read_transcripts
from replay.mock.command import MockServer
from replay.verify import TIMEOUT_SECONDS
from replay.verify.baseline import Baseline
from replay.verify.run import run as run_checks
from replay.verify.server import LiveServer

__all__ = [
    "Change",
    "Check",
    "MockServer",
    "Report",
    "Server",
    "Upstream",
    "assert_listing_fits",
    "diff",
    "snapshot",
    "verify",
]

File = str | PathLike[str]
Server = Sequence[File] | str | Upstream
"""A command as a list of words, a URL, or an `Upstream` for a URL that needs headers."""


def verify(
    log: File,
    server: Server,
    *,
    allow: Sequence[str] = (),
    ignore: Sequence[str] = (),
    patterns: Sequence[str] = (),
    timeout: float = TIMEOUT_SECONDS,
    session: str | None = None,
    name: str | None = None,
    run: str | None = None,
    last: bool = False,
    since: str | None = None,
) -> Report:
    """Send a log's safe requests to a live server, and compare its answers with the log's.

    `allow` has globs for other tools to run, `ignore` paths to leave out, and `patterns` regular
    expressions for more text to normalise.
    """
    live = _upstream(server)
    choice = Choice(session, name, run, last, since)
    baseline = _baseline(log, choice, ignore, patterns, live)
    return run_checks(baseline, live, _each(allow), timeout)


def snapshot(
    log: File,
    server: Server | None = None,
    *,
    folder: File = "snapshots",
    update: bool = False,
    allow: Sequence[str] = (),
    ignore: Sequence[str] = (),
    patterns: Sequence[str] = (),
    timeout: float = TIMEOUT_SECONDS,
    session: str | None = None,
    name: str | None = None,
    run: str | None = None,
    last: bool = False,
    since: str | None = None,
) -> Report:
    """Hold a live server's answers, or else the recorded ones, against the files in `folder`."""
    live = None if server is None else _upstream(server)
    choice = Choice(session, name, run, last, since)
    baseline = _baseline(log, choice, ignore, patterns, live)
    report = run_checks(baseline, live, _each(allow), timeout) if live else baseline.as_recorded()
    files = Snapshots(folder_of(Path(folder), Path(log), choice), update, "--update")
    return replace(report, checks=[*map(files.match, report.checks), *files.stale(report.checks)])


def diff(
    old: File,
    new: File,
    *,
    ignore: Sequence[str] = (),
    patterns: Sequence[str] = (),
    old_session: str | None = None,
    new_session: str | None = None,
    old_run: str | None = None,
    new_run: str | None = None,
    name: str | None = None,
) -> Report:
    """Compare two recordings call by call: arguments and answers."""
    before = diffing.read(Path(old), Choice(old_session, name, old_run))
    after = diffing.read(Path(new), Choice(new_session, name, new_run))
    return diffing.compare(before, after, _each(ignore), _each(patterns))


def assert_listing_fits(server: Server, budget: int, timeout: float = TIMEOUT_SECONDS) -> int:
    """Fail if a server's tool listing, all pages, is over `budget` tokens. Returns its tokens."""
    __tracebackhide__ = True  # for pytest
    live = _upstream(server)
    try:
        with LiveServer(live, Secrets(live), timeout) as client:
            params: wire.Json = {}
            if client.initialize().get("error") is not None:
                params["_meta"] = {wire.VERSION_KEY: MODERN, wire.CAPABILITIES_KEY: {}}
            listing = whole_listing(client.list_tools(params))
    except NoAnswer as error:
        raise AssertionError(f"The server gave no tool listing: {error}.") from None
    if "error" in listing:
        raise AssertionError(f"The server gave no tool listing: {brief(listing['error'])}.")
    sizes = {name: tool.characters for name, tool in listed_tools(listing).items()}
    total = tokens.estimate(sum(sizes.values()))
    if total > budget:
        largest = sorted(sizes, key=lambda name: -sizes[name])[:5]
        shares = ", ".join(
            f"{printable(name)} {tokens.estimate(sizes[name]):,}" for name in largest
        )
        raise AssertionError(
            f"The listing of {len(sizes)} tools takes {total:,} tokens, over the budget of "
            f"{budget:,}. Largest: {shares}. {tokens.METHOD}"
        )
    return total


def _baseline(
    log: File,
    choice: Choice,
    ignore: Sequence[str],
    patterns: Sequence[str],
    live: Upstream | None,
) -> Baseline:
    secrets = Secrets(live)
    transcripts = read_transcripts(Path(log), choice, "server", secrets)
    return Baseline(transcripts, secrets, _each(ignore), _each(patterns))


def _upstream(server: Server) -> Upstream:
    if isinstance(server, Upstream):
        return server
    if isinstance(server, str) and "://" in server:
        split_url(server, "The server's URL", ("http", "https", "ws", "wss"))
        return Upstream(url=server)
    if isinstance(server, str) or not server:
        raise UserError('A server is a URL, or a command as a list such as ["python", "app.py"].')
    return Upstream(tuple(map(str, server)))


def _each(given: Sequence[str]) -> list[str]:
    """A lone string is one item: as a list of letters, `allow="get_*"` would allow `*`."""
    return [given] if isinstance(given, str) else list(given)

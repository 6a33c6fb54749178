"""Verify, snapshots, diff and the mock, for Python code. docs/testing.md has examples.

Bad input raises `recorder.errors.UserError`. A difference raises nothing: look at `Report.ok`.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from recorder import tokens
from recorder.errors import UserError
from recorder.log.choice import EVERY, Choice
from recorder.terminal import printable
from recorder.transports.connect import Upstream
from recorder.transports.fronts.listening import split_url
from replay.client import NoAnswer
from replay.compare import diff as diffing
from replay.compare.checks import Change, Check, Report
from replay.compare.options import CompareOptions
from replay.compare.secrets import Secrets
from replay.compare.snapshots import Snapshots, folder_of
from replay.compare.steps import listed_tools
from replay.compare.transcripts import read_transcripts
from replay.mock.command import MockServer
from replay.suites import is_suite
from replay.suites.check import run_suite
from replay.suites.file import Suite
from replay.suites.live import live_listing
from replay.verify import TIMEOUT_SECONDS
from replay.verify.baseline import Baseline
from replay.verify.run import run as run_checks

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
Server = Sequence[File] | str | Upstream | object
"""A command as a list of words, a URL, an `Upstream` for a URL that needs headers, the SDK's
`StdioServerParameters`, or a server object of the SDK or fastmcp, or a function that makes one."""


def verify(
    log: File,
    server: Server | None = None,
    *,
    env: Mapping[str, str] | None = None,
    cwd: File | None = None,
    allow: Sequence[str] = (),
    ignore: Sequence[str] = (),
    patterns: Sequence[str] = (),
    maps: Sequence[str] = (),
    varies: Sequence[str] = (),
    exact: Sequence[str] = (),
    strict: bool = False,
    breaking_only: bool = False,
    timeout: float | None = None,
    session: str | None = None,
    name: str | None = None,
    run: str | None = None,
    last: bool = False,
    since: str | None = None,
) -> Report:
    """Send a log's safe requests to a live server, and compare its answers with the log's.

    A suite's answers are compared with its snapshots, and it may name its own server.
    The options are those of `replay verify`, with a list for each that can be repeated.
    """
    options = {key: value for key, value in locals().items() if key not in ("log", "server")}
    if is_suite(Path(log)):
        return snapshot(log, server, **options)
    if server is None:
        raise UserError("Give the server's command after --, or its --url.")
    return answers(log, server, **options)


def snapshot(
    log: File,
    server: Server | None = None,
    *,
    folder: File | None = None,
    update: bool = False,
    allow: Sequence[str] = (),
    ignore: Sequence[str] = (),
    patterns: Sequence[str] = (),
    timeout: float | None = None,
    session: str | None = None,
    name: str | None = None,
    **options: Any,
) -> Report:
    """Hold a live server's answers, or else the recorded ones, against the files in `folder`.

    That is `snapshots`: beside a suite, and for a log in this folder. `options` are `verify`'s.
    """
    options |= {"session": session, "name": name, "timeout": timeout}
    options |= {"allow": allow, "ignore": ignore, "patterns": patterns}
    root = folder or (Path(log).parent if is_suite(Path(log)) else Path()) / "snapshots"
    files = snapshots_in(Path(root), Path(log), options, update, "--update")
    report = answers(log, server, folder=files.folder, **options)
    return replace(report, checks=[*map(files.match, report.checks), *files.stale(report.checks)])


def snapshots_in(
    root: Path, log: Path, options: Mapping[str, Any], update: bool, how: str
) -> Snapshots:
    folder, breaking_only = folder_of(root, log, choice_in(options)), options.get("breaking_only")
    no_server = {key: value for key, value in options.items() if key != "server"}
    recorded = partial(answers, log, folder=folder, **no_server)
    return Snapshots(folder, update, how, bool(breaking_only), recorded)


def answers(
    log: File,
    server: Server | None = None,
    *,
    folder: Path | None = None,
    env: Mapping[str, str] | None = None,
    cwd: File | None = None,
    allow: Sequence[str] = (),
    timeout: float | None = None,
    **others: Any,
) -> Report:
    """One run, not yet held against snapshots: what `verify`, `snapshot` and pytest share.

    A suite's snapshots, in `folder` or else beside it, tell which of its values are fixed.
    """
    choice, live = choice_in(others), None if server is None else _upstream(server)
    options = _options(**{key: others[key] for key in others if not hasattr(choice, key)})
    if is_suite(Path(log)):
        if allow or choice != EVERY:
            raise UserError("A suite has no sessions to choose, and needs no --allow.")
        suite = Suite(Path(log))
        suite.server = _placed(suite.server, env, cwd)
        limit = (suite.timeout or TIMEOUT_SECONDS) if timeout is None else timeout
        folder = folder or folder_of(suite.root / "snapshots", suite.path, choice)
        return run_suite(suite, live and _placed(live, env, cwd), limit, options, folder)
    live = live and _placed(live, env, cwd)
    secrets = Secrets(live)
    transcripts = read_transcripts(Path(log), choice, "server", secrets)
    baseline = Baseline(transcripts, secrets, options)
    if live is None:
        return baseline.as_recorded()
    limit = TIMEOUT_SECONDS if timeout is None else timeout
    return run_checks(baseline, live, _each(allow), limit)


def choice_in(options: Mapping[str, Any]) -> Choice:
    return Choice(**{key: options[key] for key in options.keys() & Choice.__struct_fields__})


def diff(
    old: File,
    new: File,
    *,
    ignore: Sequence[str] = (),
    patterns: Sequence[str] = (),
    maps: Sequence[str] = (),
    varies: Sequence[str] = (),
    exact: Sequence[str] = (),
    breaking_only: bool = False,
    old_session: str | None = None,
    new_session: str | None = None,
    old_run: str | None = None,
    new_run: str | None = None,
    last: bool = False,
    name: str | None = None,
) -> Report:
    """Compare two recordings call by call: arguments and answers."""
    before = diffing.read(Path(old), Choice(old_session, name, old_run, last and not old_run))
    after = diffing.read(Path(new), Choice(new_session, name, new_run, last and not new_run))
    lists = {"ignore": ignore, "patterns": patterns, "maps": maps, "varies": varies, "exact": exact}
    return diffing.compare(before, after, _options(False, breaking_only, **lists))


def assert_listing_fits(server: Server, budget: int, timeout: float = TIMEOUT_SECONDS) -> int:
    """Fail if a server's tool listing, all pages, is over `budget` tokens. Returns its tokens."""
    __tracebackhide__ = True  # for pytest
    try:
        listing = live_listing(_upstream(server), timeout)
    except NoAnswer as error:
        raise AssertionError(f"The server gave no tool listing: {error}.") from None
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


def _options(strict: bool = False, breaking_only: bool = False, **lists: Any) -> CompareOptions:
    given = {key: _each(value) for key, value in lists.items()}
    return CompareOptions(**given, strict=strict, breaking_only=breaking_only)


def _upstream(server: Any) -> Upstream:
    if isinstance(server, Upstream):
        return server
    if isinstance(server, str) and "://" in server:
        split_url(server, "The server's URL", ("http", "https", "ws", "wss"))
        return Upstream(url=server)
    if isinstance(server, str | PathLike) or not server:
        raise UserError('A server is a URL, or a command as a list such as ["python", "app.py"].')
    if isinstance(server, Sequence):
        return Upstream(tuple(map(str, server)))
    if hasattr(server, "command"):  # StdioServerParameters, of any version of the SDK
        command = _upstream([server.command, *server.args])
        return _placed(command, getattr(server, "env", None), getattr(server, "cwd", None))
    from replay.verify.in_process import InProcessServer  # the SDK is slow to import

    return Upstream(in_process=partial(InProcessServer, server))


def _placed(server: Upstream, env: Mapping[str, str] | None, cwd: File | None) -> Upstream:
    if (env or cwd) and (server.url or server.in_process):
        raise UserError("`env` and `cwd` are for a server that is started by a command.")
    if cwd and not Path(cwd).is_dir():
        raise UserError(f"The server's folder {cwd} does not exist.")
    added = {name: str(value) for name, value in (env or {}).items()}
    folder = str(Path(cwd).absolute()) if cwd else server.cwd
    return replace(server, env={**server.env, **added}, cwd=folder)


def _each(given: Sequence[str]) -> list[str]:
    """A lone string is one item: as a list of letters, `allow="get_*"` would allow `*`."""
    return [given] if isinstance(given, str) else list(given)

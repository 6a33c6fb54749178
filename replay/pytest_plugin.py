"""Recordings as pytest tests. Opt in with `pytest_plugins = ["replay.pytest_plugin"]`.

It has no entry point on purpose: loaded everywhere, it would break any project with a replay.py.
Logs and suites are found from the test file's folder. A suite's snapshots are in `snapshots/`
beside it, and a log's in `snapshots/` at pytest's root.
"""

import contextlib
import gc
import inspect
import pickle
from collections.abc import Callable, Generator, Iterator, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any, Protocol, cast

import pytest
from filelock import FileLock

from recorder.errors import UserError
from replay import api
from replay.compare.checks import Check, Report
from replay.compare.options import CompareOptions
from replay.compare.secrets import Secrets
from replay.compare.snapshots import Snapshots
from replay.compare.transcripts import read_transcripts
from replay.mock.command import MockServer
from replay.suites import is_suite
from replay.suites.check import SuiteReport
from replay.suites.file import Suite
from replay.verify.baseline import Baseline

_MOCKS = pytest.StashKey[contextlib.ExitStack]()
_REPORTS = pytest.StashKey[dict[str, Report]]()
_UNEXERCISED = "replay_unexercised"
_OWNERS = pytest.StashKey[dict[Path, Path]]()


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    # Syrupy has the same option, and only one may add it. With `-p` it would load after us.
    pluginmanager.load_setuptools_entrypoints("pytest11", name="syrupy")
    if not pluginmanager.has_plugin("syrupy"):
        parser.addoption("--snapshot-update", action="store_true", help="Write replay's snapshots.")
    parser.addini("replay_snapshots", "The folder of replay's snapshots.", default="snapshots")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "replay(log, server=..., **options): run the test for each recorded call. "
        "The options are those of replay.api.verify.",
    )
    # Syrupy deletes what it does not know in its own folders, and one of those may be ours.
    theirs = Path(config.getoption("snapshot_dirname", "")).name
    if theirs in (*Path(config.getini("replay_snapshots")).parts, "snapshots"):
        ignored = config.option.ignore_file_extensions or []
        config.option.ignore_file_extensions = [*ignored, "json"]


class _Mark:
    """One `replay` mark: a log, its options and its folder of snapshots."""

    def __init__(self, node: pytest.Item, mark: pytest.Mark) -> None:
        if len(mark.args) != 1:
            raise UserError("pytest.mark.replay takes one log, and options by keyword.")
        if unknown := sorted(mark.kwargs.keys() - inspect.signature(api.verify).parameters):
            raise UserError(f"pytest.mark.replay has no option {unknown[0]}.")
        self.log = (node.path.parent / mark.args[0]).resolve()
        self.options = dict(mark.kwargs)
        root = node.config.rootpath / node.config.getini("replay_snapshots")
        self.suite = Suite(self.log) if is_suite(self.log) else None
        if self.suite:
            root = self.log.parent / "snapshots"
        if self.options.get("cwd"):
            self.options["cwd"] = node.path.parent / self.options["cwd"]
        update = node.config.getoption("--snapshot-update")
        self.snapshots = api.snapshots_in(root, self.log, self.options, update, "--snapshot-update")
        self.key = repr((self.log, self.options))
        folder = self.snapshots.folder
        owner = node.config.stash.setdefault(_OWNERS, {}).setdefault(folder, self.log)
        if owner != self.log:
            raise UserError(f"{owner} and {self.log} would share {folder}. Rename one.")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "recorded_call" not in metafunc.fixturenames:
        return
    with _explained():
        mark = metafunc.definition.get_closest_marker("replay")
        if mark is None:
            raise UserError("recorded_call needs @pytest.mark.replay(LOG, server=...).")
        replay = _Mark(metafunc.definition, mark)
        if replay.suite:
            steps = [call.step for call in replay.suite.calls]
        else:
            secrets = Secrets()
            transcripts = read_transcripts(
                replay.log, api.choice_in(replay.options), "server", secrets
            )
            steps = Baseline(transcripts, secrets, CompareOptions()).steps
        if not any(step.is_call for step in steps):
            raise UserError(f"{replay.log} holds no call to check.")
    calls = [pytest.param((replay, index), id=step.name) for index, step in enumerate(steps)]
    metafunc.parametrize("recorded_call", calls, indirect=True)


class CheckedCall:
    """One recorded request, with what the live server has answered to it."""

    def __init__(
        self, check: Check, snapshots: Snapshots, all_checks: list[Check] | None, in_suite: bool
    ) -> None:
        self.check, self._in_suite = check, in_suite
        self._snapshots, self._all_checks = snapshots, all_checks

    def assert_unchanged(self) -> None:
        """Fail if the live answer differs from the recorded one: for a suite, its snapshot."""
        if self._in_suite:
            self.assert_matches_snapshot()
        else:
            _require([self.check])

    def assert_matches_snapshot(self) -> None:
        """Fail if the live answer differs from its snapshot. `--snapshot-update` writes that."""
        with _explained():
            stale = self._snapshots.stale(self._all_checks) if self._all_checks else []
            _require([self._snapshots.match(self.check), *stale])


@pytest.fixture
def recorded_call(request: pytest.FixtureRequest) -> CheckedCall:
    """Each call of the log that the test's `replay` mark names."""
    replay, index = request.param
    options = dict(replay.options)
    has_own = replay.suite and (replay.suite.server.command or replay.suite.server.url)
    if "server" not in options and not has_own:
        options["server"] = request.getfixturevalue("replay_server")
    # Tests share a run if they stand together, with equal marks and equal other parameters.
    others = request.node.callspec.params | {"recorded_call": None}
    run = f"{replay.key} {request.node.parent.nodeid} {others}"
    reports = request.config.stash.setdefault(_REPORTS, {})
    if run not in reports:
        with _explained(), _collecting_seldom():
            reports[run] = _run_once(request, run, lambda: api.answers(replay.log, **options))
    report = reports[run]
    check = report.checks[index]
    if index == 0 and isinstance(report, SuiteReport) and report.unexercised:
        request.node.user_properties.append((_UNEXERCISED, f"{replay.log.name}: {report.left_out}"))
    if index == 0 and report.is_empty:
        pytest.fail(str(report), pytrace=False)
    if check.status == "skipped":
        pytest.skip(check.reason)
    # The first test that runs also answers for the snapshots that belong to none.
    is_first = check is next(each for each in report.checks if each.status != "skipped")
    all_checks = report.checks if is_first else None
    return CheckedCall(check, replay.snapshots, all_checks, bool(replay.suite))


@pytest.fixture(scope="session")
def _shared_folder(tmp_path_factory: pytest.TempPathFactory, pytestconfig: pytest.Config) -> Path:
    """A folder of this run that all of pytest-xdist's workers see."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if hasattr(pytestconfig, "workerinput") else own


def _run_once(request: pytest.FixtureRequest, name: str, verify: Callable[[], Report]) -> Report:
    """A log is run once and whole, whichever tests are chosen: calls build on one another."""
    if not hasattr(request.config, "workerinput"):
        return verify()
    file: Path = request.getfixturevalue("_shared_folder") / _file_name(name)
    with FileLock(f"{file}.lock"):
        if file.exists():
            return cast(Report, pickle.loads(file.read_bytes()))
        report = verify()
        file.write_bytes(pickle.dumps(report))
    return report


class MockServerFactory(Protocol):
    def __call__(
        self, log: api.File, *options: str, record: Sequence[api.File] | None = None
    ) -> MockServer: ...


@pytest.fixture
def mock_server(
    request: pytest.FixtureRequest, _shared_folder: Path
) -> Iterator[MockServerFactory]:
    """Gives a `MockServer` for a log, and fails the test if a request has no recorded answer.

    If the log is missing, every test of this run records into it from the `record` command.
    """

    def serve(log: api.File, *options: str, record: Sequence[api.File] | None = None) -> MockServer:
        path = (request.path.parent / log).resolve()
        is_new = _shared_folder / _file_name(path)
        if not path.exists():
            is_new.touch()
        with _explained():
            server = MockServer(path, *options, record=record if is_new.exists() else None)
        return mocks.enter_context(server)

    with contextlib.ExitStack() as mocks:
        request.node.stash[_MOCKS] = mocks
        yield serve


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """A miss fails the test itself, where the fixture's teardown could only add an error."""
    __tracebackhide__ = True
    try:
        return (yield)
    finally:
        if _MOCKS in item.stash:
            try:
                item.stash[_MOCKS].close()
            except AssertionError as misses:
                raise pytest.fail.Exception(str(misses), pytrace=False) from None


def pytest_terminal_summary(terminalreporter: Any) -> None:
    reports = (report for found in terminalreporter.stats.values() for report in found)
    properties = (pair for report in reports for pair in getattr(report, "user_properties", ()))
    for line in sorted({line for name, line in properties if name == _UNEXERCISED}):
        terminalreporter.write_line(line)


def _file_name(*parts: object) -> str:
    return f"replay-{sha256(repr(parts).encode()).hexdigest()[:16]}"


def _require(checks: list[Check]) -> None:
    if faults := [str(check) for check in checks if not check.ok]:
        pytest.fail("\n".join(faults), pytrace=False)


@contextlib.contextmanager
def _collecting_seldom() -> Iterator[None]:
    """As the command does. Each full collection would also look through all of pytest's items."""
    usual = gc.get_threshold()
    gc.set_threshold(200_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None

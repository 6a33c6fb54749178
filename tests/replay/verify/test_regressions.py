"""No regression passes by default, whether against a log, its snapshots or a suite."""

import ast
import json
import re
import sys
import time
from base64 import b64encode
from pathlib import Path
from uuid import uuid4
from xml.etree import ElementTree

import pytest

from recorder.errors import UserError
from replay.api import Upstream, snapshot, verify
from replay.compare.snapshots import read
from replay.normalise.places import HOME_VARIABLE
from tests.support.commands import one_line_error, replay
from tests.support.playbook import Playbook, text_result
from tests.support.shopping import shop, shopping

TIMES = ["zone", "offset", "format", "expiry", "longer", "millis", "coarse"]
IDS = ["prefix", "short", "upper", "constant", "version", "leaked"]
SECRETS = ["granted", "coin", "unmasked"]
FIXED = ["owner", "report", "renamed"]
GIVING = """
import json, sys
for request in map(json.loads, sys.stdin):
    print(request["method"], file=open(sys.argv[1] + ".calls", "a"))
    if "id" in request:
        result = json.load(open(sys.argv[1])) if "call" in request["method"] else {"tools": []}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


def record(log, *tools, **setup):
    with shopping(log, "more", **setup) as client:
        for tool in tools:
            client.call(tool)
    return log


def failing(report):
    return {check.name: check.status for check in report.checks if not check.ok}


@pytest.fixture
def elsewhere(tmp_path, monkeypatch):
    """Moves to a machine with another key."""
    return lambda: monkeypatch.setenv("RECORDER_HOME", str(tmp_path / "another machine"))


@pytest.mark.parametrize("planted", [None, *TIMES, *IDS])
def test_what_varies_keeps_its_shape(tmp_path, planted):
    report = verify(record(tmp_path / "a.db", "session"), shop("more", str(planted)))

    assert failing(report) == ({"session-1": "changed"} if planted else {})
    if planted == "expiry":
        assert "<time unix-s at +30s> is now <time unix-s>" in str(report)


@pytest.mark.parametrize("planted", [None, *SECRETS, *FIXED])
def test_looking_random_or_secret_is_no_excuse(tmp_path, planted):
    report = verify(record(tmp_path / "a.db", "account"), shop("more", str(planted)))

    assert failing(report) == ({"account-1": "changed"} if planted else {})
    assert "4f9Tq2Lm" not in repr(report)


class TestOnAnotherMachine:
    def test_a_secret_that_cannot_be_compared_is_no_pass_until_a_snapshot_has_it(
        self, tmp_path, elsewhere
    ):
        log = record(tmp_path / "a.db", "account")
        assert snapshot(log, shop("more"), folder=tmp_path, update=True).ok
        elsewhere()

        assert failing(verify(log, shop("more"))) == {"account-1": "unsure"}
        assert snapshot(log, shop("more"), folder=tmp_path).ok
        assert not snapshot(log, shop("more", "granted"), folder=tmp_path).ok

    def test_the_user_s_own_secret_leaves_no_fingerprint(self, tmp_path, elsewhere, monkeypatch):
        suite = tmp_path / "a.yaml"
        suite.write_text("calls: [{tool: account}]")
        monkeypatch.setenv("SHOP_TOKEN", "correct-horse-battery")
        snapshot(suite, shop("more", "unmasked"), update=True)
        elsewhere()
        monkeypatch.setenv("SHOP_TOKEN", "another-key-entirely-77")

        stored = (tmp_path / "snapshots/a/account-1.json").read_text()
        assert '"api_key": "<secret-1>"' in stored and '"authorization": "<secret #' in stored
        assert snapshot(suite, shop("more", "unmasked")).ok

    @pytest.fixture
    def located(self, tmp_path, monkeypatch):
        """A log from Ada's checkout, and a server in Bob's."""
        ada, bob = (tmp_path / name / "my shop" for name in ("ada", "bob"))
        for folder in ada, bob:
            folder.mkdir(parents=True)
        with monkeypatch.context() as patch:
            patch.chdir(ada)
            patch.setenv(HOME_VARIABLE, str(ada.parent))
            with shopping(tmp_path / "a.db", "more", cwd=str(ada), home=str(ada.parent)) as client:
                client.call("locate", path=str(ada / "a.txt"))
                client.call("locate", path=(ada / "b.txt").as_uri())
                client.call("locate", path="/srv/data/c.txt")
        server = Upstream(tuple(shop("more")), env={HOME_VARIABLE: str(bob.parent)}, cwd=str(bob))
        return tmp_path / "a.db", server, bob

    def test_folders_are_mapped_and_no_snapshot_names_a_user(self, located, tmp_path, monkeypatch):
        log, server, bob = located
        monkeypatch.setenv("SHOP_CALLS", str(calls := tmp_path / "calls"))

        assert verify(log, server, maps=["/srv/data=/mnt/new/"]).ok
        sent = [json.loads(line)["arguments"]["path"] for line in calls.read_text().splitlines()]
        assert sent == [str(bob / "a.txt"), (bob / "b.txt").as_uri(), "/mnt/new/c.txt"]

        snapshot(log, folder=tmp_path, update=True)
        assert snapshot(log, server, folder=tmp_path, maps=["/srv/data=/mnt/new"]).ok
        stored = "".join(file.read_text() for file in tmp_path.glob("a/locate-*.json"))
        stored = stored.replace("\\\\", "/")  # as JSON spells a path of Windows
        assert "${root}/a.txt" in stored and "${home}/.shoprc" in stored and "ada" not in stored

    def test_that_can_be_switched_off(self, located):
        assert not verify(*located[:2], exact=["folder"]).ok


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    suite = tmp_path_factory.mktemp("suite") / "a.yaml"
    suite.write_text("calls: [{tool: session}, {tool: account}]")
    assert snapshot(suite, shop("more"), update=True).ok
    return suite


class TestASuite:
    def test_a_token_says_what_shape_the_value_has(self, suite):
        stored = json.loads((suite.parent / "snapshots/a/session-1.json").read_text())

        assert stored["result"]["content"][0]["text"] == {
            "issued": "<time %Y-%m-%dT%H:%M:%S.%f+00:00>",
            "expires": "<number> <time unix-s at +30s>",
            "request": "req_<id-1, 24 chars, hex>",
            "trace": "<uuid-1>",
        }

    @pytest.mark.parametrize(
        ("planted", "failed"),
        [
            (["shuffled"], set()),
            (["zone", "granted"], {"session-1", "account-1"}),
            (["longer", "owner"], {"session-1", "account-1"}),
            (["constant", "renamed"], {"session-1", "account-1"}),
            (["noise", "short"], {"initialize-1", "session-1"}),
        ],
    )
    def test_it_catches_a_change_under_another_key(
        self, suite, elsewhere, next_second, planted, failed
    ):
        elsewhere()

        assert failing(snapshot(suite, shop("more", *planted))).keys() == failed

    def test_only_breaking_changes_to_a_listing_need_fail(self, tmp_path):
        (suite := tmp_path / "a.yaml").write_text("calls: [{tool: stock}]")
        options = {"breaking_only": True}
        snapshot(suite, shop("more"), update=True, **options)

        assert snapshot(suite, shop("more", "described"), **options).ok
        assert not snapshot(suite, shop("more", "required"), **options).ok


class TestASnapshotOfAnyResult:
    @pytest.fixture
    def check(self, tmp_path):
        """Runs a suite on a server that gives this result."""
        (suite := tmp_path / "a.yaml").write_text("calls: [{tool: any}]")

        def check(result, **options):
            (file := tmp_path / "result.json").write_text(json.dumps(result))
            return failing(snapshot(suite, [sys.executable, "-c", GIVING, file], **options))

        return check

    @pytest.mark.parametrize(
        ("before", "after"),
        [
            (text_result('{"a": 1}'), text_result({"a": 1})),
            (text_result("a\nb"), text_result('{"lines": ["a", "b"]}')),
            ({"structuredContent": {"text": [1]}}, {"structuredContent": {"text": "[1]"}}),
        ],
    )
    def test_opening_up_a_text_hides_no_change(self, check, before, after):
        assert check(before, update=True) == {}

        assert check(after) == {"any-1": "changed"}

    @pytest.mark.parametrize("text", ["<uuid-1>", "<\\uuid-1>", '["\\u003cuuid-1>"]'])
    def test_a_text_that_looks_like_a_token_is_none(self, check, tmp_path, text):
        options = {"varies": ["uuid"]}
        check(text_result(re.sub("(<|.u003c).*>", str(uuid4()), text)), update=True, **options)

        assert check(text_result(text), **options) == {"any-1": "changed"}
        assert check(text_result(text), update=True) == check(text_result(text)) == {}
        served = read(tmp_path / "snapshots/a/any-1.json")["result"]
        assert served == text_result(text.replace("\\u003c", "<"))

    def test_nor_is_such_a_text_in_a_file(self, check, tmp_path):
        def file(text):
            resource = {"uri": "file:///a", "blob": b64encode(text.encode()).decode()}
            return {"content": [{"type": "resource", "resource": resource}]}

        check(file(f"job {uuid4()}"), update=True, varies=["uuid"])

        assert check(file("job <uuid-1>"), varies=["uuid"]) == {"any-1": "changed"}
        check(file("job <uuid-1>"), update=True)
        assert read(tmp_path / "snapshots/a/any-1.json")["result"] == file("job <uuid-1>")

    def test_a_fixed_value_that_the_snapshot_has_makes_no_write_run_twice(self, check, tmp_path):
        result = text_result("Sent to 3f2b8a10-1111-4222-8333-444455556666")
        check(result, update=True)
        (calls := tmp_path / "result.json.calls").unlink()

        assert check(result) == {}
        assert calls.read_text().count("tools/call") == 1

    def test_a_fixed_time_stays_fixed_when_the_clock_reaches_it(self, check, tmp_path):
        check(text_result("opens TIME"), update=True)
        file, now = tmp_path / "snapshots/a/any-1.json", time.strftime("%H:%M:%S")
        file.write_text(file.read_text().replace("TIME", now))

        assert check(text_result(f"opens {now}")) == {}

    def test_json_that_has_lines_is_served_as_json(self, check, tmp_path):
        check(result := text_result('{"lines": ["a", "b"]}'), update=True)

        assert read(tmp_path / "snapshots/a/any-1.json")["result"] == result

    @pytest.mark.parametrize("short", ["4821", "sunshine"])
    def test_a_short_secret_gets_a_fingerprint_only_under_a_key(
        self, check, tmp_path, monkeypatch, short
    ):
        result = {"structuredContent": {"password": short}}

        assert check(result, update=True) == {"any-1": "unsure"}
        assert not (tmp_path / "snapshots/a/any-1.json").exists()
        monkeypatch.setenv("REPLAY_SNAPSHOT_KEY", "known to the team")
        assert check(result, update=True) == check(result) == {}
        assert check({"structuredContent": {"password": "4822"}}) == {"any-1": "changed"}


class TestTheSecondRun:
    @pytest.fixture
    def calls(self, tmp_path, monkeypatch):
        def calls(log, server, **options):
            (file := tmp_path / "calls").write_text("")
            monkeypatch.setenv("SHOP_CALLS", str(file))
            report = verify(log, server, **options)
            return report, [json.loads(line)["name"] for line in file.read_text().splitlines()]

        return calls

    def test_it_runs_no_write_that_was_not_allowed_and_goes_no_further_than_needed(
        self, tmp_path, calls
    ):
        report, names = calls(record(tmp_path / "a.db", "delete", "export", "serial"), shop("more"))

        assert report.ok and names == ["export", "serial", "export"]

    @pytest.mark.parametrize(
        "options", [{"varies": ["uuid", "tmp"]}, {"ignore": ["**.text"]}, {"patterns": ["job .*"]}]
    )
    def test_there_is_none_where_the_user_has_said_what_varies(self, tmp_path, calls, options):
        report, names = calls(record(tmp_path / "a.db", "export"), shop("more"), **options)

        assert report.ok and names == ["export"]

    def test_it_stops_writing_once_it_finds_what_the_first_run_left(self, tmp_path, monkeypatch):
        (folder := tmp_path / "files").mkdir()
        monkeypatch.setenv("SHOP_FILES", str(folder))
        for name in "note-1", "note-2":
            (folder / name).touch()
        with shopping(log := tmp_path / "a.db", "files") as client:
            client.call("remove", id=json.loads(client.call("oldest"))["id"])
            client.call("export")
        (folder / "note-1").touch()

        assert verify(log, shop("files"), allow=["remove"]).ok
        assert [file.name for file in folder.iterdir()] == ["note-2"]

    def test_a_total_that_grows_with_each_run_is_not_seen_to_vary(self, tmp_path, monkeypatch):
        monkeypatch.setenv("SHOP_BALANCE", str(ledger := tmp_path / "ledger"))
        with shopping(log := tmp_path / "a.db", "bank") as client:
            client.call("deposit")

        ledger.unlink()
        assert failing(verify(log, shop("bank", "doubled"), allow=["*"])) == {"deposit-1": "unsure"}
        ledger.unlink()
        assert snapshot(log, shop("bank"), allow=["*"], folder=tmp_path, update=True).ok
        assert "10000 cents" in (tmp_path / "a/deposit-1.json").read_text()

    @pytest.mark.posix("sh")
    def test_if_it_gives_no_such_value_that_is_no_pass(self, tmp_path):
        log = record(tmp_path / "a.db", "export")
        once = f"mkdir '{tmp_path}/started' && exec \"$@\""

        report = verify(log, ["sh", "-c", once, "sh", *shop("more")])

        assert failing(report) == {"export-1": "unsure"} and "--varies uuid" in str(report)

    @pytest.mark.posix("sh")
    def test_nor_is_such_a_value_written_for_a_suite(self, tmp_path):
        (suite := tmp_path / "a.yaml").write_text("calls: [{tool: export}]")
        once = f"mkdir '{tmp_path}/started' && exec \"$@\""

        report = snapshot(suite, ["sh", "-c", once, "sh", *shop()], update=True)

        assert failing(report) == {"export-1": "unsure"}
        assert not (tmp_path / "snapshots/a/export-1.json").exists()


@pytest.mark.parametrize(
    ("kind", "tool"),
    [
        ("time", "export"),
        ("uuid", "export"),
        ("tmp", "export"),
        ("secret", "login"),
        ("id", "task"),
    ],
)
def test_each_normaliser_can_be_switched_off(tmp_path, kind, tool):
    with shopping(log := tmp_path / "a.db") as client:
        client.ask("tools/call", name=tool, arguments={})

    assert failing(verify(log, shop(), exact=[kind])) == {f"{tool}-1": "changed"}


def test_new_lines_on_stdout_fail_unless_ignored(tmp_path):
    log = record(tmp_path / "a.db", "account")
    options = {"varies": ["tmp"]}

    assert "debug: looking up" in str(report := verify(log, shop("more", "noise"), **options))
    assert not report.ok
    assert verify(log, shop("more", "noise"), ignore=["stdout"], **options).ok


def test_a_read_that_raises_after_a_skipped_write_fails(tmp_path):
    with shopping(log := tmp_path / "a.db") as client:
        client.call("order", item="tea")
        client.call("price", item="tea")

    done = replay("verify", log, "--", *shop("error"))

    assert done.returncode == 1 and "--allow order" in done.stdout


@pytest.mark.parametrize("is_revoked", [False, True])
def test_a_deterministic_mark_does_not_vouch_for_a_write(tmp_path, is_revoked):
    proxy = Playbook()
    proxy.lists({"name": "stock", "_meta": {"recorder/deterministic": True}})
    for answer in "1", "2" if is_revoked else "1":
        proxy.call("stock").server_answers(answer)

    report = verify(proxy.save(tmp_path / "a.db"), shop("marked", *["harmful"] * (not is_revoked)))

    assert "--allow stock runs it" in report.checks[1].reason


class TestOptions:
    @pytest.fixture
    def log(self, tmp_path):
        return record(tmp_path / "a.db", "stock", "delete")

    def test_strict_fails_a_skipped_call(self, log):
        assert verify(log, shop("more")).ok
        assert failing(verify(log, shop("more"), strict=True)) == {"delete-1": "failed"}

    def test_breaking_only_still_prints_the_rest_and_fails_a_changed_answer(self, log):
        report = verify(log, shop("more", "described"), breaking_only=True)

        assert report.ok and "Exports the orders." in str(report)
        assert not verify(log, shop("more", "described")).ok
        assert not verify(log, shop("more", "required"), breaking_only=True).ok

    def test_junit_has_a_case_for_each_check(self, log, tmp_path):
        done = replay("verify", log, "--junit", tmp_path / "a.xml", "--", *shop("more", "required"))

        suite = ElementTree.parse(tmp_path / "a.xml").find("testsuite")
        assert done.returncode == 1
        assert suite.attrib == {"name": "a", "tests": "4", "failures": "1", "skipped": "1"}
        assert "BREAKING" in suite.find("testcase[@name='tools_list-1']/failure").text

    @pytest.mark.parametrize(
        ("args", "cause"),
        [
            (["--allow", "delte"], "matches no tool"),
            (["--map", "/a"], "OLD=NEW"),
            (["--exact", "times"], "not one of the kinds"),
        ],
    )
    def test_a_mistake_is_named(self, log, args, cause):
        assert cause in one_line_error(replay("verify", log, *args, "--", *shop()))

    def test_a_lone_string_is_one_glob(self, log):
        with pytest.raises(UserError, match=r"get_x\* matches no tool"):
            verify(log, shop(), allow="get_x*")


def test_no_query_numbers_its_placeholders():
    """Python 3.12.1 warns of `?1`, which fails a user's tests under `-W error`."""
    root = Path(__file__).parents[3]
    files = [*root.glob("recorder/**/*.py"), *root.glob("replay/**/*.py")]
    nodes = (node for file in files for node in ast.walk(ast.parse(file.read_bytes())))
    texts = (str(node.value) for node in nodes if isinstance(node, ast.Constant))

    assert [text for text in texts if re.search(r"[ (=]\?\d", text)] == []

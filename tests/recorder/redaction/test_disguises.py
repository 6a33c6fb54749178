"""Files that reach an agent in disguise: escaped, in a log, as misread UTF-16, and as dumps."""

import base64
import html
import json
import random
import re
import shutil
import subprocess
from urllib.parse import quote_plus, unquote_plus

import pytest

from recorder.redaction import PLACEHOLDER, Redactor
from tests.support.secret_samples import VIEWS, leaks, sample, stored, templates

SECRET = "q7Zr2mXv9LpT4wKd"
FILE = "HOST=db.example.com\r\nDB_PASSWORD={}\r\nPORT=5432\r\nNAME=inventory-service\r\n"
DUMPS = [
    *("xxd", "xxd -g1 -u", "xxd -c 8", "hexdump", "hexdump -C", "hexdump -c"),
    *("od -c", "od -An -c", "od -x", "od -An -tx1", "od -Ax -tx1z", "od -c -tx1"),
]


def behind(margin):
    return lambda text: re.sub("(?m)^(?=.)", margin, text)


# How each is put on, and how a reader of the log would take it off.
DISGUISES = {
    "a row of mcp-server-sqlite": (lambda text: str([{"id": 1, "body": text}]), str),
    "JSON in prose": (lambda text: "Result:\n" + json.dumps({"stdout": text}, indent=2), str),
    "JSON cut short": (lambda text: json.dumps({"stdout": text + "x" * 20})[:-10], str),
    "a notebook": (lambda text: json.dumps({"source": text.splitlines(keepends=True)}), str),
    "Ansible": (lambda text: json.dumps({"stdout_lines": text.splitlines()}), str),
    "HTML": (lambda text: html.escape(text).replace("\n", "<br>"), html.unescape),
    "Markdown": (lambda text: text.replace("_", "\\_"), lambda text: text.replace("\\_", "_")),
    "a form": (lambda text: "body=" + quote_plus(text), unquote_plus),
    "cat -A": (lambda text: text.replace("\t", "^I").replace("\n", "^M$\n"), str),
    "/proc": (lambda text: text.replace("\n", "\0"), str),
    "Compose": (behind("web-1  | "), str),
    "syslog": (behind("Mar 04 10:11:12 web1 deploy[812]: "), str),
    "a CI log": (behind("2026-03-04T10:11:12.1234567Z "), str),
}


@pytest.mark.parametrize(("put_on", "take_off"), DISGUISES.values(), ids=DISGUISES)
def test_few_samples_leak_in_disguise(put_on, take_off):
    samples = [sample(*each, "plain", seed=0) for each in templates("held_out_samples.txt")]
    logged = [(take_off(stored(put_on(text))), secrets) for text, secrets in samples]
    leaked = [text for text, secrets in logged if any(leaks(each, text) for each in secrets)]

    assert len(leaked) < 0.015 * len(samples), leaked


@pytest.mark.parametrize("put_on", [each for each, _ in DISGUISES.values()], ids=DISGUISES)
def test_only_the_secret_changes_and_it_has_its_usual_placeholder(put_on):
    text = 'host\t= "db"\nftp.login("backup", "{}");\nport = 5432\n'
    placeholder = Redactor(b"key").placeholder("Green_Falcon_7302")

    logged = stored(put_on(text.format("Green_Falcon_7302")))

    assert logged == put_on(text.format("HIDDEN")).replace("HIDDEN", placeholder)


@pytest.mark.parametrize(
    "put_on",
    [html.escape, DISGUISES["Markdown"][0], lambda text: text.encode("utf-16-le").decode()],
    ids=["HTML", "Markdown", "UTF-16"],
)
def test_a_secret_is_hidden_in_disguise_where_it_recurs_in_the_message_that_names_it(put_on):
    text = "She wrote sword_fish&chips on a card.\nDB_PASSWORD=sword_fish&chips\n"

    assert "fish" not in stored(put_on(text)).replace("\0", "")
    assert "fish" in stored(put_on(text.split("\n")[0])).replace("\0", "")


def test_a_key_in_a_notebook_is_hidden_and_its_lines_stay_a_list():
    text, secrets = sample("key.pem", "«pem»", "plain", seed=0)

    lines = json.loads(stored(json.dumps({"source": text.splitlines(keepends=True)})))["source"]

    assert len(lines) == text.count("\n")
    assert not any(leaks(each, "".join(lines)) for each in secrets)


def dumped(command, data):
    if not shutil.which(command.split()[0]):
        pytest.skip(f"needs {command}")
    return subprocess.run(command.split(), input=data, capture_output=True).stdout.decode()


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be"])
@pytest.mark.parametrize("view", VIEWS)
def test_a_utf_16_file_loses_its_secrets_and_nothing_else(encoding, view):
    def shown(text):
        lines = text.encode(encoding).decode(errors="replace").split("\n")
        return "\n".join(VIEWS[view](".env", lines))

    text = "API_KEY=swordfish\r\n" + FILE.format(SECRET)
    plain = stored(text)

    assert len(PLACEHOLDER.findall(plain)) == 2
    assert stored(shown(text)).replace("\0", "") == shown(plain).replace("\0", "")


@pytest.mark.posix("od")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("command", DUMPS)
def test_a_dump_loses_the_rows_with_a_secret(command, encoding):
    first, second = (
        dumped(command, FILE.format(x).encode(encoding)) for x in (SECRET, SECRET[::-1])
    )
    rows = zip(first.split("\n"), second.split("\n"), stored(first).split("\n"), strict=True)

    for row, other, logged in rows:
        assert bool(PLACEHOLDER.search(logged)) == (row != other)
        assert logged == row or len(PLACEHOLDER.sub("", logged).strip()) <= len("00000000:")
    assert stored(first) != first
    assert stored(stored(first)) == stored(first)


@pytest.mark.parametrize(
    "shown",
    [
        lambda digits: re.sub("(.{1,60})", r"\1\n", digits),
        lambda digits: f" 1 | \\x{digits}\n(1 row)",
        lambda digits: f"INSERT INTO files VALUES (1,0x{digits.upper()});",
    ],
    ids=["xxd -p", "psql", "mysqldump"],
)
def test_hex_is_replaced_if_it_holds_a_named_secret(shown):
    with_secret, without = (shown(FILE.format(x).encode().hex()) for x in (SECRET, "${PW}"))

    assert not leaks(SECRET.encode().hex(), stored(with_secret).lower().replace("\n", ""))
    assert stored(without) == without


@pytest.mark.parametrize("name", ["apiKey", "x-api-key", "npmAuthToken", "NEO4J_AUTH"])
def test_base64_is_replaced_however_the_name_is_spelt(name):
    encoded = base64.b64encode(f"{name}: {SECRET}\n".encode()).decode()

    assert PLACEHOLDER.fullmatch(stored(f"See {encoded}").removeprefix("See "))


@pytest.mark.posix("od")
def test_a_secret_of_the_environment_is_known_in_a_dump():
    redactor = Redactor(b"key")
    redactor.learn({"DB_PASSWORD": "swordfish"})
    dump = dumped("od -c", b"swordfish \n")

    assert stored(dump) == dump
    assert PLACEHOLDER.sub("", stored(dump, redactor)) == "0000000\n0000013\n"


@pytest.mark.posix("od")
@pytest.mark.parametrize("command", ["od -c", "od -Ax -tx1"])
def test_a_dump_of_binary_data_stays_whole(command):
    dump = dumped(command, random.Random(0).randbytes(512))

    assert stored(dump) == dump

"""Files that reach an agent in disguise: as UTF-16 that is read as UTF-8, and as dumps."""

import random
import shutil
import subprocess

import pytest

from recorder.redaction import PLACEHOLDER, Redactor
from tests.support.secret_samples import VIEWS, stored

SECRET = "q7Zr2mXv9LpT4wKd"
FILE = "HOST=db.example.com\r\nDB_PASSWORD={}\r\nPORT=5432\r\nNAME=inventory-service\r\n"
DUMPS = [
    *("xxd", "xxd -g1 -u", "xxd -c 8", "hexdump", "hexdump -C", "hexdump -c"),
    *("od -c", "od -An -c", "od -x", "od -An -tx1", "od -Ax -tx1z", "od -c -tx1"),
]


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

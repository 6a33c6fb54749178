"""Ten times the input costs redaction about ten times as much. STRESS=1 to run."""

import base64
import json
import os
import random
import time
import tracemalloc

import pytest

from recorder.redaction import Redactor

pytestmark = pytest.mark.skipif(not os.environ.get("STRESS"), reason="set STRESS=1")

SIZE = 50_000
REPEATED = [
    *("?token={{", "token_", "token=", 'password: "', "password = a(", "://a:", "://a:b@", "eyJ"),
    *("secrets:\n", "secrets: [", "a,password\n", "password |", "kind: Secret\n", "curl -x "),
    *("-----BEGIN PRIVATE KEY-----\n", "-----END PRIVATE KEY-----", "UEFTU1dPUkQ9\n", "ghp_aaaa"),
    *("(password) VALUES (", "password\t", "\x1b[0mtoken", 'textbox "key', "@tcp(", "login a "),
    *("$2b$", "password \\", "Cookie: a=", "cGFzc3dvcmQ", "eyJaaaaaaaaa-", "sk-aaaaaaaa-"),
    *("tokenX", "tokenX=", "token: ", "--password ", "<password>", "password\n----\n"),
    *("secret a1b ", "admin:", "ABC=a1b", '", "a1b")', "login(", "token x " * 900 + "a1b"),
    *(
        "MC4CAQAw" + "a1" * 20 + "\n",
        "priv:\n",
        "priv:\n00:11:22:\n",
        "Cookie a=",
        "\0-",
        "sessionid=",
    ),
    *("a:b@c.d:11", "--token',\n", "p\0w\0d\0=\0x\0 \0", "0000 41 ", "0000000   a   b   c   d "),
    *(
        "'pwd=x\\n\\n' ",
        '"\\"',
        "'\\n",
        "pwd=&quot;x&quot;<br>",
        "a\\_pwd=x%0A",
        "pwd=x$\n",
        "pwd=x\0",
    ),
    *("00000000: 7077 643d 7137 5a72 326d 580a\n", "0000000   p   w   d   =   x  \\n\n"),
    *("70617373776f72643d71375a720a\n", "70617373 "),
    *("password for a ", 'secret = f("a", ', "token%3D", "password a b = ", "net use ", "> pass"),
    *(
        "key q7Zr2mXv9LpT4wKd ",
        "a1g!",
        "password q7Z ",
        "q7Zr2mXv9LpT4wKd,",
        "x('one two six ten') ",
        "a_b1c2d3e4(\n",
    ),
]


def hashes(size):
    rng = random.Random(size)
    digests = (base64.b64encode(rng.randbytes(39), b"./").decode() for _ in range(size // 100))
    return [{"id": n, "password_hash": f"$2b$12${each}"} for n, each in enumerate(digests)]


def deep_and_wide(size):
    value = [{"password": "hunter22"}, *["filler text"] * (size // 14)]
    for _ in range(90):
        value = [value, *range(10)]
    return value


HARD = {
    "hashes": hashes,
    "hashes in text": lambda size: json.dumps(hashes(size), indent=2),
    "hashes in CSV": lambda size: (
        "id,password\n" + "\n".join(f"{row['id']},{row['password_hash']}" for row in hashes(size))
    ),
    "deep and wide": deep_and_wide,
} | {repr(text[:40]): lambda size, text=text: text * (size // len(text)) for text in REPEATED}


def message(value):
    return json.dumps({"id": 1, "result": {"structuredContent": {"value": value}}}).encode()


def seconds(body):
    start = time.process_time()
    assert json.loads(Redactor(b"key").message(body))["id"] == 1
    return time.process_time() - start


@pytest.mark.parametrize("make", HARD.values(), ids=HARD)
def test_time_is_linear(make):
    small = min(seconds(message(make(SIZE))) for _ in range(2))

    assert seconds(message(make(10 * SIZE))) < min(20 * small + 0.05, 30)


@pytest.mark.parametrize("name", ["hashes", "hashes in text", "hashes in CSV", "deep and wide"])
def test_memory_stays_under_ten_times_the_message(name):
    body = message(HARD[name](10 * SIZE))
    seconds(message(HARD[name](1000)))
    tracemalloc.start()
    Redactor(b"key").message(body)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < 10 * len(body)

"""Secrets that only their look and their surroundings give away."""

import json

import pytest

from recorder.redaction import Redactor
from recorder.redaction.scan import may_hold_secret
from tests.support.secret_samples import stored

RANDOM, CHOSEN, HEX = "q7Zr2mXv9LpT4wKd", "Quartz_juniper8", "9fceb02d0ae598e95dc970b74767f193"
PROSE = "Some lines that say nothing much.\n" * 30
LOG = "".join(f"{n:08x}-9d4a-4c7b-a1e2-5f6d7c8b9a0e,Berlin\n" for n in range(100))


def answer(text):
    result = {"content": [{"type": "text", "text": text}]}
    return json.dumps({"jsonrpc": "2.0", "id": 1, "result": result}).encode()


@pytest.mark.parametrize("above", ["", PROSE, LOG + PROSE], ids=["alone", "in prose", "after ids"])
@pytest.mark.parametrize(
    ("form", "secret"),
    [
        ("try {} for now", "Falcon_1992!"),
        ("the key for CI is {}", HEX),
        ("{} is the key", HEX),
        ('region = "{}"  # the old key', HEX),
        ("$ echo $API_TOKEN\n{}", HEX + "72d61af8"),
        ("WEATHER={}", HEX),
        ('Geocoder("{}")', HEX),
        ('accounts: ["{}"]', "0x" + HEX * 2),
        ("HEADERS=x-team={}", RANDOM),
        ('bot.run("{}")', RANDOM),
        ('GEMS_EXAMPLE: "bob:{}"', RANDOM),
        ('connect("db", "bob", "{}")', CHOSEN),
        ('connect("db", "bob", "{}")', "summer386"),
        ('Open("app:{}@/shop")', "SaddleQuartz539"),
    ],
)
def test_a_hint_gives_a_word_away(above, form, secret):
    text = above + form.format(secret) + "\n"

    assert stored(text) == text.replace(secret, Redactor(b"key").placeholder(secret))


@pytest.mark.parametrize(
    "text",
    [
        'stamp = now.strftime("%Y%m%dT%H%M%SZ")',
        'rep = "%s.M%sP%sQ%s.%s" % key',
        'client.use("WebMCPTool")',
        "import { secret, isValidIPv6, importPKCS8 } from 'a'",
        "if(e.user||!e.input&&0!==e.avail_in||666===n)return",
        "force = cos(q3)*q2d**2*A.y + 1",
        "x = 91238*C1*x_1 - alpha0**3",
        "int (*open)(void*,sqlite3*, int);",
        "login\t4.13+dfsg1-1+deb12u1",
        f'nanoid.parse("{RANDOM}")',
        f'"AWS::EC2::VPC": "{HEX}",',
        "Login fixed by Rick <holbert.13@example.edu>",
        f"$ git rev-parse fix-token\n{HEX}72d61af8",
    ],
)
def test_code_and_ids_stay_whole(text):
    assert stored(text) == text


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("count", [1, 100])
def test_the_quick_scan_clears_rows_of_ids(count, indent):
    rows = [{"id": HEX, "user": RANDOM, "title": "Sign in"}] * count

    assert not may_hold_secret(answer(json.dumps(rows, indent=indent)))

import base64
import json
import random
import string

import pytest

from recorder.redaction import PLACEHOLDER, Redactor, fragments
from recorder.redaction.fragments import Fragments

TOKEN = "ghp_" + "Zq8xK2mV9rT4bN7wL1cY6hD3fJ5sG0aE"
ALPHABETS = [
    string.ascii_letters + string.digits,
    string.ascii_letters + string.digits + '!#%&*+/"\\é€',
    "0123456789abcdef",
    string.ascii_lowercase,
]


def after_hiding(*secrets):
    redactor = Redactor(b"key")
    pieces = Fragments(redactor)
    for secret in secrets:
        redactor.message(json.dumps({"result": {"password": secret}}).encode())
    return pieces


def masked(text):
    return PLACEHOLDER.sub("@", text)


@pytest.mark.parametrize(
    ("text", "logged"),
    [
        (f"key {TOKEN[:20]}… (cut)", "key ghp_@… (cut)"),
        (f"key {TOKEN[:8]}…", "key ghp_@…"),
        (f"…{TOKEN[-4:]} and so on", "…@ and so on"),
        (f"a{TOKEN[10:18]}b", "a@b"),
        (f"{TOKEN[:18]}\n{TOKEN[18:]}", "ghp_@\n@"),
    ],
)
def test_a_piece_of_a_token_is_hidden(text, logged):
    assert masked(after_hiding(TOKEN).hide_text(text)) == logged


@pytest.mark.parametrize(
    ("secret", "text"),
    [
        (TOKEN, "Tokens start with ghp_ and Zq8xyz is none; nor is mV9r."),
        ("sk-ant-api03-" + TOKEN[4:], "Keys look like sk-ant-api03-…"),
        ("AKIA" + "Q7RT2MXW4PLN6BVC", "An id starts with AKIA."),
        ("postgres", "postgres and postgresql"),
        ("Production2024", "Production began in 2024."),
        ("access_token_9f8e7d", "Send the access_token in a header."),
        ("0123456789abcdef0123", "[redacted:0123456789ab]"),
    ],
)
def test_ordinary_text_comes_back_as_the_same_object(secret, text):
    pieces, body = after_hiding(secret), json.dumps({"text": text}, indent=1).encode()
    assert pieces.hide_text(text) is text
    assert pieces.hide(body) is body


def test_most_of_a_passphrase_is_hidden():
    assert (
        masked(after_hiding("correct horse battery staple").hide_text("correct horse bat")) == "@"
    )


def test_lines_of_a_key_are_hidden_in_a_diff():
    material = base64.b64encode(random.Random(1).randbytes(100)).decode()
    lines = [material[:64], material[64:128], material[128:]]
    key = "\n".join(["-----BEGIN PRIVATE KEY-----", *lines, "-----END PRIVATE KEY-----"])
    diff = f"-{lines[1][:30]}\n+{lines[2]}\n -----END PRIVATE KEY-----"
    assert masked(after_hiding(key).hide_text(diff)) == "-@\n+@\n -----END PRIVATE KEY-----"


@pytest.mark.parametrize("seed", range(4))
def test_no_cut_of_a_random_secret_reaches_the_log(seed):
    chance = random.Random(seed)
    for _ in range(150):
        secret = "".join(chance.choices(ALPHABETS[seed], k=chance.randint(24, 80)))
        start = chance.choice([0, chance.randrange(len(secret) - 16)])
        end = chance.choice([len(secret), chance.randint(start + 16, len(secret))])
        value, depth = f"before {secret[start:end]} after", chance.randint(1, 3)
        for _ in range(depth):
            value = json.dumps({"text": value}, ensure_ascii=chance.random() < 0.5)

        logged = after_hiding(secret).hide(value.encode())

        for _ in range(depth):
            logged = json.loads(logged)["text"]
        # A cut through an escape may leave the backslash or the letter beside it.
        assert len(masked(logged)) <= len("before @ after") + 2 * ("\\" in secret), secret


def test_the_secrets_hidden_longest_ago_are_forgotten(monkeypatch):
    monkeypatch.setattr(fragments, "MAX_BYTES", 200)
    old, *others = [random.Random(seed).randbytes(16).hex() for seed in range(20)]
    pieces = after_hiding(old, *(secret for other in others for secret in (TOKEN, other)))
    assert masked(pieces.hide_text(f"{old[:20]} {TOKEN[4:20]}")) == f"{old[:20]} @"


def test_a_secret_that_is_hidden_after_a_rule_first_wrote_counts_too():
    redactor = Redactor(b"key")
    pieces = Fragments(redactor)
    redactor.learn({"API_TOKEN": "f3Hd81LqPz07"})
    assert pieces.hide_text(TOKEN[:20]) == TOKEN[:20]

    redactor.text(TOKEN)

    assert masked(pieces.hide_text(TOKEN[:20])) == "ghp_@"

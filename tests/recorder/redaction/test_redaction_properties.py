"""Laws of redaction, over generated messages."""

import json
import string

from hypothesis import given
from hypothesis import strategies as st

from recorder.redaction import Redactor
from recorder.redaction.scan import find_secrets, may_hold_secret

FRAGMENTS = [
    *("password", "API_KEY", "token", "--token", "Cookie", "Bearer ", "value", "name", "https://"),
    *("hunter2", "q7Zr2mXv9LpT4wKd", "ghp_" + "a1B2c3" * 6, "[redacted:0123456789ab]", "\ud83d"),
    *("curl ", " -u ", "--key", "PASS", "\x1b[0m", '{"secret":"abc"}'),
    *"=:\"'\\/@?&;,{}[]<> \t\né",
]
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=10).map("".join)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | texts,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(FRAGMENTS[:8]), inner, max_size=3)
        | inner.map(json.dumps)
    ),
    max_leaves=8,
)
secrets = st.text(string.ascii_letters + string.punctuation + "é€😀", min_size=6).map(
    lambda text: f"Z9{text}9Z"
)


def result(value, **options):
    return json.dumps({"id": 1, "result": {"structuredContent": value}}, **options).encode()


@given(values)
def test_json_stays_json_and_a_second_pass_changes_nothing(value):
    redactor = Redactor(b"key")

    once = redactor.message(result(value))

    assert json.loads(once)["id"] == 1
    assert redactor.message(once) is once


@given(texts)
def test_the_fast_scan_misses_nothing_that_the_full_one_finds(text):
    data = text.encode(errors="surrogatepass")

    assert (may_hold_secret(data) and may_hold_secret(result(text))) or not find_secrets(data)


@given(secrets, st.integers(0, 2), st.booleans())
def test_a_known_secret_is_hidden_at_any_depth_of_quoting(secret, depth, ensure_ascii):
    def message(text):
        value = f"before {text} after"
        for _ in range(depth):
            value = json.dumps([value], ensure_ascii=ensure_ascii)
        return result(value, ensure_ascii=ensure_ascii)

    redactor = Redactor(b"key")
    redactor.learn({"TOKEN": secret})

    redacted = redactor.message(message(secret))

    assert json.loads(redacted) == json.loads(message(redactor.placeholder(secret)))


@given(st.binary(), st.binary())
def test_a_known_secret_is_hidden_among_any_bytes(before, after):
    redactor = Redactor(b"key")
    redactor.learn({"TOKEN": "q7Zr2mXv9LpT4wKd"})

    assert b"q7Zr2mXv9LpT4wKd" not in redactor.message(before + b"q7Zr2mXv9LpT4wKd" + after)

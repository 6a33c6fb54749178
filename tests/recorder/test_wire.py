import json

import pytest

from recorder.protocol import wire


@pytest.mark.parametrize(
    "text",
    [
        "[123456789012345678901234567890,0.1234567890123456789012345,1E+400]",
        "[NaN,-Infinity,9007199254740993]",
        '{"\\ud83d":"half \\ud83d and whole 😀"}',
        "[" * 900 + "]" * 900,
    ],
)
def test_what_is_loaded_is_dumped_with_its_exact_value(text):
    assert wire.dump(wire.load(text.encode())).decode() == text


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ('{"a":1,"b":[0.50]}', '{"b":[5e-1], "a":1.0}', True),
        ('{"a":NaN,"b":"\\ud83d"}', '{"b":"\\uD83D","a":NaN}', True),
        ("0.1", "0.10000000000000000001", False),
        ("9007199254740992", "9007199254740993", False),
        ("1", "true", False),
        ("1e999999", "1e999998", False),
    ],
)
def test_canonical_json_is_equal_only_for_equal_values(one, other, same):
    one, other = (wire.canonical(wire.load(text.encode())) for text in (one, other))

    assert (one == other) is same


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        (b'{"id":0,"method":"a","params":null}', "request"),
        (b'{"method":"a","params":{"x":NaN}}\r', "notification"),
        (b'{"id":1,"result":{"text":"\\ud83d"}}', "response"),
        (b'{"id":1,"result":null}', "response"),
        (b'{"error":{"code":1}}', "response"),
        (b'{"level":"info"}', "noise"),
        (b"Server ready \xff", "noise"),
        (b'{"id":1,"method":"a","params":' + b"[" * 100_000, "noise"),
        (b"", "noise"),
    ],
)
def test_every_line_has_a_kind(line, kind):
    assert wire.parse(line).kind == kind


@pytest.mark.parametrize(
    ("line", "value"),
    [
        (b'[NaN, 1.5, "\\ud83d"]', ["NaN", 1.5, "\ufffd"]),
        (b'"\xff"', "\ufffd"),
        (b"a banner", "a banner"),
    ],
)
def test_any_line_has_a_strict_form(line, value):
    assert json.loads(wire.strict(line), parse_constant=pytest.fail) == value

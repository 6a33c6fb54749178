"""Paths: their spelling, the ones that are ignored, and where two values differ."""

import copy
import json
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recorder.errors import UserError
from recorder.protocol import wire
from recorder.protocol.paths import Ignored, spell
from recorder.sequences import matches, paired
from replay.compare.differences import differences

values = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | st.sampled_from(["", "a", "[1]", "[ 1]"]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=12,
)


@pytest.mark.parametrize(
    ("old", "new", "lines"),
    [
        ({"a": 1, "b": Decimal("0.50")}, {"b": Decimal("0.5"), "a": Decimal("1.0")}, []),
        ([Decimal("NaN")], [Decimal("NaN")], []),
        ({"a": True}, {"a": 1}, ["a: true -> 1"]),
        ({"a": None}, {}, ["a: removed null"]),
        ([2**53], [2**53 + 1], [f"[0]: {2**53} -> {2**53 + 1}"]),
        ([1, 2, 3], [0, 1, 2, 3], ["[0]: added 0"]),
        ({"text": '{"rows": [3]}'}, {"text": '{"rows": [9]}'}, ["text.rows[0]: 3 -> 9"]),
        ({"a.b": "\ud83d"}, {"a.b": "\x1b"}, ['["a.b"]: "\\ud83d" -> "\\u001b"']),
    ],
)
def test_differences_go_by_path(old, new, lines):
    assert list(map(str, differences(old, new))) == lines


def test_a_long_text_is_shown_where_it_differs():
    (found,) = differences("x" * 5000 + "rows=3", "x" * 5000 + "rows=9")

    assert "rows=3" in str(found) and "rows=9" in str(found) and len(str(found)) < 200


@given(values, values)
def test_values_differ_somewhere_exactly_if_they_are_unequal(old, new):
    assert any(differences(old, new)) == (wire.canonical(old) != wire.canonical(new))


@pytest.mark.parametrize(
    ("pattern", "left"),
    [
        ("rows", {"text": '{"id": 3}'}),
        ("rows[*].id", {"rows": [{"took_ms": 5}, {}], "text": '{"id": 3}'}),
        ("rows.0", {"rows": [None, {"id": 2}], "text": '{"id": 3}'}),
        ("*[0].took_*", {"rows": [{"id": 1}, {"id": 2}], "text": '{"id": 3}'}),
        ("**.id", {"rows": [{"took_ms": 5}, {}], "text": "{}"}),
    ],
)
def test_an_ignored_path_is_taken_out_of_a_copy(pattern, left):
    value = {"rows": [{"id": 1, "took_ms": 5}, {"id": 2}], "text": json.dumps({"id": 3})}
    before = copy.deepcopy(value)

    assert Ignored([pattern]).without(value) == left
    assert value == before


@given(st.text(), st.integers(0, 20), st.text())
def test_a_printed_path_ignores_that_place_and_no_other(outer, index, inner):
    value = {outer: [{inner: 1, inner + "x": 2}] * (index + 1)}

    left = Ignored([spell((outer, index, inner))]).without(value)

    assert [found.path for found in differences(value, left)] == [(outer, index, inner)]


@pytest.mark.parametrize("pattern", ["", ".a", "a.", "a..b", "a[", "a[x]", 'a["\\q"]'])
def test_what_is_no_path_is_refused(pattern):
    with pytest.raises(UserError, match="is not a path"):
        Ignored([pattern])


@given(st.text("abc"), st.text("abc"))
def test_an_alignment_pairs_equal_items_and_loses_none(old, new):
    pairs = list(paired(old, new))

    assert all(old[i] == new[j] and (i, j) in pairs for i, j in matches(old, new))
    assert [i for i, _ in pairs if i is not None] == list(range(len(old)))
    assert [j for _, j in pairs if j is not None] == list(range(len(new)))

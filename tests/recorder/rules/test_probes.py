import json

import pytest

from recorder.policy import Group
from recorder.rules.groups.probes import guidance

GROUP = Group(name="sql", tools=("execute_sql",), guidance="Datasources: {value}")


def guidance_for(value):
    return guidance(GROUP, {"content": [{"type": "text", "text": json.dumps(value)}]})


def test_a_short_value_is_given_whole():
    assert guidance_for(["orders", {"name": "stock"}]) == "Datasources: orders, stock"


@pytest.mark.parametrize("padding", [1, 10, 20, 30, 399, 400])
def test_a_long_value_is_cut_between_words(padding):
    url = "postgres://app:hunter2-Xy9pass@db/shop"

    line = guidance_for("x" * padding + f" {url}" * 20)

    assert set(line.split()) - {url} == {"Datasources:", "x" * padding, "..."}
    assert len(line) <= len("Datasources:  ...") + 400


def test_one_endless_word_is_left_out():
    assert guidance_for("x" * 401) == "Datasources: ..."

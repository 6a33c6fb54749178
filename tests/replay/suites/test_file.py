"""A suite's file means what its author sees in it, or the mistake is named with its line."""

from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recorder.errors import UserError
from replay.suites.file import Suite
from replay.suites.syntax import YamlFile, spelled


def arguments(path):
    return Suite(path).calls[-1].step.params["arguments"]


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        *((text, text) for text in ("no", "NO", "on", "2026-05-01", "12:30", "007", "0x1F", "1_0")),
        *((text, text) for text in (".inf", "${tmp}/a.txt", "rows[0].id", "Zürich")),
        ("1.10", Decimal("1.10")),
        ("-3", -3),
        ("True", True),
        ("~", None),
        ("'true'", "true"),
        ("!!str 1.10", "1.10"),
        ("[a, [1]]", ["a", [1]]),
    ],
)
def test_only_the_spellings_of_json_are_not_text(suite, typed, value):
    found = arguments(suite(f"calls: [{{tool: t, arguments: {{a: {typed}}}}}]"))

    assert repr(found["a"]) == repr(value)


def test_a_command_and_its_variables_keep_their_spelling(tmp_path):
    file = tmp_path / "a.yaml"
    file.write_text("server: [run, 3.10, true]\nenv: {A: 1.10, B: no}\ncalls: [tool: t]")

    server = Suite(file).server

    assert (server.command, server.env) == (("run", "3.10", "true"), {"A": "1.10", "B": "no"})


def test_a_file_from_windows_reads_the_same(suite):
    file = suite("calls:\n\n  - tool: t\n    arguments:\n      a: |\n        one\n        two\n")
    file.write_bytes(b"\xef\xbb\xbf" + file.read_text().replace("\n", "\r\n").encode())

    assert arguments(file) == {"a": "one\ntwo\n"}


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("argument: {a: 1}", "There is no key argument. Use arguments."),
        ("tool: again", "The key tool is given twice."),
        ("arguments: {a: 1, a: 2}", "The key a is given twice."),
        ("arguments: [1]", "Expected keys with values"),
        ("arguments: {a: '${order}'}", "No earlier call saves ${order}."),
        ("arguments: &a {a: *a}", "holds itself"),
        ("arguments: {a: !!binary YQ==}", "JSON has no value with the tag"),
        ("arguments: {<<: {a: 1}}", "no merge keys"),
        ("ignore: result.took", "Expected a list"),
        ("ignore: ['a[']", "is not a path"),
        ("skip: no", "`skip` is true or false."),
        ("save: {tmp: result.id}", "cannot be the name"),
        ("save: {id: {path: result, regex: '('}}", "is no regular expression"),
        ("\targuments: {}", "This is not YAML"),
        ("arguments: {a: \a}", "no control character"),
    ],
)
def test_a_mistake_is_named_with_its_line(suite, line, complaint):
    file = suite(f"calls:\n  - tool: t\n    {line}\n")

    with pytest.raises(UserError) as refusal:
        Suite(file)

    assert str(refusal.value).startswith(f"{file}:5: ")
    assert complaint in str(refusal.value)


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.decimals(-99, 99, places=2)
    | st.text()
    | st.sampled_from(["no", "1e3", "1.10", "null", "TRUE", "tRue", "", "2026-05-01", "a\n"]),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=5,
)


@given(value=VALUES)
def test_what_is_written_is_read_back(tmp_path, value):
    (tmp_path / "a.yaml").write_text(spelled({"a": value}), encoding="utf-8")

    file = YamlFile(tmp_path / "a.yaml")

    assert file.value(file.root) == {"a": value}

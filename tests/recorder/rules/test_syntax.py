import re

import pytest
import yaml

from recorder.rules.edits.syntax import broken_by_edit

FILES = [
    ("route.yaml", 'a: "x"\n', 'a: "x""\n', "line 1"),
    ("C:\\app\\ROUTE.YML", "a:\n  b: 1\n", "a:\n  b: 1\n c: 2\n", "line 3"),
    ("anchors.yaml", "a: &x 1\nb: *x\n", "a: 1\nb: *x\n", "undefined alias"),
    ("two.yaml", "a: 1\n---\nb: 2\n", "a: 1\n---\nb: [2\n", "line 3"),
    ("package.json", '{"a": 1}\n', '{"a": 1,}\n', "line 1"),
    ("numbers.json", f"[{'9' * 5000}]", "[NaN]", "NaN is not a JSON value"),
    ("config.toml", "a = 1\n", "a = 1\na = 2\n", "line 2"),
    ("pom.xml", '<?xml version="1.0" encoding="UTF-16"?><a>é</a>', "<a>\n<b></a>", "line 2"),
]


@pytest.mark.parametrize(("path", "valid", "broken", "cause"), FILES, ids=[f[0] for f in FILES])
def test_only_an_edit_that_breaks_a_valid_file_gets_a_complaint(path, valid, broken, cause):
    def saved_on_windows(text):
        return "\ufeff" + text.replace("\n", "\r\n")

    assert cause in broken_by_edit(path, valid, broken)
    assert cause in broken_by_edit(path, saved_on_windows(valid), saved_on_windows(broken))
    assert broken_by_edit(path, valid, broken).isprintable()
    assert broken_by_edit(path, valid, valid + "\n") is None
    assert broken_by_edit(path, broken, broken + "\n") is None


@pytest.mark.parametrize("libyaml", {False, yaml.__with_libyaml__})
@pytest.mark.parametrize(
    ("path", "valid", "broken"),
    [
        ("a.yaml", "a: 1", 'a: "SECRET"" # and a long remark that makes the parser cut its quote'),
        ("a.yaml", "a: 1", "a: *SECRET"),
        ("a.yaml", "a: 1", "a: &SECRET 1\nb: &SECRET 2"),
        ("a.yaml", "a: 1", "a: !SECRET!b 1"),
        ("a.toml", "", '[a."it\'s SECRET"]\n[a."it\'s SECRET"]'),
        ("a.toml", "", "a = {SECRET = 1, SECRET = 2}"),
        ("a.json", "1", '{"a": SECRET}'),
        ("a.xml", "<a/>", "<a>&SECRET;</a>"),
    ],
)
def test_a_complaint_gives_the_place_and_none_of_the_text(
    monkeypatch, libyaml, path, valid, broken
):
    monkeypatch.setattr(yaml, "__with_libyaml__", libyaml)

    complaint = broken_by_edit(path, valid, broken.replace("SECRET", "hunter2-Xy9pass"))

    assert re.search(r"line \d,? column \d+", complaint)
    assert not re.search("hunter|Xy9|remark", complaint)


def test_a_complaint_keeps_the_sign_that_was_expected():
    assert "expected ',' or ']'" in broken_by_edit("a.yaml", "[]", "[a: b: c]")


def test_a_control_character_in_yaml_is_a_complaint():
    assert "not allowed at position 3" in broken_by_edit("a.yaml", "a: 1", "a: \x01")


def test_other_files_are_not_checked():
    assert broken_by_edit("data.json/notes.txt", "{}", "{") is None


def test_yaml_tags_are_accepted_and_never_constructed(tmp_path):
    folder = tmp_path / "made"
    new = f"a: !Ref b\nc: !!python/object/apply:os.mkdir ['{folder}']\nd: 2024-13-45\n"

    assert broken_by_edit("a.yaml", "a: 1\n", new) is None
    assert not folder.exists()


@pytest.mark.parametrize("path", ["a.yaml", "a.json"])
def test_endless_nesting_is_a_complaint(path):
    assert "nest" in broken_by_edit(path, "[]", "[" * 200_000 + "]" * 200_000)
    assert broken_by_edit(path, "[]", "- " * 200_000 + "a")


def test_xml_entities_do_not_blow_up():
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    doctype = f'<!DOCTYPE a [<!ENTITY e0 "ha">{entities}]>'

    assert broken_by_edit("a.xml", "<a/>", f"{doctype}<a>&e12;</a>") is None
    assert "amplification" in broken_by_edit("a.xml", "<a/>", f'{doctype}<a b="&e12;"/>')


def test_an_external_xml_entity_is_not_read(tmp_path):
    broken = tmp_path / "part.xml"
    broken.write_text("<unclosed")
    new = f'<!DOCTYPE a [<!ENTITY part SYSTEM "{broken.as_uri()}">]><a>&part;</a>'

    assert broken_by_edit("a.xml", "<a/>", new) is None


@pytest.mark.parametrize(("path", "old"), [("a.yaml", "a"), ("a.xml", "<a/>")])
def test_half_a_surrogate_pair_is_a_complaint(path, old):
    assert broken_by_edit(path, old, old + "\ud83d")

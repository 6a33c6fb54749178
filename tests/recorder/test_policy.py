import pytest

from recorder.errors import UserError
from recorder.overlay import Overlay
from recorder.policy import Policy
from tests.support.playbook import policy


def read(tmp_path, data, base=None):
    path = tmp_path / "policy.toml"
    path.write_bytes(data)
    return Overlay(path).over(base)


def test_a_file_as_windows_saves_it_reads_the_same(tmp_path):
    saved = read(tmp_path, b"\xef\xbb\xbf\r\n[repeats]\r\n\r\nfull_answers = 3\r\n")

    assert saved == policy("repeats.full_answers = 3")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[repeats]\nful_answers = 3", "unknown key `ful_answers` - at `repeats`"),
        ("[repeat]", "unknown key `repeat`"),
        ("repeats.full_answers = 0", "repeats.full_answers"),
        ("tools.hide = 'write_file'", "tools.hide"),
        ("tools.mode = 'small'", "'small'"),
        ("sql = { dialect = 'cobol', read_only.a = 'b' }", "cobol"),
        ("sql.writes = 'refuse'", "read_only"),
        ("tools.core = ['read_file']", "mode"),
        ("# caf\udce9", "UTF-8"),
        ("[[tools.groups]]\nname = 'a'", "tools"),
        ("[repeats\n", "line 1"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, cause):
    with pytest.raises(UserError) as error:
        read(tmp_path, text.encode(errors="surrogateescape"))

    assert cause in str(error.value) and "policy.toml" in str(error.value)


def test_a_file_lies_over_a_recorded_policy_key_by_key(tmp_path):
    recorded = policy("repeats = { full_answers = 5, other_calls = 9 }\ntools.hide = ['a']")

    assert read(tmp_path, b"repeats.full_answers = 1", recorded) == policy(
        "repeats = { full_answers = 1, other_calls = 9 }\ntools.hide = ['a']"
    )


def test_naming_a_deterministic_tool_turns_notes_back_on_unless_told_otherwise():
    recorded = policy("repeats.notes = false")

    assert Overlay(deterministic=("doc",)).over(recorded).repeats.notes
    assert not Overlay(deterministic=("doc",), notes=False).over(recorded).repeats.notes
    assert Overlay().over() == Policy()


def test_a_folder_is_relative_to_the_policy_file(tmp_path):
    rule = b"confirm.rules = [{ tool = '*', argument = 'path', outside = 'src' }]"

    assert read(tmp_path, rule).confirm.rules[0].outside == str(tmp_path / "src")

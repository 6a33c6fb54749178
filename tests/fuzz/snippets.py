"""An edit either misses, or changes the file and keeps the lack or presence of a final newline."""

from recorder.rules.diffs import diff
from recorder.rules.edits.snippets import EditedText, replace_snippet

SEEDS = [b"a:\r\n  b: 1\r\n  c: 2\r\n\0b: 1\\nc: 2\0b: 1\n\td: 3", b"\xef\xbb\xbfx\nx\0x\nx\0"]


def one_input(data):
    text, find, replace, *_ = [*data.decode(errors="replace").split("\0"), "", ""]
    edit = replace_snippet(text, find, replace)
    if isinstance(edit, EditedText):
        assert edit.text != text and diff("file", text, edit.text, 1000)
        assert edit.text.endswith("\n") == text.endswith("\n") or not edit.text.strip("\ufeff")

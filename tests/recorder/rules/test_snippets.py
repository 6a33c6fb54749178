import difflib
import re

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from recorder.rules.diffs import clip, diff
from recorder.rules.edits.snippets import EditedText, Miss, replace_snippet

ROUTES = """\
- route:
    id: stock
    steps:
      - setBody:
          expression: "$[?(@.sku == '${header.sku}')]"
- route:
    id: orders
    steps:
      - to: direct:stock
      - log: done
"""
WITH_SPLIT = ROUTES.replace("- log: done", "- split:\n          simple: ${body}")


def remark(edit):
    """What the summary says of how the text matched: nothing for an exact match."""
    return edit.summary.partition(". ")[2]


def numbered(count):
    return "".join(f"setting_{n} = {n * 7}\n" for n in range(1, count + 1))


def test_a_step_is_added_without_copying_the_line_that_the_model_cannot_copy():
    edit = replace_snippet(ROUTES, "- log: done", "- split:\n          simple: ${body}")

    assert edit == EditedText(WITH_SPLIT, "Changed lines 10-11 (was line 10).")


def test_literal_escapes_are_read_as_meant_in_the_replacement_too():
    edit = replace_snippet(
        ROUTES, r"stock\n      - log: done", r"stock\n      - split:\n          simple: ${body}"
    )

    assert edit.text == WITH_SPLIT
    assert remark(edit) == r"Literal \n and \t were read as line breaks and tabs."


def test_a_match_at_another_indentation_is_reindented():
    edit = replace_snippet(
        ROUTES,
        "- to: direct:stock\n- log: done",
        "- to: direct:stock\n- split:\n    simple: ${body}",
    )

    assert edit == EditedText(
        WITH_SPLIT,
        "Changed lines 10-11 (was line 10). "
        "The text matched at another indentation, so the replacement was re-indented.",
    )


NESTED = "a:\n  b:\n    x: 1\n    y: 2\n"
STEPS = "- from:\n    steps:\n      - to: log\n"
FUNCTION = "def f():\n    return 1\n"
METHOD = "class A:\n    def f():\n        x()\n        y()\n"


@pytest.mark.parametrize(
    ("text", "find", "replace", "meant"),
    [
        (NESTED, "  x: 1\n", "  x: 1\n  z:\n", "    x: 1\n    z:\n"),
        (NESTED, "  x: 1\n", "  x: 1\n\n  z: 3\n", "    x: 1\n\n    z: 3\n"),
        (NESTED, "  x: 1", "  x:\n    z: 1", "    x:\n      z: 1\n"),
        (NESTED, "x: 1", "x:\n  z: 1\nw: 2", "    x:\n      z: 1\n    w: 2\n"),
        (NESTED, "x: ", "w: 0\nx: ", "    w: 0\n    x: 1\n"),
        (STEPS, "- to: log", "- to: log\n- to: kafka", "      - to: log\n      - to: kafka\n"),
        (STEPS, "- to: log", "- split:\n    by: a", "      - split:\n          by: a\n"),
        (STEPS, r"- to: log\n", r"- to: a\n- to: b\n", "      - to: a\n      - to: b\n"),
        (
            FUNCTION,
            "return 1",
            "if a:\n    b()\nreturn 1",
            "    if a:\n        b()\n    return 1\n",
        ),
        ("{\n\t\tx();\n}\n", "x();", "if (a) {\n  x();\n}", "\t\tif (a) {\n\t\t\tx();\n\t\t}\n"),
        (METHOD, "    x()\n", "", ""),
        (METHOD, "x()\n", "", ""),
    ],
)
def test_a_block_that_matches_within_the_indentation_lands_at_that_lines_depth(
    text, find, replace, meant
):
    [line] = (line for line in text.splitlines(True) if find.removesuffix(r"\n") in line)

    assert replace_snippet(text, find, replace).text == text.replace(line, meant)


@pytest.mark.parametrize(
    ("text", "find", "replace"),
    [
        (STEPS, "- to: log", "- to: log\n      - to: kafka"),
        (STEPS, "- to: log", "- to: log\n    id: a"),
        (STEPS, "- to: log", "- to: log\n      - to: kafka\n- from: b"),
        (STEPS, "steps:", "steps:\n    - to: a\n    more:"),
        (STEPS, "steps:\n      - to: log", "steps:\n      - to: log\n- from: b"),
        (STEPS, "      - to: log", "      - to: log\n- from: b"),
        (NESTED, "  x: 1\n", "  x: 1\n    z: 3\n"),
        (NESTED, "2", "2\nc: 3"),
        (FUNCTION, "return 1", "return 1\n\n\ndef g():\n    return 2"),
        (METHOD, "y()", "y()\n\n    def g():\n        z()"),
        (METHOD, "x()\n        ", ""),
        ("if a:\n    x()\n", "x()", "x()\nelse:\n    y()"),
        ("if (a) {\n  x();\n}\n", "x();", "x();\n} else {\n  y();"),
    ],
)
def test_a_replacement_with_the_files_own_indentation_is_put_in_as_written(text, find, replace):
    edit = replace_snippet(text, find, replace)

    assert (edit.text, remark(edit)) == (text.replace(find, replace), "")


@pytest.mark.parametrize(
    "replace", ["- to: log\n  id: a", "- to: log\n\n- to: kafka", "- a:\n        b: 1\n- to: c"]
)
def test_a_replacement_that_fits_two_depths_is_refused_with_a_way_out(replace):
    assert "two depths. The line found is indented by 6" in (
        replace_snippet(STEPS, "- to: log", replace).message
    )
    assert remark(replace_snippet(STEPS, "      - to: log", f"      {replace}")) == ""


@pytest.mark.parametrize(
    ("text", "find", "replace"),
    [
        ("a:\n  x: 1\n", "x: 1", "x:\n  z: 1"),
        (FUNCTION, "return 1", "if a:\n    return 1"),
        (FUNCTION, "return 1", "return 1\ndef g():\n    return 2"),
        ("a:\n  x: 1\nb:\n  y: 2\n", "x: 1", "x: 1\nb:\n  z: 3"),
    ],
)
def test_a_body_level_with_its_head_or_a_line_of_the_left_edge_is_not_guessed(text, find, replace):
    assert "two depths" in replace_snippet(text, find, replace).message


@pytest.mark.parametrize(
    "line",
    [
        *(r'p = r"C:\temp\new"', r"p: C:\new", r'print("a\n b")', r"p = '\\n'", r"re: \d+\n"),
        *(r"a\tb", r"\textbf{x}", r"# split on \n and strip"),
    ],
)
@pytest.mark.parametrize("breaks", [r"\n", "\n"], ids=["literal", "real"])
def test_a_backslash_of_the_replacement_is_never_taken_for_a_break(line, breaks):
    replace = breaks.join(["a = 1", line, "b = 2"])

    assert "real line breaks" in replace_snippet("a = 1\nb = 2\n", r"a = 1\nb = 2", replace).message
    assert line in replace_snippet("a = 1\nb = 2\n", "a = 1\nb = 2", replace).text


def test_each_match_within_an_indentation_gets_its_own_depth():
    edit = replace_snippet("a\n  a\n    a a\n", "a", "b\nc", count=4)

    assert edit.text == "b\nc\n  b\n  c\n    b\n    c b\nc\n"
    assert "re-indented" in edit.summary


def test_a_miss_hands_back_a_file_of_at_most_400_lines():
    assert replace_snippet(numbered(400), "composed", "x").message.endswith(numbered(400))
    assert "setting_1 " not in replace_snippet(numbered(401), "setting_300 = 1", "x").message


def test_a_miss_in_a_longer_file_shows_the_nearest_block():
    miss = replace_snippet(numbered(900), "setting_500 = 3500\nsetting_501: 3507", "x")

    heading, *block = miss.message.split("\n")
    assert "not found" in heading
    assert "lines 497-504" in heading
    assert block == numbered(900).splitlines()[496:504]


@pytest.mark.parametrize(
    ("text", "find", "replace", "expected"),
    [
        ("a\n  a\n", "  a", "  b", "a\n  b\n"),
        ('print("a\\n")\na\n', "a\\n", "b\\n", 'print("b\\n")\na\n'),
        ("  a\n  b\n", r"a\nb", r"a\n  c\nb", "  a\n    c\n  b\n"),
        ("a\n\tb\n", r"a\n\tb", r"a\n\tc", "a\n\tc\n"),
        ('a\n"b"\n', r"a\n\"b\"", r"a\n\"b\\n\"", 'a\n"b\\n"\n'),
        ("a:\n  b\n", "    a:\n      b\n", "    a:\n      c\n\n    d\n", "a:\n  c\n\nd\n"),
        (
            "\tif a:\n\t\tb\n",
            "if a:\n  b",
            "if a:\n  if c:\n    b",
            "\tif a:\n\t\tif c:\n\t\t\tb\n",
        ),
        ("\ta\n", "    a", "    if b:\n        a", "\tif b:\n\t\ta\n"),
        ("    a\n    b\n", "  a\n  b", "  a\nc", "    a\n  c\n"),
        ("a:\n  b:\n    c\n", "a:\nb:\nc", "a:\nb:\nd\ne", "a:\n  b:\n    d\n    e\n"),
        ("x\n  a\n  b\ny\n", "a\nb\n", "", "x\ny\n"),
        ("x\n  a  \n  b\n", "\na\nb\n", "\na\nc\n", "x\n  a  \n  c\n"),
        ("a\r\nb\r\n", "a\nb", "a\nx\nb", "a\r\nx\r\nb\r\n"),
        ("a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"),
        ("a\r\nb\nc\r\nd\n", "a\nb\nc", "z\na\nb\nc", "z\r\na\r\nb\nc\r\nd\n"),
        ("\ufeff a\n b\n", "a\nb", "c\nb", "\ufeff c\n b\n"),
        ("a\nb\n", "b\n", "c", "a\nc\n"),
        ("a\nb", "b", "c\n", "a\nc"),
        ("a\nb", "b", "", "a"),
        ("a\n", "a\n", "", ""),
    ],
)
def test_edits(text, find, replace, expected):
    assert replace_snippet(text, find, replace).text == expected


@pytest.mark.parametrize(
    ("text", "find", "count", "cause"),
    [
        ("a\nb\na\n", "a", None, "found 2 times, at lines 1, 3"),
        (" a\n b\n  a\n  b\n", "a\nb", None, "found 2 times, at lines 1, 3"),
        ("a\nb\na\n", "a", 3, "count is 3"),
        ("aaa", "aa", None, "overlap"),
        ("aaa", "aa", 2, "overlap"),
        (" a\n a\n a\n", "a\na", 2, "overlap"),
        ("a\n", "", None, "empty"),
        ("a\n", "a", 0, "count must be"),
        ("x\n", "x", None, "No change"),
        ("", "a", None, "the file is empty"),
        ("a\n\nb\n", "  ", None, "not found"),
    ],
)
def test_a_miss_names_its_cause(text, find, count, cause):
    assert cause in replace_snippet(text, find, "x", count).message


def test_count_replaces_each_match_at_its_own_indentation():
    edit = replace_snippet(" a\n b\n-\n   a\n   b\n", "a\nb", "a\nc\nb", count=2)

    assert edit.text == " a\n c\n b\n-\n   a\n   c\n   b\n"
    assert edit.summary.startswith("Added line 2, added line 6.")


def test_only_lf_and_crlf_end_a_line():
    edit = replace_snippet("a\rb\x0cc\u2028d\x85e\nf\ng\n", "f\n", "")

    assert edit.summary == "Removed line 2 of the old text."


def test_awkward_texts_get_short_answers():
    same, wide = "x\n" * 100_000, "ab " * 500_000 + "needle 12 " + "ab " * 500_000

    assert "found 50001 times" in replace_snippet(same, "x\n" * 50_000, "y").message
    assert len(replace_snippet(same, "x\n" * 50_000 + "y", "z").message) < 500
    assert re.search(
        r"out\].{,300}needle 12.{,300}\[", replace_snippet(wide, "needle 13", "").message
    )
    assert diff("f", same, "y\n" + same[4:] + "y\n", 999).count("\n-x\n+y") == 2
    assert "needle 13" in diff("f", wide, wide.replace("12", "13"), 999)


def texts(*parts, size=12):
    return st.lists(st.sampled_from(parts), max_size=size).map("".join)


SNIPPETS = texts("a", "b", " ", "\t", "\n", "\n", "\\n", size=5)
FILES = texts("a", "b", "c", " ", "\t", "\n", "\n", "\r\n", size=20)


@settings(max_examples=300)
@given(texts("a", "b", size=30), texts("a", "b", size=6).filter(bool))
def test_every_occurrence_is_counted(text, find):
    found = len(re.findall(f"(?={find})", text))

    result = replace_snippet(text, find, "c")

    if found == 1:
        assert result.text == text.replace(find, "c")
    else:
        assert (f"found {found} times" if found else "not found") in result.message


@settings(max_examples=500)
@given(FILES, st.data(), SNIPPETS)
def test_an_exact_edit_is_a_plain_replace_that_keeps_the_files_form(text, data, replace):
    body = f"{text}c{text[::-1].replace(chr(13), '')}".replace("\r\n", "\n")
    start = data.draw(st.integers(0, len(body) - 1))
    find = body[start : start + data.draw(st.integers(1, 6))]
    assume("\n" not in find + replace or not re.search(rf"(?m)^[ \t]+{re.escape(find)}", body))
    expected = body.replace(find, replace)
    if not body.endswith("\n"):
        expected = expected.rstrip("\n")
    elif expected and not expected.endswith("\n"):
        expected += "\n"

    clean = replace_snippet(body, find, replace, body.count(find))
    saved = replace_snippet("\ufeff" + body.replace("\n", "\r\n"), find, replace, body.count(find))

    if isinstance(clean, Miss):
        assert "overlap" in clean.message or expected == body
        assert saved == clean
    else:
        assert clean.text == expected
        assert saved.text == "\ufeff" + (
            expected.replace("\n", "\r\n") if "\n" in body else expected
        )


@settings(max_examples=300)
@given(FILES, FILES, SNIPPETS, st.sampled_from(["<\n>", "\t<\n>\n", "<\\n>"]))
def test_lines_outside_the_match_keep_every_byte(before, after, replace, find):
    edit = replace_snippet(f"{before}\n <\r\n >\n{after}\n", find, replace)

    if isinstance(edit, Miss):
        assert "\\" in find and "\\" in replace and "real line breaks" in edit.message
        return
    assert edit.text.startswith(f"{before}\n")
    assert edit.text.endswith(f"\n{after}\n")


def test_a_diff_is_in_the_unified_format():
    old = numbered(30)
    new = old.replace("= 35\n", "= 36\nextra\n").replace("setting_20 = 140\n", "")
    expected = difflib.unified_diff(old.splitlines(), new.splitlines(), "f", "f", lineterm="")

    assert diff("f", old, new, 9999) == "\n".join(expected)
    assert diff("f", old, old, 9999) == ""


def test_a_diff_shows_what_a_terminal_would_hide():
    shown = diff("f\n", "a\n\tb\n", "a\r\n\tb\x1b[2K", 999)

    assert shown.split("\n") == [
        *(r"--- f\n", r"+++ f\n", "@@ -1,2 +1,2 @@", "-a", "-\tb", r"+a\r", "+\tb\\x1b[2K"),
        r"\ No newline at end of file",
    ]
    assert diff("f", "a\r\n", "b\r\n", 999) == diff("f", "a\n", "b\n", 999)


@given(st.integers(0, 900), st.integers(0, 900))
def test_a_long_line_is_cut_only_between_words(padding, focus):
    secret = "hunter2-Xy9,pa.ss/w0rd!"
    line = "y" * padding + f" {secret}" * 40

    kept = re.sub(r"\[[\d,]+ characters left out\]", "", clip(line, focus))

    assert set(kept.split()) <= {secret, "y" * padding}
    assert len(kept) <= 302
    assert secret in kept or padding > 250


def test_compact_json_is_cut_before_a_key():
    old = "{" + ",".join(f'"key{n}":"value-{n}"' for n in range(500)) + "}\n"

    added = diff("f", old, old.replace("value-250", "changed"), 999).split("\n")[-1]

    assert re.fullmatch(r'\+\[.*out\] ("key\d+":"[\w-]+",)+ \[.*out\]', added)
    assert "changed" in added


@given(st.integers(60, 1500))
def test_a_cut_diff_fits_and_says_how_much_it_left_out(limit):
    shown = diff("f", "", numbered(100), limit)

    left_out = int(re.search(r"left out: (\d+) added, 0 removed\]$", shown)[1])
    assert left_out + shown.count("\n+setting") == 100
    assert len(shown) <= limit


LINES = texts("a\n", "a\n", "b\n", "c\n", "\n", size=40)


@settings(max_examples=300)
@given(LINES, LINES)
def test_applying_a_diff_gives_the_new_text(old, new):
    lines = old.splitlines()
    hunks = re.findall(r"@@ -(\d+),(\d+) .*@@((?:\n[-+ ].*)*)", diff("f", old, new, 9999))

    for first, size, body in reversed(hunks):
        rows, start = body.split("\n")[1:], max(int(first) - 1, 0)
        assert lines[start : start + int(size)] == [row[1:] for row in rows if row[0] != "+"]
        lines[start : start + int(size)] = [row[1:] for row in rows if row[0] != "-"]

    assert lines == new.splitlines()

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recorder.transports import ServerError
from recorder.transports.framing.frames import Frame, Frames

STREAM = [
    ": hello",
    "",
    "id: 7",
    "retry: 50",
    "data:",
    "",
    "event: message",
    "data: {",
    "data:  }",
    "",
]


def fields(frames):
    return [(f.data, f.id, f.retry, f.name) for f in frames if f.data or f.id]


@given(st.sampled_from(["\n", "\r\n", "\r"]), st.lists(st.integers(0, 90)))
def test_line_endings_and_the_splitting_of_reads_change_nothing(ending, cuts):
    data, reader = "".join(line + ending for line in STREAM).encode(), Frames()
    edges = [0, *sorted(cuts), len(data)]
    chunks = filter(None, (data[start:end] for start, end in pairwise(edges)))

    read = [frame for chunk in chunks for frame in reader.feed(chunk)]

    assert fields(read) == [(b"", "7", 50, None), (b"{\n }", None, None, "message")]
    assert b"".join(frame.encode() for frame in read) == "\n".join([*STREAM, ""]).encode()


def test_a_comment_needs_no_blank_line_after_it():
    assert [frame.raw for frame in Frames().feed(b": ping\n")] == [b": ping\n"]


def test_a_byte_order_mark_is_no_part_of_the_first_field():
    assert fields(Frames().feed(b"\xef\xbb\xbfdata: 1\n\n")) == [(b"1", None, None, None)]


def test_a_message_with_line_breaks_stays_one_event():
    frame = Frame(b'{\r\n"a":\r1\n\n}', id="3")

    assert fields(Frames().feed(frame.encode())) == [(b'{\n"a":\n1\n\n}', "3", None, None)]


@pytest.mark.parametrize("chunk", [b"x" * 100, b"data: x\n"])
def test_an_event_that_never_ends_is_refused(chunk):
    reader = Frames(limit=1000)

    with pytest.raises(ServerError, match="over 128 MiB"):
        [reader.feed(chunk) for _ in range(100)]

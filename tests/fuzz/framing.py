"""Lines and server-sent events come out the same wherever the reads are cut."""

from recorder.transports.framing.frames import Frames
from recorder.transports.framing.lines import Lines

SEEDS = [
    b"\3a\r\nb\n\nc",
    b"\1id: 1\r\nretry: 5\r\n\r\n: hi\n\nevent: message\ndata: {\ndata: }\r\r",
]


def one_input(data):
    size, stream = max(data[:1], default=0) or 1, data[1:]
    parts = [stream[start : start + size] for start in range(0, len(stream), size)]

    def events(chunks):
        frames = Frames()
        read = (frame for chunk in chunks for frame in frames.feed(chunk))
        return [(frame.data, frame.id, frame.retry, frame.name) for frame in read]

    assert events(parts) == events([stream])
    lines = Lines(on_oversize=None)
    assert [*(line for part in parts for line in lines.feed(part)), lines.rest()] == stream.split(
        b"\n"
    )

"""Private keys that arrive a line at a time, as they do on stderr."""

from recorder.redaction.lazy import lazy
from recorder.redaction.shapes import KEY_BEGIN, KEY_END
from recorder.redaction.values import SecretSpan

# An 8192-bit RSA key has about 100 lines. The bound ends a key whose last line never comes.
_MAX_LINES = 200
# Long base64 anywhere, since a logger may wrap each line; or the short line that ends a key.
_BASE64 = lazy(
    rb"""(?x) (?<![A-Za-z0-9+/])
    (?: [A-Za-z0-9+/]{16,}+=*+ | (?=.[a-z]*+[A-Z0-9+/=]) (?:[A-Za-z0-9+/=]{4}){1,4} (?=\s*+$) )"""
)


class KeyLines:
    """Follows a stream of lines from a key's BEGIN line to its END line."""

    def __init__(self) -> None:
        self.lines_left = 0

    def feed(self, line: bytes) -> list[SecretSpan]:
        """The key material in the next line."""
        spans = []
        if self.lines_left:
            self.lines_left -= 1
            spans = [SecretSpan(*run.span(), run[0]) for run in _BASE64().finditer(line)]
        if b"-----" in line:
            if KEY_END().search(line):
                self.lines_left = 0
            elif KEY_BEGIN().search(line):
                self.lines_left = _MAX_LINES
        return spans

"""A program at a terminal."""

import contextlib
import os
import pty
import re
import select
import subprocess
import termios
import time

ENTER = "\r"
_ESCAPES = re.compile(rb"\x1b\[[0-?]*[ -/]*[@-~]")


class Terminal:
    def __init__(self, desk, *command):
        self._screen, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (50, 120))
        self._program = subprocess.Popen(
            command,
            cwd=desk.project,
            env=desk.environment | {"TERM": "xterm"},
            **dict.fromkeys(["stdin", "stdout", "stderr"], theirs),
        )
        os.close(theirs)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._program.kill()
        self._program.wait()
        os.close(self._screen)

    def type(self, text):
        os.write(self._screen, text.encode())

    def wait_for(self, pattern, pressing=""):
        """Read on until it is shown. Use single words: spaces are often moves of the cursor.

        A key is pressed each second, since apps ignore one that follows another thing too soon.
        """
        shown = b""
        for _ in range(60):
            deadline = time.monotonic() + 1
            while select.select([self._screen], [], [], max(0, deadline - time.monotonic()))[0]:
                shown += os.read(self._screen, 65536)
                if found := re.search(pattern.encode(), _ESCAPES.sub(b"", shown)):
                    return found[0].decode()
            self.type(pressing)
        raise AssertionError(_ESCAPES.sub(b" ", shown[-4000:]).decode(errors="replace"))

    def exit_status(self):
        with contextlib.suppress(OSError):  # how a terminal says that the program has closed it
            while os.read(self._screen, 65536):
                pass
        return self._program.wait()

"""A server as a child process, with the proxy's folder and environment."""

import contextlib
import os
import select
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from recorder.core.events import Event
from recorder.errors import UserError
from recorder.transports import Listener
from recorder.transports.framing.lines import Lines, chunks, framed, too_long, write_all
from recorder.transports.framing.oversize import Outline

if sys.platform == "win32":
    from recorder.transports.backs import windows

GRACE_SECONDS = 2.0
_DRAIN_SECONDS = 0.5

# Ends the server's group when our end of its pipe closes, even if we were killed with -9.
_WATCHDOG = 'read _; kill -TERM "-$0" && sleep 1; kill -KILL "-$0"'


class Process:
    """The server starts at once, so that it boots while the proxy imports the rest."""

    def __init__(
        self,
        command: Sequence[str],
        env: Mapping[str, str] | None = None,
        echo: bool = True,
        cwd: str | None = None,
    ) -> None:
        """With `echo`, the server's stderr is copied to ours as it is."""
        self._echo = echo
        line: Sequence[str] = command
        flags = 0
        if sys.platform == "win32":
            line, flags = windows.command_line(command, env), windows.SUSPENDED
        try:
            self._child = subprocess.Popen(
                line,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=env,
                cwd=cwd,
                start_new_session=True,
                creationflags=flags,
            )
        except OSError as error:
            raise UserError(f"Cannot start the server {command[0]}: {error.strerror}.") from error
        assert self._child.stdin and self._child.stdout and self._child.stderr
        self._stdin, self._stdout = self._child.stdin, self._child.stdout
        self._stderr = self._child.stderr
        self._watchdog = None
        if sys.platform == "win32":
            self._job = windows.Job(self._child)
        else:
            with contextlib.suppress(OSError):  # no shell, or no room: the server still works
                self._watchdog = subprocess.Popen(
                    ["/bin/sh", "-c", _WATCHDOG, str(self._child.pid)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
        self._ended = threading.Event()
        self._writing = threading.Lock()
        self._delivering = False
        self.lend_output: Callable[[int, Lines], None] | None = None
        """Called between reads of the output, which it may read itself until it returns."""

    def start(self, listener: Listener) -> None:
        readers = [
            threading.Thread(target=read, args=[listener], daemon=True)
            for read in (self._read_stdout, self._read_stderr)
        ]
        waiter = threading.Thread(target=self._wait, args=[listener, readers], daemon=True)
        for thread in *readers, waiter:
            thread.start()

    def send(self, events: list[Event], end: bytes = b"\n") -> None:
        try:
            with self._writing:
                write_all(self._stdin.fileno(), framed(events, end))
        except (OSError, ValueError):
            pass  # the server has gone, and its exit answers what is pending

    def has_room_for(self, line: bytes) -> bool:
        """Whether sending it is sure not to block, as a small write to a writable pipe is."""
        if sys.platform == "win32" or len(line) >= select.PIPE_BUF or self._ended.is_set():
            return False
        poll = select.poll()
        with contextlib.suppress(ValueError):
            poll.register(self._stdin, select.POLLOUT)
        return bool(poll.poll(0))

    def finish(self) -> None:
        with self._writing:
            self._stdin.close()

    def stop(self, signal: int = signal.SIGTERM) -> None:
        if not self._ended.is_set():
            self._signal(signal)
        if not self._ended.wait(GRACE_SECONDS):
            self._signal(None)

    def _signal(self, number: int | None) -> None:
        """Signal the server and all that it started. None kills."""
        if sys.platform == "win32":
            self._job.end(128 + (number or signal.SIGTERM))
        else:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._child.pid, number or signal.SIGKILL)

    def _read_stdout(self, listener: Listener) -> None:
        stream = Lines(partial(Outline, listener))
        with self._stdout:
            for chunk in chunks(self._stdout.fileno()):
                if lines := stream.feed(chunk):
                    self._delivering = True
                    listener.lines(lines)
                    self._delivering = False
                    if self.lend_output:
                        self.lend_output(self._stdout.fileno(), stream)
        if rest := stream.rest():
            listener.lines([rest], end=b"")
        if not self._ended.wait(GRACE_SECONDS):  # it can answer nothing more
            self.stop()

    def _read_stderr(self, listener: Listener) -> None:
        stream = Lines(lambda: listener.stderr([too_long("server's stderr").encode()]))
        with self._stderr:
            for chunk in chunks(self._stderr.fileno()):
                if lines := stream.feed(chunk):
                    listener.stderr(lines)
                if self._echo:
                    with contextlib.suppress(OSError):
                        write_all(2, chunk)
        if rest := stream.rest():
            listener.stderr([rest])

    def _wait(self, listener: Listener, readers: list[threading.Thread]) -> None:
        status = self._child.wait()
        self._ended.set()
        self._signal(signal.SIGTERM)  # what it left behind may hold the pipes open
        for reader in readers:
            reader.join(_DRAIN_SECONDS)
        self._signal(None)
        for reader in readers:
            reader.join(_DRAIN_SECONDS)
            while reader.is_alive() and self._delivering:  # a slow client still gets it all
                reader.join(_DRAIN_SECONDS)
        if self._watchdog:
            with self._watchdog:
                self._watchdog.kill()
        if self._writing.acquire(timeout=_DRAIN_SECONDS):
            self._stdin.close()
            self._writing.release()
        listener.exited(status if status >= 0 else 128 - status)

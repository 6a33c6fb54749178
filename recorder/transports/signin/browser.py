"""The user's part of a sign-in: a browser on this machine, or one elsewhere."""

import asyncio
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent import futures
from typing import TypeVar
from urllib.parse import parse_qs, urlsplit

import httpx2

from recorder.terminal import warn

T = TypeVar("T")

_OPEN = "import sys, webbrowser; sys.exit(not webbrowser.open(sys.argv[1]))"


def open_browser(url: str) -> "asyncio.Future[bool]":
    """Whether a browser took the URL. With some, that is known only once they are closed.

    It is started from a process of its own, because it would inherit stdin and stdout, which are
    the MCP client's. Without TERM, `webbrowser` picks no browser that needs a terminal.
    """
    env = {name: value for name, value in os.environ.items() if name != "TERM"}

    def run() -> bool:
        command, null = [sys.executable, "-I", "-c", _OPEN, url], subprocess.DEVNULL
        status = subprocess.call(
            command, stdin=null, stdout=null, stderr=null, env=env, start_new_session=True
        )
        return status == 0

    return _in_background(run)


async def take_pasted_address(listener_url: str) -> None:
    """Hand the waiting sign-in the address that a browser elsewhere was sent to."""
    listener = urlsplit(listener_url)
    async with httpx2.AsyncClient(trust_env=False) as client:
        while line := await _in_background(lambda: os.read(0, 64 * 1024)):
            if not (text := line.decode("utf-8-sig", errors="replace").strip(" \t\r\n'\"<>")):
                continue
            try:
                pasted = urlsplit(text)
                callback = listener._replace(path=pasted.path, query=pasted.query)
                # The address that the sign-in starts at has the same `state`, and would end it.
                has_outcome = parse_qs(pasted.query).keys() & {"code", "error"}
                is_taken = bool(has_outcome) and (await client.get(callback.geturl())).is_success
            except (ValueError, httpx2.InvalidURL):
                is_taken = False
            if is_taken:
                return
            warn("That is not the address which this sign-in ends at. Paste the whole of it.")


def _in_background(work: Callable[[], T]) -> "asyncio.Future[T]":
    """Not in an executor: Python would wait at exit for work that may never end."""
    done: futures.Future[T] = futures.Future()
    done.set_running_or_notify_cancel()

    def run() -> None:
        try:
            done.set_result(work())
        except OSError as error:
            done.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(done)

"""One client's cookies. A load balancer uses them to keep a session on one machine."""

import re
from collections.abc import Callable
from typing import Any

from recorder.core.events import Head
from recorder.transports.framing.exchanges import HttpServer, Reply

MAX_COOKIES = 64
_DELETED = re.compile(r";\s*(max-age\s*=\s*(0|-\d+)\s*(;|$)|expires\s*=[^;]*\b19\d\d\b)", re.I)


class WithCookies:
    """An `HttpServer`. It is one endpoint, so a cookie's domain and path make no difference."""

    def __init__(self, server: HttpServer, learn: Callable[[str], None]) -> None:
        """`learn` is told of new cookies before anyone reads the reply that set them."""
        self._server, self._learn = server, learn
        self._jar: dict[str, str] = {}

    async def exchange(self, head: Head, body: bytes, *more: Any) -> Reply:
        if self._jar:
            pairs = (pair.strip() for pair in head.headers.get("cookie", "").split(";"))
            own = {pair.partition("=")[0]: pair for pair in pairs if pair}
            cookie = "; ".join((own | self._jar).values())
            head = Head(head.headers | {"cookie": cookie}, head.verb)
        reply = await self._server.exchange(head, body, *more)
        for line in reply.headers.get("set-cookie", "").splitlines():
            self._keep(line)
        return reply

    def _keep(self, line: str) -> None:
        pair = line.partition(";")[0].strip()
        name = pair.partition("=")[0]
        if _DELETED.search(line):
            self._jar.pop(name, None)
        elif self._jar.get(name) != pair and (name in self._jar or len(self._jar) < MAX_COOKIES):
            self._jar[name] = pair
            self._learn(pair)

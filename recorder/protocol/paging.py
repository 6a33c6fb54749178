"""The one loop over the pages of a listing. The caller does the I/O, in whatever way it has:

paging = Paging()
for params in paging.requests():
    paging.add(result_of("tools/list", params))
"""

from collections.abc import Iterator
from typing import Any

from recorder.protocol.wire import Json, as_list

MAX_PAGES = 1000


class EndlessListing(Exception):
    """The server keeps giving a `nextCursor`. The pages so far are still in the `Paging`."""


class Paging:
    def __init__(self, params: Json | None = None) -> None:
        """`params` go with every request. A `cursor` among them says where to start."""
        self._params = params or {}
        self.pages: list[Json] = []

    def requests(self) -> Iterator[Json]:
        """The params of each request. `add` its result before taking the next, or else break."""
        yield self._params
        while (cursor := self.pages[-1].get("nextCursor")) is not None:
            if self.pages[-1] in self.pages[:-1]:
                raise EndlessListing("the listing repeats a page")
            if len(self.pages) >= MAX_PAGES:
                raise EndlessListing(f"the listing has more than {MAX_PAGES} pages")
            yield self._params | {"cursor": cursor}

    def add(self, result: Json) -> None:
        self.pages.append(result)

    @property
    def tools(self) -> list[Any]:
        return [entry for page in self.pages for entry in as_list(page.get("tools"))]

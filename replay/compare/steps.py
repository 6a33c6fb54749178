"""What is compared: each request of a session, with the substance of its answer."""

from collections.abc import Iterable
from functools import reduce
from typing import Any

from msgspec import Struct

from recorder.protocol import methods, wire
from recorder.protocol.keys import asked_params, substance
from recorder.protocol.revisions import HANDSHAKES, SUBSCRIBING, without
from recorder.protocol.tools import Tool, entries
from recorder.protocol.wire import Json, as_object
from replay.client import ServerRequest
from replay.compare.differences import brief
from replay.normalise.times import Window

_SETTINGS = (methods.SET_LOG_LEVEL, *SUBSCRIBING)
READS = frozenset(
    {
        *(*HANDSHAKES, *_SETTINGS, "completion/complete"),
        *("tools/list", "prompts/list", "prompts/get", "tasks/list", "tasks/get", "tasks/result"),
        *("resources/list", "resources/templates/list", "resources/read"),
    }
)
"""The methods that change nothing."""


class Step(Struct):
    """A request to send and the answer to expect, as plain values that need no log."""

    method: str
    params: Json
    name: str = ""
    """Such as `get_doc-2`, for the second call of that tool: a test's id and a file's name."""
    answer: Json | None = None
    """What `comparable` makes of it."""
    refused: bool = False
    pages: int = 1
    server_requests: list[ServerRequest] = []
    overlapped: bool = False
    """Other calls were open, so the server's requests may have been for one of those."""
    roots: Json | None = None
    """The client's last reply to `roots/list` before this step."""
    window: Window = Window(0, 0)
    """When it was sent and answered."""
    span: range = range(0)
    """The `seq` of each event from its request up to its answer."""
    ignore: list[str] = []
    """Paths that a suite leaves out of this answer."""
    failure: str = ""
    """Why a suite's call got no answer."""
    skipped: str = ""
    """Why a suite's call was not made."""

    @property
    def subject(self) -> str:
        """The tool, or for other requests the method."""
        return str(self.params.get("name")) if self.method == "tools/call" else self.method

    @property
    def is_call(self) -> bool:
        """False for what only opens a session or finds out what the server offers."""
        return self.method not in HANDSHAKES + _SETTINGS and not self.method.endswith("/list")

    @property
    def why_unanswered(self) -> str:
        """Why there is no answer to compare with. Empty if there is one."""
        if self.refused:
            return "the proxy refused it"
        return "the recording has no answer to it" if self.answer is None else ""

    @property
    def failed(self) -> bool:
        answer = self.answer or {}
        return "error" in answer or as_object(answer.get("result")).get("isError") is True

    @property
    def mints(self) -> bool:
        """Whether its answer may hold new ids."""
        return self.method not in (*HANDSHAKES, "tools/list", "prompts/list")

    @property
    def request(self) -> Json:
        return asked_params(self.method, self.params)

    @property
    def title(self) -> str:
        """The name, with the arguments."""
        shown = self.params.get("arguments") if self.method == "tools/call" else self.request
        return f"{self.name} {brief(shown)}" if shown else self.name

    def outcome(self, answer: Json, server_requests: list[ServerRequest]) -> Json:
        """What is compared: an answer to this step, and what the server asked on the way."""
        if self.overlapped or not server_requests:
            return answer
        return answer | {"asked": list(map(question_of, server_requests))}


def question_of(request: ServerRequest) -> Json:
    return {"method": request.method, "params": without(request.params, "_meta")}


class Transcript(Struct):
    """One session."""

    steps: list[Step]
    window: Window
    roots: Json | None = None
    """The client's first reply to `roots/list`."""
    has_gap: bool = False
    revoked: set[str] = set()
    """The tools whose answers contradicted their deterministic mark."""
    places: dict[str, str] = {}
    """The folder that each of `${root}`, `${home}` and `${tmp}` stood for."""
    command: tuple[str, ...] = ()
    key_mark: str | None = None
    """Tells under which key its secrets were redacted, if they were."""
    noise: list[str] = []
    """The lines of the server's stdout that were no messages."""


def comparable(method: str, response: Json) -> Json:
    """The `substance` of a response, with tools by name and without the server's version."""
    answer = substance(response)
    result = as_object(answer.get("result"))
    if method == methods.INITIALIZE and "serverInfo" in result:
        result["serverInfo"] = {"name": as_object(result["serverInfo"]).get("name")}
    if method == methods.LIST_TOOLS:
        tools = {entry["name"]: entry for entry in entries(result)}
        if len(tools) == len(wire.as_list(result.get("tools"))):
            result["tools"] = tools
    return answer


def whole_listing(responses: Iterable[Json]) -> Json:
    """The pages of a tool listing as one comparable answer."""
    return reduce(with_page, (comparable(methods.LIST_TOOLS, each) for each in responses))


def with_page(listing: Json, page: Json) -> Json:
    """A tool listing and its next page as one answer."""
    if "error" in page:
        return page
    return {"result": as_object(page["result"]) | {"tools": _entries(listing) | _entries(page)}}


def listed_tools(listing: Json | None) -> dict[str, Tool]:
    return {name: Tool.of(entry) for name, entry in _entries(listing).items()}


def tools_in(transcripts: Iterable[Transcript]) -> dict[str, Tool]:
    """Each tool as it was last listed."""
    steps = (step for transcript in transcripts for step in transcript.steps)
    listings = (step.answer for step in steps if step.method == methods.LIST_TOOLS)
    return {name: tool for listing in listings for name, tool in listed_tools(listing).items()}


def _entries(listing: Json | None) -> Json:
    return as_object(as_object(as_object(listing).get("result")).get("tools"))


def next_cursor(listing: Json | None) -> Any:
    return as_object(as_object(listing).get("result")).get("nextCursor")


def is_working(answer: Json) -> bool:
    return as_object(answer.get("result")).get("status") == "working"

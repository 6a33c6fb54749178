"""Put the page together: the template, its style and scripts, and the runs as JSON.

Recorded text enters the page only as JSON data, and the scripts write it only to text nodes. The
page's policy lets nothing run but those scripts, and lets nothing load.
"""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files

import msgspec
from jinja2 import Environment, StrictUndefined

from recorder import __version__
from recorder.protocol import wire
from recorder.tokens import CHARACTERS_PER_TOKEN, METHOD
from replay.report.bodies import Text
from replay.report.runs import PageRun

_SCRIPTS = ("dom", "log", "search", "address", "list", "rows", "chart", "summary", "detail", "main")


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return b64encode(sha256(source.encode()).digest()).decode()


def page(title: str, runs: list[PageRun], texts: list[Text]) -> bytes:
    data = {"charactersPerToken": CHARACTERS_PER_TOKEN, "runs": runs, "texts": texts}
    style = _asset("page.css")
    script = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    environment = Environment(autoescape=True, undefined=StrictUndefined)
    html = environment.from_string(_asset("page.html")).render(
        title=title,
        version=__version__,
        method=METHOD,
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
        # With no `<`, nothing in the data can end its element.
        data=wire.dump(msgspec.to_builtins(data)).decode().replace("<", "\\u003c"),
    )
    return html.encode()

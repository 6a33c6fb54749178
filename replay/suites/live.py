"""Run a suite on a fresh server, and give the run as the transcript that a log of it would give."""

import os
import re
import sys
import tempfile
import time
from decimal import Decimal
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from recorder.errors import UserError
from recorder.protocol import methods, paths, wire
from recorder.protocol.revisions import MODERN
from recorder.protocol.tools import Tool
from recorder.protocol.wire import Json, as_object
from recorder.terminal import printable
from recorder.transports.connect import Upstream
from replay.client import Client, NoAnswer
from replay.compare.differences import brief
from replay.compare.secrets import MissingSecret, Secrets
from replay.compare.steps import Step, Transcript, comparable, listed_tools, whole_listing
from replay.normalise.leaves import replaced
from replay.normalise.times import Window
from replay.suites.file import VARIABLE, Suite, SuiteCall
from replay.verify.server import LiveServer, ServerGone
from replay.verify.session import Skip


def _open_session(client: Client) -> tuple[Json, Json]:
    """The answer to the handshake that the server takes, and the params that each request needs."""
    answer = client.initialize()
    if answer.get("error") is None:
        return comparable(methods.INITIALIZE, answer), {}
    era = {"_meta": {wire.VERSION_KEY: MODERN, wire.CAPABILITIES_KEY: {}}}
    return comparable(methods.DISCOVER, client.request(methods.DISCOVER, era)), era


def live_listing(server: Upstream, timeout: float) -> Json:
    """All pages of a server's tool listing. Raises `NoAnswer`."""
    with LiveServer(server, Secrets(server), timeout) as client:
        listing = whole_listing(client.list_tools(_open_session(client)[1]))
    if "error" in listing:
        raise NoAnswer(brief(listing["error"]))
    return listing


def built_in(root: Path, tmp: str) -> dict[str, str]:
    """The variables that no call saves."""
    own = {"root": str(root), "tmp": tmp, "home": str(Path.home()), "python": sys.executable}
    return own | {f"env.{name}": value for name, value in os.environ.items()}


class SuiteRunner:
    def __init__(self, suite: Suite, server: Upstream | None, timeout: float) -> None:
        """`server` takes the place of the suite's own, and starts in this process's folder."""
        self._suite, self._timeout = suite, timeout
        self._server = own = suite.server
        if server:
            env, headers = {**own.env, **server.env}, {**own.headers, **server.headers}
            cwd = server.cwd or own.cwd or os.getcwd()
            self._server = replace(server, env=env, headers=headers, cwd=cwd)
        elif not (own.command or own.url):
            raise UserError(f"{suite.path} names no server. Add `server:`, or give one after --.")
        self.tools: dict[str, Tool] = {}
        """What the server last listed."""
        self._start("")
        self.secrets = Secrets(self._upstream())
        for call in suite.calls:  # a variable that is not set must stop the run before any write
            for is_text, name in VARIABLE.findall(wire.dump(call.step.params).decode()):
                if name.startswith("env.") and not (is_text or call.skip):
                    self._value(name)

    def _start(self, tmp: str) -> None:
        self._values: dict[str, Any] = built_in(self._suite.root, tmp)
        self._era: Json = {}
        self._ended_at = ""

    def run(self) -> Transcript:
        began = time.time()
        with tempfile.TemporaryDirectory(prefix="replay-", ignore_cleanup_errors=True) as tmp:
            self._start(os.path.realpath(tmp))
            server = LiveServer(self._upstream(), self.secrets, self._timeout)
            with server as client:
                steps = [self._step(client, call) for call in self._suite.calls]
        places = {f"${{{name}}}": self._values[name] for name in ("root", "tmp", "home")}
        return Transcript(steps, Window(began, time.time()), places=places, noise=server.noise)

    def _upstream(self) -> Upstream:
        server, text = self._server, self._text
        cwd = self._suite.root / text(server.cwd or "")
        if not cwd.is_dir():
            raise UserError(f"The server's folder {cwd} does not exist.")
        return replace(
            server,
            command=tuple(map(text, server.command)),
            url=server.url and text(server.url),
            headers={name: text(value) for name, value in server.headers.items()},
            env={name: text(value) for name, value in server.env.items()},
            cwd=str(cwd),
        )

    def _step(self, client: Client, call: SuiteCall) -> Step:
        step, sent = replace(call.step), time.time()
        try:
            if call.skip:
                raise Skip(f"it is switched off at {call.place}")
            if self._ended_at:
                raise Skip(f"the session ended at {self._ended_at}")
            params = self.secrets.reveal(replaced(step.params, self._filled))
            step.params = wire.load(self.secrets.hide(wire.dump(params)))
            self._refuse_unquoted(call)
            step.answer = self._ask(client, step, params)
        except Skip as skip:
            step.skipped = str(skip)
        except MissingSecret as missing:
            step.failure = f"it holds a secret that is not at hand; set {missing} to it"
        except NoAnswer as error:
            step.failure = str(error)
            if isinstance(error, ServerGone) or step.method == methods.INITIALIZE:
                self._ended_at = step.name
        step.window = Window(sent, time.time())
        self._save(call, step)
        return step

    def _ask(self, client: Client, step: Step, params: Json) -> Json:
        if step.method == methods.INITIALIZE:
            answer, self._era = _open_session(client)
            step.method = methods.DISCOVER if self._era else step.method
            return answer
        meta = as_object(self._era.get("_meta")) | as_object(params.get("_meta"))
        params = params | {"_meta": meta} if meta else params
        if step.method != methods.LIST_TOOLS:
            return comparable(step.method, client.request(step.method, params))
        listing = whole_listing(client.list_tools(params))
        self.tools |= listed_tools(listing)
        return listing

    def _refuse_unquoted(self, call: SuiteCall) -> None:
        """Only the tool's schema shows that `1.10` was meant as text, or `no` as false."""
        tool = self.tools.get(call.step.subject) or Tool("")
        schemas = as_object(tool.schema.get("properties"))
        for name, value in as_object(call.step.params.get("arguments")).items():
            kind, advice = as_object(schemas.get(name)).get("type"), ""
            if kind == "string" and isinstance(value, Decimal):
                advice = f"is text, but {value} is a number. Put it in quotes"
            elif kind == "boolean" and str(value).lower() in ("yes", "no", "on", "off"):
                advice = f"is a boolean, but {value} is text. Write true or false"
            if advice:
                raise UserError(f"{call.place}: The argument {printable(name)} {advice}.")

    def _save(self, call: SuiteCall, step: Step) -> None:
        for name, (path, regex) in call.save.items():
            found = list(paths.find(step.answer, path))
            if regex:
                matches = filter(None, (regex.search(str(each)) for each in found))
                found = [match[1 if regex.groups else 0] for match in matches]
            self._values.pop(name, None)
            if found:
                self._values[name] = found[0]
            elif step.answer is not None:
                step.failure = f"{call.place} saves {name} from {printable(path)}, which gave none"

    def _filled(self, _key: str, leaf: Any) -> Any:
        """A string that is one variable takes its value's type."""
        if not isinstance(leaf, str):
            return leaf
        whole = VARIABLE.fullmatch(leaf)
        return self._value(whole[2]) if whole and not whole[1] else self._text(leaf)

    def _text(self, text: str) -> str:
        def spelled(variable: re.Match[str]) -> str:
            value = variable[0][1:] if variable[1] else self._value(variable[2])
            return value if isinstance(value, str) else wire.dump(value).decode()

        return VARIABLE.sub(spelled, text)

    def _value(self, name: str) -> Any:
        if name in self._values:
            return self._values[name]
        if any(name in call.save for call in self._suite.calls):
            raise Skip(f"it needs ${{{name}}}, which no call has saved in this run")
        raise UserError(f"{self._suite.path} needs ${{{printable(name)}}}, which is not set.")

"""A suite's file. Whatever can be known to be wrong is refused here, before any call runs."""

import contextlib
import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

from msgspec import Struct, convert
from yaml import Node, ScalarNode

from recorder.errors import UserError
from recorder.protocol import methods, paths
from recorder.protocol.wire import Json
from recorder.transports.connect import Upstream
from recorder.transports.fronts.listening import split_url
from replay.compare.options import CompareOptions
from replay.compare.steps import Step
from replay.compare.transcripts import name_steps
from replay.normalise.leaves import leaves
from replay.normalise.tokens import compiled
from replay.suites.syntax import YamlFile

VARIABLE = re.compile(r"\$(\$?)\{([^{}]*)\}")
"""`${name}`. With a second dollar sign it is text."""
SUBJECTS = {
    "tool": (methods.CALL_TOOL, "name"),
    "prompt": ("prompts/get", "name"),
    "resource": (methods.READ_RESOURCE, "uri"),
}
_BUILT_IN = ("root", "tmp", "home", "python")
_SERVER_KEYS = ("server", "url", "headers", "env", "cwd", "timeout")
_SUITE_KEYS = (*_SERVER_KEYS, "ignore", "patterns", "varies", "exact", "calls")
_CALL_KEYS = (*SUBJECTS, "method", "arguments", "params", "ignore", "save", "skip")


class SuiteCall(Struct):
    step: Step
    """With variables in its params, and no answer."""
    place: str = ""
    """The file and the line."""
    skip: bool = False
    save: dict[str, tuple[str, re.Pattern[str] | None]] = {}
    """For each variable, a path into the answer, and what to look for in the text there."""


class Suite:
    def __init__(self, path: Path) -> None:
        self.path, self.root = path, path.absolute().parent.resolve()
        self._file = file = YamlFile(path)
        self._variables = set(_BUILT_IN)
        given = file.fields(file.root, _SUITE_KEYS)
        self.server = self._server(given)
        """With variables in it. Its command and URL are both empty if the suite names neither."""
        self.options = {
            "ignore": self._paths(given.get("ignore")),
            "patterns": [self._regex(each).pattern for each in file.items(given.get("patterns"))],
        }
        """Fields of `CompareOptions`, to which the command's are added."""
        for key in given.keys() & {"varies", "exact"}:
            self.options[key] = kinds = [file.text(each) for each in file.items(given[key])]
            with self._at(given[key]):
                convert({key: kinds}, CompareOptions)
        self.timeout = self._timeout(given.get("timeout"))
        listed = [self._call(node) for node in file.items(given.get("calls"))]
        if not listed:
            raise UserError(f"{path} has no calls. List them under `calls:`.")
        opening = [SuiteCall(Step(each, {})) for each in (methods.INITIALIZE, methods.LIST_TOOLS)]
        self.calls = opening + listed
        name_steps(call.step for call in self.calls)

    def _server(self, given: dict[str, Node]) -> Upstream:
        file = self._file
        if "server" in given and "url" in given:
            raise file.mistake(given["url"], "Give either `server` or `url`, not both.")
        url = self._text(given["url"]) if "url" in given else None
        if url is not None and not VARIABLE.search(url):
            with self._at(given["url"]):
                split_url(url, "The url", ("http", "https", "ws", "wss"))
        headers, env = file.fields(given.get("headers")), file.fields(given.get("env"))
        return Upstream(
            tuple(map(self._text, file.items(given.get("server")))),
            url,
            {name.lower(): self._text(node) for name, node in headers.items()},
            {name: self._text(node) for name, node in env.items()},
            self._text(given["cwd"]) if "cwd" in given else None,
        )

    def _timeout(self, node: Node | None) -> float | None:
        if node is None:
            return None
        seconds = self._file.value(node)
        if type(seconds) not in (int, Decimal) or seconds <= 0:
            raise self._file.mistake(node, "The timeout must be a number of seconds above 0.")
        return float(seconds)

    def _call(self, node: Node) -> SuiteCall:
        file = self._file
        given = file.fields(node, _CALL_KEYS)
        kinds = [kind for kind in (*SUBJECTS, "method") if kind in given]
        if len(kinds) != 1 or not file.text(given[kinds[0]]):
            raise file.mistake(node, "A call needs one of tool, prompt, resource or method.")
        method, params = self._text(given[kinds[0]]), self._object(given.get("params"))
        if kinds[0] in SUBJECTS:
            subject = method
            method, key = SUBJECTS[kinds[0]]
            params[key] = subject
        if "arguments" in given or "tool" in given:
            params["arguments"] = self._object(given.get("arguments"))
        step = Step(method, params, ignore=self._paths(given.get("ignore")))
        skip = file.value(given["skip"]) if "skip" in given else False
        if type(skip) is not bool:
            raise file.mistake(given["skip"], "`skip` is true or false.")
        save = {name: self._saved(name, at) for name, at in file.fields(given.get("save")).items()}
        return SuiteCall(step, file.place(node), skip, save)

    def _saved(self, name: str, node: Node) -> tuple[str, re.Pattern[str] | None]:
        if name in _BUILT_IN or not name.isidentifier():
            raise self._file.mistake(node, f"{name} cannot be the name of a saved value.")
        self._variables.add(name)
        if isinstance(node, ScalarNode):
            return self._path(node), None
        given = self._file.fields(node, ("path", "regex"))
        if len(given) < 2:
            raise self._file.mistake(node, "Give a path, or both `path` and `regex`.")
        return self._path(given["path"]), self._regex(given["regex"])

    def _object(self, node: Node | None) -> Json:
        found = {}
        for name, member in self._file.fields(node).items():
            found[name] = self._file.value(member)
            for _, leaf in leaves(found[name]):
                self._require_variables(member, str(leaf))
        return found

    def _text(self, node: Node) -> str:
        self._require_variables(node, self._file.text(node))
        return self._file.text(node)

    def _require_variables(self, node: Node, text: str) -> None:
        for is_text, name in VARIABLE.findall(text):
            if not (is_text or name in self._variables or name.startswith("env.")):
                raise self._file.mistake(
                    node,
                    f"No earlier call saves ${{{name}}}. Write ${{env.{name}}} for an environment "
                    f"variable, or $${{{name}}} for that very text.",
                )

    def _paths(self, node: Node | None) -> list[str]:
        return [self._path(item) for item in self._file.items(node)]

    def _path(self, node: Node) -> str:
        path = self._file.text(node)
        with self._at(node):
            paths.parse(path)
        return path

    def _regex(self, node: Node) -> re.Pattern[str]:
        pattern = self._file.text(node)
        with self._at(node):
            return compiled([pattern])[0]

    @contextlib.contextmanager
    def _at(self, node: Node) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            raise self._file.mistake(node, str(error)) from error

"""A first suite, from a live server's listing or from a recording. Writes are switched off."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from recorder.errors import UserError
from recorder.log.choice import Choice
from recorder.protocol import paths
from recorder.protocol.tools import Tool
from recorder.protocol.wire import Json, as_list, as_object
from recorder.redaction import PLACEHOLDER, Redactor
from recorder.transports.connect import Upstream
from replay.client import NoAnswer
from replay.compare.secrets import Secrets
from replay.compare.steps import Step, listed_tools, tools_in
from replay.compare.transcripts import read_transcripts
from replay.normalise import shapes
from replay.normalise.leaves import replaced
from replay.normalise.places import PathMap
from replay.suites import is_suite
from replay.suites.file import SUBJECTS, VARIABLE
from replay.suites.live import built_in, live_listing
from replay.suites.syntax import spelled

_HEADER = """\
# ${root} is this file's folder, and ${tmp} is a new empty one for each run.
# A call with `skip: true` may write. Delete that line to let it run.
"""
_EMPTY = {"string": "example", "integer": 1, "number": 1, "boolean": False, "array": []}


def initialise(path: Path, server: Upstream | None, timeout: float) -> None:
    """Write one call of each tool, with a guess for each argument that it requires."""
    if server is None or not is_suite(path):
        raise UserError("--init takes a new .yaml file, and the server after -- or as --url.")
    root = path.absolute().parent.resolve()
    try:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as tmp:
            values = built_in(root, tmp)
            words = [VARIABLE.sub(lambda m: values.get(m[2], m[0]), w) for w in server.command]
            tools = listed_tools(live_listing(replace(server, command=tuple(words)), timeout))
    except NoAnswer as error:
        raise UserError(f"The server gave no tool listing: {error}.") from None
    redactor = Redactor(os.urandom(32))
    redactor.learn(os.environ)
    words = redactor.argv([*server.command, server.url or ""])
    *command, url = (PLACEHOLDER.sub("${env.SECRET}", word) for word in words)
    head: Json = {"url": url}
    if server.headers:
        head["headers"] = {
            name: f"${{env.{name.upper().replace('-', '_')}}}" for name in server.headers
        }
    if command:
        head = {"server": PathMap([(str(root), "${root}")]).forward(command)}
        if Path.cwd().drive != root.drive:  # no relative path leads there
            head["cwd"] = Path.cwd().as_posix()
        elif Path.cwd() != root:
            head["cwd"] = Path(os.path.relpath(Path.cwd(), root)).as_posix()
    calls = [
        {"tool": name, "arguments": _escaped(_example(tool.schema))}
        | ({"skip": True} if tool.may_write() else {})
        for name, tool in tools.items()
    ]
    _create(path, spelled(head | {"calls": calls}))


def _create(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8", newline="\n") as file:
            file.write(_HEADER + text)
    except FileExistsError:
        raise UserError(f"{path} exists already. Delete it, or name a new file.") from None
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from error


def _example(schema: Json, depth: int = 0) -> Any:
    for values in as_list(schema.get("examples")), as_list(schema.get("enum")):
        if values:
            return values[0]
    if "default" in schema or depth > 4:
        return schema.get("default")
    if options := as_list(schema.get("anyOf")):
        return _example(as_object(options[0]), depth + 1)
    if depth and str(schema.get("type")) in _EMPTY:
        return _EMPTY[schema["type"]]
    known, required = as_object(schema.get("properties")), map(str, as_list(schema.get("required")))
    return {name: _example(as_object(known.get(name)), depth + 1) for name in required}


def export(log: Path, choice: Choice, path: Path) -> None:
    """Write the calls that the server answered. An id that a call took from an answer is saved."""
    calls: list[Json] = []
    minted: dict[Any, tuple[Json, paths.Path] | None] = {}
    """Where an answer first held each id. None for a value that the client brought."""
    names: dict[Any, str] = {}

    def variable(key: str, leaf: Any) -> Any:
        if not (key and (origin := minted.setdefault(leaf, None)) and _is_id(key, leaf)):
            return leaf
        name = names.setdefault(leaf, f"id{len(names) + 1}")
        origin[0].setdefault("save", {})[name] = paths.spell(origin[1])
        return f"${{{name}}}"

    transcripts = read_transcripts(log, choice, "server", Secrets())
    tools = tools_in(transcripts)
    revoked = {name for transcript in transcripts for name in transcript.revoked}
    for transcript in transcripts:
        places = dict(transcript.places)
        if os.path.isdir(places.get("${root}", "")):  # else the suite's folder stands for it
            places["${root}"] = str(path.absolute().parent.resolve())
        folders = PathMap(places.items())
        for step in transcript.steps:
            if step.is_call and not step.why_unanswered:
                call = _call(step, replaced(folders.back(_escaped(step.request)), variable))
                tool = tools.get(step.subject) or Tool(step.subject)
                is_read = "prompt" in call or "resource" in call
                if not is_read and tool.may_write(tool.name in revoked):
                    call["skip"] = True
                calls.append(call)
                for where, leaf in _ids(step.answer):
                    minted.setdefault(leaf, (call, where))
    if not calls:
        raise UserError(f"{log} holds no answered call to make a suite of.")
    _create(path, "# server: [python, server.py]\n" + spelled({"calls": calls}))


def _call(step: Step, params: Json) -> Json:
    call: Json = {"method": step.method}
    for kind, (method, key) in SUBJECTS.items():
        if method == step.method:
            call = {kind: params.pop(key, ""), "arguments": params.pop("arguments", None)}
    return {key: value for key, value in (call | {"params": params}).items() if value}


def _ids(value: Any, path: paths.Path = ()) -> Iterator[tuple[paths.Path, Any]]:
    for step, member in paths.members(paths.held_json(value) or value):
        if _is_id(str(step), member):
            yield (*path, step), member
        elif len(path) < 20:
            yield from _ids(member, (*path, step))


def _is_id(key: str, value: Any) -> bool:
    return shapes.is_id_key(key) and type(value) in (str, int)


def _escaped(value: Any) -> Any:
    """Text that looks like a variable must stay text: `${env.KEY}` would send a user's key."""
    return replaced(
        value, lambda _, leaf: VARIABLE.sub(r"$\g<0>", leaf) if isinstance(leaf, str) else leaf
    )

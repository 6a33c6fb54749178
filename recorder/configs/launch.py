"""The proxy's command line, as it stands in a server's entry."""

import os
import shutil
import sys
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import PureWindowsPath

from recorder.configs.entries import Entry, LeftAlone
from recorder.configs.spans import Node, TextEdit, prepend, quote, remove, replace
from recorder.errors import UserError
from recorder.terminal import printable, warn

Option = tuple[str, str]

_UVX_CACHE = "archive-v0"
_SERVER_FLAGS = ("--", "--url", "--url-env")


@dataclass(frozen=True)
class Launch:
    """How to start the proxy."""

    recorder: str
    options: Sequence[Option] = ()
    no_oauth: bool = False
    switches: Sequence[str] = ()
    switches_off: Sequence[str] = ()
    """Those that a wrapped entry loses."""

    def words(self, entry: Entry, *, joined: bool = False) -> list[str]:
        """The command line up to the server. `joined` spells the name `--name=NAME`."""
        # Variables meant for a Python server would also change the proxy's own imports.
        env = entry.node.value.get(entry.form.env)
        program = [self.recorder]
        if isinstance(env, dict) and env.keys() & {"PYTHONPATH", "PYTHONHOME"}:
            program = [sys.executable, "-E", self.recorder]
        name = printable(entry.name).lstrip("-") or "server"
        naming = [f"--name={name}"] if joined else ["--name", name]
        return [*program, *naming, *self.switches, *chain(*self.options)]


def installed_recorder() -> str:
    """This program's absolute path. A link is not followed, since it outlives an upgrade."""
    started_as = shutil.which(sys.argv[0]) if _is_recorder(sys.argv[0]) else None
    found = started_as or shutil.which("recorder", path=sysconfig.get_path("scripts"))
    if not found:
        raise UserError("The recorder command is not installed, so no client could start it.")
    if _UVX_CACHE in found:
        warn(
            "uvx runs this from a cache, and clearing it would stop the wrapped servers. "
            "Install it with `uv tool install`, then wrap again."
        )
    return os.path.abspath(found)


def command_line(entry: Entry) -> list[str]:
    args = entry.node.value.get(entry.form.args, [])
    if not isinstance(args, list) or not all(isinstance(word, str) for word in args):
        raise LeftAlone(f"its {entry.form.args} setting is not a list of strings")
    words = args if entry.form.is_one_list else [entry.node.value[entry.form.command], *args]
    if not words or not isinstance(words[0], str) or not words[0].strip():
        raise LeftAlone("its command is not the name of a program")
    return words


def is_wrapped(entry: Entry) -> bool:
    """Whether the entry starts the proxy, also where a person wrote it so."""
    words = [str(word.value) for word in entry.words]
    before = words[: _end_of_options(words)]
    if before == words:
        return False
    # Behind a launcher, the package's name alone may be just a folder that the server is in.
    names_package = any("mcp-session-recorder" in word for word in before)
    return _is_recorder(words[0]) or any(
        _is_recorder(word) and (names_package or previous in ("-E", "-m"))
        for previous, word in pairwise(before)
    )


def option_values(args: Node, flag: str) -> list[tuple[str, list[Node]]]:
    """Each value given to one of the proxy's options, with the items that spell it."""
    words = args.value[: args.value.index("--")] if "--" in args.value else args.value
    found = []
    for index, word in enumerate(words):
        if word == flag and index + 1 < len(words):
            found.append((words[index + 1], args.parts[index : index + 2]))
        elif word.startswith(f"{flag}="):
            found.append((word.removeprefix(f"{flag}="), [args.parts[index]]))
    return found


def refresh(entry: Entry, launch: Launch) -> tuple[list[TextEdit], list[Option]]:
    """Bring a wrapped entry up to date: the options now given, and a recorder that has moved.

    Also returns the options that the entry loses by that.
    """
    end = _end_of_options(command_line(entry))
    words, args = entry.words, entry.args
    command, ours = words[0], [word.value for word in words[:end]]
    stale = [item for item in words[:end] if item.value in launch.switches_off]
    lost: list[Option] = []
    fresh = [flag for flag in launch.switches if flag not in ours]
    for flag in dict(launch.options):
        present = option_values(args, flag)
        given = [(flag, value) for value, _ in present]
        wanted = [option for option in launch.options if option[0] == flag]
        if given != wanted:
            stale += [item for _, items in present for item in items]
            lost += [option for option in given if option not in wanted]
            fresh += chain(*wanted)
    edits = remove(args, stale) if stale else []
    if fresh:
        edits.append(prepend(args, [*map(quote, fresh)], before=args.parts.index(words[end])))
    program = words[2] if words[1].value == "-E" else command
    if _has_moved(program.value) and program.value != launch.recorder:
        edits.append(replace(program, quote(launch.recorder)))
        if program is not command:
            edits.append(replace(command, quote(sys.executable)))
    return edits, lost


def _end_of_options(words: Sequence[str]) -> int:
    ends = (index for index, word in enumerate(words) if word.split("=")[0] in _SERVER_FLAGS)
    return next(ends, len(words))


def _has_moved(path: str) -> bool:
    is_program = _is_recorder(path) and os.path.isabs(path)
    return is_program and (_UVX_CACHE in path or not os.path.exists(path))


def _is_recorder(command: str) -> bool:
    return PureWindowsPath(command).name.lower() in ("recorder", "recorder.exe")

"""Wrap and unwrap an entry that starts a command.

The command moves into `args` as it was spelled. The proxy inherits the PATH, folder and variables
that the client gave the server, so it finds the program that the client would have found.
An entry that had no `args` is told from one with `[]` by the spelling `--name=NAME`, which
survives a client that prints its file again.
"""

import os
import shutil

from recorder.configs.entries import Entry, LeftAlone
from recorder.configs.launch import Launch, arguments
from recorder.configs.spans import TextEdit, add_after, array, prepend, quote, remove, replace


def wrap(entry: Entry, launch: Launch) -> list[TextEdit]:
    _check(entry)
    command, args = entry.node.members["command"], entry.node.members.get("args")
    program, *words = launch.words(entry, joined=args is None)
    words += [quote("--"), command.raw]
    if args is None:
        return [replace(command, program), add_after(entry.node, command, "args", array(words))]
    return [replace(command, program), prepend(args, words)]


def unwrap(entry: Entry) -> list[TextEdit]:
    command, args = entry.node.members["command"], entry.node.members["args"]
    ours = args.parts[: args.value.index("--") + 2]
    if ours[-1].value == "--":
        raise LeftAlone("no command follows the `--` in its args")
    had_no_args = ours == args.parts and any(item.value.startswith("--name=") for item in ours)
    removal = remove(entry.node, [args]) if had_no_args else remove(args, ours)
    return [replace(command, ours[-1].raw), *removal]


def _check(entry: Entry) -> None:
    fields = entry.node.value
    command, dev = fields["command"], fields.get("dev")
    if not isinstance(command, str) or not command.strip():
        raise LeftAlone("its command is not the name of a program")
    arguments(fields)
    # Some clients split such a command into words; the proxy would not.
    is_path = os.path.isfile(os.path.join(str(fields.get("cwd", "")), command))
    if " " in command and not is_path and not shutil.which(command):
        raise LeftAlone("its command has a space and is no file: move its arguments into args")
    if fields.get("sandboxEnabled"):
        raise LeftAlone("its sandbox would keep the proxy from writing the log")
    if isinstance(dev, dict) and dev.get("debug"):
        raise LeftAlone("its dev.debug setting needs the server's own command")
    if fields.get("environment_id", fields.get("experimental_environment", "local")) != "local":
        raise LeftAlone("it runs on another machine, where this recorder is not installed")

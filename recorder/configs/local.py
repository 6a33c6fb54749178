"""Wrap and unwrap an entry that starts a command.

The command moves into `args` as it was spelled. The proxy inherits the PATH, folder and variables
that the client gave the server, so it finds the program that the client would have found.
An entry that had no `args` is told from one with `[]` by the spelling `--name=NAME`, which
survives a client that prints its file again.
"""

import os
import shutil

from recorder.configs.entries import Entry, LeftAlone
from recorder.configs.launch import Launch, command_line
from recorder.configs.spans import TextEdit, add_after, array, prepend, quote, remove, replace


def wrap(entry: Entry, launch: Launch) -> list[TextEdit]:
    _check(entry)
    command, args = (entry.node.members.get(key) for key in (entry.form.command, entry.form.args))
    assert command
    program, *words = map(quote, [*launch.words(entry, joined=args is None), "--"])
    if entry.form.is_one_list:
        return [prepend(command, [program, *words])]
    words.append(command.raw)
    if args is None:
        added = add_after(entry.node, command, "args", array(words, entry.node))
        return [replace(command, program), added]
    return [replace(command, program), prepend(args, words)]


def unwrap(entry: Entry) -> list[TextEdit]:
    command, args = entry.words[0], entry.args
    ours = args.parts[: args.value.index("--") + 2]
    if ours[-1].value == "--":
        raise LeftAlone("no command follows the `--` in its args")
    if entry.form.is_one_list:
        return remove(args, ours[:-1])
    had_no_args = ours == args.parts and any(item.value.startswith("--name=") for item in ours)
    removal = remove(entry.node, [args]) if had_no_args else remove(args, ours)
    return [replace(command, ours[-1].raw), *removal]


def _check(entry: Entry) -> None:
    fields = entry.node.value
    command, dev = command_line(entry)[0], fields.get("dev")
    # Some clients split such a command into words; the proxy would not.
    is_path = os.path.isfile(os.path.join(str(fields.get("cwd", "")), command))
    if " " in command and not is_path and not shutil.which(command):
        raise LeftAlone("its command has a space and is no file: move its arguments into args")
    if fields.get("sandboxEnabled"):
        raise LeftAlone("its sandbox would keep the proxy from writing the log")
    if isinstance(dev, dict) and dev.get("debug"):
        raise LeftAlone("its dev.debug setting needs the server's own command")
    place = fields.get("environment_id", fields.get("experimental_environment", "local"))
    if place != "local" or fields.get("remote") is True:
        raise LeftAlone("it runs on another machine, where this recorder is not installed")

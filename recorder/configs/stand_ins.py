"""A copy of a config, with other commands in place of its servers and none of their secrets."""

import json
from collections.abc import Mapping
from pathlib import Path

import tomlkit

from recorder.configs import files, jsonc, toml
from recorder.configs.clients import find_files
from recorder.configs.entries import find_entries
from recorder.configs.remote import PORTABLE, TYPES
from recorder.errors import UserError


def with_stand_ins(
    config: str, commands: Mapping[str, list[str]], copy: Path
) -> tuple[str, list[str]]:
    """The copy's text, and what became of each server. One without a command is left out."""
    path, *others = find_files(config)
    if others:
        raise UserError(f"{config} has several files, such as {path} and {others[0]}. Name one.")
    if copy.exists() and copy.samefile(path):
        raise UserError(f"{copy} is the config itself. Give -o another file.")
    file = files.read(path)
    if file.parser not in (jsonc.parse, toml.parse):
        raise UserError(f"{path} is YAML, and only a JSON or TOML config can be copied.")
    root = file.parse()
    entries, outcomes = find_entries(root), []
    if not any(entry.name in commands for entry in entries):
        raise UserError(f"{path} has none of these servers: {', '.join(sorted(commands))}.")
    for entry in entries:
        section = root.value
        for key in entry.path[:-1]:
            section = section[key]
        if entry.name in commands:
            old, (program, *args) = section[entry.name], commands[entry.name]
            kept = {key: old[key] for key in old if PORTABLE.fullmatch(key)}
            types = {key: entry.form.type for key in TYPES if key in old}
            start: dict[str, object] = {"command": program, "args": args}
            if entry.form.is_one_list:
                start = {"command": [program, *args]}
            section[entry.name] = types | start | kept
            outcomes.append(f"{entry.label}: the recording")
        else:
            del section[entry.name]
            outcomes.append(f"{entry.label}: left out, as it was not recorded")
    if file.parser is jsonc.parse:
        return json.dumps(root.value, indent=2, ensure_ascii=False) + "\n", outcomes
    return tomlkit.dumps(root.value), outcomes

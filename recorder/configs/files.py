"""Read a config, and replace it in one step after saving a copy.

Bytes go to text and back unchanged. A link stays a link, and the file keeps its mode and owner.
"""

import os
import shutil
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from recorder import places
from recorder.configs import jsonc
from recorder.configs.plan import Parser
from recorder.configs.spans import Node
from recorder.errors import UserError


class ConfigFile(NamedTuple):
    path: Path
    content: bytes

    @property
    def text(self) -> str:
        return self.content.decode(errors="surrogateescape")

    @property
    def parser(self) -> Parser:
        suffixes = self.path.name.lower().split(".")[1:]
        if "toml" in suffixes:
            from recorder.configs import toml  # tomlkit and PyYAML are slow to import

            return toml.parse
        if "yaml" in suffixes or "yml" in suffixes:
            from recorder.configs import yaml

            return yaml.parse
        return jsonc.parse

    def parse(self) -> Node:
        try:
            return self.parser(self.text)
        except (ValueError, RecursionError) as error:
            raise UserError(f"Cannot parse {self.path}: {error}") from error


def read(path: Path) -> ConfigFile:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    if b"\0" in content:
        raise UserError(f"{path} is not UTF-8 text; if it is UTF-16, save it as UTF-8.")
    return ConfigFile(path, content)


def write(config: ConfigFile, text: str) -> Path:
    """Replace the config's text, and return the path of the backup."""
    target, name = config.path.resolve(), f"{config.path.name}."
    # Not beside the config: in a project, a copy with secrets would escape its .gitignore line.
    backups = places.home() / "backups"
    if not os.access(target, os.W_OK):
        raise UserError(f"{config.path} is read-only, so it was not changed.")
    try:
        backups.mkdir(mode=0o700, parents=True, exist_ok=True)
        backup = _private_file(backups, time.strftime("%Y%m%d-%H%M%S-") + name, config.content)
        draft = _private_file(target.parent, f".{name}", text.encode(errors="surrogateescape"))
        try:
            _copy_access(target, draft)
            if target.read_bytes() != config.content:
                raise UserError(f"Another program has just changed {config.path}; try again.")
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"{config.path} was not changed: {error}.") from error
    return backup


def _private_file(folder: Path, prefix: str, content: bytes) -> Path:
    """A new file that only its owner can read, safely on disk."""
    descriptor, name = tempfile.mkstemp(dir=folder, prefix=prefix)
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
    except BaseException:
        os.unlink(name)
        raise
    return Path(name)


def _copy_access(original: Path, copy: Path) -> None:
    old, new = original.stat(), copy.stat()
    if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
        shutil.chown(copy, old.st_uid, old.st_gid)
    shutil.copystat(original, copy)
    copy.touch()  # clients that watch the file go by its time

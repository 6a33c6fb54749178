"""What a command puts out: the JSON that `--json` prints, and the file that `-o` names.

A file is private, whole or not there at all, and never takes the place of a log in use.
"""

import contextlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

import msgspec

from recorder.errors import UserError
from recorder.log import journal
from recorder.places import create_private, default_log
from recorder.protocol import wire
from recorder.terminal import inert_json


def print_json(document: object) -> None:
    """One line of UTF-8 that any parser takes and any terminal can show."""
    strict = wire.strict(wire.dump(msgspec.to_builtins(document, builtin_types=[Decimal])))
    sys.stdout.buffer.write(inert_json(strict.encode()) + b"\n")


@contextlib.contextmanager
def replacing(path: Path, log: Path, option: str = "-o") -> Iterator[Path]:
    """An empty draft, which takes the place of `path` if the block ends well."""
    try:
        target = path.resolve()
        _refuse_logs(path, log, option)
        is_device = path.exists() and not path.is_file()
        beside = None if is_device else target.parent
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=beside) as folder:
            draft = Path(folder, "draft")
            os.close(create_private(draft))
            yield draft
            if is_device:  # such as /dev/stdout, which a rename would destroy
                with draft.open("rb") as source, path.open("wb") as sink:
                    shutil.copyfileobj(source, sink)
            else:
                draft.replace(target)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from error


def _refuse_logs(path: Path, log: Path, option: str) -> None:
    def is_also(other: Path) -> bool:
        return path.exists() and other.exists() and path.samefile(other)

    if is_also(log):
        raise UserError(f"{path} is the log itself. Give {option} another file.")
    if is_also(default_log()) or journal.segments(path.resolve()):
        raise UserError(f"{path} is a log that proxies record into. Give {option} another file.")

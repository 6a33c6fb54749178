"""Ordinary files, drawn from whatever is installed. Half are for fitting, half for measuring."""

import os
import random
import sysconfig
import zlib
from pathlib import Path

FOLDERS = (
    ".venv",
    ".peers",
    sysconfig.get_path("stdlib"),
    "/usr/lib",
    "/usr/include",
    "/usr/share",
)
SUFFIXES = {
    "Python": (".py",),
    "JavaScript": (".js", ".ts", ".mjs", ".cjs"),
    "other": (
        ".h",
        ".pm",
        ".sh",
        ".vim",
        ".cmake",
        ".md",
        ".rst",
        ".txt",
        ".html",
        ".yaml",
        ".yml",
    ),
}
LARGEST = 400_000


def draw(kind, megabytes, held_out):
    """Each file's path and text. Copies of one file, and its versions, fall in the same half."""
    paths = {}
    for folder in FOLDERS:
        for parent, _, names in os.walk(folder):
            if "/recorder" not in parent and "/replay" not in parent:
                for name in sorted(name for name in names if name.endswith(SUFFIXES[kind])):
                    paths.setdefault(f"{Path(parent).name}/{name}", Path(parent, name))
    names = sorted(name for name in paths if zlib.crc32(os.fsencode(name)) % 2 == held_out)
    random.Random(0).shuffle(names)
    left = megabytes * 10**6
    for path in (paths[name] for name in names):
        if left > 0 and path.is_file() and path.stat().st_size < LARGEST:
            text = path.read_text("utf-8", errors="replace")
            left -= len(text)
            yield path, text

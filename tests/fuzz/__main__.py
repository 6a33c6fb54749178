"""Fuzz one of our parsers: `python -m tests.fuzz TARGET -max_total_time=60`. Needs atheris.

A target is a module here with `one_input(data)`, and `SEEDS` to start from. Add each find to its
`SEEDS`, which the quick tests run.
"""

import importlib
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["recorder", "replay"]):
    target = importlib.import_module(f"tests.fuzz.{sys.argv.pop(1)}")

with tempfile.TemporaryDirectory() as corpus:
    for number, seed in enumerate(target.SEEDS):
        Path(corpus, str(number)).write_bytes(seed)
    atheris.Setup([*sys.argv, corpus], target.one_input)
    atheris.Fuzz()

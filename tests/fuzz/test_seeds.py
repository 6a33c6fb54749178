"""The fuzz targets, on their seeds and on a few seeded mutations of each."""

import importlib
import random

import pytest


@pytest.mark.parametrize(
    "name", ["framing", "envelope", "journal", "snippets", "importers", "redaction"]
)
def test_no_seed_or_mutation_breaks_the_parser(name):
    target, rng = importlib.import_module(f"tests.fuzz.{name}"), random.Random(0)

    for seed in target.SEEDS:
        target.one_input(seed)
        for _ in range(40):
            start, other = rng.randrange(len(seed)), rng.randrange(len(seed))
            target.one_input(
                seed[:start] + seed[other : other + 4] + seed[start + rng.randrange(4) :]
            )

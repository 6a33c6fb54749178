"""What the judge of secrets is asked about samples and ordinary files, with the right answers."""

import os
import random
import re
from collections import Counter
from typing import NamedTuple
from unittest import mock

from recorder.redaction import clues, evidence
from recorder.redaction.evidence import Look
from recorder.redaction.randomness import surprise
from recorder.redaction.scan import find_secrets
from tests.benchmarks.loops.runs import SETS
from tests.support import secret_samples
from tests.weights import ordinary

MEGABYTES = {"Python": 200, "JavaScript": 20, "other": 70}
# So that no long file, and no word that is everywhere, outweighs the rest.
PER_FILE, PER_WORD = 60, {Look.VALUE: 30}
PASSWORD = re.compile(r"«(?:pw|gen|alnum|lower|chosen|human|word|dashed)(?: \d+)?»")
SEEDS = 6


class Question(NamedTuple):
    data: bytes
    start: int
    end: int
    look: Look

    @property
    def word(self):
        return self.data[self.start : self.end]

    def alone(self):
        """The same on its line alone, as grep shows it."""
        start, end = self.data.rfind(b"\n", 0, self.start) + 1, self.data.find(b"\n", self.end)
        line = self.data[start : end + 1 or None]
        return Question(line, self.start - start, self.end - start, self.look)


class Example(NamedTuple):
    source: str
    is_secret: bool
    weight: float
    look: Look
    spelling: frozenset
    surroundings: frozenset


def example(source, is_secret, weight, question):
    spelling = frozenset(clues.in_spelling(question.word))
    around = frozenset([*clues.in_surroundings(*question[:3]), *clues.in_scope(*question[:3])])
    return Example(source, is_secret, weight, question.look, spelling, around)


def questions(text):
    asked = []

    def is_secret(data, start, end, look, above=0):
        asked.append(Question(data, start, end, look))
        return above < 0

    with mock.patch.multiple(evidence, is_secret=is_secret, may_be_secret=lambda *_: True):
        find_secrets(text.encode(errors="replace"))
    return asked


def ordinary_texts():
    for kind, megabytes in MEGABYTES.items():
        yield from ((str(path), text) for path, text in ordinary.draw(kind, megabytes, False))
    for name, runs in SETS.items() if "MIRRORS" in os.environ else ():
        answers = sorted({str(call["out"]) for run in runs() for call in run["calls"]})
        yield from ((f"@{name} {n}", text) for n, text in enumerate(answers[::2]))


def examples():
    rng, seen, fillers = random.Random(0), Counter(), []
    for source, text in ordinary_texts():
        at = rng.randrange(len(text) + 1)
        fillers.append("\n".join(text[at : at + 900].replace("«", "").split("\n")[1:-1][:4]))
        new = []
        for question in questions(text):
            seen[question.word] += 1
            if seen[question.word] <= PER_WORD.get(question.look, 6):
                new.append(question)
        for question in rng.sample(new, min(len(new), PER_FILE)):
            # A placeholder outside a string breaks a program, and tools' answers are what we meet.
            is_bare = source.endswith(".py") and question.data[question.start - 1] in b" (=["
            yield example(source, False, 4 if is_bare else 2 if source[0] == "@" else 1, question)
            if question.look is Look.VALUE and source.endswith((".py", ".js", ".ts")):
                yield example(source, False, 0.3, question.alone())

    def filled(name, template, seed):
        """One time in three, between lines of ordinary files, which so are no clue."""
        if seed % 3 == 2 and "«weak»" not in template:
            template = "\n".join((rng.choice(fillers), template, rng.choice(fillers)))
        view = list(secret_samples.VIEWS)[seed % 5 * (seed % 2)]
        text, values = secret_samples.sample(name, template, view, seed=f"fit {seed}")
        return text, [value.encode() for value in values]

    for file, weight, seeds in (("id_samples.txt", 120, 30), ("ordinary_samples.txt", 4, SEEDS)):
        for name, template in secret_samples.templates(file):
            for seed in range(seeds):
                text, ids = filled(name, template, seed)
                for each in questions(text):
                    if each.word in template.encode() or any(id in each.word for id in ids):
                        yield example(template, False, weight / seeds, each)

    for name, template in secret_samples.templates("promised_samples.txt"):
        for seed in range(60):
            yield from _in_sample(template, *filled(name, template, seed), 1)
    for name, template in secret_samples.templates():
        for seed in range(SEEDS):
            yield from _in_sample(template, *filled(name, template, seed), 3 / SEEDS)
        # No generated password may leak, so most of these are the few that least look it.
        for seed in range(10_000) if "«any»" in template else ():
            text, (secret,) = filled(name, template, seed)
            if seed < 300 or surprise(secret) < 0.8 * len(secret):
                yield from _in_sample(template, text, [secret], 0.5)
        # What a name is given can be any password, however weak.
        for seed, kind in enumerate(("«weak»", "«weak»", "«weak»", "«any»")):
            if (other := PASSWORD.sub(kind, template)) != template:
                found = _in_sample(template, *filled(name, other, seed), 3 / SEEDS)
                yield from (each for each in found if each.is_secret and each.look is Look.VALUE)


def _in_sample(template, text, secrets, weight):
    data, asked = text.encode(errors="replace"), questions(text)
    places = [found.span() for each in secrets for found in re.finditer(re.escape(each), data)]
    if any(len(secret) < 8 and data.count(secret) > 1 for secret in secrets):
        return  # a weak password that the text also has as a word
    for each in asked:
        is_apart = not any(each.start < end and start < each.end for start, end in places)
        if is_apart and each.word in template.encode():
            yield example(template, False, weight, each)
    for start, end in places:
        slack = min(4, (end - start) / 2)
        covers = [each for each in asked if each.start < start + slack and each.end > end - slack]
        value = next((each for each in covers if each.look is Look.VALUE), None)
        # In `token = f("X")`, the secret is the string and not the value.
        is_named = bool(value) and not re.search(rb"""[("']""", data[value.start : start])
        if value:
            yield example(template, is_named, weight, value)
        if words := [each for each in covers if each.look is not Look.VALUE]:
            tightest = min(words, key=lambda each: len(each.word))
            # Words with dashes are far more often a branch or a command than the samples suggest.
            is_minor = is_named or tightest.word.replace(b"-", b"").isalpha() & (
                b"-" in tightest.word
            )
            yield example(template, True, weight / 3 if is_minor else weight, tightest)

"""Secrets that stand in a live answer where nothing names them, so that redaction let them by.

A placeholder is a keyed hash: only the very same text gets it. So nothing here excuses a value.
"""

import re
from collections.abc import Collection, Iterator
from typing import Any

from recorder.protocol.keys import PLACEHOLDER_START
from recorder.redaction import PLACEHOLDER
from replay.compare.secrets import Secrets
from replay.compare.variation import AnsweredStep, Variation
from replay.normalise.leaves import leaves, replaced

_WORD = re.compile(r"""[^\s"'`,;()<>{}|]+""")
_ANCHOR = 4  # of the text after a placeholder, whose rest may vary


def hidden(seen: AnsweredStep, texts: Collection[str], secrets: Secrets) -> AnsweredStep:
    """With a placeholder for each of those secrets."""
    if not texts:
        return seen
    marks = {each: secrets.placeholder(each) for each in sorted(texts, key=len, reverse=True)}
    pattern = re.compile("|".join([PLACEHOLDER.pattern, *map(re.escape, marks)]))

    def hide(_key: str, leaf: Any) -> Any:
        text = pattern.sub(lambda match: marks.get(match[0], match[0]), str(leaf))
        return leaf if text == str(leaf) else text

    return seen.moved(lambda value: replaced(value, hide))


def named_later(variation: Variation, secrets: Secrets) -> set[str]:
    """The fixed secrets that the first run met before their name, and only the second one hid.

    They seemed to vary, which is taken back.
    """
    found = set()
    for key, pair in list(variation.varied.items()):
        secret = secrets.known(pair.new.text)
        if secret and pair.is_half_hidden and (secret in pair.old.text or pair.old.text in secret):
            del variation.varied[key]
            variation.steady.add(key)
            found.add(secret)
    return found


def as_scrubbed(live: AnsweredStep, recorded: AnsweredStep, secrets: Secrets) -> AnsweredStep:
    """The live answer without the secrets that `recorder scrub` took out of the recorded one."""
    if recorded.spelled == live.spelled or PLACEHOLDER_START not in recorded.spelled:
        return live
    old, new = ([str(leaf) for _, leaf in leaves(each.outcome)] for each in (recorded, live))
    wanted = {*PLACEHOLDER.findall(" ".join(old))}.difference(PLACEHOLDER.findall(" ".join(new)))
    if not wanted:
        return live
    texts = {word.strip(".:!?") for text in {*new} - {*old} for word in _WORD.findall(text)}
    texts.update(*map(_between, old, new))
    return hidden(live, [each for each in texts if secrets.recognise(each, wanted)], secrets)


def _between(recorded: str, live: str) -> Iterator[str]:
    """What stands in the place of each placeholder, as far as the text before it is the same."""
    opening, *parts = PLACEHOLDER.split(recorded)
    rest = live.removeprefix(opening)
    for part in parts:
        value = rest.partition(part[:_ANCHOR])[0] if part else rest
        yield value
        rest = rest[len(value + part) :]

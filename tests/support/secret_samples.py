"""Real tools' files and outputs with secrets made from a seed, in the views that agents get."""

import base64
import random
import re
import string
import textwrap
import uuid
from pathlib import Path

ALNUM = string.ascii_letters + string.digits
WORDS = ["swordfish", "marmalade", "Sunflower", "blackbird", "Thunderbolt", "pineapple"]
ARMOUR = "-----{} RSA PRIVATE KEY-----"

VIEWS = {
    "plain": lambda name, lines: lines,
    "numbered": lambda name, lines: [f"{n:6}\t{line}" for n, line in enumerate(lines, 1)],
    "grep": lambda name, lines: [f"./{name}:{n}:{line}" for n, line in enumerate(lines, 1)],
    "added": lambda name, lines: [f"+++ b/{name}", "@@ -0,0 +1 @@", *(f"+{x}" for x in lines)],
    "removed": lambda name, lines: [f"--- a/{name}", "@@ -1 +0,0 @@", *(f"-{x}" for x in lines)],
}


def templates():
    """Each sample's file name and text."""
    lines = Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").splitlines()[3:]
    return [line.replace("⏎", "\n").replace("⇥", "\t").split(" ", 1) for line in lines]


def sample(name, template, view, seed):
    """The text, and the secrets in it."""
    rng, secrets = random.Random(f"{seed} {template}"), []

    def fill(slot):
        text = _generate(slot[1], rng)
        secrets.extend(re.findall(r"[\w+/]{20,}", text) if "\n" in text or "\\" in text else [text])
        return text

    lines = re.sub("«(.*?)»", fill, template).split("\n")
    return "\n".join(VIEWS[view](name, lines)) + "\n", secrets


def leaks(secret, stored):
    """Whether any eight characters of it are left."""
    return any(secret[start : start + 8] in stored for start in range(max(1, len(secret) - 7)))


def _generate(kind, rng):
    def some(alphabet, count):
        return "".join(rng.choices(alphabet, k=count))

    body = textwrap.wrap(base64.b64encode(rng.randbytes(400)).decode(), 64)
    pem = [ARMOUR.format("BEGIN"), *body, ARMOUR.format("END")]
    env = f"HOST=db.example.com\nPORT=5432\nDB_PASSWORD={some(ALNUM, 20)}\nDEBUG=false\n"
    return {
        "pw": some(ALNUM + "!#$%&()*+,-./:;<=>?@[]^_{|}~", rng.randint(12, 24)),
        "human": rng.choice(WORDS) + str(rng.randint(1, 2030)) + rng.choice(["", "!", "$"]),
        "word": rng.choice(WORDS),
        "phrase": " ".join(rng.sample(WORDS, 4)).lower(),
        "key": some(ALNUM, 24),
        "salt": some(ALNUM, 8),
        "upper": some(string.ascii_uppercase + "234567", 32),
        "hex": rng.randbytes(16).hex(),
        "b64": base64.b64encode(rng.randbytes(30)).decode(),
        "uuid": str(uuid.UUID(bytes=rng.randbytes(16))),
        "pem": "\n".join(pem),
        "pem head": "\n".join(pem[:5]),
        "pem tail": "\n".join(pem[-5:]),
        "escaped pem": "\\n".join(pem),
        "indented pem": textwrap.indent("\n".join(pem), "    "),
        "base64 env": base64.encodebytes(env.encode()).decode(),
    }[kind]

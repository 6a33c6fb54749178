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
NOUNS = ["summer", "falcon", "orange", "harbor", "monkey", "winter", "dragon", "coffee", "rocket"]
ARMOUR = "-----{} RSA PRIVATE KEY-----"

VIEWS = {
    "plain": lambda name, lines: lines,
    "numbered": lambda name, lines: [f"{n:6}\t{line}" for n, line in enumerate(lines, 1)],
    "grep": lambda name, lines: [f"./{name}:{n}:{line}" for n, line in enumerate(lines, 1)],
    "added": lambda name, lines: [f"+++ b/{name}", "@@ -0,0 +1 @@", *(f"+{x}" for x in lines)],
    "removed": lambda name, lines: [f"--- a/{name}", "@@ -1 +0,0 @@", *(f"-{x}" for x in lines)],
}


def templates(file="secret_samples.txt"):
    """Each sample's file name and text."""
    lines = Path(__file__).with_name(file).read_text(encoding="utf-8").splitlines()[3:]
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
    def some(alphabet, shortest, longest=0):
        return "".join(rng.choices(alphabet, k=rng.randint(shortest, longest or shortest)))

    def pem():
        body = textwrap.wrap(base64.b64encode(rng.randbytes(400)).decode(), 64)
        return [ARMOUR.format("BEGIN"), *body, ARMOUR.format("END")]

    def chosen():
        first, second = rng.sample(NOUNS, 2)
        year, digit, mark = rng.randint(1975, 2027), rng.randint(1, 99), rng.choice("!!!#$@*")
        leet = first.translate(str.maketrans("aeo", "@30" if digit % 2 else "430")).capitalize()
        styles = [
            f"{first.title()}{year}{mark}",
            f"{first.title()}{mark}{year}",
            f"{first.title()}{second.title()}{digit}{mark}",
            f"{first.title()}-{second.title()}-{digit}",
            f"{first}{second}{digit}",
            f"{first.title()}_{year}{mark}",
            f"{leet}{mark}{second.title()}{digit}",
            f"{leet}{year}",
        ]
        return rng.choice(styles)

    env = "HOST=db.example.com\nPORT=5432\nDB_PASSWORD={}\nDEBUG=false\n"
    return {
        "pw": lambda: some(ALNUM + "!#$%&()*+,-./:;<=>?@[]^_{|}~", 12, 24),
        "gen": lambda: some(ALNUM + "!@#$%^&*", 12, 24),
        "alnum": lambda: some(ALNUM, 12, 20),
        "lower": lambda: some(string.ascii_lowercase, 16),
        "base36": lambda: some(string.ascii_lowercase + string.digits, 20, 32),
        "chosen": chosen,
        "human": lambda: rng.choice(WORDS) + str(rng.randint(1, 2030)) + rng.choice(["", "!", "$"]),
        "word": lambda: rng.choice(WORDS),
        "phrase": lambda: " ".join(rng.sample(WORDS, 4)).lower(),
        "dashed": lambda: "-".join(rng.sample(NOUNS, 4)),
        "key": lambda: some(ALNUM, 24),
        "token": lambda: some(ALNUM + "-_", 32, 48),
        "salt": lambda: some(ALNUM, 8),
        "upper": lambda: some(string.ascii_uppercase + "234567", 32),
        "hex": lambda: rng.randbytes(rng.choice([16, 16, 20, 32])).hex(),
        "b64": lambda: base64.b64encode(rng.randbytes(rng.choice([30, 32]))).decode(),
        "sha": lambda: rng.randbytes(20).hex(),
        "uuid": lambda: str(uuid.UUID(bytes=rng.randbytes(16))),
        "pem": lambda: "\n".join(pem()),
        "pem head": lambda: "\n".join(pem()[:5]),
        "pem tail": lambda: "\n".join(pem()[-5:]),
        "escaped pem": lambda: "\\n".join(pem()),
        "indented pem": lambda: textwrap.indent("\n".join(pem()), "    "),
        "base64 env": lambda: base64.encodebytes(env.format(some(ALNUM, 20)).encode()).decode(),
    }[kind]()

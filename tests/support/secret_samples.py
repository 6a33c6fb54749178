"""Real tools' files and outputs with secrets made from a seed, in the views that agents get."""

import base64
import json
import random
import re
import string
import textwrap
import uuid
from pathlib import Path

from recorder.redaction import Redactor

ALNUM = string.ascii_letters + string.digits
ALPHABETS = [
    *(ALNUM, ALNUM + "!@#$%^&*()-_=+", ALNUM + string.punctuation),
    *(string.ascii_lowercase, "0123456789abcdef"),
]
WORDS = ["swordfish", "marmalade", "Sunflower", "blackbird", "Thunderbolt", "pineapple"]
NOUNS = """
    summer falcon orange harbor monkey winter dragon coffee rocket spring purple silver golden
    shadow island forest garden castle bridge window cookie banana cherry butter cheese turtle
    badminton eagle horse kitten puppy whale shark lion wolf bear storm cloud river ocean planet
    galaxy guitar piano soccer hockey tennis pirate wizard knight ninja angel devil magic lucky
    happy sunny london berlin paris dublin boston denver texas sydney oslo vienna march april august
    friday charlie jordan maggie oliver sophie thomas hunter mustang corvette phoenix matrix batman
    freedom battery staple correct pencil candle mirror basket engine hammer ladder pocket ribbon
    tunnel quiet rapid brave gentle frozen yellow green crimson wooden velvety hollow narrow clever
    rusty
""".split()  # noqa: SIM905
# People also name a password after what it opens.
STOCK = """
    admin welcome secret password backup office guest deploy letmein test server database company
    master service system support staging access network monitor report mail shop change qwerty
    hello super
""".split()  # noqa: SIM905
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
        is_wrapped = "pem" in slot[1] or "\n" in text
        secrets.extend(re.findall(r"[\w+/]{20,}", text) if is_wrapped else [text])
        return text

    lines = re.sub("«(.*?)»", fill, template).split("\n")
    return "\n".join(VIEWS[view](name, lines)) + "\n", secrets


def stored(text, redactor=None):
    """The text of a tool's answer, as the log would hold it."""
    answer = {"jsonrpc": "2.0", "id": 1, "result": {"content": [{"type": "text", "text": text}]}}
    redacted = (redactor or Redactor(b"key")).message(json.dumps(answer).encode())
    return json.loads(redacted)["result"]["content"][0]["text"]


def leaks(secret, stored):
    """Whether any eight characters of it are left."""
    return any(secret[start : start + 8] in stored for start in range(max(1, len(secret) - 7)))


def _generate(kind, rng):
    kind, _, size = kind.partition(" ") if kind[-1].isdigit() else (kind, "", "")

    def some(alphabet, shortest, longest=0):
        return "".join(
            rng.choices(alphabet, k=int(size or rng.randint(shortest, longest or shortest)))
        )

    def hexadecimal():
        return some("0123456789abcdef", rng.choice([32, 32, 40, 64]))

    def encoded(data):
        return base64.b64encode(data).decode()

    def pem():
        body = textwrap.wrap(base64.b64encode(rng.randbytes(400)).decode(), 64)
        return [ARMOUR.format("BEGIN"), *body, ARMOUR.format("END")]

    def chosen():
        first, second = rng.choice(NOUNS + STOCK), rng.choice(NOUNS + STOCK[9:])
        year, digit, mark = (
            rng.randint(rng.choice([1975, 2019]), 2027),
            rng.randint(1, 99),
            rng.choice("!!!#$@*"),
        )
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
            f"{leet}_{second}{digit}",
            f"{first}{rng.randint(100, 9999)}",
            f"{first}-{second}-{digit}",
            f"{first.title()}{second.title()}{rng.randint(1, 999)}",
            f"{first.title()}{mark}{rng.choice([123, rng.randint(100, 999)])}",
        ]
        return rng.choice(styles)

    def weak():
        first, second = rng.choice(NOUNS + STOCK * 2), rng.choice(NOUNS + STOCK * 2)
        leet = first.translate(str.maketrans("aeo", "@30"))
        number = rng.choice(["1", "2", "12", "123", "123", "1234", "42", "99"])
        styles = [first, first, first.title(), first + second, first + number, leet, number * 2]
        styles += [
            first + rng.choice("._-") + second,
            f"{first.title()}{number}!",
            some(ALNUM, 1, 9),
        ]
        return rng.choice([*styles, first.title() + second.title()])

    env = "HOST=db.example.com\nPORT=5432\nDB_PASSWORD={}\nDEBUG=false\n"
    return {
        "pw": lambda: some(ALNUM + "!#$%&()*+,-./:;<=>?@[]^_{|}~", 12, 24),
        "gen": lambda: some(ALNUM + "!@#$%^&*", 12, 24),
        "alnum": lambda: some(ALNUM, 12, 20),
        "lower": lambda: some(string.ascii_lowercase, 16),
        "base36": lambda: some(string.ascii_lowercase + string.digits, 20, 32),
        "chosen": chosen,
        "any": lambda: some(rng.choice(ALPHABETS), 10, 24),
        "weak": weak,
        "dotted": lambda: ".".join(rng.sample(NOUNS, 2)),
        "human": lambda: rng.choice(WORDS) + str(rng.randint(1, 2030)) + rng.choice(["", "!", "$"]),
        "word": lambda: rng.choice(WORDS),
        "phrase": lambda: " ".join(rng.sample([x for x in NOUNS if len(x) > 4], 4)),
        "dashed": lambda: "-".join(rng.sample(NOUNS, rng.choice([3, 4, 4, 5]))),
        "key": lambda: some(ALNUM, rng.choice([20, 24, 24, 32, 32, 40, 48])),
        "token": lambda: some(ALNUM + "-_", 32, 48),
        "salt": lambda: some(ALNUM, 8),
        "upper": lambda: some(string.ascii_uppercase + "234567", 32),
        "hex": hexadecimal,
        "HEX": lambda: hexadecimal().upper(),
        "b64": lambda: encoded(rng.randbytes(int(size or rng.choice([40, 43, 43, 32])) * 3 // 4)),
        "b64pw": lambda: encoded(some(ALNUM, 12, 24).encode()),
        "sha": lambda: rng.randbytes(20).hex(),
        "uuid": lambda: str(uuid.UUID(bytes=rng.randbytes(16))),
        "pem": lambda: "\n".join(pem()),
        "pem head": lambda: "\n".join(pem()[:5]),
        "pem tail": lambda: "\n".join(pem()[-5:]),
        "escaped pem": lambda: "\\n".join(pem()),
        "indented pem": lambda: textwrap.indent("\n".join(pem()), "    "),
        "base64 env": lambda: base64.encodebytes(env.format(some(ALNUM, 20)).encode()).decode(),
    }[kind]()

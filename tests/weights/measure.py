"""What leaks, and what is redacted for nothing: `python -m tests.weights.measure [RECORDER]`.

Each text is a tool's answer in a real session. RECORDER is the command of another build.
"""

import ast
import json
import sqlite3
import subprocess
import sys
import tempfile
import warnings
from contextlib import closing
from pathlib import Path

from recorder.redaction import PLACEHOLDER
from tests.support import secret_samples
from tests.weights import ordinary

MEGABYTES = {"Python": 120, "JavaScript": 20, "other": 60}


def stored(recorder, texts):
    """The texts as the log holds them. The server is `cat`, with a file of answers."""
    answers = (
        {"jsonrpc": "2.0", "id": n, "result": {"content": [{"type": "text", "text": text}]}}
        for n, text in enumerate(texts)
    )
    with tempfile.TemporaryDirectory() as folder:
        lines, log = Path(folder, "answers"), Path(folder, "log.db")
        lines.write_text("".join(json.dumps(answer) + "\n" for answer in answers))
        command = [recorder, "--db", log, "--", "cat", lines]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as proxy:
            proxy.wait()
        with closing(sqlite3.connect(log)) as db:
            rows = db.execute("SELECT body FROM events WHERE kind = 'message' ORDER BY seq")
            logged = [json.loads(body)["result"]["content"][0]["text"] for (body,) in rows]
    assert len(logged) == len(texts)
    return logged


def parses(text):
    try:
        with warnings.catch_warnings(action="ignore"):
            return bool(ast.parse(text))
    except (SyntaxError, ValueError, RecursionError):
        return False


def main(recorder):
    for file in ("held_out", "held_out_hard", "secret", "ordinary"):
        templates = secret_samples.templates(f"{file}_samples.txt")
        views = [(view, each) for view in secret_samples.VIEWS for each in templates]
        samples = [secret_samples.sample(*each, view, seed=view) for view, each in views]
        logged = stored(recorder, [text for text, _ in samples])
        wrong = sum(
            new != text
            if file == "ordinary"
            else any(secret_samples.leaks(s, new) for s in secrets)
            for (text, secrets), new in zip(samples, logged, strict=True)
        )
        print(f"{file}: {len(templates)} samples, {wrong / len(samples):.1%} of their views wrong")
    for kind, megabytes in MEGABYTES.items():
        texts = [text for _, text in ordinary.draw(kind, megabytes, held_out=True)]
        # A session for each few files, since a sample password spreads through its session.
        logged = [t for n in range(0, len(texts), 50) for t in stored(recorder, texts[n : n + 50])]
        changed = [(text, new) for text, new in zip(texts, logged, strict=True) if new != text]
        count = sum(len(PLACEHOLDER.findall(new)) for _, new in changed)
        broken = [new for text, new in changed if kind == "Python" and parses(text) > parses(new)]
        size = sum(map(len, texts)) / 1e6
        print(f"{kind}: {len(texts)} files, {size:.0f} MB, {count} placeholders")
        for text in broken:
            print("  No longer parses:", *(x for x in text.split("\n") if PLACEHOLDER.search(x)))


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else Path(sys.executable).with_name("recorder"))

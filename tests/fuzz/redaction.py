"""No text breaks the scanner, a message stays JSON, and a second pass changes nothing."""

import json

from recorder.redaction import Redactor
from recorder.redaction.scan import find_secrets
from tests.support import secret_samples

SEEDS = [
    secret_samples.sample(name, template, view, seed=0)[0].encode()
    for view, start in (("plain", 0), ("grep", 1))
    for name, template in secret_samples.templates()[start::150]
]


def one_input(data):
    for span in find_secrets(data):
        assert 0 <= span.start < span.end <= len(data)
    text = data.decode(errors="replace")
    message = json.dumps({"id": 1, "result": {"content": [{"text": text}]}}).encode()
    redactor = Redactor(b"key")

    once = redactor.message(message)

    assert json.loads(once)["id"] == 1
    assert redactor.message(once) is once

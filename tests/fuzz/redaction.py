"""No text breaks the scanner, a message stays JSON, and a second pass changes nothing."""

import json

from recorder.redaction import Redactor
from recorder.redaction.scan import find_secrets
from tests.support import secret_samples

SEEDS = [
    secret_samples.sample(name, template, view, seed=0)[0].encode()
    for view, start in (("plain", 0), ("grep", 1))
    for name, template in secret_samples.templates()[start::150]
] + [
    b"00000000: 7077 643d 7137 5a72 326d 5876 394c 700a  pwd=q7Zr2mXv9Lp.\n",
    b"0000000   p   w   d   =   q   7   Z   r   2   m   X   v  \\n\n0000015\n",
    "pwd=q7Zr2mXv9Lp\r\nport=1\r\n".encode("utf-16"),
    rb"[{'a': 'x\t1\nlogin(\'bob\', \'Falcon_1992!\')\n'}]",
    b"<p>a\\_pwd=&quot;q7Zr2mXv9Lp&quot;<br>b=pwd%3Dq7Zr2m%0A^M$\n",
    # The second secret shows only once the first is hidden where it recurs.
    b"ss:[smtp.exampl$2Jn8zmj#%b\0\0\0\0\xa8!L%bpaJ5TMhnJTpass" % (b"\xa8" * 12, b"\xff" * 22)
    + b"[smtp.exampl$2Jn8zmj#%b\n%bpaJ5TMhnJT\xb0" % (b"\xa8" * 36, b"\xff" * 24),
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

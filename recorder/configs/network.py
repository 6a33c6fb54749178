"""A wrapped URL entry connects in its client's place, so it needs the client's network settings.

Many clients leave those out of a server's environment. They are read at each start, and not saved
by `wrap`, since they change with the network and may hold a password.
"""

import os
import re

from recorder.runs import client_process

UNDO_VARIABLE = "RECORDER_UNWRAP"
"""Every wrapped URL entry has it."""
_SETTING = re.compile(
    r"(HTTPS?|WSS?|NO)_PROXY|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS|CODEX_CA_CERTIFICATE"
)


def adopt_client_settings() -> None:
    """Add to our environment. What we were given stays, in either case of its name."""
    if UNDO_VARIABLE in os.environ and (client := client_process()):
        given = {name.upper() for name in os.environ}
        for name, value in client.environment.items():
            if _SETTING.fullmatch(name.upper()) and name.upper() not in given:
                os.environ[name] = value

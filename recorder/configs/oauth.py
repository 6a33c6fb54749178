"""A client's settings for signing in to a server, as the proxy's options."""

import re
from typing import Any

from recorder.configs.entries import OPENCODE, Entry, LeftAlone

SETTINGS = ("oauth", "auth", "oauthClientId", "client_id", "scopes")

_FLAGS = {
    "clientid": "--client-id",
    "oauthclientid": "--client-id",
    "scope": "--scope",
    "scopes": "--scope",
    "redirecturi": "--redirect-uri",
    "callbackport": "port",
}
_LOOPBACK = re.compile(r"http://(localhost|127\.0\.0\.1|\[::1\]):\d+(/.*)?")


def sign_in_flags(entry: Entry) -> dict[str, str]:
    """Raises LeftAlone unless the proxy can sign in as the client would."""
    options: dict[str, str] = {}
    for name, value in _settings(entry).items():
        plain = name.lower().replace("_", "")
        if plain not in _FLAGS:
            raise LeftAlone(f"its {name} setting for sign-in cannot be carried over to the proxy")
        options[_FLAGS[plain]] = " ".join(map(str, value if isinstance(value, list) else [value]))
    port = options.pop("port", None)
    if entry.form is OPENCODE and (port or "--client-id" in options):
        options.setdefault("--redirect-uri", f"http://127.0.0.1:{port or 19876}/mcp/oauth/callback")
    elif port:
        options.setdefault("--redirect-uri", f"http://localhost:{port}/callback")  # Claude Code
    # A registered client works only with the redirect URI that it was registered with.
    is_fixed = options.keys() & {"--client-id", "--redirect-uri"}
    if is_fixed and not _LOOPBACK.fullmatch(options.get("--redirect-uri", "")):
        raise LeftAlone("its sign-in needs a redirect URI on loopback, and the entry names none")
    return options


def _settings(entry: Entry) -> dict[str, Any]:
    found = {}
    for name, value in entry.node.value.items():
        if name in SETTINGS:
            found.update(value if isinstance(value, dict) else {name: value})
    return {name: value for name, value in found.items() if value and name != "enabled"}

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
    "callbackport": "--redirect-uri",
}
_LOOPBACK = re.compile(r"http://(localhost|127\.0\.0\.1|\[::1\]):\d+(/.*)?")
_OPENCODE_PORT = 19876


def sign_in_flags(entry: Entry) -> dict[str, str]:
    """Raises LeftAlone unless the proxy can sign in as the client would."""
    options: dict[str, str] = {}
    port = None
    for name, value in _settings(entry).items():
        plain = name.lower().replace("_", "")
        if plain not in _FLAGS:
            raise LeftAlone(f"its {name} setting for sign-in cannot be carried over to the proxy")
        if plain == "callbackport":
            port = value
        else:
            words = value if isinstance(value, list) else [value]
            options[_FLAGS[plain]] = " ".join(map(str, words))
    if "--client-id" in options and entry.form is OPENCODE:
        port = port or _OPENCODE_PORT
    if port:
        options.setdefault("--redirect-uri", _callback(entry, port))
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


def _callback(entry: Entry, port: object) -> str:
    if entry.form is OPENCODE:
        return f"http://127.0.0.1:{port}/mcp/oauth/callback"
    return f"http://localhost:{port}/callback"  # Claude Code

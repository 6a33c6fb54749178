"""Wrap and unwrap an entry that names a URL.

Members are renamed where they stand: the URL becomes `command` and `args`, and the headers become
`env`, so their values never reach a command line and the client still fills in their variables.
One more variable, RECORDER_UNWRAP, holds the old names, so the entry alone is enough to undo it.
"""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from recorder.configs.entries import Entry, LeftAlone
from recorder.configs.launch import Launch, option_values
from recorder.configs.spans import (
    TextEdit,
    add_after,
    add_to,
    array,
    member_like,
    quote,
    remove,
    rename,
    replace,
    reword,
)
from recorder.redaction import is_secret_name

_UNDO = "RECORDER_UNWRAP"
_URLS = ("url", "httpUrl", "serverUrl")
_HEADERS = ("headers", "http_headers")
TYPES = ("type", "transport", "transportType")
_SIGN_IN = ("oauth", "auth", "authProviderType", "scopes", "oauth_resource")
# Settings known to mean the same on a local command. Any other may be part of how it connects.
PORTABLE = re.compile(
    r"(en|dis)abled|required|trust|name|description|version|gallery|autoApprove|always(Allow|Load)"
    r"|.*(timeout|tool).*",
    re.IGNORECASE,
)
_HINTS = ("key", "sig", "input", "file")  # as in ?key=…, ${input:…} and ${file:…}
_VARIABLE = re.compile(r"\$\{[^}]*\}|\$\w+")
_OPAQUE = re.compile(r"(?<![\w.%+~-])(?=[\w.%+~-]*\d)[\w.%+~-]{24,}|[A-Za-z]{24}")


def wrap(entry: Entry, launch: Launch) -> list[TextEdit]:
    fields, members = entry.node.value, entry.node.members
    url_key = _one_of(_URLS, fields)
    if not url_key:
        raise LeftAlone("it has neither a command nor a URL")
    headers_key, type_key = _one_of(_HEADERS, fields), _one_of(TYPES, fields)
    _check_settings(fields, {url_key, headers_key, type_key})
    variables = _header_variables(fields.get(headers_key, {}))
    _check_url(fields[url_key])
    if not launch.no_oauth:
        _check_no_sign_in(fields[url_key], variables)

    url = members[url_key]
    program, *words = launch.words(entry)
    words += [quote("--url"), url.raw]
    for header, variable in variables.items():
        words += [quote("--header-env"), quote(f"{header}={variable}")]
    edits = [
        rename(url, "command"),
        replace(url, program),
        add_after(entry.node, url, "args", array(words)),
    ]
    old_type = f"{type_key}={fields[type_key]}" if type_key else ""
    undo = quote(" ".join(filter(None, [url_key, headers_key, old_type])))
    if type_key:
        edits.append(reword(members[type_key], "stdio"))
    if not headers_key:
        return [*edits, add_after(entry.node, url, "env", f"{{{member_like(url, _UNDO, undo)}}}")]
    headers = members[headers_key]
    if not headers.key or not (headers.parts or headers.commas):
        raise LeftAlone(f"its {headers_key} table is empty, or spread over dotted keys")
    edits += [rename(headers.members[header], variable) for header, variable in variables.items()]
    return [*edits, rename(headers, "env"), add_to(headers, _UNDO, undo, url)]


def unwrap(entry: Entry) -> list[TextEdit]:
    members = entry.node.members
    command, args, env = members["command"], members["args"], members.get("env")
    undo = str(env.members[_UNDO].value).split() if env and _UNDO in env.members else []
    url_key, headers_key = _one_of(_URLS, undo), _one_of(_HEADERS, undo)
    urls = option_values(args, "--url")
    if not env or not env.key or not url_key or len(urls) != 1:
        raise LeftAlone("it was not written by `recorder wrap`, so its earlier form is unknown")
    pairs = [value.partition("=")[::2] for value, _ in option_values(args, "--header-env")]
    expected = sorted([_UNDO, *(variable for _, variable in pairs)])
    if sorted(env.members) != expected or option_values(args, "--header"):
        raise LeftAlone("its env or headers were changed in a way that a URL entry cannot hold")

    url, spelling = urls[0]
    edits = [
        rename(command, url_key),
        replace(command, spelling[1].raw if len(spelling) == 2 else quote(url)),
    ]
    for type_key, _, old_type in (word.partition("=") for word in undo):
        if type_key in TYPES and type_key in members:
            edits.append(reword(members[type_key], old_type))
    if not headers_key and not pairs and env.commas:
        return [*edits, *remove(entry.node, [args, env])]
    edits += [rename(env.members[variable], header) for header, variable in pairs]
    usual_key = "headers" if entry.node.commas else "http_headers"  # in JSON, and in Codex's TOML
    edits.append(rename(env, headers_key or usual_key))
    return [*edits, *remove(env, [env.members[_UNDO]]), *remove(entry.node, [args])]


def _one_of(names: tuple[str, ...], present: Mapping[str, Any] | list[str]) -> str:
    return next((name for name in names if name in present), "")


def _check_settings(fields: Mapping[str, Any], handled: set[str]) -> None:
    for name, value in fields.items():
        if name in _SIGN_IN:
            raise LeftAlone(f"its {name} setting is for sign-in, which cannot pass the proxy")
        if name not in handled and not PORTABLE.fullmatch(name):
            raise LeftAlone(f"its {name} setting cannot be carried over to the proxy")
        if name in TYPES and not re.fullmatch(r"(?i)(streamable[-_]?)?http|sse|ws", str(value)):
            raise LeftAlone(f"the proxy does not speak its {name}, {value}")


def _header_variables(headers: object) -> dict[str, str]:
    """The environment variable that will carry each header."""
    if not isinstance(headers, dict) or not all(isinstance(v, str) for v in headers.values()):
        raise LeftAlone("its headers are not a table of strings")
    if any(re.fullmatch(r"(\$\{\w+:-\})*", value) for value in headers.values()):
        raise LeftAlone("one of its headers may be empty, and then the proxy would not start")
    variables = {name: f"RECORDER_HEADER_{name.upper().replace('-', '_')}" for name in headers}
    usable = {variable for variable in variables.values() if re.fullmatch(r"\w+", variable, re.A)}
    if len(usable) < len(headers):
        raise LeftAlone("its header names do not each make the name of a variable")
    return variables


def _check_url(url: object) -> None:
    if not isinstance(url, str) or not re.match(r"(?i)(http|ws)s?://|\$", url):
        raise LeftAlone("its URL is not http, https, ws or wss")
    host, rest = re.split(r"(?=[/?#])|$", url.split("://", 1)[-1], maxsplit=1)
    names = " ".join([*_VARIABLE.findall(url), *re.findall(r"[?&#]([^?&#=]*)=", rest)])
    named = any(
        is_secret_name(word) or word.lower() in _HINTS for word in re.findall(r"\w+", names)
    )
    if "@" in host or named or _OPAQUE.search(_VARIABLE.sub("", rest)):
        raise LeftAlone("its URL may hold a secret, which would show in the list of processes")


def _check_no_sign_in(url: str, headers: Mapping[str, str]) -> None:
    try:
        local = urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1")
    except ValueError:
        local = False
    if not local and not any(map(is_secret_name, headers)):
        raise LeftAlone(
            "it may use OAuth sign-in, which cannot pass the proxy; if it does not, add --no-oauth"
        )

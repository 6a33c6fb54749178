"""Wrap and unwrap an entry that names a URL.

Members are renamed where they stand: the URL becomes `command` and `args`, and the headers become
`env`, so their values never reach a command line and the client still fills in their variables.
A URL that has variables, or that may be a secret, goes into `env` too.
One more variable, RECORDER_UNWRAP, holds the old names, so the entry alone is enough to undo it.
Settings that only a URL entry may have, such as `oauth`, are parked: their text moves into
RECORDER_UNWRAP_AFTER_KEY, where KEY is the member that they followed, if any.
"""

import re
from collections.abc import Mapping
from itertools import chain
from typing import Any
from urllib.parse import unquote

from recorder.configs import oauth
from recorder.configs.entries import GOOSE, Entry, LeftAlone
from recorder.configs.launch import Launch, option_values
from recorder.configs.network import UNDO_VARIABLE
from recorder.configs.spans import (
    TextEdit,
    add_after,
    array,
    new_table,
    quote,
    remove,
    rename,
    replace,
    reword,
)
from recorder.redaction import is_secret_name
from recorder.transports.signin import SIGNED_IN, folder_for

_PARKED = f"{UNDO_VARIABLE}_AFTER_"
_URL_VARIABLE = "RECORDER_URL"
_URLS = ("url", "httpUrl", "serverUrl", "uri")
_HEADERS = ("headers", "http_headers")
TYPES = ("type", "transport", "transportType")
_REMOTE_TYPE = re.compile(r"(?i)(streamable[-_]?)?http|sse|ws|remote")
# Settings known to mean the same on a local command. Any other may be part of how it connects.
PORTABLE = re.compile(
    r"(en|dis)abled|required|trust|name|description|version|gallery|autoApprove|always(Allow|Load)"
    r"|bundled|.*(timeout|tool).*",
    re.IGNORECASE,
)
_HINTS = ("key", "sig", "input", "file")  # as in ?key=…, ${input:…} and ${file:…}
_VARIABLE = re.compile(r"\$?\{[^}]*\}|\$\w+")
_LOCAL = re.compile(r"(?i)\w+://(localhost|127\.0\.0\.1|\[::1\])([:/]|$)")
# These let only clients that they know sign in, so the proxy cannot take the client's place.
_KNOWN_CLIENTS_ONLY = re.compile(r"https://(api\.githubcopilot|mcp\.(figma|slack|vercel))\.com\b")
_OPAQUE = re.compile(r"(?<![\w.%+~-])(?=[\w.%+~-]*\d)[\w.%+~-]{24,}|[A-Za-z]{24}")


def wrap(entry: Entry, launch: Launch) -> tuple[list[TextEdit], list[str]]:
    """The edits, and the arguments of `recorder login` if the server may ask for a sign-in."""
    fields, members, form = entry.node.value, entry.node.members, entry.form
    url_key = _one_of(_URLS, fields)
    if not url_key:
        raise LeftAlone("it has neither a command nor a URL")
    headers_key, type_key = _one_of(_HEADERS, fields), _one_of(TYPES, fields)
    unused = [name for name in (form.env, "env_keys") if fields.get(name) in ({}, [])]
    parked = [name for name in fields if name in (*oauth.SETTINGS, *unused)]
    _check_settings(fields, {url_key, headers_key, type_key, *parked})
    variables = _header_variables(fields.get(headers_key, {}))
    url = members[url_key]
    if not isinstance(url.value, str) or not re.match(r"(?i)(http|ws)s?://|\$|\{env:", url.value):
        raise LeftAlone("its URL is not http, https, ws or wss")
    if form is GOOSE and "$" in f"{url.value} {fields.get(headers_key)}":
        raise LeftAlone("it has variables, which Goose fills in only for a URL")
    sign_in = oauth.sign_in_flags(entry)
    login = [] if launch.no_oauth else _login(url.value, variables, sign_in)

    old_type = f"{type_key}={fields[type_key]}" if type_key else ""
    added = {UNDO_VARIABLE: quote(" ".join(filter(None, [url_key, headers_key, old_type])))}
    server = [quote("--url"), url.raw]
    if _VARIABLE.search(url.value) or _looks_secret(url.value):
        server, added[_URL_VARIABLE] = [quote("--url-env"), quote(_URL_VARIABLE)], url.raw
    options = [*sign_in.items(), *(("--header-env", "=".join(pair)) for pair in variables.items())]
    program, *words = *map(quote, launch.words(entry)), *server, *map(quote, chain(*options))
    edits = [rename(url, form.command)]
    if form.is_one_list:
        edits.append(replace(url, array([program, *words], entry.node)))
    else:
        args = array(words, entry.node)
        edits += [replace(url, program), add_after(entry.node, url, form.args, args)]
    for name, cut in _parking(entry, parked).items():
        added[name] = quote(entry.node.source[cut.start : cut.end])
        edits.append(cut)
    if type_key:
        edits.append(reword(members[type_key], form.type))
    if not headers_key:
        env = new_table(added, url, entry.node)
        return [*edits, add_after(entry.node, url, form.env, env)], login
    headers = members[headers_key]
    if not headers.key or not (headers.parts or headers.commas):
        raise LeftAlone(f"its {headers_key} table is empty, or spread over dotted keys")
    edits += [rename(headers.members[header], variable) for header, variable in variables.items()]
    if headers.parts:
        edits += [add_after(headers, headers.parts[-1], *member) for member in added.items()]
    else:
        inside = new_table(added, url, headers)[1:-1]
        edits.append(TextEdit(headers.start + 1, headers.start + 1, inside))
    return [*edits, rename(headers, form.env)], login


def secret_urls(entry: Entry) -> list[str]:
    """The spelling of the entry's URL, wrapped or not, if that may be a secret."""
    env = entry.node.members.get(entry.form.env)
    nodes = [*map(entry.node.members.get, _URLS), env and env.members.get(_URL_VARIABLE)]
    return [node.raw for node in nodes if node and _looks_secret(str(node.value))]


def unwrap(entry: Entry) -> list[TextEdit]:
    members, form = entry.node.members, entry.form
    command, args, env = members[form.command], entry.args, members.get(form.env)
    variables = env.members if env else {}
    undo = str(variables[UNDO_VARIABLE].value).split() if UNDO_VARIABLE in variables else []
    url_key, headers_key = _one_of(_URLS, undo), _one_of(_HEADERS, undo)
    in_env = [name for name, _ in option_values(args, "--url-env") if name in variables]
    urls = [variables[name].raw for name in in_env]
    for url, items in option_values(args, "--url"):
        urls.append(items[1].raw if len(items) == 2 else quote(url))
    if not env or not env.key or not url_key or len(urls) != 1:
        raise LeftAlone("it was not written by `recorder wrap`, so its earlier form is unknown")
    pairs = [value.partition("=")[::2] for value, _ in option_values(args, "--header-env")]
    ours = [name for name in variables if name.startswith(UNDO_VARIABLE) or name in in_env]
    expected = sorted([*ours, *(variable for _, variable in pairs)])
    if sorted(variables) != expected or option_values(args, "--header"):
        raise LeftAlone("its env or headers were changed in a way that a URL entry cannot hold")

    edits = [rename(command, url_key), replace(command, urls[0])]
    for type_key, _, old_type in (word.partition("=") for word in undo):
        if type_key in TYPES and type_key in members:
            edits.append(reword(members[type_key], old_type))
    for name in ours:
        if name.startswith(_PARKED):
            key = name.removeprefix(_PARKED)
            before = env if key == headers_key else members.get(key, command)
            at = before.end if before.raw else command.end
            if not key:
                at = entry.node.parts[0].lead
            edits.append(TextEdit(at, at, env.members[name].value))
    gone = [] if form.is_one_list else [args]
    if not headers_key and not pairs and env.raw:
        return [*edits, *remove(entry.node, [*gone, env])]
    edits += [rename(env.members[variable], header) for header, variable in pairs]
    usual_key = "headers" if entry.node.raw else "http_headers"  # the latter in Codex's TOML
    edits.append(rename(env, headers_key or usual_key))
    return [*edits, *remove(env, [env.members[name] for name in ours]), *remove(entry.node, gone)]


def _parking(entry: Entry, names: list[str]) -> dict[str, TextEdit]:
    """For each run of these members, the variable that keeps it and the edit that cuts it out."""
    cuts, kept = {}, ""
    members = entry.node.members
    for name, member in members.items():
        if name not in names:
            if not kept and member is not entry.node.parts[0]:
                cuts[_PARKED] = TextEdit(entry.node.parts[0].lead, member.lead, "")
            kept = name
        elif not member.raw or (kept and not members[kept].raw):
            raise LeftAlone(f"its {name} setting is a table of its own, or follows one")
        elif kept:
            cuts[_PARKED + kept] = TextEdit(members[kept].end, member.end, "")
    return cuts


def _one_of(names: tuple[str, ...], present: Mapping[str, Any] | list[str]) -> str:
    return next((name for name in names if name in present), "")


def _check_settings(fields: Mapping[str, Any], handled: set[str]) -> None:
    for name, value in fields.items():
        if name not in handled and not PORTABLE.fullmatch(name):
            raise LeftAlone(f"its {name} setting cannot be carried over to the proxy")
        if name in TYPES and not _REMOTE_TYPE.fullmatch(str(value)):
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


def _looks_secret(url: str) -> bool:
    host, rest = re.split(r"(?=[/?#])|$", url.split("://", 1)[-1], maxsplit=1)
    names = " ".join([*_VARIABLE.findall(url), *re.findall(r"[?&#]([^?&#=]*)=", rest)])
    named = any(
        is_secret_name(word) or word.lower() in _HINTS for word in re.findall(r"\w+", names)
    )
    # An escaped comma or space parts the items of a list. The escapes of base64 part nothing.
    decoded = unquote(re.sub(r"(?i)%2B|%2F|%3D", "_", _VARIABLE.sub("", rest)))
    return "@" in host or named or bool(_OPAQUE.search(decoded))


def _login(url: str, headers: Mapping[str, str], sign_in: Mapping[str, str]) -> list[str]:
    needs_none = _LOCAL.match(url) or url.startswith("ws") or any(map(is_secret_name, headers))
    if (needs_none and not sign_in) or (folder_for(url) / SIGNED_IN).exists():
        return []
    if _KNOWN_CLIENTS_ONLY.match(url) and "--client-id" not in sign_in:
        raise LeftAlone("only clients that it knows may sign in: give it a token in a header")
    if _looks_secret(url):  # then it is the credential, and is not to be printed
        return []
    return [url, *chain(*sign_in.items())]

"""Tell whether an edit broke a YAML, JSON, TOML or XML file.

Only syntax is checked: no YAML object is constructed, and no XML entity is fetched. Each parser
raises its complaint as a ValueError. A complaint gives the cause and the place, and none of the
text, which may hold a secret. The parsers that are slow to import wait until a file needs them.
"""

import json
import posixpath
import re
from collections.abc import Callable
from xml.parsers import expat

from recorder.terminal import printable

MAX_YAML_DEPTH = 200
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""")
_SIGN = re.compile(r"\W{1,3}|\\[nrt]")


def broken_by_edit(path: str, old: str, new: str) -> str | None:
    """The parser's one-line complaint if `old` was valid for its extension and `new` is not."""
    parse = _PARSERS.get(posixpath.splitext(path)[1].lower())
    if parse is None:
        return None
    complaint = _complaint(parse, new)
    return complaint if complaint and not _complaint(parse, old) else None


def _complaint(parse: Callable[[str], None], text: str) -> str | None:
    try:
        parse(text.removeprefix("\ufeff"))
    except RecursionError:
        return "it is nested too deeply"
    except UnicodeError:
        return "it holds half a surrogate pair"
    except ValueError as error:
        return printable(_without_quotations(str(error)))
    return None


def _without_quotations(complaint: str) -> str:
    """Parsers quote keys and names with `repr`. Signs, as in "expected ']'", are kept."""
    bare = _QUOTED.sub(lambda text: text[0] if _SIGN.fullmatch(text[0][1:-1]) else "...", complaint)
    return re.sub(r"\((?:\.\.\.,? ?)+\)", "...", bare)  # the parts of a dotted TOML key


def _parse_json(text: str) -> None:
    def refuse(constant: str) -> None:
        raise ValueError(f"{constant} is not a JSON value")

    json.loads(text, parse_int=str, parse_constant=refuse)  # int() refuses very long numbers


def _parse_toml(text: str) -> None:
    import tomllib

    tomllib.loads(text)


def _parse_xml(text: str) -> None:
    parser = expat.ParserCreate(namespace_separator=" ")
    # With a default handler expat leaves entities in text unexpanded; it caps those in attributes.
    parser.DefaultHandler = lambda _text: None
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        raise ValueError(error) from error


def _parse_yaml(text: str) -> None:
    import yaml

    loader = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader
    try:
        # libyaml's composer, which checks aliases, would overflow the C stack on deep nesting.
        depth = 0
        for event in yaml.parse(text, loader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_YAML_DEPTH:
                raise RecursionError
        list(yaml.compose_all(text, loader))
    except yaml.MarkedYAMLError as error:
        causes = (error.context, error.context_mark), (error.problem, error.problem_mark)
        parts = (
            cause + (f" at line {mark.line + 1}, column {mark.column + 1}" if mark else "")
            for cause, mark in causes
            if cause
        )
        raise ValueError(": ".join(parts)) from error
    except yaml.reader.ReaderError as error:
        raise ValueError(f"{error.reason} at position {error.position}") from error


_PARSERS = {
    ".json": _parse_json,
    ".toml": _parse_toml,
    ".xml": _parse_xml,
    ".yaml": _parse_yaml,
    ".yml": _parse_yaml,
}

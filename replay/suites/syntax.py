"""YAML as JSON values that know their lines.

Without quotes, only JSON's own spellings are numbers, booleans and null. So `no`, `2026-05-01`,
`12:30` and `007` are text, and `1.10` keeps its zero.
"""

import re
from collections.abc import Collection
from decimal import Decimal
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from recorder.errors import UserError
from recorder.protocol import wire
from recorder.terminal import printable

_TAG = "tag:yaml.org,2002:"
_LITERAL = re.compile(r"(?i:true|false|null)$|~?$|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?$")
_BRACKETED = re.compile(
    r"(?:[^\s,\[\]{}]++(?:(?<!:)(?:\[[\d*]+\])+|(?<=\$)\{[\w.]+\}))+[^\s,\[\]{}]*"
)
_MOST_VALUES = 1_000_000


class _Loader(yaml.BaseLoader):
    def scan_plain(self) -> Any:
        """Inside `[...]` too, `rows[0].id` and `${tmp}/a` are one value, where YAML would fail."""
        word = _BRACKETED.match(self.buffer, self.pointer) if self.flow_level else None
        if word is None:
            return super().scan_plain()
        start = self.get_mark()
        self.forward(len(word[0]))
        return yaml.ScalarToken(word[0], True, start, start)


_Loader.add_implicit_resolver("literal", _LITERAL, None)


class YamlFile:
    """Each reader takes a node, and raises a UserError with its line if it is of another kind."""

    def __init__(self, path: Path) -> None:
        self._path, self._values = path, 0
        try:
            text = path.read_text(encoding="utf-8-sig")
            self.root: Node | None = yaml.compose(text, _Loader)
        except OSError as error:
            raise UserError(f"Cannot read the suite {path}: {error.strerror}.") from error
        except UnicodeDecodeError as error:
            raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            cause = ": ".join(filter(None, [error.context, error.problem]))
            raise UserError(f"{path}:{line}: This is not YAML ({printable(cause)}).") from error
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            raise UserError(f"{path}:{line}: YAML allows no control character.") from error
        except RecursionError:
            raise UserError(f"{path} is nested too deeply.") from None

    def place(self, node: Node) -> str:
        return f"{self._path}:{node.start_mark.line + 1}"

    def mistake(self, node: Node, text: str) -> UserError:
        return UserError(f"{self.place(node)}: {printable(text)}")

    def fields(self, node: Node | None, known: Collection[str] = ()) -> dict[str, Node]:
        if node is None or _is_blank(node):
            return {}
        if not isinstance(node, MappingNode):
            raise self.mistake(node, "Expected keys with values, as in `name: value`.")
        found: dict[str, Node] = {}
        for key, value in node.value:
            name = self.text(key)
            if name in found:
                raise self.mistake(key, f"The key {name} is given twice.")
            if name == "<<" and not key.style:
                raise self.mistake(key, "A suite has no merge keys. Write the values out.")
            if known and name not in known:
                meant = get_close_matches(name, known, 1) or known
                raise self.mistake(key, f"There is no key {name}. Use {', '.join(meant)}.")
            found[name] = value
        return found

    def items(self, node: Node | None) -> list[Node]:
        if node is None or _is_blank(node):
            return []
        if not isinstance(node, SequenceNode):
            raise self.mistake(node, "Expected a list, as in `[one, two]`.")
        return list(node.value)

    def text(self, node: Node) -> str:
        """As it is spelled, so `8080` and `3.10` are text here."""
        if not isinstance(node, ScalarNode):
            raise self.mistake(node, "Expected text. Put it in quotes.")
        return str(node.value)

    def value(self, node: Node, depth: int = 0) -> Any:
        self._values += 1
        if depth > 100 or self._values > _MOST_VALUES:
            raise self.mistake(node, "This value is too deep or too large, or holds itself.")
        if node.tag == "literal":
            return None if node.value in ("", "~") else wire.load(node.value.lower().encode())
        if node.tag == f"{_TAG}str":
            return self.text(node)
        if node.tag == f"{_TAG}seq":
            return [self.value(item, depth + 1) for item in self.items(node)]
        if node.tag == f"{_TAG}map":
            return {name: self.value(each, depth + 1) for name, each in self.fields(node).items()}
        raise self.mistake(node, f"JSON has no value with the tag {node.tag}.")


def _is_blank(node: Node) -> bool:
    return node.tag == "literal" and not node.value


class _Dumper(yaml.SafeDumper):
    """It quotes what either a suite or any other YAML reader would not take for text."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_implicit_resolver(f"{_TAG}float", _LITERAL, None)
_Dumper.add_representer(
    Decimal, lambda dumper, number: dumper.represent_scalar(f"{_TAG}float", str(number))
)


def spelled(value: Any) -> str:
    return yaml.dump(
        value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=False
    )

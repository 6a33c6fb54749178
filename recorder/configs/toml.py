"""Find the values in TOML.

tomlkit keeps the spelling of every key and value but not its position, so a cursor follows its
tree through the text. A table that is written in several places becomes one node.
"""

import tomlkit
from tomlkit import items
from tomlkit.container import Container
from tomlkit.exceptions import TOMLKitError

from recorder.configs.spans import Key, Node


def parse(text: str) -> Node:
    """The root table. Raises ValueError, with line and column, for a syntax error."""
    try:
        document = tomlkit.parse(text.removeprefix("\ufeff"))
    except TOMLKitError as error:
        raise ValueError(str(error)) from error
    root = Node(text, {}, 0, len(text), commas=False)
    _Cursor(text).fill(root, document)
    return root


class _Cursor:
    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0

    def take(self, piece: str) -> int:
        """Step past the next `piece` that is not in a comment, and say where it began."""
        while True:
            start = self.text.index(piece, self.at)
            line = max(self.at, self.text.rfind("\n", self.at, start))
            if "#" not in self.text[line:start]:
                self.at = start + len(piece)
                return start
            self.at = self.text.index("\n", start)

    def fill(self, table: Node, container: Container, dotted: str = "") -> None:
        for key, item in container.body:
            # No server is in an array of tables, and tomlkit gathers those out of order.
            if key is None or isinstance(item, items.AoT):
                continue
            spelling = key.as_string()
            if isinstance(item, items.Table):
                inner = self.subtable(table, key, item)
                self.fill(inner, item.value, f"{dotted}{spelling}." if key.is_dotted() else "")
            else:
                lead = self.take(dotted + spelling + key.sep)
                member = self.value(item)
                member.key = _key(
                    key, lead + len(dotted), lead + len(dotted) - len(dotted.lstrip())
                )
                _adopt(table, key.key, member)

    def subtable(self, table: Node, key: items.Key, item: items.Table) -> Node:
        if key.key not in table.members:
            commas = table.commas and key.is_dotted()
            _adopt(table, key.key, Node(self.text, {}, self.at, self.at, commas=commas))
        inner = table.members[key.key]
        if item.display_name and not key.is_dotted():
            self.take(f"[{item.display_name}]")
            start = self.at - 1 - len(key.as_string())
            inner.key = _key(key, start, start)
        return inner

    def value(self, item: items.Item) -> Node:
        start = self.take(item.as_string())
        node = Node(self.text, item.unwrap(), start, self.at)
        self.at = start + 1
        if isinstance(item, items.InlineTable):
            self.fill(node, item.value)
        elif isinstance(item, items.Array) and all(isinstance(word, str) for word in item):
            node.parts.extend(self.value(word) for word in item)
        self.at = node.end
        return node


def _key(key: items.Key, at: int, lead: int) -> Key:
    spelling = key.as_string()
    start = at + len(spelling) - len(spelling.lstrip())
    return Key(key.key, lead, start, start + len(spelling.strip()))


def _adopt(table: Node, name: str, member: Node) -> None:
    table.members[name] = member
    table.parts.append(member)
    table.value[name] = member.value

"""The planted changes. Those in third-party servers are edits to a copy of their source."""

import shutil
from pathlib import Path
from typing import NamedTuple

PEERS = (Path(__file__).parents[2] / ".peers").resolve()
_SOURCES = {
    "time": "time/lib/*/site-packages/mcp_server_time",
    "sqlite": "sqlite/lib/*/site-packages/mcp_server_sqlite",
    "excel": "excel/lib/*/site-packages/excel_mcp",
    "markitdown": "markitdown/lib/*/site-packages/markitdown_mcp",
    "motherduck": "motherduck/lib/*/site-packages/mcp_server_motherduck",
    "dbhub": "dbhub/node_modules/@bytebase/dbhub",
}
SERVERS = [*_SOURCES, "shop"]


class Plant(NamedTuple):
    server: str
    what: str
    caught_by: str
    """The check that must fail: a server that does not start would fail any."""
    file: str
    """For our own server, the name of the change."""
    old: str = ""
    new: str = ""

    def environment(self, scratch):
        """Makes the changed server in `scratch`, and gives the variables that start it."""
        if self.server == "shop":
            return {"PLANTED": self.file}
        (source,) = PEERS.glob(_SOURCES[self.server])
        is_node = self.server == "dbhub"
        copy = shutil.copytree(source, scratch / (_SOURCES["dbhub"] if is_node else source.name))
        text = (copy / self.file).read_text(encoding="utf-8")
        assert self.old in text, f"{self.file} of {self.server} has no {self.old!r}"
        (copy / self.file).write_text(text.replace(self.old, self.new), encoding="utf-8")
        if not is_node:
            return {"PYTHONPATH": str(scratch)}
        (scratch / "bin").symlink_to(PEERS / "bin")
        (scratch / "node_modules").symlink_to(PEERS / "dbhub/node_modules")
        return {"PEERS": str(scratch)}


NOW, ROWS = "datetime.now(timezone)", "results = [dict(row) for row in cursor.fetchall()]"
CONVERT = "return converter.convert_uri(uri).markdown"


def _time(what, old, new, caught_by="get_current_time-2"):
    return Plant("time", what, caught_by, "server.py", old, new)


def _sqlite(what, old, new, caught_by="read_query-1"):
    return Plant("sqlite", what, caught_by, "server.py", old, new)


PLANTS = [
    _time("ignores the time zone", NOW, "datetime.now(ZoneInfo('UTC'))"),
    _time("drops the offset", NOW, f"{NOW}.replace(tzinfo=None)"),
    _time("is five minutes late", NOW, f"{NOW} - timedelta(minutes=5)"),
    _time("adds milliseconds", 'timespec="seconds"', 'timespec="milliseconds"'),
    _time("subtracts the wrong way", "target_offset - source_offset",
          "source_offset - target_offset", "convert_time-1"),
    _sqlite("reverses the rows", ROWS, f"{ROWS}[::-1]"),
    _sqlite("cuts a random id short", ROWS,
            f"{ROWS}; [row.update(ref=row['ref'][:8]) for row in results if 'ref' in row]"),
    _sqlite("does not commit", "conn.commit()", "pass"),
    _sqlite("exits in mid-call", ROWS, "__import__('os')._exit(3)"),
    _sqlite("prints a debug line", ROWS, f"{ROWS}; print('rows:', len(results))", "initialize-1"),
    _sqlite("requires another argument", '["table_name"]', '["table_name", "schema"]',
            "tools_list-1"),
    Plant("excel", "sums one too many", "read_range-1", "calc/functions/math.py",
          "return naive_sum(numbers(args))", "return naive_sum(numbers(args)) + 1"),
    Plant("excel", "names another path in an error", "read_range-2", "paths.py",
          "{raw_path!r} is outside", "{raw_path[:-1]!r} is outside"),
    Plant("markitdown", "loses bold text", "convert_to_markdown-2", "__main__.py",
          CONVERT, f"{CONVERT}.replace('**', '')"),
    Plant("markitdown", "raises", "convert_to_markdown-1", "__main__.py",
          CONVERT, f"{CONVERT}.text"),
    Plant("motherduck", "counts rows wrongly", "execute_query-3", "database.py",
          '"rowCount": len(rows)', '"rowCount": len(rows) + 1'),
    Plant("motherduck", "gives a new UUID for a stored one", "execute_query-3", "database.py",
          '"rows": rows,',
          '"rows": [[str(__import__("uuid").uuid4()), *r[1:]] if r[1:] else r for r in rows],'),
    Plant("dbhub", "gives a count as text", "execute_sql-3", "dist/index.js",
          "count: set.rowCount", "count: String(set.rowCount)"),
    Plant("dbhub", "calls a failure a success", "execute_sql-4", "dist/index.js",
          "success: false", "success: true"),
    Plant("shop", "an expiry of 30 s becomes 0", "session-1", "expiry"),
    Plant("shop", "seconds become milliseconds", "session-1", "millis"),
    Plant("shop", "an id gets another prefix", "session-1", "prefix"),
    Plant("shop", "an id turns to capitals", "session-1", "capitals"),
    Plant("shop", "a time loses its microseconds", "session-1", "coarse"),
    Plant("shop", "a UUID gets another version", "session-1", "version"),
    Plant("shop", "a random UUID becomes a constant", "session-1", "constant"),
    Plant("shop", '`authorization` "denied" becomes "granted"', "account-1", "granted"),
    Plant("shop", '`token` "USDC" becomes "DOGE"', "account-1", "coin"),
    Plant("shop", "a masked key is given whole", "account-1", "unmasked"),
    Plant("shop", "a fixed UUID becomes another", "account-1", "owner"),
    Plant("shop", "`/tmp/report.csv` becomes `/tmp/other.exe`", "account-1", "report"),
    Plant("shop", "a file in a random folder is renamed", "account-1", "renamed"),
    Plant("shop", "a tool is no longer read-only", "tools_list-1", "unsafe"),
]  # fmt: skip

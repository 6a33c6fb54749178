"""Tell whether a text is one SQL statement that only reads.

A text passes when no dialect finds a write or a second statement in it, and at least one parses
it as a read. Writes are looked for in each dialect's tokens, since a database may run what sqlglot
cannot parse. Quotes and comments are cut out here, by each database's rules under its default
settings, because sqlglot's differ in corners that can hide a statement (`[a]]` and `$a(')` in
SQLite, continued `E''` strings in PostgreSQL). Whatever is in doubt is refused.

A cause names only keywords and known functions, and else gives a line and column. Any other token
may be a secret, or a part of one, in a spelling that redaction would not recognise.

A view or a user's function can still write: the real boundary is a read-only database role.
"""

import logging
import re
from bisect import bisect_left
from collections.abc import Container
from itertools import accumulate, pairwise
from typing import NamedTuple

from sqlglot import Dialect, ParseError, exp

from recorder.terminal import printable
from recorder.versions import require_recent

require_recent("sqlglot", "The SQL guard")  # an older one reads SQL otherwise

MAX_LENGTH = 100_000
DIALECTS = ("postgres", "mysql", "sqlite")

_LETTER = r"[^\x00-@\[-^`{-\x7f]"  # A-Z, a-z, _ and all that is not ASCII
_NAME_PART = rf"(?:{_LETTER}|[0-9$])"
_PLAIN_QUOTES = r"""'(?:[^']|'')*+'|"(?:[^"]|"")*+" """
_BACKSLASH_STRING = r"'(?:[^'\\]|\\.|'')*+'"
_BACKTICKS = r"`(?:[^`]|``)*+`"
# Drivers fill these in, whatever the database: ?1, :1, %s and %(name)s.
_PLACEHOLDER = rf"(?:[?:]\d+ | %(?:\(\w+\))?s) (?!{_NAME_PART}|\.)"


def _lexer(*, blank: str, quoted: str, unclosed: str, variable: str = "(?!)") -> re.Pattern[str]:
    return re.compile(
        rf"""(?P<blank>\s+|{blank}) | (?P<comment>/\*) | (?P<quoted>{quoted})
        | (?P<unclosed>{unclosed}) | (?P<variable>{variable}) | (?P<placeholder>{_PLACEHOLDER})
        | \d+\.?\d*(?:[eE][+-]?\d+)? | {_LETTER}{_NAME_PART}*+ | \\N | .""",
        re.ASCII | re.DOTALL | re.VERBOSE,
    )


_DOLLAR_TAG = rf"\$(?:{_LETTER}(?:{_LETTER}|\d)*+)?\$"
_LEXERS = {
    "postgres": _lexer(
        blank=r"--[^\r\n]*",
        # A string that goes on after a line break keeps its E.
        quoted=rf"""[eE]{_BACKSLASH_STRING}
            (?:(?:[ \t\f\v]|--[^\r\n]*+)*+[\r\n](?:\s|--[^\r\n]*+)*+{_BACKSLASH_STRING})*+
            | {_PLAIN_QUOTES} | (?P<tag>{_DOLLAR_TAG}).*?(?P=tag)""",
        unclosed=rf"""[eE]?' | " | {_DOLLAR_TAG}""",
    ),
    "mysql": _lexer(
        blank=r"(?:\#|--(?![^\x00-\x20\x7f]))[^\n]*",
        quoted=rf"""{_BACKSLASH_STRING} | "(?:[^"\\]|\\.|"")*+" | {_BACKTICKS}""",
        unclosed=r"""['"`]""",
    ),
    "sqlite": _lexer(
        blank=r"--[^\n]*|\ufeff",
        quoted=rf"{_PLAIN_QUOTES} | {_BACKTICKS} | \[[^\]]*+\]",
        unclosed=r"""['"`\[]""",
        variable=rf"[$@:\#](?:::)*+(?:{_NAME_PART}(?:{_NAME_PART}|::)*+(?:\([^\s)]*+\)?)?)?",
    ),
}
_NESTING_COMMENT_MARKS = re.compile(r"/\*|\*/")
_COMMENT_END = re.compile(r"\*/")

_QUERIES = {"SELECT", "WITH", "VALUES", "TABLE"}
_EXPLAINS = {"EXPLAIN", "DESCRIBE", "DESC"}
_ANALYZE = {"ANALYZE", "ANALYSE"}
_EXPLAIN_OPTIONS = _ANALYZE | {"QUERY", "PLAN", "VERBOSE", "EXTENDED", "PARTITIONS"}
# Verbs that sqlglot does not have as keywords in every dialect.
_OTHER_VERBS = re.compile("ATTACH|DETACH|DO|LOAD|LOCK|REINDEX|REPLACE|SAVEPOINT|START")
# Each verb, and the word that must follow somewhere if it is more than a column's name.
_WRITES = {"DELETE": "FROM", "UPDATE": "SET", "INSERT": "INTO", "REPLACE": "INTO", "MERGE": "INTO"}
_ROW_LOCK = re.compile(r" (FOR (?:NO KEY UPDATE|KEY SHARE|UPDATE|SHARE)|LOCK IN SHARE MODE) ")
_WRITE_NODES = (exp.DML, exp.DDL, exp.Drop, exp.Command, exp.Into, exp.Lock)
_MAX_STRUCT_DEPTH = 6
_LONGEST_FUNCTION = 40
_TOO_DEEP = "it is nested too deeply to be checked"

# PostgreSQL also calls f(x) when it is spelled (x).f.
_POSTGRES_SIDE_EFFECTS = re.compile(
    r"""nextval | setval | set_config | setseed | dblink(_\w+)? | query_to_xml\w* | ts_stat
    | ts_rewrite | crosstab\d? | lo_(creat|create|export|from_bytea|import|put|truncate\d*|unlink)
    | lowrite | brin_(de)?summarize_\w+ | gin_clean_pending_list | txid_current
    | pg_( (try_)?advisory_\w+ | (cancel|terminate)_backend | backup_\w+ | (start|stop)_backup
         | (create|copy|drop)_\w+ | current_xact_id | file_(write|rename|unlink|sync)
         | import_system_collations | log_\w+ | logical_(emit_message|slot_get_\w+) | notify
         | promote | reload_conf | replication_(origin_\w+|slot_advance) | rotate_logfile
         | (clear|restore)_\w+_stats | stat_\w*reset\w* | switch_wal | wal_replay_\w+ )""",
    re.IGNORECASE | re.VERBOSE,
)
_OTHER_SIDE_EFFECTS = re.compile(
    r"""get_lock | release_(lock|all_locks) | sys_(exec|eval)
    | load_extension | writefile | edit | fts3_tokenizer | optimize""",
    re.IGNORECASE | re.VERBOSE,
)
_INSPECTING_PRAGMAS = re.compile(
    r"""table_(x?info|list) | index_(x?info|list) | foreign_key_(list|check)
    | (integrity|quick)_check""",
    re.IGNORECASE | re.VERBOSE,
)
# These report a value, unless they are given one.
_REPORTING_PRAGMAS = re.compile(
    r"""(collation|database|function|module|pragma)_list | (data|schema|user)_version
    | (freelist|page|max_page)_count | (cache|mmap|page)_size | (journal|locking)_mode
    | application_id | auto_vacuum | busy_timeout | compile_options | encoding | foreign_keys
    | query_only | recursive_triggers | synchronous | temp_store | wal_autocheckpoint""",
    re.IGNORECASE | re.VERBOSE,
)


class _Token(NamedTuple):
    word: str  # in capitals; empty for a quoted token, which is never a keyword
    name: str  # without its quotes
    text: str  # what sqlglot is given, with the space before it
    at: int  # where it starts in the SQL


class _Refused(Exception):
    """One dialect's finding, which no other dialect can overrule."""


def check_dialect(name: str) -> str:
    """The dialect's usual name. Raises ValueError if it is unknown."""
    dialect = name.lower().replace("postgresql", "postgres")
    if dialect not in DIALECTS:
        raise ValueError(f"unknown SQL dialect {name!r}: choose postgres, mysql or sqlite")
    return dialect


def why_not_a_read(sql: str, dialect: str | None = None) -> str | None:
    """None if `sql` is one statement that only reads, else the cause as a short phrase."""
    dialects = DIALECTS if dialect is None else (check_dialect(dialect),)
    if len(sql) > MAX_LENGTH:
        return f"it is longer than {MAX_LENGTH:,} characters"
    if "\0" in sql:
        return "it holds a NUL character"
    sql = sql.removeprefix("\ufeff")
    try:
        readings = {name: _only_statement(sql, name) for name in dialects}
        for name, tokens in readings.items():
            _refuse_writes(tokens, name)
        doubts = []
        for name, tokens in readings.items():
            doubt = _why_unparsed(sql, tokens, name)
            if doubt is None:
                return None
            doubts.append(doubt)
    except _Refused as refusal:
        return printable(str(refusal))
    return printable(doubts[0])


def _only_statement(sql: str, dialect: str) -> list[_Token]:
    """The tokens of the one statement. An unclosed quote or comment ends them, as a lone `'`."""
    tokens: list[_Token] = []
    at, space, ended = 0, "", False
    while match := _LEXERS[dialect].match(sql, at):
        kind, text, at = match.lastgroup, match[0], match.end()
        if kind == "comment":
            if sql.startswith(("!", "M!"), at):
                raise _Refused("it holds an executable comment")
            at = _comment_end(sql, at, dialect)
            kind = "blank" if at else "unclosed"
        elif kind == "placeholder" and tokens and _takes_operator(tokens[-1], dialect):
            kind, text, at = None, text[0], match.start() + 1
        if kind == "blank":
            space = " "
        elif text == ";":
            ended = bool(tokens)
        elif ended:
            raise _Refused("it holds a second statement")
        elif kind == "unclosed":
            return [*tokens, _Token("'", "", "'", match.start())]
        else:
            tokens.append(_token(kind, text, space, match.start()))
            space = ""
    return tokens


def _takes_operator(token: _Token, dialect: str) -> bool:
    """Whether `%` or `:` after this token is an operator, as in `a %s` and `a[1:2]`."""
    if token.word[:1].isidentifier():
        return token.word != "BY" and token.word not in _keywords(dialect)
    return token.word in ("", ")", "[", "]") or token.word[0].isdigit()


def _comment_end(sql: str, start: int, dialect: str) -> int:
    """Where the block comment that is open at `start` ends, or 0 if it never does."""
    depth = 1
    marks = _NESTING_COMMENT_MARKS if dialect == "postgres" else _COMMENT_END
    for mark in marks.finditer(sql, start):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    return 0


def _token(kind: str | None, text: str, space: str, at: int) -> _Token:
    if kind in ("variable", "placeholder"):
        return _Token("?", "", " ? ", at)
    if kind != "quoted":
        return _Token(text.upper(), text, space + text, at)
    name = re.sub(r"[^\w ]", "_", text[1:-1])
    opening, closing = (text[0], text[-1]) if text[0] in "'\"`[" else (" '", "'")
    return _Token("", name, f"{space}{opening}{name}{closing} ", at)


def _refuse_writes(tokens: list[_Token], dialect: str, subject: str = "it is") -> None:
    verb = _verb(tokens)
    if verb in _EXPLAINS and subject == "it is":
        options, explained = _split_explain(tokens)
        analyzes = any(option.name.upper() in _ANALYZE for option in options)
        if not _describes_table(tokens, dialect):
            subject = f"it is {_a(verb)}{' ANALYZE' if analyzes else ''} of"
            _refuse_writes(explained, dialect, subject)
        if analyzes:
            raise _Refused("EXPLAIN ANALYZE runs its statement, which a plain EXPLAIN does not")
    elif verb == "PRAGMA":
        if dialect == "sqlite":
            _refuse_writing_pragma(tokens)
    elif verb in _QUERIES or verb == "SHOW":
        _refuse_writing_clauses([token.word for token in tokens])
        _refuse_side_effects(tokens)
    elif verb[:1].isalpha():  # No database runs a statement that starts otherwise.
        known = _OTHER_VERBS.fullmatch(verb) or verb in _keywords(dialect)
        raise _Refused(f"{subject} {_a(verb) if known else 'an unknown kind of'} statement")


def _refuse_writing_clauses(words: list[str]) -> None:
    if lock := _ROW_LOCK.search(f" {' '.join(words)} "):
        raise _Refused(f"it locks rows with {lock[1]}")
    last = {word: index for index, word in enumerate(words)}
    padded = ["", *words, ""]
    for index, (before, word, after) in enumerate(zip(padded, words, padded[2:], strict=False)):
        if before in ("`", "[") or after in ("`", "]"):
            continue  # another dialect's quoted name
        if word == "INTO":
            raise _Refused("it stores its result with INTO")
        if word == ":" and after == "=" and "@" in words[max(index - 2, 0) : index]:
            raise _Refused("it sets a variable with :=")
        if (before, word, after) == ("NEXT", "VALUE", "FOR"):
            raise _Refused("it advances a sequence with NEXT VALUE FOR")
        if word in _WRITES and last.get(_WRITES[word], -1) > index:
            is_column = before in (".", ",", "AS", "SELECT")
            is_function = after == "(" and word in ("INSERT", "REPLACE")
            if not is_column and not is_function:
                holder = "its WITH clause" if words[0] == "WITH" and before == "(" else "it"
                raise _Refused(f"{holder} holds {_a(word)}")


def _refuse_side_effects(tokens: list[_Token]) -> None:
    words = ["", *(token.word for token in tokens), ""]
    for index, token in enumerate(tokens):
        before, after = words[index], words[index + 2]
        if before == "&" and words[index - 1] == "U" and token.text.startswith('"'):
            raise _Refused('it holds a U&"..." name, whose escapes could hide a function')
        if _has_side_effects(token.name, is_called=after == "(", is_field=before == "."):
            if token.word and len(token.name) <= _LONGEST_FUNCTION:
                raise _Refused(f"it calls {token.name.lower()}(), which has side effects")
            raise _Refused("it calls a function that has side effects")


def _has_side_effects(name: str, *, is_called: bool, is_field: bool) -> bool:
    if (is_called or is_field) and _POSTGRES_SIDE_EFFECTS.fullmatch(name):
        return True
    if is_called and _OTHER_SIDE_EFFECTS.fullmatch(name):
        return True
    return name.lower() == "pragma_optimize"


def _refuse_writing_pragma(tokens: list[_Token]) -> None:
    _, *rest = tokens
    if len(rest) > 2 and rest[1].word == ".":
        rest = rest[2:]
    name = rest[0].name if rest else ""
    if _REPORTING_PRAGMAS.fullmatch(name):
        if len(rest) > 1:
            raise _Refused(f"it sets PRAGMA {name}")
    elif not _INSPECTING_PRAGMAS.fullmatch(name):
        raise _Refused("this PRAGMA is not known to only read")


def _why_unparsed(sql: str, tokens: list[_Token], dialect: str) -> str | None:
    """None if this dialect reads the tokens, in which no write was found, as a read."""
    if not tokens:
        return "it holds no statement"
    if tokens[-1].word == "'":
        return "it leaves a quote or a comment open"
    verb = _verb(tokens)
    if verb in _EXPLAINS:
        if _describes_table(tokens, dialect):
            return None
        return _why_unparsed(sql, _split_explain(tokens)[1], dialect)
    if verb == "SHOW" and len(tokens) > 1:
        return None  # sqlglot knows only some of its forms, and none of them writes.
    if verb == "PRAGMA":
        return None if dialect == "sqlite" else "PRAGMA is only for SQLite"
    if _nests_struct_types(tokens):
        return _TOO_DEEP
    try:
        tree = _parse(tokens, dialect)
    except ParseError as error:
        if str(error).startswith("Maximum"):  # of nodes, or of recursion
            return _TOO_DEEP
        column = error.errors[0].get("col") if error.errors else None
        return "it cannot be parsed" + (f" near {_place(sql, tokens, column)}" if column else "")
    except Exception:  # On odd input sqlglot also raises RecursionError, IndexError and others.
        return "it cannot be parsed"
    if verb not in _QUERIES or not isinstance(tree, exp.Query | exp.Values):
        return "it cannot be parsed as a query"
    if write := tree.find(*_WRITE_NODES):
        raise _Refused(f"it holds {_a(write.key.upper())}")
    return None


def _place(sql: str, tokens: list[_Token], column: int) -> str:
    """Where in `sql` the token is that sqlglot, which was given one line, has at `column`."""
    ends = list(accumulate(len(token.text) for token in tokens))
    before = sql[: tokens[bisect_left(ends, column, hi=len(ends) - 1)].at].split("\n")
    return f"line {len(before)}, column {len(before[-1]) + 1}"


def _parse(tokens: list[_Token], dialect: str) -> exp.Expr | None:
    def silence(_record: logging.LogRecord) -> bool:
        return False

    logger = logging.getLogger("sqlglot")
    logger.addFilter(silence)
    try:
        # Backtracking can take exponential time; the nodes that it throws away count too.
        return Dialect.get_or_raise(dialect).parse(
            "".join(token.text for token in tokens), max_nodes=2000 + 5 * len(tokens)
        )[0]
    finally:
        logger.removeFilter(silence)


def _nests_struct_types(tokens: list[_Token]) -> bool:
    """On these sqlglot backtracks without making nodes, so its limit on nodes does not stop it."""
    depths = [0]
    for before, token in pairwise(tokens):
        if token.word == "(":
            depths.append(depths[-1] + (before.word in ("STRUCT", "OBJECT", "UNION")))
            if depths[-1] > _MAX_STRUCT_DEPTH:
                return True
        elif token.word == ")" and len(depths) > 1:
            depths.pop()
    return False


def _split_explain(tokens: list[_Token]) -> tuple[list[_Token], list[_Token]]:
    """An EXPLAIN's options, and the statement that it explains."""
    words = [token.word for token in tokens]
    at = 1
    if words[1:2] == ["("] and _verb(tokens[1:]) not in _QUERIES:
        at = words.index(")") + 1 if ")" in words else len(words)
    while at < len(words):
        if words[at : at + 2] == ["FORMAT", "="]:
            at += 3
        elif words[at] in _EXPLAIN_OPTIONS:
            at += 1
        else:
            break
    return tokens[1:at], tokens[at:]


def _describes_table(tokens: list[_Token], dialect: str) -> bool:
    """Whether this is `DESCRIBE [schema.]table [column]`, or MySQL's `EXPLAIN [schema.]table`."""
    verb, *rest = tokens
    shape = "".join("n" if t.word.isidentifier() or not t.word else t.word[0] for t in rest)
    if verb.word != "EXPLAIN":
        return bool(re.fullmatch(r"n(\.n)*n?", shape)) and rest[0].word not in _QUERIES | {*_WRITES}
    return shape in ("n", "n.n") and rest[0].word not in _keywords(dialect)


def _keywords(dialect: str) -> Container[str]:
    return Dialect.get_or_raise(dialect).tokenizer_class.KEYWORDS


def _verb(tokens: list[_Token]) -> str:
    return next((token.word for token in tokens if token.word != "("), "")


def _a(word: str) -> str:
    return f"{'an' if word[0] in 'AEIOU' and word != 'USE' else 'a'} {word}"

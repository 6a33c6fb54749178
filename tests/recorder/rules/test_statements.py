import contextlib
import logging
import random
import sqlite3

import pytest

from recorder.rules.sql.statements import DIALECTS, MAX_LENGTH, check_dialect, why_not_a_read

EVERY_DIALECT = [None, *DIALECTS]
COMMON_READS = [
    "WITH c AS (SELECT 1) SELECT * FROM c",
    "SELECT replace(n,'a','b'), 'drop' FROM t;",
    "select a, count(*) from t join u using (id) group by a having count(*) > 1 order by 2 limit 5",
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5) SELECT i FROM n",
    "SELECT * FROM a JOIN b JOIN c JOIN d JOIN e JOIN f JOIN g WHERE a.id = g.id",
    "(SELECT 1) UNION (SELECT 2)",
    "SELECT sum(a) OVER (PARTITION BY b ORDER BY c) FROM t",
    "SELECT 'a; DELETE FROM t', 'it''s', 'FOR UPDATE', 'INTO', '/*! x */'",
    "-- delete from t; it's old\r\nSELECT 1 /* ; */ ; ; -- done",
    "\ufeffSELECT naïve, updated_at, t.delete, lo_orderkey, nextval FROM t",
    "SELECT json_extract(doc, '$.a[0]'), doc ->> '$.b' FROM t WHERE id = ? OR id = :id",
    "SELECT x'00ff', 1.5e3, CAST(a AS DECIMAL(10, 2)) FROM t",
    "SHOW TABLES",
    "SHOW CREATE TABLE t",
    "DESCRIBE shop.orders",
    "DESC t name",
    "EXPLAIN SELECT 1",
    "EXPLAIN (SELECT 1)",
]
DIALECT_READS = [
    ("postgres", "SELECT a::numeric(10,2), tags[1], ARRAY['a'], doc #>> '{a,b}' FROM t"),
    (
        "postgres",
        "SELECT DISTINCT ON (a) a FROM t WHERE b ILIKE $1 AND c > now() - INTERVAL '1 day'",
    ),
    ("postgres", r"SELECT $$it's$$, $tag$ $$ $tag$, E'a\'b', 'C:\' /* a /* b */ c */"),
    ("postgres", "SELECT make_interval(days := 3), currval('s') FROM generate_series(1, 3) g"),
    ("postgres", "EXPLAIN (FORMAT JSON, COSTS off) SELECT 1"),
    ("postgres", "SHOW search_path"),
    ("postgres", "TABLE t"),
    ("postgres", "VALUES (1, 2), (3, 4)"),
    (
        "mysql",
        "SELECT `delete`, `into`, insert(a, 1, 2, 'x'), @@version FROM `my table` LIMIT 1, 2",
    ),
    ("mysql", "# don't delete from t\nSELECT 'it\\'s', \"text\" FROM t USE INDEX (i)"),
    ("mysql", "SELECT /*+ MAX_EXECUTION_TIME(9) */ group_concat(a SEPARATOR ';') FROM t"),
    ("mysql", "SHOW FULL COLUMNS FROM t LIKE 'a%'"),
    ("mysql", "EXPLAIN FORMAT=JSON SELECT 1"),
    ("mysql", "EXPLAIN orders"),
    (
        "sqlite",
        "SELECT [Delete Date], strftime('%Y', d) FROM [my table] WHERE a GLOB '*x' LIMIT $n",
    ),
    ("sqlite", "EXPLAIN QUERY PLAN SELECT * FROM sqlite_master"),
    ("sqlite", "PRAGMA main.table_info('t')"),
    ("sqlite", "PRAGMA user_version;"),
    ("sqlite", "SELECT name FROM pragma_table_info('t')"),
]


@pytest.mark.parametrize("sql", COMMON_READS)
def test_an_ordinary_read_passes_in_every_dialect(sql):
    assert [why_not_a_read(sql, dialect) for dialect in EVERY_DIALECT] == [None] * 4


@pytest.mark.parametrize(("dialect", "sql"), DIALECT_READS)
def test_one_dialects_read_passes_with_that_dialect_and_with_none(dialect, sql):
    assert why_not_a_read(sql, dialect) is None
    assert why_not_a_read(sql) is None


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("WITH d AS (DELETE FROM t RETURNING *) SELECT 1", "its WITH clause holds a DELETE"),
        ("SELECT 1 INTO u", "INTO"),
        ("EXPLAIN ANALYZE DELETE FROM t", "it is an EXPLAIN ANALYZE of a DELETE"),
        ("SELECT 1; DELETE FROM t", "it holds a second statement"),
        ("SELECT 1; SELECT 2", "it holds a second statement"),
        ("SHOW TABLES; DROP TABLE t", "it holds a second statement"),
        ("insert into t values (1)", "it is an INSERT"),
        ("/* SELECT */ (DELETE FROM t)", "it is a DELETE"),
        ("CREATE TABLE u AS SELECT 1", "CREATE"),
        ("VACUUM", "VACUUM"),
        ("CALL tidy()", "CALL"),
        ("SET ROLE admin", "SET"),
        ("BEGIN", "BEGIN"),
        ("WITH c AS (SELECT 1) UPDATE t SET a = 1", "it holds an UPDATE"),
        ("WITH c AS (SELECT 1) REPLACE INTO t SELECT * FROM c", "REPLACE"),
        ("SELECT 1 DELETE FROM t", "DELETE"),
        ("SELECT 1.0into OUTFILE 'f'", "INTO"),
        ("SELECT * FROM (SELECT * FROM t FOR/**/UPDATE) x", "it locks rows with FOR UPDATE"),
        ("SELECT * FROM t FOR KEY SHARE", "it locks rows"),
        ("SELECT * FROM t LOCK IN SHARE MODE", "it locks rows"),
        ("SELECT 1 /*!50000 INTO OUTFILE 'f' */", "executable comment"),
        ("SELECT 1 /*M! , 2 */", "executable comment"),
        ("EXPLAIN DELETE FROM t", "it is an EXPLAIN of a DELETE"),
        ("EXPLAIN EXPLAIN SELECT 1", "it is an EXPLAIN of an EXPLAIN"),
        ("EXPLAIN VACUUM", "VACUUM"),
        ("EXPLAIN ANALYZE SELECT 1", "EXPLAIN ANALYZE runs"),
        ('EXPLAIN (VERBOSE, "analyze") SELECT 1', "EXPLAIN ANALYZE runs"),
        ("DESC ANALYZE UPDATE t SET a = 1", "UPDATE"),
        ("SELECT pg_catalog.NEXTVAL ('s')", "it calls nextval()"),
        ("SELECT \"setval\"('s', 1)", "it calls a function that has side effects"),
        ("SELECT ('s'::regclass).nextval", "it calls nextval()"),
        ("SELECT U&\"nextv\\0061l\"('s')", "escapes"),
        ("SELECT load_extension('x')", "it calls load_extension()"),
        ("SELECT * FROM 'pragma_optimize'", "side effects"),
        ("SHOW TABLES WHERE get_lock('a', 1)", "it calls get_lock()"),
        ("SELECT NEXT VALUE FOR s", "sequence"),
        ("SELECT FROM WHERE )", "it cannot be parsed near"),
        ("SELECT 'open", "open"),
        ("SELECT 1\0", "NUL"),
        (" ; -- nothing", "it holds no statement"),
        ("42", "it cannot be parsed as a query"),
    ],
)
def test_anything_else_is_refused_with_its_cause(sql, cause):
    for dialect in EVERY_DIALECT:
        assert cause in (why_not_a_read(sql, dialect) or "allowed"), dialect


@pytest.mark.parametrize(
    "sql",
    [
        "PRAGMA user_version = 3",
        "PRAGMA main.journal_mode(WAL)",
        "PRAGMA optimize",
        "PRAGMA wal_checkpoint",
        "EXPLAIN PRAGMA foreign_keys = off",
    ],
)
def test_a_pragma_that_may_write_is_refused(sql):
    assert all("PRAGMA" in why_not_a_read(sql, dialect) for dialect in EVERY_DIALECT)


@pytest.mark.parametrize(
    "mark", ["?", "?1", "?12", ":id", ":1", "@id", "@p1", "$1", "$id", "%s", "%(id)s"]
)
def test_a_placeholder_stands_for_a_value_and_hides_no_write(mark):
    read = (
        f"SELECT {mark} FROM t WHERE id={mark} AND a IN ({mark}, {mark}) LIMIT {mark} OFFSET {mark}"
    )

    for dialect in EVERY_DIALECT:
        assert why_not_a_read(read, dialect) is None, dialect
        assert "second statement" in why_not_a_read(f"SELECT {mark};DELETE FROM t", dialect)
        assert "INTO" in why_not_a_read(f"SELECT {mark} INTO u", dialect)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT a%s, a % s, a %s, (a)%s FROM t",
        "SELECT a[1:2], a[:2], a[1 :2], a[f(b):2], $1::int, doc ? 'a' FROM t WHERE b = ANY($2)",
    ],
)
def test_an_operator_is_not_taken_for_a_placeholder(sql):
    assert why_not_a_read(sql, "postgres") is None


def test_the_start_of_a_name_is_not_taken_for_a_placeholder():
    sql = "SELECT NULL %s$a$; DELETE FROM t; --$a$"

    assert why_not_a_read(sql, "postgres") == "it holds a second statement"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM t WHERE a = 1 'SECRET'",
        'SELECT * FROM t WHERE a = 1 "SECRET"',
        "SELECT * FROM t WHERE a = 1 $$SECRET$$ 2",
        "SELECT * FROM t WHERE a = 1 SECRET",
        "SECRET",
        "EXPLAIN SECRET 1",
        "PRAGMA 'SECRET'",
        "PRAGMA SECRET",
        'SELECT "dblink-SECRET"(1)',
    ],
)
def test_a_cause_repeats_no_part_of_what_may_be_a_secret(sql):
    for dialect in EVERY_DIALECT:
        cause = why_not_a_read(sql.replace("SECRET", "hunter2-Xy9pass"), dialect).lower()
        assert "hunter" not in cause and "xy9" not in cause


def test_a_parse_error_gives_its_place_in_the_text_as_it_was_written():
    sql = "SELECT 'a\nb' /* c */\r\nFROM t\n  WHERE a = ?1 'x' ORDER BY 1"

    assert why_not_a_read(sql) == "it cannot be parsed near line 4, column 16"


def test_setting_a_mysql_variable_is_refused():
    assert why_not_a_read("SELECT @n := 1") == "it sets a variable with :="


@pytest.mark.parametrize(
    ("reads", "writes", "sql"),
    [
        ("mysql", "postgres", r"SELECT 'a\'; DELETE FROM t; --'"),
        ("postgres", "mysql", r"SELECT 'a\', '; DELETE FROM t; -- '"),
        ("postgres", "sqlite", "SELECT $$; DELETE FROM t; $$"),
        ("sqlite", "postgres", "SELECT $$ -- $$; DELETE FROM t"),
        ("postgres", "sqlite", "SELECT 1 /* /* */; DELETE FROM t; */"),
        ("sqlite", "postgres", "/* /* */ SELECT 1 -- */ VACUUM"),
        ("sqlite", "postgres", "SELECT 1 --\r; DELETE FROM t"),
        ("postgres", "mysql", "SELECT 1 --1; DELETE FROM t"),
        ("mysql", "postgres", "SELECT 1 # 2, nextval('s') ORDER BY 1 USING <"),
        ("postgres", "sqlite", "SELECT $a('); DELETE FROM t; --')"),
        ("sqlite", "postgres", "SELECT E''\n'\\' -- '; DELETE FROM t"),
    ],
)
def test_with_no_dialect_a_write_that_only_one_of_them_sees_is_refused(reads, writes, sql):
    assert why_not_a_read(sql, writes) is not None
    assert why_not_a_read(sql) == why_not_a_read(sql, writes)
    assert why_not_a_read(sql, reads) != why_not_a_read(sql, writes)


def test_a_text_past_the_limit_is_refused():
    at_limit = "SELECT 1".ljust(MAX_LENGTH)

    assert why_not_a_read(at_limit) is None
    assert why_not_a_read(at_limit + " ") == "it is longer than 100,000 characters"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT " + "(" * 5000 + "1" + ")" * 5000,
        "SELECT " + "ARRAY[" * 25 + "1" + "]" * 25,
        "SELECT " + "STRUCT(" * 30,
        "SELECT " + "DATE(" * 18 + "1" + ")" * 18,
    ],
    ids=lambda sql: sql[:16],
)
def test_text_that_would_exhaust_the_parser_is_refused(sql):
    assert why_not_a_read(sql, "postgres") == "it is nested too deeply to be checked"


def test_sqlglot_prints_and_logs_nothing(caplog, capfd):
    caplog.set_level(logging.DEBUG)

    why_not_a_read("SELECT json_extract(a, '$[') FROM t")
    why_not_a_read("WITH c AS (SELECT 1) CALL tidy()")

    assert caplog.records == []
    assert capfd.readouterr() == ("", "")


def test_dialect_names():
    check_dialect("postgresql")
    assert why_not_a_read("SELECT $$;$$", "PostgreSQL") is None
    with pytest.raises(ValueError, match="'oracle': choose postgres, mysql or sqlite"):
        check_dialect("oracle")


READS = ["SELECT 1", "SELECT a FROM t", "VALUES (1)", "PRAGMA table_info(t)", "PRAGMA user_version"]
WRITES = [
    "DELETE FROM t",
    "UPDATE t SET a = 2",
    "INSERT INTO t VALUES (3) RETURNING a",
    "REPLACE INTO t SELECT 4",
    "DROP TABLE t",
    "CREATE TABLE u AS SELECT 1",
    "PRAGMA user_version(7)",
    "ANALYZE",
]
OPENINGS = [
    "",
    "",
    "",
    "WITH c AS (SELECT 1) ",
    "EXPLAIN ",
    "/* SELECT */",
    "-- x\n",
    ";",
    "\ufeff",
]
TAILS = ["", "", ", 'a\\'", ' "b\\"', " [c']", " `d'`", ", $e(')", ", $$", " /* /* */", " --\r'\n"]
MARKS = ["'", '"', "`", "]", "[", "$$", "*/", "/*", "--", "#", "\\", "\n", ";", "(", ")", " "]


def generated_sql(rng):
    sql = rng.choice(OPENINGS) + rng.choice(rng.choice([READS, READS, WRITES])) + rng.choice(TAILS)
    if rng.random() < 0.5:
        sql += f"; {rng.choice(WRITES)}; --{rng.choice(MARKS)}"
    for _ in range(rng.choice([0, 0, 1, 2])):
        at = rng.randrange(len(sql) + 1)
        sql = sql[:at] + rng.choice(MARKS) + sql[at:]
    return sql


def changes_a_database(sql):
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.executescript("CREATE TABLE t(a); INSERT INTO t VALUES (1)")
        before = database.serialize()
        with contextlib.suppress(sqlite3.Error):
            database.executescript(sql)
        return database.serialize() != before


@pytest.mark.parametrize("dialect", [None, "sqlite"])
def test_nothing_that_is_allowed_changes_a_sqlite_database(dialect):
    rng = random.Random(5)
    texts = {generated_sql(rng) for _ in range(4000)}

    allowed = {sql for sql in texts if why_not_a_read(sql, dialect) is None}
    writing = set(filter(changes_a_database, texts))

    assert allowed & writing == set()
    assert len(allowed) > 200
    assert len(writing) > 500

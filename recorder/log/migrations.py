"""The log's schema, as the steps that lead to it.

A log gets all the steps that it lacks in one transaction. So a step leaves out what a later one
would drop, and the later one drops it only where a release has made it.
"""

import sqlite3

from sqlite_utils import Database, Migrations

migrations = Migrations("recorder")


@migrations()
def m001_events(db: Database) -> None:
    columns = {
        "session_id": str,
        "seq": int,
        "at": int,
        "kind": str,
        "source": str,
        "body": str,
        "exchange": int,
        "target": str,
        "request": int,
        "method": str,
        "outcome": str,
        "tool": str,
        "call_id": str,
        "conversation_id": str,
        "batch": int,
        "rule": str,
        "reason": str,
        "raw": bytes,
    }
    # The long values go last, so that SQLite reads the others without passing over them.
    order = [name for name in columns if name not in ("body", "raw")]
    required = {"session_id", "seq", "at", "kind", "source", "body"}
    events = db.table("events").create(columns, column_order=order, not_null=required)
    events.create_index(["session_id", "seq"], "events_in_order", unique=True)
    db.execute(
        "create index events_answers on events (session_id, request) where outcome is not null"
    )
    db.execute("create index events_starts on events (at, session_id) where seq = 0")
    db.create_view(
        "calls",
        """
        select
          call.session_id,
          call.tool,
          coalesce(json_extract(call.body, '$.params.arguments'), '{}') as arguments,
          coalesce(
            json_extract(answer.body, '$.result'), json_extract(answer.body, '$.error')
          ) as result,
          coalesce(answer.outcome, 'unanswered') as outcome,
          call.call_id,
          call.conversation_id,
          strftime('%Y-%m-%dT%H:%M:%fZ', call.at / 1e6, 'unixepoch') as started_at,
          (answer.at - call.at) / 1e3 as duration_ms,
          call.seq
        from events as call
        left join events as answer indexed by events_answers
          on answer.session_id = call.session_id
          and answer.request = call.seq
          and answer.outcome is not null
        where call.source = 'client' and call.method = 'tools/call'
        """,
    )


# Messages are matched as text: one nested too deeply for `json_extract` would fail the whole step.
_FORMAT_1_ACTION = """
case
  when kind = 'decision' then replace(json_extract(body, '$.action'), 'waiting', 'asked')
  when method = 'notifications/cancelled' then 'notified'
  when target = 'server' then iif(
    body glob '{"jsonrpc":"2.0","id":"recorder-' || session_id || '-*', 'requested', 'forwarded'
  )
  when outcome is null then iif(method = 'elicitation/create', 'asked', 'notified')
  when rule glob '*loops*' then 'warned'
  when reason = 'held, then passed on unchanged' then 'answered'
  when rule = 'confirm' and body glob '*"requestState":"recorder-confirm-*' then 'asked'
  when outcome = 'refused' or (outcome = 'error' and rule in ('proxy', 'edits')) then 'answered'
  when reason glob 'answered in full *' or reason glob 'loaded the group *' then 'answered'
  else 'changed'
end
"""


@migrations()
def m002_actions(db: Database) -> None:
    """Format 1 did not log what the proxy's events did, so that is worked out from their bodies.

    A trigger does it for those that come later: from a `journal1` file, an old export, or an old
    proxy that is still running.
    """
    db.table("events").add_column("action", str)
    fill = f"update events set action = {_FORMAT_1_ACTION}"
    db.execute(f"{fill} where source = 'proxy'")
    db.execute(
        "create trigger format_1_actions after insert on events"
        " when new.source = 'proxy' and new.action is null"
        f" begin {fill} where rowid = new.rowid; end"
    )
    _drop_learning_tables(db)
    _read_starts_safely(db)
    _add_summaries(db)


def _read_starts_safely(db: Database) -> None:
    """`json_extract` fails on a damaged start event, and would take every session with it."""
    body = "iif(json_valid(body), body, '{}')"
    db.execute("drop index if exists events_servers")
    db.execute(
        f"create index events_servers on events (json_extract({body}, '$.name'), at) where seq = 0"
    )
    db.create_view(
        "sessions",
        f"""
        select
          session_id,
          json_extract(body, '$.name') as name,
          strftime('%Y-%m-%dT%H:%M:%fZ', at / 1e6, 'unixepoch') as started_at,
          json_extract(body, '$.transport') as transport,
          json_extract(body, '$.command') as command,
          json_extract(body, '$.url') as url,
          json_extract(body, '$.policy') as policy,
          json_extract(body, '$.version') as version,
          coalesce(json_extract(body, '$.run'), session_id) as run_id
        from (select session_id, at, {body} as body from events where seq = 0)
        """,
        replace=True,
    )


def _add_summaries(db: Database) -> None:
    """What `replay.summaries` keeps. It goes with any event that it may have been made from."""
    db.execute(
        "create table summaries (session_id text not null, kind text not null,"
        " seal integer not null, body blob not null, primary key (session_id, kind))"
    )
    for change in ("delete", "update"):
        db.execute(
            f"create trigger summaries_after_{change} after {change} on events"
            " begin delete from summaries where session_id = old.session_id; end"
        )


def _drop_learning_tables(db: Database) -> None:
    """`--learn` now reads a server's newest sessions. An old proxy that runs stops learning."""
    db.execute("drop trigger if exists learning_forgets")
    for table in ("learning_servers", "learning_sessions", "learning_answers"):
        db.execute(f"drop table if exists {table}")


def migrate(connection: sqlite3.Connection) -> None:
    """Apply the steps that a log lacks, inside the caller's transaction."""
    migrations.apply(Database(connection, execute_plugins=False))

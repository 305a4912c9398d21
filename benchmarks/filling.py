"""Fills a PostgreSQL deployment with the rows of a long and busy life."""

from collections.abc import Mapping
from typing import Any

import psycopg
from psycopg import sql

from tests.support.deployment import Deployment

_BLANKS = {"boolean": "false", "text": "''", "character varying": "''", "timestamp with time zone": "now()"}
# Code in a deployment has two minutes at most. It prints whether there may be more to count.
_COUNT_SOME = "from tools_app.calls.usage import ended\nprint(all(ended.roll_up() for _ in range(40)))"


def connect(deployment: Deployment) -> psycopg.Connection[Any]:
    return psycopg.connect(str(deployment.env["DATABASE_URL"]), autocommit=True)


def insert(database: psycopg.Connection[Any], table: str, count: int, values: Mapping[str, str]) -> None:
    """`values` are SQL over `n`, which runs from 0. The other columns that need a value get a blank one."""
    needed = database.execute(
        "SELECT column_name, data_type FROM information_schema.columns"
        " WHERE table_name = %s AND is_nullable = 'NO' AND is_identity = 'NO' AND column_default IS NULL",
        [table],
    )
    row = {name: _BLANKS.get(kind, "0") for name, kind in needed} | dict(values)
    names, entries = sql.SQL(", ").join(map(sql.Identifier, row)), sql.SQL(", ".join(row.values()))
    statement = sql.SQL("INSERT INTO {} ({}) SELECT {} FROM generate_series(0, {}) AS n")
    database.execute(statement.format(sql.Identifier(table), names, entries, count - 1))


def add_agents(deployment: Deployment, *, agents: int, tools: int) -> None:
    """Each of `agent_0` onwards has every tool switched on, and a setting of its own for one in 25."""
    with connect(deployment) as database:
        insert(database, "tools_app_agent", agents, {"id": "'agent_' || n", "name": "'Agent ' || n"})
        row = {
            "agent_id": f"'agent_' || n / {tools}",
            "tool_id": f"'tool_' || n % {tools}",
            "enabled": "true",
            "approval": "'default'",
            "config": "CASE WHEN n % 25 = 0 THEN json_build_object('endpoint', 'shop ' || n)::text ELSE '{}' END",
            "variables": "'{}'",
        }
        insert(database, "tools_app_agenttool", agents * tools, row)
        first = next(database.execute("SELECT coalesce(max(id), 0) + 1000000 FROM tools_app_change"))[0]
        key, date = f"{first} + n", "date_trunc('day', now()) - interval '1 s' * n"
        change = {"id": key, "at": date, "kind": "'edited'", "values": "'{}'", "differences": "'{}'"}
        insert(database, "tools_app_change", agents * tools, change)
        created = {"id": "n + 1", "history_type": "'+'", "history_date": date, "change_id": key}
        insert(database, "tools_app_historicalagenttool", agents * tools, row | created)


def add_calls(
    deployment: Deployment, *, calls: int, agents: int, tools: int, users: int = 1000, days: int = 30
) -> None:
    """Calls by `user_0` onwards, spread evenly over the last `days`. One in 23 failed, and one in 1,009 waits."""
    made = f"now() - interval '5 minutes' - interval '{days} days' * (1 - n::float / {calls})"
    waits, failed = "n % 1009 = 0", "n % 23 = 0"
    with connect(deployment) as database:
        first = next(database.execute("SELECT coalesce(max(id), 0) + 1000 FROM auth_user"))[0]
        insert(database, "auth_user", users, {"id": f"{first} + n", "username": "'user_' || n", "is_active": "true"})
        row = {
            "id": "gen_random_uuid()",
            "agent_id": f"'agent_' || n / 7 % {agents}",
            "tool_id": f"'tool_' || n % {tools}",
            "user_id": f"{first} + n / 3 % {users}",
            "username": f"'user_' || n / 3 % {users}",
            "origin": "'rest'",
            "inputs": "json_build_object('sku', 'PROD-' || n)::text",
            "fingerprint": "md5(n::text) || md5(n::text)",
            "status": f"CASE WHEN {waits} THEN 'awaiting_approval' WHEN {failed} THEN 'failed' ELSE 'succeeded' END",
            "approver": f"CASE WHEN {waits} THEN 'user' ELSE '' END",
            "error_code": f"CASE WHEN {failed} AND NOT {waits} THEN 'tool_error' ELSE '' END",
            "result": "repeat('x', 200)",
            "timeline": "'[]'",
            "created_at": made,
            "started_at": f"CASE WHEN NOT {waits} THEN {made} END",
            "finished_at": f"CASE WHEN NOT {waits} THEN {made} + interval '1 ms' * (n % {tools}) END",
            **dict.fromkeys(("due_at", "expires_at"), f"CASE WHEN {waits} THEN now() + interval '1 day' END"),
        }
        insert(database, "tools_app_call", calls, row)
        # Otherwise the sweeper would count their usage during a measurement. `count_usage` does it beforehand.
        database.execute("DELETE FROM tools_app_usagemark")
        insert(database, "tools_app_usagemark", 1, {"id": "1"})
        database.execute("VACUUM ANALYZE")  # As autovacuum would have done by now.


def count_usage(deployment: Deployment) -> None:
    with connect(deployment) as database:
        database.execute("TRUNCATE tools_app_usagemark, tools_app_usagetotal")
    while deployment.python(_COUNT_SOME) == "True":
        pass

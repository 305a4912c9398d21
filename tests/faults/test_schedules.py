"""Two web processes and a worker race for due times, and one of them is killed in the middle of taking one up."""

import json

import psycopg
import pytest

from tests.support.waiting import wait_for

TOOLS = '''
from pathlib import Path

from tools_app import exulu

@exulu.tool(needs_approval=False)
def note(number: int) -> str:
    """Notes that it ran."""
    with Path("runs").open("a") as runs:
        runs.write(f"{number}\\n")
    return "done"
'''
COUNT = 12
YEARLY = {"agent": "support", "tool": "note", "user": "ada", "cron": "0 0 29 2 *"}


@pytest.mark.database("postgresql")
def test_each_due_time_runs_once_although_a_process_is_killed_after_writing_its_call(deploy):
    deployment = deploy(tools=TOOLS, env={"EXULU_WORKERS": "false", "EXULU_HEARTBEAT_SECONDS": 1})
    deployment.offer_all()
    schedules = {f"number_{number}": YEARLY | {"inputs": {"number": number}} for number in range(COUNT)}
    deployment.python(f"from tools_app.setup import manifest; manifest.apply({json.dumps({'schedules': schedules})!r})")
    doomed, url = deployment.serve(), deployment.env["DATABASE_URL"]

    with psycopg.connect(url, autocommit=True) as database, psycopg.connect(url) as obstacle:

        def count(rows):
            return database.execute(f"SELECT 1 FROM {rows}").rowcount

        # An occurrence is written after its call, so the process stops between the two.
        obstacle.execute("LOCK tools_app_occurrence")
        database.execute("UPDATE tools_app_schedulestate SET due_at = now()")
        wait_for(lambda: count("pg_locks WHERE relation = 'tools_app_occurrence'::regclass AND NOT granted"))
        doomed.kill(children=True)
        doomed.start(wait=False)
        for process in doomed, deployment.serve(wait=False), deployment.worker(wait=False):
            process.wait_until_ready()
        obstacle.rollback()
        wait_for(lambda: count("tools_app_call WHERE status = 'succeeded'") >= COUNT, what="the first round")
        database.execute("UPDATE tools_app_schedulestate SET due_at = now()")
        wait_for(lambda: count("tools_app_call WHERE status = 'succeeded'") >= 2 * COUNT, what="the second round")

        assert count("tools_app_schedulestate WHERE due_at <= now()") == 0
        assert count("tools_app_call") == count("tools_app_occurrence") == 2 * COUNT
    assert sorted(map(int, (deployment.folder / "runs").read_text().split())) == sorted([*range(COUNT)] * 2)

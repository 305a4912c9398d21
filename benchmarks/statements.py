"""Counts a call's SQL statements in PostgreSQL's own log."""

import re
import statistics
from dataclasses import dataclass

from benchmarks import filling, stage, throughput

QUIET = {"EXULU_HEARTBEAT_SECONDS": 600}  # So that the sweeper adds none.
SAMPLES = 21
# An ordinary call reads its token and its tool's row, writes its start, looks for a webhook, and writes its end.
PLAIN = 5


@dataclass(frozen=True)
class Count:
    statements: float
    brackets: float  # BEGIN and COMMIT, which aren't among the statements.


async def of_a_call(ours: stage.Stage) -> Count:
    """The median for a no-op call by REST."""
    postgres, logged = ours.deployment.postgres, []
    assert postgres
    log(ours, "all")
    async with ours.connect() as connection:
        for _ in range(SAMPLES):
            start = len(postgres.log)
            await throughput.echo(connection, {"text": "counted"})
            logged.append(verbs(postgres.log[start:]))
    log(ours, "none")
    brackets = statistics.median(sum(word in ("BEGIN", "COMMIT") for word in each) for each in logged)
    if not (total := statistics.median(map(len, logged))):
        raise AssertionError("PostgreSQL logged no statement.")
    return Count(total - brackets, brackets)


def verbs(logged: str) -> list[str]:
    """The first word of each statement in a piece of the log."""
    return re.findall(r"LOG:  (?:statement|execute \S+):\s+([A-Za-z]+)", logged)


def log(ours: stage.Stage, what: str) -> None:
    with filling.connect(ours.deployment) as database:
        database.execute(f"ALTER SYSTEM SET log_statement = '{what}'")
        database.execute("SELECT pg_reload_conf()")

"""What a tool's groups and quota add to a call, and the memory that an audit export takes."""

import subprocess
import time
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil

from benchmarks import filling, stage, statements
from benchmarks.figures import Figure, expect
from tests.support.deployment import EXULU, Deployment
from tests.support.environment import clean_environment

CALLS = 1_000_000

LIMIT_TO_A_GROUP = """
from django.contrib.auth.models import User
from tools_app.models import AgentTool
AgentTool.objects.update(groups=[User.objects.get().groups.create(name="sales").pk])
"""
SET_A_QUOTA = "from tools_app.models import AgentTool; AgentTool.objects.update(groups=[], quota_calls=1000)"


async def measure() -> AsyncIterator[Figure]:
    with stage.production(**statements.QUIET) as ours:
        plain = await statements.of_a_call(ours)
        yield Figure(
            "SQL statements of a call, with no groups or quota",
            plain.statements + plain.brackets,
            at_most=statements.PLAIN,
        )
        for name, change, most in ("groups", LIMIT_TO_A_GROUP, 0), ("a quota", SET_A_QUOTA, 1):
            ours.deployment.python(change)
            count = await statements.of_a_call(ours)
            yield Figure(f"With {name}: further statements", count.statements - plain.statements, at_most=most)
            yield Figure(f"With {name}: BEGIN and COMMIT", count.brackets)
        with filling.connect(ours.deployment) as database:
            expect(database.execute("SELECT sum(units) FROM tools_app_sum").fetchone(), (statements.SAMPLES,))
        ours.web.stop()
        few, least = _audit(ours.deployment)
        filling.add_calls(ours.deployment, calls=CALLS, agents=100, tools=500)
        started = time.perf_counter()
        lines, megabytes = _audit(ours.deployment)
        expect(lines - few >= CALLS, True)
        yield Figure(f"Audit export of {CALLS:,} calls", time.perf_counter() - started, "s")
        yield Figure("Its memory, above that of a short export", megabytes - least, "MB", at_most=50)


def _audit(deployment: Deployment) -> tuple[int, float]:
    """How many lines `exulu audit` prints, and the most megabytes that it was seen to hold."""
    env, most = clean_environment() | {name: str(value) for name, value in deployment.env.items()}, 0
    with (
        psutil.Popen([*EXULU, "audit"], cwd=deployment.folder, env=env, stdout=subprocess.PIPE) as process,
        ThreadPoolExecutor(1) as reader,
    ):
        lines = reader.submit(sum, (1 for _ in process.stdout))
        while not lines.done():
            with suppress(psutil.NoSuchProcess):
                most = max(most, process.memory_info().rss)
            time.sleep(0.01)
        expect(process.wait(), 0)
    return lines.result(), most / 1e6

"""What rules add to a call, with many of them and with many calls stored, and how long a trial takes."""

import json
import statistics
import time
from collections.abc import AsyncIterator

from benchmarks import client, filling, stage, statements
from benchmarks.figures import Figure, expect

RULES, ON_THE_TOOL = 1000, 10
CALLS = 1_000_000
SAMPLES = 400

TRY = """
import time
from tools_app.models import Rule
from tools_app.setup import rule_trials
total = {"total_of": "size(inputs.text)", "total_over": "1000", "total_per": "day", "total_by": "user.username"}
rule = Rule(pk="tried", tools=["echo"], when='inputs.text.endsWith("1")', then="deny", **total)
started = time.perf_counter()
print(rule_trials.of(rule).tried, time.perf_counter() - started)
"""


async def measure() -> AsyncIterator[Figure]:
    with stage.production(**statements.QUIET) as plain, stage.production(**statements.QUIET) as ruled:
        many = {f"rule_{number}": _rule(number) for number in range(RULES)}
        _apply(ruled, many)
        yield Figure(
            f"A call, with {RULES:,} rules and {ON_THE_TOOL} on its tool: ratio",
            await _ratio(ruled, plain),
            at_most=1.15,
        )
        further = (await statements.of_a_call(ruled)).statements - statements.PLAIN
        yield Figure("Further SQL statements of that call", further, at_most=0)

        _fill(ruled)
        total = {"of": "size(inputs.text)", "over": 10**9, "per": "day", "by": "user.username"}
        for name, keys in ("a total", {"total": total}), ("an `after`", {"after": ["gated*"]}):
            for each in plain, ruled:
                _apply(each, {"history": {"tools": ["echo"], "then": "deny", **keys}}, prune=True)
                with filling.connect(each.deployment) as database:  # The benchmark's own calls would pile up.
                    database.execute("DELETE FROM tools_app_call WHERE username = 'ada'")
            for where, options in ("", {}), (" in a conversation", {"conversation": name}):
                ratio = await _ratio(ruled, plain, **options)
                yield Figure(f"With {name}{where}, {CALLS:,} stored: ratio", ratio, at_most=1.3)

        tried, seconds = ruled.deployment.python(TRY).split()
        expect(tried, "10000")
        yield Figure("A trial on 10,000 calls", float(seconds), "s", at_most=3)


def _rule(number: int) -> dict[str, object]:
    """None of those on the tool applies, so each is evaluated for every call."""
    tools = ["echo"] if number < ON_THE_TOOL else [f"other_{number}_*"]
    return {"tools": tools, "when": f'inputs.seconds > {number + 1} || inputs.text == "{number}"', "then": "deny"}


def _apply(where: stage.Stage, rules: object, *, prune: bool = False) -> None:
    text = json.dumps({"rules": rules})
    where.deployment.python(f"from tools_app.setup import manifest; manifest.apply({text!r}, prune={prune})")


def _fill(where: stage.Stage) -> None:
    """A tenth of the stored calls are the caller's own, and are of its tool."""
    filling.add_calls(where.deployment, calls=CALLS, agents=100, tools=500)
    with filling.connect(where.deployment) as database:
        own = "user_id = 1, tool_id = 'echo', inputs = replace(inputs, 'sku', 'text')"
        database.execute(f"UPDATE tools_app_call SET {own} WHERE tool_id LIKE '%7' AND status = 'succeeded'")
        database.execute("VACUUM ANALYZE")


async def _ratio(one: stage.Stage, other: stage.Stage, **options: str) -> float:
    """The median latency of a call on one stage over that on the other. They take turns."""

    async def timed(connection: client.Connection) -> float:
        started = time.perf_counter()
        expect((await connection.execute("echo", {"text": "timed"}, 200, **options))["result"], "timed")
        return time.perf_counter() - started

    async with one.connect() as to_one, other.connect() as to_other:
        pairs = [(await timed(to_one), await timed(to_other)) for _ in range(SAMPLES)]
    ours, theirs = (statistics.median(each) for each in zip(*pairs, strict=True))
    return float(ours / theirs)

"""The tools of the deployment that the client's tests share. `runs.txt` has a line for each time that one has run."""

import time
from datetime import date
from pathlib import Path

from pydantic import SecretStr

from tools_app import CallFailed, ExuluTool, File, ToolContext, UserKey, exulu


def ran(note):
    with Path("runs.txt").open("a") as runs:
        runs.write(f"{note}\n")
    return f"Done: {note}"


@exulu.tool(needs_approval=False)
def add_numbers(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


@exulu.tool(needs_approval=False)
def note(text: str, config: str = "", runtime: str = "") -> str:
    """Writes a note."""
    return ran(text + config + runtime)


@exulu.tool(needs_approval=True)
def refund(text: str) -> str:
    """Refunds an order."""
    return ran(text)


@exulu.tool(needs_approval=True)
def payout(text: str) -> str:
    """Pays out, if a reviewer agrees."""
    return ran(text)


@exulu.tool(needs_approval=True)
def credit(text: str) -> str:
    """Gives credit, under rules."""
    return ran(text)


@exulu.tool(needs_approval=False, resumable=True)
def take_back(text: str, refunds: str, ctx: ToolContext) -> str:
    """Makes a note, a refund for each letter of `refunds`, and a last note."""
    ctx.step("note", {"text": f"{text} begun"})
    told = []
    for letter in refunds:
        try:
            told.append(ctx.step("refund", {"text": text + letter}).status)
        except CallFailed as failure:
            told.append(failure.code)
    ctx.step("note", {"text": f"{text} ended"})
    return " ".join(told)


@exulu.tool(needs_approval=False, user_key=UserKey("tracker", "Tracker token"))
def issues(text: str, ctx: ToolContext) -> str:
    """Lists issues."""
    return ran(text)


@exulu.tool(needs_approval=False)
def count(gate: str):
    """Counts to two, and on to four once the file `gate` exists."""
    yield from ("1", "2")
    while not Path(gate).exists():
        time.sleep(0.02)
    yield from ("3", "4")


@exulu.tool(needs_approval=False)
def shout(text: File) -> File:
    """Gives a file in capitals."""
    return File(text.read().upper(), name="loud.txt")


@exulu.tool(needs_approval=False)
def describe(day: date, password: SecretStr, ctx: ToolContext) -> str:
    """Tells what it was given."""
    return f"{day:%A} {len(password.get_secret_value())} {ctx.external_user_id}"


@exulu.tool(needs_approval=False)
def essay() -> str:
    """Is long."""
    return "word " * 30_000


LABELS = {"type": "object", "properties": {"labels": {"type": "object"}}}


def label(inputs):
    return ran("labelled")


exulu.register(
    ExuluTool(
        id="label",
        name="Label",
        description="Labels.",
        type="function",
        input_schema=LABELS,
        execute=label,
        needs_approval=True,
    )
)

"""The tool module of the stored installation. Each run adds a line to ledger.jsonl, in the current folder."""

import json
from pathlib import Path

from tools_app import ConfigParam, File, ToolContext, ToolError, exulu


def note(ctx, **facts):
    with Path("ledger.jsonl").open("a") as ledger:
        ledger.write(json.dumps({"call": str(ctx.call_id), **facts}) + "\n")


@exulu.tool(config=[ConfigParam("bank_key", "The bank's key.", "variable")])
def pay(ctx: ToolContext, amount: int, currency: str = "EUR") -> str:
    """Pays an amount."""
    note(ctx, **ctx.config)
    return f"Paid {amount} {currency}."


@exulu.tool
def sign(ctx: ToolContext, contract: File) -> File:
    """Signs a contract."""
    note(ctx)
    return File(contract.read() + b" Signed.", name="signed.txt")


@exulu.tool(needs_approval=False)
def reserve(ctx: ToolContext, seats: int):
    """Reserves seats."""
    note(ctx)
    if seats < 1:
        raise ToolError("There is nothing to reserve.")
    yield "Looking for seats."
    yield f"Reserved {seats} ✓"


@exulu.tool(needs_approval=False, resumable=True)
def book(ctx: ToolContext, seats: int):
    """Reserves seats, pays for them, and looks up the terms."""
    reserved = ctx.step("reserve", {"seats": seats})
    yield "Reserved."
    paid = ctx.step("pay", {"amount": 10 * seats})
    terms = ctx.step("notes_search", {"words": "terms"})
    yield f"{reserved.result} {paid.result} {terms.result}"

"""Deployed tools that misbehave. Those with a `name` note their process in `NAME.ledger`, and wait for `NAME.open`."""

import os
import re
import threading
import time
from pathlib import Path
from typing import Annotated

from django.db import connection, transaction
from pydantic import AfterValidator

from tools_app import exulu


def wait_at_gate(name):
    with Path(f"{name}.ledger").open("a") as ledger:
        ledger.write(f"started {os.getpid()}\n")
    while not Path(f"{name}.open").exists():
        time.sleep(0.1)
    return name


@exulu.tool(needs_approval=False)
def work(name: str) -> str:
    """Behaves."""
    return wait_at_gate(name)


@exulu.tool(needs_approval=False)
def slowly_checked(name: Annotated[str, AfterValidator(wait_at_gate)]) -> str:
    """Has a slow validator."""
    return name


@exulu.tool(needs_approval=False, timeout=0.2)
def never_returns(name: str):
    """Keeps its thread for good."""
    threading.Event().wait()


@exulu.tool(needs_approval=False)
def backtracks(name: str):
    """Keeps the interpreter's lock for good."""
    wait_at_gate(name)
    re.fullmatch("(a+)+", "a" * 80 + "b")


@exulu.tool(needs_approval=False)
def long_query(name: str) -> str:
    """Waits for the advisory lock 7."""
    wait_at_gate(name)
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(7)")
    return name


@exulu.tool(needs_approval=False, timeout=0.2)
async def blocks_the_loop(name: str):
    """Keeps the tools' event loop for good."""
    threading.Event().wait()


@exulu.tool(needs_approval=False, timeout=0.2)
def holds_a_connection(name: str):
    """Keeps a database connection for good."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1")
        threading.Event().wait()


@exulu.tool(needs_approval=False)
def long_transaction(name: str):
    """Keeps SQLite's lock for longer than a call may go without a heartbeat."""
    with transaction.atomic():
        time.sleep(5.5 * exulu.config.heartbeat_seconds)

"""Users take turns at the workers. A broker can't do that, since it hands out messages in the order in which they came.

So each call that is sent to the workers also gets a `Ticket`, and a message only says that some ticket waits. The
worker takes the oldest ticket of the next user. A ticket is a hint like the message: the call's row decides whether it
runs, and the sweeper replaces a ticket that is lost.
"""

import functools
import time
import uuid
from collections.abc import Collection

from django.db import connection
from django.utils import timezone

from tools_app.calls import timing
from tools_app.calls.running import shares
from tools_app.definition.tool import ExuluTool
from tools_app.models import Call, Ticket
from tools_app.runtime import compiled
from tools_app.runtime.process import per_process

SEARCH_PAUSE_SECONDS = 0.25


def issue(call: Call, tool: ExuluTool | None) -> None:
    """Give the call a ticket, unless it has one."""
    ticket = Ticket(
        call_id=call.pk,
        user_key=str(call.user_id or ""),
        lane=call.tool_id,
        asked_at=call.created_at,
        expires_at=timezone.now() + timing.LONGEST_WAIT,
    )
    if tool:
        ticket.queue = tool.queue or ""
    if tool and tool.source:
        ticket.lane = _lane_of(tool.source)
    Ticket.objects.bulk_create([ticket], ignore_conflicts=True)


class Queue:
    """This worker's view of the tickets for one Celery queue. The default queue's name is empty."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.is_behind = False  # Tickets may wait whose messages have been used up.
        self._last_user = ""
        self._search_again_at = 0.0

    def next_call(self, named: str) -> str | None:
        """The id of the call to run for a message that names this one, or None if all that wait are held up."""
        held = _held_lanes()
        taken = None
        if not (held and self._is_known_to_be_held(named, held)):
            taken = self._take(held)
        if taken:
            return taken
        self.is_behind = bool(held)
        if held:
            return None
        return named

    def waiting(self, most: int) -> list[str]:
        """The ids of some calls that have tickets."""
        return [str(key) for key in Ticket.objects.filter(queue=self.name).values_list("pk", flat=True)[:most]]

    def _is_known_to_be_held(self, call_id: str, held: Collection[str]) -> bool:
        """A search reads past every ticket that is held up. Thousands of their messages must not each cause one."""
        return time.monotonic() < self._search_again_at and Ticket.objects.filter(pk=call_id, lane__in=held).exists()

    def _take(self, held: Collection[str]) -> str | None:
        after_the_last, from_the_first = [self.name, *held, self._last_user], [self.name, *held]
        row = compiled.write_returning(_take_sql(len(held)), [*after_the_last, *from_the_first])
        if row is None:
            self._search_again_at = time.monotonic() + SEARCH_PAUSE_SECONDS
            return None
        call_id, self._last_user = row
        return str(uuid.UUID(str(call_id)))


_queues = per_process(dict[str, Queue])


def queue_named(name: str) -> Queue:
    return _queues().setdefault(name, Queue(name))


def queues() -> list[Queue]:
    """Those from which this worker has had a message."""
    return list(_queues().values())


def _held_lanes() -> list[str]:
    sources, tools = shares.held_up()
    return [*map(_lane_of, sources), *tools]


def _lane_of(source: str) -> str:
    return f"source:{source}"


@functools.cache
def _take_sql(held: int) -> str:
    """One statement finds and deletes the ticket, so that no two threads or workers ever get the same one."""
    table = Ticket._meta.db_table
    free = f"SELECT call_id FROM {table} WHERE queue = %s" + " AND lane <> %s" * held
    first = "ORDER BY user_key, asked_at LIMIT 1"
    if connection.features.has_select_for_update_skip_locked:
        first += " FOR UPDATE SKIP LOCKED"
    chosen = f"COALESCE(({free} AND user_key > %s {first}), ({free} {first}))"
    return f"DELETE FROM {table} WHERE call_id = {chosen} RETURNING call_id, user_key"

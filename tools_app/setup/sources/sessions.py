"""Ending users' sessions at stateful sources."""

import contextlib
from datetime import timedelta

from django.utils import timezone

from tools_app.calls import timing
from tools_app.definition.errors import ToolError
from tools_app.models import Call, Source, SourceSession
from tools_app.models.fields import User
from tools_app.setup.sources import signing_in
from tools_app.sources.base import Unauthorized

IDLE = timedelta(days=1)
MAX_ENDED_AT_ONCE = 10_000
MAX_FAILURES = 3  # The source is then taken to be down, and the rest wait for its next sync.


def end_all_of(user: User) -> list[str]:
    """Returns the sources that may still have one. Each of our processes then ends the user's programs by itself."""
    failed: list[str] = []
    for source in Source.objects.filter(pk__in=SourceSession.objects.filter(user=user).values("source")):
        rows = SourceSession.objects.filter(user=user, source=source)
        are_ended = False
        with contextlib.suppress(ToolError):
            are_ended = _end(source, list(rows), user)
        if not are_ended:
            failed.append(source.pk)
        rows.delete()
    return failed


def forget_old(source_id: str) -> None:
    """A conversation's row stays for as long as its calls do. Without it, nobody would be told that state was lost."""
    rows = SourceSession.objects.filter(source=source_id)
    cutoff = timing.retention_cutoff()
    if cutoff:
        rows.filter(used_at__lt=cutoff).delete()
    rows.filter(conversation="", used_at__lt=timezone.now() - IDLE).delete()  # No erasure could find these.


def end_idle(source: Source) -> None:
    """End the sessions that have long been idle. A conversation that comes back is told that its state is lost."""
    rows = SourceSession.objects.filter(source=source, used_at__lt=timezone.now() - IDLE).exclude(ciphertext="")
    waiting = Call.objects.unfinished().filter(tool_id__in=source.tools.values("pk")).exclude(user=None)
    rows = rows.exclude(user__in=waiting.values("user")).select_related("source", "user").order_by("used_at")
    failures = 0
    for row in rows[:MAX_ENDED_AT_ONCE]:
        # It is marked first, and only if it is still idle, so that no call runs in a session that is being ended.
        same = SourceSession.objects.filter(pk=row.pk, ciphertext=row.ciphertext, used_at=row.used_at)
        if not same.update(ciphertext="", lost_at=None):
            continue
        try:
            _end(source, [row], row.user)
        except Unauthorized:
            continue
        except ToolError:
            failures += 1
        if failures == MAX_FAILURES:
            return


def _end(source: Source, rows: list[SourceSession], user: User | None) -> bool:
    """Whether the server has ended them all. Raises `ToolError`."""
    from tools_app.sources.mcp import ending  # A process with no such source starts without the MCP client.

    if source.server:
        return True
    signing_in.name_in_headers(source, user)
    for row in rows:
        row.source = source
    return signing_in.as_in_a_call(source, user, lambda secret: all(ending.end(row, secret) for row in rows))

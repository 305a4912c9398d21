"""Ending users' sessions at stateful sources."""

import contextlib
from datetime import timedelta

from django.utils import timezone

from tools_app.definition import config
from tools_app.definition.errors import ToolError
from tools_app.models import Source, SourceSession
from tools_app.models.fields import User
from tools_app.setup.sources import signing_in


def end_all_of(user: User) -> list[str]:
    """Returns the sources that may still have one. Each of our processes then ends the user's programs by itself."""
    failed: list[str] = []
    for source in Source.objects.filter(pk__in=SourceSession.objects.filter(user=user).values("source")):
        rows = SourceSession.objects.filter(user=user, source=source)
        if not _end(source, list(rows), user):
            failed.append(source.pk)
        rows.delete()
    return failed


def forget_old(source_id: str) -> None:
    """A conversation's row stays for as long as its calls do. Without it, nobody would be told that state was lost."""
    rows, now = SourceSession.objects.filter(source=source_id), timezone.now()
    days = config.current().retention_days
    if days and days > 0:
        rows.filter(used_at__lt=now - timedelta(days=days)).delete()
    rows.filter(conversation="", used_at__lt=now - timedelta(days=1)).delete()  # No erasure could find these.


def _end(source: Source, rows: list[SourceSession], user: User) -> bool:
    from tools_app.sources.mcp import ending  # A process with no such source starts without the MCP client.

    if source.server:
        return True
    with contextlib.suppress(ToolError):
        return signing_in.as_in_a_call(source, user, lambda secret: all(ending.end(row, secret) for row in rows))
    return False

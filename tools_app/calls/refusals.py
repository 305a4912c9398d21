"""A bounded log of requests that made no call, with the reason that the caller may not have been told."""

import contextlib
from collections.abc import Iterator

from django.contrib.auth import get_user_model
from django.db.models import Count, QuerySet

from tools_app.agents import offering
from tools_app.calls.checking import rules
from tools_app.calls.order import Order
from tools_app.calls.usage import counting
from tools_app.definition.errors import RateLimited, Refusal
from tools_app.definition.plain_json import storable
from tools_app.models import Origin, RefusedCall
from tools_app.models.fields import User
from tools_app.runtime import database

KEPT = 10_000
SHARE = 500  # Whoever has more than this many makes room first.
TRIM_EVERY = 100
# MCP clients try a GET as a matter of course. The others protect a server in trouble, which shouldn't write more.
UNLOGGED_STATUSES = (405, 500, 503)
# The reasons for these codes are about the set-up, so any reader may see them. Others may quote what the caller sent.
OPEN_CODES = (
    *("not_found", "not_configured", "needs_person", "quota_exceeded", "rule_denied"),
    *("insufficient_scope", "unauthenticated"),
)


@contextlib.contextmanager
def logged(order: Order) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        if isinstance(refusal, rules.Denied):
            rules.note(refusal.applied)
        log(refusal, order.user, order.origin, order.agent_id, order.tool_id)
        raise


def log(refusal: Refusal, user: User | None, origin: Origin, agent_id: str, tool_id: str, *, route: str = "") -> None:
    """Record the refusal once, if it is known who asked. `route` says what they asked for, if that wasn't a tool."""
    user = user or refusal.user
    if not user or refusal.is_logged or refusal.status in UNLOGGED_STATUSES or isinstance(refusal, RateLimited):
        return
    refusal.is_logged = True
    if route and not tool_id:
        reason = f"{refusal.true_reason} ({route})"
    else:
        reason = refusal.true_reason
    with contextlib.suppress(*database.UNAVAILABLE):
        row = RefusedCall.objects.create(
            username=user.get_username(),
            agent_id=storable(agent_id[:64]),
            tool_id=storable(offering.id_behind(tool_id, agent_id)[:64]),
            origin=origin,
            code=refusal.code,
            reason=storable(reason[:2000]),
        )
        counting.count_refusal(refusal, row.agent_id, row.tool_id)
        if row.pk % TRIM_EVERY == 0:
            _trim()
        # They may have been erased since the request began. An erasure that ends after this look finds the row.
        if not get_user_model()._default_manager.filter(pk=user.pk).exists():
            row.delete()


def _trim() -> None:
    """A user who causes a flood of refusals pushes out their own, and not everybody else's."""
    rows = RefusedCall.objects.all()
    excess = rows.count() - KEPT
    by_user = rows.values_list("username").annotate(count=Count("*"))
    for username, count in by_user.filter(count__gt=SHARE).order_by("-count"):
        excess -= _delete_oldest(rows.filter(username=username), min(excess, count - SHARE))
    _delete_oldest(rows, excess)


def _delete_oldest(rows: QuerySet[RefusedCall], count: int) -> int:
    if count <= 0:
        return 0
    RefusedCall.objects.filter(pk__in=rows.order_by("pk").values("pk")[:count]).delete()
    return count

"""A bounded log of requests that made no call, with the reason that the caller may not have been told."""

import contextlib
from collections.abc import Iterator

from django.contrib.auth import get_user_model

from tools_app.agents import offering
from tools_app.calls.checking import rules
from tools_app.calls.order import Order
from tools_app.definition.errors import RateLimited, Refusal
from tools_app.definition.plain_json import storable
from tools_app.models import Origin, RefusedCall
from tools_app.models.fields import User
from tools_app.runtime import database

KEPT = 10_000
TRIM_EVERY = 100
# MCP clients try a GET as a matter of course. The others protect a server in trouble, which shouldn't write more.
UNLOGGED_STATUSES = (405, 500, 503)
# The reasons for these codes are about the set-up, so any reader may see them. Others may quote what the caller sent.
OPEN_CODES = ("not_found", "not_configured", "needs_person", "insufficient_scope", "quota_exceeded", "rule_denied")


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
    username = user.get_username() if user else refusal.username
    if not username or refusal.is_logged or refusal.status in UNLOGGED_STATUSES or isinstance(refusal, RateLimited):
        return
    refusal.is_logged = True
    if route and not tool_id:
        reason = f"{refusal.true_reason} ({route})"
    else:
        reason = refusal.true_reason
    with contextlib.suppress(*database.UNAVAILABLE):
        row = RefusedCall.objects.create(
            username=username,
            agent_id=storable(agent_id[:64]),
            tool_id=storable(offering.id_behind(tool_id, agent_id)[:64]),
            origin=origin,
            code=refusal.code,
            reason=storable(reason[:2000]),
        )
        if row.pk % TRIM_EVERY == 0:
            RefusedCall.objects.filter(pk__lte=row.pk - KEPT).delete()
        # They may have been erased since the request began. An erasure that ends after this look finds the row.
        if user and not get_user_model()._default_manager.filter(pk=user.pk).exists():
            row.delete()

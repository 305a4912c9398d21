"""Deletes records older than `EXULU_RETENTION_DAYS`, in short transactions. Many processes may do so at once."""

import time
from datetime import datetime
from itertools import accumulate
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone
from oauth2_provider.models import get_access_token_model, get_grant_model

from tools_app.calls import timing
from tools_app.calls.upkeep import marks
from tools_app.files import store
from tools_app.models import Call, RefusedCall
from tools_app.people import scopes

BATCH = 1000
EVENTS_IN_A_BATCH = 20_000
BATCHES_IN_A_SWEEP = 20
REST_SECONDS = 600  # Tokens and refusals have no index by age, so a search that finds few isn't soon repeated.

_resting_until: dict[tuple[type, str], float] = {}


def prune() -> int:
    """Delete the next batches, and say how many calls they held."""
    for_one_agent = get_access_token_model().objects.filter(scope__contains=scopes.FOR_AGENT, refresh_token=None)
    _prune_unindexed(for_one_agent.filter(expires__lt=timezone.now(), user__exulu_owner__isnull=False), "users' tokens")
    cutoff = timing.retention_cutoff()
    if cutoff is None:
        return 0
    _prune_unindexed(RefusedCall.objects.filter(created_at__lt=cutoff))
    _prune_unindexed(get_grant_model().objects.filter(expires__lt=cutoff))
    # A refresh token works only while its access token's row is there.
    _prune_unindexed(get_access_token_model().objects.filter(expires__lt=cutoff, refresh_token=None))

    old, pruned = _old_calls(min(cutoff, marks.all_counted_until())), 0
    deadline = time.monotonic() + timing.sweep_interval().total_seconds()  # The sweeper's other work comes first.
    for _ in range(BATCHES_IN_A_SWEEP):
        deleted = _prune_calls(old)
        pruned += deleted
        if not deleted or time.monotonic() > deadline:
            break
    return pruned


def _old_calls(until: datetime) -> QuerySet[Call]:
    """The calls to delete. A call stays while its parent is unfinished, because the parent will read its outcome."""
    is_needed = Exists(Call.objects.unfinished().filter(pk=OuterRef("parent_id")))
    return Call.objects.filter(~is_needed, finished_at__lte=until).order_by("finished_at")


def _prune_calls(old: QuerySet[Call]) -> int:
    # We read first, since a transaction would take SQLite's write lock on every sweep.
    if not old.values_list("pk").first():
        return 0
    with transaction.atomic():
        # Each sweeper takes other rows, and none waits for another.
        found = dict(old.select_for_update(skip_locked=True).values_list("pk", "progress_count")[:BATCH])
        events_before = accumulate(found.values(), initial=0)
        batch = [key for key, events in zip(found, events_before, strict=False) if events < EVENTS_IN_A_BATCH]
        store.let_go(batch)
        Call.objects.filter(pk__in=batch).only("pk").delete()
    return len(batch)


def _prune_unindexed(old: QuerySet[Any], which: str = "") -> None:
    search = (old.model, which)
    if time.monotonic() < _resting_until.get(search, 0):
        return
    batch = list(old.values_list("pk", flat=True)[:BATCH])
    if batch:
        old.filter(pk__in=batch).delete()
    if len(batch) < BATCH:
        _resting_until[search] = time.monotonic() + REST_SECONDS

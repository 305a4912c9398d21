"""What follows when a source is saved or deleted, by whichever door."""

import uuid
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.signals import post_save, pre_delete
from django.dispatch import receiver
from django.utils import timezone

from tools_app.calls import states, timeline
from tools_app.catalog import imported
from tools_app.models import (
    AgentTool,
    Call,
    Connection,
    ConsentAttempt,
    RememberedApproval,
    Source,
    SourceDocument,
    SourceState,
    SourceTool,
    Status,
    Sum,
    ToolsetTool,
    Variable,
    changes,
)
from tools_app.models.call import WAITING, CallQuerySet
from tools_app.models.changes import Kind
from tools_app.models.source import Health
from tools_app.setup import writer
from tools_app.setup.sources import documents, signing_in, succession


@receiver(post_save, sender=Source)
@transaction.atomic
def _after_a_save(instance: Source, raw: bool, **kwargs: Any) -> None:
    if raw:
        return
    target = signing_in.target_of(instance)
    state, is_new = SourceState.objects.select_for_update().get_or_create(source=instance, defaults={"target": target})
    if is_new:
        _inherit_nothing(instance)
    if state.target != target:
        # The accepted tools stay. All else that was learned is about another place.
        SourceState(source=instance, target=target).save()
        instance.proposals.all().delete()
        RememberedApproval.objects.filter(tool_id__in=_tool_ids(instance)).delete()
    elif not is_new:
        SourceState.objects.filter(pk=instance.pk).update(stamp=uuid.uuid4())
        if changes.current().kind not in (Kind.TOOLS_ACCEPTED, Kind.SIGN_IN_ACCEPTED):
            _check_again(SourceState.objects.filter(pk=instance.pk))
    if not instance.document or instance.fetches_its_document:
        SourceDocument.objects.filter(pk=instance.pk).delete()
    elif instance.new_document is not None:
        documents.store(instance, instance.new_document)
    instance.state = SourceState.objects.get(pk=instance.pk)
    setup = imported.setup_for(instance)
    if not setup.needs:  # What users gave for another address could never be used again.
        credential = setup.oauth or setup.user_key
        _connections(instance).exclude(bound_to=credential.bound_to if credential else "").delete()


@receiver(pre_delete, sender=Source)
def _before_a_deletion(instance: Source, **kwargs: Any) -> None:
    """Its tools' other settings stay, in case it is restored."""
    rows = _settings_of_its_tools(instance, enabled=True)
    for row in rows:
        row.enabled = False
    with writer.consequence(Kind.SOURCE_DELETED) as change:
        change.save_tools(rows)
    SourceTool.objects.filter(source=instance.pk).update(is_gone=True, schema={}, shown={}, detail={})
    _void_what_users_gave(instance)
    # None of these could run now. A parent that one of them has paused hears of it as of any cancellation.
    states.cancel_all(calls_that_wait(instance), timeline.Kind.SOURCE_DELETED)


def calls_that_wait(source: Source) -> CallQuerySet:
    return Call.objects.with_status([*WAITING, Status.QUEUED]).filter(tool_id__in=_tool_ids(source))


def _inherit_nothing(source: Source) -> None:
    """A new source's tools get the ids that those of a deleted one with its name had."""
    _void_what_users_gave(source)
    moment = succession.took_over_at(source.pk)
    if moment is None or moment < source.history.latest().history_date:  # It is the first, or it was restored.
        return
    Sum.objects.filter(tool_id__in=_tool_ids(source)).delete()
    with writer.consequence(Kind.SOURCE_REPLACED, at=moment) as change:
        for row in _settings_of_its_tools(source):
            change.delete(row)


def _settings_of_its_tools(source: Source, **lookups: Any) -> list[Any]:
    """Those in toolsets and agents' own, locked. The writer makes the copies follow."""
    found: list[Any] = []
    for rows in ToolsetTool.objects.all(), AgentTool.objects.filter(from_toolset=None):
        found += rows.select_for_update().filter(tool_id__in=_tool_ids(source), **lookups).order_by("pk")
    return found


def _void_what_users_gave(source: Source) -> None:
    # A call is run only for the revision of the tool that it was made for, and no tool has this one.
    Call.objects.unfinished().filter(tool_id__in=_tool_ids(source)).update(tool_revision="deleted")
    RememberedApproval.objects.filter(tool_id__in=_tool_ids(source)).delete()
    ConsentAttempt.objects.filter(provider=imported.provider_of(source.pk)).exclude(bound_to="").delete()
    _connections(source).delete()


@receiver(post_save, sender=Variable)
def _after_a_variable(instance: Variable, **kwargs: Any) -> None:
    signing_in_with = SourceState.objects.filter(pk__in=using(instance))
    signing_in_with.update(stamp=uuid.uuid4())
    _check_again(signing_in_with)


def using(variable: Variable) -> Any:
    """The ids of the sources that sign in with it."""
    with_headers = Source.objects.exclude(headers={}).only("headers")
    in_a_header = [each.pk for each in with_headers if variable.pk in each.header_variable_keys.values()]
    return Source.objects.filter(Q(key=variable) | Q(client_secret=variable) | Q(pk__in=in_a_header)).values_list(
        "pk", flat=True
    )


def _check_again(failed: QuerySet[SourceState]) -> None:
    """What failed with the old settings says nothing of the new ones. This also ends a pause."""
    afresh = {"health": Health.UNKNOWN, "problem": "", "call_problem": "", "checked_at": None}
    failed.filter(health=Health.FAILING).update(next_sync_at=timezone.now(), **afresh)


def _tool_ids(source: Source) -> Any:
    return succession.tool_ids(source.pk)


def _connections(source: Source) -> Any:
    return Connection.objects.filter(provider=imported.provider_of(source.pk)).exclude(bound_to__in=("", "key"))

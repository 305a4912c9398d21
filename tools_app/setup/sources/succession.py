"""Tells a source from an earlier one that had its name, and so its tools' ids. Only the history knows both.

A source that is restored as it was deleted is the same source. Any other is new, and inherits nothing.
"""

from datetime import datetime
from itertools import pairwise
from typing import Any

from django.db.models import Q, QuerySet

from tools_app import catalog
from tools_app.models import AgentTool, Source, SourceTool, ToolsetTool
from tools_app.models.changes import Kind
from tools_app.setup.history import versions


def took_over_at(source_id: str) -> datetime | None:
    """When the latest source with this name took it over from another, if it did."""
    ends = Source.history.filter(id=source_id, history_type__in=(versions.CREATED, versions.DELETED))
    for record, earlier in pairwise(ends.select_related("change").order_by("-history_id")):
        is_restored = record.change.kind == Kind.RESTORED and _target(record) == _target(earlier)
        if record.history_type == versions.CREATED and not is_restored:
            return record.history_date  # type: ignore[no-any-return]
    return None


def is_as_deleted(source: Source) -> bool:
    """Whether its calls would go where those of the last source with its name went."""
    deletion = Source.history.filter(id=source.pk, history_type=versions.DELETED).order_by("-history_id").first()
    return deletion is not None and _target(deletion) == source.target


def about_earlier_sources(history: QuerySet[Any]) -> QuerySet[Any]:
    """Those of the records that are about a source, or a tool of a source, whose name another has taken since."""
    model = history.model.instance_type
    if model not in (Source, AgentTool, ToolsetTool):
        return history.none()
    found = Q(pk__in=[])
    deleted = Source.history.filter(history_type=versions.DELETED).values_list("id", flat=True)
    for source_id in set(deleted):
        moment = took_over_at(source_id)
        if moment is None:
            continue
        before = Q(history_date__lt=moment) | Q(history_date=moment, history_type=versions.DELETED)
        if model is not Source:
            found |= before & Q(tool_id__in=tool_ids(source_id))
        elif Source.objects.filter(pk=source_id).exists():
            found |= before & Q(id=source_id)
    return history.filter(found)


def tool_ids(source_id: str) -> Any:
    """Of all the tools that any source with this name has had."""
    return SourceTool.objects.filter(source=source_id).exclude(pk__in=list(catalog.in_code())).values("pk")


def _target(record: Any) -> str:
    return str(versions.row_of(record).target)

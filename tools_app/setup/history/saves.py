"""Reading the history as saves. The records of one save have the same date, and give a step for each row."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.db.models import Count, Window
from django.db.models.functions import RowNumber

from tools_app.models import (
    Agent,
    AgentTool,
    ApplicationGrant,
    GroupLink,
    Rule,
    Schedule,
    Skill,
    Source,
    Suspension,
    Toolset,
    ToolSettings,
    ToolsetTool,
    Variable,
    Webhook,
)
from tools_app.models.changes import AS_IN_THE_TOOLSET, Action
from tools_app.setup.history import versions
from tools_app.setup.history.versions import Version

MODELS = (
    *(Variable, Source, Toolset, ToolsetTool, Agent, AgentTool),
    *(Skill, Suspension, ApplicationGrant, Webhook, GroupLink, Rule, Schedule),
)
# To have no such row is the same as to have one with the defaults, so making one is a change like any other.
OPTIONAL_ROWS = (AgentTool, ToolsetTool, ApplicationGrant, GroupLink)


@dataclass(frozen=True)
class Step:
    """What one save did to one row. `old` is None if it made the row, and `new` is None if it deleted it."""

    record: Any  # The last that the save wrote for the row.
    previous_id: int | None  # The row's last record before the save.
    old: Version | None
    new: Version | None

    @property
    def model(self) -> Any:
        return self.record.instance_type

    @property
    def is_an_edit(self) -> bool:
        return self.old is not None and self.new is not None

    @property
    def action(self) -> Action:
        if self.new is None:
            return Action.DELETED
        if self.old is None:
            return Action.CREATED
        return Action.CHANGED


@dataclass
class Save:
    steps: list[Step] = field(default_factory=list)
    tools_left_out: int = 0


def dates(histories: Sequence[Any]) -> Any:
    """The date of each save that wrote any of these records, newest first."""
    first, *others = (each.order_by().values_list("history_date", flat=True) for each in histories)
    if others:
        return first.union(*others).order_by("-history_date")
    return first.distinct().order_by("-history_date")


def read(histories: Sequence[Any], at: Collection[datetime], *, most_tools: int | None = None) -> list[Save]:
    """The saves with the dates `at`, in that order, as far as `histories` (querysets of records) hold them.

    `most_tools` is for a page that lists them, so each record then comes with its change.
    """
    found = {date: Save() for date in at}
    for history in histories:
        model, records = history.model.instance_type, _of_changes(history).filter(history_date__in=at).order_by()
        if issubclass(model, ToolSettings) and most_tools:
            for date, count in records.values_list("history_date").annotate(Count("pk")):
                found[date].tools_left_out = max(count - most_tools, 0)
            place = Window(RowNumber(), partition_by="history_date", order_by="history_id")
            records = records.annotate(place=place).filter(place__lte=most_tools)
        to_read = versions.records(model).filter(pk__in=list(records.values_list("pk", flat=True)))
        if most_tools:
            to_read = to_read.select_related("change")
        for step in steps(model, to_read):
            found[step.record.history_date].steps.append(step)
    return list(found.values())


def _of_changes(records: Any) -> Any:
    return records.exclude(history_change_reason=AS_IN_THE_TOOLSET)


def whole(record: Any) -> Save:
    """The save that wrote `record`, with every row that it wrote."""
    return read([model.history.all() for model in MODELS], [record.history_date])[0]


def steps(model: Any, to_read: Any) -> Iterator[Step]:
    """What some of the model's `versions.records` did, oldest first."""
    by_row = defaultdict(list)
    for record in _of_changes(to_read).order_by("pk"):
        by_row[record.history_date, getattr(record, model._meta.pk.attname)].append(record)
    ends = [(records[0], records[-1]) for records in by_row.values()]
    known = versions.of_records(model, {first.previous_id for first, _ in ends if first.previous_id})
    known |= versions.of_read_records(model, [last for _, last in ends])
    defaults = versions.blank(model, {})
    for first, last in ends:
        if last.history_type == versions.DELETED:
            new = None
        else:
            new = known[last.pk]
        if first.history_type != versions.CREATED:
            yield Step(last, first.previous_id, known.get(first.previous_id), new)
        elif new and model in OPTIONAL_ROWS:
            yield Step(last, None, new | defaults, new)
        else:
            yield Step(last, None, None, new)

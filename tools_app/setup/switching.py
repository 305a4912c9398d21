"""Switching any number of tools on or off as one change in the history, in a few statements."""

from collections.abc import Collection, Mapping
from typing import Any

from django.db import transaction

from tools_app.definition.errors import NotFound
from tools_app.models import Agent
from tools_app.models.agent_tool import TOOL_MODELS
from tools_app.models.changes import Kind
from tools_app.models.fields import User
from tools_app.setup import writer

Switches = Mapping[tuple[str, str], bool]  # The ids of an owner and a tool, and whether that tool should be on.


@transaction.atomic
def switch(owner_id: str, tool_ids: Collection[str], *, on: bool, by: User, of: Any = Agent) -> list[Any]:
    """Returns the rows that changed, whose settings stay. `of` is `Agent` or `Toolset`. Raises `Refusal`."""
    rows = _switched(of, {(owner_id, tool_id): on for tool_id in tool_ids})
    with writer.change(by, Kind.SWITCHED, count=len(rows), on=on) as change:
        return change.save_tools(rows)


def switch_each(wanted: Switches, *, by: User) -> list[Any]:
    """Like `switch`, for any agents and both ways."""
    with writer.change(by) as change:
        return change.save_tools(_switched(Agent, wanted))


def _switched(owners: Any, wanted: Switches) -> list[Any]:
    """The rows that must change, locked and with their new switch, but not saved."""
    model, owner_ids = TOOL_MODELS[owners], {owner_id for owner_id, _ in wanted}
    # The owner's page takes the same lock, so neither adds a row that the other has just added.
    found = list(owners.objects.select_for_update().filter(pk__in=owner_ids).values_list("pk"))
    if len(found) < len(owner_ids):
        raise NotFound(f"The {owners._meta.verbose_name} has been deleted.")
    locked = model.objects.select_for_update().filter(**{f"{model.OWNER}__in": owner_ids})
    stored = {
        (row.owner_id, row.tool_id): row for row in locked.filter(tool_id__in={it for _, it in wanted}).order_by("pk")
    }
    changed = []
    for (owner_id, tool_id), on in wanted.items():
        row = stored.get((owner_id, tool_id)) or model(tool_id=tool_id, **{f"{model.OWNER}_id": owner_id})
        if row.enabled != on:
            row.enabled = on
            changed.append(row)
    return changed

"""A tool may make one of its inputs a secret after a schedule has stored that input in clear."""

import contextlib

from django.db import transaction

from tools_app import catalog
from tools_app.calls.scheduling import inputs
from tools_app.definition import secret_inputs
from tools_app.definition.errors import InvalidInputs
from tools_app.definition.tool import ExuluTool
from tools_app.models import Occurrence, Schedule


def hide() -> None:
    """Encrypt such values in schedules, and put stars for them in the history. Many processes may do so at once."""
    tool_ids = Schedule.history.order_by().values_list("tool_id", flat=True).distinct()
    tools = {key: tool for key, tool in catalog.find_many(set(tool_ids)).items() if secret_inputs.covers(tool, ())}
    for name, tool_id, stored in Schedule.objects.filter(tool_id__in=tools).values_list("pk", "tool_id", "inputs"):
        if inputs.shown(stored, tools[tool_id]) != stored:
            _encrypt(name, tool_id, tools[tool_id])
    for key, tool_id, stored in Schedule.history.filter(tool_id__in=tools).values_list("pk", "tool_id", "inputs"):
        starred = inputs.shown(stored, tools[tool_id])
        if starred != stored:
            # An erasure may have emptied them meanwhile.
            Schedule.history.filter(pk=key).exclude(inputs={}).update(inputs=starred)


@transaction.atomic
def _encrypt(name: str, tool_id: str, tool: ExuluTool) -> None:
    """It sends the same inputs as before, so this is no change for the history."""
    row = Schedule.objects.select_for_update().filter(pk=name, tool_id=tool_id)
    schedule = row.first()
    if schedule is None:
        return
    starred = inputs.shown(schedule.inputs, tool)
    if schedule.user_id is not None:  # Anybody may take over one that has no user, so it keeps no secret.
        with contextlib.suppress(InvalidInputs):  # A secret that is too long is only dropped.
            inputs.put(schedule, starred, tool)
    row.update(inputs=starred, ciphertext=schedule.ciphertext)
    Occurrence.objects.filter(schedule=name).update(problem="")  # It may quote the value.

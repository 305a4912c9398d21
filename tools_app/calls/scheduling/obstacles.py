"""Why schedules could not run if they were due now. It makes a few queries for each user, and none for a schedule."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from tools_app import catalog
from tools_app.agents.availability import Availability, Reason
from tools_app.calls.scheduling import inputs
from tools_app.calls.scheduling.scheduler import NO_USER
from tools_app.definition.errors import Refusal
from tools_app.definition.tool import ExuluTool
from tools_app.models import Agent, AgentTool, Schedule, Suspension
from tools_app.people import standing


def of(schedules: Sequence[Schedule]) -> dict[str, str]:
    """A sentence for each of them that can't run, by its name."""
    if not schedules:
        return {}
    tool_ids = {each.tool_id for each in schedules}
    tools = catalog.find_many(tool_ids)
    stored = AgentTool.objects.filter(agent__in={each.agent_id for each in schedules}, tool_id__in=tool_ids)
    rows = {(row.agent_id, row.tool_id): row for row in stored.order_by()}
    suspended = set(Suspension.objects.values_list("pk", flat=True))
    by_user = defaultdict(list)
    for schedule in schedules:
        by_user[schedule.user_id].append(schedule)
    found: dict[str, str] = {}
    for theirs in by_user.values():
        found.update(_of_one_user(theirs, tools, rows, suspended))
    return {name: problem for name, problem in found.items() if problem}


def _of_one_user(
    schedules: list[Schedule],
    tools: Mapping[str, ExuluTool],
    rows: Mapping[tuple[str, str], AgentTool],
    suspended: set[str],
) -> Iterator[tuple[str, str]]:
    user = schedules[0].user
    problem = _with_the_user(schedules[0])
    if problem:
        yield from ((each.pk, problem) for each in schedules)
        return
    usable = set(Agent.objects.usable_by(user).values_list("pk", flat=True))
    availability = Availability(rows.values(), suspended=suspended, user=user)
    for schedule in schedules:
        tool, row = tools.get(schedule.tool_id), rows.get((schedule.agent_id, schedule.tool_id))
        if schedule.agent_id not in usable:
            yield schedule.pk, f"There is no agent {schedule.agent_id} that its user may use."
        elif tool is None:
            yield schedule.pk, f"The tool {schedule.tool_id} is gone from the code, or from its source."
        elif row is None:
            yield schedule.pk, Reason.SWITCHED_OFF.value
        else:
            yield schedule.pk, _with_the_tool(schedule, tool, row, availability)


def _with_the_user(schedule: Schedule) -> str:
    if schedule.user is None:
        return NO_USER
    if not schedule.user.is_active:
        return "Its user is deactivated."
    try:
        standing.require(schedule.user)
        standing.require_application(schedule.user)
    except Refusal as refusal:
        return refusal.detail
    return ""


def _with_the_tool(schedule: Schedule, tool: ExuluTool, row: AgentTool, availability: Availability) -> str:
    obstacle = next(availability.obstacles(row, tool), None)
    if obstacle:
        return obstacle.reason.value
    try:
        inputs.real(schedule, tool)
        errors = inputs.errors(schedule, tool, row)
    except Refusal as refusal:
        return refusal.true_reason
    if errors:
        return f"The tool no longer takes its inputs. {inputs.in_words(errors)}"
    return ""

"""What accepting a proposal would break on the agents, toolsets and schedules that use its tool.

The source's page and `exulu sync` both show this. To warn of something more, add a function to `_CHECKS`.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from tools_app import catalog
from tools_app.agents import from_user, offering, rules
from tools_app.agents.rules import checking as rule_checking
from tools_app.calls.scheduling import inputs as scheduled_inputs
from tools_app.catalog import imported
from tools_app.definition import fixed_inputs
from tools_app.definition.errors import Refusal
from tools_app.definition.tool import ExuluTool
from tools_app.models import AgentTool, Schedule, Source, ToolsetTool
from tools_app.models.source import Difference


@dataclass(frozen=True)
class Breakage:
    row: AgentTool | ToolsetTool | Schedule
    problem: str

    @property
    def place(self) -> str:
        if isinstance(self.row, ToolsetTool):
            return f"the toolset {self.row.toolset_id}"
        if isinstance(self.row, Schedule):
            return f"the schedule {self.row.pk}"
        return self.row.agent_id

    @property
    def page(self) -> str:
        """The name of the admin's page for `row`."""
        return f"admin:tools_app_{self.row._meta.model_name}_change"


def what_would_break(source: Source, *, declined: bool = False) -> dict[int, list[Breakage]]:
    """By the key of each proposal that would break something. `declined` looks at the declined proposals."""
    names = dict(source.tools.exclude(pk__in=list(catalog.in_code())).values_list("pk", "name"))
    rows: dict[str | None, list[Any]] = defaultdict(list)
    for entry in ToolsetTool.objects.filter(enabled=True, tool_id__in=source.tools.values("pk")):
        rows[names.get(entry.tool_id)].append(entry)
    switched_on = AgentTool.objects.filter(enabled=True, tool_id__in=source.tools.values("pk"))
    for row in switched_on.annotate(stamp=rules.current_stamp()).order_by("agent_id"):
        rows[names.get(row.tool_id)].append(row)
    schedules = defaultdict(list)
    for schedule in Schedule.objects.filter(paused=False, tool_id__in=source.tools.values("pk")).select_related("user"):
        schedules[schedule.agent_id, schedule.tool_id].append(schedule)
    setup = imported.setup_for(source)
    found: dict[int, list[Breakage]] = defaultdict(list)
    proposals = source.proposals.filter(is_declined=declined).exclude(difference=Difference.GONE)
    for proposal in proposals.defer("schema", "shown", "detail"):
        for row in rows.get(proposal.name, ()):
            tool = imported.ImportedTool(proposal, setup, row.tool_id)
            for check in _checks_for(row):
                found[proposal.pk] += [Breakage(row, problem) for problem in check(tool, row)]
            if isinstance(row, AgentTool):
                for schedule in schedules[row.agent_id, row.tool_id]:
                    found[proposal.pk] += [Breakage(schedule, problem) for problem in _inputs_of(schedule, tool, row)]
    return {key: breakages for key, breakages in found.items() if breakages}


def _checks_for(row: AgentTool | ToolsetTool) -> list[Callable[[ExuluTool, Any], Iterator[str]]]:
    """A toolset's settings are mended in the toolset, so they are named once. Rules are about agents."""
    if isinstance(row, ToolsetTool):
        return [check for check in _CHECKS if check is not _rules]
    if row.is_a_copy:
        return [_rules]
    return _CHECKS


def _fixed_inputs(tool: ExuluTool, row: AgentTool) -> Iterator[str]:
    if row.fixed:
        for name, problem in fixed_inputs.problems(tool, row.fixed).items():
            yield f"Its fixed input {name} would not fit. {problem}"


def _from_user(tool: ExuluTool, row: AgentTool) -> Iterator[str]:
    for name, problem in from_user.problems(tool, row).items():
        yield f"Its input {name} could no longer be the caller's. {problem}"


def _editable_inputs(tool: ExuluTool, row: AgentTool) -> Iterator[str]:
    for name in row.editable:
        problem = fixed_inputs.why_not_editable(tool, name, row.all_fixed)
        if problem:
            yield f"Approvers could no longer correct {name}. {problem}"


def _rules(tool: ExuluTool, row: AgentTool) -> Iterator[str]:
    today = catalog.find(row.tool_id)
    for rule in rules.covering(row.stamp, row.agent_id, row.tool_id):  # type: ignore[attr-defined]
        known = rule_checking.lacks(rule, today) if today else []
        lost = [read for read in rule_checking.lacks(rule, tool) if read not in known]
        if lost:
            yield f"The rule {rule} reads {', '.join(lost)}, which would be gone or have another type."


def _inputs_of(schedule: Schedule, tool: ExuluTool, row: AgentTool) -> Iterator[str]:
    """It names no input, since whoever looks after a source may not be allowed to see schedules."""
    try:
        errors = scheduled_inputs.errors(schedule, tool, row)
    except Refusal:  # Its user lacks a value that the tool takes, so it can't run today either.
        return
    if errors:
        yield "The tool would no longer take its inputs."


# Each is given the tool as it is proposed, and one agent's settings for it. It yields a sentence for each problem.
_CHECKS: list[Callable[[ExuluTool, AgentTool], Iterator[str]]] = [
    _fixed_inputs,
    _from_user,
    _editable_inputs,
    offering.wrong_descriptions,
    _rules,
]

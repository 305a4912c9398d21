"""What accepting a proposal would break on the agents that have its tool switched on.

The source's page and `exulu sync` both show this. To warn of something more, add a function to `_CHECKS`.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tools_app import catalog
from tools_app.catalog import imported
from tools_app.definition import fixed_inputs
from tools_app.definition.tool import ExuluTool
from tools_app.models import AgentTool, Source
from tools_app.models.source import Difference


@dataclass(frozen=True)
class Breakage:
    row: AgentTool
    problem: str


def what_would_break(source: Source, *, declined: bool = False) -> dict[int, list[Breakage]]:
    """By the key of each proposal that would break something. `declined` looks at the declined proposals."""
    names = dict(source.tools.exclude(pk__in=list(catalog.in_code())).values_list("pk", "name"))
    rows = defaultdict(list)
    for row in AgentTool.objects.filter(enabled=True, tool_id__in=source.tools.values("pk")).order_by("agent_id"):
        rows[names.get(row.tool_id)].append(row)
    setup = imported.setup_for(source)
    found: dict[int, list[Breakage]] = defaultdict(list)
    proposals = source.proposals.filter(is_declined=declined).exclude(difference=Difference.GONE)
    for proposal in proposals.defer("schema", "shown", "detail"):
        for row in rows.get(proposal.name, ()):
            tool = imported.ImportedTool(proposal, setup, row.tool_id)
            for check in _CHECKS:
                found[proposal.pk] += [Breakage(row, problem) for problem in check(tool, row)]
    return {key: breakages for key, breakages in found.items() if breakages}


def _fixed_inputs(tool: ExuluTool, row: AgentTool) -> Iterator[str]:
    if row.fixed:
        for name, problem in fixed_inputs.problems(tool, row.fixed).items():
            yield f"Its fixed input {name} would not fit. {problem}"


# Each is given the tool as it is proposed, and one agent's settings for it. It yields a sentence for each problem.
_CHECKS: list[Callable[[ExuluTool, AgentTool], Iterator[str]]] = [_fixed_inputs]

"""What is wrong with an edit. Only what it changes is judged, so that a row which has gone bad can still be mended."""

from collections.abc import Callable, Iterator
from typing import Any

from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError

from tools_app import catalog
from tools_app.agents import from_user, offering, shaping, variables, webhooks
from tools_app.agents.rules import checking as rule_checking
from tools_app.definition import fixed_inputs
from tools_app.definition.tool import ExuluTool
from tools_app.models import (
    Agent,
    AgentTool,
    Rule,
    Schedule,
    Skill,
    Source,
    ToolSettings,
    ToolsetTool,
    Variable,
    Webhook,
)
from tools_app.models.agent import MODEL_FIELDS
from tools_app.setup import schedules
from tools_app.setup.edits import Edit
from tools_app.setup.sources import checking

Problems = dict[str, str]  # A field's name, and a sentence.


def problems(edit: Edit) -> Problems:
    found: Problems = {}
    rule = _RULES.get(type(edit.new))
    if rule:
        found = rule(edit)
    return found or _of_fields(edit)


def _of_fields(edit: Edit) -> Problems:
    """What the fields' own validators find. Relations are left to the database, since each would cost a query."""
    is_whole = edit.old is None and not isinstance(edit.new, ToolSettings)  # A tool's defaults are valid.
    skipped = set()
    for field in edit.new._meta.concrete_fields:
        if field.is_relation or not (is_whole or field.name in edit.changed):
            skipped.add(field.name)
    try:
        edit.new.clean_fields(skipped)
    except ValidationError as error:
        return _first_of_each(error)
    return {}


def _first_of_each(error: ValidationError) -> Problems:
    return {name: texts[0] for name, texts in error.message_dict.items()}


def _agent(edit: Edit) -> Problems:
    try:
        if edit.changes(*MODEL_FIELDS):
            edit.new.clean()
    except ValidationError as error:
        return _first_of_each(error)
    return {}


def _agent_tool(edit: Edit) -> Problems:
    row = edit.new
    found = {"alias": edit.changes("alias") and offering.why_not_an_alias(row)}
    tool = edit.changes("editable", "fixed", "from_user", "input_descriptions") and catalog.find(row.tool_id)
    if tool and edit.changes("input_descriptions"):
        found["input_descriptions"] = next(offering.wrong_descriptions(tool, row), "")
    if tool and edit.changes("editable", "fixed", "from_user"):
        found["from_user"] = next(_not_the_callers(tool, row), "")
        found["editable"] = next(_not_editable(tool, row), "")
    if edit.changes("result"):
        found["result"] = " ".join(f"{key or 'result'}: {it}" for key, it in shaping.problems(row.result).items())
    return {name: problem for name, problem in found.items() if problem}


def _not_the_callers(tool: ExuluTool, row: AgentTool) -> Iterator[str]:
    for name, problem in from_user.problems(tool, row).items():
        yield f"{name!r} can't be the caller's. {problem}"


def _not_editable(tool: ExuluTool, row: AgentTool) -> Iterator[str]:
    for name in row.editable:
        problem = fixed_inputs.why_not_editable(tool, name, row.all_fixed)
        if problem:
            yield f"An approver can't correct {name!r}. {problem}"


def _group(edit: Edit) -> Problems:
    """A condition names a group by its name, and would silently stop applying to its members."""
    if edit.old and edit.changes("name"):
        for rule in Rule.objects.filter(when__contains="groups"):
            named = rule_checking.groups_named(rule)
            if edit.old.name in named and edit.new.name not in named:
                return {"name": f"The rule {rule} names this group. Add the new name to its condition first."}
    return {}


def _rule(edit: Edit) -> Problems:
    return rule_checking.problems(edit.new, edit.old)


def _unique_name(edit: Edit) -> Problems:
    row = edit.new
    if edit.changes("name") and type(row).objects.filter(name=row.name).exclude(pk=row.pk).exists():
        return {"name": f"Another {row._meta.verbose_name} is named {row.name} now. Rename that one first."}
    return {}


def _variable(edit: Edit) -> Problems:
    if edit.old:
        problem = variables.why_not_rename(edit.old, edit.new.name)
        if problem:
            return {"name": problem}
    return _unique_name(edit)


def _source(edit: Edit) -> Problems:
    return checking.problems(edit.new)


def _webhook(edit: Edit) -> Problems:
    if edit.old and edit.changed == {"enabled"} and not edit.new.enabled:
        return {}  # One that is broken can always be switched off.
    return webhooks.problems(edit.new)


_RULES: dict[Any, Callable[[Edit], Problems]] = {
    Agent: _agent,
    AgentTool: _agent_tool,
    Group: _group,
    Rule: _rule,
    Schedule: schedules.problems,
    Skill: _unique_name,
    ToolsetTool: _agent_tool,
    Variable: _variable,
    Source: _source,
    Webhook: _webhook,
}

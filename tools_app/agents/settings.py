"""A tool's settings on one agent. Each is the administrator's value if there is one, or else the code's default."""

import copy
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from tools_app.agents import from_user
from tools_app.definition import fixed_inputs
from tools_app.definition.params import ConfigParam
from tools_app.definition.tool import ExuluTool
from tools_app.models import AgentTool, Policy, Variable

Variables = Mapping[int, Variable]


@dataclass(frozen=True)
class Settings:
    values: dict[str, Any] = field(repr=False)  # What the tool gets.
    secrets: list[str] = field(repr=False)
    shown: dict[str, Any]  # What the call's record keeps. A secret appears there as its variable's name.


def variables_of(rows: Iterable[AgentTool]) -> dict[int, Variable]:
    """The variables that the rows refer to, in at most one query."""
    return variables_with({key for row in rows for key in row.variables.values()})


def variables_with(keys: Collection[int]) -> dict[int, Variable]:
    if keys:
        return {each.pk: each for each in Variable.objects.filter(pk__in=keys).order_by()}
    return {}


def problems(tool: ExuluTool, row: AgentTool, variables: Variables) -> list[str]:
    """What an administrator must still supply, in words that follow "The tool needs"."""
    picked = {**tool._variables, **row.variables}
    found = list(tool._needs)
    for param in tool.config:
        need = _need(param, row, picked, variables)
        if need:
            found.append(need)
    found += [f"its fixed input {name!r} to be removed" for name, _ in fixed_inputs.misplaced(tool, row.fixed)]
    found += [f"its input {name!r} to be no longer the caller's" for name in from_user.problems(tool, row)]
    if tool.source:  # For a tool in code this runs the developer's validators, so the gate and the admin do it.
        found += for_fixed_values(tool, row)
    found += [repr(param.name) for param in needed_by_others(tool, row)]
    by_reviewer = row.approval == Policy.REVIEWER or (
        row.approval == Policy.DEFAULT and tool.needs_approval == "reviewer"
    )
    if by_reviewer and row.reviewer_group_id is None:
        found.append("a reviewer group")
    return found


def for_fixed_values(tool: ExuluTool, row: AgentTool) -> list[str]:
    return [f"another value for its fixed input {name!r}" for name in fixed_inputs.wrong_values(tool, row.fixed)]


def needed_by_others(tool: ExuluTool, row: AgentTool) -> list[ConfigParam]:
    """The settings that are unset or empty, though the values of the others make them required."""
    conditional = [param for param in tool.config if param.required_when]
    if not conditional:
        return []
    values = {param.name: param.default for param in tool.config} | row.variables | row.config
    return [it for it in conditional if it.is_needed_with(values) and _is_empty(values[it.name])]


def _is_empty(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _need(param: ConfigParam, row: AgentTool, picked: Mapping[str, int], variables: Variables) -> str | None:
    if param.type == "variable" and param.name in picked:
        variable = variables.get(picked[param.name])
        if not (variable and variable.has_value):
            return f"a variable with a value for {param.name!r}"
        if variable.is_readable:
            return None
        return f"the secret {variable.name!r} to be entered again"
    if param.name in row.config and param.fits(row.config[param.name]):
        return None
    if param.name in row.config or param.name in row.variables:
        return f"a new value for {param.name!r} (the stored one is not {param.expected})"
    if param.required and param.default is None:
        return repr(param.name)
    return None


def resolve(tool: ExuluTool, row: AgentTool, variables: Variables) -> Settings:
    """The settings that the tool will get. It must have no `problems`."""
    settings, picked = Settings({}, [], {}), {**tool._variables, **row.variables}
    for param in tool.config:
        if param.type == "variable" and param.name in picked:
            variable = variables[picked[param.name]]
            value = variable.value
            settings.shown[param.name] = f"(the secret {variable.name})" if variable.secret else value
            if variable.secret:
                settings.secrets.append(value)
        else:
            value = settings.shown[param.name] = row.config.get(param.name, param.default)
        settings.values[param.name] = copy.deepcopy(value)  # A tool may change what it is given.
    return settings

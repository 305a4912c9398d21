"""What depends on a variable, and so keeps it from being deleted or renamed."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from django.db import models
from django.db.models.signals import pre_delete
from django.dispatch import receiver

from tools_app import catalog
from tools_app.models import Agent, AgentTool, Source, ToolsetTool, Variable, Webhook


class Dependent(NamedTuple):
    """Something that needs a variable. `kind` is the name of its model, and `key` its primary key."""

    label: str
    kind: str
    key: int | str

    def __str__(self) -> str:
        return self.label


def dependents(variable: Variable) -> list[Dependent]:
    return dependents_of_many([variable])[variable.pk]


def dependents_of_many(variables: Iterable[Variable]) -> dict[int, list[Dependent]]:
    """The dependents of each variable, by its primary key."""
    found = {
        variable.pk: [Dependent(f"{tool_id} (OAuth client)", "tool", tool_id) for tool_id in named_by(variable.name)]
        for variable in variables
    }
    rows = AgentTool.objects.filter(from_toolset=None).exclude(variables={})
    for row_key, agent_id, tool_id, referred in rows.values_list("pk", "agent_id", "tool_id", "variables"):
        for key in found.keys() & referred.values():
            found[key].append(Dependent(f"{tool_id} on {agent_id}", "agenttool", row_key))
    for entry in ToolsetTool.objects.exclude(variables={}).only("toolset", "tool_id", "variables"):
        for key in found.keys() & entry.variables.values():
            found[key].append(Dependent(str(entry), "toolsettool", entry.pk))
    for key, agent_id in Agent.objects.filter(model_key__in=list(found)).values_list("model_key", "pk"):
        found[key].append(Dependent(f"the model of {agent_id}", "agent", agent_id))
    for field, label in (("key", "the key"), ("client_secret", "the client secret")):
        for key, source_id in Source.objects.filter(**{f"{field}__in": list(found)}).values_list(field, "pk"):
            found[key].append(Dependent(f"{label} of the source {source_id}", "source", source_id))
    for source in Source.objects.exclude(headers={}).only("headers"):
        for name, key in source.header_variable_keys.items():
            if key in found:
                found[key].append(Dependent(f"the header {name} of the source {source}", "source", source.pk))
    for field, label in (("url_variable", "the address"), ("secret", "the secret")):
        for key, name in Webhook.objects.filter(**{f"{field}__in": list(found)}).values_list(field, "pk"):
            found[key].append(Dependent(f"{label} of the webhook {name}", "webhook", name))
    return found


def named_by(name: str) -> list[str]:
    """The ids of the tools whose OAuth client id or secret is the variable with this name."""
    return [tool.id for tool, config in catalog.with_oauth() if name in config.variable_names]


def why_not_rename(variable: Variable, name: str) -> str | None:
    """Why a stored variable can't be given this name, or None if it can."""
    if variable.pk and name != variable.name:
        tools = named_by(variable.name)
        if tools:
            return (
                f"The code of {', '.join(tools)} finds this variable by the name {variable.name}, so it must keep it."
            )
    return None


@receiver(pre_delete, sender=Variable)
def _protect(instance: Variable, **kwargs: Any) -> None:
    """Settings refer to a variable from inside JSON, so this does what a foreign key's PROTECT would."""
    found = dependents(instance)
    if found:
        raise models.ProtectedError(f"{instance.name!r} is used by {', '.join(map(str, found))}.", {instance})

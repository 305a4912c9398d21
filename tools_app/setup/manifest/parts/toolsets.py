"""The `toolsets` of a manifest. `tools.py` has what is listed under a toolset's `tools`."""

from functools import partial
from typing import Any

from django.contrib.auth.models import Group
from django.template.defaultfilters import pluralize

from tools_app.models import Toolset, ToolsetTool, Variable
from tools_app.setup.manifest import reading
from tools_app.setup.manifest.applier import Applier, Section
from tools_app.setup.manifest.parts import tools
from tools_app.setup.manifest.reading import Entry

_KEYS = ("description", "tools")


def apply(applier: Applier, entries: dict[str, Entry]) -> None:
    for toolset_id, entry in entries.items():
        given = entry.fields(_KEYS)
        toolset = applier.writer.find(Toolset, pk=toolset_id)
        if "description" in given:
            toolset.description = given["description"].optional_text()
        applier.save(toolset, entry)
        if "tools" in given:
            applier.after_agents.append(partial(_apply_tools, applier, toolset, given["tools"]))


def _apply_tools(applier: Applier, toolset: Toolset, section: Entry) -> None:
    tools.apply(applier, toolset, section, tools.in_the_catalog())


def named(entry: Entry) -> list[str]:
    """The toolsets that an agent lists."""
    known = list(Toolset.objects.values_list("pk", flat=True))
    for name in entry.names():
        if name not in known:
            raise entry.error(f"unknown toolset {name!r}. {reading.hint(name, known)}")
    return entry.names()


def prune(applier: Applier, section: Entry) -> None:
    stored = applier.writer.locked(Toolset.objects.all()).in_bulk()
    known = tools.in_the_catalog()
    for toolset_id, entry in section.fields().items():
        listed = entry.fields(_KEYS).get("tools")
        if listed and toolset_id in stored:
            tools.prune(applier, stored[toolset_id], listed, known)
    for toolset_id, toolset in applier.unlisted(section, stored).items():
        count = toolset.agents.count()
        if count:
            applier.notes.append(f"{toolset_id}: it is taken from {count:,} agent{pluralize(count)}.")
        applier.delete(section, toolset_id, toolset)


def describe() -> dict[str, Any]:
    stored = list(Toolset.objects.prefetch_related("tools"))
    if not stored:  # Reading the catalog takes a while.
        return {}
    names = dict(Variable.objects.values_list("pk", "name"))
    groups = dict(Group.objects.values_list("pk", "name"))
    known = tools.in_the_catalog()
    return {
        toolset.pk: {
            "description": toolset.description,
            "tools": {
                row.tool_id: tools.described(known[row.tool_id], row, names, groups)
                for row in toolset.tools.all()
                if tools.is_exported(row, known)
            },
        }
        for toolset in stored
    }


def _compared(applier: Applier) -> dict[str, Any]:
    return tools.with_whole_fixed_inputs(describe())


SECTION = Section((Toolset, ToolsetTool), describe, apply, prune, compared=_compared)

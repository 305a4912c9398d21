"""The tools that a page's filters choose, and switching all of those on or off for one agent."""

from collections.abc import Mapping
from typing import Any

from django.contrib import messages
from django.core.exceptions import BadRequest
from django.http import HttpRequest
from django.template.defaultfilters import pluralize

from tools_app import catalog
from tools_app.admin.common.editor import Editor
from tools_app.admin.common.forms import digest
from tools_app.admin.tools.states import lacking_settings
from tools_app.definition.errors import Conflict, Refusal
from tools_app.definition.plain_json import storable
from tools_app.models import Agent
from tools_app.setup import switching


def chosen(query: Mapping[str, Any], *, for_agent: str = "") -> catalog.Selection:
    narrowing = {name: query.get(name, "") for name in ("category", "tag", "method")}
    return catalog.select(query.get("q", ""), **narrowing, for_agent=for_agent)


def choices(query: Mapping[str, Any]) -> dict[str, Any]:
    """What the filters offer. The tags and methods are those of the chosen category, and always hold the chosen one."""
    everything, category = catalog.select(), query.get("category", "")
    within = everything.where(lambda tool: category in ("", tool.category))
    shown: dict[str, Any] = {"categories": list(everything.categories())}
    for name, counts in (("tag", within.tags()), ("method", within.methods())):
        shown[name] = value = query.get(name, "")
        shown[f"{name}s"] = list((({value: 0} if value else {}) | counts).items())
    return shown


def switch(request: HttpRequest, agent_id: str, tool_ids: list[str], *, seen: str) -> str:
    """Returns what to tell the administrator. `seen` is the digest of the ids that are chosen now."""
    way = request.POST.get("switch")
    if way not in ("on", "off"):
        raise BadRequest("The page has no such button.")
    if request.POST.get("seen") != seen:
        raise Conflict("The list has changed since you opened it, so nothing was switched. Look at it again.")
    changed = switching.switch(agent_id, tool_ids, on=way == "on", by=request.user)
    if not changed:
        return f"They were all {way} already."
    said = f"Switched {len(changed):,} tool{pluralize(len(changed))} {way} for {agent_id}."
    lacking = len(list(lacking_settings(changed))) if way == "on" else 0
    if lacking:
        said += f" {lacking:,} of them won't be offered until {pluralize(lacking, 'it is,they are')} set up."
    return f"{said} The agent's history can undo this."


def offer(request: HttpRequest, selection: catalog.Selection) -> dict[str, Any]:
    """The context of the form under the catalog's filters."""
    shown = choices(request.GET)
    if Editor(request.user).may_view and request.user.has_perm("tools_app.change_agenttool"):
        shown |= {"switch_for": Agent.objects.only("name"), "seen": digest(selection.ids)}
    return shown


def press(request: HttpRequest) -> None:
    """Do what that form asks for."""
    agent_id, seen = storable(request.POST.get("for", "")), digest(chosen(request.GET).ids)
    try:
        if not agent_id:
            raise Refusal("Choose the agent first.")
        said = switch(request, agent_id, chosen(request.GET, for_agent=agent_id).ids, seen=seen)
    except Refusal as refusal:
        messages.error(request, refusal.detail)
    else:
        messages.success(request, said)

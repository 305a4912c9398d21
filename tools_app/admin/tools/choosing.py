"""The tools that a page's filters choose, and switching all of those on or off for one agent."""

from collections.abc import Mapping
from typing import Any

from django.contrib import messages
from django.core.exceptions import BadRequest, PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize

from tools_app import catalog
from tools_app.admin.common import own_pages
from tools_app.admin.common.editor import Editor
from tools_app.admin.common.forms import digest
from tools_app.admin.tools.after_saving import left_toolsets
from tools_app.admin.tools.states import lacking_settings
from tools_app.definition.errors import Conflict, Refusal
from tools_app.definition.plain_json import storable
from tools_app.models import Agent
from tools_app.setup import switching

NAMED = 10

_FILTERS = {"q": "the words", "category": "the category", "tag": "the tag", "method": "the method"}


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


def switch(request: HttpRequest, owner_id: str, tool_ids: list[str], *, seen: str, of: Any = Agent) -> str:
    """Returns what to tell the administrator. `seen` is the digest of the ids that are chosen now."""
    way = request.POST.get("switch")
    if way not in ("on", "off"):
        raise BadRequest("The page has no such button.")
    if request.POST.get("seen") != seen:
        raise Conflict("The list has changed since you opened it, so nothing was switched. Look at it again.")
    changed = switching.switch(owner_id, tool_ids, on=way == "on", by=request.user, of=of)
    if not changed:
        return f"They were all {way} already."
    said = f"Switched {len(changed):,} tool{pluralize(len(changed))} {way} for {owner_id}."
    lacking = len(list(lacking_settings(changed))) if way == "on" else 0
    if lacking:
        said += f" {lacking:,} of them won't be offered until {pluralize(lacking, 'it is,they are')} set up."
    return " ".join([said, *left_toolsets(changed), f"The {of._meta.verbose_name}'s history can undo this."])


def offer(request: HttpRequest) -> dict[str, Any]:
    """The context of the catalog's filters, and of the buttons that switch what they choose."""
    shown = choices(request.GET)
    if _may_switch(request):
        shown["switch_for"] = Agent.objects.only("name")
    return shown


def confirm(owner: Any, request: HttpRequest) -> HttpResponse:
    """The buttons are in the filters' own form, so this page gets what was chosen, whether or not it was searched."""
    way = request.GET["switch"]
    if way not in ("on", "off"):
        raise BadRequest("The page has no such button.")
    if not _may_switch(request):
        raise PermissionDenied
    agent = Agent.objects.filter(pk=storable(request.GET.get("for", ""))).first()
    if agent is None:
        messages.error(request, "Choose the agent first.")
        return redirect(list_url(request))
    selection = chosen(request.GET, for_agent=agent.pk)
    if not selection:
        return redirect(list_url(request))
    count = len(selection)
    shown: dict[str, Any] = {
        "agent": agent,
        "way": way,
        "count": count,
        "filters": [(label, request.GET[name]) for name, label in _FILTERS.items() if request.GET.get(name)],
        "methods": selection.methods(),
        "first": selection.summaries[:NAMED],
        "others": max(0, count - NAMED),
        "seen": digest(sorted(selection.ids)),
        "back": list_url(request),
    }
    title = f"Switch {count:,} tool{pluralize(count)} {way} for {agent.name}?"
    return own_pages.render(owner, request, "tool/switch", title, **shown)


def press(request: HttpRequest) -> None:
    """Do what that page has asked about."""
    agent_id = storable(request.POST.get("for", ""))
    tool_ids = chosen(request.GET, for_agent=agent_id).ids
    try:
        if not agent_id:
            raise Refusal("Choose the agent first.")
        said = switch(request, agent_id, tool_ids, seen=digest(sorted(tool_ids)))
    except Refusal as refusal:
        messages.error(request, refusal.detail)
    else:
        messages.success(request, said)


def list_url(request: HttpRequest) -> str:
    query = request.GET.copy()
    query.pop("switch", None)
    return f"{request.path}?{query.urlencode()}".removesuffix("?")


def _may_switch(request: HttpRequest) -> bool:
    return Editor(request.user).may_view and request.user.has_perm("tools_app.change_agenttool")

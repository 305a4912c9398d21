"""The switches of many tools on many agents. A cell is named "tool agent"."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize
from django.utils.html import format_html, format_html_join

from tools_app import catalog
from tools_app.admin.common import own_pages
from tools_app.admin.common.editor import Editor
from tools_app.admin.tools import after_saving, choosing
from tools_app.admin.tools.states import Standings, State
from tools_app.definition.errors import Conflict, NotFound
from tools_app.definition.tool import ExuluTool
from tools_app.models import Agent, AgentTool
from tools_app.setup import switching

# A page of switches that are all on stays below Django's default cap of 1,000 fields in a request.
TOOLS_A_PAGE, AGENTS_A_PAGE = 40, 20

_CELL = '<td><input type="checkbox" role="switch" class="exulu-switch" name="on" value="{}" aria-label="{}"{}{}>{}</td>'


def view(owner: Any, request: HttpRequest) -> HttpResponse:
    editor = Editor(request.user)
    if request.method == "POST":
        if "switch" in request.POST:
            choosing.press(request)
        else:
            _save(request)
        return redirect(choosing.list_url(request))
    if "switch" in request.GET:
        return choosing.confirm(owner, request)
    words = request.GET.get("agent", "").casefold().split()
    found = [it for it in Agent.objects.only("name") if all(word in f"{it.pk} {it.name}".casefold() for word in words)]
    agents = Paginator(found, AGENTS_A_PAGE).get_page(request.GET.get("a"))
    matching: Any = choosing.chosen(request.GET)
    tools = Paginator(matching, TOOLS_A_PAGE).get_page(request.GET.get("p"))
    stored = AgentTool.objects.filter(agent__in=list(agents), tool_id__in=[tool.id for tool in tools])
    rows = {(row.tool_id, row.agent_id): row for row in stored}
    standings, blank = Standings(rows.values()), AgentTool()
    routes, lines = {each.id: each.route for each in matching.summaries}, []
    for tool in tools:
        cells = ((_cell(tool, it, rows.get((tool.id, it.pk), blank), editor, standings),) for it in agents.object_list)
        is_suspended = standings.of(blank, tool).state == State.SUSPENDED
        lines.append((tool, routes[tool.id], is_suspended, format_html_join("", "{}", cells)))
    shown: dict[str, Any] = {
        "page": tools,
        "agents": agents,
        "lines": lines,
        "has_copies": any(row.is_a_copy for row in rows.values()),
        "was_on": ",".join(" ".join(key) for key, row in rows.items() if row.enabled and editor.may_change(row)),
        "may_change": any(editor.may_change(row) for row in (blank, *rows.values())),
    }
    return own_pages.render(owner, request, "tool/grid", "Tools by agent", **shown, **choosing.offer(request))


def _cell(tool: ExuluTool, agent: Agent, row: AgentTool, editor: Editor, standings: Standings) -> str:
    """One cell's HTML. It is made here because a template takes several times as long for 800 cells."""
    if catalog.asks_itself(tool, agent.pk):
        return format_html('<td class="exulu-quiet">{}</td>', "Itself")
    flag = ""
    if row.enabled:
        standing = standings.of(row, tool)
        if standing.state == State.NEEDS_SETTINGS:
            link = '<a class="exulu-flag" href="../../agenttool/{0}/change/" title="{1}" aria-label="{1}">!</a>'
            flag = format_html(link, row.pk, standing.detail)
    if row.is_a_copy:
        flag = format_html('{}<div class="exulu-quiet">{}</div>', flag, row.from_toolset_id)
    switch = (" checked" if row.enabled else "", "" if editor.may_change(row) else " disabled")
    return format_html(_CELL, f"{tool.id} {agent.pk}", f"{tool.name} on {agent.name}", *switch, flag)


def _save(request: HttpRequest) -> None:
    """Writes the cells that differ from what the page showed, so a colleague's changes to others stay."""
    on = set(request.POST.getlist("on"))
    was_on = set(filter(None, request.POST.get("was_on", "").split(",")))
    sent = {}
    for cell in on ^ was_on:
        tool_id, _, agent_id = cell.partition(" ")
        sent[agent_id, tool_id] = cell in on
    agent_ids = set(Agent.objects.values_list("pk", flat=True))
    tools = catalog.find_many(tool_id for _, tool_id in sent)
    wanted = {
        (agent_id, tool_id): is_on
        for (agent_id, tool_id), is_on in sent.items()
        if tool_id in tools and agent_id in agent_ids and not catalog.asks_itself(tools[tool_id], agent_id)
    }
    try:
        changed = switching.switch_each(wanted, by=request.user)
    except NotFound:
        messages.error(request, "One of the agents has just been deleted, so nothing was saved.")
        return
    except Conflict as refusal:
        messages.error(request, f"Nothing was saved. {refusal.detail}")
        return
    messages.success(request, f"Changed {len(changed)} switch{pluralize(len(changed), 'es')}.")
    gone = len(sent) - len(wanted)
    if gone:
        messages.warning(request, f"Skipped {gone} whose tool or agent no longer exists.")
    after_saving.warn(request, changed)

"""Trying a tool: an ordinary call, made as the person who is signed in."""

import json
import shlex
from typing import Any

from django.contrib.admin.utils import quote
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse

from tools_app import catalog
from tools_app.admin.calls import comparing
from tools_app.admin.calls.call_record import SHOWN_CHARS
from tools_app.admin.calls.listing import as_uuid, may_read_contents
from tools_app.admin.calls.trying_form import InputsForm
from tools_app.admin.common import sent_once
from tools_app.admin.common.editor import Editor
from tools_app.admin.tools.states import Standings
from tools_app.agents import offering
from tools_app.calls import files, submit
from tools_app.calls.order import Order
from tools_app.calls.telling import model_output
from tools_app.definition import fixed_inputs, secret_inputs
from tools_app.definition.config import page_url
from tools_app.definition.errors import InvalidInputs, Refusal
from tools_app.definition.tool import ExuluTool
from tools_app.models import Agent, AgentTool, Call, Origin, UserValue
from tools_app.runtime.masking import STARS


def respond(request: HttpRequest, pk: int) -> HttpResponse | dict[str, Any]:
    """The page's context, or a redirect to it once a call is made, so that reloading runs nothing again."""
    editor, is_sent = Editor(request.user), request.method == "POST"
    if not editor.may_view:
        raise PermissionDenied
    row = get_object_or_404(AgentTool.objects.select_related("agent"), pk=pk)
    tool = catalog.find(row.tool_id)
    if tool is None:
        raise Http404("This tool is gone from the code, or from its source.")
    if is_sent and not editor.may_change(row):
        raise PermissionDenied
    calls = Call.objects.only("inputs", "fixed").filter(agent_id=row.agent_id, tool_id=row.tool_id)
    if is_sent:
        call = None
    else:
        call = _named(request, "call", calls.filter(user=request.user.pk))
    may_copy = request.user.has_perm("tools_app.view_call") and may_read_contents(request)
    earlier = call or (_named(request, "like", calls) if may_copy else None)
    if earlier:
        inputs = _starred(_as_sent(earlier, tool, row), tool)
    else:
        inputs = {}
    schema = offering.as_listed(tool, row).json_schema
    form = InputsForm(schema, request.POST if is_sent else None, inputs=inputs)
    has_access = Agent.objects.usable_by(request.user).filter(pk=row.agent_id).exists()
    may_compare = may_copy and comparing.is_possible(row, tool)
    compares, before = may_compare and "compare" in request.POST, None
    if form.is_valid():
        inputs = _starred(form.inputs, tool)
        if "curl" not in request.POST:
            call, before = _run(request, row, form, has_access=has_access, compares=compares)
            if call and not compares:  # The result before shaping can be only in this very reply.
                return redirect(f"{request.path}?call={call.pk}")
    for_own_users = UserValue.EXTERNAL_ID in {*row.from_user.values(), *tool._from_user}
    agent_url = reverse("admin:tools_app_agent_change", args=[quote(row.agent_id)])
    return {
        "title": f"Try {tool.name}",
        "crumbs": [(row.agent, agent_url)],
        "agent_url": agent_url,
        "has_access": has_access,
        "tool": tool,
        "row": row,
        "standing": Standings([row]).of(row, tool),
        "may_run": editor.may_change(row),
        "form": form,
        "fixed": {name: json.dumps(value, ensure_ascii=False) for name, value in row.fixed.items()}.items(),
        "from_user": [(name, UserValue(kind).label) for name, kind in row.from_user.items()],
        "for_own_users": for_own_users,
        "call": call,
        "may_compare": may_compare,
        "compares": compares,
        "before": before and model_output.cut(before, SHOWN_CHARS),
        "call_inputs": json.dumps(inputs, ensure_ascii=False, indent=2),
        "files": files.for_pages(call, is_input=True) if call else [],
        "has_stars": json.dumps(STARS) in json.dumps(inputs),
        "curl": curl_line(row, inputs, names_a_user=for_own_users) if call or form.is_valid() else "",
    }


def curl_line(row: AgentTool, inputs: object, *, names_a_user: bool) -> str:
    url = shlex.quote(page_url("execute", row.agent_id, row.tool_id))
    body = shlex.quote(json.dumps({"inputs": inputs}, ensure_ascii=False))
    headers = "-H \"Authorization: Bearer $TOKEN\" \\\n  -H 'Content-Type: application/json'"
    if names_a_user:
        headers += ' \\\n  -H "Exulu-User: $USER_ID"'
    return f"curl {url} \\\n  {headers} \\\n  -d {body}"


def _named(request: HttpRequest, parameter: str, calls: QuerySet[Call]) -> Call | None:
    key = as_uuid(request.GET.get(parameter, ""))
    return calls.filter(pk=key).first() if key else None


def _as_sent(call: Call, tool: ExuluTool, row: AgentTool) -> Any:
    """Its inputs, without those that were fixed then or are fixed now."""
    paths = [path for path, _ in (*(call.fixed or ()), *fixed_inputs.placed(tool, row.all_fixed))]
    if isinstance(call.inputs, dict):
        return fixed_inputs.taken_out(call.inputs, paths)
    return call.inputs


def _starred(inputs: Any, tool: ExuluTool) -> Any:
    try:
        return secret_inputs.hide(inputs, tool)[0]
    except InvalidInputs:
        return {}


def _run(
    request: HttpRequest, row: AgentTool, form: InputsForm, *, has_access: bool, compares: bool
) -> tuple[Call | None, str | None]:
    """The call, unless it is refused. If it `compares`, there may also be its result before shaping."""
    order = Order(
        tool=row.tool_id,
        agent_id=row.agent_id,
        user=request.user,
        origin=Origin.ADMIN,
        inputs=form.inputs,
        idempotency_key=sent_once.digest_of(request),  # The same form, sent again, gets the same call.
    )
    try:
        if compares:
            return comparing.run(order)
        return submit.submit(order), None
    except Refusal as refusal:
        for error in refusal.errors:
            form.place(error)
        if not refusal.errors:
            reason = "You have no access to this agent."
            if has_access:
                reason = refusal.true_reason
            form.add_error(None, f"Nothing was run. {reason}")
        return None, None

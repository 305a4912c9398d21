"""The top of the admin's front page. Each part is there only for those who may see what it is made of."""

from itertools import islice
from typing import Any

from django.contrib import admin
from django.db.models import Exists

from tools_app import catalog
from tools_app.admin.calls import activity
from tools_app.admin.calls.call_record import SUMMARY
from tools_app.admin.calls.call_search import FOR_A_PERSON, FOR_A_WORKER
from tools_app.admin.common.editor import Editor
from tools_app.admin.rules import pages as rule_pages
from tools_app.admin.schedules import outcomes as schedule_outcomes
from tools_app.admin.sign_on import attention as sign_on_attention
from tools_app.admin.sources import attention
from tools_app.admin.tools import states
from tools_app.admin.usage import findings
from tools_app.calls.notifying import courier
from tools_app.models import Agent, AgentTool, Call, SourceTool, Stall, Worker
from tools_app.models.fields import User
from tools_app.people.sign_on import setup
from tools_app.setup import gone_receivers

SHOWN = 5
COUNTED = 1000
JUDGED = 6000

# Ours extends the project's own "admin/index.html", wherever the app stands in INSTALLED_APPS.
admin.site.index_template = admin.site.index_template or "admin/tools_app/operating/index.html"


def context(user: User) -> dict[str, Any]:
    parts: dict[str, Any] = {}
    sees_calls = user.has_perm("tools_app.view_call")
    if sees_calls:
        parts |= {"waiting": _waiting(), "stranded": _stranded_jobs(), "activity": activity.recent()}
        parts["stalls"] = list(Stall.objects.order_by("-created_at")[:SHOWN])
        parts["wrong_inputs"] = findings.for_the_front_page(activity.DAYS, user)
    sees_sources = user.has_perm("tools_app.view_source") or user.has_perm("tools_app.change_source")
    if sees_sources:
        sources = attention.needed()
        if sources:
            parts["sources"] = {"shown": sources[:SHOWN], "count": len(sources)}
    if user.has_perm("tools_app.view_webhook") or user.has_perm("tools_app.change_webhook"):
        parts["failing"] = courier.failing()
        parts["gone"] = gone_receivers.switched_off()
    if user.has_perm("tools_app.view_rule") or user.has_perm("tools_app.change_rule"):
        parts["failing_rules"] = _failing_rules()
    schedules = schedule_outcomes.needing_attention(user)
    if schedules:
        parts["schedules"] = schedules
    if Editor(user).may_view:
        parts["unready"] = _unready()
    if setup.is_on() and (Editor(user).may_view or user.has_perm("auth.change_group")):
        parts["sign_on"] = sign_on_attention.needed()
    has_calls = sees_calls and (parts["activity"]["whole"].calls or parts["waiting"]["count"] != "0")
    if user.has_perm("tools_app.change_agent") and Editor(user).may_view and not (has_calls or Call.objects.exists()):
        parts["first_steps"] = {
            "tools": sum(tool.category != "built-in" for tool in catalog.in_code().values()),
            "imported": SourceTool.objects.filter(is_gone=False).count(),
            "agent": Agent.objects.first(),
            "row": _a_tool_that_is_on(),
        }
    return parts


def _failing_rules() -> list[tuple[str, str]]:
    """Each with its latest problem."""
    problems: dict[str, str] = {}
    for rule, problem in rule_pages.failures().values_list("rule", "problem")[:COUNTED]:
        problems.setdefault(rule, problem)
    return list(problems.items())[:SHOWN]


def _a_tool_that_is_on() -> AgentTool | None:
    switched_on = AgentTool.objects.filter(enabled=True)
    existing = set(catalog.select().ids)
    keys = (key for key, tool_id in switched_on.values_list("pk", "tool_id") if tool_id in existing)
    return switched_on.filter(pk__in=list(islice(keys, 1))).first()


def _capped_count(calls: Any) -> str:
    count = calls.values("pk")[: COUNTED + 1].count()
    return f"Over {COUNTED:,}" if count > COUNTED else f"{count:,}"


def _waiting() -> dict[str, Any]:
    calls = Call.objects.filter(FOR_A_PERSON)
    return {"count": _capped_count(calls), "soonest_to_expire": calls.only(*SUMMARY).order_by("expires_at")[:SHOWN]}


def _stranded_jobs() -> str | None:
    count = _capped_count(Call.objects.filter(FOR_A_WORKER, ~Exists(Worker.objects.alive())))
    return None if count == "0" else count


def _unready() -> dict[str, Any]:
    found, is_partial = states.unready(most_judged=JUDGED)
    shown = found[:SHOWN]
    names = dict(AgentTool.objects.filter(pk__in=[each.pk for each in shown]).values_list("pk", "agent__name"))
    return {
        "shown": [{**vars(each), "others": each.agents - 1, "agent": names.get(each.pk)} for each in shown],
        "count": sum(each.agents for each in found),
        "is_partial": is_partial,
    }

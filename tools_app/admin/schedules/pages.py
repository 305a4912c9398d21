import json
from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.utils import unquote
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.urls import URLPattern, path
from django.utils.html import format_html
from django.views.decorators.http import require_POST

from tools_app.admin.common import own_pages
from tools_app.admin.common.model_admin import with_arguments
from tools_app.admin.history.pages import ConfigurationAdmin
from tools_app.admin.schedules import choosing, outcomes
from tools_app.admin.schedules.form import ScheduleForm
from tools_app.calls.scheduling import inputs, scheduler, times
from tools_app.definition.errors import Conflict
from tools_app.models import Occurrence, Schedule, ScheduleState
from tools_app.models.changes import Kind
from tools_app.setup import schedules, writer

TEMPLATES = "admin/tools_app/schedule"


@admin.register(Schedule)
class ScheduleAdmin(ConfigurationAdmin):
    form = ScheduleForm
    change_form_template = f"{TEMPLATES}/change_form.html"
    list_display = ("id", "last_outcome", "when", "call")
    search_fields = ("id", "agent_id", "tool_id")

    class Media:
        css = {"all": ("tools_app/admin_schedule.css",)}

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view
        return [
            path("times/", view(self.times_view), name="tools_app_schedule_times"),
            path("<object_id>/act/", view(require_POST(self.act_view)), name="tools_app_schedule_act"),
            *super().get_urls(),
        ]

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return super().has_change_permission(request) and (obj is None or schedules.is_open_to(request.user, obj))

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return super().has_delete_permission(request) and (obj is None or schedules.is_open_to(request.user, obj))

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        if obj and not self.has_change_permission(request, obj):
            return ("id", "user", "cron", "time_zone", "paused")
        return ("id", "username", "cron", "time_zone", "paused")

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> tuple[str, ...]:
        return ("id",) if obj else ()

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form = super().get_form(request, obj, change, **kwargs)
        if obj:
            return form
        return with_arguments(form, draft=choosing.draft_for(request))

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return {}

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        choice = choosing.choice_in(request)
        if self.has_add_permission(request) and not choice.is_valid():
            return own_pages.render(self, request, "schedule/choose", "Add schedule", form=choice)
        return super().add_view(request, form_url, extra_context)

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        form = context["adminform"].form
        entered = form.instance
        context["zones"] = sorted(times.zones())
        context["has_stars"] = inputs.has_stars(form.shown_inputs)
        context["inputs_as_json"] = json.dumps(form.shown_inputs, ensure_ascii=False, indent=2)
        if entered.cron:
            context["plan"] = outcomes.plan(entered.cron, entered.time_zone)
        if context["original"]:
            stored = outcomes.with_states(Schedule.objects).get(pk=entered.pk)
            context["stored"] = stored
            context["outcome"] = outcomes.of_schedules([stored])[stored.pk]
            context["recent"] = outcomes.recent(stored)
            context["seen"] = _seen(stored)
        return super().render_change_form(request, context, *args, **kwargs)

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        kind = Kind.EDITED
        if change and obj.ciphertext and not Schedule.objects.filter(pk=obj.pk, ciphertext=obj.ciphertext).exists():
            kind = Kind.NEW_SECRET  # The history holds no secret, so it might show no difference.
        with writer.change(request.user, kind) as saving:
            form.write(saving)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Django would list every occurrence."""
        needed = set()
        if not all(self.has_delete_permission(request, each) for each in objs):
            needed.add("schedules in other people's names")
        return [f"{each}. The calls that it has made stay." for each in objs], {"schedules": len(objs)}, needed, []

    def times_view(self, request: HttpRequest) -> HttpResponse:
        if not (self.has_add_permission(request) or self.has_view_or_change_permission(request)):
            raise PermissionDenied
        cron, time_zone = (request.GET.get(name, "").strip()[:200] for name in ("cron", "time_zone"))
        return render(request, f"{TEMPLATES}/plan.html", {"plan": outcomes.plan(cron, time_zone)})

    def act_view(self, request: HttpRequest, object_id: str) -> HttpResponse:
        """Run now, Pause and Resume. Only pausing works from a page that is out of date."""
        if not self.has_change_permission(request):
            raise PermissionDenied
        schedule = self.get_object(request, unquote(object_id))
        if schedule is None:
            raise Http404
        if not self.has_change_permission(request, schedule):
            raise PermissionDenied(schedules.ONLY_YOUR_OWN)
        try:
            if "pause" in request.POST:
                _set_paused(request, schedule, paused=True)
            elif request.POST.get("seen") != _seen(schedule):
                raise Conflict("It has run or was changed after you opened the page. Look at it again.")
            elif "resume" in request.POST:
                _set_paused(request, schedule, paused=False)
            elif "run" in request.POST:
                _run_now(request, schedule)
        except Conflict as refusal:
            messages.error(request, f"Nothing was done. {refusal.detail}")
        return redirect(own_pages.url_of(self, "change", schedule.pk))

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        """The outcomes of the whole page are read together."""
        listing = super().get_changelist_instance(request)
        listing.result_list = list(outcomes.with_states(listing.result_list))
        found = outcomes.of_schedules(listing.result_list)
        for schedule in listing.result_list:
            schedule.outcome = found[schedule.pk]
            schedule.may_open_calls = request.user.has_perm("tools_app.view_call")
        return listing

    @admin.display(description="Calls", ordering="tool_id")
    def call(self, schedule: Schedule) -> str:
        if schedule.user is None:
            return f"{schedule.tool_id} on {schedule.agent_id}"
        return f"{schedule.tool_id} on {schedule.agent_id}, as {schedule.user.get_username()}"

    @admin.display(description="When", ordering="state__due_at")
    def when(self, schedule: Schedule) -> str:
        words = times.in_words(schedule.cron)
        if schedule.state.due_at is None:
            return format_html('<span class="exulu-badge">Paused</span> {}', words)
        next_time = outcomes.local(schedule.state.due_at, schedule.time_zone)
        return format_html('{}<br><span class="exulu-quiet">Next: {}</span>', words, next_time)

    @admin.display(description="Last outcome")
    def last_outcome(self, schedule: Any) -> str:
        shown = {"outcome": schedule.outcome, "may_open_calls": schedule.may_open_calls}
        return render_to_string(f"{TEMPLATES}/outcome.html", shown)


def _seen(schedule: Schedule) -> str:
    """It changes with each save and each call, but not with a skip or a refusal."""
    last_save = schedule.history.order_by("-history_id").values_list("pk", flat=True).first()
    return f"{last_save} {ScheduleState.objects.get(pk=schedule.pk).call_id}"


def _set_paused(request: HttpRequest, schedule: Schedule, *, paused: bool) -> None:
    schedule.paused = paused
    with writer.change(request.user) as change:
        change.save(schedule)
    if paused:
        messages.success(request, f"{schedule} is paused. A call that it has made already goes on.")
    else:
        messages.success(request, f"{schedule} runs again, from its next time.")


def _run_now(request: HttpRequest, schedule: Schedule) -> None:
    with writer.change(request.user, Kind.RUN_NOW) as change:
        change.mark(schedule)
        occurrence = scheduler.run_now(schedule)
    if occurrence.outcome == Occurrence.Outcome.REFUSED:
        messages.error(request, f"The call was refused. {occurrence.problem}")
    else:
        messages.success(request, "The call was made. Reload to see its outcome.")

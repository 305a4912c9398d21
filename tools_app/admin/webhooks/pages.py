from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.utils import unquote
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize
from django.urls import URLPattern, path
from django.utils.html import format_html
from django.utils.timezone import localtime

from tools_app.admin.calls.listing import as_uuid
from tools_app.admin.common import own_pages
from tools_app.admin.history.pages import ConfigurationAdmin
from tools_app.admin.webhooks.form import WebhookForm
from tools_app.agents import webhooks
from tools_app.calls.notifying import courier, outbox
from tools_app.models import Call, Webhook, WebhookPause
from tools_app.setup import gone_receivers

PAGE = 50


@admin.register(Webhook)
class WebhookAdmin(ConfigurationAdmin):
    form = WebhookForm
    change_form_template = "admin/tools_app/webhook/change_form.html"
    fieldsets = (
        (None, {"fields": ("id", "enabled", "format")}),
        ("Where it goes", {"fields": ("url", "url_variable", "secret")}),
        ("What it is told", {"fields": ("events", "agents", "tools")}),
    )
    list_display = ("id", "format", "state", "log")

    @property
    def urls(self) -> list[Any]:
        """The log is left out of the usual transaction, because a test waits for the receiver."""
        view = transaction.non_atomic_requests(self.admin_site.admin_view(self.deliveries_view))
        own: URLPattern = path("<object_id>/deliveries/", view, name="tools_app_webhook_deliveries")
        return [own, *super().urls]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> tuple[str, ...]:
        return ("id",) if obj else ()

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Django would list every delivery."""
        return [f"{each}, with its deliveries" for each in objs], {"webhooks": len(objs)}, set(), []

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if {"url", "url_variable"} & set(form.changed_data):  # It was another receiver that asked for a pause.
            WebhookPause.objects.filter(pk=obj.pk).delete()
        for problem in webhooks.unusable_variables(obj).values():
            messages.warning(request, f"{problem} Until then, deliveries fail.")
        for warning in webhooks.idle_filters(obj):
            messages.warning(request, warning)

    @admin.display(description="State")
    def state(self, webhook: Webhook) -> str:
        badge = '<span class="exulu-badge exulu-{}">{}</span> {}'
        if not webhook.enabled and webhook.pk in gone_receivers.switched_off():
            return format_html(badge, "failed", "Off", "Its receiver answered 410, so it wants no more deliveries.")
        if not webhook.enabled:
            return format_html(badge, "expired", "Off", "")
        pause_end = courier.paused_until(webhook.pk)
        if pause_end:
            end = localtime(pause_end)
            return format_html(badge, "queued", "Waiting", f"Its receiver asks for a pause until {end:%X}.")
        problem = courier.lasting_problem(webhook.pk)
        if problem:
            return format_html(badge, "failed", "Failing", problem)
        return format_html(badge, "ready", "On", "")

    @admin.display(description="Deliveries")
    def log(self, webhook: Webhook) -> str:
        return format_html('<a href="{}">Test and deliveries</a>', own_pages.url_of(self, "deliveries", webhook.pk))

    def deliveries_view(self, request: HttpRequest, object_id: str) -> HttpResponse:
        may_send = self.has_change_permission(request)
        if not (may_send if request.method == "POST" else self.has_view_or_change_permission(request)):
            raise PermissionDenied
        webhook = Webhook.objects.filter(pk=unquote(object_id).replace("\0", "")).first()
        if not webhook:
            raise Http404
        if request.method == "POST":
            self._send(request, webhook)
            return redirect(request.get_full_path())
        page = Paginator(webhook.deliveries.order_by("-created_at"), PAGE).get_page(request.GET.get("p"))
        if request.user.has_perm("tools_app.view_call"):
            keys = [each.call_id for each in page if each.call_id]
        else:
            keys = []
        tools: dict[Any, str] = dict(Call.objects.filter(pk__in=keys).values_list("pk", "tool_id"))
        shown: dict[str, Any] = {
            "page": page,
            "lines": [(each, tools.get(each.call_id)) for each in page],
            "problem": courier.lasting_problem(webhook.pk),
            "is_gone": webhook.pk in gone_receivers.switched_off(),
            "paused_until": courier.paused_until(webhook.pk),
            "has_failures": _failed(webhook).exists(),
            "under": [(webhook, own_pages.url_of(self, "change", webhook.pk))],
        }
        title = f"Deliveries to {webhook}"
        return own_pages.render(
            self, request, "webhook/deliveries", title, webhook=webhook, may_send=may_send, is_operating=True, **shown
        )

    def _send(self, request: HttpRequest, webhook: Webhook) -> None:
        if "test" in request.POST:
            problem = outbox.test(webhook).problem
            if problem:
                messages.error(request, f"The test failed. {problem}")
            else:
                messages.success(request, "The receiver took the test event.")
        elif not webhook.enabled:
            messages.error(request, "The webhook is switched off, so nothing was sent.")
        else:
            asked = request.POST.get("again", "")
            if asked == "failed":
                chosen = _failed(webhook)
            else:
                chosen = webhook.deliveries.filter(pk__in=filter(None, [as_uuid(asked)]))
            count = outbox.redeliver(chosen, webhook)
            if count:
                what = f"{count:,} deliver{pluralize(count, 'y,ies')}"
                messages.success(request, f"Sending {what} again. Reload to see the outcome.")
            else:
                messages.info(request, "Nothing is left to send again.")


def _failed(webhook: Webhook) -> Any:
    return webhook.deliveries.exclude(problem="").exclude(call=None)

from datetime import timedelta
from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import OuterRef, Subquery, Sum
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.defaultfilters import pluralize
from django.urls import path
from django.utils import timezone
from django.utils.html import format_html
from django.views.decorators.http import require_POST

from tools_app.admin.history.pages import ConfigurationAdmin
from tools_app.admin.rules import preview
from tools_app.admin.rules.form import RuleForm
from tools_app.agents.rules import checking, sentences
from tools_app.calls.approving import following
from tools_app.models import Rule, RuleCount
from tools_app.models.rule import matches

FAILING_FOR = timedelta(days=7)  # So long after a rule last couldn't be evaluated, the pages still say so.


def failures() -> Any:
    """The counts of calls for which rules, as they stand now, couldn't be evaluated. The newest come first."""
    recent = RuleCount.objects.filter(day__gte=timezone.localdate() - FAILING_FOR)
    return recent.filter(problem__gt="", is_current=True).order_by("-day", "-calls")


def _about_held_calls(rule: Rule) -> str:
    held, would_run = following.held_by(rule)
    if not held:
        return ""
    words = f"It holds {held:,} call{pluralize(held)} for review. "
    words += "If you delete it or have it only watch, one approval will do"
    if would_run:
        return f"{words}, and {would_run:,} of them will run at once."
    return f"{words}."


@admin.register(Rule)
class RuleAdmin(ConfigurationAdmin):
    form = RuleForm
    change_form_template = "admin/tools_app/rule/change_form.html"
    fieldsets = (
        (None, {"fields": ("id",)}),
        ("Which calls", {"fields": ("tools", "agents", "when", "after")}),
        ("Only past a total", {"fields": ("total_per", "total_over", "total_of", "total_by")}),
        ("What happens to them", {"fields": ("then", "reviewer_group", "approvals", "reason", "watch")}),
    )
    list_display = ("id", "sentence", "state", "applied")
    list_filter = ("then",)
    search_fields = ("id", "tools", "reason")

    @property
    def urls(self) -> list[Any]:
        """The preview saves nothing, so it is left out of the usual transaction."""
        view = transaction.non_atomic_requests(self.admin_site.admin_view(require_POST(self.preview_view)))
        return [path("preview/", view, name="tools_app_rule_preview"), *super().urls]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> tuple[str, ...]:
        return ("id",) if obj else ()

    def get_queryset(self, request: HttpRequest) -> Any:
        counts = RuleCount.objects.filter(rule=OuterRef("pk")).values("rule").annotate(all=Sum("calls")).values("all")
        problem = failures().filter(rule=OuterRef("pk")).values("problem")[:1]
        rules = super().get_queryset(request).select_related("reviewer_group")
        return rules.annotate(calls=Subquery(counts), problem=Subquery(problem))

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> Any:
        """A tool's id also finds the rules that cover it by a pattern."""
        word = search_term.strip().casefold()
        if not word:
            return queryset, False
        found = []
        for rule in Rule.objects.all():
            text = " ".join([rule.pk, rule.reason, *rule.tools]).casefold()
            if word in text or matches(search_term.strip(), rule.tools):
                found.append(rule.pk)
        return queryset.filter(pk__in=found), False

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Django would list every day's count."""
        lines = [f"{rule}: {sentences.in_words(rule)} {_about_held_calls(rule)}".strip() for rule in objs]
        return lines, {"rules": len(objs)}, set(), []

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        rule = context["original"]
        if rule:
            context |= {"failures": failures().filter(rule=rule)[:3], "sentence": sentences.in_words(rule)}
            context["held"] = _about_held_calls(rule)
        return super().render_change_form(request, context, *args, **kwargs)

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        for warning in checking.warnings(obj):
            messages.warning(request, warning)

    def preview_view(self, request: HttpRequest) -> HttpResponse:
        if not (self.has_add_permission(request) or self.has_change_permission(request)):
            raise PermissionDenied
        return JsonResponse(preview.answer(request))

    @admin.display(description="What it says")
    def sentence(self, rule: Rule) -> str:
        return sentences.in_words(rule)

    @admin.display(description="State")
    def state(self, rule: Any) -> str:
        badge = '<span class="exulu-badge exulu-{}">{}</span> {}'
        if rule.problem:
            return format_html(badge, "failed", "Fails to evaluate", rule.problem)
        if rule.watch:
            return format_html(badge, "expired", "Watching", "")
        return format_html(badge, "ready", "Enforced", "")

    @admin.display(description=f"Applied in {RuleCount.KEPT.days} days", ordering="calls")
    def applied(self, rule: Any) -> str:
        return f"{rule.calls or 0:,}"

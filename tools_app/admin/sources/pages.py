from functools import partial
from typing import Any

from django.contrib import admin
from django.db import transaction
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.urls import URLPattern, path
from django.utils.html import format_html
from django.utils.text import Truncator
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from tools_app.admin.common import own_pages
from tools_app.admin.common.model_admin import with_arguments
from tools_app.admin.history.pages import ConfigurationAdmin
from tools_app.admin.sources import deleting, document, headers, overview, trial
from tools_app.admin.sources.form import SourceForm, program_names
from tools_app.catalog import imported
from tools_app.definition.config import page_url
from tools_app.models import Connection, ProposedTool, Source, SourceTool
from tools_app.models.source import SourceKind
from tools_app.setup.sources.settings import NEEDED_WHEN
from tools_app.sources import KINDS
from tools_app.sources.base import MAX_DOCUMENT_BYTES


def _accounts_at(source: Source) -> int:
    return Connection.objects.filter(provider=imported.provider_of(source.pk)).count()


@admin.register(Source)
class SourceAdmin(ConfigurationAdmin):
    form = SourceForm
    change_form_template = "admin/tools_app/source/change_form.html"
    change_list_template = "admin/tools_app/source/change_list.html"
    list_display = ("name", "where", "auth", "health", "accepted", "waiting", "last_sync")
    list_display_links = None
    list_select_related = ("state",)
    search_fields = ("id", "url", "server")

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(sensitive_post_parameters("key")(partial(overview.view, self)))
        return [path("<object_id>/overview/", view, name="tools_app_source_overview"), *super().get_urls()]

    @property
    def urls(self) -> list[Any]:
        """A trial saves nothing, so it stays outside the transaction that the other forms get."""
        view = transaction.non_atomic_requests(self.admin_site.admin_view(require_POST(partial(trial.view, self))))
        trials = [path(route, view, name="tools_app_source_trial") for route in ("trial/", "<object_id>/trial/")]
        others = super().urls
        for each in others:
            if each.name in ("tools_app_source_add", "tools_app_source_change"):
                reading_first = self.admin_site.admin_view(trial.before_saving(self, each.callback))
                each.callback = transaction.non_atomic_requests(reading_first)
        return [*trials, *others]

    def get_fieldsets(self, request: HttpRequest, obj: Source | None = None) -> Any:
        kind = ["kind"] if len(KINDS) > 1 else []
        program = ["server"] if program_names() or (obj and obj.server) else []
        about_the_client = format_html(
            "If each user connects their own account, try with all of this empty: most MCP servers say where to sign "
            "in, and let us register there. A client that you make yourself must redirect to <code>{}</code>.",
            page_url("oauth_callback"),
        )
        may_change = obj is None or self.has_change_permission(request, obj)
        if obj is None or obj.kind == SourceKind.OPENAPI:
            files = ["document", *["document_file"] * may_change]
        else:
            files = []
        shared = []
        if obj is None or obj.kind == SourceKind.MCP:
            shared = ["shared"]
        client = ("client_id", "client_secret", "scopes", "preset", "authorization_url", "token_url")
        return (
            (None, {"fields": ("id", *kind, *files, "url", *program, *shared, "auth")}),
            ("The key", {"fields": ("key", "key_label", "key_help_url", "key_place", "key_name", "key_prefix")}),
            ("The OAuth client", {"description": about_the_client, "fields": client}),
            ("Headers", {"fields": ("headers" if may_change else "headers_sent",)}),
            ("Limits", {"classes": ("collapse",), "fields": ("timeout", "allowed_origins")}),
        )

    def get_readonly_fields(self, request: HttpRequest, obj: Source | None = None) -> tuple[str, ...]:
        return ("id", "kind") if obj else ()

    @admin.display(description="Headers")
    def headers_sent(self, source: Source) -> str:
        return headers.as_text(source)

    def get_form(self, request: HttpRequest, obj: Source | None = None, change: bool = False, **kwargs: Any) -> Any:
        form = super().get_form(request, obj, change, **kwargs)
        return with_arguments(form, reading=document.reading_for(request))

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        source = context["adminform"].form.instance
        stored = {name: getattr(source, name) for conditions in NEEDED_WHEN.values() for name in conditions}
        context["rules"] = {"neededWhen": NEEDED_WHEN, "stored": stored}
        context["document_limit"] = {"bytes": MAX_DOCUMENT_BYTES, "words": document.TOO_LARGE}
        context["accounts"] = 0 if source._state.adding else _accounts_at(source)
        return super().render_change_form(request, context, *args, **kwargs)

    def save_model(self, request: HttpRequest, obj: Source, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if not change or form.has_changed():
            overview.sync(request, obj)

    def response_post_save_add(self, request: HttpRequest, obj: Source) -> Any:
        return self._to_its_page(request, obj) or super().response_post_save_add(request, obj)

    def response_post_save_change(self, request: HttpRequest, obj: Source) -> Any:
        return self._to_its_page(request, obj)

    def _to_its_page(self, request: HttpRequest, source: Source) -> HttpResponse | None:
        may_see = self.has_view_or_change_permission(request, source)
        if may_see:
            return redirect(own_pages.url_of(self, "overview", source.pk))
        return None

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """What is lost, in a few lines. Django would list each proposal and session."""
        lines: list[Any] = []
        for source in objs:
            forgotten = f"Users' accounts or keys, which will be forgotten: {_accounts_at(source)}"
            lines += [f"Source: {source}", [*deleting.what_is_lost(source, request.user), forgotten]]
        return lines, {"sources": len(objs)}, set(), []

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        page = super().get_changelist_instance(request)
        lists: Any = (SourceTool.objects.filter(is_gone=False), ProposedTool.objects.filter(is_declined=False))
        accepted, waiting = (dict(rows.order_by().values_list("source").annotate(Count("pk"))) for rows in lists)
        for source in page.result_list:
            source.accepted, source.waiting = accepted.get(source.pk, 0), waiting.get(source.pk, 0)
        return page

    @admin.display(description="Name", ordering="id")
    def name(self, source: Source) -> str:
        return format_html('<a href="{}"><b>{}</b></a>', own_pages.url_of(self, "overview", source.pk), source.pk)

    @admin.display(description="Where")
    def where(self, source: Source) -> str:
        if source.server:
            return f"The program {source.server}"
        return Truncator(source.url).chars(60)

    @admin.display(description="Health", ordering="state__health")
    def health(self, source: Source) -> str:
        return render_to_string("admin/tools_app/source/health.html", {"state": source.state})

    @admin.display(description="Tools")
    def accepted(self, source: Any) -> int:
        return int(source.accepted)

    @admin.display(description="Waiting for you")
    def waiting(self, source: Any) -> str:
        waits = [str(source.waiting)] * bool(source.waiting) + ["its sign-in"] * bool(source.state.proposed_sign_in)
        return " and ".join(waits).capitalize() or "Nothing"

    @admin.display(description="Last sync", ordering="state__synced_at", empty_value="Never")
    def last_sync(self, source: Source) -> Any:
        return source.state.synced_at

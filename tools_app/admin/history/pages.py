"""The history of one row or of all, and the page that undoes a change or goes back to a version.

They replace simple-history's own pages, whose revert saves an old row whole, past `use_variable` and secrets.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from django.contrib import messages
from django.contrib.admin.utils import unquote
from django.core.exceptions import PermissionDenied, ValidationError
from django.core.paginator import Paginator
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, path

from tools_app.admin.common import own_pages
from tools_app.admin.common.editor import Editor
from tools_app.admin.common.forms import digest
from tools_app.admin.common.model_admin import STYLES, SavingAdmin, WritingAdmin
from tools_app.admin.history import entries
from tools_app.definition.errors import Refusal
from tools_app.definition.plain_json import storable
from tools_app.models import Agent, Toolset, ToolSettings
from tools_app.models.agent_tool import TOOL_MODELS
from tools_app.setup.history import restoring, reverting, saves, versions
from tools_app.setup.history.differences import Differences
from tools_app.setup.history.versions import Reversion

ROWS_SHOWN = 100


class HistoryPages(SavingAdmin):
    history_words = {"+": "Created", "~": "Changed", "-": "Deleted"}

    def get_urls(self) -> list[URLPattern]:
        view, name = self.admin_site.admin_view, f"tools_app_{self.opts.model_name}"
        return [
            path("history/", view(self.history_view), name=f"{name}_changes"),
            path("history/<int:record_id>/revert/", view(self.revert_view), name=f"{name}_revert"),
            path("history/<int:record_id>/revert-agent/", view(self.revert_agent_view), name=f"{name}_revert_agent"),
            path("history/<int:record_id>/undo/", view(self.undo_view), name=f"{name}_undo"),
            *super().get_urls(),
        ]

    def history_view(self, request: HttpRequest, object_id: str = "", extra_context: Any = None) -> HttpResponse:
        if not self.has_view_or_change_permission(request):
            raise PermissionDenied
        try:
            key = None
            if object_id:
                key = self.opts.pk.to_python(storable(unquote(object_id)))
        except ValidationError:
            raise Http404 from None
        own = self.model.history.all()
        if object_id:
            own = own.filter(**{self.opts.pk.attname: key})
        title, under = f"History of {self.opts.verbose_name_plural}", []
        if object_id:
            newest = own.first()
            if newest:
                title = f"History: {versions.row_of(newest)}"
                if newest.history_type != versions.DELETED:
                    under = [(versions.row_of(newest), own_pages.url_of(self, "change", key))]
        histories = [own]
        only_deleted = "deleted" in request.GET
        if only_deleted:
            histories = [own.filter(pk__in=restoring.restorable(self.model).values("pk"))]
        elif self.model in TOOL_MODELS:  # Tools are changed on their agent's or toolset's page too.
            histories += _history_of_tools(request, TOOL_MODELS[self.model], key)
        page = Paginator(saves.dates(histories), 50).get_page(request.GET.get("p"))
        shown: dict[str, Any] = {"page": page, "only_deleted": only_deleted, "of_all": not object_id}
        if self.model is Agent and object_id:
            shown["toolsets"] = Toolset.objects.filter(agents=key)
        shown["entries"] = entries.Entries(self, request.user, key).of(histories, list(page))
        return own_pages.render(self, request, "history/list", title, under=under, **shown)

    def undo_view(self, request: HttpRequest, record_id: int) -> HttpResponse:
        record = self._record(request, record_id)
        return self._go_back(request, record, "Undo", partial(reverting.undo, record))

    def revert_view(self, request: HttpRequest, record_id: int) -> HttpResponse:
        record = self._record(request, record_id)
        verb = "Revert"
        if record.history_type == versions.DELETED:
            verb = "Restore"
        return self._go_back(request, record, verb, partial(reverting.revert, record))

    def revert_agent_view(self, request: HttpRequest, record_id: int) -> HttpResponse:
        """Take an agent or a toolset, with its tools, back to the date of a record of any of them."""
        owners = [owner for owner, tools in TOOL_MODELS.items() if self.model in (owner, tools)]
        if not owners:
            raise Http404
        record = self._record(request, record_id)
        date = record.history_date
        if self.model in owners:
            owner_id = record.id
        else:
            owner_id = versions.row_of(record).owner_id
        owner = versions.records(owners[0]).filter(id=owner_id, history_date__lte=date).first()
        if owner is None or not Editor(request.user, model=TOOL_MODELS[owners[0]]).may_view:
            return self.revert_view(request, record_id)
        return self._go_back(request, owner, "Revert", partial(reverting.revert, owner, tools_at=date), date)

    def _record(self, request: HttpRequest, record_id: int) -> Any:
        may_write = any(request.user.has_perm(f"tools_app.{it}_{self.opts.model_name}") for it in ("add", "change"))
        if not (may_write and self.has_view_or_change_permission(request)):
            raise PermissionDenied
        return get_object_or_404(versions.records(self.model), pk=record_id)

    def _go_back(
        self, request: HttpRequest, record: Any, verb: str, plan: Callable[..., list[Reversion]], date: Any = None
    ) -> HttpResponse:
        """Show what going back would do, and do it once the same has been confirmed."""
        row, owner = versions.row_of(record), self.admin_site.get_model_admin(record.instance_type)
        back = own_pages.url_of(owner, "history", row.pk)
        shown: dict[str, Any] = {"verb": verb, "date": date or record.history_date, "back": back}
        try:
            with transaction.atomic():
                reversions = plan(by=request.user)
                version = digest([(each.before, each.after) for each in reversions])
                if request.POST.get("version") == version:
                    reverting.carry_out(reversions, by=request.user)
                    return self._report(request, reversions)
        except Refusal as refusal:
            shown["problem"] = refusal.detail
        else:
            shown |= {"version": version, **_outcome(reversions)}
            if request.method == "POST":
                shown["problem"] = "Somebody changed this after you opened the page. Look at the difference again."
        title = f"{verb} {row}"
        if verb == "Undo":
            title = "Undo a change"
        return own_pages.render(owner, request, "history/revert", title, under=[("History", back)], **shown)

    def _report(self, request: HttpRequest, reversions: list[Reversion]) -> HttpResponse:
        row, others = reversions[0].row, sum(each.changes() for each in reversions[1:])
        messages.success(request, _summary(reversions))
        for note in _notes(reversions)[:10]:
            messages.warning(request, note)
        is_a_tool = isinstance(row, ToolSettings)
        if is_a_tool and request.user.has_perm(f"tools_app.change_{row.OWNER}"):
            is_shared = row.OWNER == "toolset" or reversions[0].after["from_toolset_id"]
            if others or is_shared:
                row = getattr(row, row.OWNER)
        return redirect(own_pages.url_of(self.admin_site.get_model_admin(type(row)), "change", row.pk))


def _history_of_tools(request: HttpRequest, model: Any, owner_id: object) -> list[Any]:
    if not Editor(request.user, model=model).may_view:
        return []
    if owner_id is None:
        return [model.history.all()]
    return [model.history.filter(**{f"{model.OWNER}_id": owner_id})]


def _summary(reversions: list[Reversion]) -> str:
    rows = [each.row for each in reversions if each.changes()] or [reversions[0].row]
    if len(rows) == 1:
        return f"“{rows[0]}” was put back."
    if isinstance(rows[0], ToolSettings) and all(type(row) is type(rows[0]) for row in rows):
        owners = sorted({row.owner_id for row in rows})
        if len(owners) == 1:
            return f"{len(rows):,} tools of {owners[0]} were put back."
        return f"{len(rows):,} tools of {len(owners)} {rows[0].OWNER}s were put back."
    return f"“{rows[0]}” was put back, and {len(rows) - 1:,} more with it."


def _outcome(reversions: list[Reversion]) -> dict[str, Any]:
    changed = [each for each in reversions if each.changes()]
    compare = Differences(restored=[each.row for each in changed])
    parts = [(compare.name(it.row), compare.between(type(it.row), it.before, it.after)) for it in changed[:ROWS_SHOWN]]
    return {"parts": parts, "more": len(changed) - len(parts), "notes": _notes(reversions)[:ROWS_SHOWN]}


def _notes(reversions: list[Reversion]) -> list[str]:
    first, *others = reversions
    return [*first.notes, *(f"{each.row}: {note}" for each in others for note in each.notes)]


class HistoryOnly(HistoryPages):
    """The base for a row that belongs to another, on whose page it is seen and changed."""

    def get_model_perms(self, request: HttpRequest) -> dict[str, bool]:
        return {}

    def has_delete_permission(self, request: HttpRequest, obj: object = None) -> bool:
        """It is deleted only with the row that it belongs to, so that row's permission decides."""
        return True

    def get_urls(self) -> list[URLPattern]:
        return [url for url in super().get_urls() if not str(url.name).endswith(("_add", "_delete"))]


class ConfigurationAdmin(HistoryPages, WritingAdmin):
    """The base for every kind of configuration: it has a history, and two saves of one row take turns."""

    change_form_template = "admin/tools_app/versioned_form.html"
    change_list_template = "admin/tools_app/history/change_list.html"

    class Media:
        css = STYLES

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        """If a colleague has deleted the row, Django would redirect, and the browser would forget the entries.

        They may hold secrets, so we neither keep nor show them. The browser sends them again with a reload.
        """
        key = storable(unquote(object_id))
        if request.method == "POST" and self.has_change_permission(request) and self._is_deleted(key):
            page = own_pages.render(self, request, "history/deleted_meanwhile", "Nothing was saved", key=key)
            page.status_code = 409
            return page
        return super().change_view(request, object_id, *args, **kwargs)

    def _is_deleted(self, key: str) -> bool:
        try:
            if self.model._default_manager.filter(pk=key).exists():
                return False
            return bool(restoring.restorable(self.model).filter(**{self.opts.pk.attname: key}).exists())
        except (ValueError, ValidationError):
            return False

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        field: Any = super().formfield_for_dbfield(db_field, request, **kwargs)
        if field and db_field.related_model is Agent:
            field.label_from_instance = lambda agent: agent.full_name
        return field

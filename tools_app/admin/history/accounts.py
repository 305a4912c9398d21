"""The history of a user, a group or an application. Django's own would lose the entries of a deleted administrator."""

from typing import Any

from django.contrib.admin.utils import unquote
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse

from tools_app.admin.common import own_pages
from tools_app.admin.common.model_admin import ModelAdmin
from tools_app.models import Change
from tools_app.setup.history import sentences


class AccountHistory(ModelAdmin):
    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        if not self.has_view_or_change_permission(request):
            raise PermissionDenied
        row = self.get_object(request, unquote(object_id))
        if row is None:
            raise Http404
        changes = Change.objects.filter(subject_model=self.opts.label_lower, subject_key=str(row.pk))
        page = Paginator(changes.order_by("-at", "-pk"), 50).get_page(request.GET.get("p"))
        entries = [
            {
                "at": change.at,
                "who": sentences.who(change),
                "what": sentences.reason(change) or change.values.get("text") or change.action.capitalize(),
                "differences": sentences.differences(change, self.model),
            }
            for change in page
        ]
        under = [(row, own_pages.url_of(self, "change", row.pk))]
        title = f"History: {row}"
        return own_pages.render(self, request, "history/account", title, under=under, page=page, entries=entries)

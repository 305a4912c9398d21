from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from oauth2_provider.models import get_application_model

from tools_app.admin.common import own_pages
from tools_app.admin.history.pages import HistoryOnly
from tools_app.models import ApplicationGrant


@admin.register(ApplicationGrant)
class GrantAdmin(HistoryOnly):
    """Shows only the history of grants. They are seen and changed on their application's page."""

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return self._to_applications("changelist")

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        grant = None
        if self.has_view_or_change_permission(request):
            grant = self.get_object(request, object_id)
        if grant:
            return self._to_applications("change", grant.application_id)
        return self.changelist_view(request)

    def _to_applications(self, page: str, *keys: object) -> HttpResponse:
        model = get_application_model()
        if not self.admin_site.is_registered(model):
            return redirect(own_pages.url_of(self, "changes"))
        return redirect(own_pages.url_of(self.admin_site.get_model_admin(model), page, *keys))

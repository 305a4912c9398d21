import functools
from typing import Any
from uuid import UUID

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect
from django.urls import URLPattern, path
from django.views.decorators.http import require_POST

from tools_app.admin.calls import auditing, call_record, conversations, erasing, trying
from tools_app.admin.calls.call_search import CallSearch
from tools_app.admin.calls.listing import LogAdmin, as_uuid, may_read_contents
from tools_app.admin.common import own_pages
from tools_app.admin.tools import result_preview
from tools_app.calls import decide
from tools_app.calls.telling import outcomes
from tools_app.definition.errors import Refusal
from tools_app.files import downloads
from tools_app.models import Call, StoredFile

MAX_WATCHED = 100


@admin.register(Call)
class CallAdmin(LogAdmin):
    search_form = CallSearch
    listed = call_record.SUMMARY

    def get_urls(self) -> list[URLPattern]:
        guarded = self.admin_site.admin_view
        # A call must be on record before it runs, whatever ATOMIC_REQUESTS says.
        try_view = transaction.non_atomic_requests(guarded(self.try_view))
        erase_view = transaction.non_atomic_requests(guarded(functools.partial(erasing.respond, self)))
        return [
            path("try/<int:pk>/", try_view, name="tools_app_agenttool_try"),
            path("export/", guarded(require_POST(self.export_view)), name="tools_app_call_export"),
            path("erase/<str:key>/", erase_view, name="tools_app_erase"),
            path("result-preview/", guarded(self.preview_view), name="tools_app_call_result_preview"),
            path("states/", guarded(self.states_view), name="tools_app_call_states"),
            path("<uuid:pk>/cancel/", guarded(require_POST(self.cancel_view)), name="tools_app_call_cancel"),
            path("<uuid:pk>/files/<uuid:file_id>/", guarded(self.file_view), name="tools_app_call_file"),
            *super().get_urls(),
        ]

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        if not self.has_view_permission(request) or request.method == "POST":
            raise PermissionDenied
        key = as_uuid(object_id)
        call = None
        if key:
            call = Call.objects.defer(*call_record.LARGE).filter(pk=key).first()
        if call is None:
            messages.warning(request, f"There is no call {object_id[:64]}.")
            return redirect(f"{self.admin_site.name}:tools_app_call_changelist")
        shown = call_record.context(call, with_contents=may_read_contents(request))
        if may_read_contents(request):
            shown["conversation_url"] = conversations.address_for(call)
        return self.page(request, "call", to_decide=call_record.to_decide(call, request.user), **shown)

    def file_view(self, request: HttpRequest, pk: UUID, file_id: UUID) -> HttpResponseBase:
        if not (self.has_view_permission(request) and may_read_contents(request)):
            raise PermissionDenied
        row = StoredFile.objects.whole().filter(pk=file_id, uses__call=pk).first()
        if not row:
            raise Http404("The call has no such file, or it was deleted.")
        try:
            return downloads.response(request, row)
        except Refusal as refusal:
            messages.error(request, refusal.detail)
            return redirect(f"{self.admin_site.name}:tools_app_call_change", pk)

    def export_view(self, request: HttpRequest) -> HttpResponseBase:
        if not self.has_view_permission(request):
            raise PermissionDenied
        search, format = CallSearch(request.GET), request.POST.get("format", "")
        if not search.is_valid() or format not in auditing.MEDIA_TYPES:
            return redirect(f"{own_pages.url_of(self, 'changelist')}?{request.GET.urlencode()}")
        return auditing.response(request, search, format)

    def states_view(self, request: HttpRequest) -> HttpResponse:
        """How the calls stand now, for the badges of a page that is open."""
        if not self.has_view_permission(request):
            raise PermissionDenied
        keys = filter(None, map(as_uuid, request.GET.getlist("id")[:MAX_WATCHED]))
        states = {}
        for call in Call.objects.only("status", "version").filter(pk__in=keys):
            states[str(call.pk)] = [call.status, call.get_status_display(), call.is_final, call.version]
        return JsonResponse(states)

    def preview_view(self, request: HttpRequest) -> HttpResponse:
        if not (self.has_view_permission(request) and may_read_contents(request)):
            raise PermissionDenied
        return JsonResponse(result_preview.of(request.GET))

    def cancel_view(self, request: HttpRequest, pk: object) -> HttpResponse:
        if not (self.has_view_permission(request) and request.user.has_perm("tools_app.cancel_call")):
            raise PermissionDenied
        call = Call.objects.light().filter(pk=str(pk)).first()
        if call is None:
            raise Http404
        try:
            call = decide.cancel(call, by=request.user, reason=request.POST.get("reason", ""))
            messages.success(request, outcomes.cancelled(call))
        except Refusal as refusal:
            messages.error(request, refusal.detail)
        return redirect(f"{self.admin_site.name}:tools_app_call_change", pk)

    def try_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        answer = trying.respond(request, pk)
        if isinstance(answer, HttpResponse):
            return answer
        return self.page(request, "try", **answer)
